"""Telling floors from ceilings, which look alike in a cloud that has no viewpoints."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import length
from gng_perception.navigation.drivable import Drivable

# Wall nodes are counted within WALLS metres above and below a level surface. The surface is a
# ceiling if CEILING_RATIO times as many are below it as above.
WALLS, CEILING_RATIO = (0.3, 2.0), 3
# A map has no ground if its floors have less than this share of its ceilings' area.
LEAST_FLOOR = 0.2
# Metres: the heights that count as one floor.
STOREY = 0.5


def why_no_ground(drivable: Drivable) -> str:
    """Return a message if the map has almost no floor, and otherwise ''."""
    if not drivable.nodes.any():
        return "the graph has no ground to drive on; its frame's z must point up"
    heights, areas = drivable.triangles[:, 0, 2], drivable.square_metres
    overhead = _are_ceilings(drivable, heights)
    floor, ceiling = areas[~overhead].sum(), areas[overhead].sum()
    if floor >= LEAST_FLOOR * ceiling:
        return ''
    return (
        'the map has next to no ground: the level surface at z = '
        f'{np.median(heights[overhead]):.1f} m has the walls under it, so it is a ceiling, and the '
        f'floor is only {floor / ceiling:.0%} as large. Map again, with the sensor tilted down'
    )


def largest_floor(drivable: Drivable) -> np.ndarray:
    """Return a point near the middle of the largest floor, or of the map if it has no floor."""
    points = drivable.triangles.mean(axis=1)
    floor = ~_are_ceilings(drivable, points[:, 2])
    if floor.any():
        points, areas = points[floor], drivable.square_metres[floor]
        storeys = _between(points[:, 2], areas, points[:, 2], -STOREY / 2, STOREY / 2)
        points = points[np.abs(points[:, 2] - points[storeys.argmax(), 2]) < STOREY / 2]
    else:
        points = drivable.centres if len(drivable.centres) else np.zeros((1, 3))
    return points[length(points - np.median(points, axis=0)).argmin()]


def _are_ceilings(drivable: Drivable, heights: np.ndarray) -> np.ndarray:
    """Mask of the heights at which a level surface would be a ceiling."""
    upright = ~drivable.nodes & (np.abs(drivable.normals[:, 2]) < 0.5)
    walls, (near, far) = (drivable.centres[upright, 2], np.ones(upright.sum())), WALLS
    below, above = _between(*walls, heights, -far, -near), _between(*walls, heights, near, far)
    return below > CEILING_RATIO * above


def _between(
    heights: np.ndarray, areas: np.ndarray, levels: np.ndarray, low: float, high: float
) -> np.ndarray:
    """For each level, the sum of the areas that are from `low` to `high` over it."""
    order = np.argsort(heights)
    totals = np.append(0, np.cumsum(areas[order]))
    first, last = (np.searchsorted(heights[order], levels + offset) for offset in (low, high))
    return totals[last] - totals[first]
