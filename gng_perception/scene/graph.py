"""The scene's graph as users get it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gng_perception.gas import Graph
from gng_perception.geometry import length, unit
from gng_perception.mapping.graph_map import Snapshot


class Surface(IntEnum):
    """What a node lies on."""

    OBJECT = 0
    SUPPORT = 1
    WALL = 2


@dataclass(frozen=True, eq=False)
class SceneGraph(Graph):
    normals: np.ndarray  # (k, 3) unit vectors, toward the side that the sensor saw
    surfaces: np.ndarray  # (k,) uint8 values of `Surface`
    labels: np.ndarray  # (k,) uint32 object ids; 0 for none
    ground: np.ndarray  # (k,) bool: terrain that goes on, as opposed to what stands on it

    @classmethod
    def of(cls, snapshot: Snapshot) -> SceneGraph:
        nodes, edges = snapshot.assemble()
        unmeasured = np.flatnonzero(length(nodes.normals) == 0)
        nodes.normals[unmeasured] = unit(nodes.viewpoints[unmeasured] - nodes.positions[unmeasured])
        return cls(
            nodes.positions,
            edges,
            nodes.ids,
            nodes.normals,
            nodes.surfaces,
            nodes.labels,
            nodes.ground,
        )
