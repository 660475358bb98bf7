"""Fitting each node to its patch of the surface."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import with_neighbours
from gng_perception.geometry import dot, length, unit
from gng_perception.mapping import _patches
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.observation import Matches, Observation, on_planes, plane_thicknesses
from gng_perception.mapping.orientation import consistent_signs

# The share of the way to its samples' centroid that a node moves in a scan.
CENTROID_RATE = 0.5
# A node's spacing, in RMS distances of its samples.
SPACING_A_RADIUS = 2.15


def fit_patches(local: LocalGraph, seen: Observation, matches: Matches) -> np.ndarray:
    """Give each node in view its normal and spacing, and move it onto its patch.

    Return which nodes were moved onto a flat one.
    """
    scan, adaptable = seen.scan, seen.may_adapt(local)
    on_plane = on_planes(local, plane_thicknesses(local, seen))
    weights, to_centroid, radii, normals, spreads = _patches.fit(
        scan.points,
        scan.weights,
        matches.owners,
        local.edges,
        on_plane.view(np.uint8),
        local.local_planes,
        local.positions,
        local.normals,
        scan.plane_of_rays,
    )
    owning = weights > 0
    # Of nodes that are finer than this scan, only some get a sample.
    local.last_seen[owning | (with_neighbours(local.edges, owning) & ~seen.resolves(local))] = (
        seen.time
    )
    fitted = owning & adaptable

    to_sensor = scan.origin - local.positions
    ranges, facing = length(to_sensor), dot(normals, to_sensor)
    # Samples in a tuft have no normal, nor those along one of a LiDAR's rings. Noise spreads a ring
    # along its rays, into a plane that holds the sensor.
    flat = fitted & (spreads[:, 1] > np.maximum(0.2 * spreads[:, 2], 1.3 * spreads[:, 0]))
    flat &= (np.abs(facing) > 0.08 * ranges) | (spreads[:, 1] > 0.7 * spreads[:, 2])
    normals *= np.copysign(flat, facing)[:, None]
    if not scan.rays_known:
        normals *= consistent_signs(local.positions, normals, local.edges, scan.origin)[:, None]
    agreeing = ~flat | (dot(normals, local.normals) > 0)
    local.normals = unit(normals + local.normals * agreeing[:, None])

    # On a large plane, a ring of samples says how high the surface is, but not where it ends.
    lifts = dot(to_centroid, local.normals)[:, None] * local.normals
    ring = seen.undersamples(local) | (~flat & on_plane)
    rates = CENTROID_RATE * ~ring * bool(seen.parameters.steps_per_frame)
    local.move((lifts + rates[:, None] * (to_centroid - lifts)) * fitted[:, None])

    rows = np.flatnonzero(fitted)
    ranges, resolutions = ranges[rows], scan.resolution(ranges[rows])
    spacings = np.maximum(SPACING_A_RADIUS * radii[rows], 1.3 * scan.gap_angle * ranges)
    new = local.resolutions[rows] == 0
    local.spacings[rows] = np.where(
        new, spacings, np.minimum((spacings + local.spacings[rows]) / 2, 1.3 * spacings)
    )
    local.resolutions[rows] = np.where(
        new | (local.sensors[rows] != seen.sensor),
        resolutions,
        np.minimum(resolutions, local.resolutions[rows]),
    )
    local.thicknesses[rows] = seen.thicknesses(local, local.normals)[rows]
    local.viewpoints[rows], local.sensors[rows] = scan.origin, seen.sensor
    return flat & ~ring
