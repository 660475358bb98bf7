"""Removing the nodes and edges that a scan shows to be gone."""

from __future__ import annotations

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edge_lengths, edges_among
from gng_perception.geometry import dot, length
from gng_perception.mapping.covering import MIN_SUPPORT
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches, Ownership
from gng_perception.mapping.observation import EDGE_ON, FACING, ScanObservation
from gng_perception.mapping.view import COARSE
from gng_perception.sensing.scan import Returns, Scan

# Nodes with nothing behind them go with the connected ghosts, if those are this share of them all.
GHOST_SHARE = 0.1
# An object has left some of its place if this many of its nodes are ghosts.
LEAST_GHOSTS = 3
# Scans in a row without a return anywhere near a node, before it goes.
MISSES = 3
# Metres. Nearer than this, a thing may only have come into the sensor's blind zone.
BLIND_ZONE = 1.0
# Times a node's range. A wider band between these keeps less of the ground that is driven over.
JUST_BEYOND, FAR_OFF = 1.15, 1.5
# Metres: the largest jump in the sensor's pose whose doubled walls are removed.
LARGEST_JUMP = 1.5
# In spacings.
LONGEST_EDGE = 2.6
# Seconds. By chance alone, a small node goes without a sample for a frame.
GRACE = 0.05
# An island in view on fewer samples than this is dust, or flying pixels.
SMALLEST_ISLAND = 6


