"""Removing the nodes and edges that a scan shows to be gone."""

from __future__ import annotations

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edges_among
from gng_perception.geometry import dot, length
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.observation import Matches, Observation
from gng_perception.sensing.scan import Returns, Scan

# Nodes with nothing behind them go with the connected ghosts, if those are this share of them all.
GHOST_SHARE = 0.1
# Scans in a row without a return anywhere near a node, before it goes.
MISSES = 3
# Metres. Nearer than this, a thing may only have come into the sensor's blind zone.
BLIND_ZONE = 1.0
# Metres: the largest jump in the sensor's pose whose doubled walls are removed.
LARGEST_JUMP = 1.5
# In spacings.
LONGEST_EDGE = 2.6
# Seconds. By chance alone, a small node goes without a sample for a frame.
GRACE = 0.05
# An island in view on fewer samples than this is dust, or flying pixels.
SMALLEST_ISLAND = 6


def clear_free_space(local: LocalGraph, seen: Observation) -> None:
    """Remove the nodes that the sensor sees through, and with them the rest of what has left."""
    scan = seen.scan
    if not scan.rays_known or not len(local):
        return
    returns, resolved = scan.look_at(local.positions), seen.resolves(local)
    tolerances = _tolerances(scan, returns, local.spacings)
    facing = dot(local.normals, scan.origin - local.positions) > 0.3 * returns.ranges
    # A small thing may fit between the rays of a coarse sensor, so there one must pass through it.
    pierced = (
        np.isfinite(returns.straight)
        & facing
        & (scan.sample_angle * returns.ranges < 2 * local.spacings)
    )
    _count_misses(local, seen, returns, facing)
    ghosts = (returns.seen_through(tolerances) & (resolved | pierced)) | (local.misses >= MISSES)
    if ghosts.any():
        # With no return behind a node, remove it when its neighbours were seen through.
        doubtful = ghosts | ((returns.closest > returns.ranges + tolerances) & (local.planes == 0))
        parts = connected_parts(len(local), edges_among(local.edges, doubtful))
        evidence = ghosts * np.where(resolved, 1, scan.gap_angle / scan.sample_angle)
        ghosts |= (np.bincount(parts, evidence) > GHOST_SHARE * np.bincount(parts))[parts]
    local.remove(ghosts | _behind_new_planes(local, scan, returns))


def _count_misses(
    local: LocalGraph, seen: Observation, returns: Returns, facing: np.ndarray
) -> None:
    """Against the sky no ray ends beyond a node. All that shows is that its own returns stop."""
    scan = seen.scan
    rows = np.flatnonzero(returns.open & (local.planes == 0) & ~local.stored)
    # It must be sure to have returned: it did from this very place, or it is well within range.
    moved = length(local.viewpoints[rows] - scan.origin)
    ranges = returns.ranges[rows]
    in_range = (ranges > BLIND_ZONE) & (ranges < 0.8 * scan.ranges.max(initial=0)) & facing[rows]
    in_range &= ranges < 1.1 * length(local.viewpoints[rows] - local.positions[rows])
    rows = rows[(local.sensors[rows] == seen.sensor) & (in_range | (moved < 0.002 * ranges))]
    misses = np.zeros_like(local.misses)
    misses[rows] = local.misses[rows] + scan.in_sensor_frame
    local.misses = np.where(local.sensors == seen.sensor, misses, local.misses)


def _behind_new_planes(local: LocalGraph, scan: Scan, returns: Returns) -> np.ndarray:
    """Which nodes were seen through a place where a large plane now is: the pose has jumped."""
    depths = returns.ranges - returns.farthest
    hidden = returns.surrounded & (depths > local.thicknesses) & (depths < 2 * LARGEST_JUMP)
    rows, doubled = np.flatnonzero(hidden & ~local.stored), np.zeros(len(local), bool)
    if len(rows) and len(local) > 1:
        positions = local.positions[rows]
        lines = local.viewpoints[rows] - positions
        shares = (returns.farthest / returns.ranges)[rows, None]
        in_front = local.nearest_two(scan.origin + shares * (positions - scan.origin), LARGEST_JUMP)
        planes = local.local_planes[in_front[:, 0]] * (local.planes[in_front[:, :1]] > 0)
        depths = planes[:, 3] - dot(positions, planes[:, :3])
        along = dot(lines, planes[:, :3])
        crossed = (depths > local.thicknesses[rows]) & (depths < np.minimum(along, LARGEST_JUMP))
        crossings = (
            positions[crossed] + lines[crossed] * (depths[crossed] / along[crossed])[:, None]
        )
        there = scan.look_at(crossings)
        margins = _tolerances(scan, there, 0.0) + 0.03 * there.ranges
        solid = there.surrounded & (there.farthest < there.ranges + 2 * margins)
        doubled[rows[crossed]] = solid & (there.nearest > there.ranges - 2 * margins)
    return doubled


