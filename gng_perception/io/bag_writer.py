"""Writing serialised messages to a ROS 2 bag. Needs no ROS."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gng_perception.formats.atomic import replacing
from gng_perception.formats.optional import require
from gng_perception.messages.cdr import Header, Writer

# A bag describes its types, and rosbags does not know those of vision_msgs 4.
_VISION_MSGS = {
    'Detection3DArray': ['std_msgs/Header header', 'Detection3D[] detections'],
    'Detection3D': [
        'std_msgs/Header header',
        'ObjectHypothesisWithPose[] results',
        'BoundingBox3D bbox',
        'string id',
    ],
    'ObjectHypothesisWithPose': [
        'ObjectHypothesis hypothesis',
        'geometry_msgs/PoseWithCovariance pose',
    ],
    'ObjectHypothesis': ['string class_id', 'float64 score'],
    'BoundingBox3D': ['geometry_msgs/Pose center', 'geometry_msgs/Vector3 size'],
}
# The newest bag version whose metadata keeps QoS as text, which Humble expects.
_BAG_VERSION = 8


class BagWriter:
    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self._connections: dict[str, Any] = {}
        typesys = require('rosbags.typesys', 'writing a bag')
        self._types = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
        for name, fields in _VISION_MSGS.items():
            definition = typesys.get_types_from_msg('\n'.join(fields), f'vision_msgs/msg/{name}')
            self._types.register(definition)

    def write(self, topic: str, message_type: str, nanoseconds: int, message: bytes) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, message_type, typestore=self._types, offered_qos_profiles=[_latched()]
            )
        self._writer.write(self._connections[topic], nanoseconds, message)


@contextmanager
def new_bag(path: Path, storage: str = 'mcap') -> Iterator[BagWriter]:
    """A bag folder, in `mcap` or `sqlite3` storage, which appears only once it is complete."""
    rosbag2 = require('rosbags.rosbag2', 'writing a bag')
    if path.exists():
        raise ValueError(f'{path} exists already, and a bag is never overwritten')
    with replacing(path) as scratch:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(scratch, version=_BAG_VERSION, storage_plugin=plugin)
        if storage == 'mcap':
            writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
        try:
            with writer:
                yield BagWriter(writer)
        except sqlite3.Error as error:  # such as a full disk
            raise OSError(f'{path}: {error}') from None


def transform_message(header: Header, child_frame_id: str, pose: np.ndarray) -> bytes:
    """A TFMessage with one transform, which is serialised just as a pose is."""
    writer = Writer()
    writer.pack('I', 1)
    writer.header(header)
    writer.string(child_frame_id)
    writer.pose(pose)
    return writer.finish()


def _latched() -> Any:
    """Reliable and transient-local: played back with this QoS, a topic reaches every subscriber."""
    qos = require('rosbags.interfaces', 'writing a bag')
    unset = qos.QosTime(0, 0)
    return qos.Qos(
        history=qos.QosHistory.KEEP_LAST,
        depth=10,
        reliability=qos.QosReliability.RELIABLE,
        durability=qos.QosDurability.TRANSIENT_LOCAL,
        deadline=unset,
        lifespan=unset,
        liveliness=qos.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )
