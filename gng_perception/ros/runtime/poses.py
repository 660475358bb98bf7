"""The poses of frames at the time of a cloud, from tf2."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rclpy.time import Time

from gng_perception.geometry import make_pose
from gng_perception.messages.cdr import Header
from gng_perception.messages.tf_log import TfLog
from gng_perception.ros.runtime.lifecycle import ManagedNode
from gng_perception.ros.runtime.polled import Polled

# Nanoseconds. Two sensors on one topic step back by less than this; a loop or a reset, by more.
JUMP = 250_000_000
# Transforms this many ns ahead of a cloud are from before a time jump, or from another clock.
STALE = 5_000_000_000
# A link whose transforms are this far behind a cloud has stopped, and is not waited for.
STOPPED = 1_000_000_000
# DDS queues QUEUE /tf messages. They are fetched for each lookup and every FETCH_PERIOD seconds.
QUEUE, FETCH_PERIOD = 400, 0.1
RETRY_PERIOD = 0.003
STATIC_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class PoseLookup:
    """A tf2 buffer that is given only the /tf messages that its lookups need."""

    def __init__(self, node: ManagedNode, on_demand: bool = False) -> None:
        """With `on_demand`, /tf is read only while `listen` is on; /tf_static always is."""
        try:
            import tf2_ros
            from tf2_msgs.msg import TFMessage
        except ImportError:
            raise ValueError('looking up a frame needs tf2_ros, which is not installed') from None
        self._node, self._kind, self._failure = node, TFMessage, tf2_ros.TransformException
        self._buffer, self._log = tf2_ros.Buffer(), TfLog()
        self._static: dict[str, Any] = {}  # by child frame
        self._last_stamps: dict[tuple[str, str], int] = {}  # by frame and stream
        self._lock = threading.Lock()  # for all but lookups
        self._subscription: Any = None
        self._on_demand = on_demand
        node.subscribe(TFMessage, '/tf_static', self._set_static, STATIC_QOS)
        self.frames: frozenset[str] = frozenset()  # all that a transform has named so far
        node.while_active(lambda: self.listen(not on_demand), lambda: self.listen(False))

    def listen(self, wanted: bool) -> None:
        """Start or stop reading /tf. With `on_demand`, call this several times a second."""
        if wanted != bool(self._subscription):
            (self._start if wanted else self._stop)()
        self._fetch()

    def pose(
        self, target_frame: str, header: Header, timeout: float, stream: str = ''
    ) -> np.ndarray:
        """The 4×4 from the header's frame to the target. A stamp of zero means the latest.

        Stamps that step back mean that the clock was reset. Messages that come later than others
        in the same frame, as a detector's do, must therefore name a `stream` of their own.
        """
        self._notice_jump(header, stream)
        frames = target_frame, header.frame_id
        # tf2's own wait runs on ROS time, which a simulator may have paused.
        deadline = time.monotonic() + timeout
        while True:
            self._fetch()
            try:
                return matrix_of(self._lookup(frames, header.nanoseconds))
            except self._failure as error:
                if time.monotonic() >= deadline:
                    cause = self._clear_if_ahead(frames, header.nanoseconds) or error
                    raise ValueError(
                        f'no transform from {header.frame_id!r} to {target_frame!r}: {cause}'
                    ) from None
            time.sleep(RETRY_PERIOD)

    def link_poses(
        self, links: Iterable[str], header: Header, timeout: float, stream: str = ''
    ) -> tuple[dict[str, np.ndarray], list[str]]:
        """Return the links' poses in the header's frame, and the links that used their latest pose.

        The latest stands in for a missing pose at the stamp. A link with none is left out.
        """
        self._notice_jump(header, stream)
        deadline, stamp = time.monotonic() + timeout, header.nanoseconds
        found, late = {}, list(links)
        while True:
            self._fetch()
            waiting, late = late, []
            for link in waiting:
                try:
                    found[link] = self._lookup((header.frame_id, link), stamp)
                except self._failure:
                    with suppress(self._failure):
                        found[link] = self._lookup((header.frame_id, link), 0)
                        late.append(link)
            coming = any(0 < stamp - _nanoseconds(found[link]) < STOPPED for link in late)
            if not coming or time.monotonic() >= deadline:
                return {link: matrix_of(each) for link, each in found.items()}, late
            time.sleep(RETRY_PERIOD)

    def is_static(self, first: str, second: str) -> bool:
        """Whether static transforms alone join two frames."""
        roots = []
        for frame in first, second:
            for _ in range(len(self._static)):  # bounded, in case the tree has a loop
                frame = self._static[frame].header.frame_id if frame in self._static else frame
            roots.append(frame)
        return roots[0] == roots[1]

    def clear(self) -> None:
        # From tf2 0.45, clear() drops the static transforms too, and they are sent only once.
        with self._lock:
            self._buffer.clear()
            for transform in self._static.values():
                self._buffer.set_transform_static(transform, 'tf_static')
            self._log, self._last_stamps = TfLog(), {}

    def _start(self) -> None:
        self._subscription = self._node.create_subscription(
            self._kind, '/tf', lambda _: None, QUEUE, callback_group=Polled(), raw=True
        )
        if not self._on_demand:
            threading.Thread(target=self._drain, args=[self._subscription], daemon=True).start()

    def _drain(self, subscription: Any) -> None:
        """Fetch while this subscription lasts. On a timer, the executor would take 1% of a core."""
        while self._subscription is subscription:
            self._fetch()
            time.sleep(FETCH_PERIOD)

    def _stop(self) -> None:
        with self._lock:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
        self.clear()

    def _set_static(self, message: Any) -> None:
        with self._lock:
            for transform in message.transforms:
                self._static[transform.child_frame_id] = transform
                self._note_frames(transform)
                self._buffer.set_transform_static(transform, 'tf_static')

    def _fetch(self) -> None:
        with self._lock:
            for _ in range(QUEUE if self._subscription else 0):
                if not (taken := self._subscription.handle.take_message(self._kind, True)):
                    break
                with suppress(ValueError):
                    self._log.add(taken[0])

    def _lookup(self, frames: tuple[str, str], nanoseconds: int) -> Any:
        if not nanoseconds:
            # The latest common time is that of the slowest frame in the chain; the others are
            # interpolated.
            self._read_around(0)
            with suppress(self._failure):  # the lookup below gives a better error
                nanoseconds = self._buffer.get_latest_common_time(*frames).nanoseconds
        self._read_around(nanoseconds)
        return self._buffer.lookup_transform(*frames, Time(nanoseconds=nanoseconds))

    def _read_around(self, nanoseconds: int) -> None:
        with self._lock:
            for message in self._log.take_around(nanoseconds):
                for transform in deserialize_message(message, self._kind).transforms:
                    self._buffer.set_transform(transform, 'tf')
                    self._note_frames(transform)

    def _note_frames(self, transform: Any) -> None:
        if not (names := {transform.header.frame_id, transform.child_frame_id}) <= self.frames:
            self.frames |= names

    def _notice_jump(self, header: Header, stream: str) -> None:
        if header.nanoseconds:
            if header.nanoseconds < self._last_stamps.get((header.frame_id, stream), 0) - JUMP:
                self.clear()  # or the buffer would refuse the new transforms as too old
            self._last_stamps[header.frame_id, stream] = header.nanoseconds

    def _clear_if_ahead(self, frames: tuple[str, str], nanoseconds: int) -> str:
        """Clear the buffer if it is far ahead of a cloud. Return an explanation if so, or ''."""
        try:
            ahead = _nanoseconds(self._lookup(frames, 0)) - nanoseconds
        except self._failure:
            return ''
        if ahead <= STALE:
            return ''
        self.clear()
        return (
            f'the cloud is stamped {ahead / 1e9:.0f} s before the transforms. Does its driver use '
            "the sensor's own clock, or another use_sim_time?"
        )


def _nanoseconds(transform: Any) -> int:
    return transform.header.stamp.sec * 1_000_000_000 + transform.header.stamp.nanosec


def matrix_of(transform: Any) -> np.ndarray:
    shift, turn = transform.transform.translation, transform.transform.rotation
    return make_pose((shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))