def cut_false_edges(local: LocalGraph, seen: Observation) -> None:
    """Cut the edges that are too long for their nodes, or whose middle the sensor sees through."""
    edges, lengths, scan = local.edges, local.edge_lengths, seen.scan
    learned = (local.last_seen == seen.time) & seen.may_adapt(local)
    in_view = np.logical_or(*at_ends(edges, learned))
    spacings, planes = at_ends(edges, local.spacings), at_ends(edges, local.planes)
    doomed = lengths > LONGEST_EDGE / 2 * (spacings[0] + spacings[1])
    # A short edge's middle is within the tolerance of its ends, and so is that of one on a plane.
    level = (planes[0] > 0) & (planes[0] == planes[1])
    rows = np.flatnonzero(in_view & ~level & (lengths > 1.5 * np.minimum(*spacings)))
    returns = scan.look_at(np.add(*at_ends(edges.take(rows, axis=0), local.positions)) / 2)
    doomed[rows] |= returns.seen_through(_tolerances(scan, returns, lengths[rows]))
    local.cut(edges.compress(doomed & in_view, axis=0))


def superseded(local: LocalGraph, seen: Observation) -> np.ndarray:
    """Which nodes got no sample, though they are at a surface in plain view or just under one.

    The surface has come nearer, or the pose is off, or they were born of noise.
    """
    scan = seen.scan
    unseen = (seen.time - local.last_seen > GRACE) & ~local.stored & seen.may_adapt(local)
    rows = np.flatnonzero(unseen & ~seen.seen_by_others(local) & scan.rays_known)
    positions, spacings = local.positions.take(rows, axis=0), local.spacings[rows]
    returns, normals = scan.look_at(positions), local.normals.take(rows, axis=0)
    ranges = returns.ranges
    facing = (dot(normals, scan.origin - positions) > 0.3 * ranges) | ~normals.any(axis=1)
    depth = returns.nearest + np.maximum(2 * spacings, 0.04 * ranges)
    # Between a LiDAR's rings, or beside a silhouette, the returns differ too much to tell.
    plain = returns.surrounded & (np.maximum(ranges, returns.farthest) < depth)
    # But there one ray will do, for what a moving object has left in its wake.
    passed = np.isfinite(returns.straight) & (returns.straight > ranges + 3 * spacings)
    doomed = np.zeros(len(local), bool)
    passed |= plain & (ranges < returns.nearest)
    doomed[rows] = (plain & facing) | (passed & (local.planes[rows] == 0))
    return doomed


def specks(local: LocalGraph, seen: Observation, matches: Matches, edges: np.ndarray) -> np.ndarray:
    """Nodes and islands in view on just a few pixels. `edges` are those that will remain."""
    counts, parts = seen.scan.counts, connected_parts(len(local), edges)
    points = np.bincount(matches.owners + 1, seen.scan.weights, len(local) + 1)[1:]
    samples = np.bincount(matches.owners + 1, minlength=len(local) + 1)[1:]
    in_view = (local.last_seen == seen.time) & ~local.stored & seen.may_adapt(local)
    # Where each sample is one point, as a LiDAR's are, even a few are a thing.
    full = counts.in_box / max(counts.samples, 1) - 1
    islands = (np.bincount(parts, ~in_view) == 0) & (
        np.bincount(parts, points) < SMALLEST_ISLAND * full
    )
    # Flying pixels lie along an edge in the image, so they span no surface and fill no voxel.
    sparse = points < 0.7 * full * samples
    thin = sparse & (
        (dot(local.normals, local.normals) == 0) | (points < np.minimum(full, 1.5 * samples))
    )
    return islands[parts] | (in_view & thin)


def _tolerances(scan: Scan, returns: Returns, spacings: np.ndarray | float) -> np.ndarray:
    """How far before a surface a node may be: it stands for a patch that need not be flat."""
    return 0.005 + 2 * scan.noise.at(returns.ranges) + 0.1 * spacings
