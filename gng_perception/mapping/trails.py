"""Removing the nodes that a moving thing has left where no ray reaches."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import edges_among
from gng_perception.geometry import length
from gng_perception.geometry.boxes import group_bounds
from gng_perception.mapping.clearing import LEAST_GHOSTS
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches
from gng_perception.mapping.observation import ScanObservation
from gng_perception.mapping.view import COARSE, Motion

# Metres. A longer thing may be a beam or a fence that the view slides along.
LONG_THING = 2.5
# The cosine of incidence above which a change of view seldom hides a node behind its own object.
HEAD_ON = 0.7
# A part off the ground moves if this share of what is seen of it does.
MOVING_SHARE = 0.15
# A part with fewer nodes than this, within this many metres, is a fragment of it.
FRAGMENT, FRAGMENT_REACH = 20, 0.3


def trails(
    local: LocalGraph,
    seen: ScanObservation,
    matches: Matches,
    unseen: np.ndarray,
    motion: Motion,
    vacating_ids: np.ndarray,
) -> np.ndarray:
    """Which unseen nodes a moving thing has left behind.

    A long still thing seems to move too, as the view slides along it. So the thing must have been
    seen to leave some of its place or to come nearer; or else be short, and the node in view with
    nothing else before it.
    """
    moving = np.isin(local.labels, motion.moving)
    if not moving.any():
        return moving
    vacating_ids = np.union1d(vacating_ids, _approaching(local, seen, matches, moving & unseen))
    # A piece of it may have had an id of its own. Coarse nodes cannot tell that from a neighbour.
    pieces = unseen & (local.resolutions < COARSE) & np.isin(local.labels, motion.unsettled)
    loose = (local.labels == 0) | pieces
    vacating = _with_attached(local, moving & np.isin(local.labels, vacating_ids), loose, unseen)
    ids, groups = np.unique(local.labels[moving], return_inverse=True)
    corners = group_bounds(local.positions[moving], groups + 1, len(ids))
    moving[moving] = (length(corners[:, 1] - corners[:, 0]) < LONG_THING)[groups]
    moving = _with_attached(local, moving, loose, unseen)
    rows = np.flatnonzero(moving & unseen)
    in_front = matches.winners_towards(local.positions[rows])
    ranges = seen.of(local).ranges
    vacating[rows] |= (in_front >= 0) & (moving[in_front] | (ranges[in_front] > ranges[rows]))
    return vacating & unseen


def _approaching(
    local: LocalGraph, seen: ScanObservation, matches: Matches, chosen: np.ndarray
) -> np.ndarray:
    """The ids of the objects whose new front hides their old one, of these unseen nodes."""
    sight = seen.of(local)
    rows = np.flatnonzero(chosen & (sight.cosines(local.normals) > HEAD_ON))
    in_front = matches.winners_towards(local.positions[rows])
    hidden = (in_front >= 0) & (local.labels[in_front] == local.labels[rows])
    hidden &= sight.ranges[in_front] < sight.ranges[rows] - local.spacings[rows]
    labels, counts = np.unique(local.labels[rows[hidden]], return_counts=True)
    return labels[counts >= LEAST_GHOSTS]


def _with_attached(
    local: LocalGraph, chosen: np.ndarray, loose: np.ndarray, unseen: np.ndarray
) -> np.ndarray:
    """Some objects' nodes, and the loose ones that belong to them, as a flat top does."""
    if not chosen.any():
        return chosen
    free = ~local.ground & (chosen | loose) & ~local.stored
    parts = connected_parts(len(local), edges_among(local.edges, free))
    attached = np.bincount(parts, chosen & ~unseen) > MOVING_SHARE * np.bincount(parts, ~unseen)
    chosen = chosen | attached[parts]
    fragments = np.flatnonzero(free & unseen & ~chosen & (np.bincount(parts) < FRAGMENT)[parts])
    tree = cKDTree(local.positions[chosen], balanced_tree=False)
    distances = tree.query(local.positions[fragments], distance_upper_bound=FRAGMENT_REACH)[0]
    chosen[fragments] = distances < FRAGMENT_REACH
    return chosen
