"""Whether a grasp holds, judged against the true surfaces."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from gng_perception.formats.mesh import Mesh
from gng_perception.geometry import inverse, transform, unit
from gng_perception.geometry.boxes import CORNERS
from gng_perception.grasping import Gripper

FRICTION = 0.5
# Metres: how far a pad gives, and how far the hand may graze a thing and its support.
PAD, GRAZE, SUPPORT_GRAZE = 0.003, 0.001, 0.002


@dataclass(frozen=True, eq=False)
class Surfaces:
    points: np.ndarray
    normals: np.ndarray
    labels: np.ndarray
    floor: np.ndarray  # a plane's normal and offset

    def around(self, middle: np.ndarray, radius: float) -> Surfaces:
        near = _inside(self.points, middle - radius, middle + radius)
        return Surfaces(self.points[near], self.normals[near], self.labels[near], self.floor)

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.points.T.astype(np.float32, order='C')

    def held(self, pose: np.ndarray, opening: float, gripper: Gripper) -> int:
        """The label of what the hand holds, or 0 if it collides, slips or closes on two things."""
        boxes = gripper.boxes(opening, swept=True)
        corners = boxes.mean(axis=1)[:, None] + CORNERS * np.diff(boxes, axis=1)
        if (transform(pose, corners) @ self.floor[:3]).min() < self.floor[3] - SUPPORT_GRAZE:
            return 0
        across = self._columns.T @ pose[:3, 0].astype(np.float32) - float(pose[:3, 0] @ pose[:3, 3])
        rows = np.flatnonzero(np.abs(across) < boxes[:, 1, 0].max())
        local = transform(inverse(pose), self.points.take(rows, axis=0))
        rows, local = rows[local[:, 2] < 0], local.compress(local[:, 2] < 0, axis=0)
        if any(_inside(local, low + GRAZE, high - GRAZE).sum() > 2 for low, high in boxes):
            return 0
        half = np.array([gripper.finger_width, opening, 0]) / 2
        between = _inside(local, -half - (0, 0, gripper.finger_length), half)
        labels, local = np.unique(self.labels[rows[between]]), local[between]
        if len(labels) != 1:
            return 0
        grips = np.abs(self.normals[rows[between]] @ pose[:3, 1]) > 1 / np.hypot(1, FRICTION)
        low, high = local[:, 1].min(), local[:, 1].max()
        pads = (local[grips & (np.abs(local[:, 1] - end) < PAD)][:, ::2] for end in (low, high))
        out_of_line = cdist(*pads).min(initial=np.inf)
        return int(labels[0]) if out_of_line <= FRICTION * (high - low) + PAD else 0


def sampled(mesh: Mesh, spacing: float, rng: np.random.Generator) -> np.ndarray:
    """(n, 6) points and their triangles' normals."""
    corners, areas = mesh.vertices[mesh.triangles], mesh.areas
    rows = rng.choice(len(areas), int(areas.sum() / spacing**2) + 1, p=areas / areas.sum())
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    points = np.einsum('ij,ijk->ik', rng.dirichlet((1, 1, 1), len(rows)), corners[rows])
    return np.hstack([points, normals[rows]])


def _inside(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    inside = (points > low) & (points < high)
    return inside[:, 0] & inside[:, 1] & inside[:, 2]