def clear_free_space(local: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """Remove the nodes that the sensor sees through, and with them the rest of what has left.

    Return the ids of the objects that were seen to have left some of their place.
    """
    scan = seen.scan
    if not scan.rays_known or not len(local):
        return np.empty(0, np.uint32)
    sight = seen.of(local)
    returns, resolved = scan.look_at(local.positions), sight.resolved
    tolerances = _tolerances(sight.noise, local.spacings)
    facing = sight.cosines(local.normals) > FACING
    # A thin thing may fit between the rays, so one must pass through it; unless it has shown a face
    # to rays that were as far apart.
    shown = facing & (sight.resolutions < 1.15 * local.resolutions)
    resolved = np.where(_between_rings(scan, returns), shown, resolved)
    pierced = np.isfinite(returns.straight) & (
        scan.sample_angle * returns.ranges < 2 * local.spacings
    )
    same_rays = _same_rays(local, seen)
    pierced &= facing | same_rays
    _count_misses(local, seen, returns, facing, same_rays)
    through = returns.seen_through(tolerances) & ~(local.ground & _beside_a_stray(returns))
    ghosts = (through & (resolved | pierced)) | (local.misses >= MISSES)
    if ghosts.any():
        # With no return behind a node, remove it when its neighbours were seen through.
        doubtful = ghosts | ((returns.closest > returns.ranges + tolerances) & (local.planes == 0))
        parts = connected_parts(len(local), edges_among(local.edges, doubtful))
        # Few of a face's nodes are pierced by sparse rays, so each counts for more.
        evidence = ghosts * np.where(facing & ~resolved, scan.gap_angle / scan.sample_angle, 1)
        ghosts |= (np.bincount(parts, evidence) > GHOST_SHARE * np.bincount(parts))[parts]
    labels, counts = np.unique(local.labels[ghosts], return_counts=True)
    local.remove(ghosts)
    return labels[counts >= LEAST_GHOSTS]


def _beside_a_stray(returns: Returns) -> np.ndarray:
    """Where the ground goes on just beyond a node, and only a ray that ends far off surrounds it.

    The robot's own body hides the nearer ground, and a shiny one deflects a few rays.
    """
    ranges = returns.ranges
    return (returns.nearest < JUST_BEYOND * ranges) & (returns.farthest > FAR_OFF * ranges)


def _between_rings(scan: Scan, returns: Returns) -> np.ndarray:
    """Where an obstacle could fit between the rays."""
    return scan.has_rings & (scan.gap_angle * returns.ranges > COARSE)


def _same_rays(local: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """Which nodes were last seen by this sensor from this very place."""
    moved = length(local.viewpoints - seen.scan.origin)
    return (local.sensors == seen.sensor) & (moved < 0.002 * seen.of(local).ranges)


def _count_misses(
    local: LocalGraph,
    seen: ScanObservation,
    returns: Returns,
    facing: np.ndarray,
    same_rays: np.ndarray,
) -> None:
    """Against the sky no ray ends beyond a node. All that shows is that its own returns stop."""
    scan = seen.scan
    rows = np.flatnonzero(returns.open & (local.planes == 0) & ~local.stored)
    # It must be sure to have returned: it did from this very place, or it is well within range.
    ranges = returns.ranges[rows]
    in_range = (ranges > BLIND_ZONE) & (ranges < 0.8 * scan.ranges.max(initial=0)) & facing[rows]
    in_range &= ranges < 1.1 * length(local.viewpoints[rows] - local.positions[rows])
    rows = rows[(local.sensors[rows] == seen.sensor) & (in_range | same_rays[rows])]
    misses = np.zeros_like(local.misses)
    misses[rows] = local.misses[rows] + scan.in_sensor_frame
    local.misses = np.where(local.sensors == seen.sensor, misses, local.misses)


def false_edges(local: LocalGraph, seen: ScanObservation) -> np.ndarray:
    """Which edges are too long for their nodes, or have a middle that the sensor sees through."""
    edges, scan = local.edges, seen.scan
    lengths, learned = (
        edge_lengths(edges, local.positions),
        (local.last_seen == seen.time) & seen.of(local).adaptable,
    )
    in_view = np.logical_or(*at_ends(edges, learned))
    spacings, planes = at_ends(edges, local.spacings), at_ends(edges, local.planes)
    doomed = lengths > LONGEST_EDGE / 2 * (spacings[0] + spacings[1])
    # A short edge's middle is within the tolerance of its ends, and so is that of one on a plane.
    level = (planes[0] > 0) & (planes[0] == planes[1])
    rows = np.flatnonzero(in_view & ~level & (lengths > 1.8 * np.minimum(*spacings)))
    returns = scan.look_at(np.add(*at_ends(edges.take(rows, axis=0), local.positions)) / 2)
    doomed[rows] |= returns.seen_through(_tolerances(scan.noise.at(returns.ranges), lengths[rows]))
    return doomed & in_view


def outdated(local: LocalGraph, seen: ScanObservation, matches: Matches) -> np.ndarray:
    """Which nodes got no sample, and are at odds with what the scan shows instead."""
    sight, doomed = seen.of(local), np.zeros(len(local), bool)
    unseen = (seen.time - local.last_seen > GRACE) & ~local.stored & ~sight.seen_by_others
    rows = np.flatnonzero(unseen & seen.scan.rays_known)
    returns = seen.scan.look_at(local.positions.take(rows, axis=0))
    doomed[rows] = _superseded(local, seen, rows, returns) & sight.adaptable[rows]

    depths = returns.ranges - returns.farthest
    rows = rows[
        returns.surrounded & (depths > local.thicknesses[rows]) & (depths < 2 * LARGEST_JUMP)
    ]
    doomed[rows] |= _doubled(local, seen.scan, rows, matches.winners_towards(local.positions[rows]))
    return doomed


def _superseded(
    local: LocalGraph, seen: ScanObservation, rows: np.ndarray, returns: Returns
) -> np.ndarray:
    """Whether they are at a surface in plain view, or just under one.

    The surface has come nearer, or the pose is off, or they were born of noise.
    """
    ranges, spacings = returns.ranges, local.spacings[rows]
    cosines = seen.of(local).cosines(local.normals)[rows]
    depth = returns.nearest + np.maximum(2 * spacings, 0.04 * ranges)
    # Between a LiDAR's rings, or beside a silhouette, the returns differ too much to tell.
    plain = returns.surrounded & (np.maximum(ranges, returns.farthest) < depth)
    # But there one ray will do, for what a moving object has left in its wake.
    same_rays = _same_rays(local, seen)[rows]
    beyond = ranges + np.where(same_rays, 1, 3) * spacings
    passed = np.isfinite(returns.straight) & (returns.straight > beyond)
    passed |= plain & (ranges < returns.nearest)
    gone = (plain & ((cosines > FACING) | (cosines == 0))) | (passed & (local.planes[rows] == 0))
    sure = ((cosines > FACING) & (ranges > returns.nearest)) | same_rays
    return gone & (sure | ~_between_rings(seen.scan, returns))


def _doubled(local: LocalGraph, scan: Scan, rows: np.ndarray, in_front: np.ndarray) -> np.ndarray:
    """Whether they were seen through a place where a large plane now is: the pose has jumped."""
    positions = local.positions[rows]
    lines = local.viewpoints[rows] - positions
    planes = (
        local.local_planes[in_front] * ((in_front >= 0) & (local.planes[in_front] > 0))[:, None]
    )
    depths, along = planes[:, 3] - dot(positions, planes[:, :3]), dot(lines, planes[:, :3])
    crossed = (depths > local.thicknesses[rows]) & (depths < np.minimum(along, LARGEST_JUMP))
    shares = (depths[crossed] / along[crossed])[:, None]
    there = scan.look_at(positions[crossed] + shares * lines[crossed])
    margins = 2 * _tolerances(scan.noise.at(there.ranges), 0.3 * there.ranges)
    solid = (there.farthest < there.ranges + margins) & (there.nearest > there.ranges - margins)
    crossed[crossed] = there.surrounded & solid
    return crossed


def specks(
    local: LocalGraph, seen: ScanObservation, ownership: Ownership, edges: np.ndarray
) -> np.ndarray:
    """Nodes and islands in view on just a few pixels. `edges` are those that will remain."""
    parts = connected_parts(len(local), edges)
    islands = np.bincount(parts, ~_judged(local, seen)) == 0
    islands &= np.bincount(parts, ownership.point_counts) < SMALLEST_ISLAND * _full(seen.scan)
    return islands[parts] | flying_nodes(local, seen, ownership, EDGE_ON)


def flying_nodes(
    local: LocalGraph, seen: ScanObservation, ownership: Ownership, cosine: float
) -> np.ndarray:
    """Flying pixels fill no voxel, and span no surface but one whose incidence has this cosine."""
    points, samples, full = ownership.point_counts, ownership.sample_counts, _full(seen.scan)
    sparse = points < np.maximum(0.7 * full * samples, seen.scan.is_camera * MIN_SUPPORT)
    edge_on = (np.abs(seen.of(local).cosines(local.normals)) < cosine) & (local.planes == 0)
    return _judged(local, seen) & sparse & (edge_on | (points < np.minimum(full, 1.5 * samples)))


def _judged(local: LocalGraph, seen: ScanObservation) -> np.ndarray:
    return (local.last_seen == seen.time) & ~local.stored & seen.of(local).adaptable


def _full(scan: Scan) -> float:
    """A usual sample's points, less one: where each is one, as a LiDAR's are, a few are a thing."""
    return scan.counts.in_box / max(scan.counts.samples, 1) - 1


def _tolerances(noise: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    """How far before a surface a node may be: it stands for a patch that need not be flat."""
    return 0.005 + 2 * noise + 0.1 * spacings
