"""All that is seen is in the planning scene, and the space that is seen free is not."""

from dataclasses import replace

import numpy as np
import pytest
from labelled import table_scenes
from stage import on_table
from workcell import AT_TABLE, Workcell

from gng_perception import ShapeMemory
from gng_perception.geometry import (
    inverse,
    length,
    look_at,
    make_pose,
    transform,
    unit,
    upright_pose,
)
from gng_perception.geometry.boxes import Box
from gng_perception.io.frames import Frame
from gng_perception.io.tabletop import TABLE_HEIGHT
from gng_perception.world import WorldObject
from gng_perception.world.overlap import in_any, meeting, without
from gng_perception.world.planning_scene import PlanningScene
from gng_perception.world.supports import Supports

PANEL = on_table('box', (0.02, 0.7, 0.5), 0.25, 0, yaw=0.2)
CARTON = [
    on_table('box', (0.35, 0.35, 0.25), 0.1, 0, yaw=0.4),
    on_table('cylinder', (0.08, 0.08, 0.1), 0.1, 0, 0.25),
]
TOTE = [
    on_table('box', (0.3, 0.4, 0.01), 0, 0),
    *(on_table('box', (0.01, 0.4, 0.17), x, 0) for x in (-0.145, 0.145)),
    *(on_table('box', (0.3, 0.01, 0.17), 0, y) for y in (-0.195, 0.195)),
]
OVER_TOTE = look_at((-0.4, -0.2, 1.55), (0, 0, TABLE_HEIGHT))


class World(Workcell):
    """With the bodies that MoveIt would have."""

    def __init__(self):
        super().__init__(ShapeMemory())
        self.planning, self.bodies = PlanningScene(ShapeMemory()), {}

    def show(self, solids, pose=AT_TABLE, frames=10):
        self.look(solids, *[pose] * frames)
        return self.tell()

    def tell(self):
        self.planning.set_objects('world', self.named_objects)
        self.planning.set_graph('world', self.scene.graph)
        changes = self.planning.changes(None)
        self.bodies |= {change.id: change.body for change in changes}
        self.bodies = {key: body for key, body in self.bodies.items() if body}
        return changes

    def holds(self, points, margin=0.0, ids=None):
        boxes = [box for key in ids or self.bodies for box in self.bodies[key].boxes]
        return in_any(boxes, np.array(points, float), margin)

    @property
    def seen(self):
        """The last cloud's points within 1.3 m, in the world."""
        points = self.frame.points[::5]
        return transform(self.frame.pose, points[length(points) < 1.3].astype(float))


@pytest.mark.parametrize('solids', [[PANEL], CARTON, TOTE], ids=['panel', 'carton', 'tote'])
def test_every_surface_is_in_a_few_bodies_and_the_air_before_it_in_none(solids):
    world = World()
    world.show(solids)
    seen = world.seen[world.seen[:, 2] > TABLE_HEIGHT + 0.02]
    assert world.holds(seen, 0.01).mean() > 0.98
    assert world.holds(seen - 0.08 * unit(seen - AT_TABLE[:3, 3])).mean() < 0.05
    assert len(world.bodies) < 12


def test_a_part_in_a_tote_can_be_reached_and_may_touch_the_floor_but_not_the_walls():
    world = World()
    world.show([*TOTE, on_table('box', (0.07, 0.05, 0.06), 0.03, 0.03, 0.01)], OVER_TOTE, 15)
    inside = np.mgrid[-0.08:0.1:7j, -0.14:0.14:9j, 0.11:0.16:3j].reshape(3, -1).T
    assert not world.holds(inside + np.array([0, 0, TABLE_HEIGHT])).any()
    (part,) = (key for key in world.bodies if world.holds([(0.03, 0.03, 0.76)], ids=[key]))
    touched = {key for pair in world.planning.contacts if part in pair for key in pair} - {part}
    walls = [(0.14, 0.03, 0.82), (0.03, 0.19, 0.82)]
    assert touched
    assert world.holds(walls, 0.01).all()
    assert not world.holds(walls, 0.01, touched).any()


@pytest.mark.parametrize('solids', [TOTE, [on_table('box', (0.3, 0.4, 0.17), 0, 0)]])
def test_a_box_around_outer_faces_is_hollow_only_if_it_has_no_top(solids):
    world, box = World(), Box(make_pose((0, 0, TABLE_HEIGHT + 0.085)), np.array([0.3, 0.4, 0.17]))
    world.look([], *[OVER_TOTE] * 5)
    world.look(solids, *[OVER_TOTE] * 10)
    graph = world.scene.graph
    faces = transform(inverse(box.pose), graph.positions) * graph.normals > box.size / 2 - 0.02
    outer = in_any([box], graph.positions, 0.01) & faces.any(axis=1)
    world.planning.set_objects('world', [WorldObject(1, 0, box, box.pose)])
    world.planning.set_graph('world', replace(graph, labels=outer.astype(np.uint32)))
    world.bodies = {change.id: change.body for change in world.planning.changes(None)}
    assert world.holds([box.pose[:3, 3]])[0] == (solids is not TOTE)


