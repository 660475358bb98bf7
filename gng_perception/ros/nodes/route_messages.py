"""Between arrays and the ROS messages for grids and paths."""

from __future__ import annotations

import array

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Path

from gng_perception.geometry import make_pose, quaternion_of
from gng_perception.messages.cdr import Header
from gng_perception.navigation.grid import Grid
from gng_perception.ros.nodes.pose_messages import header_message, pose_at, pose_message


def grid_message(header: Header, grid: Grid) -> OccupancyGrid:
    message = OccupancyGrid(header=header_message(header))
    message.info.map_load_time, message.info.resolution = message.header.stamp, grid.resolution
    message.info.height, message.info.width = grid.values.shape
    message.info.origin = pose_message(make_pose(grid.corner))
    message.data = array.array('b', grid.values.tobytes())
    return message


def path_message(header: Header, route: np.ndarray, goal: np.ndarray) -> Path:
    """Return a Path whose poses face the next point. The last has the orientation of `goal`."""
    x, y, _ = np.diff(route, axis=0).T
    half = np.arctan2(y, x) / 2
    turns = [*np.column_stack([0 * x, 0 * x, np.sin(half), np.cos(half)]), quaternion_of(goal)]
    stamped = header_message(header)
    poses = [
        PoseStamped(header=stamped, pose=pose_at(point, turn))
        for point, turn in zip(route, turns, strict=False)
    ]
    return Path(header=stamped, poses=poses)


def route_of(path: Path) -> np.ndarray:
    points = (each.pose.position for each in path.poses)
    return np.array([(point.x, point.y, point.z) for point in points]).reshape(-1, 3)
