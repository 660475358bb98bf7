"""What `gng teach` asks of the running nodes."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PointStamped
from rcl_interfaces.srv import GetParameters
from rclpy.exceptions import InvalidNamespaceException, InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from gng_perception.formats.point_layout import colours_of, field_of, xyz_of
from gng_perception.geometry import transform
from gng_perception.ros.runtime.poses import STATIC_QOS, matrix_of
from gng_perception.shapes.recall.cloud import LabelledCloud

DISCOVERY = 3.0  # seconds after which a node that has not shown itself is taken to be absent
CLICKS = 'clicked_point'


class RunningNodes:
    """`gng_node` and `shape_recall_node` in one namespace."""

    def __init__(self, context: Any, namespace: str, topic: str, timeout: float) -> None:
        name = f'gng_teach_{os.getpid()}'
        self.node = rclpy.create_node(name, namespace=namespace, context=context)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._timeout, self._frame_id = timeout, ''
        self._clouds: deque[PointCloud2] = deque(maxlen=1)
        self._clicks: list[PointStamped] = []
        # Subscribe twice: best effort matches any publisher, and reliable gets large clouds
        # through.
        for qos in (qos_profile_sensor_data, 1):
            made = self.node.create_subscription(
                PointCloud2, topic, lambda c: self._clouds.append(c), qos
            )
        self._topic = made.topic_name
        self.node.create_subscription(PointStamped, CLICKS, self._clicks.append, 1)

    def segments(self) -> LabelledCloud:
        """The next cloud."""
        self._clouds.clear()
        if not self._wait(lambda: self._clouds, self._timeout):
            others = [
                t for t, _ in self.node.get_topic_names_and_types() if t.endswith('/segments')
            ]
            hint = ''.join(f'; there is also {other}' for other in others if other != self._topic)
            raise ValueError(
                f'nothing came on {self._topic} in {self._timeout:g} s: start gng_node and its '
                f'sensor, or give a cloud file{hint}'
            )
        cloud = self._clouds[0]
        self._frame_id = cloud.header.frame_id
        return LabelledCloud(xyz_of(cloud), field_of(cloud, 'label'), None, colours_of(cloud))

    def has_rviz(self) -> bool:
        return self._wait(lambda: self.node.count_publishers(CLICKS), DISCOVERY)

    def click(self, typed: Callable[[], object] | None) -> tuple[LabelledCloud, np.ndarray] | None:
        """Return a new cloud and the next clicked point in its frame, or None without a click.

        The wait ends when `typed` returns true or, if there is no keyboard, at the timeout.
        """
        self._clicks.clear()
        self._wait(lambda: self._clicks or (typed and typed()), inf if typed else self._timeout)
        if not self._clicks:
            return None
        cloud, clicked = self.segments(), self._clicks[-1]
        point = np.array([clicked.point.x, clicked.point.y, clicked.point.z])
        return cloud, transform(self._pose(clicked.header.frame_id), point)

    def _pose(self, frame_id: str) -> np.ndarray:
        """Return the pose of `frame_id` in the last cloud's frame."""
        if frame_id == self._frame_id:
            return np.eye(4)
        from tf2_msgs.msg import TFMessage
        from tf2_ros import Buffer

        def store(setter: Callable[[Any, str], None], message: TFMessage) -> None:
            for each in message.transforms:
                setter(each, 'tf')

        buffer, frames = Buffer(), (self._frame_id, frame_id, Time())
        moving, fixed = (
            partial(store, f) for f in (buffer.set_transform, buffer.set_transform_static)
        )
        # A namespace may have transforms of its own, as a simulation's has.
        prefix = (
            ''
            if self.node.count_publishers('tf_static') + self.node.count_publishers('tf')
            else '/'
        )
        self.node.create_subscription(TFMessage, f'{prefix}tf', moving, 100)
        self.node.create_subscription(TFMessage, f'{prefix}tf_static', fixed, STATIC_QOS)
        if not self._wait(lambda: buffer.can_transform(*frames), self._timeout):
            raise ValueError(f'no transform from the click in {frame_id!r} to {self._frame_id!r}')
        return matrix_of(buffer.lookup_transform(*frames))

    def template_folder(self) -> Path | None:
        """Return the recall node's template folder; None if it is absent or uses the default."""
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
        """Ask the recall node to reload its templates. Return its reply, or '' if it is absent."""
        response = self._call(Trigger, 'shape_recall/reload', Trigger.Request())
        return response.message if response else ''

    def _call(self, kind: type, service: str, request: Any) -> Any:
        client = self.node.create_client(kind, service)
        if not self._wait(client.service_is_ready, DISCOVERY):
            return None
        # Try twice: the first reply is lost if DDS has not yet discovered this client.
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
def running_nodes(namespace: str, topic: str, timeout: float) -> Iterator[RunningNodes]:
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    try:
        nodes = RunningNodes(context, namespace, topic, timeout)
        try:
            yield nodes
        finally:
            nodes.node.destroy_node()
    except (InvalidNamespaceException, InvalidTopicNameException) as error:
        raise ValueError(str(error)) from None
    finally:
        rclpy.shutdown(context=context)
