"""The geometry that MoveIt gets."""

from dataclasses import replace

import numpy as np
import pytest
from staging import mesh_of, one_object, stairs
from workcell import AT_TABLE, Workcell

from gng_perception.geometry import inverse, length, look_at, make_pose, transform, upright_pose
from gng_perception.geometry.boxes import Box
from gng_perception.io.camera import Solid
from gng_perception.io.tabletop import ROOM, TABLE_HEIGHT, things
from gng_perception.shapes import Primitive, ScannedShape, TemplateLibrary
from gng_perception.world import WorldObject
from gng_perception.world.collision import Body, bounds
from gng_perception.world.objects import corners
from gng_perception.world.supports import Supports

POSE = upright_pose((1, 2, 0.5), 0.7)


@pytest.fixture(scope='module')
def memory():
    memory = TemplateLibrary(builtin='always').memory
    memory.add('stairs', ScannedShape(*mesh_of(stairs())))
    memory.add('scan', ScannedShape(memory.models_of('stairs')[0].points, np.empty((0, 3), int)))
    memory.teach('taught', *one_object(stairs(3.5)), 1)
    return memory


def body_of(memory, name, padding=0.0, pose=POSE):
    box = memory.models_of(name)[0].box.moved(pose)
    return Body.of(WorldObject(1, 0, box, pose, name), memory, padding)


def inside(solid, points):
    """As shape_msgs defines them: about their middles, with a cone's tip up z."""
    local, size = transform(inverse(solid.pose), points), np.add(solid.dimensions, 1e-4)
    if solid.kind == 'box':
        return (np.abs(local) <= size / 2).all(axis=1)
    if solid.kind == 'sphere':
        return length(local) <= size[0]
    radius = size[1] * (0.5 - local[:, 2] / size[0] if solid.kind == 'cone' else 1)
    return (np.abs(local[:, 2]) <= size[0] / 2) & (length(local[:, :2]) <= radius + 1e-4)


@pytest.mark.parametrize(
    ('name', 'kind', 'dimensions'),
    [
        ('box', 'box', (0.1, 0.06, 0.16)),
        ('can', 'cylinder', (0.12, 0.035)),
        ('cone', 'cone', (0.14, 0.05)),
        ('ball', 'sphere', (0.045,)),
    ],
)
def test_a_primitive_is_sent_as_itself(memory, name, kind, dimensions):
    body = body_of(memory, name)
    (solid,) = body.solids
    assert (solid.kind, solid.dimensions, body.meshes) == (kind, pytest.approx(dimensions), [])
    np.testing.assert_allclose(body.pose @ solid.pose, body.box.pose, atol=0.002)
    np.testing.assert_allclose(solid.pose, np.eye(4), atol=1e-9)
    np.testing.assert_allclose(body.pose @ body.underside, POSE, atol=0.002)


def test_the_underside_of_a_can_on_its_side_is_where_it_lies(memory):
    lying = make_pose((1, 2, 0.035), (0, 0.5**0.5, 0, 0.5**0.5)) @ upright_pose((0, 0, -0.06), 0.5)
    body = body_of(memory, 'can', pose=lying)
    np.testing.assert_allclose(
        (body.pose @ body.underside)[:3, 2:], [(0, 1), (0, 2), (1, 0)], atol=0.002
    )


@pytest.mark.parametrize('name', ['box', 'can', 'cone', 'ball', 'scan', 'taught'])
@pytest.mark.parametrize('padding', [0, 0.02])
def test_solids_enclose_the_shape_and_its_padding_but_not_what_it_stands_on(memory, name, padding):
    body, points = body_of(memory, name, padding), memory.models_of(name)[0].points
    solids = [replace(s, pose=inverse(POSE) @ body.pose @ s.pose) for s in body.solids]
    for step in np.array([(0, 0, 0), (0, 0, 1), (0.7, 0, 0.7), (0, -0.7, 0.7)]) * padding:
        held = np.any([inside(solid, points + step) for solid in solids], axis=0)
        assert held.mean() > (0.999 if isinstance(memory.templates[name], Primitive) else 0.97)
    assert corners(bounds(solids, np.empty((0, 3))))[:, 2].min() == pytest.approx(0, abs=0.003)
    assert len(solids) < 60


def test_cells_leave_free_what_the_box_would_fill(memory):
    over_the_slab = np.array([[-0.04, 0, 0.07]])
    assert not any(inside(solid, over_the_slab) for solid in body_of(memory, 'scan').solids)


def test_a_mesh_is_sent_as_itself(memory):
    plain, padded = (body_of(memory, 'stairs', padding) for padding in (0, 0.01))
    assert plain.solids == []
    np.testing.assert_allclose(plain.meshes[0].vertices, memory.templates['stairs'].vertices)
    sizes = [np.ptp(body.meshes[0].vertices, axis=0) for body in (plain, padded)]
    assert (sizes[1] > sizes[0] + 0.005).all()


@pytest.mark.parametrize('name', [None, 'not stored here', 'can'])
def test_without_the_very_template_it_is_its_box(memory, name):
    box = Box(POSE, np.array([0.2, 0.0, 0.1]))
    body = Body.of(WorldObject(1, 0, box, make_pose((9, 9, 9)), name), memory, 0)
    assert [(solid.kind, solid.dimensions) for solid in body.solids] == [('box', (0.2, 0.005, 0.1))]
    np.testing.assert_allclose(body.pose @ body.solids[0].pose, POSE)


def test_a_table_is_one_slab_just_under_its_top_which_stays_as_it_is():
    cell, supports, seen = Workcell(room=ROOM), Supports(), []
    cell.look(things(), *[look_at((-1.2, 0, 1.7), (0, 0, TABLE_HEIGHT))] * 5)
    for _ in range(15):
        cell.look(things(), cell.frame.pose)
        supports.update(cell.scene.graph)
        seen += [item for item in supports.slabs.items() if item[1].pose[2, 3] > 0.3]
    assert len(seen) == 15
    assert len({key for key, _ in seen}) == 1
    assert len({id(slab) for _, slab in seen}) <= 2
    points = corners(seen[-1][1])
    assert TABLE_HEIGHT - 0.005 < points[:, 2].max() < TABLE_HEIGHT
    np.testing.assert_allclose(points[:, :2].max(axis=0), (0.4, 0.6), atol=0.04)
    np.testing.assert_allclose(points[:, :2].min(axis=0), (-0.4, -0.6), atol=0.04)
    floors = [
        corners(slab)[:, 2].max() for slab in supports.slabs.values() if slab.pose[2, 3] < 0.3
    ]
    np.testing.assert_allclose(max(floors), -0.003, atol=0.005)


def test_a_support_that_has_gone_has_no_slab_and_comes_back_under_its_id():
    floor, supports = Solid('box', (8, 8, 0.1), (0, 0, -0.1)), Supports()
    cell, tables = Workcell(room=[floor]), []
    for solids, heights in ([ROOM[2]], {0, 0.7}), ([], {0}), ([ROOM[2]], {0, 0.7}):
        cell.look(solids, *[AT_TABLE] * 5)
        supports.update(cell.scene.graph)
        assert {round(slab.pose[2, 3], 1) for slab in supports.slabs.values()} == heights
        tables += [key for key, slab in supports.slabs.items() if slab.pose[2, 3] > 0.3]
    assert tables == [tables[0]] * 2
