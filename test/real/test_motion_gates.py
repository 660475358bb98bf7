"""On real recordings, still things stand still and walkers have their speed."""

import pytest
from floors import read
from walkers import restless_share, walkers

from gng_perception.io.sources import open_source


@pytest.mark.parametrize('name', ['hall', 'office'])
def test_nothing_moves_around_a_robot_in_an_empty_building(data, name):
    frames = (read(path)[0] for path in sorted((data / 'robots' / name).glob('*.npz')))
    assert restless_share(frames, 0.5) <= 0.02


def test_nothing_moves_on_a_still_desk(data):
    assert restless_share(open_source(data / 'tum_desk'), 0.1) <= 0.01


def test_the_walkers_in_a_factory_are_found_and_have_their_speed(data):
    found, right = walkers(data / 'robots' / 'factory')
    assert found >= 0.97
    assert right >= 0.9
