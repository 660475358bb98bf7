"""Reading any mesh or cloud file, and sampling points from a mesh's surface."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gng_perception.formats import arrays, pcd, ply, polygons, table
from gng_perception.formats.checks import check_count, reading
from gng_perception.formats.depth import Intrinsics, read_depth
from gng_perception.geometry import length

_CLOUD_READERS: dict[str, Callable[[Path], np.ndarray]] = {
    '.pcd': pcd.read_pcd,
    **dict.fromkeys(table.SUFFIXES, table.read_table),
    '.las': arrays.read_las,
    '.laz': arrays.read_las,
    '.npy': arrays.read_npy,
    '.npz': arrays.read_npz,
    '.bin': arrays.read_kitti,
    '.cdr': arrays.read_cdr,
}
_MESH_READERS = {'.ply': ply.read_ply, '.stl': polygons.read_stl, '.obj': polygons.read_obj}
SUFFIXES = (*_CLOUD_READERS, *_MESH_READERS, '.png')


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (n, 3) floats, or (n, 2) for a 2-D cloud
    triangles: np.ndarray  # (m, 3) rows of `vertices`; empty for a bare cloud

    @property
    def areas(self) -> np.ndarray:
        """Of each triangle."""
        first, second, third = self.vertices[self.triangles.T]
        return np.nan_to_num(length(np.cross(second - first, third - first)), posinf=0) / 2

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` points spread over the surface evenly by area."""
        first, second, third = self.vertices[self.triangles.T]
        along, across, areas = second - first, third - first, self.areas
        if not areas.any():
            raise ValueError('the mesh has no surface')
        chosen = rng.choice(len(areas), count, p=areas / areas.sum())
        weights = rng.random((2, count, 1))
        # The half of each parallelogram that lies outside its triangle is folded back in.
        u, v = np.where(weights.sum(axis=0) > 1, 1 - weights, weights)
        return first[chosen] + u * along[chosen] + v * across[chosen]


def read_mesh(
    path: str | Path, intrinsics: Intrinsics | None = None, depth_scale: float | None = None
) -> Mesh:
    """A PLY, STL or OBJ mesh, or any cloud as a mesh without triangles.

    The other arguments are for a depth image.
    """
    triangles = np.empty((0, 3), np.intp)
    with reading(path) as file:
        suffix = file.suffix.lower()
        if suffix in _MESH_READERS:
            points, triangles = _MESH_READERS[suffix](file)
        elif suffix in _CLOUD_READERS:
            points = _CLOUD_READERS[suffix](file)
        elif suffix == '.png':
            points = read_depth(file, intrinsics, depth_scale)
        else:
            raise ValueError(f'unknown file type; the known ones are {" ".join(sorted(SUFFIXES))}')
        check_count(len(points))
    precision = np.float32 if points.dtype == np.float32 and not len(triangles) else np.float64
    return Mesh(np.require(points, precision, ['C', 'W']), triangles)
