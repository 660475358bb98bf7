"""Ground, obstacles, and objects at a LiDAR's resolution."""

import numpy as np
import pytest
from rooms import LIDAR, ROOM, SHELL, mounted, overlap
from scenes import QVGA, play
from scipy.spatial import cKDTree
from stage import Stage

from gng_perception import SceneModel
from gng_perception.geometry import inverse, look_at, make_pose, transform
from gng_perception.io.camera import Lidar, Solid
from gng_perception.io.tabletop import things
from gng_perception.scene import Surface

ROAD = Solid('box', (120, 120, 0.1), (0, 0, -0.1))
DENSE = Lidar(64, 900, np.radians(50))
SENSORS = {
    '64 rings': (DENSE, mounted(z=1.2)),
    '16 rings': (Lidar(columns=900), mounted(z=0.7)),
    'camera': (QVGA, look_at((1, 0, 1.2), (4, 0, 0))),
}


def watch(solids, sensor, pose, frames=4):
    scene, rng = SceneModel(), np.random.default_rng(0)
    for _ in range(frames):
        view = sensor.view(solids, pose, rng)
        scene.update(view.points, sensor_pose=pose)
    return scene, view, scene.ground(view.points), transform(pose, view.points)


@pytest.mark.parametrize('sensor', SENSORS)
@pytest.mark.parametrize('size', [(1.2, 0.8, 0.14), (2, 2, 0.2)], ids=['pallet', 'platform'])
def test_what_stands_on_the_ground_is_not_ground_however_low_and_flat(sensor, size):
    scene, view, ground, points = watch(
        [Solid('box', size, (3.8, 0, 0), 0.3), ROAD], *SENSORS[sensor]
    )
    assert ground[(view.solids == 1) & (np.abs(points[:, :2]).max(axis=1) < 8)].mean() > 0.97
    assert ground[(view.solids == 0) & (points[:, 2] > 0.12)].mean() < 0.05
    assert not ground[view.solids < 0].any()
    graph = scene.graph
    assert not graph.ground[(graph.positions[:, 2] > 0.12) & (graph.positions[:, 0] < 8)].any()
    assert (graph.surfaces[graph.ground] == Surface.SUPPORT).all()


@pytest.mark.parametrize('sensor', ['64 rings', '16 rings'])
def test_a_pavement_is_ground(sensor):
    pavement = Solid('box', (3, 60, 0.12), (4.5, 0, 0))
    _, view, ground, points = watch([pavement, ROAD], *SENSORS[sensor])
    assert ground[(view.solids == 0) & (points[:, 2] > 0.1)].mean() > 0.85


@pytest.mark.parametrize('degrees', [12, -12])
def test_a_ramp_is_ground_and_no_object(degrees):
    pose, rng, scene = mounted(z=1.2), np.random.default_rng(0), SceneModel()
    tilt = mounted(3, 0, 0, pitch=-degrees)
    for _ in range(4):
        level = DENSE.view([Solid('box', (20, 20, 0.1), (-7, 0, -0.1))], pose, rng).points
        ramp = DENSE.view(
            [Solid('box', (9, 5, 0.1), (4.5, 0, -0.1))], inverse(tilt) @ pose, rng
        ).points
        points = np.where(np.isnan(level), ramp, level)
        scene.update(points, sensor_pose=pose)
    assert scene.ground(points)[np.isnan(level[:, 0]) & ~np.isnan(ramp[:, 0])].mean() > 0.95
    assert scene.objects == []


def test_an_upper_level_under_the_sensor_is_ground_and_so_is_the_floor_below():
    _, view, ground, points = watch(
        [Solid('box', (8, 8, 1), (0, 0, 0)), ROAD], DENSE, mounted(z=1.8)
    )
    assert ground[view.solids == 0].mean() > 0.97
    assert ground[(view.solids == 1) & (np.abs(points[:, :2]).max(axis=1) < 20)].mean() > 0.97


def test_a_table_is_a_support_but_no_ground():
    scene = SceneModel()
    view = play(scene, Stage(QVGA), *things())
    ground = scene.ground(view.points.reshape(240, 320, 3)).ravel()
    floor, table = view.solids == -2, view.solids == -4
    assert ground[floor].mean() > 0.95
    assert not ground[table | (view.solids >= 0)].any()
    assert scene.segments.ground.any()


def test_people_beside_a_car_and_a_building_are_their_own_objects():
    solids = [
        Solid('box', (4.2, 1.8, 1.5), (8, 3, 0)),
        Solid('cylinder', (0.5, 0.5, 1.8), (8, 1.45, 0)),
        Solid('cylinder', (0.5, 0.5, 1.8), (-4, -6.8, 0)),
        Solid('box', (30, 1, 8), (0, -8, 0)),
        ROAD,
    ]
    scene, view, _, _ = watch(solids, DENSE, mounted(z=1.7))
    labels = scene.labels(view.points)
    assert min(overlap(labels, view.solids, number) for number in range(3)) > 0.7
    assert len(scene.objects) == 3


