"""Ground, supports and walls, followed from frame to frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import dot
from gng_perception.planes import LEVEL, Plane
from gng_perception.segmentation import _planes
from gng_perception.segmentation.ground import Ground, find_ground
from gng_perception.segmentation.planes import (
    ROUTINE_FAILURES,
    TERRAIN,
    THOROUGH_FAILURES,
    Planes,
    find_planes,
)
from gng_perception.segmentation.up import find_up
from gng_perception.sensing.scan import Scan
from gng_perception.view import GraphView

# Known planes are refitted in every frame. New ones are sought, and old ones checked, this often.
SEARCH_PERIOD = 4


@dataclass(frozen=True, eq=False)
class Surfaces:
    planes: Planes
    up: np.ndarray
    ground: Ground
    ids: np.ndarray  # those of `planes`, and TERRAIN for the rest of the ground
    local_planes: np.ndarray  # as in `GraphView`

    @property
    def supports(self) -> np.ndarray:
        """Which nodes are ground, or on a plane that faces up."""
        level = self.local_planes[:, :3] @ self.up > LEVEL
        return (self.ids > 0) & (level | self.ground.nodes | (self.ids == TERRAIN))

    @property
    def walls(self) -> np.ndarray:
        return (self.ids > 0) & ~self.supports


class SurfaceFinder:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._planes: dict[int, Plane] = {}
        self._up: np.ndarray | None = None
        self._frames = 0

    def update(self, graph: GraphView, scan: Scan, min_size: float, thorough: bool) -> Surfaces:
        """`thorough` is for a view that is largely new."""
        self._frames += 1
        routine = ROUTINE_FAILURES * (self._frames % SEARCH_PERIOD == 0)
        failures = THOROUGH_FAILURES if thorough else routine
        planes = find_planes(graph, scan, self._planes, self._up, min_size, failures, self._rng)
        self._planes, self._up = planes.found, find_up(graph, planes, scan, self._up)
        ground = find_ground(graph, scan, planes, self._up, min_size)

        terrain = ground.nodes & graph.seen & (planes.ids == 0)
        ids = np.where(terrain, np.uint32(TERRAIN), planes.ids)
        # An unseen node whose plane is no longer followed keeps its own piece of that.
        kept = (ids > 0) & ~graph.seen & (dot(planes.normals, planes.normals) == 0)
        normals = planes.normals.copy()
        normals[terrain], normals[kept] = ground.planes[terrain, :3], graph.local_planes[kept, :3]
        local_planes = _planes.local_planes(graph.positions, graph.edges, ids, normals)
        return Surfaces(planes, self._up, ground, ids, local_planes)
