"""People and vehicles around a robot whose poses err."""

import numpy as np
import pytest
from rides import FLOOR, RINGS_16, RINGS_32, WALLS

from gng_perception import SceneModel
from gng_perception.geometry import make_pose, upright_pose
from gng_perception.io.camera import Lidar, Solid
from gng_perception.simulation.pose_errors import PoseErrors

LIDARS = pytest.mark.parametrize('lidar', [RINGS_16, RINGS_32], ids=['16', '32'])
RINGS_64 = Lidar(64, 1024, np.radians(45))
HALL = [FLOOR, *WALLS]
STREET = [Solid('box', (120, 120, 1), (0, 0, -1)), Solid('box', (80, 1, 9), (0, 22, 0))]


def person(x, y):
    return Solid('cylinder', (0.42, 0.42, 1.75), (x, y, 0))


class Robot:
    """It drives along x, and takes ten scans a second."""

    def __init__(self, lidar, world=HALL, speed=0.4, height=0.8, seed=0):
        self.scene, self.rng = SceneModel(seed=seed), np.random.default_rng(seed)
        self.lidar, self.world, self.speed, self.height, self.scans = lidar, world, speed, height, 0

    def look(self, *solids):
        """For each solid, the object that has most of its points and little else, or None."""
        pose = make_pose((self.speed * self.scans / 10, 0, self.height))
        view = self.lidar.view([*solids, *self.world], pose, self.rng)
        told = PoseErrors().reported(pose, self.scans, self.rng)
        self.scene.update(view.points, self.scans / 10, told)
        self.scans += 1
        labels, objects = self.scene.labels(view.points), self.scene.objects

        def overlaps(found, number):
            true, given = view.solids == number, labels == found.id
            return 2 * np.sum(true & given) > np.sum(true | given)

        return [next((o for o in objects if overlaps(o, n)), None) for n in range(len(solids))]


@LIDARS
def test_a_walker_has_a_velocity_within_half_a_second_and_none_after_stopping(lidar):
    robot, post = Robot(lidar), Solid('box', (0.4, 0.4, 1.2), (5, -3, 0))
    ys = np.cumsum([0] * 8 + [0.1] * 12 + [0] * 8)
    walker, still = zip(*(robot.look(person(5, y), post) for y in ys), strict=True)
    assert len({each.id for each in walker}) == 1
    assert not any(each.velocity.any() for each in (*walker[:8], *walker[-3:], *still))
    for each in walker[12:20]:
        deviation = np.sqrt(each.covariance[4, 4])
        assert np.linalg.norm(each.velocity - (0, 1, 0)) < min(0.35, 4 * deviation)
        assert deviation < 0.4


@LIDARS
def test_a_thing_that_comes_out_from_behind_another_stands_still(lidar):
    robot = Robot(lidar, speed=1.5)
    solids = Solid('box', (3, 0.6, 1), (2, 5, 0)), Solid('box', (1.5, 0.3, 2), (1, 2, 0))
    for _ in range(30):
        robot.look(*solids)
        assert not any(each.velocity.any() for each in robot.scene.objects)


@LIDARS
@pytest.mark.parametrize('gap', [0.05, 0.3])
@pytest.mark.parametrize('heading', [0, 0.8, np.pi / 2])
def test_two_people_who_pass_close_by_keep_their_ids(lidar, gap, heading):
    robot, ids = Robot(lidar), []
    along, aside = upright_pose((0, 0, 0), heading)[:2, :2].T
    for way in np.linspace(-1.5, 1.5, 26):
        offset = way * along + (0.21 + gap / 2) * aside
        found = robot.look(person(*np.add((6, 0), offset)), person(*np.subtract((6, 0), offset)))
        ids.append([each and each.id for each in found])
    for own in zip(*ids, strict=True):
        assert {*own} - {None} == {own[0]} == {own[-1]}
        assert own.count(None) <= 5  # while one hides the other


@LIDARS
def test_one_who_walks_behind_a_pillar_keeps_the_id(lidar):
    robot, pillar = Robot(lidar, speed=0), Solid('box', (0.6, 0.7, 3), (3, 0, 0))
    seen = [robot.look(person(5, y), pillar)[0] for y in np.linspace(-2, 2, 35)]
    assert None in seen
    assert {each.id for each in seen if each} == {seen[0].id} == {seen[-1].id}
    assert len(robot.scene.remembered_objects) == len(robot.scene.objects)


@LIDARS
@pytest.mark.parametrize('walks', [False, True])
@pytest.mark.parametrize('beside', ['wall', 'car'])
def test_a_person_beside_something_is_an_object_of_their_own(lidar, beside, walks):
    robot, car = Robot(lidar), Solid('box', (4.3, 1.8, 1.45), (2, 5, 0))
    others, y = ([car], 4.1 - 0.35) if beside == 'car' else ([], 6.9 - 0.35)
    for x in walks * np.linspace(-1, 0.5, 12) + 1.5:
        found = robot.look(person(x, y), *others)
    assert None not in found


@pytest.mark.parametrize('lidar', [RINGS_32, RINGS_64], ids=['32', '64'])
def test_a_car_that_a_shadow_cuts_in_two_is_one_and_two_cars_are_two(lidar):
    robot = Robot(lidar, STREET, speed=0, height=1.8)
    cars = [Solid('box', (4.4, 1.8, 1.5), (x, 12, 0)) for x in (0, 5.4)]
    for _ in range(4):
        found = robot.look(*cars, Solid('cylinder', (0.6, 0.6, 4), (0, 5, 0)))
    assert None not in found
    assert found[0].size[0] > 4


@pytest.mark.parametrize('lidar', [RINGS_32, RINGS_64], ids=['32', '64'])
@pytest.mark.parametrize('place', [(0, -8), (12, 6)])
def test_a_bus_is_no_wall_and_a_building_is(lidar, place):
    robot = Robot(lidar, STREET, speed=5, height=1.8)
    for _ in range(6):
        (bus,) = robot.look(Solid('box', (12, 2.5, 3.2), (*place, 0)))
        assert bus
        assert all(each.centre[1] < 10 for each in robot.scene.objects)
