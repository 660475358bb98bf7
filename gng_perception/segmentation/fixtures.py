"""The parts that are no objects: a table's rim and legs, and glimpses of the floor."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import frame_around, length
from gng_perception.planes import Plane
from gng_perception.segmentation.planes import LEVEL
from gng_perception.segmentation.surfaces import Surfaces
from gng_perception.sensing.scan import Scan
from gng_perception.view import GraphView

# Metres: the most that a table's leg is wide, and that its rim hangs down.
LEG_WIDTH, RIM_DEPTH = 0.15, 0.15


def find_fixtures(
    graph: GraphView, parts: list[np.ndarray], surfaces: Surfaces, scan: Scan
) -> tuple[np.ndarray, np.ndarray]:
    """Which parts belong to a support, and which to a wall."""
    of_support, of_wall = np.zeros((2, len(parts)), bool)
    planes, up = surfaces.planes, surfaces.up
    if not parts or not planes.found:
        return of_support, of_wall
    rows, sizes = np.concatenate(parts), np.array([len(part) for part in parts])
    starts = np.cumsum(sizes) - sizes
    positions = graph.positions.take(rows, axis=0)
    spacings = (np.add.reduceat(graph.spacings[rows], starts) / sizes).repeat(sizes)
    beside = planes.local_planes.take(rows, axis=0)[:, :3]

    def share(flags: np.ndarray) -> np.ndarray:
        return np.add.reduceat(flags, starts, dtype=int) / sizes

    faces_up = share(graph.normals.take(rows, axis=0) @ up > LEVEL) > 0.7
    free_standing = share(beside @ up > LEVEL) == 0
    over_a_support, any_support = np.zeros(len(parts), bool), False
    for number, plane in planes.found.items():
        heights, is_support = plane.heights(positions), plane.normal @ up > LEVEL
        # What stands on a plane is before it. What meets it from behind is its own edge.
        behind = share(heights < 0.5 * spacings) > 0.9
        touches = share((beside @ plane.normal > 0.9999) & (heights > -3 * spacings)) > 0
        (of_support if is_support else of_wall)[behind & touches] = True
        if is_support:
            any_support = True
            over_a_support |= share(heights > 1.5 * spacings) > 0.1
            top = graph.positions.compress(planes.ids == number, axis=0)
            for index in np.flatnonzero(behind & ~touches & ~faces_up):
                of_support[index] |= _is_leg(graph, parts[index], top, plane, scan, up)
    of_support |= faces_up & free_standing & ~over_a_support & any_support
    return of_support, of_wall & ~of_support


def _is_leg(
    graph: GraphView,
    rows: np.ndarray,
    support: np.ndarray,
    plane: Plane,
    scan: Scan,
    up: np.ndarray,
) -> bool:
    """Whether a slim part rises under a support until that hides it."""
    positions, spacing = graph.positions[rows], graph.spacings[rows].mean()
    across = frame_around(up)[:, :2]
    top = positions[np.argmax(positions @ up)]
    return bool(
        np.ptp(positions @ across, axis=0).max() < LEG_WIDTH
        and length((support - top) @ across).min(initial=np.inf) < 4 * spacing
        and _vanishes_under(plane, top + 1.5 * spacing * up, scan)
    )


def _vanishes_under(plane: Plane, point: np.ndarray, scan: Scan) -> bool:
    """Whether the sensor, looking at the point, sees that plane or its rim."""
    returns = scan.look_at(point[None])
    share = min(returns.closest[0] / returns.ranges[0], 1)
    return bool(plane.heights(scan.origin + share * (point - scan.origin)) > -RIM_DEPTH)
