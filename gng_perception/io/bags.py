"""Clouds from a ROS 2 or ROS 1 bag, with their poses from its TF. Needs no ROS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gng_perception.formats.optional import require
from gng_perception.formats.point_layout import xyz_of
from gng_perception.io.frames import Frame, Source
from gng_perception.io.transforms import NoTransformError, TransformTree

SUFFIXES = ('.mcap', '.db3', '.bag')
CLOUD_TYPE = 'sensor_msgs/msg/PointCloud2'
TF_TYPES = ('tf2_msgs/msg/TFMessage', 'tf/msg/tfMessage')
# How far on in the recording to look for a cloud's transform.
PATIENCE_NS = 5_000_000_000


@dataclass(frozen=True)
class _Record:
    topic: str
    received_ns: int
    message: Any


class BagSource(Source):
    """`parts` are read one after another: a bag's folder, or the files of one recording."""

    def __init__(self, path: Path, parts: Sequence[Path], topic: str, target_frame: str) -> None:
        super().__init__(path, target_frame.lstrip('/'))
        self._parts = parts
        self._counts: Counter[str] = Counter()
        types = {}
        for part in parts:
            with _opened(part) as reader:
                for connection in reader.connections:
                    self._counts[connection.topic] += connection.msgcount
                    types[connection.topic] = connection.msgtype
        self.topic = self._choose(topic, [name for name in types if types[name] == CLOUD_TYPE])
        self._tf_topics = _tf_topics(
            self.topic, [name for name in types if types[name] in TF_TYPES]
        )

    def __len__(self) -> int:
        return self._counts[self.topic]

    def _choose(self, wanted: str, clouds: list[str]) -> str:
        recorded = sorted(name for name in clouds if self._counts[name])
        if not recorded:
            others = ', '.join(sorted(+self._counts)) or 'none'
            raise ValueError(f'{self.path}: no PointCloud2 was recorded; its topics are: {others}')
        chosen = [name for name in recorded if wanted.strip('/') in ('', name.strip('/'))]
        if len(chosen) == 1:
            return chosen[0]
        problem = f'no clouds on {wanted}' if wanted else 'there are several cloud topics'
        choices = ', '.join(f'{name} ({self._counts[name]} clouds)' for name in recorded)
        raise ValueError(f'{self.path}: {problem}; choose the topic from: {choices}')

    def _frames(self) -> Iterator[Frame]:
        with closing(_records(self._parts, self._tf_topics)) as transforms:
            poses = _Poses(transforms)
            for record in _records(self._parts, [self.topic]):
                try:
                    yield self._frame(record, poses)
                except (ValueError, NoTransformError) as error:
                    self.skipped[str(error)] += 1

    def _frame(self, record: _Record, poses: _Poses) -> Frame:
        header = record.message.header
        frame_id, stamp_ns = header.frame_id.lstrip('/'), _nanoseconds(header)
        pose = None
        if self.target_frame:
            pose = poses.find(frame_id, self.target_frame, stamp_ns / 10**9, record.received_ns)
        # Some drivers never set the stamp, and tracking needs a clock.
        stamp = (stamp_ns or record.received_ns) / 10**9
        return Frame(xyz_of(record.message), stamp, frame_id, pose, stamp_ns, record.received_ns)


class _Poses:
    """A second cursor in the bag, which reads just as much TF as each cloud needs."""

    def __init__(self, records: Iterator[_Record]) -> None:
        self._records = records
        self._tree = TransformTree()
        self._reached_ns = -1

    def find(self, frame: str, target: str, stamp: float, received_ns: int) -> np.ndarray:
        while self._reached_ns < received_ns and self._advance():
            pass
        while True:
            try:
                return self._tree.pose(frame, target, stamp)
            except NoTransformError:
                if self._reached_ns > received_ns + PATIENCE_NS or not self._advance():
                    raise

    def _advance(self) -> bool:
        record = next(self._records, None)
        if record is None:
            return False
        self._reached_ns = record.received_ns
        for link in record.message.transforms:
            shift, turn = link.transform.translation, link.transform.rotation
            self._tree.add(
                link.header.frame_id.lstrip('/'),
                link.child_frame_id.lstrip('/'),
                None if record.topic.endswith('tf_static') else _nanoseconds(link.header) / 10**9,
                np.array([shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]),
            )
        return True


def _tf_topics(cloud_topic: str, topics: list[str]) -> list[str]:
    """Robots in namespaces each have a tree of their own, often with the same frame names."""
    topics = [name for name in topics if name.rpartition('/')[2] in ('tf', 'tf_static')]
    own = [name for name in topics if cloud_topic.startswith(name[: name.rfind('/') + 1])]
    return own or topics


def _nanoseconds(header: Any) -> int:
    return header.stamp.sec * 1_000_000_000 + header.stamp.nanosec


def _records(parts: Sequence[Path], topics: Collection[str]) -> Generator[_Record, None, None]:
    for part in parts:
        with _opened(part) as reader:
            types = _types(ros1=_is_ros1(part))
            decode = types.deserialize_ros1 if _is_ros1(part) else types.deserialize_cdr
            connections = [each for each in reader.connections if each.topic in topics]
            for connection, received_ns, data in (
                reader.messages(connections) if connections else ()
            ):
                yield _Record(connection.topic, received_ns, decode(data, connection.msgtype))


@contextmanager
def _opened(part: Path) -> Iterator[Any]:
    module = require('rosbags.rosbag1' if _is_ros1(part) else 'rosbags.rosbag2', 'reading a bag')
    kind = module.Reader
    if part.is_file() and not _is_ros1(part):
        kind = kind.STORAGE_PLUGINS[part.suffix.lower()]  # its own choice goes by letter case
    try:
        reader = kind(part)
        reader.open()
        with closing(reader):
            yield reader
    except PermissionError:
        raise
    except Exception as error:  # SQLite, zstd, lz4 and generated code each fail in their own way
        cause = 'empty' if part.is_file() and not part.stat().st_size else 'truncated or damaged'
        raise OSError(f'{part}: the bag is {cause}: {error}') from None


def _is_ros1(part: Path) -> bool:
    return part.is_file() and part.suffix.lower() == '.bag'


@cache
def _types(ros1: bool) -> Any:
    """The standard definitions. Older bags carry none, and the bag's other types do not matter."""
    typesys = require('rosbags.typesys', 'reading a bag')
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if ros1 else typesys.Stores.LATEST)
    for name in set(TF_TYPES) - store.types.keys():
        store.register(
            typesys.get_types_from_msg('geometry_msgs/TransformStamped[] transforms', name)
        )
    return store
