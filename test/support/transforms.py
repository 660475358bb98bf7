"""Transforms for the tests to publish."""

from needs import ros_package

from gng_perception.geometry import quaternion_of

TransformStamped = ros_package('geometry_msgs.msg').TransformStamped


def transform_of(pose, parent, child):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id = parent
    shift, turn = message.transform.translation, message.transform.rotation
    shift.x, shift.y, shift.z = pose[:3, 3].tolist()
    turn.x, turn.y, turn.z, turn.w = quaternion_of(pose).tolist()
    return message
