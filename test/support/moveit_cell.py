"""A ray-cast gantry on a table, with the real nodes and the installed `move_group`."""

import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import live
import numpy as np
import yaml
from needs import ros_package, ros_program
from scenes import QVGA
from transforms import transform_of

from gng_perception.geometry import look_at, make_pose
from gng_perception.io.camera import Solid
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.ros.nodes.pose_messages import pose_of
from gng_perception.ros.runtime.output import LATCHED

moveit, services = ros_package('moveit_msgs.msg'), ros_package('moveit_msgs.srv')
sensors, tf = ros_package('sensor_msgs.msg'), ros_package('tf2_msgs.msg')
String = ros_package('std_msgs.msg').String
MOVE_GROUP = ros_program('moveit_ros_move_group', 'move_group')

CAMERA = look_at((-0.25, 0, 0.75), (0.5, 0, 0))
TABLE = Solid('box', (1.2, 1.2, 0.04), (0.5, 0, -0.04))
HOME = (0.3, 0.0, 0.55)  # of the point between the fingertips
# It is sunk into the table, as a calibration error would have it.
BASE = Solid('box', (0.12, 0.12, 0.08), (0.3, -0.4, -0.015))
HAND = [
    Solid('box', (0.04, 0.15, 0.03), (0, 0, 0.05)),
    *(Solid('box', (0.02, 0.01, 0.05), (0, y, 0)) for y in (-0.07, 0.07)),
]


def _link(name, solids=()):
    shapes = ''.join(
        f'<collision><origin xyz="{" ".join(map(str, each.centre))}"/>'
        f'<geometry><box size="{" ".join(map(str, each.size))}"/></geometry></collision>'
        for each in solids
    )
    return f'<link name="{name}">{shapes}</link>'


def _slide(name, parent, child, axis):
    return (
        f'<joint name="{name}" type="prismatic"><parent link="{parent}"/><child link="{child}"/>'
        f'<axis xyz="{axis}"/><limit lower="-0.6" upper="1" effort="1" velocity="1"/></joint>'
    )


URDF = (
    f'<robot name="gantry">{_link("base", [BASE])}{_link("bridge")}{_link("carriage")}'
    f'{_link("hand", HAND)}{_slide("x", "base", "bridge", "1 0 0")}'
    f'{_slide("y", "bridge", "carriage", "0 1 0")}{_slide("z", "carriage", "hand", "0 0 1")}'
    '</robot>'
)
SRDF = (
    '<robot name="gantry"><group name="arm"><chain base_link="base" tip_link="hand"/></group>'
    '</robot>'
)
PARAMETERS = {
    'robot_description': URDF,
    'robot_description_semantic': SRDF,
    'allow_trajectory_execution': False,
    'planning_pipelines': ['ompl'],
    'default_planning_pipeline': 'ompl',
    'ompl': {
        'planning_plugins': ['ompl_interface/OMPLPlanner'],
        'planning_plugin': 'ompl_interface/OMPLPlanner',  # as Humble has it
    },
}


