"""Growing Neural Gas on a whole scan at once: the nodes go where they lower the error most."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import at_ends, edge_lengths, stranded, with_neighbours
from gng_perception.gas.utility import least_useful, worthwhile_moves
from gng_perception.mapping import _patches
from gng_perception.mapping.covering import GROUND_RADIUS, GROUND_RANGE
from gng_perception.mapping.fitting import fit_patches
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches
from gng_perception.mapping.observation import ScanObservation

# The weight of a sample's squared distance from its node, beside that from the node's tangent
# plane: on a large plane, and off one. With less off them, small objects get too few nodes.
SPREAD_ON_PLANES, SPREAD_OFF_PLANES = 0.0025, 0.07
# Between key frames, nodes are split and dropped in one frame of so many. More is quicker, and
# follows a moving view less closely.
SPLIT_PERIOD = 2
# The share of a node's error and utility that each such frame replaces.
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
CROWDED_ON_PLANES, CROWDED_OFF_PLANES = 0.92, 0.58
# A node with fewer samples is not split.
LEAST_WINS = 6
# Nor is one put on a sample with less than this share of the usual points: it may be flying.
LEAST_FILL = 0.3
# Frames that sample both ends of an edge well and do not renew it, before it is dropped.
MAX_EDGE_AGE = 5
# A scan that resolves a node this many times more coarsely than the best did, drops it only if it
# is crowded, or this many metres over the sensor. Otherwise a robot's map thins out behind it.
THINNING, HEADROOM = 1.2, 0.5
# In spacings.
LONGEST_EDGE = 2.6


def learn(
    local: LocalGraph, seen: ScanObservation, matches: Matches, key: bool, since_key: int
) -> None:
    """Split nodes by error and drop them by utility; renew edges; move nodes; age edges.

    Old edges change only in a `key` frame, which stands for the `since_key` frames since the last.
    """
    scan = seen.scan
    if (key or since_key % SPLIT_PERIOD == 0) and seen.parameters.steps_per_frame:
        _split_and_drop(local, seen, matches)
    wanted, gaps = (key | (local.resolutions == 0)).view(np.uint8), scan.gap_angle * scan.ranges
    local.link(
        _patches.witnessed(scan.points, gaps, matches.pairs, local.positions, local.planes, wanted)
    )
    if seen.previous is None and not scan.is_close_up:
        # Among sparse returns, as of leaves, no sample may lie between a node and any other.
        alone = np.isin(matches.pairs[:, 0], stranded(len(local), local.edges))
        local.link(matches.pairs.compress(alone, axis=0))
    well_sampled = fit_patches(local, seen, matches.assign())
    if key:
        ageing = np.logical_and(*at_ends(local.edges, well_sampled))
        local.ages[ageing] += min(since_key, MAX_EDGE_AGE)
        local.cut((local.ages > MAX_EDGE_AGE) | _too_long(local, seen))


def _too_long(local: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """Mask of the edges in view that are too long for their nodes."""
    edges, learned = local.edges, (local.last_seen == seen.time) & seen.of(local).adaptable
    longest = LONGEST_EDGE / 2 * np.add(*at_ends(edges, local.spacings))
    return (edge_lengths(edges, local.positions) > longest) & np.logical_or(
        *at_ends(edges, learned)
    )


def _split_and_drop(local: LocalGraph, seen: ScanObservation, matches: Matches) -> None:
    sight = seen.of(local)
    least = seen.least_spacings(sight.ranges, sight.noise, local.planes > 0)
    wins, worst = _update_errors(local, seen, matches, np.hypot(least, sight.noise))
    adaptable = (wins > 0) & sight.adaptable
    budget = seen.budget * wins[adaptable].sum() / wins.sum()
    room = int(budget - np.count_nonzero(adaptable))
    room = room if abs(room) > BUDGET_BAND * budget else 0

    splits = np.flatnonzero(adaptable & (worst >= 0) & (wins >= LEAST_WINS))
    # Beside an object, the sample may be on a plane, where nodes are farther apart.
    least_there = seen.least_spacings(sight.ranges[splits], sight.noise[splits], True)
    _, on_plane = matches.owners_of(worst[splits])
    splits = splits[~on_plane | (matches.distances[worst[splits]] > least_there)]
    splits = splits[np.argsort(-local.errors[splits])]
    whole = adaptable & ~with_neighbours(local.edges, wins == 0)  # not at the edge of the view
    drops, crowded = _droppable(local, seen, whole, least)
    # Under the budget the first splits are free. Over it the first drops are, like crowded ones.
    free_splits, free_drops = min(max(room, 0), len(splits)), min(max(-room, crowded), len(drops))
    utilities, errors = local.utilities[drops[free_drops:]], local.errors[splits[free_splits:]]
    most = seen.parameters.steps_per_frame // INSERTION_INTERVAL
    swaps = worthwhile_moves(utilities[:most], errors, SWAP_GAIN)
    splits, drops = splits[: free_splits + swaps], drops[: free_drops + swaps]

    local.errors[splits] /= 2
    matches.add_nodes(worst[splits], 0.9 * matches.distances[worst[splits]])
    doomed = np.zeros(len(local), bool)
    doomed[drops] = True
    # No sample may lose both its nodes.
    winners, runners_up = doomed.take(matches.pairs).T
    doomed[matches.pairs[winners & runners_up, 0]] = False
    if doomed.any():
        matches.drop(doomed)


def _update_errors(
    local: LocalGraph, seen: ScanObservation, matches: Matches, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how many samples each node wins, and the row of the one to split it at, or -1."""
    scan, sight = seen.scan, seen.of(local)
    wins, errors, utilities, worst = _patches.errors(
        scan.points,
        (scan.weights >= LEAST_FILL * scan.weights.mean()).view(np.uint8),
        matches.pairs,
        local.positions,
        local.normals,
        np.where(local.planes > 0, SPREAD_ON_PLANES, SPREAD_OFF_PLANES),
        sight.noise,
        least,
    )
    rates = np.where(local.errors > 0, SMOOTHING, 1) * ((wins > 0) & sight.adaptable)
    local.errors += rates * (errors / sight.ranges - local.errors)
    local.utilities += rates * (np.maximum(utilities, 0) / sight.ranges - local.utilities)
    return wins, worst


