"""Receiving from any publisher, and always working on the newest message."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from gng_perception.ros.node import ConfiguredNode

# Seconds without a message before that is reported. Discovery may take a second by itself.
PATIENCE = 3.0


class LatestSubscription:
    """Hands serialised messages to `handle` on a thread of its own, newest only.

    The executor stays free for transforms, services and counting. `handle` raises ValueError to
    skip a message.
    """

    def __init__(
        self, node: ConfiguredNode, kind: type, topic: str, handle: Callable[[bytes], None]
    ) -> None:
        self._node, self._kind, self._topic, self._handle = node, kind, topic, handle
        self._change = threading.Condition()
        self._newest = self._latest = b''  # waiting for the worker; received last
        self._closed = False
        self._heard = self._reported = time.monotonic()
        self._since_report = 0
        self._seconds: list[float] = []
        self._skipped_because = ''
        self.received = self.processed = self.dropped = self.skipped = 0

        # Best effort connects to every publisher, so it serves until one is known.
        self._policies = ReliabilityPolicy.BEST_EFFORT, DurabilityPolicy.VOLATILE
        self._subscriptions = [self._subscribe()]
        self._switched = 0.0
        node.every(0.1, self._match_publishers)
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify()
        self._worker.join()

    def problem(self) -> str:
        """Why nothing is being processed, if that is so."""
        if time.monotonic() - self._heard < PATIENCE:
            return self._skipped_because
        topic, kind = self._subscriptions[0].topic_name, self._kind.__name__
        publishers = self._node.get_publishers_info_by_topic(topic)
        if any(publisher.topic_type.endswith(f'/{kind}') for publisher in publishers):
            return (
                f'{topic} has a publisher, but nothing has come for {PATIENCE:.0f} s. Is it '
                "paused? If its messages are large, start it with this package's fastdds.xml"
            )
        ours = self._node.get_fully_qualified_name() + '/'
        others = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if any(type_.endswith(f'/{kind}') for type_ in types)
            and not name.startswith(ours)
            and self._node.count_publishers(name)
        ]
        return (
            f'no publisher of {kind} on {topic}; topics of that type: {", ".join(others) or "none"}'
        )

    def figures(self) -> dict[str, str]:
        """Rates and times since this was last asked, and totals since the start."""
        now = time.monotonic()
        rate = (self.received - self._since_report) / (now - self._reported)
        seconds, self._seconds = self._seconds, []
        self._since_report, self._reported = self.received, now
        return {
            'input rate (Hz)': f'{rate:.1f}',
            'processing time (ms)': f'{1000 * sum(seconds) / max(len(seconds), 1):.1f}',
            'processed frames': str(self.processed),
            'dropped frames': str(self.dropped),
            'skipped frames': str(self.skipped),
        }

    def _subscribe(self) -> Any:
        reliability, durability = self._policies
        qos = QoSProfile(depth=2, reliability=reliability, durability=durability)
        return self._node.create_subscription(self._kind, self._topic, self._receive, qos, raw=True)

    def _match_publishers(self) -> None:
        """Ask for as much as all publishers offer: large messages need the retries."""
        # The old subscription stays until the new one has surely connected.
        if len(self._subscriptions) > 1 and time.monotonic() - self._switched > 1:
            self._node.destroy_subscription(self._subscriptions.pop(0))
        publishers = self._node.get_publishers_info_by_topic(self._subscriptions[0].topic_name)
        offers = [publisher.qos_profile for publisher in publishers]
        reliable = offers and all(q.reliability == ReliabilityPolicy.RELIABLE for q in offers)
        latched = reliable and all(q.durability == DurabilityPolicy.TRANSIENT_LOCAL for q in offers)
        policies = (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if policies != self._policies:
            self._policies, self._switched = policies, time.monotonic()
            self._subscriptions.append(self._subscribe())

    def _receive(self, serialised: bytes) -> None:
        if len(self._subscriptions) > 1 and serialised == self._latest:
            return  # it came through both
        self._heard, self._latest = time.monotonic(), serialised
        self.received += 1
        with self._change:
            self.dropped += bool(self._newest)
            self._newest = serialised
            self._change.notify()

    def _work(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._closed or self._newest)
                if self._closed:
                    return
                serialised, self._newest = self._newest, b''
            started = time.perf_counter()
            try:
                self._handle(serialised)
            except Exception as error:  # a robot's node outlives one bad frame, even by our fault
                cause = str(error) if isinstance(error, ValueError) else traceback.format_exc()
                self.skipped += 1
                self._skipped_because = f'skipped a message: {cause}'
                self._node.warn(self._skipped_because)
            else:
                self.processed += 1
                self._skipped_because = ''
                self._seconds = [*self._seconds[-99:], time.perf_counter() - started]
