"""Vectorised tests on oriented boxes: containment, intersection and subtraction."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.geometry import inverse, length, make_pose, transform
from gng_perception.geometry.boxes import Box

MIN_PIECE_THICKNESS = 0.002  # metres; thinner pieces of a cut box are dropped


def distances_from(boxes: Sequence[Box], points: np.ndarray, limit: float) -> np.ndarray:
    """How far each point is beyond the faces of the nearest box. Over `limit`, it may be inf."""
    distances = np.full(len(points), np.inf)
    if boxes and len(points):
        poses, halves = stacked(boxes)
        tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
        near = tree.query_ball_point(poses[:, :3, 3], length(halves + limit), return_sorted=False)
        rows = np.fromiter(itertools.chain.from_iterable(near), np.intp)
        owners = np.repeat(np.arange(len(boxes)), list(map(len, near)))
        np.minimum.at(distances, rows, beyond(poses[owners], halves[owners], points[rows]))
    return distances


def in_any(boxes: Sequence[Box], points: np.ndarray, margin: float) -> np.ndarray:
    return distances_from(boxes, points, margin) <= margin


def stacked(boxes: Sequence[Box]) -> tuple[np.ndarray, np.ndarray]:
    """The boxes' poses and half sizes, as two arrays."""
    return np.array([each.pose for each in boxes]), np.array([each.size for each in boxes]) / 2


def beyond(poses: np.ndarray, halves: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far point i is outside box i; negative inside."""
    local = np.einsum('nij,ni->nj', poses[:, :3, :3], points - poses[:, :3, 3])
    x, y, z = (np.abs(local) - halves).T
    return np.maximum(np.maximum(x, y), z)


def crossing(box: Box, starts: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where rays enter and leave a box, in multiples of their length. For a miss, leave < enter."""
    local, turned = transform(inverse(box.pose), starts), rays @ box.pose[:3, :3]
    turned = np.where(turned == 0, 1e-12, turned)
    near, far = ((side * box.size / 2 - local) / turned for side in (-1, 1))
    return np.minimum(near, far).max(axis=1), np.maximum(near, far).min(axis=1)


def meeting(boxes: Sequence[Box], others: Sequence[Box]) -> np.ndarray:
    """For each box, which of the others overlap it, by the separating axis test."""
    if not (boxes and others):
        return np.zeros((len(boxes), len(others)), bool)
    (first, first_halves), (second, second_halves) = stacked(boxes), stacked(others)
    offsets = first[:, None, :3, 3] - second[:, :3, 3]
    met = length(offsets) <= np.add.outer(length(first_halves), length(second_halves))
    rows, columns = np.nonzero(met)
    own, theirs = first[rows, :3, :3], second[columns, :3, :3]
    a, b = own.transpose(0, 2, 1), theirs.transpose(0, 2, 1)
    axes = np.concatenate([a, b, np.cross(a[:, :, None], b[:, None]).reshape(-1, 9, 3)], axis=1)
    reach = np.abs(axes @ own) @ first_halves[rows, :, None]
    reach += np.abs(axes @ theirs) @ second_halves[columns, :, None]
    apart = np.abs(axes @ offsets[rows, columns, :, None]) > reach + 1e-9
    met[rows, columns] = ~apart.any(axis=(1, 2))
    return met


def without(box: Box, holes: Sequence[Box]) -> list[Box]:
    """`box` minus the holes, as boxes. Each hole is first enlarged to align with the box's axes."""
    pieces = [box]
    for hole in holes:
        cut = meeting([hole], pieces)[0]
        pieces = [
            part
            for piece, is_cut in zip(pieces, cut, strict=True)
            for part in (_subtract(piece, hole) if is_cut else [piece])
        ]
    return pieces


def _subtract(box: Box, hole: Box) -> list[Box]:
    local = inverse(box.pose) @ hole.pose
    reach = np.abs(local[:3, :3]) @ hole.size / 2
    remainder, parts = np.array([-box.size, box.size]) / 2, []
    limits = (local[:3, 3] + [-reach, reach]).clip(*remainder)
    for axis, side in np.ndindex(3, 2):
        part = remainder.copy()
        part[1 - side, axis] = remainder[side, axis] = limits[side, axis]
        if (size := part[1] - part[0]).min() > MIN_PIECE_THICKNESS:
            parts.append(Box(box.pose @ make_pose(part.mean(axis=0)), size))
    return parts
