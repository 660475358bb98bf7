"""Objects among nodes that are too coarse to show creases: what touches is one thing."""

from __future__ import annotations

import math

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.boxes import group_bounds
from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edge_lengths, edges_among
from gng_perception.view import GraphView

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
# What is higher than this is a building or a tree's crown. No gap is bridged up into it, and pieces
# that both reach it are joined whatever their size.
CANOPY = 2.1


def find_clusters(graph: GraphView, chosen: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """A part number for each node, given its height over the ground. The unchosen are alone."""
    edges = edges_among(graph.edges, chosen)
    edges = edges.compress(edge_lengths(edges, graph.positions) < TOUCHING_EDGE, axis=0)
    sparse = chosen & (graph.spacings > SPARSE)
    pairs = np.concatenate([_pairs(graph, chosen, REACH), _pairs(graph, sparse, SPARSE_REACH)])
    apart = np.not_equal(*at_ends(pairs, connected_parts(len(graph), edges)))
    pairs = pairs.compress(apart & np.equal(*at_ends(pairs, heights < CANOPY)), axis=0)
    metres = edge_lengths(pairs, graph.positions)
    spacings = 2 * metres / np.add(*at_ends(pairs, graph.spacings))

    touching = (spacings < TOUCHING_SPACINGS) & (metres < TOUCHING)
    pieces = connected_parts(len(graph), np.concatenate([edges, pairs[touching]]))
    order = np.argsort(spacings)
    gaps = pieces.take(pairs[order[spacings[order] < REACH_SPACINGS]])
    return _joined_across(gaps, pieces, graph.positions, heights).take(pieces)


def _pairs(graph: GraphView, chosen: np.ndarray, distance: float) -> np.ndarray:
    rows = np.flatnonzero(chosen)
    tree = cKDTree(graph.positions.take(rows, axis=0), balanced_tree=False)
    return rows.take(tree.query_pairs(distance, output_type='ndarray'))


def _joined_across(
    gaps: np.ndarray, pieces: np.ndarray, positions: np.ndarray, heights: np.ndarray
) -> np.ndarray:
    """A part number for each piece. `gaps` are pairs of pieces, the nearest first."""
    count = int(pieces.max()) + 1
    gaps = gaps[np.sort(np.unique(np.sort(gaps) @ (count, 1), return_index=True)[1])]
    upright = np.column_stack([heights, heights, heights])
    low, high = group_bounds(upright, pieces + 1, count)[..., 0].T
    standing = ((low < FOOTING) & (high > STANDING_HEIGHT)).tolist()
    tall, used = (high > CANOPY).tolist(), np.unique(gaps)
    bounds = group_bounds(positions, pieces + 1, count).take(used, axis=0)
    corners = dict(zip(used.tolist(), bounds.tolist(), strict=True))
    parents: dict[int, int] = {}

    for a, b in gaps.tolist():
        while a in parents or b in parents:
            a, b = parents.get(a, a), parents.get(b, b)
        if a == b:
            continue
        (low_a, high_a), (low_b, high_b) = corners[a], corners[b]
        both = [list(map(min, low_a, low_b)), list(map(max, high_a, high_b))]
        may_be_one = not (standing[a] and standing[b]) and math.dist(*both) < LARGEST_JOINED
        if tall[a] != tall[b]:  # a car beside a hedge or a wall is no part of it
            may_be_one &= not standing[b if tall[a] else a]
        if may_be_one or (tall[a] and tall[b]):
            parents[a], corners[b] = b, both
            standing[b], tall[b] = standing[a] or standing[b], tall[a] or tall[b]
    return connected_parts(count, np.array(list(parents.items()), np.int64).reshape(-1, 2))
