"""Putting nodes on new surface at once, and only just enough for learning to start."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import with_neighbours
from gng_perception.geometry import dot
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.observation import Matches, Observation, match, rematch

# Fewer stray points than this beside a node are noise, and no reason for another node.
MIN_SUPPORT = 4


def cover(local: LocalGraph, seen: Observation) -> Matches | None:
    """Add a node wherever a sample is too far from all. None if that makes fewer than two."""
    scan, everywhere = seen.scan, np.arange(len(seen.scan.points))
    if len(local) < 2:
        local.cover(scan.points, seen.cover_radii(everywhere, True))
    if len(local) < 2 or not len(everywhere):
        return None
    matches = match(local, seen)
    rows, radii = _uncovered(local, seen, matches)
    return add_nodes(local, seen, matches, rows, radii) if len(rows) else matches


def _uncovered(
    local: LocalGraph, seen: Observation, matches: Matches
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the samples that have no node near enough, and how near that would be."""
    rows = np.flatnonzero(matches.distances > seen.cover_radii(slice(None), False))
    distances, winners = matches.distances[rows], matches.pairs[rows, 0]
    # Surface that is all new may well be a plane, so it starts as one.
    all_new = distances > seen.cover_radii(rows, True)
    coarse = all_new | matches.on_plane[rows] | (local.resolutions[winners] == 0)
    radii = seen.cover_radii(rows, coarse)
    uncovered = distances > radii
    support = np.bincount(winners, seen.scan.weights[rows] * uncovered)[winners]
    uncovered &= all_new | (support >= MIN_SUPPORT)
    return rows[uncovered], radii[uncovered]


def add_nodes(
    local: LocalGraph, seen: Observation, matches: Matches, rows: np.ndarray, radii: np.ndarray
) -> Matches:
    """Put a node on each of these samples that has none within its radius."""
    first = len(local)
    born = rows[local.cover(seen.scan.points.take(rows, axis=0), radii)]
    children, parents = np.arange(first, len(local)), matches.pairs[born, 0]
    local.viewpoints[children] = seen.scan.origin

    # One that carries on a plane starts on it, and one that carries on a loaded map is part of it.
    on_plane = matches.on_plane[born] & (matches.owners[born] >= 0)
    for column in local.planes, local.local_planes, local.normals:
        column[children[on_plane]] = column[matches.owners[born[on_plane]]]
    offsets, normals = local.positions[children] - local.positions[parents], local.normals[parents]
    local.stored[children] = (
        local.stored[parents]
        & (np.abs(dot(offsets, normals)) < 0.25 * local.spacings[parents])
        & (matches.distances[born] < 2.5 * local.spacings[parents])
    )

    changed = np.zeros(len(local), bool)
    changed[matches.pairs.take(rows, axis=0)] = True
    stale = with_neighbours(local.edges, changed).take(matches.pairs[:, 0])
    return rematch(local, seen, matches.pairs, stale)
