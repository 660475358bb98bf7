"""What `gng teach` asks of the running nodes."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.exceptions import InvalidNamespaceException, InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from gng_perception.formats.point_layout import field_of, xyz_of

DISCOVERY = 3.0  # seconds after which a node that has not shown itself is taken to be absent


class RunningNodes:
    """`gng_node` and `shape_recall_node` in one namespace."""

    def __init__(self, context: Any, namespace: str, timeout: float) -> None:
        name = f'gng_teach_{os.getpid()}'
        self.node = rclpy.create_node(name, namespace=namespace, context=context)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._timeout = timeout

    def segments(self, topic: str) -> tuple[np.ndarray, np.ndarray]:
        """The points and labels of the next cloud."""
        clouds: list[PointCloud2] = []
        # One of these suits any publisher, and the reliable one gets large clouds through.
        for qos in (qos_profile_sensor_data, 1):
            name = self.node.create_subscription(PointCloud2, topic, clouds.append, qos).topic_name
        if not self._wait(lambda: clouds, self._timeout):
            others = [
                t for t, _ in self.node.get_topic_names_and_types() if t.endswith('/segments')
            ]
            hint = ''.join(f'; there is also {other}' for other in others if other != name)
            raise ValueError(
                f'nothing came on {name} in {self._timeout:g} s: start gng_node and its sensor, '
                f'or give a cloud file{hint}'
            )
        return xyz_of(clouds[0]), field_of(clouds[0], 'label')

    def template_folder(self) -> Path | None:
        """The recall node's, if it is running and does not use the default one."""
        request = GetParameters.Request(names=['templates'])
        response = self._call(GetParameters, 'shape_recall/get_parameters', request)
        if not (response and (folder := response.values[0].string_value)):
            return None
        if not Path(folder).expanduser().is_absolute():
            raise ValueError(
                f"the recall node's templates are in {folder}, relative to wherever it was "
                'started; give that folder with --templates'
            )
        return Path(folder)

    def reload(self) -> str:
        """Have the recall node read its folder; what it says, or nothing if it is not running."""
        response = self._call(Trigger, 'shape_recall/reload', Trigger.Request())
        return response.message if response else ''

    def _call(self, kind: type, service: str, request: Any) -> Any:
        client = self.node.create_client(kind, service)
        if not self._wait(client.service_is_ready, DISCOVERY):
            return None
        # A first request can be answered before the reply's way back has been discovered.
        for patience in (1.0, self._timeout):
            future = client.call_async(request)
            if self._wait(future.done, patience):
                return future.result()
        raise ValueError(f'{service} did not answer in {self._timeout:g} s')

    def _wait(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=0.05)
        return bool(condition())


@contextmanager
def running_nodes(namespace: str, timeout: float) -> Iterator[RunningNodes]:
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    try:
        nodes = RunningNodes(context, namespace, timeout)
        try:
            yield nodes
        finally:
            nodes.node.destroy_node()
    except (InvalidNamespaceException, InvalidTopicNameException) as error:
        raise ValueError(str(error)) from None
    finally:
        rclpy.shutdown(context=context)
