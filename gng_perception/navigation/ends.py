"""Where on a terrain a route starts and ends."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.geometry import dot, length
from gng_perception.navigation import _search
from gng_perception.navigation.terrain import Terrain

# Metres that a route may end short of a goal where the robot does not fit.
TOLERANCE = 0.25
# Metres: how far a start or a goal may be above its ground, and below it.
ABOVE, BELOW = 1.2, 0.3
# Metres. A sensor never sees the ground around a robot that has yet to move. A route may start by
# crossing this much of it, in a straight line to ground at the same height.
BLIND_ZONE = 3.0
# The directions in which such a line is tried.
BEARINGS = 36
# What a metre of it costs over the blind zone, and over a gap further on, which may be a pit.
# Such a gap is crossed only where the zone is patchy all round.
UNSEEN_COST, HOLE_COST = 3, 100


class NoRoute(ValueError):
    """Its text says why."""


def as_point(name: str, value: ArrayLike, sizes: tuple[int, ...]) -> np.ndarray:
    point = np.asarray(value, float)
    if point.ndim != 1 or len(point) not in sizes or not (np.abs(point) < 1e12).all():
        raise ValueError(f'the {name} must be a finite x, y and z, not {value!r}')
    return point


def ground_cell(terrain: Terrain, point: np.ndarray) -> int:
    """The cell that something at this point stands on, or -1."""
    # The search widens downward only, since a frame on a robot is above its ground.
    for depth in 0, (ABOVE - BELOW) / 2:
        if (cell := terrain.cells_at(point[None] - (0, 0, depth), BELOW + depth)[0]) >= 0:
            break
    return int(cell)


def start_cell(terrain: Terrain, start: np.ndarray, goal: np.ndarray) -> tuple[int, np.ndarray]:
    """The first open cell of the route, and the start on the ground."""
    if not len(terrain.costs):
        raise NoRoute("the graph has no ground to drive on; its frame's z must point up")
    cell = ground_cell(terrain, start)
    if cell >= 0:
        start = np.append(start[:2], terrain.to_world(terrain.places[cell])[2])
        if np.isfinite(terrain.costs[cell]):
            return cell, start
        if (way_out := _way_out(terrain, cell)) >= 0:
            return way_out, start
    if (found := _lead_in(terrain, start, goal, on_ground=cell >= 0)) is None:
        if cell < 0:
            raise NoRoute(f'no drivable ground has been seen at the start, {_text(start)}')
        raise NoRoute(f'the robot does not fit at the start, {_text(start)}, and has no way out')
    return found


def goal_cell(
    terrain: Terrain, goal: np.ndarray, height: float, tolerance: float
) -> tuple[int, np.ndarray]:
    """The last cell of the route, and its last point."""
    if len(goal) == 3:
        cell = ground_cell(terrain, goal)
    else:
        cell = terrain.cells_at(np.append(goal, height)[None], np.inf)[0]
    if cell < 0:
        raise NoRoute(f'no drivable ground has been seen at the goal, {_text(goal)}')
    if np.isfinite(terrain.costs[cell]):
        return cell, np.append(goal[:2], height)
    cells = terrain.around(cell, int(min(2 * tolerance / terrain.resolution + 3, 1000)) ** 2)
    points = terrain.to_world(terrain.places[cells])
    misses = np.where(np.isfinite(terrain.costs[cells]), length(points[:, :2] - goal[:2]), np.inf)
    if not misses.min() <= min(tolerance, 1e9):
        raise NoRoute(
            f'the robot does not fit at the goal, {_text(goal)}: it is in or beside an obstacle, '
            'an edge or unseen ground'
        )
    return cells[misses.argmin()], points[misses.argmin()]


def _way_out(terrain: Terrain, cell: int) -> int:
    """From ground where the robot does not fit: an open cell that is straight ahead on it, no
    nearer to any hazard on the way, or -1."""
    reach = 2 * terrain.robot.robot_radius / terrain.resolution + 3
    cells = terrain.around(cell, int(2 * reach**2))
    cells = cells[np.isfinite(terrain.costs[cells])]
    nearer = terrain.blocked | (terrain.clearances < terrain.clearances[cell] - 0.5)
    arrays = terrain.places, terrain.links, np.where(nearer, np.inf, 1)
    # The largest open area first, since a small one may lead nowhere.
    areas = terrain.regions.areas[terrain.regions.of_cells[cells]]
    for end in cells[np.argsort(-areas, kind='stable')]:
        line = np.ascontiguousarray(terrain.places[[cell, end], :2])
        if _search.follow(*arrays, cell, line)[-1] == end:
            return int(end)
    return -1


def _lead_in(
    terrain: Terrain, start: np.ndarray, goal: np.ndarray, on_ground: bool
) -> tuple[int, np.ndarray] | None:
    """An open cell that a level line reaches over unseen ground, no nearer to any hazard."""
    robot, drivable = terrain.robot, terrain.drivable
    angles = np.linspace(0, 2 * np.pi, BEARINGS, endpoint=False)
    headings = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    distances = np.arange(0, BLIND_ZONE + robot.robot_radius, terrain.resolution / 2)
    offsets = drivable.centres - start
    near = length(offsets[:, :2]) < distances[-1] + robot.robot_radius + drivable.radii
    offsets, radii, is_ground = offsets[near], drivable.radii[near], drivable.nodes[near]

    # Without ground under it, the robot is on the level that most of the ground around it has.
    level = offsets[is_ground & (offsets[:, 2] < BELOW) & (offsets[:, 2] > -ABOVE), 2]
    if not on_ground and len(level):
        at_start = np.abs(level) <= robot.step
        depth = np.median(level[at_start] if at_start.any() else level)
        start, offsets = start + np.array([0, 0, depth]), offsets - (0, 0, depth)
    hazard = (np.abs(offsets[:, 2]) > robot.step) | ~is_ground
    hazard &= (offsets[:, 2] > -ABOVE) & (offsets[:, 2] < robot.robot_height)
    offsets, radii = offsets[hazard, :2], radii[hazard] + robot.robot_radius

    options = []
    for heading in headings:
        cells = terrain.cells_at(start + distances[:, None] * heading, 2 * robot.step)
        stop = np.argmax(np.isfinite(terrain.costs[cells]) & (cells >= 0))
        cell, cells = cells[stop], cells[:stop]
        if cell < 0 or np.isinf(terrain.costs[cell]) or terrain.blocked[cells[cells >= 0]].any():
            continue
        end = terrain.to_world(terrain.places[cell])
        along = np.clip(offsets @ heading[:2], 0, distances[stop])
        passing = offsets - along[:, None] * heading[:2]
        touched = dot(passing, passing) < np.minimum(radii, 0.95 * length(offsets)) ** 2
        if not touched.any():
            unseen = np.count_nonzero(cells < 0) * terrain.resolution / 2
            holes = _holes(terrain, start, heading, distances[: stop + 1]) * terrain.resolution / 2
            way = 2 * distances[stop] + length(end[:2] - goal[:2])
            options.append((way + UNSEEN_COST * unseen + HOLE_COST * holes, cell))
    if not options:
        return None
    areas = terrain.regions.areas[terrain.regions.of_cells[[cell for _, cell in options]]]
    return int(min(zip(-areas, options, strict=True))[1][1]), start


def _holes(terrain: Terrain, start: np.ndarray, heading: np.ndarray, distances: np.ndarray) -> int:
    """At how many of these distances a part of the robot is off seen ground that it had reached."""
    robot = terrain.robot
    sideways = np.outer(np.linspace(-1, 1, 7) * robot.robot_radius, (-heading[1], heading[0], 0))
    points = start + sideways[:, None] + distances[:, None] * heading
    seen = terrain.cells_at(points.reshape(-1, 3), 2 * robot.step).reshape(7, -1) >= 0
    left = np.logical_or.accumulate(seen, axis=1) & ~seen
    return int(left.any(axis=0).sum())


def _text(point: np.ndarray) -> str:
    return '(' + ', '.join(f'{value:.2f}' for value in point) + ')'
