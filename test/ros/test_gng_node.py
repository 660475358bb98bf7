import importlib.util
import itertools
import threading

import numpy as np
import pytest
from graphs import assert_sound
from layouts import laid_out
from needs import ros_package
from scipy.spatial import cKDTree
from sensor import PointCloud2, Sensor
from stage import surface_error

from gng_perception.formats.point_layout import field_of
from gng_perception.io.clouds import read_cloud
from gng_perception.io.graph_file import load_graph, save_graph
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.pipeline import Pipeline
from gng_perception.ros.parameters.gng import GngNodeParameters

BEST_EFFORT = ros_package('rclpy.qos').qos_profile_sensor_data
MarkerArray = ros_package('visualization_msgs.msg').MarkerArray
PointField = ros_package('sensor_msgs.msg').PointField
DescribeParameters = ros_package('rcl_interfaces.srv').DescribeParameters


def figures(status):
    return {pair.key: pair.value for pair in status.values}


def says(statuses, text):
    return lambda: statuses and text in statuses[-1].message


def test_it_learns_the_players_scene_and_ends_quietly(bench):
    node, player = bench.start('gng_node'), bench.start('cloud_player', rate=5)
    markers = bench.collect(MarkerArray, 'gng/markers')
    segments = bench.collect(PointCloud2, 'gng/segments')
    statuses = bench.statuses('gng')
    bench.until(
        lambda: markers and segments and statuses and figures(statuses[-1])['objects'] == '5'
    )

    assert {marker.ns for marker in markers[-1].markers} - {'velocities'} == {
        'nodes',
        'edges',
        'boxes',
        'ids',
        'sensors',
    }
    assert segments[-1].header.frame_id == 'camera'
    assert len(set(field_of(segments[-1], 'label'))) == 1 + 5
    shown = figures(statuses[-1])
    assert {'input rate (Hz)', 'dropped frames', 'processing time (ms)'} <= set(shown)
    assert int(shown['nodes']) > 1000
    assert 0 < float(shown['error (m)']) < 0.05
    assert node.stop() == player.stop() == 0
    assert 'ERROR' not in node.log + player.log


def test_a_real_kinect_file_gives_a_graph_on_the_scene_from_its_first_frame(bench, data):
    pytest.importorskip('open3d')
    path = data / 'formats/milk_cartoon_all_small_clorox.pcd'
    graphs = bench.collect(PointCloud2, 'gng/graph')
    bench.start('gng_node')
    bench.until(lambda: bench.node.count_publishers('gng/graph'))
    bench.start('cloud_player', source=path)
    graph = graph_from_message(bench.until(lambda: graphs)[0])
    points = read_cloud(path)
    points = points[np.isfinite(points[:, 0])]
    assert surface_error(graph, points) < 0.005
    assert np.percentile(cKDTree(points).query(graph.positions)[0], 99) < 0.01


@pytest.mark.parametrize('node_first', [True, False])
def test_it_matches_each_publishers_reliability(bench, node_first):
    sensor = None if node_first else Sensor(bench, BEST_EFFORT)
    bench.start('gng_node')
    bench.until(lambda: bench.node.count_subscribers('points'))

    starts = itertools.count(10**9, 10**9)

    def subscribes(reliability):
        infos = bench.node.get_subscriptions_info_by_topic(f'{bench.namespace}/points')
        return [info.qos_profile.reliability.name for info in infos] == [reliability]

    for qos, reliability in [(BEST_EFFORT, 'BEST_EFFORT'), (2, 'RELIABLE')] * 2:
        sensor = sensor or Sensor(bench, qos)
        sensor.stamps = itertools.count(next(starts))
        assert_sound(sensor.graph(stamped_from=next(sensor.stamps)))
        bench.until(lambda reliability=reliability: subscribes(reliability))
        bench.node.destroy_publisher(sensor.publisher)
        sensor = None


def test_a_stray_cloud_is_skipped_and_a_lasting_frame_id_starts_a_new_graph(bench):
    node, sensor = bench.start('gng_node'), Sensor(bench)
    before = sensor.graph()
    sensor.frame_id, sensor.points = 'other', -sensor.points
    sensor.publish()
    bench.until(lambda: "in frame 'other', but the graph is in 'camera'" in node.log)
    sensor.frame_id, sensor.points = 'camera', -sensor.points
    assert np.isin(before.ids, sensor.graph().ids).mean() > 0.95
    sensor.frame_id, sensor.points = 'other', -sensor.points
    assert (sensor.graph(frame_id='other').positions[:, 2] < 0).all()
    assert 'new graph' in node.log


def test_clouds_without_returns_show_no_objects(bench):
    bench.start('gng_node')
    sensor, markers = Sensor(bench), bench.collect(MarkerArray, 'gng/markers')
    segments = bench.collect(PointCloud2, 'gng/segments')

    def boxes():
        return [m for m in markers[-1].markers if m.ns == 'boxes' and m.action == m.ADD]

    bench.until(lambda: markers and len(boxes()) == 5, sensor.publish)
    sensor.points = sensor.points * np.nan
    bench.until(lambda: not boxes() and segments[-1].width == 0, sensor.publish)


