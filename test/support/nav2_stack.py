"""navigation.launch.py with the Nav2 that is installed, and a ray-cast robot that it drives.

It runs in real time, since Nav2's controller does. The benchmarks use it too.
"""

import itertools
import os
import re
import signal
import tempfile
import threading
import time
from collections import deque
from contextlib import contextmanager

import numpy as np
import yaml
from needs import ros_package

for package in 'ros2launch', 'tf2_msgs', 'nav2_msgs', 'nav2_common':
    ros_package(package)

import live  # noqa: E402
from action_msgs.msg import GoalStatus  # noqa: E402
from ament_index_python import get_package_share_directory  # noqa: E402
from courses import Block  # noqa: E402
from geometry_msgs.msg import PoseStamped, TransformStamped, Twist, TwistStamped  # noqa: E402
from nav2_msgs.action import FollowPath, NavigateToPose  # noqa: E402
from nav_msgs.msg import OccupancyGrid, Odometry  # noqa: E402
from rclpy.action import ActionClient  # noqa: E402
from rclpy.time import Time  # noqa: E402
from robots import PRESETS, SENSORS, Robot, down_hall  # noqa: E402
from sensor_msgs.msg import PointCloud2  # noqa: E402
from tf2_msgs.msg import TFMessage  # noqa: E402

from gng_perception.geometry import inverse, make_pose, transform  # noqa: E402
from gng_perception.messages.cdr import Header, point_cloud  # noqa: E402
from gng_perception.ros.nodes.pose_messages import pose_message  # noqa: E402
from gng_perception.ros.nodes.route_messages import path_message  # noqa: E402
from gng_perception.ros.runtime.output import LATCHED  # noqa: E402

# Seconds between the robot's steps, and steps between its scans.
STEP, STEPS_A_SCAN = 0.05, 2
NAV2_TREE = os.path.join(
    get_package_share_directory('nav2_bt_navigator'),
    'behavior_trees/navigate_to_pose_w_replanning_and_recovery.xml',
)


