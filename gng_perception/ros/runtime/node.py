"""What all nodes share: parameters that come from a dataclass, and a clean start and exit."""

from __future__ import annotations

import math
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import rclpy
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from gng_perception.io.parameter_file import applies_to, belongs_to_rclpy, read_sections
from gng_perception.parameters import Spec, unknown_parameter
from gng_perception.ros.parameters.lifecycle import LifecycleParameters
from gng_perception.ros.runtime.bond import keep_bond
from gng_perception.ros.runtime.lifecycle import ManagedNode

P = TypeVar('P', bound=LifecycleParameters)

# Seconds before the same warning is logged again.
WARNING_PERIOD = 30.0
# A count or a stamp in a warning, as opposed to a digit in a name such as /camera/2 or 'lidar-2'.
_NUMBER = re.compile(r'(?<![^\s(\[])-?\d[\d.,]*(e[-+]?\d+)?')
_MIXED_LIST = '\nROS needs one type in a list, and .inf is a float: write [-.inf, -.inf, 0.0].'


class ConfiguredNode(ManagedNode, Generic[P]):
    """A node whose `settings` are a frozen dataclass, which is replaced when a parameter is set."""

    def __init__(self, name: str, defaults: P, **options: Any) -> None:
        super().__init__(name, **options)
        self._warned: dict[str, float] = {}
        self._warned_lock = threading.Lock()
        # ROS gives an empty list no type, and so no value.
        given: dict[str, Any] = {
            k: [] if p.value is None else p.value for k, p in self._parameter_overrides.items()
        }
        specs = defaults.declared(given)
        # Check the overrides directly: declaring them all, the public way, fails on an empty list.
        for key in given:
            if key not in specs and not belongs_to_rclpy(key):
                self.get_logger().warning(unknown_parameter(key, specs))

        self.settings: P = defaults.changed({k: v for k, v in given.items() if k in specs})
        for key, spec in specs.items():
            value = self.settings.value(key)
            value = (list(value) or ['']) if isinstance(value, tuple) else value
            self.declare_parameter(key, value, _descriptor(spec), ignore_override=True)
        self.add_on_set_parameters_callback(self._on_set_parameters)
        if not self.settings.autostart:
            keep_bond(self)

    def apply(self, settings: P) -> None:
        """Called before `settings` is replaced. Raising ValueError or OSError refuses them."""

    def close(self) -> None:
        """Called before the node is destroyed, to stop the threads that outlast a deactivation."""

    def start(self) -> None:
        """Become active, unless that is left to a lifecycle manager."""
        if not self.settings.autostart:
            self.get_logger().info('waiting for a lifecycle manager, since autostart is false')
            return
        for transition in self.trigger_configure, self.trigger_activate:
            if transition() != TransitionCallbackReturn.SUCCESS:
                raise RuntimeError('the node could not start')

    def offer(self, service: str, action: Callable[[], str]) -> None:
        """A Trigger service that answers with the action's text, or with why it failed."""

        def respond(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message, response.success = action(), True
                self.get_logger().info(response.message)
            except (ValueError, OSError) as error:
                response.message = str(error)
                self.get_logger().error(response.message)
            return response

        self.create_service(Trigger, service, respond)

    def warn(self, text: str) -> None:
        """Log a warning, unless it was logged recently with at most its numbers different."""
        key, now = _NUMBER.sub('#', text), time.monotonic()
        with self._warned_lock:
            self._warned = {k: due for k, due in self._warned.items() if due > now}
            if key not in self._warned:
                self._warned[key] = now + WARNING_PERIOD
                self.get_logger().warning(text)

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            values = {p.name: p.value for p in parameters if not belongs_to_rclpy(p.name)}
            settings = self.settings.changed(values)
            self.apply(settings)
        except (ValueError, OSError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)


def run(node_class: Callable[[], ConfiguredNode]) -> None:
    """Spin a node until it is interrupted. A bad configuration ends it with one line."""
    # Freeing a large block makes glibc keep blocks of up to that size. Otherwise it gives each
    # cloud's memory back to the kernel, and faulting that in again costs a tenth of a core.
    bytes(30 << 20)
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda caught, _: signals.append(caught))
    try:
        # rclpy's own handlers would pull the context from under a thread that is publishing.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = node_class()
        node.start()
    except (ValueError, OSError, RuntimeError, InvalidTopicNameException) as error:
        hint = _MIXED_LIST if 'Sequence should be of same type' in str(error) else ''
        sys.exit(f'{sys.argv[0].rpartition("/")[2]}: {error}{hint}')
    _check_parameter_files(node)

    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not signals:
            executor.spin_once(timeout_sec=0.5)
    finally:
        for number in signal.SIGINT, signal.SIGTERM:  # ros2 launch passes on a second one
            signal.signal(number, signal.SIG_IGN)
        node.stop_activities()
        node.close()
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()


def _check_parameter_files(node: Node) -> None:
    """Warn of a section under the executable's name or another namespace, which ROS ignores."""
    name, full_name = node.get_name(), node.get_fully_qualified_name()
    for flag, path in zip(sys.argv, sys.argv[1:], strict=False):
        try:
            sections = read_sections(path) if flag == '--params-file' else {}
        except (ValueError, OSError):  # ROS has accepted it, and that is what counts
            continue
        meant = [s for s in sections if s.rpartition('/')[2].lower() in (name, f'{name}_node')]
        if meant and not any(applies_to(section, full_name) for section in meant):
            node.get_logger().warning(
                f'{path} has values for /{meant[0].lstrip("/")}, but this node is {full_name}: '
                f'put them under "/**/{name}:"'
            )


def _descriptor(spec: Spec) -> ParameterDescriptor:
    # Dynamic typing lets 50 through for 50.0; `Spec.check` is what guards the type.
    descriptor = ParameterDescriptor(
        description=spec.summary,
        additional_constraints=spec.allowed,
        read_only=spec.read_only,
        dynamic_typing=True,
    )
    if math.isfinite(spec.low) and math.isfinite(spec.high) and not spec.zero_is_automatic:
        if isinstance(spec.default, int):
            bounds = IntegerRange(from_value=int(spec.low), to_value=int(spec.high))
            descriptor.integer_range = [bounds]
        else:
            bounds = FloatingPointRange(from_value=float(spec.low), to_value=float(spec.high))
            descriptor.floating_point_range = [bounds]
    return descriptor
