"""A publisher whose messages are built only while it has subscribers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node


class Output:
    def __init__(self, node: Node, kind: type, topic: str, build: Callable[[], Any]) -> None:
        """`build` returns a message, or its serialised bytes."""
        self._publisher = node.create_publisher(kind, topic, 2)
        self._build = build
        self._subscribers = 0

    def publish(self) -> None:
        self._subscribers = self._publisher.get_subscription_count()
        if self._subscribers:
            self._publisher.publish(self._build())

    def republish(self) -> None:
        """Publish again if a subscriber has joined since the last message."""
        self._subscribers = min(self._subscribers, self._publisher.get_subscription_count())
        if self._publisher.get_subscription_count() > self._subscribers:
            self.publish()
