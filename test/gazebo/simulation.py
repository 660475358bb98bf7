"""A shipped world, feeding the real nodes by the best route that this install has.

Time moves only when a test asks for the next cloud, and each cloud is waited for. So a slow machine
and a fast one see the same.
"""

import os
from collections import deque
from pathlib import Path
from xml.etree import ElementTree

import live
import numpy as np
from relay import Relay, gz_topic, header_of
from sensor_msgs.msg import PointCloud2
from truth import History, Truth

from gng_perception import SceneModel
from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.geometry import inverse, transform
from gng_perception.io.frames import Frame
from gng_perception.io.parameter_file import read_parameters
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.io.share import share_directory
from gng_perception.pipeline import Pipeline
from gng_perception.ros.launching.worlds import read_world
from gng_perception.scene import SceneParameters
from gng_perception.sensing.body import RobotBody
from gng_perception.shapes import TemplateLibrary
from gng_perception.simulation.pose_errors import PoseErrors
from gng_perception.viz import pictures
from gng_perception.viz.palette import node_colours

PICTURES = Path(__file__).resolve().parents[2] / '.build' / 'pictures'
# With ros_gz, gazebo.launch.py starts everything. Without, the relay carries the clouds.
LAUNCHED = os.environ.get('GNG_TEST_GAZEBO_LAUNCH') == '1'
# Nanoseconds: a step of the physics, and the period of each world's main sensor.
STEP, PERIOD = 10**7, 10**8
# Time stops between two clouds, when the transforms for the last one are out. The tests begin at
# START, which leaves the sensors and the nodes some periods to come up.
START = 20 * PERIOD + PERIOD // 2
# The periods that the relay asks for at once, since each request takes a while.
BATCH = 10
# Seconds before a cloud without an answer, which may have come before discovery, is given up.
LOST = 10
# The node is not to give up on a transform just because the machine is busy.
LAUNCH_PARAMETERS = """
/**/gng: {ros__parameters: {transform_timeout: 5.0}}
/**/shape_recall: {ros__parameters: {transform_timeout: 5.0}}
"""


