"""Growing Neural Gas on a whole scan: the nodes go where they lower the error most."""

from __future__ import annotations

import numpy as np

from gng_perception.gas import GasParameters
from gng_perception.gas.graph import at_ends, local_minima
from gng_perception.mapping import _patches
from gng_perception.mapping.clearing import cut_false_edges
from gng_perception.mapping.covering import add_nodes
from gng_perception.mapping.fitting import fit_patches
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.observation import Matches, Observation, rematch

# The weight of a sample's squared distance from its node, beside that from the node's tangent
# plane: on a large plane, and off one. With less off them, small objects get too few nodes.
SPREAD_ON_PLANES, SPREAD_OFF_PLANES = 0.0025, 0.2
# The share of a node's error and utility that each scan replaces.
SMOOTHING = 0.3
# At the budget, a node moves to a split only if the error there is this many times its utility.
# Less follows the scene more closely, and makes a still graph restless.
SWAP_GAIN = 8
# Learning steps for each such move.
INSERTION_INTERVAL = 10
# The share of the budget by which a view may be over or under it, as samples come and go.
BUDGET_BAND = 0.05
# A node is crowded by a neighbour that is nearer than this share of the least spacing.
# Off the planes, noise and curvature push nodes about, and more would keep replacing them.
CROWDED_ON_PLANES, CROWDED_OFF_PLANES = 0.95, 0.58
# A node with fewer samples is not split.
LEAST_WINS = 6
# Nor is one put on a sample with less than this share of the usual points: it may be flying.
LEAST_FILL = 0.3
# Single steps even out the nodes, and age the edges that no sample renews. Faster ones tremble.
STEP = GasParameters(winner_rate=0.03, max_edge_age=20)


def learn(
    local: LocalGraph, seen: Observation, matches: Matches, rng: np.random.Generator
) -> Matches:
    """Split nodes by error and drop them by utility; then link, move and fit all that were seen."""
    if seen.parameters.steps_per_frame:
        matches = _split_and_drop(local, seen, matches)
    gaps = seen.scan.gap_angle * seen.scan.ranges
    planes = local.planes.astype(np.int64)
    local.link(_patches.witnessed(seen.scan.points, gaps, matches.pairs, local.positions, planes))
    flat = fit_patches(local, seen, matches)
    cut_false_edges(local, seen)
    _take_steps(local, seen, matches, flat, rng)
    return matches


def _split_and_drop(local: LocalGraph, seen: Observation, matches: Matches) -> Matches:
    wins, worst = _update_errors(local, seen, matches)
    adaptable = (wins > 0) & seen.may_adapt(local)
    budget = seen.budget * wins[adaptable].sum() / wins.sum()
    room = int(budget - np.count_nonzero(adaptable))
    room = room if abs(room) > BUDGET_BAND * budget else 0

    splits = np.flatnonzero(adaptable & (worst >= 0) & (wins >= LEAST_WINS))
    splits = splits[np.argsort(-local.errors[splits], kind='stable')]
    drops, crowded = _droppable(local, seen, adaptable)
    # Under the budget the first splits are free. Over it the first drops are, like crowded ones.
    free_splits, free_drops = min(max(room, 0), len(splits)), min(max(-room, crowded), len(drops))
    swaps = seen.parameters.steps_per_frame // INSERTION_INTERVAL
    swaps = min(swaps, len(splits) - free_splits, len(drops) - free_drops)
    gains = local.errors[splits[free_splits:][:swaps]]
    swaps = int(np.sum(gains > SWAP_GAIN * local.utilities[drops[free_drops:][:swaps]]))
    splits, drops = splits[: free_splits + swaps], drops[: free_drops + swaps]

    if len(splits):
        rows = worst[splits]
        local.errors[splits] /= 2
        matches = add_nodes(local, seen, matches, rows, 0.9 * matches.distances[rows])
    return _drop(local, seen, matches, drops) if 0 < len(drops) < len(local) - 1 else matches


def _update_errors(
    local: LocalGraph, seen: Observation, matches: Matches
) -> tuple[np.ndarray, np.ndarray]:
    """Return how many samples each node wins, and the row of the one to split it at, or -1."""
    scan, on_plane = seen.scan, local.planes > 0
    least = seen.least_spacings(scan.ranges, matches.on_plane)
    least[scan.weights < LEAST_FILL * scan.weights.mean()] = np.inf
    wins, errors, utilities, worst = _patches.errors(
        scan.points,
        scan.ranges,
        least,
        matches.pairs,
        local.positions,
        local.normals,
        np.where(on_plane, SPREAD_ON_PLANES, SPREAD_OFF_PLANES),
        scan.noise.at(seen.ranges(local)),
    )
    rates = np.where(local.errors > 0, SMOOTHING, 1) * (wins > 0) * seen.may_adapt(local)
    local.errors += rates * (errors - local.errors)
    local.utilities += rates * (np.maximum(utilities, 0) - local.utilities)
    return wins, worst


def _droppable(
    local: LocalGraph, seen: Observation, adaptable: np.ndarray
) -> tuple[np.ndarray, int]:
    """Rows, first the crowded and then the least useful; and how many are crowded.

    No two are neighbours, for each counts on the other to take over its samples.
    """
    ranges, on_plane, edges = seen.ranges(local), local.planes > 0, local.edges
    # By the standard of the scan that resolved it best, or a map would thin out as it is left.
    shares = np.minimum(local.resolutions / seen.scan.resolution(ranges), 1)
    shares *= np.where(on_plane, CROWDED_ON_PLANES, CROWDED_OFF_PLANES)
    least = np.minimum(*at_ends(edges, shares * seen.least_spacings(ranges, on_plane)))
    crowded = np.zeros(len(local), bool)
    crowded[edges.compress(local.edge_lengths < least, axis=0)] = True
    # One that covering would at once put back stays.
    needed = ~crowded & (1.3 * local.spacings > seen.cover_angles(on_plane) * ranges)
    # Between a LiDAR's rings, a node is of no use to this scan, but it is to the map.
    needed |= ~crowded & seen.undersamples(local)
    spare = adaptable & ~needed & ~local.stored & (local.resolutions > 0)
    costs = np.where(crowded, -1 / (local.utilities + 1e-30), local.utilities).astype(float)
    rows = np.flatnonzero(local_minima(edges, np.where(spare, costs, np.inf)))
    return rows[np.argsort(costs[rows], kind='stable')], int(crowded[rows].sum())


def _drop(local: LocalGraph, seen: Observation, matches: Matches, rows: np.ndarray) -> Matches:
    doomed = np.zeros(len(local), bool)
    doomed[rows] = True
    local.remove(doomed)
    pairs = (np.cumsum(~doomed, dtype=np.intc) - 1).take(matches.pairs)
    orphans = doomed.take(matches.pairs)
    return rematch(local, seen, pairs, orphans[:, 0] | orphans[:, 1])


def _take_steps(
    local: LocalGraph,
    seen: Observation,
    matches: Matches,
    flat: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Only on flat patches: other samples would drag a floor's nodes onto a LiDAR's rings."""
    # An edge to a node out of sight cannot be renewed, and is not to age for that.
    out_of_sight = np.not_equal(*at_ends(local.edges, local.last_seen == seen.time))
    local.link(local.edges.compress(out_of_sight, axis=0))
    order = rng.integers(len(matches.pairs), size=seen.parameters.steps_per_frame)
    pairs = matches.pairs.take(order, axis=0)
    local.step(seen.scan.points, order[flat[pairs[:, 0]] & local.joined_by_edges(pairs)], STEP)
