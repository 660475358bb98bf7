"""Growing Neural Gas on a whole scan at once: the nodes go where they lower the error most."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import stranded, with_neighbours
from gng_perception.gas.utility import least_useful, worthwhile_moves
from gng_perception.mapping import _learning
from gng_perception.mapping.fitting import fit_patches
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches
from gng_perception.mapping.observation import ScanObservation

# Between key frames, nodes are split and dropped once in this many frames. More is quicker, and
# follows a moving view less closely.
SPLIT_PERIOD = 2
# At the budget, a node moves to a split only if the error there is this many times its utility.
# Less follows the scene more closely, and makes a still graph restless.
SWAP_GAIN = 8
# Learning steps for each such move.
INSERTION_INTERVAL = 10
# The share of the budget by which a view may be over or under it, as samples come and go.
BUDGET_BAND = 0.05
# A node with fewer samples is not split.
LEAST_WINS = 6


def learn(
    local: LocalGraph, seen: ScanObservation, matches: Matches, key: bool, since_key: int
) -> None:
    """Split nodes by error and drop them by utility; renew edges; move nodes; age edges.

    Old edges change only in a `key` frame, which stands for the `since_key` frames since the last.
    """
    scan = seen.scan
    if (key or since_key % SPLIT_PERIOD == 0) and seen.parameters.steps_per_frame:
        _split_and_drop(local, seen, matches)
    local.link(_learning.witnessed(local, scan, matches.pairs, key | (local.resolutions == 0)))
    if seen.previous is None and not scan.is_close_up:
        # Among sparse returns, as of leaves, no sample may lie between a node and any other.
        alone = np.isin(matches.pairs[:, 0], stranded(len(local), local.edges))
        local.link(matches.pairs.compress(alone, axis=0))
    well_sampled = fit_patches(local, seen, matches.assign())
    if key:
        learned = (local.last_seen == seen.time) & seen.of(local).adaptable
        local.edges, local.ages = _learning.aged(local, well_sampled, learned, since_key)


def _split_and_drop(local: LocalGraph, seen: ScanObservation, matches: Matches) -> None:
    sight = seen.of(local)
    wins, worst = _learning.update_errors(local, sight, seen.scan, matches.pairs)
    adaptable = (wins > 0) & sight.adaptable
    budget = seen.budget * (wins @ adaptable) / len(matches.pairs)
    room = int(budget - np.count_nonzero(adaptable))
    room = room if abs(room) > BUDGET_BAND * budget else 0

    splits = np.flatnonzero(adaptable & (worst >= 0) & (wins >= LEAST_WINS))
    # Beside an object, the sample may be on a plane, where nodes are farther apart.
    least_there = sight.least_spacings(sight.ranges[splits], True)
    _, on_plane = matches.owners_of(worst[splits])
    splits = splits[~on_plane | (matches.distances[worst[splits]] > least_there)]
    splits = splits[np.argsort(-local.errors[splits])]
    whole = adaptable & ~with_neighbours(local.edges, wins == 0)  # not at the edge of the view
    costs = _learning.drop_costs(local, sight, whole)
    drops = least_useful(local.edges, costs)
    crowded = int(np.count_nonzero(costs[drops] < 0))
    # Under the budget, some splits need no drop. Over it, some drops need no split, nor do the
    # drops of crowded nodes.
    free_splits, free_drops = min(max(room, 0), len(splits)), min(max(-room, crowded), len(drops))
    utilities, errors = local.utilities[drops[free_drops:]], local.errors[splits[free_splits:]]
    most = seen.parameters.steps_per_frame // INSERTION_INTERVAL
    swaps = worthwhile_moves(utilities[:most], errors, SWAP_GAIN)
    splits, drops = splits[: free_splits + swaps], drops[: free_drops + swaps]

    local.errors[splits] /= 2
    matches.add_nodes(worst[splits], 0.9 * matches.distances[worst[splits]])
    if len(drops):
        to_remove = np.zeros(len(local), bool)
        to_remove[drops] = True
        matches.drop(_learning.leaving_one(matches.pairs, to_remove))
