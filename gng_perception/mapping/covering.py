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
    scan, sight, winners = seen.scan, seen.of(local), matches.pairs[:, 0]
    fine = np.append(seen.cover_radii(sight.ranges, sight.noise, False), 0)
    rows = np.flatnonzero(matches.distances > fine.take(winners))
    winners, ranges = winners[rows], scan.ranges[rows]
    unreached = winners < 0

    coarse = unreached & (np.count_nonzero(unreached) > NEW_VIEW * len(scan.points))
    coarse[~unreached] = matches.owners_of(rows[~unreached])[1]
    radii = seen.cover_radii(ranges, scan.noise.at(ranges), coarse)
    near_ground = np.append(local.ground, False)[winners] & (ranges < GROUND_RANGE)
    np.minimum(radii, GROUND_RADIUS, out=radii, where=near_ground)
    uncovered = matches.distances[rows] > radii
    support = np.bincount(winners + 1, scan.weights[rows] * uncovered)[winners + 1]
    uncovered &= unreached | (support >= MIN_SUPPORT)
    matches.add_nodes(rows[uncovered], radii[uncovered])
