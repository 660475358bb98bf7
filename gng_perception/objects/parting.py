"""Keeping a moving object apart from what it brushes past. One scan shows no seam between them."""

from __future__ import annotations

from collections import Counter

import numpy as np
from scipy.spatial.distance import cdist

from gng_perception.gas.ids import distinct
from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects.record import STARTS, Record
from gng_perception.objects.segmentation import SMALLEST_CLUSTER, SMALLEST_OBJECT
from gng_perception.objects.steadying import renumbered

# Seconds for which an unseen moving object's surface is extrapolated.
HORIZON = 0.6
# Metres from that surface within which a node is on it, besides half its spacing. Limbs swing.
REACH = 0.15
# The most points of that surface that are used.
POINTS = 200


def parted(
    graph: GraphView, parts: np.ndarray, samples: Samples, records: dict[int, Record], now: float
) -> np.ndarray:
    """Return the parts, with each moving object split from walls and from what moves otherwise."""
    movers = [each for each in records.values() if each.moving and now - each.extended < HORIZON]
    if not movers:
        return parts
    rows = np.flatnonzero(graph.seen & graph.coarse & (graph.planes == 0))
    claims = _claims(graph, rows, records, movers, now)
    rows, claims = rows[claims > 0], claims[claims > 0]
    parts, homes, claimants = parts.copy(), parts[rows], set(distinct(claims).tolist())
    sampled = np.bincount(samples.owners, minlength=len(graph)).take(rows)
    for mover in (each for each in movers if each.id in claimants):
        own = claims == mover.id
        home = np.bincount(homes[own]).argmax()
        counts = Counter(claims[homes == home].tolist())
        others = [records[key] for key, count in counts.items() if count >= SMALLEST_CLUSTER]
        own &= homes == home
        apart = not home or any(_moves_otherwise(mover, other) for other in others)
        if apart and sampled @ own >= SMALLEST_OBJECT:
            parts[rows[own]] = parts.max() + 1
    # What is left of a part may be too little for an object.
    enough = np.bincount(parts.take(samples.owners), minlength=parts.max() + 1) >= SMALLEST_OBJECT
    return renumbered(parts * enough.take(parts))


def _claims(
    graph: GraphView, rows: np.ndarray, records: dict[int, Record], movers: list[Record], now: float
) -> np.ndarray:
    """For each of these nodes, the id of the still object that it was in, or else of the mover
    whose surface should now be nearest to it; or 0."""
    still = [key for key, each in records.items() if each.confirmed and not each.moving]
    claims = graph.labels[rows] * np.isin(graph.labels[rows], still)
    free = np.flatnonzero(claims == 0)
    positions, least = graph.positions[rows[free]], REACH + graph.spacings[rows[free]] / 2
    travels = [mover.velocity * (now - mover.extended) for mover in movers]
    apart = cdist(np.add([mover.box.pose[:3, 3] for mover in movers], travels), positions)
    for mover, travel, distances in zip(movers, travels, apart, strict=True):
        near = np.flatnonzero(distances < least + mover.diameter / 2)
        if len(near) and len(mover.surface):
            surface = mover.surface[:: 1 + mover.count // POINTS, :3] + travel
            gaps = cdist(positions[near], surface).min(axis=1)
            nearer = gaps < least[near]
            claims[free[near[nearer]]], least[near[nearer]] = mover.id, gaps[nearer]
    return claims


def _moves_otherwise(first: Record, second: Record) -> bool:
    difference = first.velocity - second.velocity
    variance = first.velocity_variance + second.velocity_variance
    return bool(difference @ difference > STARTS / 2 * variance)
