"""Short, smooth routes over a terrain."""

from __future__ import annotations

import weakref

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d
from scipy.sparse.csgraph import dijkstra

from gng_perception.gas import Graph
from gng_perception.geometry import length
from gng_perception.navigation import _search
from gng_perception.navigation.ends import TOLERANCE, NoRoute, as_point, goal_cell, start_cell
from gng_perception.navigation.parameters import RouteParameters
from gng_perception.navigation.terrain import Terrain

# Metres between a route's points, and the lengths over which its corners are rounded: the first
# of them that keeps it clear.
STRIDE, ROUNDINGS = 0.1, (0.9, 0.5, 0.3)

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
    first, start = start_cell(terrain, start, goal)
    last, goal = goal_cell(terrain, goal, start[2], tolerance)
    cells = _cheapest_cells(terrain, first, last)

    points = np.concatenate([terrain.places[cells, :2], terrain.to_grid(goal[None])[:, :2]])
    cells, lead_in = np.append(cells, cells[-1]), terrain.cells_at(start[None], 0.01)[0] != first
    if not lead_in:
        points = np.concatenate([terrain.to_grid(start[None])[:, :2], points])
        cells = np.append(cells[0], cells)
    route = _smoothed(terrain, cells, points)
    if lead_in:
        route = np.concatenate([_resampled(np.array([start, route[0]]), STRIDE)[:-1], route])
    return route


def is_open(terrain: Terrain, route: np.ndarray) -> bool:
    """Whether the robot still fits all along a route."""
    cells = terrain.cells_at(route, 2 * terrain.robot.step + 0.1)
    return bool((cells >= 0).all() and np.isfinite(terrain.costs[cells]).all())


def _cheapest_cells(terrain: Terrain, first: int, last: int) -> np.ndarray:
    """Search the regions, and then the cells of those beside the way."""
    regions = terrain.regions
    start, region = regions.of_cells[[first, last]]
    totals, parents = dijkstra(regions.moves, indices=start, return_predecessors=True)
    if np.isinf(totals[region]):
        robot = terrain.robot
        if last in terrain.around(first, len(terrain.costs)):
            raise NoRoute(f'every seen way is too narrow for a radius of {robot.robot_radius:g} m')
        raise NoRoute(
            'the goal is cut off by obstacles, by unseen ground, or by steps over '
            f'{robot.max_step:g} m, slopes over {robot.max_slope:g} rad or ceilings under '
            f'{robot.robot_height:g} m'
        )
    way = np.zeros(len(totals))
    while region >= 0:
        way[region], region = 1, parents[region]
    allowed = (way + regions.adjacent @ way > 0).view(np.uint8)
    arrays = terrain.links, terrain.costs, regions.of_cells, allowed
    return _search.cheapest_path(*arrays, first, last)


def _smoothed(terrain: Terrain, cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From an open line in grid coordinates to a route in the world."""
    arrays = terrain.places, terrain.links, terrain.costs
    # Straightening overshoots each corner, which the pass in the other direction takes back.
    for _ in range(2):
        corners = points[_search.straighten(*arrays, cells, points)]
        finer = _resampled(corners, STRIDE / terrain.resolution)
        if len(followed := _search.follow(*arrays, cells[0], finer)) == len(finer):
            cells, points = followed, finer
        cells, points = cells[::-1].copy(), points[::-1].copy()

    for rounding in ROUNDINGS:
        reach = round(rounding / STRIDE) // 2
        # Mirrored through its ends, the line keeps them.
        padded = np.pad(points, ((reach, reach), (0, 0)), 'reflect', reflect_type='odd')
        rounded = uniform_filter1d(padded, 2 * reach + 1, axis=0)[reach:-reach]
        if len(followed := _search.follow(*arrays, cells[0], rounded)) == len(rounded):
            cells, points = followed, rounded
            break
    return terrain.to_world(np.column_stack([points, terrain.places[cells, 2]]))


def _resampled(corners: np.ndarray, stride: float) -> np.ndarray:
    """The same line, with its corners and with points at most `stride` apart."""
    counts = np.ceil(length(np.diff(corners, axis=0)) / stride)
    rows = np.append(0, np.cumsum(counts))
    return np.column_stack([np.interp(np.arange(rows[-1] + 1), rows, axis) for axis in corners.T])
