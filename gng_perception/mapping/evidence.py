"""Whether each node exists: one log-odds number, which returns raise and rays through it lower."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edges_among
from gng_perception.geometry import dot, length
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Ownership
from gng_perception.mapping.nodes import CERTAIN
from gng_perception.mapping.observation import COARSEST_ADAPTATION, EDGE_ON, FACING, ScanObservation
from gng_perception.mapping.view import COARSE
from gng_perception.sensing.scan import RayTest

# Log-odds. A node is part of the map above 0, and is removed below the first of these. One that
# has not settled has at most the second. It loses the third in a scan that does not see it, as does
# one under 0.
DISPROVED, UNSETTLED, FADING = -1.0, 0.3, 0.4
# An object moves if this share of its nodes in view has just appeared in free space.
MOVING_SHARE = 0.4
WEAK = 0.25
# Log-odds: for a scan's returns on a node; for a ray that may have passed through it, or an expected
# return that did not come; and for rays that surely did.
HIT, MISS, SURE_MISS = 1.7, 1.2, 4.5
SHARED = 0.05
OUTVOTE = 1
DECK = 1.5
REPLACED = 1.6
# Rays that are at most this many times farther apart than those that found a node are as good.
SAME_RESOLUTION = 1.15
# Seconds for which a node that appeared in free space must be seen, to be confirmed.
SETTLING = 1.5
# A new piece of fewer points than this many voxels hold is speckle, and gets its share of a hit.
SPECKLE = 6
# Metres. Nearer than this, a thing that gives no return may be inside the sensor's minimum range.
BLIND_ZONE = 1.0


def weigh_misses(local: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """Lower the log-odds of the nodes that the scan sees through, and remove the disproved.

    Return the ids of the others that lost some.
    """
    if not (seen.scan.rays_known and len(local)):
        return local.ids[:0]
    misses, rays = _misses(local, local.edges, seen.scan, seen)
    local.log_odds -= misses
    doubted = local.ids[misses > 0]
    local.remove(local.log_odds < DISPROVED)
    return doubted


def weigh_hits(local: LocalGraph, seen: ScanObservation, ownership: Ownership, moving: list[int]) -> None:
    """Raise the log-odds of the nodes that got returns, and let the unconfirmed others fade.

    A node that appeared in free space is rain, or on something that moves, and stays unconfirmed
    until it has settled. So neither leaves a trail, even where no ray passes again.
    """
    hit = (local.last_seen == seen.time) & ~flying_nodes(local, seen, ownership, EDGE_ON)
    local.appeared[np.isin(local.labels, moving) & ~local.stored] = seen.time
    unsure, unsettled = local.log_odds <= 0, _unsettled(local, seen)
    edges = edges_among(local.edges, hit & (local.log_odds <= UNSETTLED))
    pieces = connected_parts(len(local), edges.compress(np.equal(*at_ends(edges, local.planes)), 0))
    points = ownership.point_counts
    support = np.minimum(np.bincount(pieces, points)[pieces], 1.3 * points**2)
    solid = np.minimum(support / (SPECKLE * max(seen.scan.points_per_voxel - 1, 1)), 1)
    fading = (unsure | unsettled) & ~hit & ~seen.of(local).seen_by_others
    np.minimum(local.log_odds, np.where(unsettled, UNSETTLED, CERTAIN), local.log_odds)
    local.log_odds += HIT * np.where(unsure, solid, 1) * hit - FADING * fading
    np.minimum(local.log_odds, np.where(unsettled, UNSETTLED, CERTAIN), local.log_odds)


def _unsettled(local: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """Mask of the nodes that appeared in free space of late, or are on an object that did."""
    born = np.isposinf(local.appeared)
    local.appeared[born] = -np.inf
    if seen.previous is not None and len(rows := np.flatnonzero(born)):
        edges = (np.cumsum(born) - 1).take(edges_among(local.edges, born))
        misses, rays = _misses(local.take(rows), edges, seen.previous, seen)
        local.appeared[rows[rays.through & (misses > MISS / 2)]] = seen.time
        objects = np.unique(local.labels, return_inverse=True)[1]
        appeared = np.bincount(objects, local.appeared == seen.time)
        moving = appeared > 2 + MOVING_SHARE * np.bincount(objects, local.last_seen == seen.time)
        local.appeared[moving[objects] & (local.labels > 0) & ~local.stored] = seen.time
    return local.last_seen - local.appeared < SETTLING


def _misses(nodes: Nodes, edges: np.ndarray, scan: Scan, seen: ScanObservation) -> tuple[np.ndarray, RayTest]:
    """The log-odds that each node loses by this scan's rays."""
    to_sensor = scan.origin - nodes.positions
    ranges, off_plane = length(to_sensor) + 1e-9, nodes.planes == 0
    cosines, gaps = dot(to_sensor, nodes.normals) / ranges, scan.gap_angle * ranges
    coarseness = scan.resolutions(ranges) / (nodes.resolutions + 1e-9)
    rays = scan.ray_test(nodes.positions, np.where(off_plane, 1, cosines), nodes.spacings + nodes.ground * ranges / 2)
    own, facing = nodes.sensors == seen.sensor, cosines > FACING
    same_rays = own & (length(nodes.viewpoints - scan.origin) < 0.002 * ranges)

    # A thin thing may fit between the rays. A patch that such rays have found before does not.
    dense = (coarseness < COARSEST_ADAPTATION) & ((not scan.has_rings) | (gaps < COARSE))
    sure = (dense & ((cosines != 0) | (not scan.has_rings))) | (facing & (coarseness < SAME_RESOLUTION))
    pierced = np.isfinite(rays.straight) & (scan.sample_angle * ranges < 2 * nodes.spacings)
    missed = rays.through & (sure | (pierced & (facing | same_rays)))

    # Against the sky nothing returns, which tells only if the node was sure to.
    expected = facing & (ranges > BLIND_ZONE) & (ranges < 0.8 * scan.ranges.max(initial=0))
    missed |= rays.open & off_plane & own & (same_rays | (expected & (ranges < 1.1 * length(nodes.viewpoints - nodes.positions)))) & scan.in_sensor_frame
    # A ray that ends at a node, on a surface that other nodes stand for, finds nothing there either.
    idle = (nodes.last_seen < seen.previous_time) & ~nodes.stored
    replaced = rays.reached & idle & off_plane & (dense | same_rays)

    misses = np.maximum(np.where(rays.through & sure, SURE_MISS, MISS * missed), REPLACED * replaced)

    # Between rings or at the horizon no ray passes a node. It goes with the rest of its thing.
    things = connected_parts(len(nodes), edges_among(edges, off_plane))
    counts = np.bincount(things, missed)
    gone = counts > np.maximum(OUTVOTE * np.bincount(things, ~rays.absent & ~rays.hidden), SHARED * np.bincount(things))
    shared = gone * np.bincount(things, misses * missed) / np.maximum(counts, 1)
    misses = np.maximum(misses, np.minimum(shared[things], np.where(dense, SURE_MISS, WEAK)) * rays.absent)

    near = (ranges < DECK) & ~nodes.ground & scan.has_rings
    deck = near & missed & (nodes.normals[:, 2] > 0.9)
    if deck.sum() > 10:
        rows = np.flatnonzero(near & (idle | rays.absent))
        misses[rows[cKDTree(nodes.positions[deck]).query(nodes.positions[rows])[0] < 0.3]] = SURE_MISS
    return misses, rays


def flying_nodes(
    local: LocalGraph, seen: ScanObservation, ownership: Ownership, cosine: float
) -> np.ndarray:
    """Mask of the nodes on flying pixels: their voxels are sparse, and edge on to this cosine."""
    points, samples = ownership.point_counts, ownership.sample_counts
    extra = seen.scan.points_per_voxel - 1  # near 0 for a LiDAR, whose single returns are real
    sight = seen.of(local)
    edge_on = (np.abs(sight.cosines(local.normals)) < cosine) & (local.planes == 0)
    sparse = (points < 0.7 * extra * samples) & (edge_on | (points < np.minimum(extra, 1.5 * samples)))
    return sparse & sight.adaptable