class Stack:
    """All its topics are in the bench's namespace. `robot` is replaced for each errand."""

    def __init__(self, bench, sensors, frame, **arguments):
        self.bench, self.sensors, self.frame, node = bench, sensors, frame, bench.node
        self.robot, self.silent = Robot(down_hall()), set()
        self.localisation = np.eye(4)  # from odom to map
        self.first_scan = None  # when the last crate was first scanned
        self._errands, self._lock, self._closed = itertools.count(1), threading.Lock(), False
        self._tf = node.create_publisher(TFMessage, 'tf', 10)
        self._odometry = node.create_publisher(Odometry, 'odom', 1)
        self._clouds = {name: node.create_publisher(PointCloud2, name, 2) for name in sensors}
        mounts = [_link('base_link', name, SENSORS[name][1], 0) for name in sensors]
        node.create_publisher(TFMessage, 'tf_static', LATCHED).publish(TFMessage(transforms=mounts))
        stamped = os.environ.get('ROS_DISTRO', 'jazzy') not in ('humble', 'iron', 'jazzy')
        node.create_subscription(TwistStamped if stamped else Twist, 'cmd_vel', self._obey, 1)
        self._hazards = bench.collect(PointCloud2, 'route/hazards', 1)
        self._navigate = ActionClient(node, NavigateToPose, 'navigate_to_pose')
        self._follow = ActionClient(node, FollowPath, 'follow_path')
        self._thread = threading.Thread(target=self._simulate, daemon=True)
        self._thread.start()

        if len(sensors) > 1:
            values = {'sensors': list(sensors)} | {f'{name}.topic': name for name in sensors}
            self._file = tempfile.NamedTemporaryFile('w', suffix='.yaml')  # noqa: SIM115
            yaml.safe_dump({'/**/gng': {'ros__parameters': values}}, self._file)
            arguments['params_file'] = self._file.name
        arguments |= {'points': sensors[0], 'preset': PRESETS[sensors[0]], 'target_frame': frame}
        arguments |= {'namespace': bench.namespace, 'namespaced_tf': 'true', 'rviz': 'false'}
        line = ['ros2', 'launch', 'gng_perception', 'navigation.launch.py']
        line += [f'{name}:={value}' for name, value in arguments.items()]
        self.launch = live.Process(['env', '-C', tempfile.gettempdir(), *line])
        bench.processes.append(self.launch)
        outcome = bench.until(lambda: re.search('nodes are active|Aborting', self.launch.log))
        assert outcome[0] != 'Aborting', self.launch.log

    def close(self):
        self._closed = True
        self._thread.join()

    def begin(self, errand, seed=0):
        """Put a new robot at rest far from the last, with an empty map, and let it look."""
        with self._lock:
            self.robot = Robot(errand, seed, offset=(30 * (next(self._errands) % 3), 0, 0))
            self.silent, self.localisation = set(self.sensors), np.eye(4)
        self.wait(0.4)
        assert self.bench.trigger('gng/reset').success
        self.silent = set()
        self._hazards.clear()
        self.bench.until(lambda: len(self._hazards) > 3)

    def wait(self, seconds, unless=lambda: False):
        end = time.monotonic() + seconds
        while time.monotonic() < end and not unless():
            self.bench.executor.spin_once(timeout_sec=0.05)

    def told(self, point):
        return transform(self.localisation, self.robot.told(point))

    def jump(self, motion):
        """Move the robot in the frame `map`, by a motion that is given from its own position."""
        here = make_pose(self.robot.odometry[:3, 3])
        self.localisation = here @ motion @ inverse(here)

    def navigate(self, goal, tree=''):
        """Ask for a true point, which leaves its level open if its z is 0."""
        point = self.told(goal) * (1, 1, bool(goal[2]))
        pose = PoseStamped(pose=pose_message(make_pose(point)))
        pose.header.frame_id = self.frame
        return Task(self, self._navigate, NavigateToPose.Goal(pose=pose, behavior_tree=tree))

    def follow_blindly(self, goal):
        """Give the controller the straight line, as a planner that knows nothing would."""
        line = np.linspace(self.told(self.robot.pose[:3, 3]), self.told(goal), 80)
        path = path_message(Header(self.frame, time.time_ns()), line, np.eye(4))
        return Task(self, self._follow, FollowPath.Goal(path=path))

    def pid(self, name):
        """Of a process that the launch started."""
        return int(
            re.findall(rf'\[{name}-\d+\]: process started with pid \[(\d+)', self.launch.log)[-1]
        )

    def put_crate(self, ahead, left=0):
        """Metres from the robot to the middle of its near side. Return that point."""
        pose = self.robot.pose
        middle = transform(pose, np.array([ahead + 0.25, left, 0]))
        with self._lock:
            yaw = np.arctan2(pose[1, 0], pose[0, 0])
            self.robot.blocks.append(Block('box', (0.5, 0.5, 0.7), tuple(middle), yaw))
            self.first_scan = None
        return transform(pose, np.array([ahead, left, 0]))

    def watch(self, topic):
        """A function that tells whether a grid has an obstacle within 15 cm of a true point."""
        grids = deque(maxlen=1)
        self.bench.node.create_subscription(
            OccupancyGrid, topic, lambda grid: grids.append(grid), LATCHED
        )

        def is_marked(point):
            if not grids:
                return False
            info, corner = grids[0].info, grids[0].info.origin.position
            values = np.frombuffer(grids[0].data, np.int8).reshape(info.height, info.width)
            x, y = ((self.told(point)[:2] - (corner.x, corner.y)) / info.resolution).astype(int)
            return (
                values[max(y - 3, 0) : max(y + 4, 0), max(x - 3, 0) : max(x + 4, 0)] == 100
            ).any()

        return is_marked

    def cruise(self, seed=0):
        """Set out down an empty hall, and return the task once the robot is at speed."""
        self.begin(down_hall(), seed)
        task = self.navigate((6.5, 0, 0))
        self.bench.until(lambda: self.robot.velocity[0] > 0.45 and len(self.robot.track) > 20)
        return task

    def seconds_to_stop(self, victim):
        """Silence a sensor or kill a node, put a crate in the way, and time the robot's stop."""
        started = last = time.monotonic()
        if victim in self.sensors:
            self.silent = {victim}
        else:
            os.kill(self.pid(victim), signal.SIGKILL)
        self.put_crate(1.5)
        # A node is started again after 2 s, and takes over a second to come up.
        while time.monotonic() < started + 3:
            self.wait(STEP)
            last = time.monotonic() if self.robot.velocity.any() else last
        return last - started

    def _obey(self, command):
        twist = getattr(command, 'twist', command)
        self.robot.command = np.array([twist.linear.x, twist.angular.z])

    def _simulate(self):
        last = due = time.monotonic()
        for step in itertools.takewhile(lambda _: not self._closed, itertools.count()):
            due = max(due + STEP, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
            with self._lock:
                robot, stamp, now = self.robot, time.time_ns(), time.monotonic()
                # A busy machine makes a step late, and a long one would go through a ramp.
                for _ in range(pieces := 1 + int((now - last) / (2 * STEP))):
                    robot.advance((now - last) / pieces)
                last, scanning = now, step % STEPS_A_SCAN == 0
                if scanning:
                    robot.shake()
                links = [_link('odom', 'base_link', robot.odometry, stamp)]
                # Dated ahead, as AMCL does.
                links += [_link('map', 'odom', self.localisation, stamp + 10**8)] * (
                    self.frame == 'map'
                )
                self._tf.publish(TFMessage(transforms=links))
                odometry = Odometry(header=links[0].header, child_frame_id='base_link')
                odometry.pose.pose, twist = pose_message(robot.odometry), odometry.twist.twist
                twist.linear.x, twist.angular.z = robot.velocity.tolist()
                self._odometry.publish(odometry)
                for name in set(self.sensors) - self.silent if scanning else ():
                    self._clouds[name].publish(point_cloud(Header(name, stamp), robot.scan(name)))
                    self.first_scan = self.first_scan or now


class Task:
    def __init__(self, stack, client, goal):
        self._stack = stack
        stack.bench.until(client.server_is_ready)
        sent = client.send_goal_async(goal)
        stack.bench.until(sent.done)
        self._handle = sent.result()
        assert self._handle.accepted
        self._result = self._handle.get_result_async()

    def finish(self, seconds):
        """Whether it succeeds in this time. Otherwise it is cancelled."""
        stack = self._stack
        stack.wait(seconds, unless=self._result.done)
        if not self._result.done():
            self._handle.cancel_goal_async()
            stack.bench.until(self._result.done)
        stack.wait(2, unless=lambda: not stack.robot.velocity.any())
        return self._result.result().status == GoalStatus.STATUS_SUCCEEDED


@contextmanager
def running(*sensors, frame='odom', **arguments):
    with live.bench() as bench:
        stack = Stack(bench, sensors, frame, **arguments)
        try:
            yield stack
        finally:
            stack.close()


def _link(parent, child, pose, nanoseconds):
    link, message = TransformStamped(child_frame_id=child), pose_message(pose)
    link.header.frame_id, link.header.stamp = parent, Time(nanoseconds=nanoseconds).to_msg()
    shift, link.transform.rotation = link.transform.translation, message.orientation
    shift.x, shift.y, shift.z = pose[:3, 3].tolist()
    return link
