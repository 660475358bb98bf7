"""Reading any mesh or cloud file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gng_perception.formats import arrays, pcd, ply, polygons, table
from gng_perception.formats.checks import check_count, reading
from gng_perception.formats.depth import Intrinsics, read_depth
from gng_perception.formats.mesh import Mesh

_READERS: dict[str, Callable[[Path], Mesh]] = {
    '.pcd': pcd.read_pcd,
    **dict.fromkeys(table.SUFFIXES, table.read_table),
    '.las': arrays.read_las,
    '.laz': arrays.read_las,
    '.npy': arrays.read_npy,
    '.npz': arrays.read_npz,
    '.bin': arrays.read_kitti,
    '.cdr': arrays.read_cdr,
    '.ply': ply.read_ply,
    '.stl': polygons.read_stl,
    '.obj': polygons.read_obj,
}
SUFFIXES = (*_READERS, '.png')


def read_mesh(
    path: str | Path, intrinsics: Intrinsics | None = None, depth_scale: float | None = None
) -> Mesh:
    """A PLY, STL or OBJ mesh, or any cloud as a mesh without triangles.

    The other arguments are for a depth image.
    """
    with reading(path) as file:
        suffix = file.suffix.lower()
        if suffix not in SUFFIXES:
            raise ValueError(f'unknown file type; the known ones are {" ".join(sorted(SUFFIXES))}')
        if suffix in _READERS:
            mesh = _READERS[suffix](file)
        else:
            mesh = Mesh(read_depth(file, intrinsics, depth_scale))
        check_count(len(mesh.vertices))
    single = mesh.vertices.dtype == np.float32 and not len(mesh.triangles)
    return replace(mesh, vertices=np.require(mesh.vertices, 'f4' if single else 'f8', ['C', 'W']))
