"""Reading a point cloud from any file that holds one."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from gng_perception.formats import arrays, pcd, polygons, table
from gng_perception.formats.checks import check_count, reading
from gng_perception.formats.depth import Intrinsics, read_depth

_READERS: dict[str, Callable[[Path], np.ndarray]] = {
    '.pcd': pcd.read_pcd,
    '.xyz': table.read_table,
    '.csv': table.read_table,
    '.tsv': table.read_table,
    '.txt': table.read_table,
    '.npy': arrays.read_npy,
    '.npz': arrays.read_npz,
    '.bin': arrays.read_kitti,
    '.cdr': arrays.read_cdr,
}
SUFFIXES = (*_READERS, *polygons.READERS, '.png')


def read_cloud(
    path: str | Path, intrinsics: Intrinsics | None = None, depth_scale: float | None = None
) -> np.ndarray:
    """The file's points in its own order and unit: (n, 3) or (n, 2) floats, no-returns included.

    A mesh gives its vertices. The other arguments are for a depth image, which gives metres.
    """
    with reading(path) as file:
        suffix = file.suffix.lower()
        if suffix in _READERS:
            points = _READERS[suffix](file)
        elif suffix in polygons.READERS:
            points, _ = polygons.READERS[suffix](file)
        elif suffix == '.png':
            points = read_depth(file, intrinsics, depth_scale)
        else:
            raise ValueError(f'unknown file type; the known ones are {" ".join(sorted(SUFFIXES))}')
        check_count(len(points))
    return np.require(points, np.float32 if points.dtype == np.float32 else np.float64, ['C', 'W'])


def returns_only(points: np.ndarray) -> np.ndarray:
    """Without the rows that a sensor writes for no return: NaN, inf, or 0, 0, 0 more than once."""
    zero = ~points.any(axis=1) & (points.shape[1] == 3)
    return points[np.isfinite(points).all(axis=1) & ~(zero & (zero.sum() > 1))]
