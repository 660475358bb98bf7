"""Routes through ray-cast worlds, against their true shapes."""

from functools import cache

import numpy as np
import pytest
from courses import KINDS, course, length_of, surface_points

from gng_perception.gas import Graph
from gng_perception.navigation import RouteParameters, graph_of_cloud, plan_route

ROBOT = RouteParameters()


@cache
def mapped(kind, sensor='32 rings'):
    return course(kind, 0), course(kind, 0).mapped(sensor, stride=0.6).graph


@pytest.mark.parametrize('kind', KINDS)
def test_the_truth_passes_the_tour_and_fails_the_straight_way(kind):
    world = course(kind, 0)
    assert not len(world.hazards(world.tour, ROBOT))
    assert len(world.hazards(world.tour[[0, -1]], ROBOT))


@pytest.mark.parametrize('kind', KINDS)
def test_a_route_goes_round_the_hazard(kind):
    world, graph = mapped(kind)
    route = plan_route(graph, world.tour[0], world.tour[-1])
    assert route[[0, -1]] == pytest.approx(world.tour[[0, -1]], abs=0.25)
    assert not len(world.hazards(route, ROBOT))
    assert length_of(route) < length_of(world.tour)


@pytest.mark.parametrize(
    ('kind', 'sensor'),
    [*((kind, '32 rings') for kind in KINDS), ('kerb', '16 rings'), ('drop_off', 'camera')],
)
def test_no_route_to_a_random_goal_touches_a_hazard(kind, sensor):
    world, graph = mapped(kind, sensor)
    goals = np.random.default_rng(0).choice(graph.positions[graph.normals[:, 2] > 0.9], 20)
    routes = [r for goal in goals if (r := plan_route(graph, world.tour[0], goal)) is not None]
    assert len(routes) >= 5
    assert not any(len(world.hazards(route, ROBOT)) for route in routes)


@pytest.mark.parametrize(('sensor', 'seed'), [('camera', 2), ('32 rings', 1)])
def test_an_overhang_that_is_seen_bit_by_bit_stays_in_the_map(sensor, seed):
    world = course('overhang', seed)
    route = plan_route(world.mapped(sensor, seed).graph, world.tour[0], world.tour[-1])
    assert not len(world.hazards(route, ROBOT))


@pytest.mark.parametrize(
    ('kind', 'robot'),
    [
        ('kerb', {'max_step': 0.25}),
        ('overhang', {'robot_height': 0.25}),
    ],
)
def test_a_robot_that_can_takes_the_straight_way(kind, robot):
    world, graph = mapped(kind)
    start = 0.7 * world.tour[0] + 0.3 * world.tour[1]  # beyond the blind zone, which costs a detour
    assert length_of(plan_route(graph, start, world.tour[-1])) > 10
    route = plan_route(graph, start, world.tour[-1], **robot)
    assert length_of(route) < 10
    assert not len(world.hazards(route, RouteParameters(**robot)))


@pytest.mark.parametrize(
    ('kind', 'robot'),
    [
        ('storeys', {'max_slope': 0.12}),
        ('overhang', {'robot_height': 1.5}),
        ('narrow_gap', {'robot_radius': 0.56}),
    ],
)
def test_a_robot_that_cannot_has_no_route(kind, robot):
    world, graph = mapped(kind)
    assert plan_route(graph, world.tour[0], world.tour[-1], **robot) is None


@pytest.mark.parametrize('kind', KINDS)
def test_a_whole_maps_cloud_serves_too_even_without_normals(kind):
    world = course(kind, 1)
    graph = graph_of_cloud(surface_points(world.blocks))
    for each in graph, Graph(graph.positions, graph.edges, graph.ids):
        route = plan_route(each, world.tour[0], world.tour[-1])
        assert not len(world.hazards(route, ROBOT))


def test_a_route_climbs_the_garage(data):
    with np.load(data / 'garage' / 'garage.npz') as garage:
        graph = graph_of_cloud(garage['xyz'] * garage['scale'])
    route = plan_route(graph, (30, 0, 0), (30, -20, 18))
    assert 120 < length_of(route) < 1.15 * 120
    assert np.abs(np.diff(route[:, 2])).max() < 0.08
