"""A lifecycle node whose subscriptions, timers and threads run only while it is active."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidHandle
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.time import Time
from rclpy.time_source import CLOCK_TOPIC

from gng_perception.ros.runtime.polled import Polled


class ManagedNode(LifecycleNode):
    _simulated_time: Any = None  # the /clock subscription, which rclpy's constructor may create

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.active = False
        self._activities: list[tuple[Callable[[], object], Callable[[], object]]] = []
        self._periodic: dict[tuple[float, bool], list[Callable[[], object]]] = {}
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        service = next(each for each in self.services if each.srv_type is ChangeState)
        service.callback = partial(self._change_state, service.callback)

    def configure(self) -> None:
        """Called on the way from unconfigured to inactive."""

    def cleanup(self) -> None:
        """Called from inactive to unconfigured, to forget what the node has received."""

    def create_subscription(self, kind: type, topic: str, *arguments: Any, **options: Any) -> Any:
        """Create a subscription. /clock may come at 1 kHz, so it is polled, and only by `now`."""
        if topic != CLOCK_TOPIC:
            return super().create_subscription(kind, topic, *arguments, **options)
        options['callback_group'] = Polled()
        self._simulated_time = super().create_subscription(kind, topic, *arguments, **options)
        return self._simulated_time

    def now(self) -> Time:
        """Return ROS time. Use this and not `get_clock`, since it polls /clock first."""
        if subscription := self._simulated_time:
            with suppress(InvalidHandle), subscription.handle:  # use_sim_time may have been unset
                if taken := subscription.handle.take_message(subscription.msg_type, False):
                    subscription.callback(taken[0])
        return self.get_clock().now()

    def while_active(self, start: Callable[[], object], stop: Callable[[], object]) -> None:
        """Call these on each activation and deactivation. The last to start stops first."""
        self._activities.append((start, stop))
        if self.active:
            start()

    def every(self, seconds: float, callback: Callable[[], object], always: bool = False) -> None:
        """Add a timer on the steady clock, which also runs while simulated time is paused.

        It runs only while the node is active, unless `always` is set.
        """
        # Callbacks share a timer, since each wake-up of rclpy's executor costs more than most do.
        if callbacks := self._periodic.get((seconds, always)):
            callbacks.append(callback)
            return
        self._periodic[seconds, always] = shared = [callback]
        timer = self.create_timer(
            seconds, lambda: [each() for each in shared], clock=self._steady_clock
        )
        if not always:
            timer.cancel()
            self.while_active(timer.reset, timer.cancel)

    def subscribe(
        self, kind: type, topic: str, callback: Callable[[Any], object], qos: Any, raw: bool = False
    ) -> None:
        """A subscription that exists only while the node is active."""
        made = []
        self.while_active(
            lambda: made.append(self.create_subscription(kind, topic, callback, qos, raw=raw)),
            lambda: self.destroy_subscription(made.pop()),
        )

    def stop_activities(self) -> None:
        if self.active:
            self.active = False
            for _, stop in reversed(self._activities):
                stop()

    def _start_activities(self) -> None:
        with ExitStack() as started:  # stops the started ones if a later one fails
            for start, stop in self._activities:
                start()
                started.callback(stop)
            started.pop_all()
        self.active = True

    def on_configure(self, _: LifecycleState) -> TransitionCallbackReturn:
        return self._step(self.configure)

    def on_activate(self, _: LifecycleState) -> TransitionCallbackReturn:
        return self._step(self._start_activities)

    def on_deactivate(self, _: LifecycleState) -> TransitionCallbackReturn:
        return self._step(self.stop_activities)

    def on_cleanup(self, _: LifecycleState) -> TransitionCallbackReturn:
        return self._step(self.cleanup)

    def on_shutdown(self, _: LifecycleState) -> TransitionCallbackReturn:
        return self._step(self.stop_activities)

    def _step(self, action: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            action()
        except Exception as error:  # rclpy would swallow it without logging
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def _change_state(
        self, change: Callable[..., Any], request: Any, response: ChangeState.Response
    ) -> ChangeState.Response:
        """Refuse an invalid transition id, on which rclpy would otherwise end the process."""
        try:
            return change(request, response)
        except rclpy_implementation.RCLError:
            self.get_logger().error(
                f'transition {request.transition.id} is not possible in this state; '
                'a lifecycle manager needs autostart: false'
            )
            return ChangeState.Response(success=False)
