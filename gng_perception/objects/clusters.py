"""Objects among nodes that are too coarse to show creases: what touches is one thing."""

from __future__ import annotations

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edge_lengths, edges_among
from gng_perception.geometry.boxes import group_bounds
from gng_perception.mapping.view import GraphView
from gng_perception.objects import _clusters

# Nodes touch if an edge of up to this many metres joins them, or if they are within this many
# spacings and metres of each other. More joins people to the cars beside them.
TOUCHING_EDGE, TOUCHING_SPACINGS, TOUCHING = 0.6, 2.0, 0.4
# Pieces may be one thing across a gap of this many spacings and metres, as a LiDAR's rings and a
# car's windows leave. Far away, where the spacing is over this many metres, it may be longer.
REACH_SPACINGS, REACH = 4.0, 0.8
SPARSE, SPARSE_REACH = 0.33, 1.3
# But not if both stand by themselves, from below the first of these heights to over the second,
# nor if they would be larger than a van.
FOOTING, STANDING_HEIGHT, LARGEST_JOINED = 0.5, 1.0, 6.0
# A piece that is lower than this is a scrap of the ground, and no bridge between things.
FLAT = 0.15
# What is higher than this is a building or a tree's crown. No gap is bridged up into it, and pieces
# that both reach it are joined whatever their size.
CANOPY = 2.1
# Neighbours are sought along this direction, which few walls are square to.
SWEEP = np.array([0.8, 0.48, 0.36])


def find_clusters(graph: GraphView, chosen: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """A part number for each node, given its height over the ground. The unchosen are alone."""
    edges = edges_among(graph.edges, chosen)
    edges = edges.compress(edge_lengths(edges, graph.positions) < TOUCHING_EDGE, axis=0)
    pairs = _near_pairs(graph, chosen, connected_parts(len(graph), edges))
    pairs = pairs.compress(np.equal(*at_ends(pairs, heights < CANOPY)), axis=0)
    metres = edge_lengths(pairs, graph.positions)
    spacings = 2 * metres / np.add(*at_ends(pairs, graph.spacings))

    touching = pairs.compress((spacings < TOUCHING_SPACINGS) & (metres < TOUCHING), axis=0)
    pieces = connected_parts(len(graph), np.concatenate([edges, touching]))
    gaps = _narrowest_gaps(pieces.take(pairs), spacings)
    return _join_across(gaps, pieces, graph.positions, heights).take(pieces)


def _narrowest_gaps(ends: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    """Each pair of pieces within reach once, the nearest first. `spacings` are the gaps' widths."""
    rows = np.flatnonzero((spacings < REACH_SPACINGS) & (ends[:, 0] != ends[:, 1]))
    ends = ends.take(rows[np.argsort(spacings[rows])], axis=0)
    keys = np.minimum(*ends.T).astype(np.int64) << 32 | np.maximum(*ends.T)
    return ends.take(np.sort(np.unique(keys, return_index=True)[1]), axis=0)


def _join_across(
    gaps: np.ndarray, pieces: np.ndarray, positions: np.ndarray, heights: np.ndarray
) -> np.ndarray:
    """A part number for each piece."""
    count = int(pieces.max()) + 1
    low, high = group_bounds(heights[:, None].repeat(3, axis=1), pieces + 1, count)[..., 0].T
    standing, tall = np.array([(low < FOOTING) & (high > STANDING_HEIGHT), high > CANOPY], np.uint8)
    corners, flat = group_bounds(positions, pieces + 1, count), (high < FLAT).view(np.uint8)
    return connected_parts(
        count, _clusters.join(gaps, flat, corners, standing, tall, LARGEST_JOINED)
    )


def _near_pairs(graph: GraphView, chosen: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The chosen nodes that are within reach of each other, and in different parts."""
    rows, along = np.flatnonzero(chosen), graph.positions @ SWEEP
    rows = rows[np.argsort(along[rows])]
    reaches = np.where(graph.spacings[rows] > SPARSE, SPARSE_REACH, REACH)
    positions = graph.positions.take(rows, axis=0)
    return rows.take(_clusters.near_pairs(positions, along[rows], reaches, parts[rows]))
