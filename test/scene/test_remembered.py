"""The objects that are remembered out of view."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import QVGA
from stage import on_table
from workcell import AT_TABLE, AWAY, Workcell, pan

from gng_perception.geometry import look_at, make_pose
from gng_perception.io.camera import Lidar, Solid
from gng_perception.io.tabletop import TABLE_HEIGHT, things

CAN = on_table('cylinder', (0.07, 0.07, 0.12), 0, 0)
BAR = on_table('box', (0.2, 0.05, 0.05), 0, 0.25, yaw=0.5)
FLOOR = Solid('box', (30, 30, 0.1), (0, 0, -0.1))


class Robot(Workcell):
    def look(self, solids, *poses):
        super().look(solids, *poses)
        return self.scene.remembered_objects

    @property
    def stamp(self):
        return self.frame.stamp


def test_what_leaves_the_view_keeps_its_id_its_box_and_its_last_stamp():
    robot = Robot()
    before = robot.look(things(), *[AT_TABLE] * 4)
    assert [each.id for each in before] == [each.id for each in robot.scene.objects]
    assert all(each.in_view and each.last_seen == robot.stamp for each in before)
    left = robot.stamp
    after = robot.look(things(), *pan(), *[AWAY] * 25)
    assert robot.scene.objects == []
    assert [each.id for each in after] == [each.id for each in before]
    assert all(left < each.last_seen < robot.stamp and not each.in_view for each in after)
    for first, last in zip(before, after, strict=True):
        np.testing.assert_allclose(last.centre, first.centre, atol=0.005)

    back = robot.look(things(), *pan()[::-1])
    assert [each.id for each in back] == [each.id for each in before]
    assert all(each.in_view for each in back)


def test_it_outlasts_the_nodes_and_has_its_id_when_seen_again():
    robot = Robot()
    robot.scene.parameters = robot.scene.parameters.changed({'memory_time': 1})
    robot.look([CAN], *[AT_TABLE] * 4)
    (away,) = robot.look([CAN], *pan(), *[AWAY] * 45)
    (found,) = robot.look([CAN], *pan()[::-1], *[AT_TABLE] * 3)
    assert (found.id, found.in_view) == (away.id, True)


@pytest.mark.parametrize(
    'thing',
    [CAN, on_table('box', (0.04, 0.04, 0.03), 0, 0), on_table('box', (0.2, 0.14, 0.02), 0, 0)],
    ids=['can', 'small', 'flat'],
)
def test_what_is_taken_away_unseen_goes_when_its_place_is_seen(thing):
    robot = Robot()
    assert len(robot.look([thing, BAR], *[AT_TABLE] * 4)) == 2
    assert len(robot.look([BAR], *[AWAY] * 3)) == 2
    (left,) = robot.look([BAR], *[AT_TABLE] * 8)
    np.testing.assert_allclose(left.centre, BAR.centre, atol=0.006)


def test_a_thing_behind_another_stays():
    robot, board = Robot(), on_table('box', (0.02, 0.3, 0.35), -0.2, 0)
    (can,) = robot.look([CAN], *[AT_TABLE] * 4)
    hidden, shown = robot.look([CAN, board], *[AT_TABLE] * 10)
    assert (hidden.id, hidden.in_view, shown.in_view) == (can.id, False, True)
    np.testing.assert_array_equal(hidden.pose, can.pose)


def test_the_box_encloses_all_sides_of_a_thing_that_was_walked_around():
    robot, person = Robot(room=[FLOOR]), Solid('box', (0.3, 0.5, 1.7), (0, 0, 0))
    angles = np.linspace(0, 2 * np.pi, 40)
    poses = [look_at((3 * np.cos(a), 3 * np.sin(a), 1.2), (0, 0, 0.8)) for a in angles]
    found = robot.look([person], *poses)[0]
    assert robot.scene.objects[0].size[1] < 0.15
    # A point's noise is 13 mm at this range.
    assert (found.size > (0.49, 0.29, 1.64)).all()
    assert (found.size < (0.58, 0.38, 1.74)).all()
    np.testing.assert_allclose(found.centre[:2], 0, atol=0.02)


@pytest.mark.parametrize('crowded', [False, True])
def test_a_lidar_keeps_a_post_that_it_has_driven_past_and_drops_one_that_has_gone(
    crowded, monkeypatch
):
    if crowded:  # checked as seldom as the objects of a street
        monkeypatch.setattr('gng_perception.objects.tracking.CHECK_PERIOD_AN_OBJECT', 1.0)
    posts = [Solid('cylinder', (0.3, 0.3, 1.5), (2, y, 0)) for y in (-2, 2)]
    robot = Robot(None, Lidar(), [FLOOR, Solid('box', (0.2, 30, 4), (6, 0, 0))])
    there = [make_pose((x, 0, 0.7)) for x in np.linspace(0, -8, 20)]

    def near_posts(objects):
        return [
            sum(np.linalg.norm(each.centre - p.centre) < 0.5 for each in objects) for p in posts
        ]

    assert near_posts(robot.look(posts, there[0], there[0], *there)) == [1, 1]
    assert near_posts(robot.look(posts[:1], *there[::-1], *[there[0]] * 6)) == [1, 0]


@pytest.mark.parametrize('speed', [0.02, 0.1, 0.5])
def test_a_moving_thing_keeps_its_id_and_leaves_no_trail(speed):
    robot = Robot()
    (first,) = robot.look([CAN], *[AT_TABLE] * 4)
    for step in range(1, 9):
        moved = replace(CAN, position=(-0.03 * speed * step, 0.1 * speed * step, TABLE_HEIGHT))
        (found,) = robot.look([moved], AT_TABLE)
        assert found.id == first.id
        assert found.size[0] < 0.095
        np.testing.assert_allclose(found.centre, moved.centre, atol=0.012)


@pytest.mark.parametrize('way_back', [None, [AT_TABLE], pan()[::-1]], ids=['seen', 'jump', 'pan'])
@pytest.mark.parametrize(
    'other',
    [
        on_table('box', (0.1, 0.06, 0.16), 0, 0, yaw=0.6),
        on_table('box', (0.2, 0.2, 0.2), 0, 0),
        on_table('cone', (0.1, 0.1, 0.14), 0, 0),
        on_table('sphere', (0.09,) * 3, 0, 0),
        on_table('box', (0.06, 0.06, 0.05), 0, 0),
    ],
    ids=['box', 'large', 'cone', 'ball', 'small'],
)
def test_a_different_thing_in_the_same_place_gets_a_new_id(other, way_back):
    robot = Robot()
    (can,) = robot.look([CAN], *[AT_TABLE] * 5)
    if way_back:
        robot.look([other], AWAY, AWAY, *way_back)
    (found,) = robot.look([other], *[AT_TABLE] * 4)
    assert found.id != can.id
    assert [each.id for each in robot.scene.objects] == [found.id]
    assert found.size[2] == pytest.approx(other.size[2], abs=0.025)


def test_a_reset_and_a_new_crop_box_forget():
    robot = Robot()
    robot.look([CAN, BAR], *[AT_TABLE] * 4)
    robot.scene.parameters = robot.scene.parameters.changed({'crop_min': (-9, 0.1, -9)})
    (left,) = robot.look([], AWAY)
    assert left.centre[1] > 0.2
    robot.scene.reset()
    assert robot.scene.remembered_objects == []


def test_a_stray_point_of_the_table_does_not_widen_a_box_for_good():
    robot = Robot()
    (before,) = robot.look([CAN], *[AT_TABLE] * 4)
    speck = on_table('box', (0.003,) * 3, 0, 0.047, 0.012)
    robot.look([CAN, speck], AT_TABLE)
    (after,) = robot.look([CAN], AWAY)
    np.testing.assert_allclose(after.size, before.size, atol=0.004)


@pytest.mark.parametrize('why', ['too near', 'dark'])
def test_a_thing_that_gives_no_return_is_unseen_and_not_gone(why):
    class Blind:
        def view(self, solids, pose, rng):
            view = QVGA.view(solids, pose, rng)
            lost = view.solids == len(solids) - 1 if why == 'dark' else view.points[:, 2] < 0.9
            view.points[lost] = np.nan
            return view

    robot = Robot()
    (can,) = robot.look([CAN], *[AT_TABLE] * 4)
    robot.sensor = Blind()
    assert (can.id, False) in [(o.id, o.in_view) for o in robot.look([CAN], *[AT_TABLE] * 30)]
    robot.sensor = QVGA
    assert [each.id for each in robot.look([CAN], *[AT_TABLE] * 8)] == [can.id]


def test_a_glimpse_that_is_never_confirmed_fades():
    robot, pose = Robot(None, Lidar(), [FLOOR]), make_pose((0, 0, 0.7))
    post, screen = Solid('box', (0.2, 0.2, 0.9), (9, 0, 0)), Solid('box', (0.3, 1.5, 2), (3, 0, 0))
    robot.look([], pose, pose)
    assert len(robot.look([post], pose)) == 1
    assert robot.look([post, screen], *[pose] * 8) == []


def test_a_loaded_object_keeps_its_far_side_and_gives_way_to_another_in_its_place():
    robot, behind = Robot(), look_at((0.7, 0, 1.25), CAN.position)
    (can,) = robot.look([CAN], *[AT_TABLE] * 4)
    robot.scene.load(stored := robot.scene.graph)
    (again,) = robot.look([CAN], *[behind] * 4)
    assert again.id == can.id
    assert len(again.surface) > 1.2 * len(can.surface)
    robot.scene.load(stored)
    (other,) = robot.look([on_table('box', (0.1, 0.06, 0.18), 0, 0, yaw=0.6)], *[AT_TABLE] * 5)
    assert other.id != can.id
