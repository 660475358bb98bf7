"""Where ros_gz_bridge is absent: the clouds that its YAML lists, byte for byte."""

import array
import base64

import yaml
from gz_command import nanoseconds_of
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2, PointField

from gng_perception.io.share import share_directory
from gng_perception.messages.cdr import Header

BRIDGED = yaml.safe_load((share_directory() / 'config' / 'bridge.yaml').read_text())


def gz_topic(ros_topic):
    return next(entry['gz_topic_name'] for entry in BRIDGED if entry['ros_topic_name'] == ros_topic)


class Relay:
    """Keeps every cloud until it is asked for."""

    def __init__(self, gz):
        self._clouds = []
        for entry in BRIDGED:
            if entry['ros_type_name'] == 'sensor_msgs/msg/PointCloud2':
                gz.subscribe(entry['gz_topic_name'], lambda c: self._clouds.append(to_ros(c)))

    def __len__(self):
        return len(self._clouds)

    def has(self, frame_id, after, until):
        headers = map(header_of, list(self._clouds))
        return any(h.frame_id == frame_id and after < h.nanoseconds <= until for h in headers)

    def pop(self):
        """The oldest."""
        stamps = [(h.nanoseconds, h.frame_id) for h in map(header_of, list(self._clouds))]
        return self._clouds.pop(stamps.index(min(stamps)))

    def clear(self):
        self._clouds.clear()


def header_of(message):
    stamp = message.header.stamp
    return Header(message.header.frame_id, stamp.sec * 10**9 + stamp.nanosec)


def to_ros(cloud):
    message = PointCloud2(
        height=cloud['height'],
        width=cloud['width'],
        point_step=cloud['pointStep'],
        row_step=cloud['rowStep'],
        is_dense=cloud.get('isDense', False),
        fields=[
            PointField(
                name=field['name'],
                offset=field.get('offset', 0),
                datatype=getattr(PointField, field.get('datatype', 'INT8')),
                count=field['count'],
            )
            for field in cloud['field']
        ],
    )
    message.data = array.array('B', base64.b64decode(cloud['data']))
    message.header.stamp = Time(nanoseconds=nanoseconds_of(cloud)).to_msg()
    (message.header.frame_id,) = next(
        entry['value'] for entry in cloud['header']['data'] if entry['key'] == 'frame_id'
    )
    return message
