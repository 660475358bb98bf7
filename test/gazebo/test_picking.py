"""A hand carries out each object's best grasp and lifts it. The list and the scene follow."""

import itertools
import os
from contextlib import closing, contextmanager
from types import SimpleNamespace

import live
import numpy as np
import picking
from gz_command import Gz
from picking import BOXES, CAMERA, HOME, PERIOD, SQUEEZE, STEP, joints_at
from relay import Relay, gz_topic, header_of
from simulation import Simulation
from truth import Truth

from gng_perception import SceneModel
from gng_perception.formats.point_layout import xyz_of
from gng_perception.geometry import inverse, make_pose, transform
from gng_perception.grasping import find_grasps
from gng_perception.io.frames import Frame
from gng_perception.pipeline import Pipeline
from gng_perception.sensing.body import RobotBody
from gng_perception.shapes import TemplateLibrary
from gng_perception.world.collision import Body
from gng_perception.world.overlap import in_any
from gng_perception.world.planning_scene import PlanningScene

TABLES = int(os.environ.get('GNG_TEST_TABLES', 1))
LIFT = np.array([0, 0, 0.15, 0, 0, 0])


class Picker(Simulation):
    """The core runs in this process. `bodies` are those that MoveIt would have."""

    step = STEP

    def __init__(self, bench, gz, path):
        self.bench, self.gz, self.time = bench, gz, 0
        self.world = SimpleNamespace(name='picking', path=path)
        self.truth, self._relay = Truth(gz, self.world), Relay(gz)
        memory = TemplateLibrary(builtin='always').memory
        self.pipeline, self.planning = Pipeline(SceneModel(), memory), PlanningScene(memory)
        self.bodies, self._body, self._hand = {}, RobotBody(picking.URDF), (HOME, 0.0)
        self._held = {}  # boxes in the palm's frame
        self._start(*gz.command('sim', '-s', '--headless-rendering', path))
        bench.until(lambda: self.truth.received and gz.is_published(gz_topic('points')))
        self._wait_for_renderer()
        self._run_to(PERIOD // 2)
        bench.until(lambda: self._relay, lambda: self._run_to(self.time + PERIOD), period=2)
        self._relay.clear()

    def wait(self, seconds):
        self._run_to(self.time + round(seconds * 1e9 / PERIOD) * PERIOD)
        self.bench.until(lambda: self._relay.has('camera', self.time - PERIOD, self.time))
        while self._relay:
            self._learn(self._relay.pop())

    def catch_up(self):
        """`wait` leaves no cloud behind."""

    def _learn(self, cloud):
        self.stamp = stamp = header_of(cloud).nanoseconds
        links = {link: self.truth.link_pose(link, stamp) for link in BOXES}
        body = self._body.at({link: inverse(CAMERA) @ pose for link, pose in links.items()})
        pipeline, planning = self.pipeline, self.planning
        pipeline.learn(Frame(xyz_of(cloud), stamp / 1e9, 'camera', CAMERA, body=body), 'world')
        pipeline.recall()
        points, labels = pipeline.scene.samples
        planning.set_objects('world', pipeline.named_objects)
        planning.set_graph('world', pipeline.scene.graph)
        planning.set_view(CAMERA[:3, 3], transform(CAMERA, points), labels)
        planning.place_attached({key: box.moved(links['palm']) for key, box in self._held.items()})
        self.bodies |= {change.id: change.body for change in planning.changes(None)}
        self.bodies = {key: body for key, body in self.bodies.items() if body}

    def follow(self, *legs):
        """A message that is lost leaves the hand where it was, and is sent again."""
        before, text = self._palm()[:3, 3], picking.trajectory(self._hand, legs)
        for attempt in itertools.count():
            assert attempt < 20, 'the hand does not move'
            self.gz.publish('/hand', 'gz.msgs.JointTrajectory', text)
            self.wait(0.4)
            if np.linalg.norm(self._palm()[:3, 3] - before) > 0.01:
                break
        self.wait(sum(leg[0] for leg in legs))
        self._hand = legs[-1][1:]

    def _palm(self):
        return self.truth.link_pose('palm', self.stamp)

    def attach(self, key):
        self._held = {key: self.bodies.pop(key).box.moved(inverse(self._palm()))}
        self.planning.attach(key)

    def release(self):
        key, box = self._held.popitem()
        box = box.moved(self._palm())
        self.planning.detach(key)
        self.planning.place_released({key: Body(box.pose, box)})

    def centre(self, name):
        return self.truth.pose(name, self.stamp)[:3, 3]

    def has_body_at(self, point):
        return in_any([b for body in self.bodies.values() for b in body.boxes], point[None], 0)[0]

    def lists_one_at(self, point):
        return in_any([each.box for each in self.pipeline.named_objects], point[None], 0.01)[0]


@contextmanager
def picker(path):
    with live.bench() as bench, closing(Gz(os.environ['GZ_PARTITION'] + path.stem)) as gz:
        yield Picker(bench, gz, path)


def pick(cell, grasp, name):
    """Lift a thing, and take it out of the world. Return whether it was held."""
    start, key = cell.centre(name), f'gng_object_{grasp.object_id}'
    assert cell.has_body_at(start)
    there, back = joints_at(grasp.pose), joints_at(grasp.pose @ make_pose((0, 0, -0.1)))
    over, wide = np.r_[back[:2], 0.45, back[3:]], grasp.opening / 2
    cell.follow((0.6, over, wide), (0.4, back, wide), (0.6, there, wide), (0.4, there, SQUEEZE))
    cell.attach(key)
    cell.follow((0.8, there + LIFT, SQUEEZE), (0.6, there + LIFT, SQUEEZE))
    lifted = cell.centre(name)
    if held := abs(lifted[2] - start[2] - LIFT[2]) < 0.02:
        assert not cell.has_body_at(lifted), (name, cell.bodies)
    cell.release()
    cell.move(name, (5, 0, 0))
    cell.follow((0.4, np.r_[there[:2], 0.45, there[3:]], 0.04), (0.6, HOME, 0.04))
    cell.wait(1)
    for place in start, lifted:
        assert not cell.lists_one_at(place), name
        assert not cell.has_body_at(place), name
    return held


def test_most_things_are_lifted_and_leave_the_list_and_the_planning_scene(tmp_path):
    outcomes = []
    for seed in range(TABLES):
        things, path = picking.scattered(seed), tmp_path / f'table{seed}.sdf'
        path.write_text(picking.world(things))
        left = [each.name for each in things]
        with picker(path) as cell:
            cell.wait(2)
            while left and (grasps := find_grasps(cell.pipeline.scene, cell.pipeline.detections)):
                best = grasps[0]
                name = min(left, key=lambda n: np.linalg.norm(cell.centre(n) - best.pose[:3, 3]))
                left.remove(name)
                outcomes.append('held' if pick(cell, best, name) else 'dropped')
                print(f'table {seed}, {name}: score {best.score:.2f}, {outcomes[-1]}')
        print(*(f'table {seed}, {name}: no grasp\n' for name in left), end='', sep='')
        outcomes += ['no grasp'] * len(left)
    held = outcomes.count('held')
    print(f'{held} of {len(outcomes)} things held; {outcomes.count("no grasp")} had no grasp')
    assert held >= 0.8 * (held + outcomes.count('dropped'))
    assert held >= 0.65 * len(outcomes)
