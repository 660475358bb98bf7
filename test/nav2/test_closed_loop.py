"""The installed Nav2 drives a ray-cast robot, from navigation.launch.py. It takes ten minutes."""

import os

import numpy as np
import pytest

if os.environ.get('PYTEST_XDIST_WORKER'):
    pytest.skip('it needs Nav2, and the cores to itself: make test-nav2', allow_module_level=True)

from nav2_stack import NAV2_TREE, running
from robots import HAZARDS, across_hall, down_hall, into_hazard, through_door, two_storeys

from gng_perception.geometry import upright_pose

# Seconds. Only a failing test waits this long.
PATIENCE = 120


def miss(stack, goal):
    return np.linalg.norm(stack.robot.pose[:3, 3] - goal)


@pytest.mark.parametrize('sensor', ['lidar', 'camera'], scope='class')
class TestOneSensor:
    @pytest.fixture(scope='class')
    def stack(self, sensor):
        with running(sensor) as stack:
            yield stack

    @pytest.mark.parametrize('kind', HAZARDS)
    def test_it_stops_short_of_a_hazard_on_a_path_that_leads_into_it(self, stack, kind):
        stack.begin(errand := into_hazard(kind, 0))
        assert not stack.follow_blindly(errand.goal).finish(10)
        assert miss(stack, errand.course.tour[0]) > 1
        assert not len(stack.robot.mishaps())

    @pytest.mark.parametrize('errand', [across_hall(0), across_hall(2), through_door(0)])
    def test_it_reaches_a_goal_from_rest(self, stack, errand):
        stack.begin(errand)
        assert stack.navigate(errand.goal).finish(PATIENCE)
        assert miss(stack, errand.goal) < 0.6
        assert not len(stack.robot.mishaps())

    def test_nav2s_own_planner_leaves_the_first_pose_too(self, stack):
        stack.begin(down_hall())
        assert stack.navigate((1.7, 0, 0), NAV2_TREE).finish(PATIENCE)
        assert miss(stack, (1.7, 0, 0)) < 0.5


class TestTwoSensors:
    @pytest.fixture(scope='class')
    def stack(self):
        with running('lidar', 'camera', frame='map') as stack:
            yield stack

    @pytest.mark.parametrize('victim', ['lidar', 'camera', 'gng', 'route'])
    def test_a_dead_sensor_or_node_stops_the_robot_before_a_crate(self, stack, victim):
        task = stack.cruise()
        stack.seconds_to_stop(victim)
        assert not stack.robot.velocity.any()
        assert not task.finish(0)
        assert not len(stack.robot.mishaps())

    def test_the_grid_follows_a_jump_of_the_localisation(self, stack):
        is_marked = stack.watch('route/map')
        stack.begin(down_hall())
        crate = stack.put_crate(3.5)
        assert stack.navigate((1.5, 0, 0)).finish(PATIENCE)
        stack.bench.until(lambda: is_marked(crate))
        stack.jump(upright_pose((0.5, 0.3, 0), 0.05))
        stack.bench.until(lambda: is_marked(crate) and not is_marked(crate - (0.5, 0.3, 0)))
        assert stack.navigate((5, 0, 0)).finish(PATIENCE)
        assert not len(stack.robot.mishaps())


def test_a_route_that_starts_over_its_own_goal_leads_down_the_ramp():
    with running('camera') as stack:
        stack.begin(errand := two_storeys())
        for goal in errand.course.tour[1:]:
            assert stack.navigate(goal).finish(PATIENCE)
        below = np.append(errand.goal[:2], 0.01)
        assert miss(stack, errand.goal) < 0.8
        assert stack.navigate(below).finish(PATIENCE)
        assert miss(stack, below) < 0.6
        assert not len(stack.robot.mishaps())
