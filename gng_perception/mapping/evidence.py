"""Whether each node exists: one log-odds number, which returns raise and rays through it lower."""

from __future__ import annotations

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edges_among
from gng_perception.geometry import dot, length
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Ownership
from gng_perception.mapping.nodes import CERTAIN, Nodes
from gng_perception.mapping.observation import EDGE_ON, FACING, ScanObservation
from gng_perception.mapping.view import COARSE
from gng_perception.sensing.scan import RayTest, Scan

# Log-odds. A node is part of the map above 0, and is removed below the first of these. Below the
# second it is unconfirmed, and loses the third in each scan that does not see it.
DISPROVED, CONFIRMED, FADING = -1.0, 0.5, 0.4
# Log-odds: for a scan's returns on a node; for each ray through its patch, and at most; for a ray
# through a node of unknown shape; and for an expected return that did not come.
HIT, MISS, MOST_MISS, THIN_MISS, NO_RETURN = 1.7, 1.2, 4.5, 0.5, 1.2
# A new piece of fewer points than this many voxels hold is speckle, and gets its share of a hit.
SPECKLE = 6
# Metres. Nearer than this, a thing that gives no return may be inside the sensor's minimum range.
BLIND_ZONE = 1.0


def weigh_misses(local: LocalGraph, seen: ScanObservation) -> None:
    """Lower the log-odds of the nodes that the scan sees through, and remove the disproved."""
    if not (seen.scan.rays_known and len(local)):
        return
    misses, rays = _misses(local, seen.scan)
    misses[_silent(local, seen, rays)] = NO_RETURN
    local.log_odds -= misses
    local.remove(local.log_odds < DISPROVED)


def weigh_hits(
    local: LocalGraph, seen: ScanObservation, ownership: Ownership, previous: Scan | None
) -> None:
    """Raise the log-odds of the nodes that got returns, and let the unconfirmed others fade.

    A node that is born where the `previous` scan saw free space is rain, or on something that
    moves. It starts unconfirmed, so neither leaves a trail, even where no ray passes again.
    """
    hit = (local.last_seen == seen.time) & ~flying_nodes(local, seen, ownership, EDGE_ON)
    unconfirmed = local.log_odds < CONFIRMED
    edges = edges_among(local.edges, hit & unconfirmed)
    pieces = connected_parts(len(local), edges.compress(np.equal(*at_ends(edges, local.planes)), 0))
    points = ownership.point_counts
    support = np.minimum(np.bincount(pieces, points)[pieces], 2 * points)
    solid = np.minimum(support / (SPECKLE * max(seen.scan.points_per_voxel - 1, 1)), 1)
    solid[~unconfirmed] = 1
    fading = unconfirmed & ~hit & ~seen.of(local).seen_by_others
    local.log_odds = np.minimum(local.log_odds + HIT * solid * hit - FADING * fading, CERTAIN)
    if previous is not None and len(born := np.flatnonzero(local.first_seen == seen.time)):
        local.log_odds[born] -= MISS * (_misses(local.take(born), previous)[0] > 0)


def _misses(nodes: Nodes, scan: Scan) -> tuple[np.ndarray, RayTest]:
    """The log-odds that each node loses, by how many rays must have passed through it."""
    to_sensor = scan.origin - nodes.positions
    ranges = length(to_sensor) + 1e-9
    cosines = dot(to_sensor, nodes.normals) / ranges
    rays = scan.ray_test(nodes.positions, np.where(nodes.planes > 0, cosines, 1), nodes.spacings)
    gaps = scan.gap_angle * ranges
    # A thin thing may fit between the rays, unless they are about as dense as those that found it.
    density = np.minimum(nodes.resolutions / gaps, 1) ** 2
    pierced = np.isfinite(rays.straight)
    sure = (gaps < COARSE) | (not scan.has_rings) | ((cosines > FACING) & (density > 0.75))
    misses = np.where(sure, MOST_MISS * density**2, THIN_MISS * pierced * density)
    return misses * rays.through, rays


def _silent(local: LocalGraph, seen: ScanObservation, rays: RayTest) -> np.ndarray:
    """Rows of the nodes that should have returned, where nothing did, as against the sky."""
    scan = seen.scan
    rows = np.flatnonzero(rays.open & (local.planes == 0) & (local.sensors == seen.sensor))
    ranges, viewpoints = rays.ranges[rows], local.viewpoints[rows]
    expected = (ranges > BLIND_ZONE) & (ranges < 0.8 * scan.ranges.max(initial=0))
    expected &= ranges < 1.1 * length(viewpoints - local.positions[rows])
    expected &= dot(scan.origin - local.positions[rows], local.normals[rows]) > FACING * ranges
    same_place = length(viewpoints - scan.origin) < 0.002 * ranges
    return rows[(expected | same_place) & scan.in_sensor_frame]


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
