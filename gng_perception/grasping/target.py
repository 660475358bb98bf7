"""The whole surface of the object to grasp: recalled, or else its box less the free space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import inverse, transform, unit
from gng_perception.geometry.boxes import Box, distances_outside
from gng_perception.grasping.view import View
from gng_perception.shapes import Detection
from gng_perception.shapes.model import Model, UnknownShape
from gng_perception.shapes.sampling import subsample
from gng_perception.shapes.support import Observation

# The voxel size that completes an unknown shape, in metres, and the most voxels along a side.
CELL, MAX_CELLS = 0.005, 40
# Metres from a recalled surface within which a point is the object's own.
ON_SURFACE = 0.008
# The share of a segment that must lie on the recalled surface. The rest may be a neighbour.
MIN_EXPLAINED = 0.5
MAX_POINTS = 1200
# Offsets to the neighbouring voxels from which a voxel's normal is estimated.
_CUBE = np.indices((5, 5, 5)).reshape(3, -1).T - 2
_AROUND = _CUBE[np.isin((_CUBE**2).sum(axis=1), (2, 3, 4))]
_FACES = _CUBE[(_CUBE**2).sum(axis=1) == 1]


@dataclass(frozen=True, eq=False)
class Target:
    """An object's completed surface and the obstacles around it, in the graph's frame."""

    observation: Observation
    box: Box
    points: np.ndarray
    normals: np.ndarray  # outward
    seen: np.ndarray  # whether each point was measured or stored, and not guessed
    recalled: bool
    obstacles: np.ndarray  # the other points within the gripper's reach, except the support's

    @property
    def support(self) -> np.ndarray:
        """The normal and offset of the support plane, or four zeros if there is none."""
        return _support(self.observation)


def unknown_target(view: View, object_id: int, observation: Observation, reach: float) -> Target:
    """The seen points, completed by the part of their box that was not seen to be free.

    Unlabelled points in the box, such as mixed pixels, are not obstacles.
    """
    box = UnknownShape(observation).box.moved(observation.segment.pose)
    points, labels = _around(view, observation, box, reach)
    inside = distances_outside(box.pose, box.size, points) < CELL / 2
    seen = subsample(points[labels == object_id], MAX_POINTS)
    hidden, hidden_normals = _hidden_surface(view, box)
    return Target(
        observation,
        box,
        np.concatenate([seen, hidden]),
        np.concatenate([view.normals_at(seen, object_id), hidden_normals]),
        np.arange(len(seen) + len(hidden)) < len(seen),
        False,
        points[(labels != object_id) & ~(inside & (labels == 0))],
    )


def explains(found: Detection, points: np.ndarray) -> bool:
    """Whether the detection has a template that fits these points. It may be some frames old."""
    if not isinstance(found.shape, Model):
        return False
    distances = found.distances(points) * found.shape.surface.size
    return bool(np.mean(distances < ON_SURFACE) > MIN_EXPLAINED)


def recalled_target(view: View, observation: Observation, found: Detection, reach: float) -> Target:
    """The template's surface. Points off it are obstacles, even if they have the object's label."""
    assert isinstance(found.shape, Model)
    surface, (points, _) = found.shape.surface, _around(view, observation, found.box, reach)
    others = distances_outside(found.box.pose, found.box.size, points) > ON_SURFACE
    others[~others] = found.distances(points[~others]) * surface.size > ON_SURFACE
    rows = subsample(np.arange(len(surface.points)), 2 * MAX_POINTS)
    return Target(
        observation,
        found.box,
        transform(found.pose, surface.points[rows] + surface.centre),
        surface.discs[rows, 3:] @ found.pose[:3, :3].T,
        rows < surface.observed,
        surface.is_whole,
        points[others],
    )


def _support(observation: Observation) -> np.ndarray:
    if not observation.supports:
        return np.zeros(4)
    plane = observation.supports[0].moved(observation.segment.pose).plane
    return np.append(plane.normal, plane.offset)


def _around(
    view: View, observation: Observation, box: Box, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The solid points within reach of the box and over its support, and their labels."""
    points, labels = view.solids
    kept = np.abs(transform(inverse(box.pose), points)) < box.size / 2 + reach
    kept = kept[:, 0] & kept[:, 1] & kept[:, 2]
    if observation.supports:
        plane = _support(observation)
        kept &= points @ plane[:3] - plane[3] > observation.supports[0].thickness
    return points.compress(kept, axis=0), labels[kept]


def _hidden_surface(view: View, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Points and normals on the occluded boundary of the box's voxels that may be solid."""
    counts = np.clip(np.rint(box.size / CELL), 1, MAX_CELLS).astype(int)
    sides = np.maximum(box.size / counts, 1e-4)
    x, y, z = (
        (np.arange(count) - (count - 1) / 2)[:, None] * step
        for count, step in zip(counts, (box.pose[:3, :3] * sides).T, strict=True)
    )
    beyond = view.depths_beyond((x + box.pose[:3, 3])[:, None, None] + (y[:, None] + z))
    solid, occluded = np.zeros((2, *counts + 4), bool)  # with two empty voxels on each side
    solid[2:-2, 2:-2, 2:-2], occluded[2:-2, 2:-2, 2:-2] = ~(beyond > 0), ~(beyond > -CELL)
    rows = np.flatnonzero(occluded)
    interior = np.logical_and.reduce([solid.take(rows + step) for step in _FACES @ solid.strides])
    rows = subsample(rows[~interior], MAX_POINTS)
    normals = unit(-(solid.take(rows[:, None] + _AROUND @ solid.strides) @ (1.0 * _AROUND)) / sides)
    cells = np.transpose(np.unravel_index(rows, solid.shape)) - 1.5 + normals / 2
    return transform(box.pose, cells * sides - box.size / 2), normals @ box.pose[:3, :3].T
