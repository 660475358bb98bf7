"""Whether each node exists: one log-odds number, which returns raise and rays through it lower."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import edges_among
from gng_perception.geometry import dot, length, unit
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Ownership
from gng_perception.mapping.nodes import CERTAIN, UNSETTLED
from gng_perception.mapping.observation import COARSEST_ADAPTATION, EDGE_ON, FACING, ScanObservation
from gng_perception.mapping.view import COARSE

# Log-odds for one scan: returns on a node; rays that surely passed through it; one that may have;
# only some through the same thing; and no sight of a node that is not yet believed or settled.
HIT, SURE_MISS, MISS, SHARED_MISS, FADING = 1.7, 4.5, 1.6, 0.25, 0.4
# A piece with fewer points than this many voxels hold is speckle, and gets a part of a hit.
SPECKLE = 6
# Rays that are at most this many times farther apart than those that found a node are as good.
SAME_RESOLUTION = 1.3
# Metres. Nearer than this, a thing that gives no return may be inside the sensor's minimum range.
BLIND_ZONE = 1.0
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
    unsettled, points = local.last_seen - local.appeared < SETTLING, ownership.point_counts
    edges = edges_among(local.edges, hit & (local.planes == 0))
    pieces = connected_parts(len(local), edges)
    enough = SPECKLE * max(seen.scan.points_per_voxel - 1, 1)
    shares = np.where(local.planes > 0, 1, (np.bincount(pieces, points)[pieces] / enough) ** 3)
    # One stray point beside a large thing is speckle too.
    shares = np.minimum(
        shares, np.where(local.log_odds > 0, 1, 1.3 * points**2 / enough).clip(0, 1)
    )
    # What has left the view may still be in the way.
    fading = local.log_odds <= 0
    rows = np.flatnonzero(unsettled & ~hit & ~fading)
    fading[rows] = np.isfinite(seen.scan.ray_test(local.positions[rows]).closest)
    fading &= ~hit & ~seen.of(local).seen_by_others
    most = np.where(unsettled, UNSETTLED, CERTAIN)
    local.log_odds[:] = np.minimum(local.log_odds + HIT * shares * hit, most) - FADING * fading


def flying_nodes(
    local: LocalGraph, seen: ScanObservation, ownership: Ownership, cosine: float
) -> np.ndarray:
    """Mask of the nodes on flying pixels: their voxels are sparse, and edge on to this cosine."""
    points, samples, sight = ownership.point_counts, ownership.sample_counts, seen.of(local)
    extra = seen.scan.points_per_voxel - 1  # near 0 for a LiDAR, whose single returns are real
    edge_on = (np.abs(sight.cosines(local.normals)) < cosine) & (local.planes == 0)
    single = points < np.minimum(extra, 1.5 * samples)
    return (points < 0.7 * extra * samples) & (edge_on | single) & sight.adaptable


def _note_appearances(local: LocalGraph, seen: ScanObservation, moving: list[int]) -> None:
    """Date the new nodes that the previous scan saw through, and those of the moving objects."""
    born = local.new
    rows = np.flatnonzero(born)
    local.appeared[rows] = -np.inf
    if (previous := seen.previous) is None:
        return
    points, planes = local.positions[rows], local.local_planes[rows, :3]
    cosines = np.where(local.planes[rows] > 0, dot(unit(previous.origin - points), planes), 1)
    rays = previous.ray_test(points, cosines)
    # Between rings, the rays passed only some nodes of a new piece.
    pieces = connected_parts(len(local), edges_among(local.edges, born))[rows]
    dense = np.isfinite(rays.closest) & (previous.gap_angle * rays.ranges < COARSE)
    passed = np.bincount(pieces, rays.absent & (rays.reached | dense)) > PASSED_SHARE * np.bincount(
        pieces
    )
    local.appeared[rows[passed[pieces]]] = seen.time
    local.appeared[np.isin(local.labels, moving) & ~local.stored] = seen.time


def _misses(nodes: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """The log-odds that each node loses by the scan's rays."""
    scan, sight, off_plane = seen.scan, seen.of(nodes), nodes.planes == 0
    ranges, cosines = sight.ranges, sight.cosines(nodes.normals)
    # Beside the robot's own body, only a stray ray may be there to surround the ground.
    radii = nodes.ground * (nodes.spacings + ranges / 2)
    rays = scan.ray_test(nodes.positions, np.where(off_plane, 1, cosines), radii)
    own, facing = nodes.sensors == seen.sensor, cosines > FACING
    same_rays = own & (length(nodes.viewpoints - scan.origin) < 0.002 * ranges)

    # A thin thing may fit between the rays. A patch that such rays have found before does not.
    dense = sight.resolved & (scan.gap_angle * ranges < COARSE) & (cosines != 0)
    as_good = sight.resolutions < SAME_RESOLUTION * nodes.resolutions
    dense |= as_good & (not scan.has_rings)
    pierced = np.isfinite(rays.straight) & (scan.sample_angle * ranges < 2 * nodes.spacings)
    sure = np.where(sight.resolutions < COARSE, SURE_MISS, MISS)
    unsure = pierced * np.where(same_rays, MISS, SHARED_MISS * facing)
    misses = rays.through * np.where(dense | (as_good & facing), sure, unsure)

    # Against the sky nothing returns, which tells only if the node was sure to.
    rows = np.flatnonzero(rays.open & off_plane & own & scan.in_sensor_frame)
    before = length(nodes.viewpoints[rows] - nodes.positions[rows])
    farthest = np.minimum(1.1 * before, 0.8 * scan.ranges.max(initial=0))
    expected = facing[rows] & (ranges[rows] > BLIND_ZONE) & (ranges[rows] < farthest)
    misses[rows[expected | same_rays[rows]]] = SHARED_MISS if scan.has_rings else MISS

    # Between rings or at the horizon no ray passes a node. It goes with the rest of its thing.
    if (missed := (misses > 0) & off_plane).any():
        things = connected_parts(len(nodes), edges_among(nodes.edges, off_plane))
        votes = np.bincount(things, missed * 1.0 - (~rays.absent & ~rays.hidden) - 0.05)
        shared = (votes > 0)[things] & rays.absent
        misses = np.maximum(misses, shared * np.where(dense, MISS, SHARED_MISS))

    # A ray that ends on a surface which other nodes stand for finds no sign of this one.
    # On a plane, that holds for a node from a far coarser scan, whose height was a guess.
    idle = (nodes.last_seen < seen.previous_time) & ~nodes.stored
    outdated = COARSEST_ADAPTATION * sight.resolutions < nodes.resolutions
    replaced = np.where(off_plane, dense | same_rays, outdated)
    misses = np.maximum(misses, MISS * (rays.reached & idle & replaced))

    # The deck of the robot itself slides along unchanged, and its mast hides what it leaves behind.
    near = (ranges < DECK_RANGE) & ~nodes.ground & scan.has_rings
    if (deck := near & rays.through & (nodes.normals[:, 2] > 0.9)).sum() > SPECKLE:
        rows = np.flatnonzero(near & (idle | rays.absent))
        distances = cKDTree(nodes.positions[deck]).query(nodes.positions[rows])[0]
        misses[rows[distances < DECK_TRAVEL]] = SURE_MISS
    return misses
