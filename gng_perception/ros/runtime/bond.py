"""The heartbeat by which Nav2's lifecycle manager knows that a node is alive."""

from __future__ import annotations

import uuid

from gng_perception.ros.runtime.lifecycle import ManagedNode

# Seconds, as Nav2's own nodes have them.
PERIOD, TIMEOUT = 0.1, 4.0


def keep_bond(node: ManagedNode) -> None:
    """Beat while the node is active. Without the package `bond`, no manager asks for that.

    `bondpy` would also listen, which takes Python a message from every other node at each beat.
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
