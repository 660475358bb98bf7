"""Putting nodes on new surface at once, and only just enough for learning to start."""

from __future__ import annotations

import numpy as np

from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches
from gng_perception.mapping.observation import ScanObservation

# Fewer stray points than this beside a node are noise, and no reason for another node.
MIN_SUPPORT = 4
# A sample that no node reaches is the edge of a known thing if they are fewer than this share of
# all. More are a new view, which may well be planes, and so starts coarsely.
NEW_VIEW = 0.15
# Metres: within this range no sample of the ground is farther than this from a node, as a robot's
# floor ends at the last ones.
GROUND_RANGE, GROUND_RADIUS = 6.0, 0.3


def cover(local: LocalGraph, seen: ScanObservation, matches: Matches) -> None:
    """Add a node wherever a sample is too far from all. Every sample then has a winner."""
    scan, winners = seen.scan, matches.pairs[:, 0]
    new_view = int(np.count_nonzero(winners < 0)) > NEW_VIEW * len(winners)
    rows, radii = matches.owners.uncovered(
        scan, matches.pairs, matches.distances, local.ground, GROUND_RANGE, GROUND_RADIUS, new_view
    )
    winners = winners[rows]
    support = np.bincount(winners + 1, scan.weights[rows])[winners + 1]
    wanted = (winners < 0) | (support >= MIN_SUPPORT)
    matches.add_nodes(rows[wanted], radii[wanted])
