"""Between arrays and the ROS messages for poses and headers."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion
from rclpy.time import Time
from std_msgs.msg import Header as HeaderMessage

from gng_perception.geometry import make_pose, quaternion_of
from gng_perception.messages.cdr import Header


def pose_message(pose: np.ndarray) -> Pose:
    return pose_at(pose[:3, 3], quaternion_of(pose))


def pose_of(message: Pose) -> np.ndarray:
    """Return the 4×4 matrix. An all-zero quaternion counts as no rotation."""
    point, turn = message.position, message.orientation
    position, quaternion = (point.x, point.y, point.z), (turn.x, turn.y, turn.z, turn.w)
    if not np.isfinite([*position, *quaternion]).all():
        raise ValueError('a pose must be finite')
    return make_pose(position, quaternion if any(quaternion) else None)


def header_message(header: Header) -> HeaderMessage:
    stamp = Time(nanoseconds=header.nanoseconds).to_msg()
    return HeaderMessage(frame_id=header.frame_id, stamp=stamp)


def pose_at(position: np.ndarray, quaternion: np.ndarray) -> Pose:
    return Pose(
        position=Point(**dict(zip('xyz', position.tolist(), strict=True))),
        orientation=Quaternion(**dict(zip('xyzw', quaternion.tolist(), strict=True))),
    )
