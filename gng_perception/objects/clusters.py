"""Objects among nodes that are too coarse to show creases.

What touches is one piece. Pieces join across the narrowest gaps first, while their union is still
the size of one thing: windows, a LiDAR's rings and shadows all cut a car apart.
"""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import at_ends, edges_among
from gng_perception.geometry import along_axes, frame_around, length
from gng_perception.geometry.boxes import group_bounds
from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects import _clusters
from gng_perception.sensing.scan import Scan

# Patches touch within this many metres, or this many times the distance between samples.
TOUCHING, TOUCHING_SAMPLES = 0.15, 1.3
# A gap in height counts by this share, beyond that between rings: things stand beside each other.
VERTICAL = 0.8
# Metres: the widest gap within a hedge or a building, within a vehicle, and behind an occluder.
NARROW, WIDE, SHADOW = 0.45, 0.9, 2.5
# Metres: the most length and width, and the least height, of what is seen of each.
PERSON, CAR, BUS = (0.95, 0.8, 1.0), (5.4, 2.3, 0.7), (13.5, 3.4, 2.0)
# Metres: the least height of a head; the radii of a head and a body; and how far a head rises over
# everything else within two body radii.
HEAD_HEIGHT, HEAD, BODY, NECK = 1.3, 0.25, 0.36, 0.12
# Metres: the least deviation of a body's nodes along any level direction. One ring along the edge
# of a roof looks like a head too.
THINNEST = 0.02
# Metres. What is higher is no person and no car.
CANOPY = 2.1
# An occluder is at least this many metres before the pieces that it parts, and explains a gap only
# if this share of that lies across the rays.
OCCLUDER, ACROSS = 0.2, 0.4


def find_clusters(
    graph: GraphView,
    chosen: np.ndarray,
    heights: np.ndarray,
    samples: Samples,
    scan: Scan,
    up: np.ndarray,
) -> np.ndarray:
    """A cluster number for each chosen node, given every node's height over the ground."""
    axes, rows = frame_around(up), np.flatnonzero(chosen)
    numbers = np.cumsum(chosen) * chosen
    points = along_axes(graph.positions.take(rows, axis=0), scan.origin, axes)
    owners, returns = numbers.take(samples.owners), along_axes(samples.points, scan.origin, axes)
    boxes, heights = group_bounds(returns, owners, len(rows)), heights[rows]
    patches = np.column_stack(
        [
            points,
            np.minimum(boxes[:, 0], points),
            np.maximum(boxes[:, 1], points),
            np.maximum(TOUCHING, TOUCHING_SAMPLES * scan.sample_angle * length(points)),
            1.2 * graph.resolutions[rows],
            WIDE + np.minimum(graph.spacings[rows], WIDE / 2),
        ]
    )
    edges = (numbers - 1).take(edges_among(graph.edges, chosen))
    people = _people(points, heights, returns, owners)
    pieces, pairs, gaps = _clusters.pieces_and_gaps(patches, edges, people, WIDE, VERTICAL)

    order = np.argsort(gaps)
    pairs, gaps = pieces.take(pairs.take(order, axis=0)), gaps[order]
    joiner = _clusters.Joiner(points, heights, pieces, np.array([PERSON, CAR, BUS]), CANOPY)
    narrow = np.searchsorted(gaps, NARROW)
    joiner.join(pairs[:narrow], gaps[:narrow], NARROW)
    shadows = _shadows(points, heights, joiner.clusters().take(pieces), scan, axes)
    joiner.join_behind_occluders(pieces.take(shadows))
    joiner.join(pairs[narrow:], gaps[narrow:], NARROW)
    return joiner.clusters().take(pieces)


def _people(
    points: np.ndarray, heights: np.ndarray, returns: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """For each node, the number of the head that it is under, or 0. People lean on things."""
    levels = returns[:, 2] - np.append(np.inf, points[:, 2] - heights).take(owners)
    rows = np.flatnonzero((levels > HEAD_HEIGHT - NECK) & (levels < CANOPY + NECK))
    rows = rows[np.argsort(returns[rows, 0])]
    tops, levels = returns.take(rows, axis=0), levels[rows]
    candidates = np.flatnonzero((levels > HEAD_HEIGHT) & (levels < CANOPY))
    heads = tops[_clusters.peaks(tops, candidates, HEAD, 2 * BODY, NECK)]
    return _clusters.bodies(heads, points, heights, BODY, HEAD_HEIGHT / 2, THINNEST)


def _shadows(
    points: np.ndarray, heights: np.ndarray, clusters: np.ndarray, scan: Scan, axes: np.ndarray
) -> np.ndarray:
    """Pairs of nodes at the facing ends of two clusters, between which something hides the view."""
    rows = np.flatnonzero(heights < CANOPY)
    rows = rows[np.argsort(8 * clusters[rows] + np.arctan2(points[rows, 1], points[rows, 0]))]
    starts = np.flatnonzero(np.diff(clusters[rows], prepend=-1, append=-1))
    lefts, rights = rows[starts[1:] - 1], rows[starts[:-1]]
    rights = rights[np.argsort(points[rights, 0])]
    pairs, gaps = _clusters.facing_ends(points[lefts], points[rights], SHADOW, ACROSS)
    pairs = np.column_stack([lefts[pairs[:, 0]], rights[pairs[:, 1]]])[np.argsort(gaps)]
    pairs = pairs[np.not_equal(*at_ends(pairs, clusters))]
    a, b = at_ends(pairs, points)
    ways = a + np.reshape([0.3, 0.5, 0.7], (3, 1, 1)) * (b - a)
    returns = scan.nearest_returns(ways.reshape(-1, 3) @ axes.T + scan.origin).reshape(3, -1)
    return pairs[(returns < np.minimum(length(a), length(b)) - OCCLUDER).all(axis=0)]
