"""The parts of a graph that navigation uses, in a form that can be cropped and merged."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.gas import Graph
from gng_perception.mapping.nodes import rows_of
from gng_perception.navigation.window import Window

_COLUMNS = 'positions', 'ids', 'normals', 'steps'


@dataclass(frozen=True, eq=False)
class Mesh(Graph):
    normals: np.ndarray  # all zero if they are unknown
    steps: np.ndarray  # the step height that scans measured at each node; inf for none
    holes: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> Mesh:
        count = len(graph.ids)
        return cls(
            graph.positions,
            np.ascontiguousarray(graph.edges, np.int64),
            graph.ids,
            getattr(graph, 'normals', np.zeros((count, 3))),
            getattr(graph, 'steps', np.full(count, np.inf)),
            getattr(graph, 'holes', np.empty((0, 3))),
        )

    def where(self, nodes: np.ndarray, holes: np.ndarray) -> Mesh:
        """The part that these masks choose."""
        first, second = self.edges.T
        edges = (np.cumsum(nodes) - 1)[self.edges.compress(nodes[first] & nodes[second], axis=0)]
        columns = {name: getattr(self, name).compress(nodes, axis=0) for name in _COLUMNS}
        return Mesh(edges=edges, holes=self.holes[holes], **columns)

    def patched(self, newer: Mesh, window: Window) -> Mesh:
        """Return a copy whose nodes within the window are replaced by those of `newer`.

        `newer` must extend beyond the window, to supply the edges that cross its border.
        """
        inside = window.holds(newer.positions)
        kept = ~window.holds(self.positions) & ~np.isin(self.ids, newer.ids[inside])
        parts = (
            self.where(kept, ~window.holds(self.holes)),
            newer.where(inside, window.holds(newer.holes)),
        )
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_COLUMNS, 'holes')
        }
        ends = newer.ids[newer.edges[inside[newer.edges].any(axis=1)]]
        rows = rows_of(columns['ids'], ends)
        edges = np.concatenate([parts[0].edges, rows[(rows >= 0).all(axis=1)]])
        return Mesh(edges=edges, **columns)
