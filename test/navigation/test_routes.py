"""Routes and grids on exact graphs."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from courses import course, lattice, length_of, surface_points, yard

from gng_perception import SceneModel
from gng_perception.geometry import upright_pose
from gng_perception.navigation import (
    NoRoute,
    RouteParameters,
    Terrain,
    find_route,
    graph_of_cloud,
    plan_route,
)
from gng_perception.navigation.following import Navigator, steer
from gng_perception.navigation.grid import FREE, OCCUPIED, UNKNOWN, level_grid

START, GOAL = (1, 1, 0), (7, 1, 0)


def terrain_of(graph, **robot):
    return Terrain(graph, RouteParameters(**robot))


def value_at(grid, x, y):
    column, row = ((np.array([x, y]) - grid.corner[:2]) // grid.resolution).astype(int)
    return grid.values[row, column]


def test_over_open_ground_a_route_is_straight():
    route = plan_route(yard(0), START, (7, 4.3, 0))
    assert route[[0, -1]] == pytest.approx(np.array([START, (7, 4.3, 0)]), abs=1e-6)
    assert length_of(route) == pytest.approx(np.hypot(6, 3.3), rel=1e-3)


def test_a_route_round_a_corner_is_short_and_smooth():
    route = plan_route(yard(), START, GOAL)
    steps = np.diff(route, axis=0)
    assert length_of(route) < 1.1 * 9.4
    assert np.linalg.norm(steps, axis=1).max() < 0.101
    assert np.abs(np.diff(np.unwrap(np.arctan2(steps[:, 1], steps[:, 0])))).max() < 0.35


@pytest.mark.parametrize(('height', 'passes'), [(0.04, True), (0.07, False), (-0.07, False)])
def test_max_step_decides_at_a_kerb(height, passes):
    assert (plan_route(yard(height, gate=False), START, GOAL) is not None) == passes


@pytest.mark.parametrize('spacing', [0.2, 0.6])
def test_a_kerb_in_two_half_steps_is_no_slope_however_far_apart_its_nodes(spacing):
    heights = np.zeros((41, 31))
    heights[20], heights[21:] = 0.035, 0.07
    assert plan_route(lattice(heights, spacing), START, (35 * spacing, 1, 0.07)) is None


def test_a_row_of_nodes_halfway_up_a_kerb_does_not_make_it_a_ramp():
    heights = np.zeros((41, 31))
    heights[20], heights[21:] = 0.045, 0.09
    graph = lattice(heights)
    graph.normals[graph.positions[:, 2] == 0.045] = -0.22, 0, 0.975
    assert plan_route(graph, START, (7, 1, 0.09)) is None


@pytest.mark.parametrize(('kerb', 'passes'), [(0, True), (0.08, False)])
def test_a_gentle_slope_is_no_step_though_its_sparse_nodes_have_a_level_normal(kerb, passes):
    x = 0.6 * np.indices((21, 15))[0]
    route = plan_route(lattice(0.06 * x + kerb * (x > 6), 0.6), (2, 4, 0.12), (10, 4))
    assert (route is not None) == passes


def test_unseen_ground_is_not_crossed():
    assert plan_route(yard(np.nan, gate=False), START, GOAL) is None


@pytest.mark.parametrize(
    ('graph', 'start', 'goal', 'robot', 'reason'),
    [
        (yard(), START, (20, 1, 0), {}, 'no drivable ground has been seen at the goal'),
        (yard(), START, (7, 1, 3), {}, 'no drivable ground has been seen at the goal'),
        (yard(), (-9, 1, 0), GOAL, {}, 'no drivable ground has been seen at the start'),
        (yard(), START, (4, 1, 0.5), {}, 'does not fit at the goal'),
        (yard(gate=False), START, GOAL, {}, 'cut off'),
        (yard(), (1.5, 2, 0), (6.5, 2, 0), {'robot_radius': 1}, 'too narrow for a radius of 1 m'),
        (SceneModel().graph, START, GOAL, {}, 'no ground to drive on'),
    ],
)
def test_with_no_route_the_reason_is_given(graph, start, goal, robot, reason):
    with pytest.raises(NoRoute, match=reason):
        find_route(terrain_of(graph, **robot), start, goal)
    assert plan_route(graph, start, goal, **robot) is None


@pytest.mark.parametrize(
    ('start', 'robot', 'complaint'),
    [
        ((1, np.nan, 0), {}, 'the start must be a finite'),
        ((1, 1), {}, 'the start must be a finite'),
        (START, {'max_slope': 20}, 'max_slope must be a number from 0 to 1'),
        (START, {'robot_radus': 1}, "did you mean 'robot_radius'"),
    ],
)
def test_bad_arguments_are_errors_and_not_a_lack_of_routes(start, robot, complaint):
    with pytest.raises(ValueError, match=complaint):
        plan_route(yard(), start, GOAL, **robot)


def test_a_route_may_start_at_its_goal_above_the_ground_or_beside_an_obstacle():
    assert plan_route(yard(), START, START) == pytest.approx(np.array([START]), abs=1e-6)
    assert plan_route(yard(), (1, 1, 0.7), GOAL)[0] == pytest.approx(START, abs=1e-6)
    route = plan_route(yard(), (3.55, 1, 0), GOAL)
    assert route[route[:, 1] < 2, 0].min() < 3.4
    assert not ((np.abs(route[:, 0] - 4) < 0.44) & (route[:, 1] < 4)).any()


def test_a_robot_too_near_the_edge_of_a_ramp_first_moves_away_from_it():
    graph = lattice(0.05 * np.indices((41, 31))[0])
    graph.normals[:] = -0.2425, 0, 0.97
    route = plan_route(graph, (4, 0.1, 1), (7, 1, 1.75))
    assert route[:, 2] == pytest.approx(route[:, 0] / 4, abs=0.02)
    assert route[np.abs(route[:, 0] - 4) > 0.2, 1].min() > 0.3


def test_a_robot_leaves_the_blind_zone_around_it_but_not_over_a_drop():
    heights = np.zeros((41, 31))
    heights[5:16, 10:21] = np.nan
    assert plan_route(lattice(heights), (2, 3, 0), GOAL)[0] == pytest.approx((2, 3, 0), abs=1e-6)
    heights[[4, 16], 9:22] = heights[4:17, [9, 21]] = -0.4
    assert plan_route(lattice(heights), (2, 3, 0), GOAL) is None


def test_the_way_out_of_the_blind_zone_keeps_clear_of_a_hole_beyond_it():
    heights = np.zeros((41, 31))
    heights[5:16, 10:21] = heights[18:20, 16:19] = np.nan
    route = plan_route(lattice(heights), (2, 3, 0), (7, 3, 0))
    assert np.linalg.norm(route[:, :2] - (3.7, 3.2), axis=1).min() > 0.45


def test_map_coordinates_give_the_same_route():
    graph, offset = yard(), np.array([500_000, 5_400_000, 300])
    far = replace(graph, positions=graph.positions + offset)
    route = plan_route(far, START + offset, GOAL + offset)
    assert length_of(route) == pytest.approx(length_of(plan_route(graph, START, GOAL)), abs=0.1)


def test_random_graphs_give_a_route_or_none_and_a_grid():
    rng = np.random.default_rng(0)
    for _ in range(60):
        heights = rng.choice([0, 0.03, 0.3, np.nan], (15, 15), p=[0.9, 0.06, 0.02, 0.02])
        graph = lattice(heights, rng.choice([0.01, 0.2, 0.5]))
        graph = replace(graph, edges=graph.edges[rng.random(len(graph.edges)) < rng.random() * 3])
        start, goal = rng.choice(graph.positions, 2)
        robot = {'robot_radius': rng.choice([0, 0.1, 0.3]), 'resolution': rng.choice([0.03, 0.3])}
        route = plan_route(graph, start, goal, **robot)
        assert route is None or np.linalg.norm(route[-1, :2] - goal[:2]) <= 0.25
        assert set(level_grid(terrain_of(graph, **robot), start).values.flat) <= {-1, 0, 100}


@pytest.mark.parametrize(
    ('barrier', 'value'), [(0.5, OCCUPIED), (-0.5, OCCUPIED), (np.nan, UNKNOWN)]
)
def test_the_grid_tells_free_from_occupied_and_unknown(barrier, value):
    grid = level_grid(terrain_of(yard(barrier)), np.array(START))
    assert value_at(grid, 4, 2) == value
    assert value_at(grid, 3.4, 2) == value_at(grid, 7, 1) == value_at(grid, 4, 5) == FREE
    assert value_at(grid, 8.08, 2) == UNKNOWN
    assert grid.corner[:2] / grid.resolution == pytest.approx(np.round(grid.corner[:2] / 0.05))


def test_an_edge_is_occupied_though_the_ground_just_below_it_is_hidden():
    heights = np.zeros((41, 31))
    heights[21:26], heights[26:] = np.nan, -0.3
    grid = level_grid(terrain_of(lattice(heights)), np.array(START))
    assert [value_at(grid, x, 3) for x in (3.9, 4.03, 4.5)] == [FREE, OCCUPIED, UNKNOWN]


def test_the_grid_shows_the_robots_own_storey():
    world = course('storeys', 0)
    world = world.turned(-world.blocks[0].yaw)
    terrain = terrain_of(graph_of_cloud(surface_points(world.blocks)))
    below, above = (level_grid(terrain, position) for position in world.tour[[0, -1]])
    across = np.arange(2.5, 3.5, 0.05)  # under the deck's edge, or over it
    assert {value_at(below, x, -2) for x in across} == {FREE}
    assert OCCUPIED in {value_at(above, x, -2) for x in across}
    assert value_at(above, 4.5, -2) == value_at(above, 0, 2.8) == FREE
    assert above.corner[2] == pytest.approx(world.tour[-1, 2], abs=0.02)


def test_a_navigator_keeps_its_route_until_it_is_blocked_or_a_shortcut_opens():
    navigator, start = Navigator(np.array(GOAL)), np.array(START)
    assert navigator.update(terrain_of(yard(0)), start)
    assert not navigator.update(terrain_of(yard(0.01)), np.array([1.5, 1.1, 0]))
    assert navigator.update(terrain_of(yard()), start)
    assert navigator.route[:, 1].max() > 4.3
    assert navigator.update(terrain_of(yard(0)), start)
    assert navigator.update(terrain_of(yard(gate=False)), start)
    assert not len(navigator.route)
    assert 'cut off' in str(navigator.problem)


@pytest.mark.parametrize('gate', [True, False])
def test_a_navigator_searches_an_unchanged_terrain_again_only_from_a_new_place(gate, monkeypatch):
    terrain, navigator, starts = terrain_of(yard(gate=gate)), Navigator(np.array(GOAL)), []

    def counted(terrain, start, goal):
        starts.append(start[1])
        return find_route(terrain, start, goal)

    monkeypatch.setattr('gng_perception.navigation.following.find_route', counted)
    for y in 1, 1.01, 1, 4:
        navigator.update(terrain, np.array([1, y, 0]))
    assert starts == [1, 4]


def test_steering_follows_a_route_to_its_end():
    terrain, navigator = terrain_of(yard()), Navigator(np.array(GOAL))
    position, yaw = np.array(START, float), 3.0
    navigator.update(terrain, position)
    for _ in range(600):
        forward, turn = steer(navigator.route, upright_pose(position, yaw), 0.5, 1.0)
        position += 0.05 * forward * np.array([np.cos(yaw), np.sin(yaw), 0])
        yaw += 0.05 * turn
        assert not navigator.update(copy(terrain), position)
        assert np.linalg.norm(navigator.route - position, axis=1).min() < 0.12
    assert navigator.arrived
    assert (forward, turn) == (0, 0)
