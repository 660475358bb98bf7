"""The map of `route_node`: graphs and sensors in; ~/map, ~/hazards and ~/markers out."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from gng_perception.geometry import length
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.messages.cloud_view import CloudView
from gng_perception.messages.markers import marker_array
from gng_perception.navigation import NoRoute, Terrain
from gng_perception.navigation.ends import Failure
from gng_perception.navigation.grid import FREE, Grid
from gng_perception.navigation.live import NEARBY, RELIED_ON, LiveMap, Surroundings, wide_grid
from gng_perception.navigation.sight import Sight
from gng_perception.ros.nodes.route_messages import grid_message
from gng_perception.ros.nodes.sensor_publisher import sights_of
from gng_perception.ros.parameters.route import RouteNodeParameters
from gng_perception.ros.runtime.node import ConfiguredNode
from gng_perception.ros.runtime.output import LATCHED, POLL_PERIOD, Output
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.ros.runtime.subscription import LatestSubscription
from gng_perception.scene import SceneGraph
from gng_perception.viz.route_picture import cost_markers

# The robot's surroundings are drawn again after so many seconds, or at once for a new obstacle.
NEAR_PERIOD = 0.25
# The most of a core for drawing the near grid, and for the full grid. The full grid gets half of
# NEAR_DUTY instead while ~/markers has subscribers, or when there is no nearby graph.
NEAR_DUTY, WIDE_DUTY = 0.3, 0.02
# After STORED seconds without a graph, the grid is redrawn every GRID_STRIDE metres driven.
STORED, GRID_STRIDE = 1.0, 1.0
# Nanoseconds. Graphs from two sensors step back by less than this; a loop or a reset, by more.
JUMP = 2_000_000_000


@dataclass(frozen=True, eq=False)
class _Graph:
    header: Header
    graph: SceneGraph
    arrived: int  # nanoseconds, on the node's clock


@dataclass(frozen=True, eq=False)
class RobotMap:
    header: Header
    arrived: int
    surroundings: Surroundings


class GridPublisher:
    def __init__(self, node: ConfiguredNode[RouteNodeParameters]) -> None:
        self._node, self._lock = node, threading.RLock()  # for drawing
        self._seconds = {'near': 0.0, 'wide': 0.0}  # the CPU time of the last draw
        self._drawn = 0.0
        self.forget()
        self._poses: PoseLookup | None = None
        with suppress(ValueError):  # without tf2_ros, ~/plan still works in the graph's frame
            self._poses = PoseLookup(node)
        self._grids = node.create_publisher(OccupancyGrid, '~/map', LATCHED)
        self._hazards = node.create_publisher(PointCloud2, '~/hazards', 1)
        self._markers = Output(node, MarkerArray, '~/markers', self._build_markers)
        node.subscribe(PointCloud2, 'gng/sensors', self._take_sensors, LATCHED, raw=True)
        self.graphs = LatestSubscription(
            node, PointCloud2, 'gng/graph', self._take_whole, self._wide_rate
        )
        LatestSubscription(node, PointCloud2, 'gng/nearby', self._take_nearby, self._near_rate)
        node.every(POLL_PERIOD, self._refresh)

    def forget(self) -> None:
        self._map: RobotMap | None = None
        self._whole: _Graph | None = None
        self._nearby: _Graph | None = None
        self._grid: Grid | None = None
        self._live, self._has_nearby = LiveMap(), False
        self._sensor_time: int | None = None  # the last cloud's time, of the longest silent sensor
        self._sights: list[Sight] = []
        self.last_start: np.ndarray | None = None  # used when the robot has no pose

    @property
    def header(self) -> Header:
        return self._map.header if self._map else Header('', 0)

    def current(self) -> RobotMap:
        """The map, for the robot that the parameters describe now."""
        if not self._node.active:
            raise NoRoute('the node is not active', Failure.UNKNOWN)
        if self._map and self._map.surroundings.terrain.robot != self._node.settings:
            self._draw_all()
            self._markers.publish()
        if not self._map:
            raise NoRoute('no graph has come yet', Failure.UNKNOWN)
        return self._map

    def live(self) -> RobotMap:
        """Return `current` with the robot's latest pose. Raise NoRoute if the map is stale."""
        current = self.current()
        if problem := self._why_stale(current):
            raise NoRoute(problem, Failure.STALE)
        now = replace(current.surroundings, pose=self.robot(current.header))
        return replace(current, surroundings=now)

    def robot(self, header: Header) -> np.ndarray:
        if not self._node.settings.robot_frame:
            raise NoRoute('robot_frame is empty, so the start is unknown', Failure.NO_TRANSFORM)
        return self.transform(header, self._node.settings.robot_frame)

    def transform(self, header: Header, frame_id: str) -> np.ndarray:
        """Return the latest pose of `frame_id` in the header's frame; the identity for ''."""
        if frame_id in ('', header.frame_id):
            return np.eye(4)
        try:
            if not self._poses:
                raise ValueError(f'the frame {frame_id!r} needs tf2_ros, which is not installed')
            return self._poses.pose(header.frame_id, Header(frame_id, 0), 0)
        except ValueError as error:
            raise NoRoute(str(error), Failure.NO_TRANSFORM) from None

    def problems(self) -> list[str]:
        current, grid = self._map, self._grid
        return [self._why_stale(current), grid.problem] if current and grid else []

    def figures(self) -> dict[str, object]:
        if not (grid := self._grid):
            return {}
        area = np.count_nonzero(grid.values == FREE) * grid.resolution**2
        return {'open ground (m²)': f'{area:.1f}', 'resolution (m)': grid.resolution}

    def _why_stale(self, current: RobotMap) -> str:
        """Return why the map is too old to drive by, or ''.

        A graph that comes without gng/sensors is a stored map, and never goes stale.
        """
        timeout = self._node.settings.sensor_timeout
        oldest = self._node.now().nanoseconds - 1e9 * timeout
        if self._sensor_time is not None and not self._sensor_time > max(oldest, 0):
            return f'a sensor or gng_node has been silent for over {timeout:g} s'
        if self._sensor_time is not None and current.arrived < oldest:
            return f'the newest graph is over {timeout:g} s old'
        return ''

    def _take_sensors(self, serialised: bytes) -> None:
        try:
            cloud = CloudView(serialised)
            self._sensor_time, self._sights = cloud.header.nanoseconds, sights_of(cloud)
            if not cloud.header.frame_id:  # the graph was reset, so forget the presumed ground
                self._live = LiveMap()
        except ValueError as error:
            self._node.warn(f'skipped a message on gng/sensors: {error}')

    def _near_rate(self) -> float:
        return max(NEAR_DUTY / max(self._seconds['near'], 1e-3), 1 / NEAR_PERIOD)

    def _wide_rate(self) -> float:
        duty = WIDE_DUTY if self._has_nearby and not self._markers.is_heard else NEAR_DUTY / 2
        return min(duty / max(self._seconds['wide'], 1e-3), 1 / NEAR_PERIOD)

    def _read(self, serialised: bytes, last: _Graph | None) -> _Graph:
        cloud = CloudView(serialised)
        if self._poses and last and cloud.header.nanoseconds < last.header.nanoseconds - JUMP:
            self._poses.clear()  # or its latest transforms would stay those from before the jump
        return _Graph(cloud.header, graph_from_message(cloud), self._node.now().nanoseconds)

    def _take_nearby(self, serialised: bytes) -> None:
        started, nearby = time.thread_time(), self._read(serialised, self._nearby)
        with self._lock:
            last, self._nearby, self._whole = self._nearby, nearby, self._whole or nearby
            if self._whole.header.frame_id != nearby.header.frame_id:
                self._whole, self._live = nearby, LiveMap()
            due = time.monotonic() - self._drawn > NEAR_PERIOD
            if due or not last or self._has_new_obstacle(nearby.graph, last.graph):
                self._draw_near()
        self._seconds['near'] = time.thread_time() - started

    def _has_new_obstacle(self, graph: SceneGraph, last: SceneGraph) -> bool:
        new = graph.positions[~graph.ground & (graph.ids > last.ids.max(initial=0))]
        return bool(self._map and self._map.surroundings.intruders(new).any())

    def _take_whole(self, serialised: bytes) -> None:
        started, whole = time.thread_time(), self._read(serialised, self._whole)
        with self._lock:
            if self._whole and self._whole.header.frame_id != whole.header.frame_id:
                self._nearby, self._live = None, LiveMap()
            self._whole, nearby = whole, self._nearby
            if not (self._has_nearby and nearby and _outdates(nearby, whole)):
                self._nearby = None
                self._draw_near()
        self._draw_wide()
        self._markers.publish()
        self._seconds['wide'] = time.thread_time() - started

    def _refresh(self) -> None:
        """Redraw the grid as the robot moves over a stored map, which sends no new graphs."""
        self._markers.republish()
        if self._map and time.monotonic() - self._drawn > STORED:
            current = self.current()
            pose, shown_from = self._pose(current.header), current.surroundings.pose
            if pose is not None and length(pose[:3, 3] - shown_from[:3, 3]) > GRID_STRIDE:
                self._draw_all()
                self._drawn = time.monotonic()  # or a large map would leave no time for requests

    def _pose(self, header: Header) -> np.ndarray | None:
        with suppress(ValueError):
            return self.robot(header)
        return self.last_start

    def _draw_all(self) -> None:
        with self._lock:
            self._draw_near()
        self._draw_wide()

    def _draw_near(self) -> None:
        assert self._whole
        self._drawn = time.monotonic()
        whole, nearby = self._whole, self._nearby
        header = (nearby or whole).header
        pose = self._pose(header)
        sights = [] if pose is None or pose is self.last_start else self._sights
        covered = pose is not None and any(
            length(each.origin[:2] - pose[:2, 3]) < NEARBY - RELIED_ON for each in sights
        )
        newest = nearby if nearby and covered else whole
        self._has_nearby = newest is not whole
        now = self._live.look_around(
            whole.graph,
            newest.graph if self._has_nearby else None,
            self._node.settings,
            pose,
            sights,
            newest.arrived / 1e9,
        )
        self._map = current = RobotMap(newest.header, newest.arrived, now)
        self._publish_grid(current, None)
        if (
            self._sensor_time
            and not self._why_stale(current)
            and (hazards := now.hazards()) is not None
        ):
            known = Header(header.frame_id, min(self._sensor_time, current.arrived))
            self._hazards.publish(point_cloud(known, hazards.astype(np.float32)))

    def _draw_wide(self) -> None:
        assert self._map
        wide = wide_grid((drawn := self._map).surroundings)
        with self._lock:
            if wide and self._map.header.frame_id == drawn.header.frame_id:
                self._publish_grid(self._map, wide)

    def _publish_grid(self, current: RobotMap, wide: Grid | None) -> None:
        self._grid = self._live.grid(current.surroundings, wide)
        self._grids.publish(grid_message(current.header, self._grid))

    def _build_markers(self) -> bytes:
        assert self._whole
        header, graph = self._whole.header, self._whole.graph
        return marker_array(header, cost_markers(graph, Terrain(graph, self._node.settings)))


def _outdates(nearby: _Graph, whole: _Graph) -> bool:
    """Whether the nearby graph is newer than the whole graph, or a newer one is due soon."""
    newer = nearby.header.nanoseconds > whole.header.nanoseconds
    coming = whole.arrived - nearby.arrived < 2e9 * NEAR_PERIOD
    return len(whole.graph.ids) > 0 and (newer or coming)