def test_sensors_on_two_topics_have_their_own_filters(bench, tmp_path):
    path = tmp_path / 'two.yaml'
    path.write_text(
        '/**:\n  ros__parameters:\n    sensors: [near, far]\n    min_range: 0.8\n'
        '    near: {topic: a, max_range: 1}\n    far.topic: b\n    far.min_range: 2\n'
    )
    node, statuses = bench.start('gng_node', '--params-file', path), bench.statuses('gng')
    near, far = Sensor(bench, topic='a'), Sensor(bench, topic='b')
    ranges = np.linalg.norm(near.graph().positions, axis=1)
    assert 0.79 < ranges.min() < ranges.max() < 1.01
    bench.until(says(statuses, '/b has a publisher, but nothing'), near.publish)
    ranges = np.linalg.norm(far.graph(lambda g: g.positions.max() > 1.5).positions, axis=1)
    assert ranges.min() < 1
    assert not ((ranges > 1.02) & (ranges < 1.98)).any()
    assert bench.set_parameter('gng', 'far.min_range', 1).successful
    far.graph(lambda g: (np.abs(np.linalg.norm(g.positions, axis=1) - 1.2) < 0.1).any())
    assert 'near.min_range must be below' in bench.set_parameter('gng', 'min_range', 5).reason
    assert 'unknown parameter' not in node.log


def test_it_says_why_nothing_comes_out(bench):
    node, statuses = bench.start('gng_node', max_range=0.1), bench.statuses('gng')
    elsewhere = bench.node.create_publisher(PointCloud2, 'camera/depth/points', 1)
    bench.until(says(statuses, f'{bench.namespace}/camera/depth/points'))
    assert 'no publisher' in statuses[-1].message
    bench.node.destroy_publisher(elsewhere)

    sensor = Sensor(bench)
    bench.until(says(statuses, 'has a publisher, but nothing'))
    bench.until(says(statuses, 'filtered away by min_range and max_range'), sensor.publish)
    bench.until(lambda: 'no publisher' in node.log and 'filtered away' in node.log, sensor.publish)
    assert bench.set_parameter('gng', 'max_range', 50).successful
    bench.until(says(statuses, 'running'), sensor.publish)


def test_bad_messages_are_skipped_and_the_graph_is_kept(bench):
    node, statuses, sensor = bench.start('gng_node'), bench.statuses('gng'), Sensor(bench)
    before = sensor.graph()
    good = vars(laid_out(np.ones((2, 5, 3))))
    good['fields'] = [PointField(**vars(field)) for field in good['fields']]
    for change, cause in [
        ({'width': 6}, 'do not fit'),
        ({'width': 0}, 'empty'),
        ({'width': 2**31}, 'limit is 20,000,000'),
        ({'fields': []}, 'no field'),
        ({'data': bytes(120)}, 'NaN, infinite or zero'),
    ]:
        message = PointCloud2(**good | change)
        message.header.frame_id = 'camera'
        message.header.frame_id = sensor.frame_id
        bench.until(says(statuses, cause), lambda m=message: sensor.publisher.publish(m), 0.02)
    assert 0 < node.log.count('skipped') < int(figures(statuses[-1])['skipped frames']) / 3
    assert np.isin(before.ids, sensor.graph().ids).mean() > 0.98
    assert 'new graph' not in node.log


@pytest.fixture
def held(bench, monkeypatch):
    """A `gng_node` in this process, which learns from a cloud only while `gate` is set."""
    from gng_perception.ros.nodes.gng_node import GngNode

    gate, stamps, learn = threading.Event(), [], Pipeline.learn

    def learn_when_let(pipeline, frame, *arguments):
        stamps.append(frame.stamp)
        gate.wait()
        return learn(pipeline, frame, *arguments)

    monkeypatch.setattr(Pipeline, 'learn', learn_when_let)
    node = GngNode(namespace=bench.namespace, context=bench.node.context)
    bench.executor.add_node(node)
    node.start()
    yield gate, stamps
    gate.set()
    node.stop_activities()
    node.close()
    bench.executor.remove_node(node)
    node.destroy_node()


def test_under_overload_it_takes_the_newest_frame(bench, held):
    gate, stamps = held
    statuses, sensor = bench.statuses('gng'), Sensor(bench)

    def dropped():
        return int(figures(statuses[-1])['dropped frames']) if statuses else 0

    bench.until(lambda: stamps and dropped() > 30, sensor.publish, 0.01)
    statuses.clear()
    bench.until(lambda: statuses and float(figures(statuses[-1])['input rate (Hz)']) == 0)
    before, sensor.stamps = dropped(), itertools.count(9999 * 10**9)
    sensor.publish()
    bench.until(lambda: dropped() > before)
    gate.set()
    bench.until(lambda: any(message.header.stamp.sec == 9999 for message in sensor.messages))
    assert len(sensor.messages) <= 6, 'a backlog'
    assert stamps[1:] == [9999]


