"""Where on a terrain a route starts and ends."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.geometry import length
from gng_perception.navigation import _search
from gng_perception.navigation.area import Area

# Metres that a route may end short of a goal where the robot does not fit.
TOLERANCE = 0.25
# Metres: how far a start or a goal may be above its ground, and below it.
ABOVE, BELOW = 1.2, 0.3


class Failure(IntEnum):
    """Why there is no route. The values are the error codes of Nav2's ComputePathToPose."""

    UNKNOWN = 200
    NO_TRANSFORM = 202
    START_UNSEEN = 203
    GOAL_UNSEEN = 204
    START_OCCUPIED = 205
    GOAL_OCCUPIED = 206
    STALE = 207
    NO_PATH = 208


class NoRoute(ValueError):
    """There is no route. The message says why, and `failure` is Nav2's error code."""

    def __init__(self, text: str, failure: Failure = Failure.NO_PATH) -> None:
        super().__init__(text)
        self.failure = failure


def as_point(name: str, value: ArrayLike, sizes: tuple[int, ...]) -> np.ndarray:
    point = np.asarray(value, float)
    if point.ndim != 1 or len(point) not in sizes or not (np.abs(point) < 1e12).all():
        raise ValueError(f'the {name} must be a finite x, y and z, not {value!r}')
    return point


def ground_cell(area: Area, point: np.ndarray) -> int:
    """Return the ground cell under a point, or -1."""
    # The search widens downward only, since a frame on a robot is above its ground.
    for depth in 0, (ABOVE - BELOW) / 2:
        if (cell := area.cells_at(point[None] - (0, 0, depth), BELOW + depth)[0]) >= 0:
            break
    return int(cell)


def start_cell(area: Area, start: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the route's first open cell, and the start projected onto the ground."""
    if (cell := ground_cell(area, start)) < 0:
        raise NoRoute(
            f'no drivable ground has been seen at the start, {_text(start)}', Failure.START_UNSEEN
        )
    start = np.append(start[:2], area.to_world(area.places[cell])[2])
    if np.isinf(area.costs[cell]) and (cell := _escape_cell(area, cell)) < 0:
        raise NoRoute(
            f'the robot does not fit at the start, {_text(start)}, and has no way out',
            Failure.START_OCCUPIED,
        )
    return cell, start


def goal_cell(
    area: Area, goal: np.ndarray, height: float, tolerance: float
) -> tuple[int, np.ndarray]:
    """The last cell of the route, and its last point."""
    if len(goal) == 3:
        cell = ground_cell(area, goal)
    else:
        cell = area.cells_at(np.append(goal, height)[None], np.inf)[0]
    if cell < 0:
        raise NoRoute(
            f'no drivable ground has been seen at the goal, {_text(goal)}', Failure.GOAL_UNSEEN
        )
    if np.isfinite(area.costs[cell]) and not area.tight[cell]:
        return cell, np.append(goal[:2], height)
    cells = area.around(cell, int(min(2 * tolerance / area.resolution + 3, 1000)) ** 2)
    points = area.to_world(area.places[cells])
    points[0, :2] = goal[:2]
    misses = length(points[:, :2] - goal[:2])
    fitting = np.isfinite(area.costs[cells]) & (misses <= tolerance)
    if not fitting.any():
        raise NoRoute(
            f'the robot does not fit at the goal, {_text(goal)}: it is in or beside an obstacle, '
            'an edge or unseen ground',
            Failure.GOAL_OCCUPIED,
        )
    best = np.lexsort((misses, area.tight[cells], ~fitting))[0]
    return cells[best], points[best]


def _escape_cell(area: Area, cell: int) -> int:
    """Return an open cell to escape to from a cell where the robot does not fit, or -1.

    The straight line to it must come no nearer to a hazard than the robot already is.
    """
    reach = 2 * area.robot.robot_radius / area.resolution + 3
    cells = area.around(cell, int(2 * reach**2))
    cells = cells[np.isfinite(area.costs[cells])]
    nearer = area.blocked | (area.clearances < area.clearances[cell] - 0.5)
    arrays = area.places, area.links, np.where(nearer, np.inf, 1)
    # The largest open area first, since a small one may lead nowhere.
    areas = area.regions.areas[area.regions.of_cells[cells]]
    for end in cells[np.argsort(-areas, kind='stable')]:
        line = np.ascontiguousarray(area.places[[cell, end], :2])
        if _search.follow(*arrays, cell, line)[-1] == end:
            return int(end)
    return -1


def _text(point: np.ndarray) -> str:
    return '(' + ', '.join(f'{value:.2f}' for value in point) + ')'
