"""A robot can drive on the floors of real recordings, whose poses err."""

import pytest
from floors import Recording, floor_scores, small_things


@pytest.mark.parametrize('name', ['hall', 'office', 'cabinet'])
def test_a_real_floor_is_open_and_its_obstacles_are_not(data, name):
    recording = Recording(data / 'robots' / name)
    for seed in 0, 1:
        found = floor_scores(recording, seed)
        assert found.blocked <= 0.01
        assert found.unknown <= 0.03
        assert found.freed <= 0.03
        assert found.routes >= 38
        assert not found.collisions


@pytest.mark.parametrize('seed', [0, 2])
def test_small_things_before_a_wheelchair_are_no_ground(data, seed):
    things, floor = small_things(data / 'robots' / 'wheelchair', seed)
    assert things <= 0.1
    assert floor >= 0.97
