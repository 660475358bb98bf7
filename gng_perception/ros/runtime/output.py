"""A publisher that spends next to nothing on messages while it has no subscribers."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# The share of the time that goes into keeping a latched message fresh while nobody listens.
IDLE_DUTY = 0.01
# Seconds between calls of `republish`.
POLL_PERIOD = 0.25


class Output:
    def __init__(
        self, node: Node, kind: type, topic: str, build: Callable[[], Any], latched: bool = False
    ) -> None:
        """`build` returns a message, or its serialised bytes."""
        self._publisher = node.create_publisher(kind, topic, LATCHED if latched else 2)
        self._build, self._latched = build, latched
        self._lock = threading.RLock()
        self._subscribers = 0
        self._started = self._stale = False
        self._due = 0.0

    @property
    def is_heard(self) -> bool:
        return self._subscribers > 0

    def publish(self) -> None:
        with self._lock:
            self._subscribers = self._publisher.get_subscription_count()
            self._started = self._stale = True
            if self._subscribers or (self._latched and time.monotonic() >= self._due):
                started = time.thread_time()
                self._publisher.publish(self._build())
                self._due = time.monotonic() + (time.thread_time() - started) / IDLE_DUTY
                self._stale = False

    def republish(self) -> None:
        """Publish a postponed message, or repeat the last for a new (volatile) subscriber."""
        with self._lock:
            count = self._publisher.get_subscription_count()
            self._subscribers = min(self._subscribers, count)
            if self._stale or (self._started and count > self._subscribers):
                self.publish()
