"""~/objects, ~/tracks, the objects' frames and the latched graph, from the real nodes."""

import itertools

import numpy as np
import pytest
from needs import ros_package
from scenes import QVGA
from sensor import PointCloud2, Sensor
from transforms import transform_of
from workcell import AT_TABLE, AWAY

from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.io.tabletop import ROOM, things
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.ros.runtime.output import LATCHED

CAN = things()[1]


class WristCamera(Sensor):
    def __init__(self, bench):
        super().__init__(bench)
        self._kind = ros_package('tf2_msgs.msg').TFMessage
        self._poses = bench.node.create_publisher(self._kind, f'{bench.namespace}/tf', 100)
        self.show(things(), AT_TABLE)

    def show(self, solids, pose):
        self.pose = pose
        self.points = QVGA.view([*ROOM[:3], *solids], pose, np.random.default_rng(0)).points

    def publish(self):
        self.stamp, link = next(self.stamps), transform_of(self.pose, 'world', 'camera')
        link.header.stamp.sec, link.header.stamp.nanosec = divmod(self.stamp, 10**9)
        self._poses.publish(self._kind(transforms=[link]))
        self.publisher.publish(point_cloud(Header('camera', self.stamp), self.points))


def nanoseconds(header):
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def by_name(arrays):
    detections = arrays[-1].detections if arrays else []
    return {each.results[0].hypothesis.class_id: each for each in detections}


def test_tracks_have_the_ids_of_the_graph_and_still_things_no_velocity(bench):
    bench.start('gng_node')
    sensor, tracks = Sensor(bench), bench.collect(PointCloud2, 'gng/tracks')

    def agrees(graph):
        ids = set(field_of(tracks[-1], 'label')) if tracks else set()
        return len(ids) == 5 == tracks[-1].width and ids == set(graph.labels) - {0}

    sensor.graph(agrees)
    assert not field_of(tracks[-1], 'vx').any()
    assert field_of(tracks[-1], 'in_view').all()
    assert (np.abs(xyz_of(tracks[-1])[:, 2] - 1) < 0.3).all()


def test_the_graph_is_latched_though_nobody_has_listened(bench):
    bench.start('gng_node')
    points = QVGA.view([*ROOM, *things()], AT_TABLE, np.random.default_rng(0)).points
    publisher, stamps = bench.node.create_publisher(PointCloud2, 'points', 2), itertools.count(1)
    segments = bench.collect(PointCloud2, 'gng/segments')
    bench.until(
        lambda: segments,
        lambda: publisher.publish(point_cloud(Header('camera', next(stamps) * 10**8), points)),
    )
    graphs = bench.collect(PointCloud2, 'gng/graph', LATCHED)
    bench.until(lambda: graphs and graphs[-1].width > 100)


@pytest.fixture
def kind():
    return ros_package('vision_msgs.msg').Detection3DArray


def test_the_lists_and_the_frames_keep_what_is_out_of_view_until_it_is_seen_gone(bench, kind):
    camera, own_tf = WristCamera(bench), ('-r', '/tf:=tf')
    bench.start('gng_node', *own_tf, target_frame='world')
    bench.start('shape_recall_node', *own_tf, target_frame='world', publish_tf='true')
    named = bench.collect(kind, 'shape_recall/objects', LATCHED)
    messages = bench.collect(ros_package('tf2_msgs.msg').TFMessage, 'tf', 100)
    everything = {'box', 'can', 'cone', 'ball', 'unknown'}
    bench.until(lambda: by_name(named).keys() == everything, camera.publish)

    camera.show(things(), AWAY)
    left = camera.stamp
    frame = f'{bench.namespace[1:]}/object_can_{by_name(named)["can"].id}'

    def later_frames():
        links = [link for message in messages for link in message.transforms]
        return [t for t in links if t.child_frame_id == frame and nanoseconds(t.header) > left]

    link = bench.until(later_frames, camera.publish)[-1]
    shift, turn = link.transform.translation, link.transform.rotation
    np.testing.assert_allclose((shift.x, shift.y, shift.z), CAN.position, atol=0.003)
    assert (link.header.frame_id, abs(turn.w)) == ('world', pytest.approx(1, abs=0.001))

    for topic in 'shape_recall/objects', 'gng/objects':
        late = bench.collect(kind, topic, LATCHED)
        bench.until(lambda late=late: late and nanoseconds(late[-1].header) > left)
        assert (late[-1].header.frame_id, len(late[-1].detections)) == ('world', 5)
        bench.until(lambda late=late: by_name(late).keys() == everything, camera.publish)
        assert all(0 < nanoseconds(each.header) <= left for each in late[-1].detections)

    camera.show([each for each in things() if each.name != 'can'], AT_TABLE)
    bench.until(lambda: by_name(named).keys() == everything - {'can'}, camera.publish)
    camera.show([], AWAY)
    left = camera.stamp
    bench.until(lambda: nanoseconds(named[-1].header) > left, camera.publish)
    assert bench.trigger('gng/reset').success
    bench.until(lambda: not named[-1].detections, camera.publish)


def test_the_names_are_saved_with_the_graph_and_come_back_unseen(bench, kind, tmp_path):
    camera, own_tf, path = WristCamera(bench), ('-r', '/tf:=tf'), tmp_path / 'table.npz'
    bench.start('gng_node', *own_tf, target_frame='world', graph_file=path)
    bench.start('shape_recall_node', *own_tf, target_frame='world')
    kept, named = (bench.collect(kind, f'{n}/objects', LATCHED) for n in ('gng', 'shape_recall'))
    key = bench.until(lambda: by_name(kept).get('can'), camera.publish).id
    assert bench.trigger('gng/save').success
    camera.show([], AWAY)
    assert bench.trigger('gng/reset').success
    bench.until(lambda: named and not named[-1].detections, camera.publish)
    assert bench.trigger('gng/load').success
    can = bench.until(lambda: by_name(named).get('can'), camera.publish)
    assert can.id == key
    assert 0 < can.results[0].pose.covariance[0] < 0.02**2


def test_recall_in_another_frame_than_the_graphs_lists_the_view_and_says_why(bench, kind):
    camera = WristCamera(bench)
    bench.start('gng_node', '-r', '/tf:=tf', target_frame='world')
    node, named = bench.start('shape_recall_node'), bench.collect(kind, 'shape_recall/objects')
    words = "set target_frame to 'world'"
    bench.until(lambda: 'can' in by_name(named) and words in node.log, camera.publish)
    assert named[-1].header.frame_id == 'camera'
