"""The part of the map that is being worked on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gng_perception.gas import _edges
from gng_perception.gas.graph import at_ends, edge_lengths, spread
from gng_perception.geometry import without_rows
from gng_perception.mapping.nodes import COLUMNS, Nodes
from gng_perception.mapping.view import GraphView


class LocalGraph(Nodes):
    """The nodes within reach, with their edges. New nodes go last.

    `positions` is replaced, never written to, so that what is derived from it can be cached.
    """

    def __init__(self, new_ids: Callable[[int], np.ndarray]) -> None:
        super().__init__()
        self.edges = np.empty((0, 2), np.int64)
        self.ages = np.empty(0, np.uint8)  # scans that could have renewed an edge, and did not
        self.born = 0  # how many nodes it has ever made
        self._new_ids = new_ids

    def add(self, **columns: Any) -> None:
        """Append nodes, with zeros in the columns that are not given."""
        count, first = len(columns['positions']), len(self)
        for name, values in {
            **dict.fromkeys(COLUMNS, 0),
            'ids': self._new_ids(count),
            **columns,
        }.items():
            old = getattr(self, name)
            column = np.empty((first + count, *old.shape[1:]), old.dtype)
            column[:first], column[first:] = old, values
            setattr(self, name, column)
        self.born += count

    def extend(self, nodes: Nodes) -> None:
        vars(self).update(vars(Nodes.joined([self, nodes])))

    def remove(self, chosen: np.ndarray) -> None:
        """Remove the nodes that the mask marks, and their edges."""
        if chosen.any():
            columns = without_rows([getattr(self, name) for name in COLUMNS], chosen)
            vars(self).update(zip(COLUMNS, columns, strict=True))
            self.edges, self.ages = _edges.without(self.edges, self.ages, chosen)

    def link(self, pairs: np.ndarray) -> None:
        """Make or renew these edges."""
        pairs = np.ascontiguousarray(pairs, np.intc)
        self.edges, self.ages = _edges.renewed(self.edges, self.ages, pairs, len(self))

    def set_planes(self, ids: np.ndarray, local_planes: np.ndarray) -> None:
        self.classed &= ids == self.planes
        self.planes, self.local_planes = ids, local_planes

    def set_classes(
        self, chosen: np.ndarray, surfaces: np.ndarray, ground: np.ndarray, labels: np.ndarray
    ) -> None:
        for column, values in (
            (self.surfaces, surfaces),
            (self.ground, ground),
            (self.labels, labels),
            (self.classed, True),
        ):
            np.copyto(column, values, 'unsafe', chosen)

    def spread_classes(self) -> None:
        """Give each unclassified node the class of the nearest classified one with its plane id."""
        known = self.classed | (self.labels > 0)
        edges = self.edges.compress(~np.logical_and(*at_ends(self.edges, known)), axis=0)
        edges = edges.compress(np.equal(*at_ends(edges, self.planes)), axis=0)
        givers = spread(np.where(known, 0, np.inf), edges, edge_lengths(edges, self.positions))[1]
        for column in self.surfaces, self.ground, self.labels:
            column[:] = column.take(givers)
        self.ground &= self.planes > 0

    def clear_classes(self) -> None:
        for column in self.planes, self.local_planes, self.surfaces, self.ground, self.labels:
            column[:] = 0
        self.classed[:] = False

    def view(self, seen: np.ndarray, visible: np.ndarray) -> GraphView:
        return GraphView(
            self.ids,
            self.positions,
            self.normals,
            self.edges,
            self.spacings,
            self.thicknesses,
            self.resolutions,
            seen,
            visible,
            self.planes,
            self.local_planes,
            self.labels,
            self.surfaces > 0,
            self.colours,
            self.backdrops[:, 3] > 0,
        )
