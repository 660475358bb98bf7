"""`route_node`: the graph and goals in; an occupancy grid and routes out."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Path
from nav_msgs.srv import GetPlan
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from gng_perception.geometry import length
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.messages.cdr import Header
from gng_perception.messages.cloud_view import CloudView
from gng_perception.messages.markers import marker_array
from gng_perception.navigation import Terrain, find_route
from gng_perception.navigation.following import Navigator, route_length
from gng_perception.navigation.grid import level_grid
from gng_perception.ros.nodes.route_messages import grid_message, path_message, pose_of
from gng_perception.ros.parameters.route import RouteNodeParameters
from gng_perception.ros.runtime.diagnostics import publish_diagnostics
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.output import LATCHED, Output
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.ros.runtime.subscription import LatestSubscription
from gng_perception.scene import SceneGraph
from gng_perception.viz.route_picture import cost_markers

# Graphs are taken at most this often, in Hz, and so seldom that they take this share of a core.
MAX_RATE, DUTY = 4.0, 0.25
# Seconds between checks of the route against the robot's position and the newest terrain.
PERIOD = 0.25
# Metres that the robot moves before the grid of an unchanged graph is drawn again.
GRID_STRIDE = 1.0
# Nanoseconds. Graphs from two sensors step back by less than this; a loop or a reset, by more.
JUMP = 2_000_000_000


@dataclass(frozen=True, eq=False)
class _Map:
    header: Header
    graph: SceneGraph
    terrain: Terrain


class RouteNode(ConfiguredNode[RouteNodeParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('route', RouteNodeParameters(), **options)
        self._map: _Map | None = None
        self._lock = threading.Lock()  # for replacing and showing the map
        self._seconds = 0.0  # of CPU time for the last graph
        self._position: np.ndarray | None = None  # of the robot, as last known
        self._shown_from: np.ndarray | None = None
        self._goal: PoseStamped | None = None
        self._navigator: Navigator | None = None
        self._goal_pose, self._goal_frame = np.eye(4), ''
        self._problem, self._has_path = '', False
        self._poses: PoseLookup | None = None
        with suppress(ValueError):  # without tf2_ros, ~/plan still works in the graph's frame
            self._poses = PoseLookup(self)

        self._grids = self.create_publisher(OccupancyGrid, '~/map', LATCHED)
        self._paths = self.create_publisher(Path, '~/path', LATCHED)
        self._markers = Output(self, MarkerArray, '~/markers', self._build_markers)
        self.while_active(lambda: None, self._suspend)
        self.subscribe(PoseStamped, 'goal_pose', self._set_goal, 1)
        self.create_service(GetPlan, '~/plan', self._plan)
        self._graphs = LatestSubscription(
            self, PointCloud2, 'gng/graph', self._take_graph, self._rate
        )
        self.every(PERIOD, self._check)
        publish_diagnostics(self, self._graphs, self._figures, lambda: [self._problem])

    def cleanup(self) -> None:
        self._map = self._goal = self._position = None
        self._problem = ''

    def _suspend(self) -> None:
        """A path that nobody checks must not be followed. The goal stays."""
        self._navigator = None
        self._publish_path(np.empty((0, 3)))

    def _rate(self) -> float:
        return DUTY / max(self._seconds, DUTY / MAX_RATE)

    def _take_graph(self, serialised: bytes) -> None:
        started, cloud = time.thread_time(), CloudView(serialised)
        graph, settings = graph_from_message(cloud), self.settings
        if (
            self._poses
            and self._map
            and cloud.header.nanoseconds < self._map.header.nanoseconds - JUMP
        ):
            self._poses.clear()  # or its latest transforms would stay those from before the jump
        new = _Map(cloud.header, graph, Terrain(graph, settings))
        with self._lock:
            self._show(new)
        self._seconds = time.thread_time() - started

    def _show(self, new: _Map) -> None:
        self._map, self._shown_from = new, self._position
        self._grids.publish(grid_message(new.header, level_grid(new.terrain, self._shown_from)))
        self._markers.publish()

    def _build_markers(self) -> bytes:
        assert self._map
        return marker_array(self._map.header, cost_markers(self._map.graph, self._map.terrain))

    def _current(self) -> _Map:
        """The map, for the robot that the parameters describe now."""
        if not self.active:
            raise ValueError('the node is not active')
        if self._map and self._map.terrain.robot != self.settings:
            with self._lock:
                self._show(replace(self._map, terrain=Terrain(self._map.graph, self.settings)))
        if not self._map:
            raise ValueError('no graph has come yet')
        return self._map

    def _check(self) -> None:
        try:
            current = self._current()
            self._refresh(current)
            if self._goal:
                self._follow(current, self._goal)
        except ValueError as error:
            if self._goal:
                self._problem, self._navigator = f'no route: {error}', None
                self._publish_path(np.empty((0, 3)))

    def _refresh(self, current: _Map) -> None:
        """A stored map sends no new graphs, but the robot still changes level."""
        with suppress(ValueError):
            self._position = self._robot(current)[:3, 3]
        now, then = self._position, self._shown_from
        if self._lock.acquire(blocking=False):
            try:
                self._markers.republish()
                if now is not None and (then is None or length(now - then) > GRID_STRIDE):
                    self._show(self._map or current)
            finally:
                self._lock.release()

    def _set_goal(self, goal: PoseStamped) -> None:
        self._goal, self._navigator, self._has_path = goal, None, True
        self._check()

    def _follow(self, current: _Map, goal: PoseStamped) -> None:
        position, fresh = self._robot(current)[:3, 3], False
        if not self._navigator or self._goal_frame != current.header.frame_id:
            self._goal_pose, self._goal_frame = self._locate(current, goal), current.header.frame_id
            self._navigator, fresh = Navigator(_goal_point(goal, self._goal_pose)), True
        navigator = self._navigator
        if navigator.update(current.terrain, position) or fresh:
            if len(navigator.route) and (fresh or self._problem):
                self.get_logger().info(f'a route of {route_length(navigator.route):.1f} m')
            self._publish_path(navigator.route)
        self._problem = navigator.problem and f'no route: {navigator.problem}'
        if navigator.arrived:
            self._goal = None
            self.get_logger().info('the robot is at its goal')

    def _publish_path(self, route: np.ndarray) -> None:
        """An empty path stops a follower, and once is enough."""
        if len(route) or self._has_path:
            header = self._map.header if self._map else Header('', 0)
            self._paths.publish(path_message(header, route, self._goal_pose))
        self._has_path = len(route) > 0

    def _plan(self, request: GetPlan.Request, response: GetPlan.Response) -> GetPlan.Response:
        try:
            current = self._current()
            given = request.start != PoseStamped()
            start = (self._locate(current, request.start) if given else self._robot(current))[:3, 3]
            if self._position is None or not self.settings.robot_frame:
                self._position = start
            goal = self._locate(current, request.goal)
            point = _goal_point(request.goal, goal)
            route = find_route(current.terrain, start, point, request.tolerance)
            response.plan = path_message(current.header, route, goal)
        except ValueError as error:
            self.get_logger().warning(f'no route: {error}')
        return response

    def _robot(self, current: _Map) -> np.ndarray:
        if not self.settings.robot_frame:
            raise ValueError('robot_frame is empty, so the start is unknown')
        return self._transform(current, self.settings.robot_frame)

    def _locate(self, current: _Map, pose: PoseStamped) -> np.ndarray:
        return self._transform(current, pose.header.frame_id.lstrip('/')) @ pose_of(pose.pose)

    def _transform(self, current: _Map, frame_id: str) -> np.ndarray:
        """The latest from this frame to the graph's, which no frame at all stands for."""
        if frame_id in ('', current.header.frame_id):
            return np.eye(4)
        if not self._poses:
            raise ValueError(f'the frame {frame_id!r} needs tf2_ros, which is not installed')
        return self._poses.pose(current.header.frame_id, Header(frame_id, 0), 0)

    def _figures(self) -> dict[str, object]:
        if not self._map:
            return {}
        terrain = self._map.terrain
        area = np.isfinite(terrain.costs).sum() * terrain.resolution**2
        return {'open ground (m²)': f'{area:.1f}', 'resolution (m)': terrain.resolution}


def _goal_point(message: PoseStamped, pose: np.ndarray) -> np.ndarray:
    """RViz's 2D Goal Pose has a z of zero on any storey, so that leaves the height open."""
    return pose[: 3 if message.pose.position.z else 2, 3]


def main() -> None:
    run(RouteNode)
