"""Poses that are a little wrong close no floor, and right ones are left as they are."""

import numpy as np
import pytest
from courses import block, length_of
from rides import CAMERA, FLOOR, HALL, RINGS_16, RINGS_32, WALLS, Ride, mount, off
from scipy.spatial.transform import Rotation

from gng_perception import SceneModel
from gng_perception.geometry import make_pose, transform
from gng_perception.io.camera import Solid
from gng_perception.simulation.pose_errors import PoseErrors

WAY = np.arange(-3, 2.01, 0.15)


def degrees(correction):
    return np.degrees(Rotation.from_matrix(correction[:3, :3]).magnitude())


@pytest.mark.parametrize('sensor', [RINGS_32, RINGS_16, CAMERA], ids=['32', '16', 'camera'])
def test_shaking_and_jolts_close_no_floor_and_open_no_crate(sensor):
    ride, errors = Ride(sensor), PoseErrors(shake=0.005, jolt=0.035, jolt_period=11)
    ride.drive(WAY, told=lambda pose, scan: errors.reported(pose, scan, ride.rng))
    assert ride.open_ways(**{'bearings': (0, 15, 180, 345)} if sensor is CAMERA else {}) == 1
    assert ride.route((0, -2, 0)) is None


@pytest.mark.parametrize(
    'jump',
    [{'z': 0.08}, {'z': -0.25}, {'y': 0.1}, {'x': 0.3, 'y': -0.4, 'yaw': 4}, {'roll': 2}],
    ids=str,
)
def test_after_a_jump_the_map_follows_the_new_poses(jump):
    error = off(make_pose((0, 0, 0.6)), **jump) @ make_pose((0, 0, -0.6))
    ride = Ride().drive(WAY, told=lambda pose, scan: error @ pose if scan >= 18 else pose)
    start = transform(error, np.array([ride.x, 0, 0]))
    assert ride.open_ways(start) == 1
    assert ride.route(transform(error, np.array([0.0, -2, 0])), start) is None
    correction, position = (
        ride.scene.pose_corrections[''],
        transform(error, mount(RINGS_32, 2)[:3, 3]),
    )
    assert degrees(correction) < 0.5
    assert transform(correction, position) == pytest.approx(position, abs=0.03)


@pytest.mark.parametrize('slope', [2.5, 8])
def test_odometry_that_knows_no_ramp_closes_none(slope):
    rise = np.tan(np.radians(slope))
    solids = FLOOR, block((0, 10), (-7, 7), (0, 10 * rise), drop=10 * rise), *WALLS
    ride = Ride()
    for scan, x in enumerate(np.arange(-3, 3.01, 0.12)):
        rear, front = rise * np.maximum([x - 0.25, x + 0.25], 0)
        true = off(make_pose((x, 0, (rear + front) / 2)), pitch=-np.degrees((front - rear) / 0.5))
        points = RINGS_32.view(solids, true @ make_pose((0, 0, 0.6)), ride.rng).points
        ride.scene.update(points, scan / 10, mount(RINGS_32, x))
        if scan in (33, 42, 50):
            assert length_of(ride.route((x + 3, 0), (x, 0, 0))) < 3.3


@pytest.mark.parametrize('wrong', ['front', 'rear'])
def test_a_sensor_that_is_calibrated_a_degree_off_is_corrected_and_named(wrong):
    ride = Ride()
    for scan, ride.x in enumerate(np.arange(-3, 2, 0.12)):
        for lag, name in enumerate(['front', 'rear']):
            told = off(mount(RINGS_32, ride.x + 0.25 - lag / 2), yaw=180 * lag)
            points = RINGS_32.view(HALL, off(told, pitch=name == wrong), ride.rng).points
            ride.scene.update(points, scan / 10 + lag / 20, told, sensor=name)
    assert ride.open_ways() == 1
    turns = {name: degrees(each) for name, each in ride.scene.pose_corrections.items()}
    assert turns.pop(wrong) == pytest.approx(1, abs=0.25)
    assert max(turns.values()) < 0.25
    (advice,) = ride.scene.calibration_advice
    assert advice.startswith(f"'{wrong}'")
    assert 'about its y axis' in advice


@pytest.mark.parametrize('solids', [(FLOOR,), (FLOOR, *WALLS[2:])], ids=['bare', 'corridor'])
def test_what_the_planes_do_not_show_is_left_to_the_given_pose(solids):
    post, ride, errors = Solid('cylinder', (0.3, 0.3, 1), (-1, 2, 0)), Ride(), PoseErrors(jitter=0)
    for scan, x in enumerate(WAY):
        ride.drive([x], (post, *solids), lambda pose, _, n=scan: errors.reported(pose, n, ride.rng))
        assert transform(ride.scene.pose_corrections[''], np.array([x, 0, 0.6]))[
            0
        ] == pytest.approx(x, abs=0.01)
    graph = ride.scene.graph
    on_post = graph.positions[
        (graph.positions[:, 2] > 0.2) & (np.abs(graph.positions[:, 1]) < 5), :2
    ]
    assert np.linalg.norm(on_post - (-1, 2), axis=1) == pytest.approx(0.15, abs=0.05)
    assert ride.scene.calibration_advice == []


def test_a_lorry_that_drives_ahead_is_not_taken_for_a_wall_that_stands():
    ride = Ride(min_plane_size=0.3)
    for x in WAY:
        ride.drive([x], (FLOOR, block((x + 3, x + 9), (-4, 4), (0, 3))))
        assert abs(transform(ride.scene.pose_corrections[''], np.array([x, 0, 0.6]))[0] - x) < 0.02


def test_exact_poses_and_clouds_without_one_get_no_correction():
    ride, unposed = Ride().drive(WAY[:8]), SceneModel()
    unposed.update(ride.points, sensor='lidar')
    assert (ride.scene.pose_corrections[''] == np.eye(4)).all()
    assert (unposed.pose_corrections['lidar'] == np.eye(4)).all()


def test_a_loaded_map_stays_where_it_is_and_the_scans_are_corrected_to_it():
    stored, ride = Ride().drive(WAY[:12]).scene.graph, Ride()
    ride.scene.load(stored)
    ride.drive(WAY[:12], told=lambda pose, _: off(pose, y=0.2, z=0.1))
    assert ride.scene.pose_corrections[''][:3, 3] == pytest.approx((0, -0.2, -0.1), abs=0.03)
    graph = ride.scene.graph
    assert np.percentile(np.abs(graph.positions[graph.ground, 2]), 99) < 0.02