@pytest.mark.parametrize('solids', [TOTE, []], ids=['tote', 'glass'])
def test_a_box_with_no_nodes_of_its_own_is_hollow_only_if_its_walls_are_seen(solids):
    world, box = World(), Box(make_pose((0, 0, TABLE_HEIGHT + 0.085)), np.array([0.3, 0.4, 0.17]))
    world.look(solids, *[OVER_TOTE] * 10)
    graph = world.scene.graph
    world.planning.set_objects('world', [WorldObject(1, 0, box, box.pose)])
    world.planning.set_graph('world', replace(graph, labels=0 * graph.labels))
    world.bodies = {change.id: change.body for change in world.planning.changes(None)}
    assert world.holds([box.pose[:3, 3]])[0] == (solids is not TOTE)


def test_a_still_panel_is_seldom_sent_again_and_goes_when_it_is_taken_away():
    world = World()
    world.show([PANEL], frames=30)
    assert sum(bool(world.show([PANEL], frames=3)) for _ in range(10)) <= 2
    world.show([])
    on_panel = PANEL.centre + np.mgrid[0:1, -0.05:0.05:5j, -0.2:0.1:5j].reshape(3, -1).T
    assert not world.holds(on_panel, 0.02).any()


def test_a_slab_leaves_out_the_base_and_plates_end_at_the_reach():
    world, base = World(), Box(upright_pose((-0.2, 0.3, TABLE_HEIGHT + 0.03), 0.5), np.full(3, 0.1))
    world.planning.set_base(base.pose[:3, 3], [base])
    world.planning.reach = 0.6
    world.show([PANEL])
    assert not meeting([base], [box for body in world.bodies.values() for box in body.boxes]).any()
    around = [(-0.2 + x, 0.3 + y, TABLE_HEIGHT - 0.01) for x in (-0.1, 0.1) for y in (-0.1, 0.1)]
    assert world.holds(around).all()
    wall = [(1.6, 0, 0.3)]
    assert not world.holds(wall, 0.02)
    world.planning.reach = 3
    world.show([], frames=5)
    assert world.holds(wall, 0.02)


def test_the_nodes_of_a_carried_part_are_no_obstacle():
    world, part = World(), on_table('box', (0.07, 0.05, 0.1), 0, 0)
    world.show([part])
    (key,) = (key for key in world.bodies if 'object' in key)
    box = world.bodies.pop(key).box
    world.planning.attach(key)
    for height in 0.05, 0.1, 0.15:
        lifted = replace(part, position=(0, 0, TABLE_HEIGHT + height))
        world.planning.place_attached({key: box.moved(make_pose((0, 0, height)))})
        world.show([lifted], frames=2)
        assert not world.holds([lifted.centre], 0.05)


def test_boxes_meet_and_are_cut_as_their_points_say():
    rng = np.random.default_rng(0)
    boxes = [
        Box(make_pose(rng.uniform(0, 1, 3), rng.normal(size=4)), rng.uniform(0.05, 0.8, 3))
        for _ in range(20)
    ]
    met = meeting(boxes, boxes)
    assert 0.2 < met.mean() < 0.8
    for box, row in zip(boxes, met, strict=True):
        points = transform(box.pose, rng.uniform(-0.5, 0.5, (500, 3)) * box.size)
        for other, meets in zip(boxes, row, strict=True):
            shared = in_any([other], points, 0)
            assert meets or not shared.any()
            assert not in_any(without(box, [other]), points[shared], 0).any()


@pytest.mark.parametrize('name', ['shelf', 'tote', 'hope'])
def test_real_frames_are_covered(data, name):
    world, points = World(), next(table_scenes(data / 'tables' / name)).points
    level = look_at((0, 0, 1), (1, 0, 0.5))
    for step in range(10):
        world.learn(Frame(points, 1 + step / 15, 'camera', level), 'world')
    world.recall()
    world.tell()
    assert world.holds(world.seen, 0.01).mean() > 0.98


def test_a_totes_rim_makes_no_lid_even_if_it_passes_for_a_support():
    world, supports = World(), Supports()
    world.look([replace(s, size=np.maximum(s.size, 0.02)) for s in TOTE], *[OVER_TOTE] * 15)
    graph = world.scene.graph
    on_rim = np.abs(graph.positions[:, 2] - TABLE_HEIGHT - 0.17) < 0.01
    normals = np.where(on_rim[:, None], (0, 0, 1), graph.normals)
    supports.update(replace(graph, surfaces=np.where(on_rim, 1, graph.surfaces), normals=normals))
    slabs = list(supports.slabs.values())
    assert in_any(slabs, np.array([(0.3, 0, TABLE_HEIGHT - 0.01)]), 0)
    assert not in_any(slabs, np.array([(0, 0, TABLE_HEIGHT + 0.16)]), 0.02)
