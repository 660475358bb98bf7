"""The grid as a window around the robot, its hazards, doors, and maps that have no floor."""

from dataclasses import replace

import numpy as np
import pytest
from courses import block, lattice, surface_points, yard
from rides import FLOOR, RINGS_32, WALLS, Ride

from gng_perception.geometry import make_pose, transform, upright_pose
from gng_perception.io.map_file import read_map
from gng_perception.navigation import (
    NoRoute,
    RouteParameters,
    Terrain,
    find_route,
    graph_of_cloud,
    plan_route,
)
from gng_perception.navigation.grid import FREE, OCCUPIED, UNKNOWN, level_grid
from gng_perception.navigation.live import LiveMap, wide_grid

ROBOT = RouteParameters()


def field(side, box=None):
    """Level, with nodes 0.5 m apart, and with a box at a node's row and column."""
    heights = np.zeros((2 * side + 1,) * 2)
    if box:
        heights[box] = 0.5
    return lattice(heights, 0.5)


@pytest.mark.parametrize(('width', 'passes'), [(0.8, True), (0.55, False)])
def test_a_door_is_open_from_three_metres_if_the_robot_fits(width, passes):
    sides = [block((0, 0.1), y, (0, 3)) for y in ((-7, -width / 2), (width / 2, 7))]
    ride = Ride(RINGS_32).drive(np.arange(-6, -2.95, 0.1), (FLOOR, *sides, *WALLS))
    assert not len(ride.scene.graph.holes)
    assert (ride.route((1, 0, 0)) is not None) == passes


@pytest.mark.parametrize('shift', [0, 0.013, 0.03])
@pytest.mark.parametrize('yaw', [0, 0.3, 0.6, np.pi / 4])
def test_a_door_is_as_wide_however_it_lies_on_the_grid(yaw, shift):
    x, y = np.mgrid[-1.5:1.5:0.04, -1:1:0.04].reshape(2, -1)
    floor, pose = np.column_stack([x, y, 0 * x]), upright_pose((shift, 0, 0), yaw)
    for width, passes in (0.76, True), (0.6, False):
        wall = np.mgrid[0:1, width / 2 : 1 : 0.02, 0:1:0.03].reshape(3, -1).T
        graph = graph_of_cloud(transform(pose, np.concatenate([floor, wall, wall * (1, -1, 1)])))
        start, goal = transform(pose, np.array([(-1.0, 0, 0), (1, 0, 0)]))
        assert (plan_route(graph, start, goal) is not None) == passes


def test_the_grid_of_a_huge_map_is_a_window_at_the_same_resolution():
    terrain = Terrain(lattice(np.zeros((101, 101)), 5), replace(ROBOT, map_size=12))
    grid = level_grid(terrain, np.array([251.0, 300, 0]))
    assert (grid.resolution, grid.values.shape) == (0.05, (240, 240))
    assert grid.window.low + 6 == pytest.approx([251, 300], abs=0.8)
    assert (grid.values == FREE).all()


def test_a_route_leaves_the_first_window_where_it_must():
    heights = np.zeros((61, 61))
    heights[30, :50] = 0.5
    route = find_route(Terrain(lattice(heights, 0.5), ROBOT), (14, 1, 0), (16.5, 1, 0))
    assert route[:, 1].max() > 24.8


def test_a_grid_too_large_to_draw_is_refused():
    with pytest.raises(ValueError, match='map_size must be at most 400 m'):
        RouteParameters(map_size=500)


def test_a_newer_graph_of_the_surroundings_overrides_the_whole_one_there():
    live, whole, here = LiveMap(), field(30, (50, 10)), make_pose((5, 5, 0))
    live.grid(now := live.look_around(whole, None, ROBOT, here), wide_grid(now))
    now = live.look_around(whole, field(30, (14, 10)), ROBOT, here)
    places = np.array([(7, 5), (10, 5), (24.5, 5)])
    assert live.grid(now).at(places[:2]).tolist() == [OCCUPIED, FREE]
    assert live.grid(now, wide_grid(now)).at(places[:2]).tolist() == [OCCUPIED, FREE]
    route = find_route(now.terrain, (5, 5, 0), (28, 5, 0))
    for box in (7, 5), (25, 5):
        assert np.linalg.norm(route[:, :2] - box, axis=1).min() > 0.3


@pytest.mark.parametrize('barrier', [0.5, -0.5, np.nan], ids=['wall', 'drop', 'unseen'])
def test_the_hazards_are_whatever_bars_the_way(barrier):
    now = LiveMap().look_around(yard(barrier), None, ROBOT, make_pose((2.8, 3, 0.1)))
    x, y, z = now.hazards().T
    assert 3.55 < x.min() < 3.85
    assert np.diff(np.sort(y[(x < 3.9) & (y < 4)])).max() < 0.11
    assert z == pytest.approx(0.1)


def test_a_robot_that_touches_a_hazard_can_still_back_away():
    now = LiveMap().look_around(yard(), None, ROBOT, make_pose((3.55, 2, 0)))
    offsets = now.hazards() - now.pose[:3, 3]
    assert np.linalg.norm(offsets, axis=1).min() == pytest.approx(0.31)
    assert offsets[np.linalg.norm(offsets, axis=1) < 1, 0].min() > 0


@pytest.mark.parametrize('floor', [True, False])
def test_the_grid_is_never_drawn_on_a_ceiling(floor):
    sides = [block((x, x + 0.1), (0, 5), (0, 2.5)) for x in (0, 6)]
    sides += [block((0, 6), (y, y + 0.1), (0, 2.5)) for y in (0, 5)]
    x, y = np.random.default_rng(0).uniform(0, (6, 5), (6000, 2)).T
    levels = [np.column_stack([x, y, 0 * x + 2.5]), np.column_stack([x, y, 0 * x])[(x < 4) & floor]]
    terrain = Terrain(graph_of_cloud(np.concatenate([surface_points(sides), *levels])), ROBOT)
    for grid in level_grid(terrain), level_grid(terrain, np.array([2, 2, 0.0])):
        assert grid.at(np.array([(2, 2)]))[0] == (FREE if floor else UNKNOWN)
        assert grid.corner[2] == pytest.approx(0, abs=0.05) if floor else 'ceiling' in grid.problem


def test_a_slam_map_without_a_floor_says_so(data):
    terrain = Terrain(read_map(data / 'robots' / 'maps' / 'office.pcd'), ROBOT)
    for grid in level_grid(terrain), level_grid(terrain, np.array([8, -10, 0.0])):
        assert 'ceiling' in grid.problem
        assert (grid.values == UNKNOWN).all()
    with pytest.raises(NoRoute, match=r'next to no ground.*ceiling'):
        find_route(terrain, (8, -10, 0), (12, -15))


def test_a_slam_map_with_a_floor_gives_routes_on_it(data):
    terrain = Terrain(read_map(data / 'robots' / 'maps' / 'garage.pcd'), ROBOT)
    assert level_grid(terrain).corner[2] == pytest.approx(-0.6, abs=0.1)
    assert find_route(terrain, (0, 0, 0), (-20, 8))[:, 2] == pytest.approx(-0.6, abs=0.15)
