"""Small bags and depth sequences, written for a test."""

import numpy as np
import pytest
from PIL import Image

CLOUD = 'sensor_msgs/msg/PointCloud2'
TF = 'tf2_msgs/msg/TFMessage'
STORAGES = ['mcap', 'sqlite3', 'ros1']


def write_depth(path, depth):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(depth, np.uint16)).save(path, 'PNG')
    return path


class Bag:
    """Writes a bag in a `with` block. Times are seconds; a message is received at its stamp."""

    def __init__(self, folder, storage='mcap'):
        pytest.importorskip('rosbags', reason='rosbags is not installed')
        from rosbags import rosbag1, rosbag2, typesys

        self._ros1 = storage == 'ros1'
        self._connections = {}
        if self._ros1:
            self.path = folder / 'recording.bag'
            self._writer = rosbag1.Writer(self.path)
            self._store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC)
            definition = 'geometry_msgs/TransformStamped[] transforms'
            self._store.register(typesys.get_types_from_msg(definition, TF))
        else:
            self.path = folder / 'recording'
            plugin = rosbag2.StoragePlugin[storage.upper()]
            self._writer = rosbag2.Writer(self.path, version=8, storage_plugin=plugin)
            self._store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)

    def __enter__(self):
        self._writer.open()
        return self

    def __exit__(self, *_):
        self._writer.close()

    def cloud(self, stamp, points, topic='/points', frame='camera', received=None, names='xyz'):
        data = np.asarray(points, '<f4').view(np.uint8).ravel()
        fields = [self._new('sensor_msgs/PointField', n, 4 * i, 7, 1) for i, n in enumerate(names)]
        header = self._header(stamp, frame)
        message = self._new(CLOUD, header, 1, len(points), fields, False, 12, len(data), data, True)
        self._write(topic, CLOUD, stamp if received is None else received, message)

    def camera(self, topic, stamp, message, frame='camera', received=None):
        """One of the messages that `images` makes."""
        members = dict(vars(message))
        kind = (
            'CameraInfo'
            if 'roi' in members
            else 'Image'
            if 'step' in members
            else 'CompressedImage'
        )
        if 'roi' in members:
            members['roi'] = self._new('sensor_msgs/RegionOfInterest', *vars(message.roi).values())
        kind = f'sensor_msgs/msg/{kind}'
        made = self._new(kind, self._header(stamp, frame), *members.values())
        self._write(topic, kind, stamp if received is None else received, made)

    def transform(self, stamp, parent, child, shift, turn=(0, 0, 0, 1), topic='/tf', received=None):
        transform = self._new(
            'geometry_msgs/Transform',
            self._new('geometry_msgs/Vector3', *map(float, shift)),
            self._new('geometry_msgs/Quaternion', *map(float, turn)),
        )
        header = self._header(stamp, parent)
        link = self._new('geometry_msgs/TransformStamped', header, child, transform)
        self._write(topic, TF, stamp if received is None else received, self._new(TF, [link]))

    def text(self, topic, received, text):
        self._write(topic, 'std_msgs/msg/String', received, self._new('std_msgs/String', text))

    def _new(self, name, *members):
        return self._store.types[name if '/msg/' in name else name.replace('/', '/msg/')](*members)

    def _header(self, stamp, frame):
        time = self._new('builtin_interfaces/Time', *divmod(round(stamp * 1e6) * 1000, 10**9))
        return self._new('std_msgs/Header', *[0] * self._ros1, time, frame)

    def _write(self, topic, kind, received, message):
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=self._store
            )
        encode = self._store.serialize_ros1 if self._ros1 else self._store.serialize_cdr
        self._writer.write(self._connections[topic], round(received * 1e9), encode(message, kind))
