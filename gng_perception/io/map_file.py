"""Reading a map to plan routes on."""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np

from gng_perception.formats.meshes import read_mesh
from gng_perception.gas import Graph
from gng_perception.io.clouds import returns_only
from gng_perception.io.graph_file import load_graph
from gng_perception.navigation.cloud import graph_of_cloud

# A mesh is sampled with this many points a square metre, and at most this many in all.
DENSITY, MAX_SAMPLES = 400, 1_000_000


def read_map(path: str | Path) -> Graph:
    """A saved graph, or a new one for a cloud or a mesh."""
    path = Path(path).expanduser()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if 'edges.npy' in archive.namelist():
                return load_graph(path).graph
    mesh = read_mesh(path)
    if not len(mesh.triangles):
        return graph_of_cloud(returns_only(mesh.vertices))
    return graph_of_cloud(
        mesh.sample(int(min(DENSITY * mesh.areas.sum(), MAX_SAMPLES)), np.random.default_rng(0))
    )
