"""Short, smooth routes over a terrain."""

from __future__ import annotations

import weakref

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d
from scipy.sparse.csgraph import dijkstra

from gng_perception.gas import Graph
from gng_perception.geometry import length, make_pose
from gng_perception.navigation import _search
from gng_perception.navigation.area import Area
from gng_perception.navigation.blind_zone import blind_zone
from gng_perception.navigation.ends import (
    TOLERANCE,
    Failure,
    NoRoute,
    as_point,
    goal_cell,
    start_cell,
)
from gng_perception.navigation.floors import why_no_ground
from gng_perception.navigation.parameters import RouteParameters
from gng_perception.navigation.terrain import Terrain
from gng_perception.navigation.window import Window

# Metres: the spacing of a route's points, and the lengths to try for rounding its corners. The
# first length that keeps the route collision-free is used.
STRIDE, ROUNDINGS = 0.1, (0.9, 0.5, 0.3)
# The margin, in metres, of the first search window around the start and the goal.
FIRST_MARGIN = 3.0

_terrains: weakref.WeakKeyDictionary[Graph, Terrain] = weakref.WeakKeyDictionary()


def plan_route(
    graph: Graph, start: ArrayLike, goal: ArrayLike, **robot: float
) -> np.ndarray | None:
    """(n, 3) points on the ground from start to goal, or None if there is no safe route.

    The keyword arguments are the fields of `RouteParameters`. Further routes on the same graph
    object, for the same robot, reuse its terrain. `find_route` says why there is none.
    """
    parameters, terrain = RouteParameters().changed(robot), _terrains.get(graph)
    if not terrain or terrain.robot != parameters:
        terrain = _terrains[graph] = Terrain(graph, parameters)
    try:
        return find_route(terrain, start, goal)
    except NoRoute:
        return None


def find_route(
    terrain: Terrain, start: ArrayLike, goal: ArrayLike, tolerance: float = TOLERANCE
) -> np.ndarray:
    """The route, or `NoRoute` with the reason.

    A goal of only x and y is on the level nearest to the start's height. If the robot does not
    fit there, the route ends up to `tolerance` metres short.
    """
    start, goal = as_point('start', start, (3,)), as_point('goal', goal, (2, 3))
    try:
        return _in_growing_windows(terrain, start, goal, tolerance)
    except NoRoute as reason:
        if reason.failure in (Failure.GOAL_UNSEEN, Failure.GOAL_OCCUPIED):
            raise
        if terrain.presumed is None and len(zone := blind_zone(terrain, make_pose(start))):
            return _in_growing_windows(terrain.presuming(zone), start, goal, tolerance)
        if reason.failure == Failure.NO_PATH:
            raise
        drivable = terrain.drivable_in(Window.around(start, terrain.robot.map_size / 2))
        raise NoRoute(why_no_ground(drivable) or str(reason), reason.failure) from None


def route_length(route: np.ndarray) -> float:
    return float(length(np.diff(route, axis=0)).sum())


def _in_growing_windows(
    terrain: Terrain, start: np.ndarray, goal: np.ndarray, tolerance: float
) -> np.ndarray:
    """Search in a window around both ends, and widen it until no better route can lie outside."""
    ends = np.array([start[:2], goal[:2]])
    margin = FIRST_MARGIN + terrain.robot.robot_radius
    while True:
        area = terrain.area(Window.around(ends, margin))
        whole = terrain.within(terrain.extent) in area.window
        first, on_ground = start_cell(area, start)
        last, end = goal_cell(area, goal, on_ground[2], tolerance)
        if area.connected(first)[last]:
            route = _route(area, first, last, on_ground, end)
            costs = area.costs_at(route)
            cost = route_length(route) * costs.mean(where=np.isfinite(costs))
            if whole or cost < route_length(ends) + 2 * margin:
                return route
        elif whole or not (area.reaches_border(first) and area.reaches_border(last)):
            raise NoRoute(_why_cut_off(area, first, last))
        margin *= 3


def _why_cut_off(area: Area, first: int, last: int) -> str:
    robot = area.robot
    if last in area.around(first, len(area.costs)):
        return f'every seen way is too narrow for a radius of {robot.robot_radius:g} m'
    return (
        'the goal is cut off by obstacles, by unseen ground, or by steps over '
        f'{robot.max_step:g} m, slopes over {robot.max_slope:g} rad or ceilings under '
        f'{robot.robot_height:g} m'
    )


def _route(area: Area, first: int, last: int, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Return a route between two connected cells, led in straight from `start` if needed."""
    cells = _cheapest_cells(area, first, last)
    points = np.concatenate([area.places[cells, :2], area.to_grid(goal[None])[:, :2]])
    cells, lead_in = np.append(cells, cells[-1]), area.cells_at(start[None], 0.01)[0] != first
    if not lead_in:
        points = np.concatenate([area.to_grid(start[None])[:, :2], points])
        cells = np.append(cells[0], cells)
    route = _smoothed(area, cells, points)
    if lead_in:
        route = np.concatenate([_resampled(np.array([start, route[0]]), STRIDE)[:-1], route])
    return route


def _cheapest_cells(area: Area, first: int, last: int) -> np.ndarray:
    """Return the cheapest cell path: search the regions, then the cells of that corridor."""
    regions = area.regions
    start, region = regions.of_cells[[first, last]]
    totals, parents = dijkstra(regions.moves, indices=start, return_predecessors=True)
    way = np.zeros(len(totals))
    while region >= 0:
        way[region], region = 1, parents[region]
    allowed = (way + regions.adjacent @ way > 0).view(np.uint8)
    arrays = area.links, area.costs, regions.of_cells, allowed
    return _search.cheapest_path(*arrays, first, last)


def _smoothed(area: Area, cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Straighten and round a collision-free line, from grid coordinates to the world frame."""
    arrays = area.places, area.links, area.costs
    # Straightening overshoots each corner, which the pass in the other direction takes back.
    for _ in range(2):
        corners = points[_search.straighten(*arrays, cells, points)]
        finer = _resampled(corners, STRIDE / area.resolution)
        if len(followed := _search.follow(*arrays, cells[0], finer)) == len(finer):
            cells, points = followed, finer
        cells, points = cells[::-1].copy(), points[::-1].copy()

    for rounding in ROUNDINGS:
        reach = round(rounding / STRIDE) // 2
        # Odd reflection at both ends keeps the filter from moving them.
        padded = np.pad(points, ((reach, reach), (0, 0)), 'reflect', reflect_type='odd')
        rounded = uniform_filter1d(padded, 2 * reach + 1, axis=0)[reach:-reach]
        if len(followed := _search.follow(*arrays, cells[0], rounded)) == len(rounded):
            cells, points = followed, rounded
            break
    return area.to_world(np.column_stack([points, area.places[cells, 2]]))


def _resampled(corners: np.ndarray, stride: float) -> np.ndarray:
    """The same line, with its corners and with points at most `stride` apart."""
    counts = np.ceil(length(np.diff(corners, axis=0)) / stride)
    rows = np.append(0, np.cumsum(counts))
    return np.column_stack([np.interp(np.arange(rows[-1] + 1), rows, axis) for axis in corners.T])
