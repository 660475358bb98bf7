"""`route_node`: the graph and goals in; an occupancy grid, hazards and routes out."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from nav_msgs.srv import GetPlan

from gng_perception.geometry import length, upright_pose
from gng_perception.messages.cdr import Header
from gng_perception.navigation import find_route
from gng_perception.navigation.exploring import Explorer
from gng_perception.navigation.following import Navigator
from gng_perception.navigation.routes import route_length
from gng_perception.ros.nodes.grid_publisher import GridPublisher, RobotMap
from gng_perception.ros.nodes.pose_messages import pose_of
from gng_perception.ros.nodes.route_messages import path_message
from gng_perception.ros.parameters.route import RouteNodeParameters
from gng_perception.ros.runtime.diagnostics import publish_diagnostics
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.output import LATCHED

# Seconds between checks of the route against the robot's position and the newest terrain.
PERIOD = 0.25
# The share of a core that goes into seeking a better route while the present one is open.
IMPROVING = 0.04
# The planner_id that asks for the next leg toward a goal, and not for the whole route.
EXPLORE = 'Explore'
# Metres by which a goal may differ from the last, and be the same.
SAME_GOAL = 0.05


class RouteNode(ConfiguredNode[RouteNodeParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('route', RouteNodeParameters(), **options)
        self._goal: PoseStamped | None = None
        self._navigator: Navigator | None = None
        self._goal_pose, self._goal_frame = np.eye(4), ''
        self._problem, self._has_path = '', False
        self._explorer: Explorer | None = None
        self._explored = np.zeros(3)  # the explorer's goal, as it was given
        self._improve_at = {'path': 0.0, 'leg': 0.0}

        self._maps = GridPublisher(self)
        self._paths = self.create_publisher(Path, '~/path', LATCHED)
        self.while_active(lambda: None, self._suspend)
        self.subscribe(PoseStamped, 'goal_pose', self._set_goal, 1)
        self.create_service(GetPlan, '~/plan', self._plan)
        self.every(PERIOD, self._check)
        try:
            from gng_perception.ros.nodes.planner_action import PlannerAction
        except ImportError:
            self.get_logger().info('nav2_msgs is not installed, so there is no planner for Nav2')
        else:
            PlannerAction(self, '~/compute_path_to_pose', self._compute_path)
        publish_diagnostics(self, lambda: self._maps.graphs, self._maps.figures, self._problems)

    def cleanup(self) -> None:
        self._maps.forget()
        self._goal, self._explorer, self._problem = None, None, ''

    def _problems(self) -> list[str]:
        return [self._problem, *self._maps.problems()]

    def _suspend(self) -> None:
        """Publish an empty path on deactivation, since nothing checks it then. The goal stays."""
        self._navigator = None
        self._publish_path(Header('', 0), np.empty((0, 3)))

    def _set_goal(self, goal: PoseStamped) -> None:
        self._goal, self._navigator, self._has_path = goal, None, True
        self._check()

    def _check(self) -> None:
        try:
            if self._goal:
                self._follow(self._maps.live(), self._goal)
        except ValueError as error:
            self._problem, self._navigator = f'no route: {error}', None
            self._publish_path(self._maps.header, np.empty((0, 3)))

    def _follow(self, current: RobotMap, goal: PoseStamped) -> None:
        frame_id, fresh = current.header.frame_id, False
        if not self._navigator or self._goal_frame != frame_id:
            self._goal_pose, self._goal_frame = self._locate(current, goal), frame_id
            self._navigator, fresh = Navigator(_goal_point(goal, self._goal_pose)), True
        navigator, now = self._navigator, current.surroundings
        self._within_budget('path', navigator.update, now.terrain, now.pose[:3, 3])
        if len(navigator.route) and (fresh or self._problem):
            self.get_logger().info(f'a route of {route_length(navigator.route):.1f} m')
        self._publish_path(current.header, navigator.route)
        self._problem = f'no route: {navigator.problem}' if navigator.problem else ''
        if navigator.arrived:
            self._goal = None
            self.get_logger().info('the robot is at its goal')

    def _within_budget(self, name: str, update: Any, *arguments: Any) -> Any:
        """Call a planner, and let it improve its route as often as IMPROVING allows."""
        improve, started = time.monotonic() >= self._improve_at[name], time.thread_time()
        try:
            return update(*arguments, improve)
        finally:
            if improve:
                seconds = time.thread_time() - started
                self._improve_at[name] = time.monotonic() + seconds / IMPROVING

    def _publish_path(self, header: Header, route: np.ndarray) -> None:
        """Publish the path. A follower needs paths to keep coming, and an empty one stops it."""
        if len(route) or self._has_path:
            self._paths.publish(path_message(header, route, self._goal_pose))
        self._has_path = len(route) > 0

    def _plan(self, request: GetPlan.Request, response: GetPlan.Response) -> GetPlan.Response:
        try:
            start = request.start if request.start != PoseStamped() else None
            response.plan = self._route(start, request.goal, request.tolerance)
        except ValueError as error:
            self.get_logger().warning(f'no route: {error}')
        return response

    def _compute_path(self, request: Any) -> Path:
        if request.use_start:
            return self._route(request.start, request.goal)
        current = self._maps.live()
        if request.planner_id != EXPLORE:
            return self._route(None, request.goal)
        goal = self._locate(current, request.goal)
        if not self._explorer or length(goal[:3, 3] - self._explored) > SAME_GOAL:
            self._explorer, self._explored = Explorer(_goal_point(request.goal, goal)), goal[:3, 3]
        route, yaw = self._within_budget('leg', self._explorer.leg, current.surroundings)
        return path_message(
            current.header, route, goal if yaw is None else upright_pose(route[-1], yaw)
        )

    def _route(self, start: PoseStamped | None, goal: PoseStamped, *tolerance: float) -> Path:
        """Plan a path from `start` or, if that is None, from the robot."""
        current = self._maps.current()
        first = self._locate(current, start) if start else self._maps.robot(current.header)
        self._maps.last_start, last = first, self._locate(current, goal)
        terrain = current.surroundings.terrain
        route = find_route(terrain, first[:3, 3], _goal_point(goal, last), *tolerance)
        return path_message(current.header, route, last)

    def _locate(self, current: RobotMap, pose: PoseStamped) -> np.ndarray:
        frame_id = pose.header.frame_id.lstrip('/')
        return self._maps.transform(current.header, frame_id) @ pose_of(pose.pose)


def _goal_point(message: PoseStamped, pose: np.ndarray) -> np.ndarray:
    """Return the goal's position, without z if the message's z is zero.

    RViz's 2D Goal Pose sends a z of zero on any storey.
    """
    return pose[: 3 if message.pose.position.z else 2, 3]


def main() -> None:
    run(RouteNode)
