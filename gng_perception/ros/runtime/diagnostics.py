"""A node's health and statistics, on /diagnostics and in the log."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from gng_perception.ros.runtime.node import ConfiguredNode
from gng_perception.ros.runtime.subscription import LatestSubscription


def publish_diagnostics(
    node: ConfiguredNode,
    main_input: Callable[[], LatestSubscription],
    figures: Callable[[], Mapping[str, object]],
    problems: Callable[[], Sequence[str]] = tuple,
) -> None:
    """Publish the main input's and the node's figures once a second from now on.

    Each problem, the input's or the node's, is logged and raises the level to WARN.
    """
    publisher = node.create_publisher(DiagnosticArray, '/diagnostics', 10)

    def report() -> None:
        subscription = main_input()
        texts = list(filter(None, [subscription.problem(), *problems()] if node.active else []))
        for text in texts:
            node.warn(text)
        values = {**subscription.figures(), **figures()}
        state = 'running' if subscription.received else 'starting'
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if texts else DiagnosticStatus.OK,
            name=node.get_fully_qualified_name(),
            message='; '.join(texts) or (state if node.active else 'not active'),
            hardware_id='none',
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = node.now().to_msg()
        publisher.publish(message)

    node.every(1.0, report, always=True)
