"""Reading a point cloud from any file that holds one."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gng_perception.formats.depth import Intrinsics
from gng_perception.formats.meshes import read_mesh


def read_cloud(
    path: str | Path, intrinsics: Intrinsics | None = None, depth_scale: float | None = None
) -> np.ndarray:
    """The file's points in its own order and unit: (n, 3) or (n, 2) floats, no-returns included.

    A mesh gives its vertices. The other arguments are for a depth image, which gives metres.
    """
    return read_mesh(path, intrinsics, depth_scale).vertices


def returns_only(points: np.ndarray) -> np.ndarray:
    return points[has_return(points)]


def has_return(points: np.ndarray) -> np.ndarray:
    """Mask of the valid points. NaN and inf mean no return, as does 0, 0, 0 if it is repeated."""
    zero = ~points.any(axis=1) & (points.shape[1] == 3)
    return np.isfinite(points).all(axis=1) & ~(zero & (zero.sum() > 1))
