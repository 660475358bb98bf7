"""A shipped world, feeding the real nodes by the best route that this install has."""

import os
from collections import deque
from pathlib import Path

import live
from relay import gz_topic, relay_clouds
from sensor_msgs.msg import PointCloud2
from truth import History, Truth

from gng_perception import SceneModel
from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.geometry import transform
from gng_perception.io.cdr import Header
from gng_perception.io.parameter_file import read_parameters
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.io.share import share_directory
from gng_perception.ros.worlds import read_world
from gng_perception.viz import pictures
from gng_perception.viz.palette import node_colours

PICTURES = Path(__file__).resolve().parents[2] / '.build' / 'pictures'
# With ros_gz, gazebo.launch.py starts everything. Without, the relay carries the clouds.
LAUNCHED = os.environ.get('GNG_TEST_GAZEBO_LAUNCH') == '1'


def header_of(message):
    stamp = message.header.stamp
    return Header(message.header.frame_id, stamp.sec * 10**9 + stamp.nanosec)


class Simulation:
    def __init__(self, bench, gz, name):
        self.bench, self.gz, self._scene = bench, gz, None
        self.world = world = read_world(name)
        self.truth = Truth(self.gz, world)
        self._graphs = self.newest(PointCloud2, 'gng/graph')
        self._segments = None
        if LAUNCHED:
            launch = [
                'ros2',
                'launch',
                'gng_perception',
                'gazebo.launch.py',
                f'world:={world.name}',
            ]
            self._start([*launch, 'gui:=false', 'rviz:=false', f'namespace:={bench.namespace}'])
            return

        self._start(self.gz.command('sim', '-r', '-s', '--headless-rendering', world.path))
        relay_clouds(self.gz, bench.node)
        preset = share_directory() / 'config' / f'{world.preset}.yaml'
        if 'robot' in self.truth.models:
            # Without transforms, gng_node cannot follow a sensor that moves, but its core can.
            self._scene = SceneModel(**read_parameters(preset, 'gng'))
            sensors = read_parameters(*world.parameter_files, 'gng')
            self._clouds = deque(maxlen=2)
            for sensor in sensors['sensors']:
                self.newest(PointCloud2, sensors[f'{sensor}.topic'], self._clouds)
            self._odometry = History(self.gz, gz_topic('odom'))
        else:
            bench.start('gng_node', '--params-file', preset)
            bench.start('shape_recall_node')

    def _start(self, command):
        self.bench.processes.append(live.Process(command))

    def newest(self, kind, topic, queue=None):
        """A queue that holds only the topic's newest message."""
        queue = deque(maxlen=1) if queue is None else queue
        self.bench.node.create_subscription(kind, topic, lambda new: queue.append(new), 1)
        return queue

    def take(self, queue, header=header_of, history=None):
        """The queue's next message whose time Gazebo has reported on, and that time."""
        history = history or self.truth
        while True:
            self.bench.until(lambda: queue)
            message = queue.popleft()
            stamp = header(message).nanoseconds
            # One from before a reset is far ahead of the history, so a newer one ends the wait.
            self.bench.until(lambda stamp=stamp: history.spans(stamp) or queue)
            if history.spans(stamp):
                return message, stamp

    def next_graph(self):
        """The graph after one more cloud, its nodes' positions in the world, and the time."""
        if self._scene is None:
            message, stamp = self.take(self._graphs)
            graph = graph_from_message(message)
            return graph, self.in_world(graph.positions, header_of(message)), stamp
        _, _, stamp = self._learn()
        graph = self._scene.graph
        return graph, graph.positions, stamp

    def next_segments(self):
        """A sensor's frame, its next cloud's samples in the world, their ids, and the time."""
        if self._scene is None:
            if self._segments is None:
                self._segments = self.newest(PointCloud2, 'gng/segments', deque(maxlen=4))
            message, stamp = self.take(self._segments)
            frame, points, labels = (
                message.header.frame_id,
                xyz_of(message),
                field_of(message, 'label'),
            )
            pose = self.truth.pose('robot', stamp) @ self.world.mounts[frame]
        else:
            frame, pose, stamp = self._learn()
            points, labels = self._scene.segments.points, self._scene.segments.labels
        return frame, transform(pose, points), labels, stamp

    def _learn(self):
        while True:
            cloud, stamp = self.take(self._clouds, history=self._odometry)
            base = self._odometry.pose_at(stamp, lambda odometry: odometry['pose'])
            frame = cloud.header.frame_id
            pose = base @ self.world.mounts[frame]
            self._scene.update(xyz_of(cloud), stamp / 1e9, pose, sensor=frame)
            self.bench.until(lambda stamp=stamp: self.truth.newest >= stamp)
            if self.truth.spans(stamp):  # the odometry's history may have begun first
                return frame, pose, stamp

    def in_world(self, points, header):
        if header.frame_id == self.world.fixed_frame:
            return points
        mount = self.world.mounts[header.frame_id]
        return transform(self.truth.pose('camera', header.nanoseconds) @ mount, points)

    def move(self, model, position):
        x, y, z = position
        self._call('set_pose', 'Pose', f'name: "{model}", position: {{x: {x}, y: {y}, z: {z}}}')

    def control(self, request):
        self._call('control', 'WorldControl', request)

    def reset(self):
        histories = [self.truth, *([] if self._scene is None else [self._odometry])]
        resets = {history: history.resets for history in histories}
        self.control('reset: {all: true}')
        self.bench.until(lambda: all(history.resets > resets[history] for history in histories))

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
