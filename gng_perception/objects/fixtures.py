"""The parts that are no objects: a table's rim and legs, a wall's edge, glimpses of the floor."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import frame_around, length, unit
from gng_perception.geometry.boxes import group_bounds
from gng_perception.geometry.planes import LEVEL, Plane
from gng_perception.mapping.view import GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.finder import Surfaces

# Metres: the most that a table's leg is wide, and that its rim hangs down.
LEG_WIDTH, RIM_DEPTH = 0.15, 0.15
# Metres. A level sheet that is this far from every support, and leaves the view, is a table.
LOWEST_TABLE = 0.25


def find_fixtures(
    graph: GraphView, numbers: np.ndarray, surfaces: Surfaces, scan: Scan
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the nodes whose parts belong to a support, and to a wall. Parts count from 1."""
    of_support, of_wall = np.zeros((2, numbers.max(initial=0) + 1), bool)
    planes, up, rows = surfaces.planes, surfaces.up, np.flatnonzero(numbers)
    if not len(rows):
        return numbers > 0, numbers > 0
    parts, positions = numbers[rows], graph.positions.take(rows, axis=0)
    sizes = np.maximum(np.bincount(parts, minlength=len(of_wall)), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(parts, values, len(sizes)) / sizes

    spacings, beside = (
        mean(graph.spacings[rows])[parts],
        surfaces.local_planes.take(rows, axis=0)[:, :3],
    )
    corners = group_bounds(positions @ frame_around(up), parts, len(sizes) - 1)
    extents = np.vstack([np.zeros(3), corners[:, 1] - corners[:, 0]])
    widths = np.hypot(extents[:, 0], extents[:, 1])
    faces_up = mean(graph.normals.take(rows, axis=0) @ up > LEVEL) > 0.7
    resolved = mean(graph.resolutions[rows]) < RIM_DEPTH
    (over_a_support, near_a_support), any_support = np.zeros((2, len(sizes)), bool), False
    for number, plane in planes.found.items():
        is_support, adjacent = plane.normal @ up > LEVEL, beside @ plane.normal > 0.9999
        if not (is_support or adjacent.any()):
            continue
        # An object on a plane is in front of it. A part that meets it from behind is its edge.
        heights = plane.heights(positions)
        behind = mean(heights < 0.5 * spacings) > 0.9
        touches = np.bincount(parts[adjacent & (heights > -3 * spacings)], None, len(sizes)) > 0
        behind &= ~is_support | resolved
        (of_support if is_support else of_wall)[behind & touches] = True
        if is_support:
            any_support = True
            over_a_support |= mean(heights > 1.5 * spacings) > 0.1
            near_a_support |= mean(np.abs(heights) < LOWEST_TABLE) > 0
            for part in np.flatnonzero(
                behind & ~of_support & ~faces_up & (widths < 1.5 * LEG_WIDTH)
            ):
                top = graph.positions.compress(planes.ids == number, axis=0)
                of_support[part] = _is_leg(graph, rows[parts == part], top, plane, scan, up)
    of_support |= faces_up & (mean(beside @ up > LEVEL) == 0) & ~over_a_support & any_support
    aloft = faces_up & resolved & any_support & ~near_a_support & (extents[:, 2] < RIM_DEPTH / 2)
    for part in np.flatnonzero(aloft & (widths > 1.5 * LEG_WIDTH)):
        of_support[part] |= _leaves_the_view(graph, rows[parts == part], scan)
    of_support[0] = False
    return of_support[numbers], (of_wall & ~of_support)[numbers]


def _leaves_the_view(graph: GraphView, rows: np.ndarray, scan: Scan) -> bool:
    """Whether there are no returns just beyond some of a part, as for the corner of a table."""
    positions = graph.positions[rows]
    beyond = positions + 3 * graph.spacings[rows, None] * unit(positions - positions.mean(axis=0))
    return bool(np.isinf(scan.ray_test(beyond).closest).sum() > 1)


def _is_leg(
    graph: GraphView,
    rows: np.ndarray,
    support: np.ndarray,
    plane: Plane,
    scan: Scan,
    up: np.ndarray,
) -> bool:
    """Whether a slim part rises to a support, with no free space to be seen on the way."""
    positions, spacing = graph.positions[rows], graph.spacings[rows].mean()
    top = positions[np.argmax(positions @ up)]
    aside = length((support - top) @ frame_around(up)[:, :2]).min(initial=np.inf)
    way_up = scan.ray_test(top - np.linspace(0, 1, 12)[1:-1, None] * plane.heights(top) * up)
    return bool(aside < 4 * spacing and (way_up.closest < way_up.ranges + 2 * spacing).all())
