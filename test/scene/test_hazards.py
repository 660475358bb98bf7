"""A hazard counts at once and stays until its place is seen empty. Rain and walkers leave none."""

import numpy as np
import pytest
from courses import block, length_of
from rides import CAMERA, FLOOR, HALL, RINGS_16, RINGS_32, WALLS, Ride, clearance

from gng_perception import SceneModel
from gng_perception.geometry import transform
from gng_perception.io.camera import Solid
from gng_perception.io.graph_file import load_graph, save_graph

SENSORS = pytest.mark.parametrize(
    'sensor', [RINGS_32, RINGS_16, CAMERA], ids=['32 rings', '16 rings', 'camera']
)
APPROACH = np.arange(-4, 0.01, 0.1)


def hatch(side, x=2.0):
    """A square of the floor that gives no returns."""

    def spoil(points, pose):
        world = transform(pose, points.astype(float))
        points[(np.abs(world[:, :2] - (x, 0)) < side / 2).all(axis=1)] = np.nan

    return spoil


def rain(share, rng):
    def spoil(points, _):
        drops = rng.random(len(points)) < share
        points[drops] *= rng.uniform(0.1, 0.9, (drops.sum(), 1))

    return spoil


@SENSORS
@pytest.mark.parametrize('side', [0.3, 0.8])
def test_a_hatch_that_gives_no_returns_is_not_driven_over(sensor, side):
    route = Ride(sensor).drive(APPROACH, spoil=hatch(side)).route((3.5, 0, 0))
    assert clearance(route, (2 - side / 2, -side / 2), (2 + side / 2, side / 2)) > 0.2


@pytest.mark.parametrize('sensor', [RINGS_32, CAMERA], ids=['32 rings', 'camera'])
def test_a_hatch_that_opens_in_known_floor_is_noticed_and_so_is_its_closing(sensor, tmp_path):
    ride = Ride(sensor).drive(APPROACH)
    assert not len(ride.scene.graph.holes)
    ride.drive([0] * 4, spoil=hatch(0.6))
    assert clearance(ride.route((3.5, 0, 0)), (1.7, -0.3), (2.3, 0.3)) > 0.2

    save_graph(tmp_path / 'map.npz', ride.scene.graph)
    ride.scene.load(load_graph(tmp_path / 'map.npz').graph)
    assert clearance(ride.route((3.5, 0, 0)), (1.7, -0.3), (2.3, 0.3)) > 0.2
    assert length_of(ride.drive([0] * 4).route((3.5, 0, 0))) < 3.55


def test_a_sector_in_which_the_sensor_is_blind_makes_no_holes():
    def mast(points, _):
        points[np.abs(np.arctan2(points[:, 1], -points[:, 0])) < 0.1] = np.nan

    assert not len(Ride().drive(APPROACH, spoil=mast).scene.graph.holes)


@pytest.mark.parametrize('limit', [{'memory_time': 1}, {'max_nodes': 3000}], ids=str)
def test_a_box_in_the_blind_zone_is_forgotten_neither_by_time_nor_by_the_cap(limit):
    solids = FLOOR, block((0.6, 0.9), (-0.2, 0.2), (0, 0.15)), *WALLS
    ride = Ride(**limit).drive(APPROACH, solids).drive([0] * 20, solids, period=0.5)
    assert clearance(ride.route((3, 0, 0)), (0.6, -0.2), (0.9, 0.2)) > 0.2


@SENSORS
def test_a_new_obstacle_counts_from_its_first_scan(sensor):
    ride = Ride(sensor).drive(APPROACH[5:])
    ride.drive([0], (*HALL, block((2.4, 2.7), (-0.15, 0.15), (0, 0.4))))
    assert clearance(ride.route((3.7, 0, 0)), (2.4, -0.15), (2.45, 0.15)) > 0.2


@SENSORS
def test_a_person_who_stood_and_walks_off_leaves_no_trail(sensor):
    ride = Ride(sensor).drive(APPROACH[10:25])
    for x, y in zip(APPROACH[25:], [0] * 4 + [*np.arange(1, 13) * 0.2], strict=True):
        ride.drive([x], (*HALL, Solid('cylinder', (0.45, 0.45, 1.7), (2.5, y, 0))))
    assert length_of(ride.route((3.5, 0, 0))) < 3.55


def test_a_box_stays_while_a_person_passes_before_it():
    box, ride = block((3, 3.4), (-0.2, 0.2), (0, 0.4)), Ride()
    ride.drive(APPROACH[25:], (*HALL, box))
    for y in [*np.arange(-1.5, 0, 0.15), *[0] * 10]:
        ride.drive([0], (*HALL, box, Solid('cylinder', (0.5, 0.5, 1.7), (2.2, y, 0))))
    assert ride.route((3.2, 0, 0), (3.2, 2, 0)) is None


@pytest.mark.parametrize('seed', [0, 1])
def test_rain_blocks_no_route_and_is_gone_when_it_ends(seed):
    ride = Ride(seed=seed)
    assert ride.drive(APPROACH + 2, spoil=rain(0.003, ride.rng)).open_ways() == 1
    x, y, z = ride.drive([2] * 3).scene.graph.positions.T
    assert not np.any((z > 0.2) & (np.abs(x) < 9) & (np.abs(y) < 6))


@pytest.mark.parametrize('sensor', [RINGS_32, RINGS_16], ids=['32 rings', '16 rings'])
@pytest.mark.parametrize(
    'thin',
    [Solid('cylinder', (0.02, 0.02, 1.5), (2, 0, 0)), block((2, 2.015), (-1, 1), (0.45, 0.465))],
    ids=['pole', 'cable'],
)
def test_a_thin_thing_that_is_seen_again_and_again_stays_even_in_rain(sensor, thin):
    ride = Ride(sensor)
    ride.drive(np.arange(-3, 1, 0.1), (*HALL, thin), spoil=rain(0.001, ride.rng))
    assert clearance(ride.route((4, 0, 0)), (2, 0), (2, 0)) > 0.25


@pytest.mark.parametrize('sensor', [RINGS_32, CAMERA], ids=['32 rings', 'camera'])
def test_a_kerbstone_is_no_ground(sensor):
    ride = Ride(sensor).drive(APPROACH[25:], (*HALL, block((2, 2.2), (-2, 2), (0, 0.08))))
    x, y, z = transform(ride.scene._last.scan.pose, ride.points.astype(float)).T
    ground, near = ride.scene.ground(ride.points), np.hypot(x, y) < 5
    assert ground[near & (z > 0.06) & (np.abs(x - 2.1) < 0.15)].mean() < 0.1
    assert ground[near & (np.abs(z) < 0.02) & (np.abs(x - 2.1) > 0.2)].mean() > 0.97


def test_a_lidar_that_looks_only_ahead_has_the_noise_of_one_that_looks_all_round():
    points, noises = Ride().drive([0]).points, []
    for cloud in points, points[points[:, 0] > 0.6 * np.abs(points[:, 1])]:
        scene = SceneModel()
        scene.update(cloud)
        noises.append(scene._last.scan.noise.at(np.array([3.0, 10, 30])))
    np.testing.assert_allclose(*noises, rtol=0.6)
