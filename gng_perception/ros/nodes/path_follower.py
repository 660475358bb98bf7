"""`path_follower`: drives the simulated robot along the route."""

from __future__ import annotations

from typing import Any

from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry, Path
from rclpy.qos import QoSProfile, ReliabilityPolicy

from gng_perception.navigation.following import steer
from gng_perception.ros.nodes.pose_messages import pose_of
from gng_perception.ros.nodes.route_messages import route_of
from gng_perception.ros.parameters.route import PathFollowerParameters
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.output import LATCHED

# Seconds without a path, and without odometry, after which the robot stops; and between checks.
PATH_TIMEOUT, ODOMETRY_TIMEOUT, PERIOD = 1.0, 0.5, 0.1


class PathFollower(ConfiguredNode[PathFollowerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('path_follower', PathFollowerParameters(), **options)
        self._take_path(Path())
        self._driving, self._located = False, 0
        self._commands = self.create_publisher(Twist, 'cmd_vel', 1)
        self.while_active(lambda: None, self._halt)
        self.subscribe(Path, 'route/path', self._take_path, LATCHED)
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.subscribe(Odometry, 'odom', self._steer, newest)
        self.every(PERIOD, self._watch)

    def _halt(self) -> None:
        self._take_path(Path())
        self._command(0.0, 0.0)

    def _take_path(self, path: Path) -> None:
        self._route, self._frame_id = route_of(path), path.header.frame_id
        self._routed = self.now().nanoseconds

    def _watch(self) -> None:
        now = self.now().nanoseconds
        for topic, heard, timeout in (
            ('route/path', self._routed, PATH_TIMEOUT),
            ('odom', self._located, ODOMETRY_TIMEOUT),
        ):
            if self._driving and abs(now - heard) > 1e9 * timeout:
                self.warn(f'stopped, since nothing has come on {topic} for {timeout:g} s')
                self._halt()

    def _steer(self, odometry: Odometry) -> None:
        velocities, self._located = (0.0, 0.0), self.now().nanoseconds
        try:
            if len(self._route) and odometry.header.frame_id != self._frame_id:
                raise ValueError(
                    f'the path is in {self._frame_id!r}, but odom in {odometry.header.frame_id!r}'
                )
            pose, settings = pose_of(odometry.pose.pose), self.settings
            velocities = steer(self._route, pose, settings.speed, settings.turn_rate)
        except ValueError as error:
            self.warn(str(error))
        if not any(velocities):
            self._take_path(Path())
        self._command(*velocities)

    def _command(self, forward: float, turn: float) -> None:
        """Publish a velocity. After one stop command, stay silent so that other nodes can drive."""
        if self._driving or forward or turn:
            command = Twist()
            command.linear.x, command.angular.z = forward, turn
            self._commands.publish(command)
        self._driving = bool(forward or turn)


def main() -> None:
    run(PathFollower)
