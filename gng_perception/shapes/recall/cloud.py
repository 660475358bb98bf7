"""A cloud with an object id for each point, from which segments are cut."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.geometry import frame_around, length, transform, unit
from gng_perception.sensing.filters import as_colours, as_origin
from gng_perception.sensing.viewpoint import estimate_origin
from gng_perception.shapes.sampling import (
    centroid,
    quantile,
    sphere_directions,
    subsample,
    voxel_ids,
)
from gng_perception.shapes.segment import SURROUNDINGS, Segment, surroundings_angle

MAX_POINTS, MAX_BACKDROP = 6000, 30_000  # for one object, before thinning
MAX_RANGE = 1e4  # metres
GUESSED_RANGE = 8.0  # of a viewpoint guessed from an object's shape, in its radii


@dataclass(frozen=True, eq=False)
class Viewpoint:
    position: np.ndarray  # in the cloud's frame
    has_rays: bool  # if not it is an estimate, which does not tell which space is free

    @classmethod
    def of(cls, points: np.ndarray, sensor_origin: ArrayLike | None) -> Viewpoint:
        if sensor_origin is None:
            estimate = estimate_origin(points)
            position = np.zeros(3) if estimate is None else estimate
            return cls(position, not position.any())
        return cls(as_origin(sensor_origin), True)


class LabelledCloud:
    """The label 0 is the background. `sensor_origin` is where the rays start, if that is known."""

    def __init__(
        self,
        points: np.ndarray,
        labels: np.ndarray,
        sensor_origin: ArrayLike | Viewpoint | None = None,
        colours: ArrayLike | None = None,
    ) -> None:
        points, labels = np.asarray(points), np.asarray(labels)
        if points.shape[-1:] != (3,) or points.ndim < 2 or labels.size != points.size // 3:
            raise ValueError(
                f'expected (n, 3) points and n labels, not shapes {points.shape} and {labels.shape}'
            )
        if labels.size and labels.dtype.kind not in 'iub':
            raise ValueError(f'labels must be whole numbers, not {labels.dtype}')
        points, labels = points.reshape(-1, 3), labels.ravel()
        self._colours = as_colours(colours, len(points))
        self.viewpoint = (
            sensor_origin
            if isinstance(sensor_origin, Viewpoint)
            else Viewpoint.of(points, sensor_origin)
        )
        self.origin, self.has_rays = self.viewpoint.position, self.viewpoint.has_rays

        with np.errstate(over='ignore', invalid='ignore'):
            # Relative to the origin, where float32 loses nothing of a map's large coordinates.
            columns = np.empty((3, len(points)), np.float32)
            np.subtract(points.T, self.origin[:, None], out=columns, casting='unsafe')
            ranges = np.sqrt(np.einsum('ij,ij->j', columns, columns))
            valid = (ranges > 1e-3) & (ranges < MAX_RANGE)
        if self.origin.any():  # some drivers write zeros for no return
            valid &= points.any(axis=1)
        if not valid.all():
            columns, ranges, labels = columns.compress(valid, axis=1), ranges[valid], labels[valid]
            self._colours = None if self._colours is None else self._colours.compress(valid, axis=0)
        self._columns, self._ranges, self._labels = columns, ranges, labels

        labelled = np.flatnonzero(labels > 0)
        labelled = labelled[np.argsort(labels[labelled], kind='stable')]
        ids, starts = np.unique(labels[labelled], return_index=True)
        self.members = dict(zip(ids.tolist(), np.split(labelled, starts[1:]), strict=False))

    def segments(self, object_id: int, limit: int = MAX_POINTS) -> list[Segment]:
        """The object as seen from the cloud's viewpoint.

        An estimated viewpoint may be wrong for this object, as in a merged cloud. Then two more
        segments follow, seen from both ends of the axis along which the object looks widest.
        """
        own = subsample(self.members[object_id], limit)
        own = own[_inliers(self._take(own))]
        points, colours = self._take(own), None if self._colours is None else self._colours[own]
        centre = centroid(points)
        radius, offset = float(length(points - centre).max()), centre - self.origin
        if self.has_rays:
            cosine = np.cos(surroundings_angle(radius, float(length(offset))))
            along = unit(offset).astype(np.float32) @ self._columns
            around = along > self._ranges * np.float32(cosine)
            viewpoints = [self.origin]
        else:
            around = length(self._columns.T - offset.astype('f4')) < SURROUNDINGS * radius + 0.03
            step = GUESSED_RANGE * max(radius, 0.05) * _widest_view(points - centre, radius)
            viewpoints = [self.origin, centre + step, centre - step]
        rows = subsample(np.flatnonzero(around & (self._labels != object_id)), MAX_BACKDROP)
        backdrop, labels = self._take(rows), self._labels.take(rows)
        return [
            Segment.seen_from(at, points, backdrop, labels, self.has_rays, colours)
            for at in viewpoints
        ]

    def points_of(self, object_id: int, limit: int = sys.maxsize) -> np.ndarray:
        return self._take(subsample(self.members[object_id], limit))

    def joined(self, ids: Sequence[int]) -> LabelledCloud:
        """The same cloud with these objects as one, under the first id."""
        if not set(ids) <= self.members.keys():
            missing = min(set(ids) - self.members.keys())
            raise ValueError(f'there is no object {missing}; the ids are {list(self.members)}')
        rows = np.concatenate([self.members[key] for key in dict.fromkeys(ids)])
        cloud = copy(self)
        cloud._labels = self._labels.copy()
        cloud._labels[rows] = ids[0]
        cloud.members = {k: v for k, v in self.members.items() if k not in ids} | {ids[0]: rows}
        return cloud

    def reduced(self, object_id: int, kept: np.ndarray, rest: int = 0) -> LabelledCloud:
        """The same cloud with the object's other points as background, or as the object `rest`."""
        cloud, rows = copy(self), self.members[object_id]
        cloud._labels = self._labels.astype(np.int64)
        cloud._labels[rows[~kept]] = rest
        cloud.members = (
            self.members | {object_id: rows[kept]} | ({rest: rows[~kept]} if rest else {})
        )
        return cloud

    def moved(self, pose: np.ndarray) -> LabelledCloud:
        """The same cloud in another frame, to which `pose` leads."""
        cloud = copy(self)
        cloud.origin = transform(pose, self.origin)
        cloud.viewpoint = Viewpoint(cloud.origin, self.has_rays)
        cloud._columns = pose[:3, :3].astype(np.float32) @ self._columns
        return cloud

    def _take(self, indices: np.ndarray) -> np.ndarray:
        return self._columns.take(indices, axis=1).T.astype(float, order='C') + self.origin


def _inliers(points: np.ndarray) -> np.ndarray:
    """Mask without the far outliers, such as flying pixels, which would inflate the radius."""
    distances = length(points - centroid(points))
    return distances <= 1.5 * quantile(distances, 0.9)


def _widest_view(offsets: np.ndarray, radius: float) -> np.ndarray:
    """The axis along which the points cover most area, pointing to their convex side."""
    offsets, square = subsample(offsets, 600), max(radius, 1e-3) / 6
    views = [frame_around(direction) for direction in sphere_directions(60)[:30]]
    axes = max(views, key=lambda axes: voxel_ids(offsets @ axes[:, :2], square).max())
    local = offsets @ axes
    rim_is_nearer = length(local[:, :2]) @ local[:, 2] > 0
    return -axes[:, 2] if rim_is_nearer else axes[:, 2]
