"""Which messages keep MoveIt's planning scene in step."""

import numpy as np
import pytest
from workcell import AT_TABLE, AWAY, Workcell

from gng_perception.geometry import upright_pose
from gng_perception.geometry.boxes import Box
from gng_perception.io.tabletop import things
from gng_perception.shapes import ShapeMemory, TemplateLibrary
from gng_perception.world import WorldObject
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


def test_an_attached_body_is_left_alone_and_followed_again_once_it_is_seen_put_down(scene):
    scene.attach(ONE)
    scene.resend()
    assert told(scene, thing(1, 0.3, height=0.2)) == told(scene) == told(scene, thing(1)) == []
    scene.detach(ONE)
    assert told(scene, thing(1)) == []  # the list still has it where it was picked up
    assert told(scene) == []
    assert told(scene, thing(1, 0.5, stamp=9)) == [('ADD', ONE)]


def test_a_held_thing_that_gets_a_new_id_is_no_obstacle_to_its_own_gripper(scene):
    scene.attach(ONE)
    scene.place_attached({ONE: thing(1, 0.3).box})
    assert told(scene, thing(2, 0.305), thing(3, 0.41)) == [('ADD', 'gng_object_3')]
    scene.detach(ONE)
    assert set(told(scene, thing(2, 0.305), thing(3, 0.41))) == {('ADD', TWO), ('REMOVE', ONE)}


def test_a_body_that_the_user_attaches_under_an_id_of_their_own_replaces_ours(scene):
    scene.compare({ONE}, {'part'})
    scene.place_attached({'part': thing(1).box})
    assert told(scene, thing(1)) == [('REMOVE', ONE)]


def test_two_reports_mend_what_was_lost_or_left_over_and_spare_the_users_bodies(scene):
    for expected in [], [('ADD', ONE), ('REMOVE', TWO)]:
        scene.compare({TWO, 'fence', 'object_1'}, set())
        assert told(scene, thing(1)) == expected
    for _ in range(3):
        scene.compare({ONE, 'fence'}, set())
        assert told(scene, thing(1)) == []


def test_nothing_is_removed_before_a_list_has_come():
    scene = PlanningScene(ShapeMemory())
    for _ in range(3):
        scene.compare({ONE, 'gng_support_1'}, set())
    assert scene.changes() == []
    assert told(scene) == [('REMOVE', ONE)]


def test_reports_tell_of_an_attachment_by_service_and_a_late_one_undoes_none(scene):
    scene.attach(ONE)
    scene.compare({ONE}, set())
    scene.compare(set(), {ONE})
    assert told(scene, thing(1, 0.2, stamp=2)) == []
    for _ in range(2):
        scene.compare({ONE}, set())
    assert told(scene, thing(1, 0.2, stamp=3)) == [('ADD', ONE)]


def test_a_body_that_was_added_just_after_it_was_attached_is_taken_out_of_the_world(scene):
    for _ in range(2):
        scene.compare({ONE}, {ONE})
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
