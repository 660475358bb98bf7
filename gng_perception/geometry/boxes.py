"""Upright boxes around points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.geometry import _boxes, frame_around

# The corners of a unit cube about its centre. The bits of a row's number are its x, y and z.
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5


@dataclass(frozen=True, eq=False)
class Box:
    pose: np.ndarray  # 4×4, of its centre; z is up and x is along the longer side
    size: np.ndarray  # length, width, height

    def moved(self, pose: np.ndarray) -> Box:
        return Box(pose @ self.pose, self.size)


def distances_outside(pose: np.ndarray, size: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far each point is beyond the faces of a box; negative inside."""
    offsets = pose[:3, :3].T @ (points - pose[:3, 3]).T
    return (np.abs(offsets) - size[:, None] / 2).max(axis=0)


def fit_box(points: ArrayLike, up: ArrayLike = (0, 0, 1), heading: ArrayLike | None = None) -> Box:
    """Fit a tight upright box, along the direction `heading` unless another is clearly better."""
    points = np.ascontiguousarray(points, float)
    headings = None if heading is None else np.array([heading], float)
    return fit_boxes(points, np.ones(len(points), np.int64), 1, np.asarray(up, float), headings)[0]


def fit_boxes(
    points: np.ndarray,
    groups: np.ndarray,
    count: int,
    up: np.ndarray,
    headings: np.ndarray | None = None,
) -> list[Box]:
    """Return `fit_box` for each of the groups 1 to `count`. A heading of NaN means none."""
    axes = frame_around(up)
    local = np.full((count, 3), np.nan) if headings is None else headings @ axes
    preferred = np.arctan2(local[:, 1], local[:, 0])
    yaws, corners = _boxes.fit(points, groups, axes.T.copy(), preferred)
    turns = np.zeros((count, 3, 3))
    turns[:, 0, 0] = turns[:, 1, 1] = np.cos(yaws)
    turns[:, 0, 1], turns[:, 1, 0], turns[:, 2, 2] = -np.sin(yaws), np.sin(yaws), 1
    poses = np.zeros((count, 4, 4))
    poses[:, :3, :3], poses[:, 3, 3] = axes @ turns, 1
    poses[:, :3, 3:] = poses[:, :3, :3] @ (corners[:, 0, :, None] + corners[:, 1, :, None]) / 2
    return list(map(Box, poses, corners[:, 1] - corners[:, 0]))


def box_sizes(points: np.ndarray, groups: np.ndarray, count: int, up: np.ndarray) -> np.ndarray:
    """Only the sizes of `fit_boxes`, as rows."""
    corners = _boxes.fit(points, groups, frame_around(up).T.copy(), np.full(count, np.nan))[1]
    return corners[:, 1] - corners[:, 0]


def group_bounds(points: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, 2, 3): the low and high corner of the groups 1 to `count`, along the frame's axes."""
    return _boxes.bounds(points, groups, count)


def thin_groups(
    points: np.ndarray, groups: np.ndarray, sides: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Voxel-filter each group with its own voxel size. Return the row of each voxel's first point,
    and each point's index among those rows.

    The groups count from 1, come one after the other, and are under 32 voxels long.
    """
    return _boxes.one_a_cube(points, groups, sides)


def rows_by_id(labels: np.ndarray, ids: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows grouped by label, for these sorted ids; and where each id's rows end."""
    return _boxes.rows_by_id(labels, np.array(ids, np.uint32))