class Simulation:
    step = STEP

    def __init__(self, bench, gz, name, launch_arguments=()):
        self.bench, self.gz = bench, gz
        self.world = world = read_world(name)
        self.truth = Truth(self.gz, world)
        self.pipeline = self._odometry = None  # where the core runs in this process
        self.time = self.stamp = 0  # of the simulation, and of the last cloud that was handled
        self._periods = {
            sensor.findtext('gz_frame_id'): 1e9 / float(sensor.findtext('update_rate'))
            for sensor in ElementTree.parse(world.urdf or world.path).iter('sensor')
        }
        if LAUNCHED:
            self._launch(launch_arguments)
        else:
            self._start_without_ros_gz()
        self._graphs, self._segments, self._recalled = (
            self.newest(PointCloud2, topic, depth)
            for topic, depth in [
                ('gng/graph', 1),
                ('gng/segments', 4),
                ('shape_recall/occupancy', 1),
            ]
        )
        self._warm_up()

    def _launch(self, arguments):
        parameters = Path(os.environ['ROS_HOME'], 'patient.yaml')
        parameters.write_text(LAUNCH_PARAMETERS)
        self._start(
            *('ros2', 'launch', 'gng_perception', 'gazebo.launch.py', f'world:={self.world.name}'),
            *('gui:=false', 'rviz:=false', 'paused:=true', f'params_file:={parameters}'),
            *(f'namespace:={self.bench.namespace}', *arguments),
        )

    def _start_without_ros_gz(self):
        world, self._relay = self.world, Relay(self.gz)
        self._start(*self.gz.command('sim', '-s', '--headless-rendering', world.path))
        preset = share_directory() / 'config' / f'{world.preset}.yaml'
        if world.name == 'tabletop':
            self.bench.start('gng_node', '--params-file', preset)
            self.bench.start('shape_recall_node')
            self._points = self.bench.node.create_publisher(PointCloud2, 'points', 2)
            return
        # Without transforms, gng_node cannot follow a sensor that moves, but its core can.
        given = read_parameters(preset, 'gng') | read_parameters(*world.parameter_files, 'gng')
        scene = SceneModel(**{k: v for k, v in given.items() if k in SceneParameters.specs()})
        self.pipeline = Pipeline(scene, TemplateLibrary().memory if world.urdf else None)
        if world.urdf:
            self._body = RobotBody(world.urdf.read_text('utf-8'))
        else:
            self._odometry = History(self.gz, gz_topic('odom'))

    def _start(self, *command):
        self.bench.processes.append(live.Process(command))

    def newest(self, kind, topic, depth=1, qos=None):
        """A queue that holds only the topic's newest messages."""
        queue = deque(maxlen=depth)
        self.bench.node.create_subscription(kind, topic, lambda m: queue.append(m), qos or depth)
        return queue

    def _warm_up(self):
        """Creep on until each sensor has rendered. Without the launch file, those clouds go."""

        def creep():
            self._run_to(self.time + PERIOD if self.time else PERIOD // 2)

        self.bench.until(lambda: self.truth.received and self.gz.is_published(gz_topic('points')))
        self._wait_for_renderer()
        if LAUNCHED:
            self.bench.until(lambda: self._recalled, creep, period=2)
            while self.time < START:
                self.next_cloud()
            return
        self.bench.until(
            lambda: all(self._relay.has(frame, 0, self.time) for frame in self._periods),
            creep,
            period=2,
        )
        self._fetch(max(START, self.time + PERIOD))
        self._relay.clear()

    def _wait_for_renderer(self):
        """Gazebo 8 deadlocks on a step that comes as it starts a second rendering of time zero.

        It sends poses even when paused, but not while it waits for the renderer.
        """
        enough = self.truth.received + 60
        self.bench.until(lambda: self.truth.received > enough)

    def _run_to(self, time):
        """A request whose answer is lost may still have been carried out."""
        name, before = f'/world/{self.world.name}/control', self.truth.newest
        if before < time:
            request = f'pause: true, multi_step: {(time - before) // self.step}'
            self.bench.until(
                lambda: (
                    self.gz.call(name, 'gz.msgs.WorldControl', request)
                    or self.truth.newest > before
                )
            )
            self.bench.until(lambda: self.truth.newest >= time)
        self.time = time

    def _fetch(self, time):
        self._run_to(time)
        for frame, period in self._periods.items():
            self.bench.until(lambda f=frame, p=period: self._relay.has(f, time - p, time))

    def next_cloud(self):
        """Let one more cloud through, and return its stamp when all have dealt with it."""
        if self.pipeline:
            self._learn(self._pop())
            return self.stamp

        def send():
            if LAUNCHED:
                self._run_to(self.time + PERIOD)
                self.stamp = self.time - PERIOD // 2
            else:
                self._points.publish(self._pop())

        send()
        answers = self._graphs, self._recalled
        self.bench.until(lambda: all(map(self.is_current, answers)), send, LOST, wait_first=True)
        return self.stamp

    def is_current(self, queue, header=header_of):
        """Whether its newest message is of the last cloud, or of another sensor's beside that."""
        return queue and abs(header(queue[-1]).nanoseconds - self.stamp) <= PERIOD // 2

    def _pop(self):
        if not self._relay:
            self._fetch(self.time + BATCH * PERIOD)
        cloud = self._relay.pop()
        self.stamp = header_of(cloud).nanoseconds
        return cloud

    def _learn(self, cloud):
        stamp, frame, body = self.stamp, cloud.header.frame_id, None
        if self._odometry:
            self.bench.until(lambda: self._odometry.spans(stamp))
            pose = self._odometry.pose_at(stamp, lambda m: m['pose']) @ self.world.mounts[frame]
            if len(self.pipeline.scene):  # the first pose defines the map's frame
                pose = PoseErrors().reported(pose, stamp // PERIOD, np.random.default_rng(stamp))
        else:
            pose = self.truth.link_pose(frame, stamp)
            links = {k: inverse(pose) @ self.truth.link_pose(k, stamp) for k in self._body.links}
            body = self._body.at(links)
        seen = Frame(xyz_of(cloud), stamp / 1e9, frame, pose, stamp, body=body)
        self.pipeline.learn(seen, self.world.fixed_frame)
        self.pipeline.recall()

    def graph(self):
        """The graph now, and its nodes' positions in the world."""
        if self.pipeline:
            graph = self.pipeline.scene.graph
            return graph, graph.positions
        graph = graph_from_message(self._graphs[-1])
        return graph, self.in_world(graph.positions, header_of(self._graphs[-1]))

    def next_graph(self):
        """That after one more cloud, and the time."""
        stamp = self.next_cloud()
        return *self.graph(), stamp

    def next_segments(self):
        """A sensor's frame, its next cloud's samples in the world, their ids, and the time."""
        if self.pipeline:
            stamp = self.next_cloud()
            seen, segments = self.pipeline.frame, self.pipeline.scene.segments
            return seen.frame_id, transform(seen.pose, segments.points), segments.labels, stamp
        while not self._segments:
            self.next_cloud()
        message = self._segments.popleft()
        frame, stamp = message.header.frame_id, header_of(message).nanoseconds
        pose = self.truth.pose('robot', stamp) @ self.world.mounts[frame]
        return frame, transform(pose, xyz_of(message)), field_of(message, 'label'), stamp

    def in_world(self, points, header):
        if header.frame_id == self.world.fixed_frame:
            return points
        mount = self.world.mounts[header.frame_id]
        return transform(self.truth.pose('camera', header.nanoseconds) @ mount, points)

    def catch_up(self):
        """Deal with the clouds that the simulation has made ahead."""
        while not LAUNCHED and self._relay:
            self.next_cloud()

    def move(self, model, position):
        """The next cloud shows it there."""
        self.catch_up()
        x, y, z = position
        self._call('set_pose', 'Pose', f'name: "{model}", position: {{x: {x}, y: {y}, z: {z}}}')

    def reset(self):
        self.catch_up()
        histories = [history for history in (self.truth, self._odometry) if history]
        resets = [history.resets for history in histories]
        self._call('control', 'WorldControl', 'pause: true, reset: {all: true}')
        self.bench.until(lambda: self.truth.resets > resets[0])
        self._wait_for_renderer()
        self._run_to(PERIOD // 2)
        self.bench.until(lambda: all(map(lambda h, n: h.resets > n, histories, resets)))
        if not LAUNCHED:
            self._fetch(self.time + BATCH * PERIOD)
            self._relay.clear()

    def _call(self, service, kind, request):
        name = f'/world/{self.world.name}/{service}'
        self.bench.until(lambda: self.gz.call(name, f'gz.msgs.{kind}', request))

    def save_picture(self, graph, positions, viewpoint, names=()):
        figure, axes = pictures.canvas()
        flat, colours = viewpoint.project(positions), node_colours(graph)
        pictures.draw_lines(axes, flat[graph.edges], colours[graph.edges[:, 0]])
        pictures.draw_dots(axes, flat, colours)
        for name, position in names:
            pictures.draw_text(axes, viewpoint.project(position), name, 'white')
        PICTURES.mkdir(parents=True, exist_ok=True)
        pictures.save(figure, PICTURES / f'{self.world.name}.png')
        print(f'\npicture: {PICTURES / self.world.name}.png')
