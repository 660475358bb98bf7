import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from needs import ros_package

from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.geometry import upright_pose
from gng_perception.geometry.boxes import Box
from gng_perception.messages import objects as object_messages
from gng_perception.messages.cdr import Header
from gng_perception.messages.cloud_view import CloudView
from gng_perception.scene import RememberedObject
from gng_perception.world import WorldObject

HEADER = Header('map', 12_000_000_034)
BOX = Box(upright_pose((1, 2, 3), 0.5), np.array([0.3, 0.2, 0.1]))
OBJECTS = [
    WorldObject(4, 11_000_000_001, BOX, upright_pose((1, 2, 2.95), 0.5), '長い bar', 0.75),
    WorldObject(2**32 - 1, 12_000_000_034, BOX, BOX.pose, position_variance=1e-4),
]


def test_a_list_comes_back_as_it_was_sent():
    header, objects = object_messages.objects_from_message(
        object_messages.objects_message(HEADER, OBJECTS)
    )
    assert header == HEADER
    for sent, got in zip(OBJECTS, objects, strict=True):
        for name in 'id', 'nanoseconds', 'name', 'score', 'position_variance':
            assert getattr(got, name) == getattr(sent, name)
        np.testing.assert_allclose([got.pose, got.box.pose], [sent.pose, BOX.pose], atol=1e-12)
        np.testing.assert_array_equal(got.box.size, BOX.size)


@given(st.integers(0, 900))
def test_a_list_that_is_cut_short_is_refused(size):
    with pytest.raises(ValueError, match='cut short'):
        object_messages.objects_from_message(
            object_messages.objects_message(HEADER, OBJECTS)[:size]
        )


def test_a_list_with_a_pose_that_is_not_finite_is_refused():
    lost = WorldObject(1, 0, BOX, upright_pose((np.nan, 0, 0)))
    with pytest.raises(ValueError, match='not finite'):
        object_messages.objects_from_message(object_messages.objects_message(HEADER, [lost]))


def test_a_list_with_a_zero_quaternion_is_refused():
    serialised = object_messages.objects_message(HEADER, [WorldObject(1, 0, BOX, np.eye(4))])
    identity = np.array([0.0, 0, 0, 0, 0, 0, 1]).tobytes()
    with pytest.raises(ValueError, match='zero norm'):
        object_messages.objects_from_message(serialised.replace(identity, bytes(56), 1))


def test_an_empty_list_comes_back_empty():
    serialised = object_messages.objects_message(HEADER, [])
    assert object_messages.objects_from_message(serialised) == (HEADER, [])


def test_ros_reads_the_list_and_is_read():
    kind, ros = ros_package('vision_msgs.msg').Detection3DArray, ros_package('rclpy.serialization')
    message = ros.deserialize_message(object_messages.objects_message(HEADER, OBJECTS), kind)
    bar, other = message.detections
    assert (bar.id, bar.header.stamp.sec, bar.results[0].hypothesis.class_id) == (
        '4',
        11,
        '長い bar',
    )
    assert (other.results[0].hypothesis.class_id, other.bbox.size.y) == ('unknown', 0.2)
    assert np.diag(np.reshape(other.results[0].pose.covariance, (6, 6)))[2:4].tolist() == [1e-4, 0]
    other.results = []
    objects = object_messages.objects_from_message(ros.serialize_message(message))[1]
    assert [(each.id, each.name) for each in objects] == [(each.id, each.name) for each in OBJECTS]
    bar.id = '007'
    assert object_messages.objects_from_message(ros.serialize_message(message))[1][0].id == 7
    bar.id = 'left one'
    with pytest.raises(ValueError, match='whole number'):
        object_messages.objects_from_message(ros.serialize_message(message))


def test_only_named_objects_have_frames():
    kind, ros = ros_package('tf2_msgs.msg').TFMessage, ros_package('rclpy.serialization')
    serialised = object_messages.frames_message(HEADER, OBJECTS, '/left')
    (link,) = ros.deserialize_message(serialised, kind).transforms
    assert (link.header.frame_id, link.child_frame_id) == ('map', 'left/object_bar_4')
    assert (link.header.stamp.sec, link.transform.translation.z) == (12, 2.95)


def test_tracks_have_a_point_for_each_object():
    ball = RememberedObject(7, BOX.pose, BOX.size, np.array([0.5, 0, -1]), 3.0, True)
    cloud = CloudView(object_messages.tracks_message(HEADER, [ball]))
    np.testing.assert_allclose(xyz_of(cloud), [(1, 2, 3)])
    values = [field_of(cloud, name)[0] for name in ('label', 'vx', 'vz', 'height', 'in_view')]
    assert values == pytest.approx([7, 0.5, -1, 0.1, 1])
    assert CloudView(object_messages.tracks_message(HEADER, [])).width == 0
