"""Triangle meshes: reading them, and drawing points from their surface."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gng_perception.formats import polygons
from gng_perception.formats.checks import check_count, reading
from gng_perception.geometry import length
from gng_perception.io.clouds import read_cloud


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (n, 3) floats; of a bare cloud, just what `read_cloud` gives
    triangles: np.ndarray  # (m, 3) rows of `vertices`; empty for a bare cloud

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` points spread over the surface evenly by area."""
        first, second, third = self.vertices[self.triangles.T]
        along, across = second - first, third - first
        areas = np.nan_to_num(length(np.cross(along, across)), posinf=0)
        if not areas.any():
            raise ValueError('the mesh has no surface')
        chosen = rng.choice(len(areas), count, p=areas / areas.sum())
        weights = rng.random((2, count, 1))
        # The half of each parallelogram that lies outside its triangle is folded back in.
        u, v = np.where(weights.sum(axis=0) > 1, 1 - weights, weights)
        return first[chosen] + u * along[chosen] + v * across[chosen]


def read_mesh(path: str | Path) -> Mesh:
    """A PLY, STL or OBJ mesh, or any cloud as a mesh without triangles."""
    reader = polygons.READERS.get(Path(path).suffix.lower())
    if reader is None:
        return Mesh(read_cloud(path), np.empty((0, 3), np.intp))
    with reading(path) as file:
        vertices, triangles = reader(file)
        check_count(len(vertices))
    return Mesh(vertices, triangles)
