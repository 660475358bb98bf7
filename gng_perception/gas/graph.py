"""A graph as plain arrays, and common operations on its edges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.gas import _edges
from gng_perception.gas._edges import connected_parts
from gng_perception.geometry import length


@dataclass(frozen=True, eq=False)
class Graph:
    """A snapshot: further learning does not change it."""

    positions: np.ndarray  # (k, d) float64
    edges: np.ndarray  # (m, 2) rows of `positions`; each edge once, the lower row first
    ids: np.ndarray  # (k,) uint32; a node keeps its id for life

    @property
    def edge_lengths(self) -> np.ndarray:
        first, second = self.positions.take(self.edges.T, axis=0)
        return length(first - second)

    @property
    def parts(self) -> np.ndarray:
        """For each node, the number of its connected part."""
        return connected_parts(len(self.positions), self.edges.astype(np.int64))


def stranded(count: int, edges: np.ndarray) -> np.ndarray:
    """The rows of the nodes that have no edge."""
    return np.flatnonzero(np.bincount(edges.ravel(), minlength=count) == 0)


def edge_lengths(edges: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return _edges.lengths(edges, positions)


def edge_vectors(edges: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return each edge's vector, from its second end to its first."""
    return _edges.vectors(edges, positions)


def edges_among(edges: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The edges with both ends chosen."""
    return _edges.among(edges, chosen)


def parts_among(edges: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each node the number of its connected part, if only the chosen nodes are joined."""
    return connected_parts(len(chosen), edges_among(edges, chosen))


def with_neighbours(edges: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Mask of the chosen nodes and their neighbours."""
    return _edges.with_neighbours(edges, chosen)


def local_minima(edges: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Mask of the nodes with a finite cost and no cheaper neighbour. No two are joined."""
    return _edges.independent(edges, costs)


def spread(
    values: np.ndarray, edges: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's minimum, over all sources, of value plus path cost, and that source."""
    values = np.array(values, float)
    return values, _edges.spread(values, edges, costs)


def at_ends(edges: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the per-node `values` at the first ends of the edges, and at the second ends."""
    both = values.take(edges, axis=0)
    return both[:, 0], both[:, 1]


def mostly(parts: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Mask of the nodes of each connected part in which over half of the nodes are marked."""
    return (np.bincount(parts, marked) > np.bincount(parts) / 2)[parts]
