"""Keeping a moving object apart from what it brushes past. One scan shows no seam between them."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from gng_perception.geometry import length
from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects.record import STARTS, Record
from gng_perception.objects.segmentation import SMALLEST_CLUSTER, SMALLEST_OBJECT
from gng_perception.objects.steadying import renumbered

# Seconds for which a moving object's surface is carried on, when it is not seen.
HORIZON = 0.6
# Metres from that surface within which a node is on it, besides half its spacing. Limbs swing.
REACH = 0.15
# The most points of it that are used.
POINTS = 200


def parted(
    graph: GraphView, parts: np.ndarray, samples: Samples, records: dict[int, Record], now: float
) -> np.ndarray:
    """The parts, with each moving object cut out of a wall, or of a thing that moves otherwise."""
    movers = [each for each in records.values() if each.moving and now - each.extended < HORIZON]
    if not movers:
        return parts
    rows = np.flatnonzero(graph.seen & graph.coarse & (graph.planes == 0))
    still = [key for key, each in records.items() if each.confirmed and not each.moving]
    claims = graph.labels[rows] * np.isin(graph.labels[rows], still)
    positions, taken = graph.positions.take(rows, axis=0), claims > 0
    least = np.where(taken, 0, REACH + graph.spacings[rows] / 2)
    for mover in movers:
        travel = mover.velocity * (now - mover.extended)
        aside = length(positions - mover.box.pose[:3, 3] - travel) - mover.diameter / 2
        if len(near := np.flatnonzero(aside < least)) and len(mover.surface):
            distances = cdist(
                positions[near], mover.surface[:: 1 + mover.count // POINTS, :3] + travel
            ).min(axis=1)
            nearer = distances < least[near]
            claims[near[nearer]], least[near[nearer]] = mover.id, distances[nearer]

    parts, homes = parts.copy(), parts[rows]
    sampled = np.bincount(samples.owners, minlength=len(graph)).take(rows)
    for mover in movers:
        own = claims == mover.id
        if not own.any():
            continue
        home = np.bincount(homes[own]).argmax()
        ids, counts = np.unique(claims[(homes == home) & (claims > 0)], return_counts=True)
        others = [records[key] for key in ids[counts >= SMALLEST_CLUSTER].tolist()]
        own &= homes == home
        apart = not home or any(_moves_otherwise(mover, other) for other in others)
        if apart and sampled @ own >= SMALLEST_OBJECT:
            parts[rows[own]] = parts.max() + 1
    # What is left of a part may be too little for an object.
    enough = np.bincount(parts.take(samples.owners), minlength=parts.max() + 1) >= SMALLEST_OBJECT
    return renumbered(parts * enough.take(parts))


def _moves_otherwise(first: Record, second: Record) -> bool:
    difference = first.velocity - second.velocity
    variance = first.velocity_variance + second.velocity_variance
    return bool(difference @ difference > STARTS / 2 * variance)
