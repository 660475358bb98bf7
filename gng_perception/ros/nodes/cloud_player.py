"""`cloud_player`: the built-in scene, a file, a folder or a bag, published as by a sensor."""

from __future__ import annotations

import itertools
import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

from geometry_msgs.msg import TransformStamped
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2

from gng_perception.geometry import quaternion_of
from gng_perception.io import tabletop
from gng_perception.io.frames import Frame, Source
from gng_perception.io.scene_messages import rgb_field
from gng_perception.io.sources import open_source
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.ros.parameters.gng import CloudPlayerParameters
from gng_perception.ros.runtime.node import ConfiguredNode, run

# Seconds. A longer pause in a recording is a fault of its stamps, not something to replay.
MAX_PAUSE = 5.0


class CloudPlayer(ConfiguredNode[CloudPlayerParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('cloud_player', CloudPlayerParameters(), **options)
        self._broadcaster = self._make_broadcaster() if self.settings.target_frame else None
        frames = self._frames()
        first = next(frames)  # so that an unreadable source ends the node at once
        self._publisher = self.create_publisher(PointCloud2, 'points', 2)
        self._remaining: Iterator[Frame] = frames
        self._next: list[Frame] = [first]  # read, and not yet published
        self._closed = threading.Event()
        self.while_active(self._resume, self._pause)

    def _resume(self) -> None:
        self._closed.clear()
        frames = itertools.chain(self._next, self._remaining)
        self._thread = threading.Thread(target=self._play, args=[frames])
        self._thread.start()

    def _pause(self) -> None:
        self._closed.set()
        self._thread.join()

    def _frames(self) -> Iterator[Frame]:
        settings = self.settings
        source: Iterable[Frame]
        if settings.source:
            source = open_source(
                settings.source,
                topic=settings.topic,
                target_frame=settings.target_frame,
                frame_id=settings.frame_id,
                rate=settings.rate,
            )
            source = list(source) if len(source) == 1 else source
        else:
            source = tabletop.film(settings.rate, settings.frame_id)
        yield from source
        for line in source.skipped_lines() if isinstance(source, Source) else ():
            self.get_logger().warning(line)
        while self.settings.loop:
            yield from source

    def _play(self, frames: Iterator[Frame]) -> None:
        due, last_stamp = time.monotonic(), float('nan')
        try:
            for frame in frames:
                pause, last_stamp = frame.stamp - last_stamp, frame.stamp
                pause = pause if 0 < pause < MAX_PAUSE else 1 / self.settings.rate
                due = max(due + pause, time.monotonic())
                if self._closed.wait(due - time.monotonic()):
                    self._next = [frame]
                    return
                self._publish(frame.centred_on_sensor())  # a PointCloud2 has no viewpoint
            self.get_logger().info('the source has ended')
        except (ValueError, OSError) as error:
            self.get_logger().error(str(error))
        os.kill(os.getpid(), signal.SIGINT)

    def _publish(self, frame: Frame) -> None:
        now = self.now()
        if self._broadcaster and frame.pose is not None:
            self._broadcaster.sendTransform(self._transform(frame, now))
        header = Header(frame.frame_id, now.nanoseconds)
        self._publisher.publish(point_cloud(header, frame.points, rgb_field(frame.colours)))

    def _transform(self, frame: Frame, now: Time) -> TransformStamped:
        assert frame.pose is not None
        message = TransformStamped(child_frame_id=frame.frame_id)
        message.header.frame_id, message.header.stamp = self.settings.target_frame, now.to_msg()
        t, q = message.transform.translation, message.transform.rotation
        t.x, t.y, t.z = frame.pose[:3, 3].tolist()
        q.x, q.y, q.z, q.w = quaternion_of(frame.pose).tolist()
        return message

    def _make_broadcaster(self) -> Any:
        try:
            from tf2_ros import TransformBroadcaster
        except ImportError:
            raise ValueError('target_frame needs tf2_ros, which is not installed') from None
        return TransformBroadcaster(self)


def main() -> None:
    run(CloudPlayer)
