"""How one object's motion is measured."""

import numpy as np
import pytest

from gng_perception.objects.tracks import FrameInfo, Track, measure_motion


def followed(places, sizes=0.1):
    """The track after each frame, of a cube that is at these places along x."""
    track = Track(1, np.zeros((2, 3)), 1.0)
    for frame, (x, size) in enumerate(np.broadcast(places, sizes)):
        bounds = np.array([[[x, 0, 0], [x + size, size, size]]])
        info = FrameInfo(1, 1 + frame / 30, timed=True, still=True, key=True)
        measure_motion([track], bounds, np.full(1, 0.01), info)
        yield track


def test_one_jump_is_no_motion_but_a_steady_shift_is():
    assert not [*followed([0, 0, 0, 0.3, 0.3])][-1].moving
    assert not [*followed([0, 0, 0, 0.1, 0.1])][-1].moving
    assert [*followed([0, 0, 0.1, 0.2, 0.3])][-1].moving


@pytest.mark.parametrize(
    ('places', 'sizes'),
    [
        ([0, 0.6], 0.1),
        ([0, 0.5, 0.5, 1, 1], 0.1),
        ([0, 0, 0.3, 0.7, 0.7], [0.1, 0.1, 0.5, 0.1, 0.1]),
    ],
)
def test_an_id_that_passes_between_segments_has_no_velocity(places, sizes):
    assert not any(track.moving or track.velocity.any() for track in followed(places, sizes))


def test_a_fast_thing_that_stops_dead_loses_its_velocity():
    places = np.cumsum([0, 0.15, 0.25, 0.3, 0.3, 0.3, *[0] * 30])
    speeds = [track.velocity[0] * track.moving for track in followed(places)]
    assert speeds[5] > 7
    assert speeds[-1] == 0
