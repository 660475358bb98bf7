"""The named list, through the whole pipeline."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stage import on_table
from staging import CAMERA, SENSOR, mesh_of, photograph
from workcell import AT_TABLE, AWAY, Workcell, pan

from gng_perception.geometry import look_at, make_pose, unit
from gng_perception.geometry.boxes import Box
from gng_perception.io.camera import DepthCamera, Solid
from gng_perception.io.graph_file import load_graph, save_graph
from gng_perception.io.tabletop import TABLE_HEIGHT, things
from gng_perception.shapes import ScannedShape, ShapeMemory, TemplateLibrary
from gng_perception.world import NamedObjects, WorldObject

CAN = on_table('cylinder', (0.07, 0.07, 0.12), 0, 0)


@pytest.fixture
def memory():
    return TemplateLibrary(builtin='always').memory


def listed(cell):
    return cell.named_objects


def test_every_object_keeps_its_name_and_its_pose_while_the_camera_looks_away(memory):
    cell, solids = Workcell(memory), {each.name: each for each in things()}
    cell.look(things(), *[AT_TABLE] * 4)
    first = listed(cell)
    assert {each.name for each in first} == {'box', 'can', 'cone', 'ball', None}
    for pose in [*pan(), *[AWAY] * 12]:
        cell.look(things(), pose)
        assert [(o.id, o.name) for o in listed(cell)] == [(o.id, o.name) for o in first]
        for before, now in zip(first, listed(cell), strict=True):
            assert np.linalg.norm(now.box.pose[:3, 3] - solids[now.name or 'bar'].centre) < 0.005
            assert now.score >= 0.5
            assert np.abs(now.pose - before.pose).max() < 0.08


def test_an_object_has_the_exact_stamp_of_the_cloud_that_last_showed_it(memory):
    cell = Workcell(memory)
    cell.look(things(), *[AT_TABLE] * 3)
    seen = cell.nanoseconds
    cell.look(things(), AWAY, AWAY)
    assert {each.nanoseconds for each in [*listed(cell), *cell.objects]} == {seen}


@pytest.mark.parametrize('lift', [0, 0.04])
def test_an_unknown_things_box_reaches_the_table_only_if_it_stands_there(memory, lift):
    cell, bar = Workcell(memory), Solid('box', (0.22, 0.05, 0.05), (0, 0, TABLE_HEIGHT + lift), 0.5)
    cell.look([bar], *[AT_TABLE] * 3)
    for pose in [*pan(), AWAY]:
        cell.look([bar], pose)
        (found,) = listed(cell)
        bottom = found.box.pose[2, 3] - found.box.size[2] / 2
        assert bottom == pytest.approx(TABLE_HEIGHT + lift, abs=0.004 if lift else 0.001)


def test_a_round_thing_starts_in_line_with_the_world_from_any_side(memory):
    for eye in (-0.7, 0, 1.25), (0.3, 0.6, 1.2):
        cell = Workcell(memory)
        cell.look([CAN], *[look_at(eye, CAN.position)] * 3)
        np.testing.assert_allclose(listed(cell)[0].pose, make_pose(CAN.position), atol=0.02)


def test_a_name_goes_with_its_object_and_never_passes_to_the_next(memory):
    cell, other = Workcell(memory), on_table('box', (0.07, 0.07, 0.1), 0, 0, yaw=0.5)
    cell.look([CAN], *[AT_TABLE] * 4, AWAY)
    assert [each.name for each in listed(cell)] == ['can']
    for _ in range(5):
        cell.look([other], AT_TABLE)
        assert not any(each.name for each in listed(cell))
    cell.look([], *[AT_TABLE] * 2)
    assert listed(cell) == []


def test_a_removed_template_takes_its_name_from_what_is_out_of_view(memory):
    cell = Workcell(memory)
    cell.look([CAN], *[AT_TABLE] * 4, AWAY)
    memory.remove('can')
    cell.look([CAN], AWAY)
    (found,) = listed(cell)
    assert (found.name, found.score) == (None, 1)


def test_what_moved_in_clouds_that_recall_skipped_gets_the_scenes_box(memory):
    named, can = NamedObjects(memory), replace(CAN, position=(0, 0, 0))
    named.update(*photograph([can]), 1, SENSOR)
    named.update(*photograph([]), 3, SENSOR)
    for y, name in (0.002, 'can'), (0.1, None):
        box = Box(make_pose((0, y, 0.06)), np.array(CAN.size))
        (found,) = named.listed([WorldObject(1, 2, box, box.pose)])
        assert found.name == name
        assert found.box.pose[1, 3] == pytest.approx(y, abs=0.004)


def test_a_second_sensors_glimpse_leaves_a_name_alone(memory):
    named, can = NamedObjects(memory), replace(CAN, position=(0, 0, 0))
    named.update(*photograph([can]), 1, SENSOR, sensor='head')
    points, labels = photograph([can, Solid('box', (0.005, 0.2, 0.3), (-0.12, 0.085, 0))])
    assert named.update(points, labels == 1, 2, SENSOR, sensor='wrist')[0].name is None
    assert [(each.name, each.nanoseconds) for each in named.listed()] == [('can', 2)]


@pytest.mark.parametrize('min_score', [0.5, 0.9])
def test_a_name_stands_while_recall_is_still_making_sure_of_it_again(min_score):
    """At 0.9 the first whole view leaves the score too low to keep the name by itself."""
    memory = TemplateLibrary(builtin='always', min_score=min_score).memory
    named, can = NamedObjects(memory), replace(CAN, position=(0, 0, 0))
    named.update(*photograph([can]), 1, SENSOR)
    before = named.listed()
    for _ in range(40):
        named.update(*photograph([]), 2, SENSOR)
    points, labels = photograph([can])
    edge = points[:, 0] < np.quantile(points[labels == 1, 0], 0.1)
    reasons = []
    for shown in [edge] * 20 + [np.ones_like(edge)] * 8:
        (found,) = named.update(points[shown], labels[shown], 3, SENSOR)
        reasons.append(found.reason)
        assert [each.name for each in named.listed(before)] == ['can']
    assert 'perhaps can, if that lasts' in reasons


@pytest.mark.parametrize(('size', 'name'), [(CAN.size, 'can'), ((0.07, 0.07, 0.09), None)])
def test_a_search_that_misses_costs_no_name_that_still_fits(memory, monkeypatch, size, name):
    named, can = NamedObjects(memory), replace(CAN, position=(0, 0, 0))
    named.update(*photograph([can]), 1, SENSOR)
    before = named.listed()
    for _ in range(20):
        named.update(*photograph([]), 2, SENSOR)
    monkeypatch.setattr('gng_perception.shapes.recall.memory.search', lambda *_: [])
    (found,) = named.update(*photograph([replace(can, size=size)]), 3, SENSOR)
    assert found.name is None
    assert [each.name for each in named.listed(before)] == [name]


@pytest.mark.parametrize('distance', [4, 6, 12])
def test_a_name_stands_when_its_object_is_next_seen_from_too_far_to_tell(memory, distance):
    """By a sensor whose noise is still small enough there to show the points on the shape."""
    named, can = NamedObjects(memory), replace(CAN, position=(0, 0, 0))
    named.update(*photograph([can]), 1, SENSOR)
    before = named.listed()
    for _ in range(20):
        named.update(*photograph([]), 2, SENSOR)
    afar = look_at(distance * unit(SENSOR[:3, 3]), can.centre)
    named.update(*photograph([can], sensor=afar, camera=replace(CAMERA, noise=0)), 3, afar)
    assert [(each.name, each.nanoseconds) for each in named.listed(before)] == [('can', 3)]


def test_the_pieces_of_a_named_object_are_not_listed():
    front, back = (
        Solid('box', (0.02, 0.1, h), (x, 0, 0)) for x, h in ((-0.03, 0.06), (0.03, 0.09))
    )
    base, named = Solid('box', (0.04, 0.1, 0.01), (0, 0, 0)), NamedObjects(ShapeMemory())
    named.memory.add('bracket', ScannedShape(*mesh_of([front, back, base])))
    points, labels = photograph([front, back, base])
    assert len(named.update(points, labels * (labels < 3), 1, SENSOR)) == 2
    assert [each.name for each in named.listed()] == ['bracket']


def frame_of(name, namespace=''):
    box = Box(make_pose((0, 0, TABLE_HEIGHT)), np.ones(3))
    return WorldObject(7, 0, box, box.pose, name).frame_id(namespace)


@pytest.mark.parametrize(
    ('name', 'frame'),
    [
        ('can', 'object_can_7'),
        ('/Café mug (2)/', 'object_Cafe_mug_2_7'),
        ('湯のみ', 'object_7'),
        ('base_link', 'object_base_link_7'),
    ],
)
def test_a_frame_is_called_after_the_name_and_the_id(name, frame):
    assert frame_of(name) == frame_of(name, '/') == frame
    assert frame_of(name, '/left/arm') == f'left/arm/{frame}'


@given(st.text(min_size=1, max_size=200))
def test_a_frames_name_is_valid_whatever_the_template_is_called(name):
    assert re.fullmatch(r'object(_[A-Za-z0-9]+)*_7', frame_of(name))
    assert len(frame_of(name)) < 60


@pytest.mark.parametrize('distance', [1.8, 2.5, 3.5])
def test_a_name_stays_when_a_noisy_camera_next_sees_its_object_from_further_off(memory, distance):
    cell = Workcell(memory, DepthCamera())
    cell.look([CAN], *[AT_TABLE] * 4, AWAY)
    (near,) = listed(cell)
    afar = look_at(CAN.centre + distance * unit(np.array([-1, 0.3, 0.45])), CAN.centre)
    for _ in range(8):
        cell.look([CAN], afar)
        assert [(each.id, each.name) for each in listed(cell) if each.name] == [(near.id, 'can')]


def test_a_restart_finds_each_object_where_it_was_under_its_id_and_name(memory, tmp_path):
    cell, later = Workcell(memory), Workcell(memory)
    cell.look(things(), *[AT_TABLE] * 4, AWAY)
    save_graph(tmp_path / 'cell.npz', cell.scene.graph, 'world')
    later.load(load_graph(tmp_path / 'cell.npz'), 'world')
    for poses in [], [AWAY] * 2, [AT_TABLE] * 4:
        later.look(things(), *poses)
        assert [o.frame_id() for o in listed(later)] == [o.frame_id() for o in listed(cell)]
        for before, now in zip(listed(cell), listed(later), strict=True):
            np.testing.assert_allclose(now.box.pose[:3, 3], before.box.pose[:3, 3], atol=0.005)
            np.testing.assert_allclose(now.pose[:3, 3], before.pose[:3, 3], atol=0.005)

    later.load(load_graph(tmp_path / 'cell.npz'), 'world')
    later.look([on_table('sphere', (0.2,) * 3, 0.3, -0.45)], *[AT_TABLE] * 8)
    (new,) = listed(later)
    assert new.id > max(each.id for each in listed(cell))
