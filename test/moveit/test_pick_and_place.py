"""The installed `move_group` judges the scene that the real nodes give it, for five minutes."""

import os

import numpy as np
import pytest

if os.environ.get('PYTEST_XDIST_WORKER'):
    pytest.skip('it needs MoveIt, and cores to itself: make test-moveit', allow_module_level=True)

from moveit_cell import CAMERA, HOME, moveit, running

from gng_perception.geometry import look_at
from gng_perception.io.camera import Solid
from gng_perception.ros.nodes.pose_messages import pose_of

PICK, DROP, LIFT = np.array([(0.45, -0.12, 0), (0.45, 0.2, 0), (0, 0, 0.2)])
AWAY = look_at(CAMERA[:3, 3], (0.2, -0.75, 0))  # from DROP
PARTS = [
    Solid('cylinder', (0.07, 0.07, 0.12), (0, 0, 0)),  # the built-in can
    Solid('box', (0.05, 0.04, 0.09), (0, 0, 0), 0.4),
    Solid('box', (0.10, 0.06, 0.16), (0, 0, 0), 0.2),  # the built-in box
    Solid('sphere', (0.09, 0.09, 0.09), (0, 0, 0)),  # the built-in ball
    Solid('cylinder', (0.05, 0.05, 0.06), (0, 0, 0)),
]


@pytest.fixture
def cell():
    with running() as cell:
        cell.until(lambda: 'gng_support_1' in cell.bodies())
        yield cell


def objects_and_supports(cell):
    return {key for key in cell.bodies() if not key.startswith('gng_obstacles')}


def pick(cell, part, place=PICK, by_topic=False):
    """Put a part down, and have the hand lift it. Return its id."""
    cell.things.append(cell.at(part, place))
    cell.until(lambda: cell.objects_at(place, 0.02))
    cell.wait(1)
    grip = np.array([0, 0, part.size[2] - 0.03])
    assert cell.can_plan_to(place + grip), cell.collisions(place + grip)
    cell.move_to(place + grip + LIFT)
    cell.move_to(place + grip)
    (key,) = cell.objects_at(place, 0.02)  # and not the tote around it
    cell.set_attached(key, True, by_topic)
    cell.load = cell.at(cell.things.pop(), -cell.hand)
    assert cell.collisions() == set()
    assert cell.can_plan_to(cell.hand + LIFT)
    cell.move_to(cell.hand + LIFT)
    assert cell.collisions() == set()
    return key


def put_down(cell, key, by_topic=False):
    goal = DROP - cell.load.position + (0, 0, 0.002)
    assert cell.can_plan_to(goal), (cell.collisions(), cell.collisions(goal))
    cell.move_to(goal + LIFT)
    cell.move_to(goal)
    assert cell.collisions() == set()
    cell.set_attached(key, False, by_topic)
    cell.things.append(cell.at(cell.load, cell.hand))
    cell.load = None


def test_twenty_cycles_in_a_row_have_no_false_collision(cell):
    """Some parts are taken away as they are released, and others after they have been seen."""
    for cycle in range(20):
        key = pick(cell, PARTS[cycle % 5], by_topic=cycle % 2)
        put_down(cell, key if cycle % 3 else '', by_topic=cycle % 4 < 2)
        if cycle % 3 == 1:
            cell.things.pop()
        assert cell.can_plan_to(HOME), cell.collisions()
        cell.move_to(HOME)
        if cell.things:
            cell.wait(1.5)
            assert cell.objects_at(DROP), cycle
            cell.things.pop()
        cell.until(lambda: objects_and_supports(cell) == {'gng_support_1'})


def test_what_is_no_object_stops_the_hand_but_the_base_and_the_air_are_free(cell):
    panel = Solid('box', (0.02, 0.6, 0.45), (0.95, 0.2, 0), 0.2)
    carton = Solid('box', (0.3, 0.3, 0.25), (0.6, -0.2, 0), 0.4)
    cell.things += [panel, carton, Solid('cylinder', (0.08, 0.08, 0.1), (0.6, -0.2, 0.25))]
    blocked = [(0.94, 0.2, 0.1), (0.92, 0.3, 0.3), (0.46, -0.25, 0.1), (0.6, -0.2, 0.27)]
    cell.until(lambda: all(map(cell.collisions, blocked)))
    cell.wait(2)
    assert all(map(cell.collisions, [*blocked, (0.3, 0.2, -0.02)]))
    for free in HOME, (0.85, 0.2, 0.1), (0.35, -0.2, 0.1), (0.3, 0.2, 0.01):
        assert cell.collisions(free) == set()
    assert len(cell.bodies()) < 10


def test_a_part_is_picked_out_of_a_tote_and_not_through_its_wall(cell):
    cell.camera = look_at((0.1, 0.1, 0.85), (0.45, -0.1, 0))
    cell.things += [
        Solid('box', (0.3, 0.4, 0.01), (0.45, -0.1, 0)),
        *(Solid('box', (0.01, 0.4, 0.15), (x, -0.1, 0)) for x in (0.305, 0.595)),
        *(Solid('box', (0.3, 0.01, 0.15), (0.45, y, 0)) for y in (-0.295, 0.095)),
    ]
    cell.until(
        lambda: cell.collisions((0.595, -0.1, 0.1)) and not cell.collisions((0.45, -0.1, 0.1))
    )
    cell.wait(2)
    key = pick(cell, PARTS[0], np.array([0.47, -0.08, 0.01]))
    assert any(key in pair for pair in cell.collisions((0.595, -0.08, 0.19)))


def test_a_part_released_out_of_view_stays_until_its_place_is_seen_or_a_reset(cell):
    for ending in 'look', 'reset':
        cell.camera = CAMERA
        key = pick(cell, PARTS[0])
        cell.camera = AWAY
        put_down(cell, key)
        cell.move_to(HOME)
        cell.things.pop()
        cell.wait(3)
        assert len(cell.objects_at(DROP)) == 1
        if ending == 'look':
            cell.camera = CAMERA
        else:
            assert cell.bench.trigger('gng/reset').success
        cell.until(lambda: not cell.objects_at(DROP))


def test_a_lost_body_and_a_restarted_move_group_end_in_the_right_scene(cell):
    cell.things.append(cell.at(PARTS[0], DROP))
    cell.until(lambda: [body for body in cell.bodies().values() if body.type.key == 'can'])
    (key,) = cell.objects_at(DROP)
    can = cell.bodies()[key]
    assert pose_of(can.pose)[2, 3] == pytest.approx(0.06, abs=0.005)
    assert can.subframe_names == ['bottom']
    assert pose_of(can.pose) @ pose_of(can.subframe_poses[0])[:, 3] == pytest.approx(
        [*DROP, 1], abs=0.005
    )

    cell.apply([moveit.CollisionObject(id=key, operation=moveit.CollisionObject.REMOVE)])
    cell.until(lambda: cell.objects_at(DROP) == [key])

    pick(cell, PARTS[1])
    cell.load = None
    cell.restart_move_group()
    cell.move_to(HOME)
    cell.until(lambda: objects_and_supports(cell) == {key, 'gng_support_1'})
    cell.things.pop()
    cell.until(lambda: not cell.objects_at(DROP))
    pick(cell, PARTS[0])
