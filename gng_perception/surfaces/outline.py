"""One connected piece of a plane, and what stands on it and under it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from gng_perception.gas.graph import parts_among, with_neighbours
from gng_perception.geometry import length
from gng_perception.geometry.planes import Plane
from gng_perception.mapping.view import GraphView

# Radii in standard deviations of the piece's area: well inside it, and at its rim. A square's sides
# are at 1.7.
INSIDE, RIM = 1.6, 2.6
# Something stands on a piece if this many nodes rise from its inside.
LEAST_CONTACTS = 6
# A piece is the top of a box if upright nodes under it fill this share of one side.
CLOSED_SIDE = 0.35
# Metres. Lower sides, as a book's, are taken to be there.
THIN = 0.06
# A piece has nothing behind it if under this share of the seen nodes are behind it.
FEW_BEHIND = 0.02


class Outline:
    """The largest connected piece of a plane's members."""

    def __init__(self, graph: GraphView, plane: Plane, members: np.ndarray) -> None:
        self._graph, self._plane, self._areas = graph, plane, graph.spacings**2
        parts = parts_among(graph.edges, members)
        # Where most are fine, a few far and rough ones must not outweigh a table.
        fine = members & ~graph.coarse
        counted = fine if 2 * fine.sum() > members.sum() else members
        self.nodes = parts == np.bincount(parts, self._areas * counted).argmax()
        self.points = graph.positions.compress(self.nodes, axis=0)
        self.width, self.extent = flat_size(self.points)

    @cached_property
    def _heights(self) -> np.ndarray:
        return self._plane.heights(self._graph.positions)

    @cached_property
    def _behind(self) -> np.ndarray:
        return self._graph.seen & (self._heights < -2 * self._graph.thicknesses)

    @cached_property
    def _radii(self) -> np.ndarray:
        """How far each node is from its middle, along the plane and in deviations of its area."""
        weights = self._areas[self.nodes] / self._areas[self.nodes].sum()
        middle = weights @ self.points
        offsets = self.points - middle
        variances, axes = np.linalg.eigh((offsets.T * weights) @ offsets)
        scaled = axes[:, 1:] / np.sqrt(np.maximum(variances[1:], 1e-12))
        return length((self._graph.positions - middle) @ scaled)

    @property
    def is_backdrop(self) -> bool:
        """Whether nothing is seen behind it."""
        return bool(self._behind.sum() <= FEW_BEHIND * self._graph.seen.sum())

    @property
    def carries(self) -> bool:
        """Whether something stands on it. A wall or a neighbour only meets its rim."""
        graph = self._graph
        near = with_neighbours(graph.edges, with_neighbours(graph.edges, self.nodes))
        contacts = near & (self._heights > 2 * graph.thicknesses) & (self._radii < INSIDE)
        return bool(contacts.sum() >= LEAST_CONTACTS)

    def drop(self, supports: list[Plane]) -> float:
        """Its height over the next of these supports under it, or else over what is behind it."""
        middle, least = self.points.mean(axis=0), self._graph.thicknesses[self.nodes].mean()
        heights = [h for plane in supports if (h := float(plane.heights(middle))) > least]
        if heights or self.is_backdrop:
            return min(heights, default=0.0)
        return -float(np.median(self._heights[self._behind]))

    def has_sides(self, drop: float) -> bool:
        """Whether it is the top of a box that high, and not of a table."""
        if 0 < drop < THIN:
            return True
        upright = np.abs(self._graph.normals @ self._plane.normal) < 0.5
        sides = self._behind & upright & (self._heights > -drop) & (self._radii < RIM)
        return bool(self._areas @ sides > CLOSED_SIDE * self.width * drop > 0)


def flat_size(points: np.ndarray) -> tuple[float, float]:
    """The width and the length of points that lie in a plane."""
    offsets = np.ascontiguousarray(points.T)
    offsets = offsets - offsets.mean(axis=1, keepdims=True)
    _, width, extent = np.ptp(np.linalg.eigh(offsets @ offsets.T)[1].T @ offsets, axis=1)
    return width, extent