class Cell:
    """`things` stand on the table, and `load` hangs in the hand. Clouds come while it waits."""

    def __init__(self, bench):
        self.bench, self.camera = bench, CAMERA
        self.things, self.load, self.hand = [], None, np.array(HOME)
        self._rng, self._clients, self._shown = np.random.default_rng(0), {}, 0.0
        publisher = bench.node.create_publisher
        self._points = publisher(sensors.PointCloud2, 'points', 2)
        self._joints = publisher(sensors.JointState, 'joint_states', 2)
        self._tf = publisher(tf.TFMessage, '/tf', 10)
        self._attachments = publisher(
            moveit.AttachedCollisionObject, 'attached_collision_object', 9
        )
        publisher(String, 'robot_description', LATCHED).publish(String(data=URDF))
        self._folder = tempfile.TemporaryDirectory()
        self._start_move_group()
        bench.start('gng_node', target_frame='base')
        bench.start('shape_recall_node', target_frame='base', builtin='always')
        self.node = bench.start('planning_scene_node', builtin='always')

    def _start_move_group(self):
        path = Path(self._folder.name, 'move_group.yaml')
        path.write_text(yaml.safe_dump({'/**': {'ros__parameters': PARAMETERS}}))
        arguments = '--ros-args', '-r', f'__ns:={self.bench.namespace}', '--params-file', path
        arguments += '--log-level', 'error'
        self._move_group = live.Process([MOVE_GROUP, *arguments])
        self.bench.processes.append(self._move_group)

    def restart_move_group(self):
        self._move_group.stop()
        while self._clients:
            self.bench.node.destroy_client(self._clients.popitem()[1])
        self._start_move_group()

    def show(self):
        """Publish the joints, the transforms and a cloud, at up to 10 Hz."""
        assert self._move_group.popen.poll() is None, self._move_group.log
        if time.monotonic() < self._shown + 0.1:
            return
        self._shown, now = time.monotonic(), self.bench.node.get_clock().now()
        links = [
            transform_of(self.camera, 'base', 'camera'),
            transform_of(make_pose(self.hand), 'base', 'hand'),
        ]
        joints = self._joint_state(self.hand)
        for message in *links, joints:
            message.header.stamp = now.to_msg()
        self._tf.publish(tf.TFMessage(transforms=links))
        self._joints.publish(joints)
        carried = [self.at(each, self.hand) for each in [*HAND, self.load] if each]
        view = QVGA.view([TABLE, BASE, *self.things, *carried], self.camera, self._rng)
        self._points.publish(point_cloud(Header('camera', now.nanoseconds), view.points))

    @staticmethod
    def at(solid, shift):
        return replace(solid, position=tuple(np.add(solid.position, shift)))

    def until(self, condition):
        return self.bench.until(condition, self.show, period=0.01)

    def wait(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def call(self, kind, service, **request):
        """A request is repeated if its answer is lost, as the first may be."""
        if service not in self._clients:
            self._clients[service] = self.bench.node.create_client(kind, service)
        client = self._clients[service]
        self.until(client.service_is_ready)
        for _ in range(5):
            future, end = client.call_async(kind.Request(**request)), time.monotonic() + 10
            self.until(lambda f=future, e=end: f.done() or time.monotonic() > e)
            if future.done():
                return future.result()
        raise TimeoutError(service)

    def scene(self):
        self.wait(0.05)
        everything = moveit.PlanningSceneComponents(components=1023)
        return self.call(
            services.GetPlanningScene, 'get_planning_scene', components=everything
        ).scene

    def bodies(self):
        return {each.id: each for each in self.scene().world.collision_objects}

    def objects_at(self, place, within=0.05):
        """The ids of the objects in MoveIt's world whose frames are over this place."""
        return [
            key
            for key, body in self.bodies().items()
            if key.startswith('gng_object')
            and np.linalg.norm(pose_of(body.pose)[:2, 3] - place[:2]) < within
        ]

    def collisions(self, hand=None):
        """The pairs that MoveIt finds in collision, with the hand there or where it is."""
        state = self._state(self.hand if hand is None else hand)
        answer = self.call(services.GetStateValidity, 'check_state_validity', robot_state=state)
        return {(each.contact_body_1, each.contact_body_2) for each in answer.contacts}

    def can_plan_to(self, goal):
        joints = [
            moveit.JointConstraint(
                joint_name=name,
                position=float(value),
                tolerance_above=1e-4,
                tolerance_below=1e-4,
                weight=1.0,
            )
            for name, value in zip('xyz', goal, strict=True)
        ]
        request = moveit.MotionPlanRequest(
            group_name='arm',
            start_state=self._state(self.hand),
            goal_constraints=[moveit.Constraints(joint_constraints=joints)],
            allowed_planning_time=5.0,
        )
        answer = self.call(
            services.GetMotionPlan, 'plan_kinematic_path', motion_plan_request=request
        )
        return answer.motion_plan_response.error_code.val == moveit.MoveItErrorCodes.SUCCESS

    def move_to(self, goal, steps=4):
        """In a straight line. It returns when MoveIt knows."""
        for self.hand in np.linspace(self.hand, goal, steps + 1)[1:]:  # noqa: B020
            self.wait(0.1)
        self.until(lambda: np.allclose(self.scene().robot_state.joint_state.position, goal))

    def apply(self, bodies=(), attached=()):
        diff = moveit.PlanningScene(is_diff=True)
        diff.robot_state.is_diff = True
        diff.world.collision_objects = list(bodies)
        diff.robot_state.attached_collision_objects = list(attached)
        assert self.call(services.ApplyPlanningScene, 'apply_planning_scene', scene=diff).success

    def set_attached(self, key, attached, by_topic=False):
        kind = moveit.CollisionObject
        body = kind(id=key, operation=kind.ADD if attached else kind.REMOVE)
        message = moveit.AttachedCollisionObject(link_name='hand', object=body)
        if by_topic:
            self._attachments.publish(message)
        else:
            self.apply(attached=[message])
        self.until(lambda: bool(self.scene().robot_state.attached_collision_objects) == attached)

    def _state(self, hand):
        return moveit.RobotState(joint_state=self._joint_state(hand), is_diff=True)

    @staticmethod
    def _joint_state(hand):
        return sensors.JointState(name=list('xyz'), position=list(map(float, hand)))


@contextmanager
def running():
    with live.bench() as bench:
        yield Cell(bench)
