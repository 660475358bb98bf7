"""What real depth has and the scene does not: none of it may stretch a box or be an object."""

import numpy as np
import pytest
from scenes import QVGA, id_of, play
from scipy.ndimage import gaussian_filter, uniform_filter
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.geometry import look_at
from gng_perception.io.camera import DepthCamera, Solid, View, cast
from gng_perception.io.tabletop import TABLE_HEIGHT, things

VGA = DepthCamera()
ROOM = [Solid('box', (20, 20, 0.1), (0, 0, -0.1)), Solid('box', (0.1, 8, 3), (2.8, 0, 0))]
CRATE = Solid('box', (0.3, 0.3, 0.5), (1.9, -0.4, 0))
POSE = look_at((0, 0, 0.85), (2.4, 0, 0))


def depth_of(solids, pose=POSE):
    return cast(solids, pose, VGA.rays).points[:, 2].reshape(VGA.height, VGA.width)


def learned(depth, pose=POSE, frames=6):
    scene, rng = SceneModel(), np.random.default_rng(0)
    view = View((VGA.rays * depth.reshape(-1, 1)).astype('f4'), np.zeros(depth.size, int))
    for frame in range(frames):
        scene.update(VGA.with_noise(view, rng).points, frame / 30, pose)
    return scene


@pytest.mark.parametrize('pixels', [3, 5, 7])
def test_blended_edges_do_not_stretch_a_box(pixels):
    (found,) = learned(uniform_filter(depth_of([CRATE, *ROOM]), pixels, mode='nearest')).objects
    assert found.size[:2].max() < 0.4


def test_a_reflection_in_the_floor_is_no_part_of_a_box():
    image = depth_of([Solid('box', CRATE.size, (1.9, -0.4, -0.5))])
    depth = depth_of([CRATE, *ROOM])
    (found,) = learned(np.where((depth == depth_of(ROOM)) & (image > 0), image, depth)).objects
    np.testing.assert_allclose(found.centre, CRATE.centre, atol=0.03)
    np.testing.assert_allclose(found.size, CRATE.size, atol=0.04)


def test_what_stands_beside_a_table_is_no_reflection_of_its_upper_half():
    post = Solid('cylinder', (0.25, 0.25, 2 * TABLE_HEIGHT), (0.3, 0.76, 0))
    scene, stage = SceneModel(), Stage(VGA, look_at((-1.7, 0.9, 1.5), (0.2, 0.3, 0.6)))
    view = play(scene, stage, post, with_pose=True)
    assert id_of(scene, view, 0)
    assert np.mean(scene.labels(view.points[view.solids == 0]) == id_of(scene, view, 0)) > 0.95


def test_holes_in_a_dark_thing_do_not_break_it_up():
    depth, clean = depth_of([CRATE, *ROOM]), depth_of(ROOM)
    blotches = gaussian_filter(np.random.default_rng(0).standard_normal(depth.shape), 3)
    depth[(depth != clean) & (blotches > np.percentile(blotches, 65))] = np.nan
    (found,) = learned(depth).objects
    np.testing.assert_allclose(found.size, CRATE.size, atol=0.05)


def test_a_far_floor_with_a_stereo_cameras_ripples_gives_no_objects():
    pose = look_at((-0.5, 0, 1.2), (0.15, 0, 0.72))
    depth = depth_of([ROOM[0], Solid('box', (1.1, 2, 0.03), (0, 0, 0.69))], pose)
    ripples = gaussian_filter(np.random.default_rng(0).standard_normal(depth.shape), 4)
    assert learned(depth + 0.004 * depth**2 * ripples / ripples.std(), pose).objects == []


@pytest.mark.parametrize(('frames', 'count'), [(1, 5), (2, 5), (3, 6)])
def test_a_blob_is_an_object_only_once_it_has_lasted(frames, count):
    scene, stage = SceneModel(), Stage(QVGA)
    play(scene, stage, *things(), frames=6)
    blob = on_table('sphere', (0.06,) * 3, -0.2, -0.2, 0.15)
    play(scene, stage, *things(), blob, frames=frames, start=6 / 30)
    assert len(scene.objects) == count


@pytest.mark.parametrize('before', [15, 16, 17])
def test_between_two_cuts_a_new_thing_is_found_and_one_that_has_gone_is_dropped(before):
    scene, stage = SceneModel(), Stage(QVGA)
    play(scene, stage, *things(), frames=before)
    ball = on_table('sphere', (0.06,) * 3, -0.2, -0.2, 0.15)
    play(scene, stage, *things(), ball, frames=6, start=before / 30)
    assert len(scene.objects) == 6
    play(scene, stage, *things(), frames=1, start=(before + 6) / 30)
    assert len(scene.objects) == 5


def test_two_things_that_touch_for_a_moment_keep_their_ids():
    scene, stage = SceneModel(), Stage(QVGA)
    ids = set()
    for frame, gap in enumerate([0.03] * 15 + [0.02, 0.01, 0, 0, 0, 0, 0.01, 0.02, 0.03, 0.03]):
        pair = [on_table('box', (0.1, 0.12, 0.1), 0, y) for y in (-0.06, 0.06 + gap)]
        play(scene, stage, *pair, frames=1, start=frame / 30, with_pose=True)
        ids.add(tuple(found.id for found in scene.objects))
    assert ids == {(1, 2)}


def test_a_still_cans_box_does_not_turn():
    scene, stage, headings = SceneModel(), Stage(DepthCamera(320, 240, 0.003)), []
    for frame in range(30):
        play(
            scene, stage, on_table('cylinder', (0.07, 0.07, 0.12), 0, 0), frames=1, start=frame / 30
        )
        headings.append(scene.objects[0].pose[:3, 0])
    assert np.min(np.dot(headings[3:], headings[3])) > np.cos(np.radians(2))
