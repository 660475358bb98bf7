"""Which sensor has been silent longest, and where each begins to see the ground."""

import numpy as np
import pytest
from robots import SENSORS, Robot, down_hall

from gng_perception.navigation.watchdog import SensorWatch

SECOND = 10**9


def test_a_sensor_counts_once_it_is_expected_or_heard_and_no_other_hides_it():
    watch = SensorWatch(['front', 'rear'])
    watch.hear('front', 'a', 1, SECOND)
    assert watch.longest_silent == ('rear', 0)
    watch.hear('rear', 'b', 1, 2 * SECOND)
    watch.hear('front', 'c', 2, 3 * SECOND)
    watch.hear('rear', 'b', 2, 4 * SECOND)
    assert watch.longest_silent == ('front', SECOND)


def test_a_repeated_cloud_is_no_sign_of_life_unless_the_driver_sets_no_stamps():
    for stamp, heard in (7, SECOND), (0, 2 * SECOND):
        watch = SensorWatch()
        for time in SECOND, 2 * SECOND:
            watch.hear('', 'lidar', stamp, time)
        assert watch.longest_silent == ('lidar', heard)


def test_a_sensor_from_before_the_clock_was_reset_is_silent():
    watch = SensorWatch()
    watch.hear('', 'a', 1, 100 * SECOND)
    watch.hear('', 'b', 1, SECOND)
    assert watch.longest_silent == ('a', 0)


@pytest.mark.parametrize(('sensor', 'metres'), [('lidar', 2.24), ('camera', 0.69)])
def test_the_blind_range_is_where_the_lowest_ray_meets_the_floor(sensor, metres):
    points, watch = Robot(down_hall()).scan(sensor), SensorWatch()
    watch.hear('', sensor, 1, 1)
    watch.look('', sensor, SENSORS[sensor][1], points[np.isfinite(points[:, 0])], (1, len(points)))
    (sight,) = watch.sights
    assert sight.blind_range(np.eye(4)) == pytest.approx(metres, abs=0.02)
    assert sight.all_round == (sensor == 'lidar')
