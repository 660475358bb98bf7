"""Putting nodes on new surface at once, and only just enough for learning to start."""

from __future__ import annotations

import numpy as np

from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches
from gng_perception.mapping.observation import ScanObservation

# Fewer stray points than this beside a node are noise, and no reason for another node.
MIN_SUPPORT = 4
# Samples that no node reaches are the edges of known objects, if they are under this share of the
# scan. More than that are a new view, which may well be planes, and so is covered coarsely.
NEW_VIEW = 0.15
# Metres. Within GROUND_RANGE, no ground sample is over GROUND_RADIUS from a node, because the floor
# that a robot can use ends at the last nodes.
GROUND_RANGE, GROUND_RADIUS = 6.0, 0.3


def cover(local: LocalGraph, seen: ScanObservation, matches: Matches) -> None:
    """Add a node at each sample that is too far from every node. Each then has a winner."""
    scan, winners = seen.scan, matches.pairs[:, 0]
    new_view = int(np.count_nonzero(winners < 0)) > NEW_VIEW * len(winners)
    rows, radii = matches.owners.uncovered(
        scan, matches.pairs, matches.distances, local.ground, GROUND_RANGE, GROUND_RADIUS, new_view
    )
    winners = winners[rows]
    support = np.bincount(winners + 1, scan.weights[rows])[winners + 1]
    wanted = (winners < 0) | (support >= MIN_SUPPORT)
    matches.add_nodes(rows[wanted], radii[wanted])
