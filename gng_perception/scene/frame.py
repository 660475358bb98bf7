"""From a raw cloud to a frame: the samples to learn from, and what the sensor saw through."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.formats.point_layout import MAX_POINTS
from gng_perception.geometry import length, transform
from gng_perception.parameters import Parameters, parameter
from gng_perception.scene._range_image import BIN_ANGLE, RangeImage
from gng_perception.scene._voxels import VoxelGrid

# A sample stands for the points within this angle, four pixels of a Kinect. Finer is slower and
# noisier; coarser blurs small things.
SAMPLE_ANGLE = 0.0075
# No node's patch of a plane has fewer samples across it than this.
SAMPLES_A_SPACING = 2.5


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

    def in_range(self, ranges: np.ndarray) -> np.ndarray:
        return (ranges >= self.min_range) & (ranges <= self.max_range)

    def in_box(self, points: np.ndarray) -> np.ndarray:
        if np.isinf([self.crop_min, self.crop_max]).all():
            return np.ones(len(points), bool)
        return np.logical_and.reduce((points >= self.crop_min) & (points <= self.crop_max), axis=1)


@dataclass(frozen=True)
class PointCounts:
    """How many of a frame's points were left after each filter."""

    received: int = 0
    returned: int = 0
    in_range: int = 0
    in_box: int = 0
    samples: int = 0

    @property
    def why_empty(self) -> str:
        """Which filter left nothing to learn, if one did."""
        if not self.returned:
            return f'all {self.received} points are NaN, infinite or zero'
        if not self.in_range:
            return f'all {self.returned} points were filtered away by min_range and max_range'
        if not self.in_box:
            return f'all {self.in_range} points were filtered away by crop_min and crop_max'
        return ''


@dataclass(frozen=True, eq=False)
class Sight:
    """For each of some points, its range and the returns around its direction."""

    ranges: np.ndarray
    straight: np.ndarray  # the return in that very direction; inf for none
    closest: np.ndarray  # the nearest return right around it
    nearest: np.ndarray  # of the nearest rays on all sides
    farthest: np.ndarray
    surrounded: np.ndarray  # whether there are such rays

    def seen_through(self, tolerances: np.ndarray | float) -> np.ndarray:
        return self.surrounded & (self.nearest > self.ranges + tolerances)


@dataclass(frozen=True, eq=False)
class Frame:
    """One cloud, thinned and filtered. It is valid until its reader reads the next."""

    pose: np.ndarray
    z_is_up: bool  # it came with a pose, into a world where that should hold
    local: np.ndarray  # (n, 3) samples in the sensor's frame
    points: np.ndarray  # the same in the graph's frame
    weights: np.ndarray  # how many points each stands for
    ranges: np.ndarray
    gaps: np.ndarray  # how far from each the next one on its surface may be
    beam_angle: float  # that gap as an angle
    counts: PointCounts
    image: RangeImage
    flying: Callable[[np.ndarray], np.ndarray]  # says which of some rows are flying pixels

    @property
    def sensor(self) -> np.ndarray:
        return self.pose[:3, 3]

    def sifted(self, coarse: np.ndarray | bool = False, spacing: float = 0) -> Frame:
        """Without flying pixels, and with just enough of the `coarse` samples for this spacing."""
        gaps = np.maximum(self.gaps, np.multiply(coarse, spacing / SAMPLES_A_SPACING))
        shares = (self.gaps / gaps) ** 2
        # Multiples of the golden ratio pick more evenly than chance does.
        draws = (np.arange(len(gaps), dtype=np.uint32) * np.uint32(2654435769)) * 2.0**-32
        rows = np.flatnonzero(draws < shares)
        rows = rows[~self.flying(rows)]
        local = self.local.take(rows, axis=0)
        return replace(
            self,
            local=local,
            points=local if self.points is self.local else self.points.take(rows, axis=0),
            weights=self.weights[rows] / shares[rows],
            ranges=self.ranges[rows],
            gaps=gaps[rows],
        )

    def look_at(self, points: np.ndarray) -> Sight:
        local = (points - self.sensor) @ self.pose[:3, :3]
        straight, closest, nearest, farthest, levels = self.image.look(local)
        return Sight(length(local), straight, closest, nearest, farthest, levels >= 0)


class FrameReader:
    """Keeps the large buffers from one frame to the next."""

    def __init__(self) -> None:
        self._grid, self._image = VoxelGrid(), RangeImage()

    def read(
        self, points: np.ndarray, pose: np.ndarray | None, spacing: float, filters: FilterParameters
    ) -> Frame:
        local, weights, sizes = self._grid.thin(points, SAMPLE_ANGLE, spacing / 2)
        # Points that are filtered out still hide what is behind them, and show what is empty.
        ranges = self._image.fill(local)
        world = local if pose is None else transform(pose, local)
        in_range = filters.in_range(ranges)
        in_box = in_range & filters.in_box(world)
        returned, near, inside = (int(np.sum(weights * mask)) for mask in (1, in_range, in_box))
        counts = PointCounts(len(points), returned, near, inside, int(np.count_nonzero(in_box)))
        beam_angle = self._beam_angle(local)
        gaps = np.maximum(sizes, np.minimum(beam_angle * ranges, spacing))
        rows = np.flatnonzero(in_box)

        def kept(values: np.ndarray) -> np.ndarray:
            return values if len(rows) == len(values) else values.take(rows, axis=0)

        def flying(chosen: np.ndarray) -> np.ndarray:
            usual = counts.returned / max(len(local), 1)
            # A coarse sensor needs a wider window for an edge to fit in it.
            return self._image.flying(rows[chosen], weights, int(usual < 5), max(usual, 6))

        placed = np.eye(4) if pose is None else pose
        return Frame(
            placed,
            pose is not None,
            kept(local),
            kept(world),
            kept(weights),
            kept(ranges),
            kept(gaps),
            beam_angle,
            counts,
            self._image,
            flying,
        )

    def count_cells(self, points: np.ndarray, size: float) -> int:
        """How many cubes of this size hold a point."""
        return len(self._grid.thin(points, math.inf, size)[0])

    def _beam_angle(self, samples: np.ndarray) -> float:
        """How far apart the rays are, from how wide a window must be to surround a sample."""
        levels = self._image.look(np.ascontiguousarray(samples[:: 1 + len(samples) // 500]))[-1]
        levels = levels[levels >= 0]
        return 0.75 * BIN_ANGLE * 2 ** levels.mean() if len(levels) else SAMPLE_ANGLE


def as_points(points: ArrayLike) -> np.ndarray:
    """The (n, 3) float32 or float64 array that the compiled code takes."""
    array = np.asarray(points)
    if array.ndim not in (2, 3) or array.shape[-1] != 3:
        raise ValueError(f'points must have shape (n, 3) or (rows, columns, 3), not {array.shape}')
    if array.size > 3 * MAX_POINTS:
        raise ValueError(f'the cloud has {array.size // 3:,} points; the limit is {MAX_POINTS:,}')
    array = array.reshape(-1, 3)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def as_pose(pose: ArrayLike) -> np.ndarray:
    matrix = np.array(pose, float)
    if matrix.shape != (4, 4) or not np.abs(matrix).max() < 1e9:
        raise ValueError('sensor_pose must be a 4×4 matrix of finite numbers')
    rotation = matrix[:3, :3]
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.01 or np.abs(matrix[3, :3]).max() > 0.01:
        raise ValueError('sensor_pose must be a rotation, with a translation in its last column')
    return matrix
