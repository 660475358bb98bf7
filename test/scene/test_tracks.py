"""How one object's motion is measured."""

import numpy as np

from gng_perception.segmentation.tracks import FrameInfo, Track, measure_motion


def test_a_piece_that_was_seen_once_moves_with_the_thing_that_it_touched_then():
    cart = np.array([[0, 0, 0], [1, 1, 1.0]])
    bounds = np.array([cart, cart * 0.1 - (0.1, 0, 0), cart * 0.1 + (1.3, 0, 0)])
    mover, behind, ahead = known = [Track(k, b, 1.0) for k, b in enumerate(bounds, 1)]
    first, second = (FrameInfo(1, time, timed=True, still=True, key=True) for time in (1.0, 1.1))
    measure_motion(known, bounds, bounds, np.full(3, 0.01), known, first)
    moved = bounds[:1] + np.array([0.3, 0, 0])
    measure_motion([mover], moved, moved, np.full(1, 0.01), known, second)
    assert (mover.moving, behind.moving, ahead.moving) == (True, True, False)


def test_one_jump_is_no_motion_but_a_steady_shift_is():
    def moves(places):
        track = Track(1, np.zeros((2, 3)), 1.0)
        for frame, x in enumerate(places):
            bounds = np.array([[[x, 0, 0], [x + 0.1, 0.1, 0.1]]])
            info = FrameInfo(1, 1 + frame / 30, timed=True, still=True, key=True)
            measure_motion([track], bounds, bounds, np.full(1, 0.01), [track], info)
        return track.moving

    assert not moves([0, 0, 0, 0.3, 0.3])
    assert moves([0, 0, 0.1, 0.2, 0.3])
