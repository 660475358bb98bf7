"""The scene's graph as users get it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from gng_perception.gas import Graph
from gng_perception.geometry import length, unit
from gng_perception.mapping.graph_map import Snapshot
from gng_perception.mapping.nodes import CERTAIN, MOST_WEIGHT
from gng_perception.objects.record import RememberedObject

GREY = np.uint8(128)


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
    # The next three are (k,) float32. Each defaults to its highest value.
    log_odds: np.ndarray = field(default_factory=lambda: np.empty(0))  # that a node exists
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))  # scans averaged so far
    steps: np.ndarray = field(default_factory=lambda: np.empty(0))  # ground step height there
    # (h, 3) places, 10 cm apart, where the ground should have returned and did not
    holes: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    objects: Sequence[RememberedObject] = ()  # whose ids are in `labels`
    colours: np.ndarray | None = None  # (k, 3) uint8 RGB, if any node has one; the others are grey

    def __post_init__(self) -> None:
        for name, highest in ('log_odds', CERTAIN), ('weights', MOST_WEIGHT), ('steps', np.inf):
            if not getattr(self, name).size:
                object.__setattr__(self, name, np.full(self.ids.size, highest, np.float32))

    @classmethod
    def of(cls, snapshot: Snapshot, objects: Sequence[RememberedObject] = ()) -> SceneGraph:
        nodes, edges = snapshot.assemble()
        unmeasured = np.flatnonzero(length(nodes.normals) == 0)
        nodes.normals[unmeasured] = unit(nodes.viewpoints[unmeasured] - nodes.positions[unmeasured])
        painted = nodes.colours[:, 3:] > 0
        return cls(
            nodes.positions,
            edges,
            nodes.ids,
            nodes.normals,
            nodes.surfaces,
            nodes.labels,
            nodes.ground,
            nodes.log_odds,
            nodes.weights,
            nodes.steps,
            snapshot.holes,
            objects,
            np.where(painted, nodes.colours[:, :3], GREY) if painted.any() else None,
        )
