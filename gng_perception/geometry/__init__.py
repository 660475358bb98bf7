"""Rigid poses, as 4×4 matrices, and arithmetic on vectors."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from gng_perception.geometry import _rows

# Metres from the origin beyond which float32 loses millimetres.
FLOAT32_RANGE = 8000


def make_pose(position: ArrayLike, quaternion: ArrayLike | None = None) -> np.ndarray:
    """The pose with this position and this x, y, z, w orientation."""
    pose = np.eye(4)
    if quaternion is not None:
        pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    pose[:3, 3] = position
    return pose


def upright_pose(position: ArrayLike, yaw: float = 0.0) -> np.ndarray:
    """The pose at `position`, turned by `yaw` radians about z."""
    return make_pose(position, (0, 0, np.sin(yaw / 2), np.cos(yaw / 2)))


def quaternion_of(pose: np.ndarray) -> np.ndarray:
    """A pose's orientation as x, y, z, w."""
    if pose.trace() == 4:  # no rotation, as for every label in every frame; scipy is slow
        return np.array([0.0, 0, 0, 1])
    return Rotation.from_matrix(np.array(pose[:3, :3])).as_quat()


def look_at(eye: ArrayLike, target: ArrayLike) -> np.ndarray:
    """The pose of an optical frame (x right, y down, z forward) in a world with z up."""
    forward = unit(np.subtract(target, eye, dtype=float))
    right = np.cross(forward, (0, 0, 1))
    right = unit(right) if right.any() else np.array([1.0, 0, 0])
    pose = make_pose(eye)
    pose[:3, :3] = np.column_stack([right, np.cross(forward, right), forward])
    return pose


def transform(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    if _are_rows(points):
        return _rows.transformed(np.ascontiguousarray(pose, float).reshape(4, 4), points)
    return points @ pose[:3, :3].T + pose[:3, 3]


def along_axes(points: np.ndarray, origin: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The (n, 3) points' coordinates from this origin, along the columns of `axes`."""
    return _rows.along_axes(points, origin, axes)


def inverse(pose: np.ndarray) -> np.ndarray:
    result = np.eye(4)
    result[:3, :3] = pose[:3, :3].T
    result[:3, 3] = -pose[:3, 3] @ pose[:3, :3]
    return result


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Dot products along the last axis."""
    if _are_rows(first) and (second is first or (_are_rows(second) and len(first) == len(second))):
        return _rows.dots(first, second)
    return np.einsum('...i,...i->...', first, second)


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Cross products of (n, 3) vectors. It avoids the large overhead of `numpy.cross`."""
    (a, b, c), (x, y, z) = first.T, second.T
    return np.column_stack([b * z - c * y, c * x - a * z, a * y - b * x])


def _are_rows(points: np.ndarray) -> bool:
    """Whether `points` is an (n, 3) float64 array, as the compiled loops need."""
    return isinstance(points, np.ndarray) and points.shape[1:] == (3,) and points.dtype == float


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors at length one; a zero vector stays zero."""
    if _are_rows(vectors):
        return _rows.units(vectors)
    return vectors / np.maximum(length(vectors), 1e-300)[..., None]


def without_rows(columns: list[np.ndarray], dropped: np.ndarray) -> list[np.ndarray]:
    """Return the arrays without the `dropped` rows. It is quick if few are dropped."""
    return _rows.without(columns, dropped) if dropped.any() else columns


def patch_normals(patches: np.ndarray) -> np.ndarray:
    """The normal, of either sign, of each of (k, n, 3) patches of points."""
    offsets = patches - patches.mean(axis=1, keepdims=True)
    return np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][..., 0]


def frame_around(up: np.ndarray) -> np.ndarray:
    """A rotation whose third column is the unit vector `up`."""
    x, y, z = up.tolist()
    # The cross product of `up` with the axis that is most nearly perpendicular to it.
    a, b, c = [(0, z, -y), (-z, 0, x), (y, -x, 0)][np.abs(up).argmin()]
    size = max(math.hypot(a, b, c), 1e-300)
    a, b, c = a / size, b / size, c / size
    return np.array([[a, y * c - z * b, x], [b, z * a - x * c, y], [c, x * b - y * a, z]])
