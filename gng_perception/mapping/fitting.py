"""Fitting each node to its patch of the surface."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import at_ends, edges_among, with_neighbours
from gng_perception.geometry import dot, unit
from gng_perception.mapping import _patches
from gng_perception.mapping.covering import MIN_SUPPORT
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Ownership
from gng_perception.mapping.nodes import MOST_WEIGHT
from gng_perception.mapping.observation import EDGE_ON, ScanObservation
from gng_perception.mapping.orientation import consistent_signs
from gng_perception.mapping.view import TERRAIN
from gng_perception.sensing.noise import plane_thickness

# The most of the way to its samples' centroid that a node moves along its surface in a scan.
CENTROID_RATE = 0.5
# A node's spacing, in RMS distances of its samples.
SPACING_A_RADIUS = 2.15
# What the nodes within this many edges have in common is the scan's error, not their own. It fades
# where less than this share of them is seen.
COMMON_EDGES, LEAST_COVERAGE = 4, 0.25
# Ground resolved more coarsely than this many metres takes this share of that. More bends it.
FINE, GROUND_RATE = 0.02, 0.45
# The share of a node's step, and of its colour, that each scan replaces.
STEP_RATE, COLOUR_RATE = 0.3, 0.5
# The most weight that other nodes keep once the sensor has moved, as its pose errs anew. More
# lags behind each view, and less keeps more of its noise.
MOVED_WEIGHT = 0.35


def fit_patches(local: LocalGraph, seen: ScanObservation, ownership: Ownership) -> np.ndarray:
    """Give each node in view its normal and spacing, and move it onto its patch.

    Return which nodes' patches are flat, and sampled all over.
    """
    scan, sight = seen.scan, seen.of(local)
    weights, on_plane, to_centroid, radii, normals, spreads = _patches.fit(
        scan.points,
        scan.weights,
        ownership.owners,
        ownership.on_plane.view(np.uint8),
        local.edges,
        local.local_planes,
        local.positions,
        local.normals,
        scan.plane_of_rays,
    )
    # A few points off its plane, as of rain in the blind zone, say nothing of a node on one.
    owning = weights >= np.where((local.planes > 0) & ~on_plane, MIN_SUPPORT, 1)
    # Of nodes that are finer than this scan, only some get a sample.
    local.last_seen[
        owning | (with_neighbours(local.edges, owning) & ~sight.resolved & (local.log_odds > 0))
    ] = seen.time
    fitted, facing = owning & sight.adaptable, sight.cosines(normals)

    # Samples in a tuft have no normal, nor those along one of a LiDAR's rings. Noise spreads a ring
    # along its rays, into a plane that holds the sensor.
    flat = fitted & (spreads[:, 1] > np.maximum(0.2 * spreads[:, 2], 1.3 * spreads[:, 0]))
    if scan.rays_known or scan.has_rings:
        flat &= (np.abs(facing) > EDGE_ON) | (spreads[:, 1] > 0.7 * spreads[:, 2])
    normals *= np.copysign(flat, facing)[:, None]
    if not scan.rays_known:
        # Under an overhang, such as a ball's, an edge to the table looks like a convex corner.
        edges = local.edges[np.equal(*at_ends(local.edges, local.planes > 0))]
        normals *= consistent_signs(local.positions, normals, edges, scan.origin)[:, None]
    agreeing = ~flat | (dot(normals, local.normals) > 0)
    normals = unit(normals + local.normals * agreeing[:, None])

    # On a large plane, a ring of samples says how high the surface is, but not how it is tilted or
    # where it ends. Nor does a patch that the edge of the view cuts: it would push the node along.
    ring = sight.undersamples(local) | (~flat & on_plane)
    rows = np.flatnonzero(ring & fitted & (local.planes > 0))
    normals[rows] = local.local_planes[rows, :3]
    local.normals, ring = normals, ring | with_neighbours(local.edges, ~owning)
    _weigh_steps(local, local.positions + to_centroid, fitted & on_plane)
    lifts, rates = _weigh_heights(local, seen, dot(to_centroid, normals), weights * owning)
    rates = (
        np.minimum(2 * rates, CENTROID_RATE)
        * (fitted & ~ring)
        * bool(seen.parameters.steps_per_frame)
    )
    lifts -= rates * dot(to_centroid, normals)
    local.positions = local.positions + lifts[:, None] * normals + rates[:, None] * to_centroid

    spacings = np.maximum(SPACING_A_RADIUS * radii, 1.3 * scan.gap_angle * sight.ranges)
    # A stray sample far away would widen the patch, and so its reach for more of them.
    spacings = np.minimum(spacings, seen.cover_radii(sight.ranges, sight.noise, True))
    new = local.resolutions == 0
    smoothed = np.minimum((spacings + local.spacings) / 2, np.where(ring, np.inf, 1.3 * spacings))
    best = np.where(new | (local.sensors != seen.sensor), np.inf, local.resolutions)
    for column, values in (
        (local.spacings, np.where(new, spacings, smoothed)),
        (local.resolutions, np.minimum(sight.resolutions, best)),
        (local.thicknesses, plane_thickness(sight.ranges, sight.noise, sight.cosines(normals))),
        (local.sensors, seen.sensor),
    ):
        np.copyto(column, values, 'unsafe', fitted)
    local.viewpoints[fitted] = scan.origin
    if scan.colours is not None:
        _patches.paint(scan.colours, ownership.owners, local.colours, COLOUR_RATE)
    return flat & ~ring


def _weigh_steps(local: LocalGraph, centroids: np.ndarray, seen: np.ndarray) -> None:
    """Measure within this scan how far the ground steps around each node, and average that.

    A scan that misses a neighbour may miss the step, so it can only raise the figure.
    """
    edges = edges_among(local.edges, local.ground)
    steps, near, unseen = _patches.steps(centroids, edges, local.local_planes, seen.view(np.uint8))
    whole = (near >= 3) & (unseen == 0) & (local.planes > TERRAIN)
    rows = np.flatnonzero(seen & local.ground & (whole | (steps > local.steps)))
    before = np.where(np.isinf(local.steps[rows]), steps[rows], local.steps[rows])
    local.steps[rows] = before + STEP_RATE * (steps[rows] - before)


def _weigh_heights(
    local: LocalGraph, seen: ScanObservation, heights: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each node moves along its normal, and its learning rate.

    `heights` are those of the nodes' samples over them, which are of so many `points`.
    Two scans may disagree by more than a kerb is high, but the samples of one do not. So only a
    node's difference from its neighbours enters its weighted mean. What they have in common moves
    them all, the unseen ones too, and so no seam forms where a scan ends.
    """
    sight, owning = seen.of(local), points > 0
    # A scan that is learned in several rounds counts once.
    known = owning & (local.weights > 0) & ~local.new
    ratios = np.where(known, local.resolutions / sight.resolutions, 1) ** 2  # of the variances
    weights = np.minimum(ratios, 1) * owning * sight.adaptable
    clipped = np.clip(heights, -local.thicknesses, local.thicknesses) * known
    table = np.column_stack([known, clipped, weights * clipped])
    coverage, common, shift = _patches.smoothed(table, local.edges, local.normals, COMMON_EDGES).T
    coverage = np.maximum(coverage, LEAST_COVERAGE)
    own = heights - common / coverage

    # A node that is far from its samples has moved, and starts a new mean. One on a plane has not.
    free, bounded = local.planes == 0, np.clip(own, -local.thicknesses, local.thicknesses)
    moved = free & (own != bounded) & (points > 1)
    # A new one takes its patch's height, unless it is on a plane that is finely resolved.
    own = np.where(moved | (~known & (free | (sight.resolutions > FINE))), own, bounded)
    earlier = local.weights / np.maximum(ratios, 1) * (known & ~moved)
    steady = local.ground & (local.resolutions > FINE)
    if seen.has_moved:
        earlier = np.where(steady, earlier, np.minimum(earlier, MOVED_WEIGHT))
    rates = weights / np.maximum(earlier + weights, 1e-9)
    np.copyto(local.weights, np.minimum(earlier + weights, MOST_WEIGHT), 'unsafe', weights > 0)
    return rates * own + np.where(steady, GROUND_RATE, 1) * shift / coverage, rates
