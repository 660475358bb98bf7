"""What is presumed of the ground around a ray-cast robot that has yet to move."""

import numpy as np
import pytest
from courses import Course, block
from piloting import Pilot
from rides import off
from robots import HAZARDS, SENSORS, Errand, Robot, down_hall, floor, walls

from gng_perception.geometry import inverse, transform
from gng_perception.navigation import NoRoute, find_route
from gng_perception.navigation.blind_zone import blind_zone
from gng_perception.navigation.grid import FREE
from gng_perception.navigation.sight import Sight


def at_rest(sensor, blocks, spoil=None):
    pilot = Pilot(Robot(Errand(Course(tuple(blocks), np.zeros((2, 3))), 0)), sensor)
    pilot.spoil = spoil or pilot.spoil
    pilot.look(4)
    return pilot.look(8)


def free(now, x, y):
    """The share of a rectangle."""
    points = np.mgrid[x[0] : x[1] : 20j, y[0] : y[1] : 20j].reshape(2, -1).T
    return np.mean(now.near.at(points) == FREE)


def no_returns(sensor, x, y):
    def spoil(points):
        a, b, z = transform(SENSORS[sensor][1], points.astype(float)).T
        points[(a > x[0]) & (a < x[1]) & (b > y[0]) & (b < y[1]) & (z < 0.1)] = np.nan

    return spoil


@pytest.mark.parametrize('sensor', SENSORS)
def test_a_robot_has_a_way_out_of_its_first_pose(sensor):
    now = at_rest(sensor, down_hall().course.blocks)
    assert free(now, (-0.2, 2), (-0.3, 0.3)) == 1
    assert find_route(now.terrain, now.pose[:3, 3], (1.8, 0))[-1, 0] == pytest.approx(1.8)


def test_a_lidar_leaves_along_a_corridor_in_which_it_sees_little_floor():
    now = at_rest('lidar', [*walls(y=(-1, 1)), *floor()])
    assert free(now, (-2, 2), (-0.35, 0.35)) == 1


def test_nothing_is_presumed_behind_a_camera():
    assert free(at_rest('camera', down_hall().course.blocks), (-2, -0.5), (-1, 1)) == 0


@pytest.mark.parametrize(
    ('sensor', 'kind', 'x'),
    [
        *(('lidar', kind, x) for kind, x in (('stairwell', 1), ('dock', 1), ('pallet', 1.1))),
        ('lidar', 'hatch', 1.8),
        *(('camera', kind, 0.55) for kind in ('stairwell', 'dock', 'hatch', 'pallet')),
    ],
)
def test_a_hazard_that_begins_in_the_blind_zone_is_not_freed(sensor, kind, x):
    now = at_rest(sensor, HAZARDS[kind](x, np.random.default_rng(0)))
    near = x + (0.35 if kind == 'pallet' else 0.03)
    assert free(now, (near, near + 0.4), (-0.25, 0.25)) == 0
    if sensor == 'lidar':
        assert free(now, (-2, 0), (-0.3, 0.3)) == 1


@pytest.mark.parametrize(
    ('sensor', 'x', 'y'), [('lidar', (1.5, 2.45), (-0.4, 0.4)), ('camera', (0.5, 1.3), (-9, 9))]
)
def test_ground_that_was_looked_at_and_gave_nothing_is_not_freed(sensor, x, y):
    now = at_rest(sensor, down_hall().course.blocks, no_returns(sensor, x, y))
    assert free(now, (x[0], x[1] - 0.1), (-0.3, 0.3)) == 0


def test_lower_ground_before_a_camera_is_not_taken_for_its_own():
    now = at_rest(
        'camera', [block((-2, 0.5), (-3, 3), (-1, 0)), block((0, 9), (-5, 5), (-1, -0.2))]
    )
    with pytest.raises(NoRoute):
        find_route(now.terrain, now.pose[:3, 3], (2, 0))


def test_a_jolt_does_not_cost_a_lidar_its_zone():
    now = at_rest('lidar', down_hall().course.blocks)
    jolt, (sight,) = off(now.pose, pitch=2) @ inverse(now.pose), now.sights
    jolted = Sight(transform(jolt, sight.origin), jolt[:3, :3] @ sight.lowest_ray, all_round=True)
    zone = blind_zone(now.terrain, jolt @ now.pose, [jolted])
    assert len(zone) * 0.05**2 > np.pi * 2.2**2
    assert np.abs(zone[:, 2]).max() < 0.02