def test_parameters_are_described_checked_and_applied_while_it_runs(bench, tmp_path):
    path = tmp_path / 'mine.yaml'
    path.write_text(
        '/**:\n  ros__parameters:\n    max_node: 5\n    max_range: 50\n    crop_max: [9, 9, 9]\n'
        'gng_node:\n  ros__parameters:\n    seed: 1\n'
    )
    node, sensor = bench.start('gng_node', '--params-file', path), Sensor(bench)
    assert len(sensor.graph().ids) > 1000
    assert "unknown parameter 'max_node'; did you mean 'max_nodes'?" in node.log
    assert 'has values for /gng_node' in node.log

    names = list(GngNodeParameters.specs())
    described = bench.call(DescribeParameters, 'gng/describe_parameters', names=names).descriptors
    assert [descriptor.name for descriptor in described if descriptor.description] == names

    for name, value, words in [
        ('max_nodes', 5, ['max_nodes', '20', '1000000']),
        ('max_nodes', 'many', ['max_nodes', '20', '1000000']),
        ('memory_time', -1, ['memory_time', 'from 0']),
        ('min_range', 60.0, ['min_range must be below max_range']),
    ]:
        result = bench.set_parameter('gng', name, value)
        assert not result.successful
        assert all(word in result.reason for word in words), result.reason
    assert bench.set_parameter('gng', 'max_nodes', 300).successful
    assert_sound(sensor.graph(lambda graph: 50 < len(graph.ids) <= 300))


def test_a_bad_value_at_the_start_ends_it_with_one_line(bench):
    node = bench.start('gng_node', max_nodes=1)
    assert node.popen.wait(60) == 1
    assert node.log.strip().endswith(
        'max_nodes must be 0, or a whole number from 20 to 10000000, not 1'
    )


@pytest.mark.skipif(importlib.util.find_spec('tf2_ros'), reason='tf2_ros is installed')
def test_a_target_frame_without_tf2_is_an_error_that_says_so(bench):
    node = bench.start('gng_node', target_frame='map')
    assert node.popen.wait(60) == 1
    assert 'needs tf2_ros' in node.log


def test_reset_save_and_load(bench, tmp_path):
    path = tmp_path / 'new folder' / 'graph.npz'
    node, sensor = bench.start('gng_node', graph_file=path), Sensor(bench)
    sensor.graph()
    sensor.settle()
    bench.node.destroy_publisher(sensor.publisher)
    assert bench.trigger('gng/save').success
    saved, content = load_graph(path), path.read_bytes()
    assert saved.frame_id == 'camera'

    def shows(count):
        return lambda: sensor.messages and sensor.messages[-1].width == count

    assert bench.trigger('gng/reset').success
    bench.until(shows(0))
    assert not bench.trigger('gng/save').success, 'an empty graph must not replace a saved one'
    assert bench.trigger('gng/load').success
    bench.until(shows(len(saved.graph.ids)))

    save_graph(path, saved.graph, 'map')
    assert "is in frame 'map'" in bench.trigger('gng/load').message
    path.write_bytes(content[:-200])
    assert 'damaged' in bench.trigger('gng/load').message
    assert 'left as it is' in bench.trigger('gng/save').message
    assert path.read_bytes() == content[:-200]
    path.unlink()
    assert bench.trigger('gng/save').success
    np.testing.assert_array_equal(load_graph(path).graph.positions, saved.graph.positions)

    node.stop()
    sensor.messages.clear()
    bench.start('gng_node', graph_file=path, load_on_start=True)
    bench.until(shows(len(saved.graph.ids)))
    assert sensor.messages[-1].header.frame_id == 'camera'
    assert bench.trigger('gng/save').success


@pytest.mark.parametrize('load_on_start', [False, True])
def test_a_map_that_was_not_loaded_is_not_saved_over(bench, tmp_path, load_on_start):
    path = tmp_path / 'graph.npz'
    np.savez(path, format='gng_perception graph', version=99)
    content, statuses = path.read_bytes(), bench.statuses('gng')
    bench.start('gng_node', graph_file=path, load_on_start=load_on_start)
    sensor = Sensor(bench)
    sensor.graph()
    bench.until(says(statuses, 'newer release' if load_on_start else 'running'), sensor.publish)
    assert not bench.trigger('gng/save').success
    assert path.read_bytes() == content


def test_it_starts_without_open3d(bench):
    node = bench.start('gng_node')
    Sensor(bench).graph()
    with open(f'/proc/{node.popen.pid}/maps') as libraries:
        assert 'open3d' not in libraries.read().lower()
