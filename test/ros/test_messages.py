"""Our serialised bytes, held against rclpy's own deserialiser."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import assert_same
from hypothesis import given
from hypothesis import strategies as st
from needs import ros_package
from scenes import QVGA, play
from stage import Stage

from gng_perception import SceneModel
from gng_perception.formats.point_layout import xyz_of
from gng_perception.geometry import make_pose
from gng_perception.io import scene_messages
from gng_perception.io.tabletop import things
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.messages.cloud_view import CloudView
from gng_perception.messages.markers import Marker, MarkerStream, Shape, marker_array
from gng_perception.viz.markers import Overlay, OverlayRecorder, scene_markers

deserialize = ros_package('rclpy.serialization').deserialize_message
MarkerArray = ros_package('visualization_msgs.msg').MarkerArray
PointCloud2 = ros_package('sensor_msgs.msg').PointCloud2

HEADER = Header('map', 12_000_000_034)
names = st.text(st.characters(min_codepoint=1, max_codepoint=0xD7FF), max_size=9)


@pytest.fixture(scope='module')
def scene():
    scene = SceneModel()
    play(scene, Stage(QVGA), *things(), with_pose=True)
    return scene


@given(frame=names, namespace=names, text=names, count=st.integers(0, 3))
def test_markers_arrive_as_they_were_built(frame, namespace, text, count):
    points, colours = np.arange(3.0 * count).reshape(-1, 3), np.full((count, 4), 0.5)
    pose = make_pose((1, 2, 3), (0, 0, 1, 0))
    marker = Marker(
        namespace, 7, Shape.LINE_LIST, (1, 2, 3), (0, 0.5, 1, 1), pose, points, colours, text
    )
    received = deserialize(marker_array(Header(frame, 5_000_000_007), [marker] * 2), MarkerArray)

    first, second = received.markers
    assert first == second
    assert (first.header.frame_id, first.header.stamp.sec, first.header.stamp.nanosec) == (
        frame,
        5,
        7,
    )
    assert (first.ns, first.id, first.text) == (namespace, 7, text)
    assert (first.type, first.action) == (first.LINE_LIST, first.ADD)
    assert (first.pose.position.y, first.pose.orientation.z, first.scale.z) == (2, 1, 3)
    assert [[p.x, p.y, p.z] for p in first.points] == points.tolist()
    assert [c.a for c in (first.color, *first.colors)] == [1] + [0.5] * count


def test_the_markers_show_the_graph_and_the_objects(scene):
    graph = scene.graph
    markers = scene_markers(graph, OverlayRecorder().next(scene))
    received = deserialize(marker_array(HEADER, markers), MarkerArray).markers
    by_key = {(marker.ns, marker.id): marker for marker in received}
    assert len(by_key) == len(received) == 2 + 2 * 5 + 2

    nodes, edges = by_key['nodes', 0], by_key['edges', 0]
    assert len(nodes.points) == len(nodes.colors) == len(graph.ids)
    assert [[p.x, p.y, p.z] for p in edges.points] == graph.positions[graph.edges.ravel()].tolist()
    assert len({(c.r, c.g, c.b) for c in nodes.colors}) >= 5 + 2
    for found in scene.objects:
        assert by_key['ids', found.id].text == str(found.id)
        corners = [[p.x, p.y, p.z] for p in by_key['boxes', found.id].points]
        np.testing.assert_allclose(np.mean(corners, axis=0), found.centre, atol=1e-9)


def test_the_markers_of_an_object_that_has_gone_are_deleted(scene):
    stream, markers = MarkerStream(), scene_markers(scene.graph, Overlay(1, scene.objects[:1]))[2:]
    stream.next(HEADER, markers)
    later = [deserialize(stream.next(HEADER, []), MarkerArray).markers for _ in range(40)]
    assert {(m.ns, m.action) for m in later[0]} == {('boxes', 2), ('ids', 2)}
    assert len(later[5]) == 2
    assert len(later[-1]) == 0


@pytest.mark.parametrize('empty', [False, True])
def test_the_graph_message_turns_back_into_arrays(scene, empty):
    graph = SceneModel().graph if empty else scene.graph
    back = scene_messages.graph_from_message(
        deserialize(scene_messages.graph_message(HEADER, graph), PointCloud2)
    )
    rounded = graph.positions.astype(np.float32)
    assert_same(back, type(graph)(**vars(graph) | {'positions': rounded}))
    np.testing.assert_allclose(back.normals, graph.normals, atol=1e-6)
    np.testing.assert_array_equal([back.labels, back.surfaces], [graph.labels, graph.surfaces])


def test_the_marks_of_holes_and_the_steps_travel_with_the_graph(scene):
    graph = replace(scene.graph, holes=np.array([[1.0, 2, 0], [1.5, 2, 0]]))
    message = deserialize(scene_messages.graph_message(HEADER, graph), PointCloud2)
    back = scene_messages.graph_from_message(message)
    assert message.width == len(back.ids) + 2 == len(graph.ids) + 2
    np.testing.assert_array_equal(back.holes, graph.holes)
    np.testing.assert_array_equal(back.steps, np.minimum(graph.steps, 1))


def test_a_graph_that_was_cropped_on_its_way_is_refused(scene):
    message = deserialize(scene_messages.graph_message(HEADER, scene.graph), PointCloud2)
    message.width //= 2
    message.row_step = message.width * message.point_step
    message.data = message.data[: message.row_step]
    with pytest.raises(ValueError, match='none of its nodes'):
        scene_messages.graph_from_message(message)


@given(frame=names, cut=st.integers(0, 100))
def test_a_cloud_is_read_in_place_as_rclpy_wrote_it(frame, cut):
    points = np.arange(12, dtype=np.float32).reshape(4, 3)
    message = deserialize(point_cloud(HEADER, points), PointCloud2)
    message.header.frame_id = frame
    serialised = ros_package('rclpy.serialization').serialize_message(message)
    cloud = CloudView(serialised)
    assert cloud.header == Header(frame.lstrip('/'), HEADER.nanoseconds)
    np.testing.assert_array_equal(xyz_of(cloud), points)
    with pytest.raises(ValueError, match='cut short'):
        CloudView(serialised[:cut])


def test_map_coordinates_keep_their_millimetres():
    points = np.array([[4e5 + 0.001, 5.5e6 + 0.002, 3]])
    np.testing.assert_array_equal(
        xyz_of(deserialize(point_cloud(HEADER, points), PointCloud2)), points
    )


def test_sensor_msgs_py_reads_the_segments(scene):
    read_points = ros_package('sensor_msgs_py.point_cloud2').read_points
    segments = scene.segments
    records = read_points(deserialize(scene_messages.segments_message(HEADER, scene), PointCloud2))
    assert records.dtype == np.dtype([('x', 'f4'), ('y', 'f4'), ('z', 'f4'), ('label', 'u4')])
    np.testing.assert_array_equal(records['z'], segments.points[:, 2])
    np.testing.assert_array_equal(records['label'], segments.labels)


def test_sensor_msgs_py_reads_the_graph(scene):
    read_points = ros_package('sensor_msgs_py.point_cloud2').read_points
    message = deserialize(scene_messages.graph_message(HEADER, scene.graph), PointCloud2)
    assert_same(
        scene_messages.graph_from_records(read_points(message)),
        scene_messages.graph_from_message(message),
    )
