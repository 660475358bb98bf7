"""Supports and walls, followed from frame to frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.planes import Plane
from gng_perception.segmentation.planes import (
    LEVEL,
    ROUTINE_FAILURES,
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

    @property
    def supports(self) -> np.ndarray:
        """Which nodes are on a plane that faces up."""
        return (self.planes.ids > 0) & (self.planes.local_planes[:, :3] @ self.up > LEVEL)

    @property
    def walls(self) -> np.ndarray:
        return (self.planes.ids > 0) & ~self.supports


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
        return Surfaces(planes, self._up)
