"""Subscriptions whose messages wait in DDS until they are asked for."""

from __future__ import annotations

from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup


class Polled(ReentrantCallbackGroup):
    """The executor leaves this group alone. Waking it for each message costs more than the rest."""

    def can_execute(self, entity: Any) -> bool:
        return False
