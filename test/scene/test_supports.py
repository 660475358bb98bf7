"""What is a support and what is an object, when size alone does not say."""

import numpy as np
import pytest
from scenes import id_of, play
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.geometry import look_at, transform
from gng_perception.io.camera import DepthCamera, Solid
from gng_perception.io.tabletop import CAMERA_POSE
from gng_perception.scene import Surface

VGA = DepthCamera()
FLOOR = Solid('box', (8, 8, 0.1), (0, 0, -0.1))


def look(solids, pose, with_pose=True, frames=5):
    scene, rng = SceneModel(), np.random.default_rng(0)
    for _ in range(frames):
        view = VGA.view(solids, pose, rng)
        scene.update(view.points, sensor_pose=pose if with_pose else None)
    return scene, view


def share_labelled(scene, view, number, id_):
    return np.mean(scene.labels(view.points[view.solids == number]) == id_)


def stool(height):
    legs = [(x, y, 0) for x in (-0.13, 0.13) for y in (-0.13, 0.13)]
    return [
        Solid('cylinder', (0.36, 0.36, 0.03), (0, 0, height - 0.03)),
        *(Solid('box', (0.03, 0.03, height - 0.03), foot) for foot in legs),
    ]


def tray(height):
    walls = [((0.4, 0.01, 0.12), (0, y, height)) for y in (-0.15, 0.15)]
    walls += [((0.01, 0.3, 0.12), (x, 0, height)) for x in (-0.2, 0.2)]
    return [Solid('box', (0.4, 0.3, height), (0, 0, 0)), *(Solid('box', *wall) for wall in walls)]


@pytest.mark.parametrize('with_pose', [True, False])
@pytest.mark.parametrize(
    ('furniture', 'eye'),
    [
        (stool(0.45), (-0.7, 0.1, 1.1)),
        ([Solid('box', (0.32, 0.42, 0.45), (0, 0, 0), 0.3)], (-0.7, 0.1, 1.1)),
        (tray(0.45), (-0.1, 0, 1.0)),
    ],
    ids=['stool', 'box', 'bin'],
)
def test_a_small_top_is_a_support_if_things_stand_on_it(furniture, eye, with_pose):
    standing = [
        Solid('cylinder', (0.08, 0.08, 0.03), (-0.02, 0.07, 0.45)),
        Solid('box', (0.06, 0.08, 0.09), (0.02, -0.07, 0.45), 0.4),
    ]
    pose = look_at(eye, (0, 0, 0.45))
    scene, view = look([*standing, *furniture, FLOOR], pose, with_pose)
    ids = [id_of(scene, view, number) for number in range(2)]
    assert len(set(ids) - {0}) == 2
    assert all(share_labelled(scene, view, n, id_) > 0.85 for n, id_ in enumerate(ids))
    assert all(found.size.max() < 0.12 for found in scene.objects if found.id in ids)
    graph = scene.graph
    x, y, z = (graph.positions if with_pose else transform(pose, graph.positions)).T
    top = (np.abs(z - 0.45) < 0.002) & (np.hypot(x, y) < 0.14)
    assert np.mean(graph.surfaces[top] == Surface.SUPPORT) > 0.9


@pytest.mark.parametrize('size', [(0.6, 0.4, 0.4), (0.6, 0.6, 0.6), (0.7, 0.5, 0.12)])
@pytest.mark.parametrize('with_pose', [True, False])
def test_a_carton_with_nothing_on_it_is_an_object(size, with_pose):
    carton = Solid('box', size, (0, 0, 0), 0.5)
    scene, _ = look([carton, FLOOR], look_at((-1.5, 0, 1.4), (0, 0, 0.2)), with_pose)
    (found,) = scene.objects
    np.testing.assert_allclose(found.size, size, atol=0.04)


def test_an_empty_side_table_is_a_support():
    top = Solid('box', (0.7, 0.6, 0.04), (0, 0, 0.5))
    legs = [Solid('box', (0.04, 0.04, 0.5), (x, y, 0)) for x in (-0.3, 0.3) for y in (-0.25, 0.25)]
    scene, view = look([top, *legs, FLOOR], look_at((-1.5, 0.3, 1.4), (0, 0, 0.3)))
    assert share_labelled(scene, view, 0, 0) > 0.99


@pytest.mark.parametrize('warp', [0, 0.02])
def test_books_and_keyboards_are_objects_on_a_table_that_the_camera_warps(warp):
    low = [
        on_table('box', (0.2, 0.14, 0.01), -0.1, 0.25, yaw=0.3),
        on_table('box', (0.14, 0.42, 0.015), -0.12, -0.15),
        on_table('cylinder', (0.18, 0.18, 0.012), 0.18, 0.05),
    ]
    scene, stage = SceneModel(), Stage(DepthCamera(noise=0.003))
    u, v, _ = stage.camera.rays.T
    for _ in range(8):
        view = stage.view(*low)
        points = view.points * (1 + warp * (u * u + v * v))[:, None]
        scene.update(points, sensor_pose=CAMERA_POSE)
    assert len(scene.objects) == 3
    for number in range(3):
        labels = scene.labels(points[view.solids == number])
        assert np.mean(labels == np.median(labels)) > 0.8
        assert np.median(labels) > 0


def test_a_sheet_of_paper_is_no_object():
    scene = SceneModel()
    play(scene, Stage(VGA), on_table('box', (0.3, 0.21, 0.001), 0, 0), frames=6)
    assert scene.objects == []
