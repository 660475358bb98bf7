from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from staging import SENSOR, photograph

from gng_perception.geometry import look_at, upright_pose
from gng_perception.io.camera import Solid
from gng_perception.shapes import Primitive, ShapeMemory, SteadyRecall, TemplateLibrary

CAN = Solid('cylinder', (0.07, 0.07, 0.12), (0, 0, 0))
CONE = Solid('cone', (0.10, 0.10, 0.14), (0, 0, 0))
STRANGER = Solid('box', (0.07, 0.07, 0.1), (0, 0, 0), 0.5)


@pytest.fixture(scope='module')
def memory():
    return TemplateLibrary(builtin='always').memory


def follow(memory, frames):
    steady = SteadyRecall(memory)
    return [steady.update(*photograph(things, seed=seed))[0] for seed, things in enumerate(frames)]


def names(memory, frames):
    return [found.name for found in follow(memory, frames)]


def test_a_name_comes_at_once_and_is_back_at_once_after_a_bad_frame(memory):
    assert names(memory, [[CAN]] * 3 + [[STRANGER], [CAN]]) == ['can'] * 3 + [None, 'can']


def test_one_lucky_frame_gives_no_name(memory):
    assert names(memory, [[STRANGER]] * 3 + [[CAN], [STRANGER]]) == [None] * 5


def test_an_id_that_passes_to_another_thing_loses_its_name(memory):
    assert names(memory, [[CAN]] * 3 + [[STRANGER]] * 4)[3:] == [None] * 4
    swapped = names(memory, [[CAN]] * 3 + [[CONE]] * 3)[3:]
    assert 'can' not in swapped
    assert swapped[-1] == 'cone'


def test_a_name_outlasts_an_occlusion_under_which_it_would_not_be_given(memory):
    hidden = [CAN, Solid('box', (0.005, 0.2, 0.3), (-0.12, 0.09, 0))]
    assert names(memory, [hidden]) == [None]
    assert names(memory, [[CAN]] + [hidden] * 7) == ['can'] * 8


def test_a_rolling_ball_is_followed_without_spinning(memory):
    places = [(0, y, 0) for y in np.linspace(-0.2, 0.2, 10)]
    detections = follow(memory, [[Solid('sphere', (0.09,) * 3, place)] for place in places])
    poses = np.array([SENSOR @ found.pose for found in detections])
    assert {found.name for found in detections} == {'ball'}
    np.testing.assert_allclose(poses[:, :3, 3], places, atol=0.002)
    assert np.abs(np.diff(poses[:, :3, :3], axis=0)).max() < 0.1


def test_an_unknown_object_is_followed_between_searches_and_named_once_it_can_be(memory):
    places = [(0, y, 0) for y in np.linspace(0, 0.1, 6)]
    frames = [[Solid('box', STRANGER.size, place, 0.5)] for place in places] + [[CAN]] * 8
    detections = follow(memory, frames)
    centres = [(SENSOR @ found.box.pose)[:3, 3] for found in detections[:6]]
    np.testing.assert_allclose(centres, np.add(places, (0, 0, 0.05)), atol=0.008)
    assert detections[-1].name == 'can'


def test_a_stranger_whose_segment_flickers_is_searched_only_now_and_then(memory, monkeypatch):
    examine = Mock(wraps=memory.examine)
    monkeypatch.setattr(memory, 'examine', examine)
    frames = [[replace(STRANGER, size=(0.07, 0.07, height))] for height in (0.1, 0.06) * 5]
    detections = follow(memory, frames)
    assert not any(found.name for found in detections)
    assert examine.call_count <= 3
    heights = [found.box.size[2] for found in detections]
    np.testing.assert_allclose(heights, (0.1, 0.06) * 5, atol=0.008)


@pytest.mark.parametrize('hidden_frames', range(3, 8))
def test_an_object_is_named_two_frames_after_it_comes_out_from_behind_another(
    memory, hidden_frames
):
    hidden = [CAN, Solid('box', (0.005, 0.2, 0.3), (-0.12, 0.09, 0))]
    found = names(memory, [hidden] * hidden_frames + [[CAN]] * 2)
    assert found[0] is None
    assert found[-1] == 'can'


