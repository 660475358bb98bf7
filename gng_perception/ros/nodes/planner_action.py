"""Nav2's ComputePathToPose action. Importing it needs nav2_msgs."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from nav2_msgs.action import ComputePathToPose
from nav_msgs.msg import Path
from rclpy.action import ActionServer, CancelResponse
from rclpy.duration import Duration

from gng_perception.navigation.ends import Failure
from gng_perception.ros.runtime.node import ConfiguredNode

# Seconds for which a result is kept. Every status message lists all goals that have one.
RESULT_TIME = 5


class PlannerAction:
    """Plans on a thread of its own, so that goals are accepted and cancelled at once."""

    def __init__(self, node: ConfiguredNode, name: str, plan: Callable[[Any], Path]) -> None:
        self._node, self._plan, self._worker = node, plan, ThreadPoolExecutor(1)
        self._pending: list[tuple[Any, Future[Any]]] = []
        self._wake = node.create_guard_condition(self._answer)
        node.while_active(lambda: None, lambda: self._worker.submit(int).result())
        ActionServer(
            node,
            ComputePathToPose,
            name,
            execute_callback=self._finish,
            handle_accepted_callback=self._accept,
            cancel_callback=self._cancel,
            result_timeout=RESULT_TIME,
        )

    def _accept(self, goal: Any) -> None:
        self._pending.append((goal, future := self._worker.submit(self._compute, goal.request)))
        future.add_done_callback(lambda _: self._wake.trigger())

    def _cancel(self, _: Any) -> CancelResponse:
        self._wake.trigger()
        return CancelResponse.ACCEPT

    def _answer(self) -> None:
        for goal, future in list(self._pending):
            if goal.is_cancel_requested or future.done():
                self._pending.remove((goal, future))
                future.cancel()
                goal.execute(lambda handle, future=future: self._finish(handle, future))

    def _finish(self, goal: Any, future: Any = None) -> Any:
        if goal.is_cancel_requested:
            goal.canceled()
            return ComputePathToPose.Result()
        result = future.result()
        goal.succeed() if result.path.poses else goal.abort()
        return result

    def _compute(self, request: Any) -> Any:
        result, started = ComputePathToPose.Result(), time.monotonic()
        try:
            result.path = self._plan(request)
        except ValueError as error:
            self._node.warn(f'no route: {error}')
            code = int(getattr(error, 'failure', Failure.UNKNOWN))
            for field, value in ('error_code', code), ('error_msg', str(error)):
                if hasattr(result, field):  # Humble has neither
                    setattr(result, field, value)
        result.planning_time = Duration(seconds=time.monotonic() - started).to_msg()
        return result
