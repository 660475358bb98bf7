"""The sensor's pose at the time of a cloud, from tf2."""

from __future__ import annotations

import threading
import time
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time

from gng_perception.geometry import make_pose
from gng_perception.io.cdr import Header

# Nanoseconds. Two sensors on one topic step back by less than this; a loop or a reset, by more.
JUMP = 250_000_000
# Transforms this far ahead of a cloud are from before such a jump, or from another clock.
STALE = 5_000_000_000


class PoseLookup:
    """To be called off the executor's thread, which must go on receiving transforms."""

    def __init__(self, node: Node) -> None:
        try:
            import tf2_ros
        except ImportError:
            raise ValueError(
                'target_frame or sensor_frame needs tf2_ros, which is not installed'
            ) from None
        self._failure = tf2_ros.TransformException
        self._buffer = tf2_ros.Buffer()
        self._static: dict[str, tuple[Any, str]] = {}  # by child frame
        self._static_lock = threading.Lock()
        self._last_stamps: dict[str, int] = {}  # by sensor frame, as each has its own latency
        self._listener = tf2_ros.TransformListener(self, node)

    def set_transform(self, transform: Any, authority: str) -> None:
        """Called by the listener."""
        self._buffer.set_transform(transform, authority)

    def set_transform_static(self, transform: Any, authority: str) -> None:
        """Called by the listener."""
        with self._static_lock:
            self._static[transform.child_frame_id] = transform, authority
            self._buffer.set_transform_static(transform, authority)

    def pose(self, target_frame: str, header: Header, timeout: float) -> np.ndarray:
        """The 4×4 from the header's frame to the target. A stamp of zero means the latest."""
        if header.nanoseconds:
            if header.nanoseconds < self._last_stamps.get(header.frame_id, 0) - JUMP:
                self.clear()  # or the buffer would refuse the new transforms as too old
            self._last_stamps[header.frame_id] = header.nanoseconds
        frames = target_frame, header.frame_id

        # tf2's own wait runs on ROS time, which a simulator may have paused.
        deadline = time.monotonic() + timeout
        while True:
            try:
                found = self._buffer.lookup_transform(*frames, Time(nanoseconds=header.nanoseconds))
                break
            except self._failure as error:
                if time.monotonic() >= deadline:
                    cause = self._clear_if_ahead(frames, header.nanoseconds) or error
                    raise ValueError(
                        f'no transform from {header.frame_id!r} to {target_frame!r}: {cause}'
                    ) from None
                time.sleep(0.003)
        shift, turn = found.transform.translation, found.transform.rotation
        return make_pose((shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))

    def _clear_if_ahead(self, frames: tuple[str, str], nanoseconds: int) -> str:
        """Drop transforms that are far ahead of a cloud, and say so."""
        if not self._buffer.can_transform(*frames, Time()):
            return ''
        latest = self._buffer.lookup_transform(*frames, Time()).header.stamp
        ahead = Time.from_msg(latest).nanoseconds - nanoseconds
        if ahead <= STALE:
            return ''
        self.clear()
        return (
            f'the cloud is stamped {ahead / 1e9:.0f} s before the transforms. Does its driver use '
            "the sensor's own clock, or another use_sim_time?"
        )

    def clear(self) -> None:
        # From tf2 0.45, clear() drops the static transforms too, and they are sent only once.
        with self._static_lock:
            self._buffer.clear()
            for transform, authority in self._static.values():
                self._buffer.set_transform_static(transform, authority)
        self._last_stamps.clear()
