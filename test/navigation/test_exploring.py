"""A ray-cast robot that is sent to goals on ground that it has not seen."""

import numpy as np
import pytest
from courses import yard
from piloting import Pilot
from robots import Robot, across_hall, into_hazard, through_door

from gng_perception.geometry import make_pose
from gng_perception.navigation import NoRoute, RouteParameters, graph_of_cloud
from gng_perception.navigation.exploring import NEAR_END, Explorer, before_crossing
from gng_perception.navigation.live import LiveMap


@pytest.mark.parametrize(
    ('sensor', 'errand'),
    [('lidar', across_hall(2)), ('camera', across_hall(2)), ('lidar', through_door(0))],
    ids=['behind a crate', 'behind the camera', 'through a door'],
)
def test_it_gets_there_from_rest(sensor, errand):
    pilot = Pilot(robot := Robot(errand), sensor)
    assert pilot.drive_to(errand.goal, seconds=60)
    assert np.linalg.norm(robot.pose[:3, 3] - errand.goal) < 0.5
    assert not len(robot.mishaps())


def test_a_diagonal_door_stays_open_as_a_camera_comes_near():
    pilot = Pilot(robot := Robot(errand := through_door(0)), 'camera')
    assert pilot.drive_to(errand.goal)
    assert pilot.problem is None
    assert not len(robot.mishaps())


def test_it_goes_to_look_at_a_goal_beyond_a_dock_and_stays_on_it():
    errand = into_hazard('dock', 0)
    pilot = Pilot(robot := Robot(errand), 'camera')
    assert not pilot.drive_to(errand.goal, seconds=8)
    assert np.linalg.norm(robot.track, axis=1).max() > 1.5
    assert not len(robot.mishaps())


def test_it_climbs_to_look_at_an_unseen_deck_over_a_floor_that_it_has_seen():
    x, y = np.mgrid[-4:6:0.05, -2:3:0.05].reshape(2, -1)
    on_ramp = (x > -2.5) & (x < 3) & (y > 1)
    graph = graph_of_cloud(np.column_stack([x, y, on_ramp * (x + 2.5) / 4.4]))
    now = LiveMap().look_around(graph, None, RouteParameters(), make_pose((0, -1, 0)))
    route, _ = Explorer(np.array([4.3, 2, 1.25])).leg(now)
    assert route[-1, 2] > 1


def test_a_goal_in_an_obstacle_is_not_sought():
    now = LiveMap().look_around(yard(), None, RouteParameters(), make_pose((1, 1, 0)))
    with pytest.raises(NoRoute, match='does not fit at the goal'):
        Explorer(np.array([4.0, 2])).leg(now)


def test_a_leg_ends_before_it_comes_over_its_own_start():
    angles = np.linspace(0, 2 * np.pi, 200)
    spiral = np.column_stack([3 * np.cos(angles), 3 * np.sin(angles), 0.3 * angles])
    leg = before_crossing(spiral)
    assert NEAR_END <= np.linalg.norm(leg[-1, :2] - leg[0, :2]) < NEAR_END + 0.1
    assert len(before_crossing(spiral[5:-5])) == 190
