"""The heartbeat by which Nav2's lifecycle manager knows that a node is alive."""

from __future__ import annotations

import uuid

from gng_perception.ros.runtime.lifecycle import ManagedNode

# Seconds, as Nav2's own nodes have them.
PERIOD, TIMEOUT = 0.1, 4.0


def keep_bond(node: ManagedNode) -> None:
    """Publish a heartbeat while the node is active, if the package `bond` is installed.

    `bondpy` would also subscribe, and so handle every other node's heartbeats in Python.
    """
    try:
        from bond.msg import Status
    except ImportError:
        return
    publisher = node.create_publisher(Status, 'bond', 5)
    status = Status(
        id=node.get_name(), active=True, heartbeat_period=PERIOD, heartbeat_timeout=TIMEOUT
    )
    node.while_active(lambda: setattr(status, 'instance_id', str(uuid.uuid4())), lambda: None)
    node.every(PERIOD, lambda: publisher.publish(status))