def test_a_lifted_object_is_followed_in_one_segment_with_the_arm_and_under_its_id(memory):
    steady = SteadyRecall(memory)
    steady.update(*photograph([CAN]))
    for step, z in enumerate(np.linspace(0, 0.08, 8)):
        arm = Solid('box', (0.05, 0.3, 0.05), (0, 0.18, z + 0.04))
        points, labels = photograph([Solid('cylinder', CAN.size, (0, 0, z)), arm], seed=step)
        (found,) = steady.update(points, 7 * (labels > 0))
        assert (found.object_id, found.name) == (7, 'can')
        np.testing.assert_allclose((SENSOR @ found.pose)[:3, 3], (0, 0, z), atol=0.003)


def test_a_slow_turn_in_place_is_followed_in_every_frame(memory):
    yaws = 0.5 + 0.04 * np.arange(8)
    frames = [[Solid('box', (0.1, 0.06, 0.16), (0, 0, 0), yaw)] for yaw in yaws]
    poses = np.array([SENSOR @ found.pose for found in follow(memory, frames)])
    np.testing.assert_allclose(np.arctan(poses[:, 1, 0] / poses[:, 0, 0]), yaws, atol=0.05)


def test_a_template_that_is_added_is_used_in_the_next_frames():
    steady, frame = SteadyRecall(ShapeMemory()), photograph([CAN])
    assert steady.update(*frame)[0].name is None
    steady.memory.add('can', Primitive('cylinder', CAN.size[1:]))
    assert [steady.update(*frame)[0].name for _ in range(3)][-1] == 'can'


def test_a_removed_template_is_forgotten_at_once():
    steady, frame = SteadyRecall(TemplateLibrary(builtin='always').memory), photograph([CAN])
    assert steady.update(*frame)[0].name == 'can'
    steady.memory.remove('can')
    assert steady.update(*frame)[0].name is None


def orbit(memory, thing, with_pose):
    """The detections, in the world, of a camera that goes round."""
    steady = SteadyRecall(memory)
    for seed, angle in enumerate(np.linspace(0, 3, 20)):
        sensor = look_at((-0.6 * np.cos(angle), 0.6 * np.sin(angle), 0.55), (0, 0, 0.05))
        frame = photograph([thing], sensor=sensor, seed=seed)
        yield steady.update(*frame, sensor_pose=sensor if with_pose else None)[0].moved(sensor)


@pytest.mark.parametrize('with_pose', [False, True])
@pytest.mark.parametrize('height', [0, 0.2])
@pytest.mark.parametrize('size', [(0.22, 0.05, 0.05), (0.1, 0.08, 0.06)])
def test_an_unknown_objects_box_does_not_turn_with_the_camera(size, height, with_pose):
    true_axes = upright_pose((0, 0, 0), 0.4)[:3, :3]
    for found in orbit(ShapeMemory(), Solid('box', size, (0, 0, height), 0.4), with_pose):
        cosines = np.abs(true_axes.T @ found.box.pose[:3, :3]).max(axis=0)
        assert cosines.min() > np.cos(np.radians(5))


@pytest.mark.parametrize(
    'thing',
    [
        CAN,
        CONE,
        Solid('sphere', (0.09,) * 3, (0, 0, 0)),
        Solid('box', (0.1, 0.06, 0.16), (0, 0, 0)),
    ],
    ids=lambda thing: thing.kind,
)
def test_a_symmetric_thing_keeps_its_pose_as_the_camera_goes_round(memory, thing):
    detections = list(orbit(memory, thing, with_pose=True))
    assert all(found.name for found in detections)
    assert np.ptp([found.pose[:3, :3] for found in detections], axis=0).max() < 0.04
    np.testing.assert_allclose([found.pose[:3, 3] for found in detections], 0, atol=0.003)


@pytest.mark.parametrize('lift', [0.01, 0.04, 0.2])
def test_a_lifted_object_is_never_given_its_old_pose_nor_a_low_score(memory, lift):
    frames = [[CAN]] * 3 + [[replace(CAN, position=(0, 0, lift))]] * 3
    for (thing,), found in zip(frames, follow(memory, frames), strict=True):
        assert found.name is None or found.score >= memory.parameters.min_score
        np.testing.assert_allclose((SENSOR @ found.box.pose)[:3, 3], thing.centre, atol=0.005)


def test_an_unknown_object_that_turns_in_place_has_the_box_of_each_frame():
    yaws = 0.3 + 0.15 * np.arange(6)
    frames = [[Solid('box', (0.14, 0.08, 0.05), (0, 0, 0), yaw)] for yaw in yaws]
    poses = np.array([SENSOR @ found.pose for found in follow(ShapeMemory(), frames)])
    np.testing.assert_allclose(np.arctan(poses[:, 1, 0] / poses[:, 0, 0]), yaws, atol=0.06)
