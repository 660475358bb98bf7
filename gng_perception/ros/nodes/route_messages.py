"""Between arrays and the ROS messages for grids, paths and poses."""

from __future__ import annotations

import array

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.time import Time
from std_msgs.msg import Header as HeaderMessage

from gng_perception.geometry import make_pose, quaternion_of
from gng_perception.messages.cdr import Header
from gng_perception.navigation.grid import Grid


def grid_message(header: Header, grid: Grid) -> OccupancyGrid:
    message = OccupancyGrid(header=header_message(header))
    message.info.map_load_time, message.info.resolution = message.header.stamp, grid.resolution
    message.info.height, message.info.width = grid.values.shape
    message.info.origin = pose_message(make_pose(grid.corner))
    message.data = array.array('b', grid.values.tobytes())
    return message


def path_message(header: Header, route: np.ndarray, goal: np.ndarray) -> Path:
    """Each pose faces the next, and the last is turned as the 4×4 `goal` is."""
    x, y, _ = np.diff(route, axis=0).T
    half = np.arctan2(y, x) / 2
    turns = [*np.column_stack([0 * x, 0 * x, np.sin(half), np.cos(half)]), quaternion_of(goal)]
    stamped = header_message(header)
    poses = [
        PoseStamped(header=stamped, pose=_pose(point, turn))
        for point, turn in zip(route, turns, strict=False)
    ]
    return Path(header=stamped, poses=poses)


def route_of(path: Path) -> np.ndarray:
    points = (each.pose.position for each in path.poses)
    return np.array([(point.x, point.y, point.z) for point in points]).reshape(-1, 3)


def pose_message(pose: np.ndarray) -> Pose:
    return _pose(pose[:3, 3], quaternion_of(pose))


def pose_of(message: Pose) -> np.ndarray:
    """The 4×4. An orientation of all zeros counts as none."""
    point, turn = message.position, message.orientation
    position, quaternion = (point.x, point.y, point.z), (turn.x, turn.y, turn.z, turn.w)
    if not np.isfinite([*position, *quaternion]).all():
        raise ValueError('a pose must be finite')
    return make_pose(position, quaternion if any(quaternion) else None)


def header_message(header: Header) -> HeaderMessage:
    stamp = Time(nanoseconds=header.nanoseconds).to_msg()
    return HeaderMessage(frame_id=header.frame_id, stamp=stamp)


def _pose(position: np.ndarray, quaternion: np.ndarray) -> Pose:
    return Pose(
        position=Point(**dict(zip('xyz', position.tolist(), strict=True))),
        orientation=Quaternion(**dict(zip('xyzw', quaternion.tolist(), strict=True))),
    )
