from dataclasses import replace

import numpy as np
import pytest
from holding import Surfaces, sampled
from hypothesis import given
from hypothesis import strategies as st
from staging import CAMERA, SENSOR, TABLE

from gng_perception import SceneModel, ShapeMemory
from gng_perception.formats.mesh import Mesh
from gng_perception.geometry import inverse, look_at, make_pose, transform, upright_pose
from gng_perception.grasping import Gripper, find_grasps
from gng_perception.grasping.grasps import best_of_each, targets
from gng_perception.grasping.view import View
from gng_perception.io.camera import Solid
from gng_perception.shapes import Primitive

CAN = Solid('cylinder', (0.06, 0.06, 0.12), (0, 0.15, 0))
BAR = Solid('box', (0.2, 0.04, 0.05), (0, -0.12, 0), 0.9)
CRATE = Solid('box', (0.12, 0.11, 0.1), (0, 0, 0), 0.4)


def seen(*solids, sensor=SENSOR, scene=None):
    scene, rng = scene or SceneModel(), np.random.default_rng(0)
    for _ in range(8):
        points = CAMERA.view([*solids, TABLE], sensor, rng).points
        scene.update(points, None, sensor)
    return scene


@pytest.fixture(scope='module')
def clutter():
    return seen(CAN, BAR, replace(CRATE, position=(0.12, 0.03, 0)))


def primitive(solid):
    return Primitive(solid.kind, solid.size[solid.kind == 'cylinder' :])


def held(grasp, solids, gripper=Gripper()):  # noqa: B008
    """The number, from 1, of the solid that it holds; 0 for none."""
    discs, rng = [], np.random.default_rng(0)
    for solid in solids:
        corners, faces = primitive(solid).mesh()
        corners = transform(upright_pose(solid.position, solid.yaw), corners)
        discs.append(sampled(Mesh(corners, faces), 0.002, rng))
    labels = np.repeat(np.arange(len(discs)) + 1, [len(each) for each in discs])
    truth = Surfaces(*np.hsplit(np.vstack(discs), 2), labels, np.array([0.0, 0, 1, 0]))
    return truth.held(grasp.pose, grasp.opening, gripper)


def test_each_thing_gets_several_grasps_and_the_best_holds_it():
    grasps = find_grasps(seen(CAN, BAR))
    scores = [each.score for each in grasps]
    assert len(grasps) > 4
    assert scores == sorted(scores, reverse=True)
    assert sorted(held(each, [CAN, BAR]) for each in best_of_each(grasps)) == [1, 2]
    for each in grasps:
        np.testing.assert_allclose(each.pose[:3, :3].T @ each.pose[:3, :3], np.eye(3), atol=1e-9)
        assert np.linalg.det(each.pose) > 0
        assert 0 < each.opening <= 0.08 + 1e-9
        assert each.retreat[2] > 0.99


def test_a_long_thing_is_held_near_its_middle():
    assert np.linalg.norm(find_grasps(seen(BAR))[0].pose[:3, 3] - BAR.centre) < 0.04


def test_a_thing_that_is_too_wide_gets_none_until_the_hand_is_larger():
    scene, large = seen(CRATE), Gripper(opening=0.16, finger_length=0.07)
    assert len(scene.objects) == 1
    assert find_grasps(scene) == []
    assert held(find_grasps(scene, gripper=large)[0], [CRATE], large)


def test_no_hand_touches_a_neighbour():
    wall = Solid('box', (0.3, 0.12, 0.25), (0, 0.28, 0))
    grasps = find_grasps(seen(CAN, wall))
    assert grasps
    assert {held(each, [CAN, wall]) for each in grasps} == {1}


@given(st.floats(0.02, 0.3), st.floats(0.02, 0.2), st.floats(0.005, 0.1), st.floats(0.01, 0.3))
def test_no_hand_of_any_size_holds_a_seen_point(clutter, opening, length, width, palm):
    gripper = Gripper(opening, length, width, palm=(0.03, palm, 0.05))
    points = transform(SENSOR, clutter.segments.points.astype(float))
    for grasp in find_grasps(clutter, gripper=gripper, min_score=0):
        local = transform(inverse(grasp.pose), points[points[:, 2] > 0.01])
        for low, high in gripper.boxes(grasp.opening, swept=True):
            assert not ((local > low + 0.003) & (local < high - 0.003)).all(axis=1).any()


def test_no_hand_goes_behind_another_thing():
    screen = Solid('box', (0.1, 0.3, 0.3), (-0.2, 0.29, 0))
    grasps = find_grasps(seen(CAN, screen), min_score=0)
    tips = np.array([transform(g.pose, Gripper().boxes(g.opening)[:2].mean(1)) for g in grasps])
    eye, face = SENSOR[:3, 3], -0.15
    crossings = eye + (tips - eye) * (face - eye[0]) / (tips[..., :1] - eye[0])
    behind = (crossings[..., 1] > 0.145) & (crossings[..., 2] < 0.295) & (tips[..., 0] > face)
    assert grasps
    assert not behind.any()


def test_what_was_seen_earlier_and_is_out_of_view_is_avoided():
    beam = Solid('box', (0.05, 0.5, 0.03), (-0.03, 0.15, 0.25))
    scene = seen(CAN, beam, sensor=look_at((-0.9, 0.15, 0.4), (0, 0.15, 0.15)))
    close = look_at((-0.3, 0.15, 0.3), (-0.08, 0.15, 0))
    unaware, aware = (find_grasps(seen(CAN, beam, sensor=close, scene=s)) for s in (None, scene))
    assert not any(held(each, [CAN, beam]) for each in unaware if each.pose[2, 2] < -0.95)
    assert any(each.pose[2, 2] < -0.95 for each in unaware)
    assert all(held(each, [CAN, beam]) for each in aware)


@pytest.mark.parametrize('shift', [0, 0.03, 0.3])
def test_a_stored_shape_is_used_unless_the_thing_has_moved_on(shift):
    memory, scene = ShapeMemory(), seen(CAN)
    memory.add('can', primitive(CAN))
    (found,) = memory.recall(*scene.samples)
    found = found.moved(make_pose((shift, 0, 0)))
    view = View.of(scene.graph, scene.segments)
    ((_, target),) = targets(view, [found.moved(SENSOR)], Gripper(), None)
    assert target.recalled == (shift == 0)
    assert held(find_grasps(scene, [found])[0], [CAN])


@pytest.mark.parametrize('shift', [None, (4e5, 5e6, 100)], ids=['no pose', 'map coordinates'])
def test_grasps_are_in_the_graphs_frame(shift):
    scene, pose = SceneModel(), None if shift is None else make_pose(shift) @ SENSOR
    for _ in range(8):
        scene.update(CAMERA.view([BAR, TABLE], SENSOR, np.random.default_rng(0)).points, None, pose)
    best = find_grasps(scene)[0]
    to_world = SENSOR if shift is None else inverse(make_pose(shift))
    assert held(replace(best, pose=to_world @ best.pose), [BAR])


def test_an_empty_scene_has_none():
    assert find_grasps(SceneModel()) == find_grasps(seen()) == []


def test_a_size_in_millimetres_is_refused():
    with pytest.raises(ValueError, match=r'opening must be a number from 0\.01 to 0\.3, not 80'):
        Gripper(opening=80)
