"""The part of the map that is being worked on."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gng_perception.gas import GasParameters, Learner, Network
from gng_perception.gas.graph import edge_lengths
from gng_perception.mapping.nodes import Nodes
from gng_perception.view import GraphView


class LocalGraph(Nodes):
    """The nodes within reach, with their edges and a search index. New nodes go last."""

    def __init__(self, new_ids: Callable[[int], np.ndarray]) -> None:
        super().__init__()
        self._new_ids = new_ids
        self.born = 0  # how many nodes it has ever made
        self._network = Network(keeps_stranded=True)
        self._learner = Learner(self._network)

    @cached_property
    def edges(self) -> np.ndarray:
        return self._network.edges()

    @cached_property
    def edge_lengths(self) -> np.ndarray:
        return edge_lengths(self.edges, self.positions)

    def nearest_two(self, points: np.ndarray, horizon: float) -> np.ndarray:
        return self._network.nearest_two(points, horizon)

    def joined_by_edges(self, pairs: np.ndarray) -> np.ndarray:
        return self._network.joined(pairs)

    def extend(self, nodes: Nodes) -> None:
        self._network.add(nodes.positions)
        self._become(Nodes.joined([self, nodes]))

    def cover(self, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Add a blank node on each point that has none within its radius. Return those rows."""
        rows = self._network.cover(points, radii)
        if len(rows):
            ids, self.born = self._new_ids(len(rows)), self.born + len(rows)
            born = Nodes.of(ids=ids, positions=points[rows], spacings=radii[rows])
            self._become(Nodes.joined([self, born]))
        return rows

    def remove(self, doomed: np.ndarray) -> None:
        """Remove the nodes for which `doomed` is true."""
        if doomed.any():
            self._network.remove(np.flatnonzero(doomed))
            self._become(self.take(np.flatnonzero(~doomed)))
            self._outdate('edges', 'edge_lengths')

    def move(self, offsets: np.ndarray) -> None:
        self.positions = self.positions + offsets
        self._network.place(self.positions)
        self._outdate('edge_lengths')

    def link(self, pairs: np.ndarray) -> None:
        """Make or renew these edges."""
        self._network.link(np.ascontiguousarray(pairs, np.intc))
        self._outdate('edges', 'edge_lengths')

    def cut(self, edges: np.ndarray) -> None:
        """These edges must exist, and be named once each."""
        if len(edges):
            self._network.cut(np.ascontiguousarray(edges, np.int64))
            self._outdate('edges', 'edge_lengths')

    def step(self, samples: np.ndarray, order: np.ndarray, parameters: GasParameters) -> None:
        """Take single learning steps, which move nodes and age edges but insert no node."""
        self._learner.learn(samples, order, parameters, 0)
        self.positions = self._network.positions()
        self._outdate('edges', 'edge_lengths')

    def set_planes(self, ids: np.ndarray, local_planes: np.ndarray) -> None:
        self.planes, self.local_planes = ids, local_planes

    def set_classes(self, chosen: np.ndarray, surfaces: np.ndarray, labels: np.ndarray) -> None:
        self.surfaces = np.where(chosen, surfaces, self.surfaces).astype(np.uint8)
        self.labels = np.where(chosen, labels, self.labels).astype(np.uint32)

    def clear_classes(self) -> None:
        for column in self.planes, self.local_planes, self.surfaces, self.labels:
            column[:] = 0

    def view(self, seen: np.ndarray, visible: np.ndarray) -> GraphView:
        return GraphView(
            self.positions,
            self.normals,
            self.edges,
            self.spacings,
            self.thicknesses,
            seen,
            visible,
            self.planes,
            self.local_planes,
            self.labels,
        )

    def _become(self, table: Nodes) -> None:
        vars(self).update(vars(table))

    def _outdate(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)
