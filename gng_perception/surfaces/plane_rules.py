"""Which planes are supports and walls, and which are only the faces of objects."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import length
from gng_perception.geometry.planes import LEVEL, Plane
from gng_perception.mapping.view import GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.outline import Outline, flat_size

LEAST_NODES = 8
# A plane must be this much larger if it is upright or has sides: it may be a monitor or a box.
UPRIGHT_FACTOR = 1.6
# Metres. A smaller plane that is this wide is a support if it is background, and carries things.
NARROWEST_SUPPORT = 0.15
# Metres: what the least size grows to in a street, where the side of a car is no wall.
STREET_SIZE = 4.0
# Metres: the most length, width and height of a bus.
BUS = 13.0, 3.6, 4.2


class PlaneRules:
    def __init__(self, graph: GraphView, scan: Scan, up: np.ndarray | None, size: float) -> None:
        self.graph, self.scan, self.up, self.min_size = graph, scan, up, size
        self.areas = graph.spacings**2
        self.scene_size = max(size, min(0.25 * np.sqrt(self.areas @ graph.seen) - 0.8, STREET_SIZE))
        self.supports: list[Plane] = []  # those found so far in this scan

    def accepts(self, plane: Plane, members: np.ndarray, leniency: float) -> bool:
        """Whether a plane is a support or a wall, and not a face of an object."""
        if members.sum() < LEAST_NODES:
            return False
        outline = Outline(self.graph, plane, members)
        if self._may_be_a_bus(outline):
            return False
        size = self._size(outline.width, outline.extent) / leniency
        level, least = self.up is None or plane.normal @ self.up > LEVEL, self.scene_size
        if level:  # a table is one however large the room around it
            distance = length(outline.points - self.scan.origin).mean()
            least = max(self.min_size, min(least, 0.5 * distance))
        elif not outline.is_backdrop:  # with its reflection in the floor, a box is twice as tall
            for support in self.supports:
                over = support.heights(outline.points) > 0
                if 0.3 < over.mean() < 0.8 and over.sum() >= LEAST_NODES:
                    size = min(size, self._size(*flat_size(outline.points[over])) / leniency)
        if size > least * UPRIGHT_FACTOR or self._holds_things(outline, leniency):
            return True
        if level and size > least:
            return not outline.has_sides(outline.drop(self.supports))
        if not outline.is_backdrop:
            return False

        # With nothing behind it, it may be in pieces, as a floor around a table is. It may even be
        # small if it spans the scene, as a tray in a crop box does.
        graph = self.graph
        whole = self._size(*flat_size(graph.positions.compress(members, axis=0))) / leniency
        share = 0.04 if level and self.up is not None else 0.2
        solid = self.areas @ members > share * (leniency * least) ** 2
        span = np.ptp(graph.positions.compress(graph.seen, axis=0), axis=0).max()
        return bool((solid and whole > least) or size > 0.7 * span)

    def _may_be_a_bus(self, outline: Outline) -> bool:
        """Whether a plane in a street is as high as a bus and no longer, with open sky over it."""
        if self.scene_size < STREET_SIZE:
            return False
        up = np.array([0.0, 0, 1]) if self.up is None else self.up
        heights, spacing = outline.points @ up, self.graph.spacings[outline.nodes].mean()
        if outline.extent > BUS[0] or not BUS[2] / 2 - spacing < np.ptp(heights) < BUS[2]:
            return False
        rises = heights.max() + 0.5 + spacing - heights
        over = outline.points + rises[:, None] * up
        clear = self.scan.in_free_space(over) | np.isinf(self.scan.nearest_returns(over))
        return bool(clear.mean() > 0.8)

    def _holds_things(self, outline: Outline, leniency: float) -> bool:
        """Whether objects stand on a plane that the last segmentation scored as background."""
        graph, wide = self.graph, outline.width > leniency * NARROWEST_SUPPORT
        fine = wide and graph.coarse[outline.nodes].mean() < 0.5
        return bool(fine and graph.background[outline.nodes].mean() > 0.5) and outline.carries

    def _size(self, width: float, extent: float) -> float:
        """A plane's length, or less if it is narrow: a row of box tops is no table."""
        return extent if self.scan.image.planar else min(extent, 3.5 * width)
