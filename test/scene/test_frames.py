"""Clouds in any frame, from sensors that are mounted in any way."""

import numpy as np
import pytest
from rooms import LIDAR, ROOM, SHELL, THINGS, mounted, overlap
from scenes import QVGA, play
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.geometry import inverse, look_at, make_pose, transform
from gng_perception.io.camera import Lidar, Solid
from gng_perception.io.tabletop import CAMERA_POSE, TABLE_HEIGHT, things
from gng_perception.scene import Surface


@pytest.mark.parametrize('offset', [(0, 0, 0), (0.78, 0, 0), (0, 0, -TABLE_HEIGHT), (300, 100, 0)])
@pytest.mark.parametrize('given', [True, False])
def test_a_cloud_in_a_fixed_frame_gives_the_same_objects_and_surfaces(offset, given):
    scene, stage, pose = SceneModel(), Stage(QVGA), make_pose(offset) @ CAMERA_POSE
    for _ in range(4):
        view = stage.view(*things())
        points = np.random.default_rng(0).permutation(transform(pose, view.points))
        scene.update(points, sensor_origin=pose[:3, 3] if given else None)
    labels, graph = scene.labels(transform(pose, view.points)), scene.graph
    assert min(overlap(labels, view.solids, number) for number in range(5)) > 0.7
    assert all(found.pose[2, 2] == 1 for found in scene.objects)
    table = np.abs(graph.positions[:, 2] - offset[2] - TABLE_HEIGHT) < 0.004
    assert np.mean(graph.surfaces[table] == Surface.SUPPORT) > 0.9
    assert scene.sensors_without_origin == ([] if given else [''])


def test_with_its_origin_such_a_cloud_clears_ghosts():
    scene, stage = SceneModel(), Stage(QVGA)
    for solids in things(), things(), []:
        points = transform(CAMERA_POSE, stage.view(*solids).points)
        scene.update(points, sensor_origin=CAMERA_POSE[:3, 3])
    x, _, z = scene.graph.positions.T
    assert z[x < 1].max() < TABLE_HEIGHT + 0.02


def test_a_cloud_merged_from_two_cameras_gives_whole_objects():
    poses = CAMERA_POSE, look_at((0.7, 0.6, 1.3), (0, 0, TABLE_HEIGHT))
    scene, stages = SceneModel(), [Stage(QVGA, pose) for pose in poses]
    for _ in range(5):
        views = [stage.view(*things()) for stage in stages]
        points = np.vstack([transform(p, v.points) for p, v in zip(poses, views, strict=True)])
        scene.update(points)
    solids, labels = np.concatenate([view.solids for view in views]), scene.labels(points)
    assert min(overlap(labels, solids, number) for number in range(5)) > 0.85


@pytest.mark.parametrize('mount', [{}, {'pitch': 25}, {'roll': 180}, {'roll': 160, 'yaw': 40}])
def test_a_lidar_finds_its_floor_however_it_is_mounted(mount):
    scene, rng, pose = SceneModel(), np.random.default_rng(0), mounted(**mount)
    for _ in range(6):
        scene.update(LIDAR.view(ROOM, pose, rng).points)
    graph = scene.graph
    floor = np.abs(transform(pose, graph.positions)[:, 2]) < 0.04
    assert np.mean(graph.surfaces[floor] == Surface.SUPPORT) > 0.85
    assert min(found.pose[:3, 2] @ pose[2, :3] for found in scene.objects) > 0.999


def test_a_2d_scan_gives_obstacles_and_walls_and_clears_what_has_gone():
    scene, rng, pose = SceneModel(), np.random.default_rng(0), mounted(z=0.3)
    scanner = Lidar(1, 720, 0.0)
    for _ in range(8):
        scene.update(scanner.view(ROOM, pose, rng).points, sensor_pose=pose)
    assert len(scene.objects) == 3
    assert set(scene.graph.surfaces) == {Surface.OBJECT, Surface.WALL}
    scene.update(scanner.view(SHELL, pose, rng).points, sensor_pose=pose)
    assert np.linalg.norm(scene.graph.positions[:, :2], axis=1).min() > 3.8


@pytest.mark.parametrize('speed', [0, 0.02])
def test_a_thing_that_hung_before_the_sky_is_cleared(speed):
    ground, hanging = (
        Solid('box', (14, 14, 0.1), (0, 0, -0.1)),
        Solid('box', (0.3,) * 3, (1.5, 0, 1)),
    )
    scene, rng = SceneModel(), np.random.default_rng(0)
    for frame, solids in enumerate([[ground, hanging]] * 3 + [[ground]] * 5):
        pose = look_at((speed * frame, 0, 1), (9, 0, 1))
        scene.update(QVGA.view(solids, pose, rng).points, frame / 10, pose)
    assert scene.graph.positions[:, 2].max() < 0.1


def test_an_obstacle_in_the_blind_zone_is_kept():
    ground, post = (
        Solid('box', (14, 14, 0.1), (0, 0, -0.1)),
        Solid('box', (0.05, 0.2, 0.2), (0.7, 0, 0.9)),
    )
    scene, rng = SceneModel(), np.random.default_rng(0)
    for frame in range(25):
        pose = look_at((0.01 * frame, 0, 1), (9, 0, 1))
        points = QVGA.view([ground, post], pose, rng).points
        scene.update(np.where(points[:, 2:] > 0.55, points, np.nan), frame / 10, pose)
    assert np.sum(scene.graph.positions[:, 2] > 0.8) > 20


@pytest.mark.parametrize('what_moves', ['sensor', 'sensor with a pose', 'thing'])
def test_a_sensor_that_moves_without_a_pose_is_noticed(what_moves):
    scene = SceneModel()
    for frame in range(20):
        shift = 0.01 * frame
        if what_moves == 'thing':
            play(scene, Stage(QVGA), on_table('box', (0.2, 0.3, 0.3), 0, shift), frames=1)
        else:
            stage = Stage(QVGA, make_pose((shift, shift, 0)) @ CAMERA_POSE)
            play(scene, stage, *things(), frames=1, with_pose=what_moves != 'sensor')
    assert scene.moving_sensors == ([''] if what_moves == 'sensor' else [])


@pytest.mark.parametrize('jump', [(0.3, 0.2, 0), (-0.6, 0.9, 0.1)])
def test_a_jump_of_the_map_leaves_no_doubled_walls(jump):
    scene, rng, pose = SceneModel(), np.random.default_rng(0), mounted()
    error = mounted(jump[0], jump[1], 0, yaw=np.degrees(jump[2]))
    for believed in [pose] * 5 + [error @ pose] * 5:
        scene.update(LIDAR.view(SHELL, pose, rng).points, sensor_pose=believed)
    x, y, z = transform(inverse(error), scene.graph.positions).T
    off_the_walls = np.abs(np.maximum(np.abs(x) - 4.95, np.abs(y) - 3.95)) > 0.1
    assert np.mean(off_the_walls[(z > 0.3) & (z < 2)]) < 0.02


def test_a_wall_behind_a_partition_is_no_double():
    partition, rng, scene = (
        Solid('box', (0.05, 4, 2.5), (4, 0, 0)),
        np.random.default_rng(0),
        SceneModel(),
    )
    for pose in [mounted(4.5, 0)] * 3 + [mounted(3, 0)] * 5:
        scene.update(LIDAR.view([partition, *SHELL, *THINGS], pose, rng).points, sensor_pose=pose)
    x, y, _ = scene.graph.positions.T
    assert np.sum((x > 4.9) & (np.abs(y) < 1)) > 50