def test_a_moving_sensor_keeps_the_floor_under_it_and_sees_still_things_stand_still():
    scene, rng = SceneModel(), np.random.default_rng(0)
    for frame, x in enumerate(np.arange(-3, 1, 0.1)):
        scene.update(LIDAR.view(ROOM, mounted(x), rng).points, frame / 10, mounted(x))
        assert not any(found.velocity.any() for found in scene.objects)
    graph = scene.graph
    assert np.sum(graph.ground & (np.linalg.norm(graph.positions - (x, 0, 0), axis=1) < 0.6)) > 5


def test_rays_that_a_bonnet_deflects_erase_no_ground():
    scene, rng, rays = SceneModel(), np.random.default_rng(0), DENSE.rays
    on_bonnet = (rays[:, 2] < -0.34) & (rays[:, 0] > 0.85)
    for frame, x in enumerate(np.arange(-8, 0, 0.4)):
        pose = make_pose((x, 0, 1.7))
        points = DENSE.view([ROAD], pose, rng).points
        points[on_bonnet] *= np.where(rng.random((on_bonnet.sum(), 1)) < 0.03, 4, np.nan)
        scene.update(points, frame / 10, pose)
    graph, lane = scene.graph, np.mgrid[-2:3:0.25, -1:1:0.25, 0:1].reshape(3, -1).T
    assert cKDTree(graph.positions[graph.ground]).query(lane)[0].max() < 0.5


def test_a_van_that_follows_the_sensor_leaves_no_trail_behind_itself():
    scene, rng = SceneModel(), np.random.default_rng(0)
    for frame, x in enumerate(np.arange(0, 10, 0.4)):
        van, pose = Solid('box', (4, 2.6, 1.9), (x - 10, 0, 0)), mounted(x, z=1.8)
        scene.update(DENSE.view([van, ROAD], pose, rng).points, frame / 10, pose)
    raised = scene.graph.positions[scene.graph.positions[:, 2] > 0.25]
    assert len(raised) > 20
    assert raised[:, 0].min() > x - 12


@pytest.mark.parametrize('seed', [0, 1, 16, 22])
def test_the_robots_own_body_leaves_no_trail(seed):
    scene, rng = SceneModel(), np.random.default_rng(seed)
    for frame, x in enumerate(np.arange(-2, 1, 0.1)):
        body = (
            Solid('box', (0.9, 0.6, 0.65), (x - 0.3, 0, 0)),
            Solid('box', (0.08, 0.08, 0.6), (x - 0.6, 0, 0.65)),
        )
        scene.update(LIDAR.view([*body, *SHELL], mounted(x), rng).points, frame / 10, mounted(x))
    behind, aside, height = scene.graph.positions.T
    assert (
        np.sum(
            (behind > -3.5)
            & (behind < x - 0.9)
            & (np.abs(aside) < 0.4)
            & (np.abs(height - 0.8) < 0.6)
        )
        <= 3
    )


def test_a_thin_shelf_that_falls_between_two_rings_stays_in_the_map():
    shelf, lidar = Solid('box', (0.3, 2, 0.07), (3, 0, 0.83)), Lidar(32, 720, np.radians(59))
    scene, rng, kept = SceneModel(), np.random.default_rng(0), []
    for frame, x in enumerate(np.arange(-2, 1.5, 0.06)):
        scene.update(
            lidar.view([shelf, *SHELL], mounted(x, z=0.6), rng).points,
            frame / 10,
            mounted(x, z=0.6),
        )
        on_it = (np.abs(scene.graph.positions - shelf.centre) < (0.2, 1.05, 0.08)).all(axis=1)
        kept.append(np.histogram(scene.graph.positions[on_it, 1], 4, (-1, 1))[0].all())
    assert all(kept[kept.index(True) :])


def test_a_fence_is_no_object_though_a_bus_as_long_is():
    fence, bus = Solid('box', (9, 0.6, 1.6), (0, 14, 0)), Solid('box', (9, 2.5, 3), (0, -14, 0))
    scene = SceneModel(min_plane_size=20)
    view = DENSE.view([fence, bus, ROAD], mounted(z=1.8), np.random.default_rng(0))
    scene.update(view.points, sensor_pose=mounted(z=1.8))
    labels = scene.labels(view.points)
    assert not labels[view.solids == 0].any()
    assert np.mean(labels[view.solids == 1] > 0) > 0.8
