"""Whether each node exists: one log-odds number, which returns raise and rays through it lower."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import parts_among
from gng_perception.geometry import dot, unit
from gng_perception.geometry.neighbours import nearest
from gng_perception.mapping import _evidence
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Ownership
from gng_perception.mapping.nodes import CERTAIN, UNSETTLED
from gng_perception.mapping.observation import EDGE_ON, ScanObservation
from gng_perception.mapping.view import COARSE

# Log-odds for one scan: gained by a node with returns; lost by an unseen node that is not yet
# believed or settled.
HIT, FADING = 1.7, 0.4
# A piece with fewer points than this many voxels hold is speckle, and gets only part of a hit.
SPECKLE = 6
# Seconds for which a node that appeared in free space must be seen, to settle.
SETTLING = 1.0
# A piece of new nodes appeared in free space if rays of the last scan passed this share of them.
PASSED_SHARE = 0.2
# Metres: how far from a LiDAR the robot's own deck may be, and how far it moves between scans.
DECK_RANGE, DECK_TRAVEL = 1.5, 0.3


def weigh_misses(local: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """Lower the log-odds of the nodes that the scan sees through, and return their ids."""
    if not (seen.scan.rays_known and len(local)):
        return local.ids[:0]
    misses = _misses(local, seen)
    local.log_odds -= misses
    return local.ids[misses > 0]


def weigh_hits(
    local: LocalGraph, seen: ScanObservation, ownership: Ownership, moving: list[int]
) -> None:
    """Raise the log-odds of the nodes that got returns, and let the doubtful others fade.

    A node that appeared in free space is rain, or on something that moves, and is doubtful until
    it has settled. So neither leaves a trail, even where no ray passes again.
    """
    _note_appearances(local, seen, moving)
    hit = (local.last_seen == seen.time) & ~flying_nodes(local, seen, ownership, EDGE_ON)
    unsettled, shares = (
        local.last_seen - local.appeared < SETTLING,
        _shares_of_hit(local, seen, ownership, hit),
    )
    # What has left the view may still be in the way.
    fading = local.log_odds <= 0
    rows = np.flatnonzero(unsettled & ~hit & ~fading)
    if len(rows):
        fading[rows] = np.isfinite(seen.scan.ray_test(local.positions[rows]).closest)
    fading &= ~hit & ~seen.of(local).seen_by_others
    most = np.where(unsettled, UNSETTLED, CERTAIN)
    local.log_odds[:] = np.minimum(local.log_odds + HIT * shares, most) - FADING * fading


def _shares_of_hit(
    local: LocalGraph, seen: ScanObservation, ownership: Ownership, hit: np.ndarray
) -> np.ndarray:
    """For each node, how much of a hit it gets: less if it may be speckle."""
    points, shares = ownership.counts[0], hit.astype(float)
    enough = SPECKLE * max(seen.scan.points_per_voxel - 1, 1)
    rows = np.flatnonzero(off_plane := hit & (local.planes == 0))
    pieces = parts_among(local.edges, off_plane)[rows]
    sizes = np.minimum(np.bincount(pieces, points[rows]) / enough, 1).take(pieces)
    shares[rows] = sizes * sizes * sizes
    # One stray point beside a large thing is speckle too.
    rows = np.flatnonzero(hit & (local.log_odds <= 0))
    shares[rows] = np.minimum(shares[rows], 1.3 * points[rows] ** 2 / enough)
    return shares


def flying_nodes(
    local: LocalGraph, seen: ScanObservation, ownership: Ownership, cosine: float
) -> np.ndarray:
    """Mask of the nodes on flying pixels: with sparse voxels, and edge on or single points."""
    (points, samples), sight = ownership.counts, seen.of(local)
    extra = seen.scan.points_per_voxel - 1  # near 0 for a LiDAR, whose single returns are real
    edge_on = (np.abs(sight.cosines(local.normals)) < cosine) & (local.planes == 0)
    single = points < np.minimum(extra, 1.5 * samples)
    return (points < 0.7 * extra * samples) & (edge_on | single) & sight.adaptable


def _note_appearances(local: LocalGraph, seen: ScanObservation, moving: list[int]) -> None:
    """Set `appeared` for new nodes that the previous scan saw through, and for moving objects."""
    born = local.new
    rows = np.flatnonzero(born)
    local.appeared[rows] = -np.inf
    if (previous := seen.previous) is None:
        return
    points, planes = local.positions[rows], local.local_planes[rows, :3]
    cosines = np.where(local.planes[rows] > 0, dot(unit(previous.origin - points), planes), 1)
    rays = previous.ray_test(points, cosines)
    # Between rings, the rays passed only some nodes of a new piece.
    pieces = parts_among(local.edges, born)[rows]
    dense = np.isfinite(rays.closest) & (previous.gap_angle * rays.ranges < COARSE)
    passed = np.bincount(pieces, rays.absent & (rays.reached | dense)) > PASSED_SHARE * np.bincount(
        pieces
    )
    local.appeared[rows[passed[pieces]]] = seen.time
    if moving:
        local.appeared[np.isin(local.labels, moving) & ~local.stored] = seen.time


def _misses(nodes: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """The log-odds that each node loses by the scan's rays."""
    sight, off_plane = seen.of(nodes), nodes.planes == 0
    cosines, idle = (
        sight.cosines(nodes.normals),
        (nodes.last_seen < seen.previous_time) & ~nodes.stored,
    )
    # Beside the robot's own body, only a stray ray may be there to surround the ground.
    radii = nodes.ground * (nodes.spacings + sight.ranges / 2)
    rays = seen.scan.ray_test(nodes.positions, np.maximum(np.abs(cosines), off_plane), radii)
    things = parts_among(nodes.edges, off_plane)
    misses = _evidence.misses(nodes, seen, rays, cosines, things, idle)

    # The deck of the robot itself slides along unchanged, and its mast hides what it leaves behind.
    near = (sight.ranges < DECK_RANGE) & ~nodes.ground & seen.scan.has_rings
    if near.any() and (deck := near & rays.through & (nodes.normals[:, 2] > 0.9)).sum() > SPECKLE:
        rows = np.flatnonzero(near & (idle | rays.absent))
        distances = nearest(nodes.positions[deck], nodes.positions[rows], DECK_TRAVEL)[0]
        misses[rows[distances < DECK_TRAVEL]] = _evidence.SURE_MISS
    return misses
