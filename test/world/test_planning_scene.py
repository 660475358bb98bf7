"""Which messages keep MoveIt's planning scene in step."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import QVGA
from workcell import AT_TABLE, AWAY, Workcell

from gng_perception.geometry import look_at, make_pose, transform, upright_pose
from gng_perception.geometry.boxes import Box
from gng_perception.io.camera import Solid
from gng_perception.io.tabletop import things
from gng_perception.messages.cdr import Header, Writer
from gng_perception.messages.objects import objects_from_message
from gng_perception.shapes import ShapeMemory, TemplateLibrary
from gng_perception.world import WorldObject
from gng_perception.world.collision import Body
from gng_perception.world.contacts import allowing
from gng_perception.world.handling import TRAIL
from gng_perception.world.planning_scene import BURST, PlanningScene

ONE, TWO = 'gng_object_1', 'gng_object_2'


def thing(key, x=0.0, stamp=1, height=0.1, yaw=0.0):
    box = Box(upright_pose((x, 0, 0.05), yaw), np.array([0.1, 0.05, height]))
    return WorldObject(key, stamp, box, box.pose)


def told(scene, *objects, frame_id='world'):
    scene.set_objects(frame_id, objects)
    return [(change.operation.name, change.id) for change in scene.changes()]


@pytest.fixture
def scene():
    scene = PlanningScene(ShapeMemory())
    assert told(scene, thing(1)) == [('ADD', ONE)]
    return scene


def test_a_body_is_moved_only_when_it_has_moved_and_removed_once(scene):
    assert told(scene, thing(1, 0.002, stamp=2, height=0.103)) == []
    assert told(scene, thing(1, 0.004)) == [('MOVE', ONE)]
    assert told(scene, thing(1, 0.004, yaw=0.2)) == [('MOVE', ONE)]
    assert told(scene) == [('REMOVE', ONE)]
    assert told(scene) == []


def test_a_body_is_replaced_when_its_shape_or_frame_changes_however_slowly(scene):
    assert told(scene, thing(1, 0.01, height=0.104)) == [('MOVE', ONE)]
    assert told(scene, thing(1, 0.02, height=0.108)) == [('ADD', ONE)]
    scene.padding = 0.01
    assert told(scene, thing(1)) == [('ADD', ONE)]
    assert told(scene, thing(1), frame_id='base') == [('ADD', ONE)]


def test_many_bodies_go_out_in_turn_and_none_is_starved(scene):
    turns = [told(scene, *(thing(key, key + step) for key in range(20))) for step in range(3)]
    assert max(map(len, turns)) == BURST
    assert len({key for turn in turns for _, key in turn}) == 20


def test_a_new_subscriber_is_told_everything(scene):
    scene.resend()
    assert told(scene, thing(1)) == [('ADD', ONE)]


def put_down(scene, x):
    """Detach ONE, which MoveIt then reports at this place."""
    scene.detach(ONE)
    assert scene.unplaced == [ONE]
    box = thing(1, x).box
    scene.place_released({ONE: Body(box.pose, box)})
    (change,) = scene.changes()
    assert (change.operation.name, change.body.pose[0, 3]) == ('ADD', pytest.approx(x))


def look_at_place(scene, x, *solids):
    """From over the table. The first solid is a listed object."""
    pose = look_at((x - 0.4, 0, 0.6), (x, 0, 0))
    table = Solid('box', (4, 4, 0.1), (0, 0, -0.1))
    view = QVGA.view([table, *solids], pose, np.random.default_rng(0))
    seen = np.isfinite(view.points).all(axis=1)
    scene.set_view(pose[:3, 3], transform(pose, view.points[seen]), view.solids[seen] == 1)


def test_an_attached_body_is_left_alone_and_followed_again_once_it_is_seen_put_down(scene):
    scene.attach(ONE)
    scene.resend()
    assert told(scene, thing(1, 0.3, height=0.2)) == told(scene) == told(scene, thing(1)) == []
    put_down(scene, 0.5)
    assert told(scene, thing(1)) == []  # the list still has it where it was picked up
    assert told(scene) == []
    assert told(scene, thing(1, 0.51, stamp=9)) == [('MOVE', ONE)]
    assert told(scene) == [('REMOVE', ONE)]


def test_a_released_body_goes_when_its_place_is_seen_empty_and_not_while_it_is_hidden(scene):
    scene.attach(ONE)
    put_down(scene, 0.5)
    look_at_place(scene, 2.0)
    look_at_place(scene, 0.5, Solid('box', (0.1, 0.3, 0.4), (0.3, 0, 0)))
    assert told(scene) == []
    look_at_place(scene, 0.5)
    assert told(scene) == [('REMOVE', ONE)]


def test_a_released_body_gives_way_to_no_glimpse_but_to_a_clear_view(scene):
    scene.attach(ONE)
    put_down(scene, 0.5)
    glimpse = thing(2, 0.5, height=0.03)
    assert told(scene, glimpse) == []
    look_at_place(scene, 0.5, Solid('box', (0.1, 0.05, 0.1), (0.5, 0, 0)))
    assert set(told(scene, glimpse)) == {('ADD', TWO), ('REMOVE', ONE)}


def test_a_released_body_stays_when_the_next_part_takes_its_id_and_goes_at_a_reset(scene):
    scene.attach(ONE)
    put_down(scene, 0.5)
    copy = f'{ONE}_released_1'
    assert set(told(scene, thing(1, stamp=2))) == {('MOVE', ONE), ('ADD', copy)}
    scene.forget_released()
    assert told(scene, thing(1, stamp=2)) == [('REMOVE', copy)]


def test_a_detach_without_an_id_frees_only_that_links_bodies(scene):
    scene.attach(ONE, 'left')
    scene.attach(TWO, 'right')
    scene.detach('', 'right')
    scene.detach(ONE, 'right')
    assert scene.unplaced == [TWO]
    scene.detach('')
    assert scene.unplaced == [TWO, ONE]


def test_a_held_thing_that_gets_a_new_id_is_no_obstacle_to_its_own_gripper(scene):
    scene.attach(ONE)
    scene.place_attached({ONE: thing(1, 0.3).box})
    assert told(scene, thing(2, 0.305), thing(3, 0.41)) == [('ADD', 'gng_object_3')]
    for _ in range(2 * TRAIL):
        scene.place_attached({ONE: thing(1, 0.6).box})
    assert told(scene, thing(2, 0.305), thing(3, 0.41)) == []  # which nothing has seen since
    put_down(scene, 0.6)
    assert set(told(scene, thing(2, 0.6, 2), thing(3, 0.41))) == {('ADD', TWO), ('REMOVE', ONE)}


def test_a_box_that_is_smeared_over_a_held_body_is_no_obstacle(scene):
    scene.attach(ONE)
    scene.place_attached({ONE: thing(1, 0.3).box})
    assert told(scene, thing(2, 0.33, height=0.3), thing(3, 0.39)) == [('ADD', 'gng_object_3')]


def test_an_object_may_touch_what_it_stands_on_also_while_it_is_held_and_nothing_else(scene):
    lid = thing(2)
    lid = replace(lid, box=lid.box.moved(make_pose((0, 0, 0.105))))
    told(scene, thing(1), lid, thing(3, 0.12))
    assert scene.contacts == {(ONE, TWO)}
    scene.attach(TWO)
    told(scene, thing(1), thing(2, 0.12), thing(3, 0.13))
    assert scene.contacts == {(ONE, TWO)}
    told(scene, thing(1, -0.3))
    assert scene.contacts == set()


def test_the_matrix_keeps_the_users_entries_and_defaults():
    names, old = ['hand', 'curtain', 'a'], np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]], bool)
    assert allowing(names, old, {}, {('a', 'hand')}, {('gone', 'hand')}) is None
    grown, new = allowing(names, old, {'curtain': True}, {('a', 'b')}, {('a', 'hand')})
    assert grown == [*names, 'b']
    assert new[[0, 3]].tolist() == [[0, 1, 0, 0], [0, 1, 1, 0]]
    assert (new == new.T).all()


def test_another_nodes_ids_may_be_any_text(scene):
    ids = ['7', '007', 'mug/left é', '', '', '7']
    writer = Writer()
    writer.header(Header('world', 1))
    writer.pack('I', len(ids))
    for key in ids:
        writer.header(Header('world', 1))
        writer.pack('I', 0)
        writer.pose(np.eye(4))
        writer.pack('d', 0.1, 0.1, 0.1)
        writer.string(key)
    objects = objects_from_message(writer.finish(), any_id=True)[1]
    added = [key.removeprefix('gng_object_') for how, key in told(scene, *objects) if how == 'ADD']
    assert added == ['7', '007', 'mug/left é', '#3', '#4', '7#5']


def test_a_body_that_the_user_attaches_under_an_id_of_their_own_replaces_ours(scene):
    scene.compare({ONE}, {'part': 'hand'})
    scene.place_attached({'part': thing(1).box})
    assert told(scene, thing(1)) == [('REMOVE', ONE)]


def test_two_reports_mend_what_was_lost_or_left_over_and_spare_the_users_bodies(scene):
    for expected in [], [('ADD', ONE), ('REMOVE', TWO)]:
        scene.compare({TWO, 'fence', 'object_1'}, {})
        assert told(scene, thing(1)) == expected
    for _ in range(3):
        scene.compare({ONE, 'fence'}, {})
        assert told(scene, thing(1)) == []


def test_nothing_is_removed_before_a_list_has_come():
    scene = PlanningScene(ShapeMemory())
    for _ in range(3):
        scene.compare({ONE, 'gng_support_1'}, {})
    assert scene.changes() == []
    assert told(scene) == [('REMOVE', ONE)]


def test_reports_tell_of_an_attachment_by_service_and_a_late_one_undoes_none(scene):
    scene.attach(ONE)
    scene.compare({ONE}, {})
    scene.compare(set(), {ONE: 'hand'})
    assert told(scene, thing(1, 0.2, stamp=2)) == []
    for _ in range(2):
        scene.compare({ONE}, {})
    put_down(scene, 0.1)
    assert told(scene, thing(1, 0.11, stamp=3)) == [('MOVE', ONE)]


def test_a_held_body_that_a_restarted_moveit_lacks_is_where_the_list_has_it(scene):
    scene.attach(ONE)
    for _ in range(2):
        scene.compare(set(), {})
    scene.place_released({ONE: None})
    assert told(scene, thing(1)) == [('ADD', ONE)]


def test_a_body_that_was_added_just_after_it_was_attached_is_taken_out_of_the_world(scene):
    for _ in range(2):
        scene.compare({ONE}, {ONE: 'hand'})
    assert told(scene, thing(1)) == [('REMOVE', ONE)]
    assert told(scene, thing(1)) == []


def test_a_still_table_causes_no_messages_whichever_way_the_camera_looks():
    memory = TemplateLibrary(builtin='always').memory
    cell, scene, changes = Workcell(memory), PlanningScene(memory), []
    cell.look(things(), *[AT_TABLE] * 4)
    for pose in [AT_TABLE] * 6 + [AWAY] * 3 + [AT_TABLE] * 3:
        cell.look(things(), pose)
        scene.set_objects('world', cell.named_objects)
        changes.append(scene.changes())
    kinds = sorted(change.body.solids[0].kind for change in changes[0])
    assert kinds == ['box', 'box', 'cone', 'cylinder', 'sphere']
    assert not any(changes[1:])
    scene.set_graph('world', cell.scene.graph)
    assert 'gng_support_1' in [change.id for change in scene.changes()]
