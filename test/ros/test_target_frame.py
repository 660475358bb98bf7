import itertools
import threading

import numpy as np
import pytest
from needs import ros_package
from scenes import QVGA
from sensor import PointCloud2, Sensor
from stage import Stage
from transforms import transform_of

from gng_perception.geometry import look_at, transform
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.io.tabletop import TABLE_HEIGHT, things
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.scene import Surface

tf2_ros = ros_package('tf2_ros')
Time = ros_package('rclpy.time').Time
TransformStamped = ros_package('geometry_msgs.msg').TransformStamped
TFMessage = ros_package('tf2_msgs.msg').TFMessage

from gng_perception.messages.tf_log import TfLog  # noqa: E402
from gng_perception.ros.runtime.poses import PoseLookup  # noqa: E402


class MovingSensor(Sensor):
    """Jumps between two places, so a pose from the wrong time would wreck the graph."""

    def __init__(self, bench):
        super().__init__(bench)
        poses = [look_at((-0.8, y, 1.3), (0, 0, TABLE_HEIGHT)) for y in (-0.3, 0.3)]
        self.views = itertools.cycle([(p, Stage(QVGA, p).view(*things()).points) for p in poses])
        self.broadcaster = tf2_ros.TransformBroadcaster(bench.node)
        self.owed = None

    def publish(self):
        """Each transform goes out a turn after its cloud."""
        if self.owed:
            self.broadcaster.sendTransform(self.owed)
        (pose, points), stamp = next(self.views), next(self.stamps)
        self.publisher.publish(point_cloud(Header('camera', stamp), points))
        self.owed = transform_of(pose, 'map', 'camera')
        self.owed.header.stamp = Time(nanoseconds=stamp).to_msg()


def assert_one_table(graph):
    x, y, z = graph.positions.T
    table = (graph.surfaces == Surface.SUPPORT) & (abs(x) < 0.3) & (abs(y) < 0.5) & (z > 0.3)
    assert table.sum() > 50
    assert np.percentile(np.abs(z[table] - TABLE_HEIGHT), 95) < 0.005


def test_it_waits_for_the_transform_at_each_stamp_and_survives_a_jump_back(bench):
    bench.start('gng_node', target_frame='map', transform_timeout=1)
    sensor, segments = MovingSensor(bench), bench.collect(PointCloud2, 'gng/segments')
    for _ in range(6):
        graph = sensor.graph(frame_id='map')
    assert_one_table(graph)
    assert bench.until(lambda: segments, sensor.publish)[-1].header.frame_id == 'camera'

    sensor.stamps = itertools.count(10**9, 10**8)
    bench.until(lambda: sum(m.header.stamp.sec < 50 for m in sensor.messages) > 3, sensor.publish)
    assert_one_table(graph_from_message(sensor.messages[-1]))


def test_it_says_when_there_is_no_transform_and_takes_a_frame_while_it_runs(bench):
    node, statuses, sensor = bench.start('gng_node'), bench.statuses('gng'), MovingSensor(bench)
    sensor.graph(frame_id='camera')
    assert bench.set_parameter('gng', 'target_frame', 'mpa').successful
    words = "no transform from 'camera' to 'mpa'"
    bench.until(
        lambda: words in node.log and statuses and words in statuses[-1].message, sensor.publish
    )
    assert bench.set_parameter('gng', 'target_frame', '/map').successful
    assert_one_table(sensor.graph(frame_id='map'))


def test_a_real_moving_camera_shows_one_desk(bench, data):
    graphs = bench.collect(PointCloud2, 'gng/graph')
    bench.start('gng_node', target_frame='world')
    bench.start('cloud_player', source=data / 'tum_desk', target_frame='world')
    graph = graph_from_message(bench.until(lambda: len(graphs) > 100 and graphs)[-1])
    on_desk = (np.abs(graph.positions - (0.6, 0.6, 0.75)) < (0.3, 0.5, 0.1)).all(axis=1)
    heights = graph.positions[on_desk & (graph.surfaces == Surface.SUPPORT), 2]
    assert len(heights) > 50
    assert np.percentile(np.abs(heights - np.median(heights)), 90) < 0.03


def link(parent, child, x, seconds=0):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, Time(seconds=seconds).to_msg()
    message.transform.translation.x = float(x)
    return message


class Robot:
    """A lookup that has two static mounts, and the base's poses at 100 and 101 s."""

    def __init__(self, bench, node):
        self.bench, self.lookup = bench, PoseLookup(node)
        self.publisher = bench.node.create_publisher(TFMessage, '/tf', 1000)
        self.mounts = tf2_ros.StaticTransformBroadcaster(bench.node)
        self.mounts.sendTransform([link('base', 'head', 1), link('base', 'lidar', 2)])
        self.markers = itertools.count()
        bench.until(lambda: self.has('base', 'head'))
        self.send()
        self.send(*([link('odom', 'base', 10, seconds)] for seconds in (100, 101)))

    def has(self, parent, child):
        return self.lookup.link_poses([child], Header(parent, 0), 0)[0]

    def send(self, *messages):
        """Return when they have arrived."""
        for transforms in messages:
            self.publisher.publish(TFMessage(transforms=transforms))
        last = link('marker', f'marker_{next(self.markers)}', 0, 1)
        self.bench.until(
            lambda: self.has('marker', last.child_frame_id),
            lambda: self.publisher.publish(TFMessage(transforms=[last])),
        )

    def x_of(self, frame, seconds):
        return self.lookup.pose('odom', Header(frame, round(seconds * 1e9)), timeout=0)[0, 3]


