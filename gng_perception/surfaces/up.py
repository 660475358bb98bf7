"""Which way is up."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import at_ends
from gng_perception.geometry import unit
from gng_perception.geometry.planes import LEVEL
from gng_perception.mapping.view import GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.sensing.viewpoint import is_optical
from gng_perception.surfaces.planes import Planes, plane_numbers

# The sine of the most that a wall may lean.
PLUMB = np.sin(np.radians(20))
Z = np.array([0.0, 0, 1])


def find_up(graph: GraphView, planes: Planes, scan: Scan, before: np.ndarray | None) -> np.ndarray:
    """Return up: z in a fixed frame, unless the planes deny it; else the supports' normal."""
    normals = np.array([plane.normal for plane in planes.found.values()]).reshape(-1, 3)
    if scan.image.planar:
        return scan.plane_of_rays * (-1 if scan.plane_of_rays[2] < 0 else 1)
    level, upright = normals[:, 2] > LEVEL, np.abs(normals[:, 2]) < PLUMB
    if (scan.has_pose and (level | upright).any()) or (not scan.in_sensor_frame and level.any()):
        return Z
    assumed, spinning = _assumed_up(scan)
    if not len(normals):
        return assumed

    numbers = plane_numbers(planes.ids, planes.found)
    # In units of the noise: a far, rough floor says less than the table does.
    areas = (graph.spacings / np.maximum(graph.thicknesses, 1e-4)) ** 2
    sizes = np.bincount(numbers, areas, len(normals) + 1)[1:]
    first, second = at_ends(graph.edges, numbers)
    touching = (first + second)[(first == 0) != (second == 0)]
    contacts = np.bincount(touching, minlength=len(normals) + 1)[1:]
    heights = np.array([plane.heights(scan.origin) for plane in planes.found.values()])

    # No floor may be in view, so a ceiling's far side is a candidate, and so is a LiDAR's axis.
    candidates = np.vstack([normals, -normals, *([Z, -Z] if spinning else [])])
    cosines = candidates @ normals.T
    parallel, square = cosines > LEVEL, (np.abs(cosines) > LEVEL) | (np.abs(cosines) < PLUMB)
    tilts = candidates @ assumed
    if spinning:  # it is far more often inverted than on its side
        tilts = 2 * np.abs(tilts) + 0.15 * tilts - 0.2 * (np.abs(cosines).max(axis=1) < 0.999)
    standing = 3.5 * np.exp(-heights / 1.5) * contacts / (contacts.sum() + 30)
    scores = (
        parallel @ standing  # things stand on supports, and the sensor is not far over them
        + 0.4 * (parallel.sum(axis=1) > 1)  # which come in storeys
        + 0.5 * square @ sizes / max(sizes.sum(), 1e-9)  # and to which walls are square
        + 1.0 * tilts  # and sensors are seldom upside down
        + 0.2 * (0 if before is None else candidates @ before > LEVEL)
    )
    best = scores.argmax()
    return unit((sizes * parallel[best]) @ normals + 1e-9 * candidates[best])


def _assumed_up(scan: Scan) -> tuple[np.ndarray, bool]:
    """Where up is for a sensor that is mounted as usual, and whether it is a spinning LiDAR."""
    if scan.has_pose or not len(scan.points):
        return Z, False
    rays = unit(scan.points[:: 1 + len(scan.points) // 100] - scan.origin)
    across_x, across_y, along_z = (rays**2).mean(axis=0)
    if min(across_x, across_y) > max(0.6 * along_z, 0.15):
        return Z, True
    return np.array([0.0, -1, 0]) if is_optical(rays) else Z, False
