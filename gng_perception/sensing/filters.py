"""Which points are learned, and the checks on what a caller passes in."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.formats.point_layout import MAX_POINTS
from gng_perception.parameters import Parameters, parameter

# Which of some (n, 3) points, in the cloud's frame, are on the robot itself.
BodyFilter = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class FilterParameters(Parameters):
    min_range: float = parameter(0.0, 'Nearer points are not learned.', unit='m', low=0)
    max_range: float = parameter(math.inf, 'Farther points are not learned.', unit='m', low=0)
    crop_min: tuple[float, float, float] = parameter(
        (-math.inf,) * 3, "The low corner of the box to learn, in the graph's frame.", unit='m'
    )
    crop_max: tuple[float, float, float] = parameter(
        (math.inf,) * 3, "The high corner of the box to learn, in the graph's frame.", unit='m'
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for low, high in ('min_range', 'max_range'), ('crop_min', 'crop_max'):
            values = getattr(self, low), getattr(self, high)
            if not np.less(*values).all():
                raise ValueError(f'{low} must be below {high}, not {values[0]} and {values[1]}')

    def within(self, outer: FilterParameters) -> FilterParameters:
        """These filters, with the crop box cut down to another's."""
        if (self.crop_min, self.crop_max) == (outer.crop_min, outer.crop_max):
            return self
        low, high = (
            np.maximum(self.crop_min, outer.crop_min),
            np.minimum(self.crop_max, outer.crop_max),
        )
        return replace(self, crop_min=tuple(low), crop_max=tuple(high))

    def in_range(self, ranges: np.ndarray) -> np.ndarray:
        return (ranges >= self.min_range) & (ranges <= self.max_range)

    def in_box(self, points: np.ndarray) -> np.ndarray:
        if np.isinf([self.crop_min, self.crop_max]).all():
            return np.ones(len(points), bool)
        return np.logical_and.reduce((points >= self.crop_min) & (points <= self.crop_max), axis=1)


@dataclass(frozen=True)
class PointCounts:
    """How many of a cloud's points were left after each filter."""

    received: int = 0
    returned: int = 0
    in_range: int = 0
    in_box: int = 0  # and not on the robot
    samples: int = 0
    on_body: int = 0

    @property
    def why_empty(self) -> str:
        """Which filter left nothing to learn, if one did."""
        if not self.received:
            return 'the cloud is empty'
        if not self.returned:
            return f'all {self.received} points are NaN, infinite or zero'
        if not self.in_range:
            return f'all {self.returned} points were filtered away by min_range and max_range'
        if self.on_body and not self.in_box:
            return f"all {self.on_body} points are on the robot's own body"
        if not self.in_box:
            return f'all {self.in_range} points were filtered away by crop_min and crop_max'
        return ''


def as_points(points: ArrayLike) -> np.ndarray:
    """The (n, 3) float32 or float64 array that the compiled code takes."""
    array = np.asarray(points)
    if array.ndim not in (2, 3) or array.shape[-1] != 3:
        raise ValueError(f'points must have shape (n, 3) or (rows, columns, 3), not {array.shape}')
    if array.size > 3 * MAX_POINTS:
        raise ValueError(f'the cloud has {array.size // 3:,} points; the limit is {MAX_POINTS:,}')
    array = array.reshape(-1, 3)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def as_colours(colours: ArrayLike | None, count: int) -> np.ndarray | None:
    """The (n, 3) uint8 array that the compiled code takes, for a cloud of `count` points."""
    if colours is None:
        return None
    array = np.asarray(colours)
    if array.shape[-1:] != (3,) or array.size != 3 * count:
        raise ValueError(
            f'colours must have red, green and blue for each of the {count:,} points, '
            f'not the shape {array.shape}'
        )
    whole = array.dtype.kind in 'iu'
    if array.dtype != np.uint8 and not (whole and ((array >= 0) & (array < 256)).all()):
        raise ValueError(
            'colours must be whole numbers from 0 to 255; for floats from 0 to 1, pass '
            "(255 * colours).astype('uint8')"
        )
    return array.reshape(-1, 3).astype(np.uint8, copy=False)


def as_pose(pose: ArrayLike, name: str = 'sensor_pose') -> np.ndarray:
    matrix = np.array(pose, float)
    if matrix.shape != (4, 4) or not np.abs(matrix).max() < 1e9:
        raise ValueError(f'{name} must be a 4×4 matrix of finite numbers')
    rotation = matrix[:3, :3]
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.01 or np.abs(matrix[3, :3]).max() > 0.01:
        raise ValueError(f'{name} must be a rotation, with a translation in its last column')
    return matrix


def as_origin(origin: ArrayLike) -> np.ndarray:
    point = np.array(origin, float)
    if point.shape != (3,) or not np.abs(point).max() < 1e9:
        raise ValueError('sensor_origin must be three finite numbers')
    return point


def subsample_returns(points: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the points that have a return, as float64, and always the same ones."""

    def returns(rows: np.ndarray) -> np.ndarray:
        size = np.abs(rows[:, 0]) + np.abs(rows[:, 1]) + np.abs(rows[:, 2])
        return rows.compress((size > 0) & (size < 1e8), axis=0)

    def spread(rows: np.ndarray, wanted: int) -> np.ndarray:
        return rows[_spread_rows(len(rows), wanted)] if len(rows) > wanted else rows

    with np.errstate(over='ignore'):
        found = returns(spread(points, count))
        if 4 * len(found) < count < len(points):
            found = spread(returns(points), count)
    return found.astype(float)


@lru_cache(8)
def _spread_rows(count: int, wanted: int) -> np.ndarray:
    # Multiples of the golden ratio do not fall in step with an image's rows, as a stride does.
    return np.unique((np.arange(wanted) * 0.6180339887498949 % 1 * count).astype(int))
