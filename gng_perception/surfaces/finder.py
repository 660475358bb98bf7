"""Ground, supports and walls, followed from frame to frame."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from gng_perception.geometry import dot
from gng_perception.geometry.planes import LEVEL, Plane
from gng_perception.mapping.view import TERRAIN, GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces import _planes
from gng_perception.surfaces.ground import Ground, find_ground
from gng_perception.surfaces.planes import (
    ROUTINE_FAILURES,
    THOROUGH_FAILURES,
    Planes,
    find_planes,
    follow_planes,
)
from gng_perception.surfaces.up import find_up

# Known planes are refitted in every frame. New ones are sought, and old ones checked, in the first
# segmentation after this many frames.
SEARCH_PERIOD = 4


@dataclass(frozen=True, eq=False)
class Surfaces:
    planes: Planes
    up: np.ndarray
    ground: Callable[[], Ground]
    ids: np.ndarray  # those of `planes`, and TERRAIN for the rest of the ground
    local_planes: np.ndarray  # as in `GraphView`

    @cached_property
    def supports(self) -> np.ndarray:
        """Which nodes are ground, or on a plane that faces up."""
        level = self.local_planes[:, :3] @ self.up > LEVEL
        return (self.ids > 0) & (level | self.ground().nodes | (self.ids == TERRAIN))

    @property
    def walls(self) -> np.ndarray:
        return (self.ids > 0) & ~self.supports


class SurfaceFinder:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._planes: dict[int, Plane] = {}
        self._up: np.ndarray | None = None
        self._frames = 0  # since the last routine search

    def forget_planes(self) -> None:
        """Forget the planes after the map has moved. They are recovered from their nodes."""
        self._planes = {}

    @property
    def supports(self) -> list[Plane]:
        """The level planes of the last frame."""
        return [plane for plane in self._planes.values() if plane.normal @ self._up > LEVEL]

    def update(self, graph: GraphView, scan: Scan, min_size: float, thorough: bool) -> Surfaces:
        """Find the planes, up and the ground. `thorough` is for a view that is largely new."""
        self._frames += 1
        if routine := self._frames >= SEARCH_PERIOD:
            self._frames = 0
        failures = THOROUGH_FAILURES if thorough else ROUTINE_FAILURES * routine
        planes = find_planes(graph, scan, self._planes, self._up, min_size, failures, self._rng)
        self._planes, self._up = planes.found, find_up(graph, planes, scan, self._up)
        ground = find_ground(graph, scan, planes, self._up, min_size)
        return _surfaces(graph, planes, self._up, lambda: ground, ground.nodes, ground.planes)

    def follow(self, graph: GraphView, scan: Scan, min_size: float) -> Surfaces:
        """After an `update`: refit its planes. The ground is found anew only if it is asked for."""
        assert self._up is not None
        self._frames += 1
        planes = follow_planes(graph, scan, self._planes, self._up, min_size)
        self._planes = planes.found
        ground = cache(partial(find_ground, graph, scan, planes, self._up, min_size))
        terrain = graph.planes == TERRAIN
        return _surfaces(graph, planes, self._up, ground, terrain, graph.local_planes)


def _surfaces(
    graph: GraphView,
    planes: Planes,
    up: np.ndarray,
    ground: Callable[[], Ground],
    on_ground: np.ndarray,
    ground_planes: np.ndarray,
) -> Surfaces:
    terrain = on_ground & graph.seen & (planes.ids == 0)
    ids = np.where(terrain, np.uint32(TERRAIN), planes.ids)
    # An unseen node whose plane is no longer followed keeps its own piece of that.
    kept = (ids > 0) & ~graph.seen & (dot(planes.normals, planes.normals) == 0)
    normals = planes.normals.copy()
    for mask, source in (terrain, ground_planes), (kept, graph.local_planes):
        rows = np.flatnonzero(mask)
        normals[rows] = source.take(rows, axis=0)[:, :3]
    local_planes = _planes.local_planes(graph.positions, graph.edges, ids, normals)
    return Surfaces(planes, up, ground, ids, local_planes)
