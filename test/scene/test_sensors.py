"""Several sensors, one graph."""

import numpy as np
import pytest
from rooms import LIDAR, ROOM, mounted
from scenes import QVGA, id_of, nodes_near
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.geometry import look_at
from gng_perception.io.camera import Lidar, Solid
from gng_perception.io.tabletop import CAMERA_POSE, TABLE_HEIGHT, things
from gng_perception.sensing.filters import FilterParameters

OTHER_SIDE = look_at((0.6, 0.7, 1.3), (0, 0, TABLE_HEIGHT))
CAMERA_IN_ROOM = look_at((0.5, 0.2, 1.2), (2.5, 0.6, 0.2))


def two_cameras(scene, frames, solids):
    """Yield each camera's view, once the scene has learned it."""
    stages = {'left': Stage(QVGA), 'right': Stage(QVGA, OTHER_SIDE)}
    for frame in frames:
        for lag, (name, stage) in enumerate(stages.items()):
            view = stage.view(*solids(frame / 30))
            scene.update(view.points, frame / 30 + lag * 1e-4, stage.pose, sensor=name)
            yield view


def test_what_two_cameras_see_is_one_still_object_with_one_id():
    scene = SceneModel()
    views = two_cameras(scene, range(12), lambda _: things())
    ids = [tuple(id_of(scene, view, number) for number in range(5)) for view in views]
    assert len(set(ids[4:])) == 1
    on_table_top = [found for found in scene.objects if found.centre[2] > TABLE_HEIGHT]
    assert sorted(ids[-1]) == [found.id for found in on_table_top]
    assert max(np.linalg.norm(found.velocity) for found in on_table_top) < 0.04


def test_a_moving_object_has_its_velocity_with_two_cameras():
    scene = SceneModel()
    *_, view = two_cameras(
        scene, range(15), lambda t: [on_table('sphere', (0.09,) * 3, 0, 0.3 * t)]
    )
    (found,) = [each for each in scene.objects if each.id == id_of(scene, view, 0)]
    np.testing.assert_allclose(found.velocity, (0, 0.3, 0), atol=0.08)


def camera_and_lidar(scene, frames, solids, lidar=LIDAR, camera=True):
    rng = np.random.default_rng(frames[0])
    for frame in frames:
        if camera:
            seen = QVGA.view(solids, CAMERA_IN_ROOM, rng)
            scene.update(seen.points, frame / 10, CAMERA_IN_ROOM, sensor='camera')
            yield seen
        # The LiDAR stamps from its own power-on.
        swept = lidar.view(solids, mounted(), rng)
        scene.update(swept.points, 5000 + frame / 10, mounted(), sensor='lidar')
        yield swept


def test_a_camera_and_a_lidar_share_an_object_and_keep_their_own():
    scene = SceneModel()
    ids = [id_of(scene, view, 0) for view in camera_and_lidar(scene, range(8), ROOM)]
    assert len(set(ids[2:])) == 1
    for _ in camera_and_lidar(scene, range(8, 10), ROOM):
        assert len(scene.objects) == 3


def test_a_lidar_does_not_clear_what_fits_between_its_rings_but_does_what_is_large():
    small = Solid('box', (0.06,) * 3, (1.9, 0.3, 0.48))
    scene, sparse = SceneModel(), Lidar(columns=720)
    list(camera_and_lidar(scene, range(3), (*ROOM, small), sparse))
    before = nodes_near(scene, small.centre, 0.06).sum()
    list(camera_and_lidar(scene, range(3, 20), (*ROOM[1:], small), sparse, camera=False))
    assert nodes_near(scene, small.centre, 0.06).sum() >= before > 3
    assert not nodes_near(scene, (2.5, 1, 0.6), 0.4).any()


def test_each_sensor_has_its_own_filters():
    scene = SceneModel(crop_max=(9, 9, 2))
    scene.filters['lidar'] = FilterParameters(min_range=3.5)
    list(camera_and_lidar(scene, range(3), ROOM))
    assert nodes_near(scene, (2.5, 1, 0.4), 0.5).any()
    assert not nodes_near(scene, (1, -2.5, 0.4), 0.5).any()
    assert scene.graph.positions[:, 2].max() < 2


@pytest.mark.parametrize('silence', ['no returns', 'no clouds'])
def test_what_a_silent_sensor_saw_is_no_longer_in_view(silence):
    scene, stage = SceneModel(), Stage(QVGA)
    scene.update(stage.view(*things()).points, 0, CAMERA_POSE, sensor='head')
    assert len(scene.objects) == 5
    nothing = np.full((99, 3), np.nan)
    scene.update(nothing, 0.1, sensor='head' if silence == 'no returns' else 'other')
    if silence == 'no clouds':
        assert len(scene.objects) == 5
        scene.update(nothing, 2, sensor='other')
    assert scene.objects == []
    assert len(scene.segments.points) == 0
