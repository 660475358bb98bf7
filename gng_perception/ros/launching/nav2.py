"""Nav2's parameters for one robot, from config/nav2.yaml. It imports no ROS."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gng_perception.io.parameter_file import applies_to, parse_value, read_sections
from gng_perception.io.share import share_directory
from gng_perception.ros.parameters.route import RouteNodeParameters

# Each of Nav2's nodes and its package, in the order in which they are started.
SERVERS = {
    'controller_server': 'nav2_controller',
    'planner_server': 'nav2_planner',
    'behavior_server': 'nav2_behaviors',
    'velocity_smoother': 'nav2_velocity_smoother',
    'collision_monitor': 'nav2_collision_monitor',
    'bt_navigator': 'nav2_bt_navigator',
}
# The nodes whose global_frame is the graph's. The others stay in odom, which does not jump.
IN_TARGET_FRAME = 'bt_navigator', 'behavior_server', 'global_costmap'


@dataclass(frozen=True)
class Robot:
    target_frame: str
    route: RouteNodeParameters

    @property
    def of_route_node(self) -> dict[str, object]:
        return {'robot_frame': self.route.robot_frame, 'robot_radius': self.route.robot_radius}


def robot_of(files: Sequence[Path], namespace: str, arguments: Mapping[str, str]) -> Robot:
    """Return the robot's settings as the nodes will read them from the files and arguments."""
    values: dict[str, Any] = {}
    for node, names in ('gng', ['target_frame']), ('route', RouteNodeParameters.specs()):
        for path in files:
            for section, own in read_sections(path).items():
                if applies_to(section, f'{namespace.rstrip("/")}/{node}'):
                    values |= {name: own[name] for name in names if name in own}
    for name, text in arguments.items():
        if text:
            values[name] = parse_value(text) if name == 'robot_radius' else text
    target_frame = str(values.pop('target_frame', '')).strip().lstrip('/')
    robot = Robot(target_frame, RouteNodeParameters().changed(values))
    if not (robot.target_frame and robot.route.robot_frame):
        raise ValueError('Nav2 needs a target_frame and a robot_frame')
    return robot


def nav2_parameters(robot: Robot, namespace: str, folder: str) -> dict[str, dict[str, Any]]:
    """Return Nav2's parameters by node. On Humble, a behaviour tree is written to `folder`."""
    route, config = robot.route, share_directory() / 'config'
    by_name: dict[str, Any] = {
        'robot_base_frame': route.robot_frame,
        'base_frame_id': route.robot_frame,
        'base_frame': route.robot_frame,
        'robot_radius': route.robot_radius,
        'radius': route.robot_radius,
        'resolution': route.resolution,
        'source_timeout': route.sensor_timeout,
        'default_nav_to_pose_bt_xml': _tree(config / 'navigate_to_pose.xml', folder),
    }
    sections: dict[str, dict[str, Any]] = {}
    for section, shipped in read_sections(config / 'nav2.yaml').items():
        node = section.rpartition('/')[2]
        values = sections[node] = {}
        for key, value in shipped.items():
            name = key.rpartition('.')[2]
            if name == 'global_frame' and node in IN_TARGET_FRAME:
                values[key] = robot.target_frame
            elif isinstance(value, str) and value.startswith('/'):
                values[key] = namespace.rstrip('/') + value
            else:
                values[key] = by_name.get(name, value)
    if os.environ.get('ROS_DISTRO') == 'humble':
        sections['behavior_server']['global_frame'] = sections['behavior_server']['local_frame']
        sections['collision_monitor']['footprint.max_points'] = 0
    return sections


def _tree(path: Path, folder: str) -> str:
    """Return the behaviour tree's path: on Humble a copy without error codes, which it refuses."""
    if os.environ.get('ROS_DISTRO') != 'humble':
        return str(path)
    plain = Path(folder, path.name)
    plain.write_text(re.sub(r'\s+error_code_id="[^"]*"', '', path.read_text('utf-8')), 'utf-8')
    return str(plain)
