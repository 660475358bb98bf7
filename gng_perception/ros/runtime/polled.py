"""Subscriptions whose messages wait in DDS until they are asked for."""

from __future__ import annotations

from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup


class Polled(ReentrantCallbackGroup):
    """A callback group that the executor never runs, since waking it per message is expensive."""

    def can_execute(self, entity: Any) -> bool:
        return False