def _droppable(
    local: LocalGraph, seen: ScanObservation, adaptable: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, int]:
    """Rows, first the crowded and then the least useful; and how many are crowded."""
    sight, on_plane, edges = seen.of(local), local.planes > 0, local.edges
    # By the standard of the scan that resolved it best, or a map would thin out as it is left.
    least = least * np.minimum(local.resolutions / sight.resolutions, 1)
    least *= np.where(on_plane, CROWDED_ON_PLANES, CROWDED_OFF_PLANES)
    short = edge_lengths(edges, local.positions) < np.minimum(*at_ends(edges, least))
    crowded = np.zeros(len(local), bool)
    crowded[edges.compress(short, axis=0)] = True
    # One that covering would at once put back stays. So does one between a LiDAR's rings, which is
    # of no use to this scan, but is to the map.
    needed = 1.3 * local.spacings > seen.cover_radii(sight.ranges, sight.noise, on_plane)
    needed |= local.ground & (1.3 * local.spacings > GROUND_RADIUS) & (sight.ranges < GROUND_RANGE)
    low = sight.to_sensor[:, 2] > -HEADROOM
    coarser = low & (sight.resolutions > THINNING * local.resolutions)
    needed = ~crowded & (needed | coarser | sight.undersamples(local))
    spare = adaptable & ~needed & ~local.stored & (local.resolutions > 0)
    costs = np.where(crowded, -1 / (local.utilities + 1e-30), local.utilities).astype(float)
    rows = least_useful(edges, np.where(spare, costs, np.inf))
    return rows, int(crowded[rows].sum())
