"""What `gng_node` tells `route_node` after each cloud: ~/sensors and ~/nearby."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sensor_msgs.msg import PointCloud2

from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.geometry import make_pose
from gng_perception.io.frames import Frame
from gng_perception.io.scene_messages import graph_message
from gng_perception.mapping.graph_map import Snapshot
from gng_perception.mapping.tiles import Tile
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.messages.cloud_view import CloudView
from gng_perception.navigation.live import NEARBY
from gng_perception.navigation.sight import Sight
from gng_perception.navigation.watchdog import SensorWatch
from gng_perception.navigation.window import Window
from gng_perception.ros.runtime.node import ConfiguredNode
from gng_perception.ros.runtime.output import LATCHED
from gng_perception.scene import SceneGraph, SceneModel

# Seconds for which one of several sensors is silent before that is reported.
SILENCE = 3.0


class SensorPublisher:
    def __init__(self, node: ConfiguredNode, expected: Sequence[str]) -> None:
        self._node, self._expected = node, expected
        self._sensors = node.create_publisher(PointCloud2, '~/sensors', LATCHED)
        self._nearby = node.create_publisher(PointCloud2, '~/nearby', 1)
        self._windows: weakref.WeakKeyDictionary[Tile, Window] = weakref.WeakKeyDictionary()
        self.reset()

    def reset(self) -> None:
        self._watch = SensorWatch(self._expected)
        self._sensors.publish(sensors_message(Header('', 0), []))

    def problem(self) -> str:
        name, heard = self._watch.longest_silent
        silent = heard and self._node.now().nanoseconds - heard > 1e9 * SILENCE
        return (
            f'the sensor {name!r} is silent, which stops the robot'
            if silent and len(self._watch.sights) > 1
            else ''
        )

    def show(
        self, header: Header, scene: SceneModel, frame: Frame, sensor: str, shape: tuple[int, int]
    ) -> None:
        """Publish after a cloud of this `shape` was learned. `sensor` is its name in the scene."""
        watch, key = self._watch, (sensor.partition(' (')[0], frame.frame_id)
        watch.hear(*key, frame.nanoseconds, frame.received_ns or 0)
        if sensor in scene.sensor_positions:
            origin, returns = np.zeros(3) if frame.origin is None else frame.origin, None
            if watch.wants_returns(*key):
                returns = scene.segments.points[~scene.segments.body] - origin
            pose = make_pose(origin) if frame.pose is None else frame.pose @ make_pose(origin)
            watch.look(*key, pose, returns, shape)
        heard = Header(header.frame_id, watch.longest_silent[1])
        self._sensors.publish(sensors_message(heard, watch.sights))
        if watch.sights and self._nearby.get_subscription_count():
            window = Window.around(np.array([each.origin for each in watch.sights]), NEARBY)
            self._nearby.publish(graph_message(header, self._within(scene.snapshot(), window)))

    def _within(self, snapshot: Snapshot, window: Window) -> SceneGraph:
        """The local graph and the stored tiles that reach into a window."""
        local, *stored = snapshot.tiles
        for tile in stored:
            if tile not in self._windows:
                self._windows[tile] = Window.around(tile.nodes.positions)
        tiles = [tile for tile in stored if window.meets(self._windows[tile])]
        holes = snapshot.holes[window.holds(snapshot.holes)]
        return SceneGraph.of(replace(snapshot, tiles=(local, *tiles), holes=holes))


def sensors_message(header: Header, sights: Sequence[Sight]) -> bytes:
    origins, rays = np.reshape(
        [(each.origin, each.lowest_ray) for each in sights], (-1, 2, 3)
    ).transpose(1, 0, 2)
    all_round = np.array([each.all_round for each in sights], np.uint32)
    return point_cloud(
        header, origins, {'lowest_ray': rays.astype(np.float32), 'all_round': all_round}
    )


def sights_of(cloud: CloudView) -> list[Sight]:
    columns = (
        xyz_of(cloud).astype(float),
        field_of(cloud, 'lowest_ray').astype(float),
        field_of(cloud, 'all_round') > 0,
    )
    return [Sight(*row) for row in zip(*columns, strict=True)]
