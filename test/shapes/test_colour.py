"""Colour in the memory, and segments that recall corrects."""

import numpy as np
import pytest
from images import WOOD
from staging import mesh_of, one_object, photograph

from gng_perception.io.camera import Solid
from gng_perception.shapes import Primitive, ScannedShape, ShapeMemory, SteadyRecall, TemplateStore
from gng_perception.shapes.recall.pieces import REST
from gng_perception.world import NamedObjects, WorldObject

RED, BLUE, GREEN = (190, 40, 40), (40, 70, 190), (50, 160, 60)
MUG, BOX = (0.08, 0.08, 0.1), (0.1, 0.06, 0.16)


def shot(solids, colour, light=1.0, **staging):
    points, labels = photograph(solids, **staging)
    shades = np.random.default_rng(0).uniform(0.8, 1, (len(labels), 1))
    colours = np.where(labels[:, None] == 1, colour, WOOD) * light * shades
    return points, labels, colours.astype(np.uint8)


def name_of(memory, points, labels, colours):
    return memory.recall(points, labels, colours=colours)[0].name


@pytest.fixture(scope='module')
def memory(tmp_path_factory):
    """Taught, stored and read again."""
    taught, store = ShapeMemory(), TemplateStore(tmp_path_factory.mktemp('templates'))
    for name, colour in ('red', RED), ('blue', BLUE):
        points, labels, colours = shot([Solid('cylinder', MUG, (0, 0, 0))], colour)
        taught.teach(name, points, labels, 1, colours=colours)
        store.save(name, taught.templates[name])
    memory = ShapeMemory(tmp_path_factory.mktemp('cache'))
    for name, entry in [*store.read().items()] * 2:  # the second time from the cache
        memory.add(name, entry.template, replace=True)
    return memory


@pytest.mark.parametrize('light', [0.45, 1, 1.25])
@pytest.mark.parametrize(('colour', 'name'), [(RED, 'red'), (BLUE, 'blue'), (GREEN, None)])
def test_things_of_one_shape_are_told_by_their_colours_in_any_light(memory, colour, name, light):
    assert name_of(memory, *shot([Solid('cylinder', MUG, (0.1, 0.12, 0))], colour, light)) == name


def test_the_reason_names_the_colour_or_the_rival(memory):
    points, labels, colours = shot([Solid('cylinder', MUG, (0.1, 0.12, 0))], GREEN)
    assert 'its colour differs' in memory.recall(points, labels, colours=colours)[0].reason
    assert memory.recall(points, labels)[0].reason.startswith('as like')


@pytest.mark.parametrize(
    'other',
    [
        ('box', BOX),
        ('sphere', (0.09,) * 3),
        ('cone', (0.1, 0.1, 0.14)),
        ('cylinder', (0.06, 0.06, 0.17)),
    ],
)
def test_another_shape_of_the_same_colour_is_a_stranger(memory, other):
    assert name_of(memory, *shot([Solid(*other, (0.1, 0.12, 0))], RED)) is None


def test_what_was_taught_on_a_table_is_known_on_a_pile(memory):
    pile = [
        Solid('box', (0.1, 0.07, 0.03), (0.08, 0.1, 0)),
        Solid('box', (0.07, 0.12, 0.03), (0.02, 0.05, 0), 0.5),
    ]
    assert name_of(memory, *shot([Solid('cylinder', MUG, (0.06, 0.09, 0.03)), *pile], RED)) == 'red'


def test_a_box_is_known_on_its_side_once_that_was_shown():
    memory, lying = ShapeMemory(), (0.16, 0.1, 0.06)
    for size in BOX, lying:
        points, labels, colours = shot([Solid('box', size, (0, 0, 0), 0.6)], RED)
        memory.teach('box', points, labels, 1, colours=colours, new_pose=True)
    for size in BOX, lying:
        assert name_of(memory, *shot([Solid('box', size, (0.1, -0.1, 0), 0.9)], RED)) == 'box'


def test_a_mesh_with_colours_is_told_from_its_twin():
    memory, (vertices, triangles) = ShapeMemory(), mesh_of([Solid('box', BOX, (0, 0, 0))])
    for name, colour in ('red', RED), ('blue', BLUE):
        memory.add(name, ScannedShape(vertices, triangles, np.tile(colour, (len(vertices), 1))))
    found = [name_of(memory, *shot([Solid('box', BOX, (0, 0, 0), 0.5)], c)) for c in (BLUE, GREEN)]
    assert found == ['blue', None]


@pytest.fixture(scope='module')
def solids():
    memory = ShapeMemory()
    memory.add('box', Primitive('box', BOX))
    memory.add('can', Primitive('cylinder', (0.07, 0.12)))
    return memory


def test_a_segment_of_two_stored_things_gives_both(solids):
    pair = [Solid('box', BOX, (0, 0, 0), 0.5), Solid('cylinder', (0.07, 0.07, 0.12), (0, -0.08, 0))]
    frame, named = one_object(pair), NamedObjects(solids)
    for found in solids.recall(*frame), SteadyRecall(solids).update(*frame), named.update(*frame):
        assert {each.object_id for each in found} == {1, 1 + REST}
        assert {each.name for each in found} == {'box', 'can'}
    listed = named.listed([WorldObject(1, 0, found[0].box, found[0].box.pose)])
    assert {each.name for each in listed} == {'box', 'can'}


def test_a_segment_of_two_stored_things_gives_both_in_each_frame_while_they_turn(solids):
    steady = SteadyRecall(solids)
    for yaw in np.linspace(0, 0.3, 7):
        place = 0.08 * np.sin(yaw), -0.08 * np.cos(yaw), 0
        pair = [
            Solid('box', BOX, (0, 0, 0), 0.5 + yaw),
            Solid('cylinder', (0.07, 0.07, 0.12), place),
        ]
        assert {each.name for each in steady.update(*one_object(pair))} == {'box', 'can'}


def test_a_stranger_of_which_a_template_fits_a_part_stays_one(solids):
    body, neck = (0.07, 0.07, 0.12), (0.035, 0.035, 0.09)
    bottle = [Solid('cylinder', body, (0, 0, 0)), Solid('cylinder', neck, (0, 0, 0.12))]
    assert [each.name for each in solids.recall(*one_object(bottle))] == [None]