@pytest.fixture
def robot(bench, node):
    return Robot(bench, node)


def test_static_transforms_outlast_a_jump_back(robot):
    assert robot.x_of('head', 101) == 11
    with pytest.raises(ValueError, match='no transform'):
        robot.x_of('head', 5)
    robot.send([link('odom', 'base', 20, 6)])
    assert robot.x_of('head', 6) == 21


def test_neither_a_zero_stamp_nor_a_slower_sensor_is_a_jump_back(robot):
    clouds = [('head', 101), ('head', 0), ('lidar', 100), ('head', 101)]
    assert [robot.x_of(*cloud) for cloud in clouds] == [11, 11, 12, 11]


def test_a_late_detection_in_the_clouds_frame_is_no_jump_back(robot):
    assert robot.x_of('head', 101) == 11
    assert robot.lookup.pose('odom', Header('head', 100 * 10**9), 0, 'boxes')[0, 3] == 11
    assert robot.x_of('head', 101) == 11


def test_a_sensor_with_its_own_clock_is_named_as_the_cause(robot):
    with pytest.raises(ValueError, match=r'stamped 94 s before the transforms.*own clock'):
        robot.x_of('lidar', 7)


def test_a_busy_tf_gives_what_tf2_makes_of_all_its_messages(robot):
    rng, whole = np.random.default_rng(0), tf2_ros.Buffer()
    joints = [('base', 'upper'), ('upper', 'fore'), ('fore', 'hand')]
    messages = [
        [link(*joint, rng.random(), 100.9 + step / 500) for joint in joints] for step in range(200)
    ]
    robot.send(*messages)
    for each in itertools.chain(*messages, [link('odom', 'base', 10, s) for s in (100, 101)]):
        whole.set_transform(each, 'test')
    for seconds in 0, *rng.uniform(100.9, 101, 20):
        expected = whole.lookup_transform('odom', 'hand', Time(nanoseconds=round(seconds * 1e9)))
        assert robot.x_of('hand', seconds) == pytest.approx(expected.transform.translation.x)


def test_tf_is_fetched_between_lookups_in_each_activation(bench, node, monkeypatch):
    fetched, threads = [], set(threading.enumerate())
    monkeypatch.setattr(TfLog, 'add', lambda _, message: fetched.append(message))
    publisher = bench.node.create_publisher(TFMessage, '/tf', 10)
    PoseLookup(node)
    for _ in range(2):
        bench.until(lambda: fetched, lambda: publisher.publish(TFMessage()))
        node.trigger_deactivate()
        bench.until(lambda: set(threading.enumerate()) <= threads)
        fetched.clear()
        node.trigger_activate()


def test_a_link_that_has_stopped_stays_where_it_was_and_one_without_a_pose_is_left_out(robot):
    robot.send([link('base', 'wheel', 3, 95)])
    poses, late = robot.lookup.link_poses(['lidar', 'wheel', 'arm'], Header('head', 10**11), 5)
    assert {name: pose[0, 3] for name, pose in poses.items()} == {'lidar': 1, 'wheel': 2}
    assert late == ['wheel']


def test_two_sensors_on_one_topic_make_one_graph_and_neither_starves(bench):
    bench.start('gng_node', target_frame='map', steps_per_frame=300_000)
    poses = {
        name: look_at((x, 0.3, 1.3), (0, 0, TABLE_HEIGHT)) for name, x in (('a', -0.8), ('b', 0.8))
    }
    broadcaster = tf2_ros.StaticTransformBroadcaster(bench.node)
    broadcaster.sendTransform([transform_of(pose, 'map', name) for name, pose in poses.items()])
    clouds = {name: Stage(QVGA, pose).view(*things()).points for name, pose in poses.items()}
    sensor, segments = Sensor(bench, qos=10), bench.collect(PointCloud2, 'gng/segments')

    def publish():
        for sensor.frame_id, sensor.points in clouds.items():
            sensor.publish()

    bench.until(lambda: len(segments) > 20, publish, 0.02)
    assert sum(message.header.frame_id == 'a' for message in segments[-16:]) >= 6
    assert_one_table(graph_from_message(sensor.messages[-1]))


def test_a_cloud_in_base_link_clears_ghosts_with_a_sensor_frame_and_says_so_without(bench):
    node, sensor = bench.start('gng_node'), Sensor(bench)
    segments, pose = (
        bench.collect(PointCloud2, 'gng/segments'),
        look_at((-0.8, 0, 1.3), (0, 0, TABLE_HEIGHT)),
    )
    broadcaster = tf2_ros.StaticTransformBroadcaster(bench.node)
    broadcaster.sendTransform(transform_of(pose, 'base_link', 'camera'))
    full, bare = (transform(pose, Stage(QVGA, pose).view(*s).points) for s in (things(), []))
    sensor.frame_id, sensor.points = 'base_link', full
    for _ in range(3):
        assert_one_table(sensor.graph(frame_id='base_link'))
    assert node.log.count('set sensor_frame') == 1

    assert bench.set_parameter('gng', 'sensor_frame', 'camera').successful
    sensor.points = bare
    sensor.graph(lambda g: g.positions[g.positions[:, 0] < 1, 2].max() < TABLE_HEIGHT + 0.02)
    assert bench.until(lambda: segments, sensor.publish)[-1].header.frame_id == 'camera'
    assert 'new graph' not in node.log
