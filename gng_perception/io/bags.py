"""Clouds from a ROS 2 or ROS 1 bag, with their poses from its TF. Needs no ROS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from gng_perception.formats.bag_files import TF_TYPES, Message, Topic, open_bag_file
from gng_perception.formats.point_layout import xyz_of
from gng_perception.io.frames import Frame, Source
from gng_perception.io.transforms import NoTransformError, TransformTree

CLOUD_TYPE = 'sensor_msgs/msg/PointCloud2'
# How far ahead in the recording to look for a cloud's transform.
LOOKAHEAD_NS = 5_000_000_000


class BagSource(Source):
    """The `files` of one recording, read one after another."""

    def __init__(self, path: Path, files: Sequence[Path], topic: str, target_frame: str) -> None:
        super().__init__(path, target_frame.lstrip('/'))
        self._files = [open_bag_file(file) for file in files]
        self._counts = sum((file.counts() for file in self._files), Counter[Topic]())
        self.topic = self._choose(topic)

    def __len__(self) -> int:
        return self._counts[Topic(self.topic, CLOUD_TYPE)]

    def _choose(self, wanted: str) -> str:
        clouds = {t.name: count for t, count in self._counts.items() if t.type == CLOUD_TYPE}
        if not clouds:
            others = ', '.join(sorted({topic.name for topic in self._counts})) or 'none'
            raise ValueError(f'{self.path}: no PointCloud2 was recorded; its topics are: {others}')
        chosen = [name for name in clouds if wanted.strip('/') in ('', name.strip('/'))]
        if len(chosen) == 1:
            return chosen[0]
        problem = f'no clouds on {wanted}' if wanted else 'there are several cloud topics'
        choices = ', '.join(f'{name} ({count} clouds)' for name, count in sorted(clouds.items()))
        raise ValueError(f'{self.path}: {problem}; choose the topic from: {choices}')

    def _frames(self) -> Iterator[Frame]:
        with closing(self._messages(_tf_topics(self.topic, self._counts))) as transforms:
            poses = _Poses(transforms)
            for message in self._messages([Topic(self.topic, CLOUD_TYPE)]):
                try:
                    yield self._frame(message.decode(), message.received_ns, poses)
                except (ValueError, NoTransformError) as error:
                    self.skipped[str(error)] += 1

    def _messages(self, topics: Collection[Topic]) -> Generator[Message, None, None]:
        for file in self._files:
            yield from file.messages(topics)

    def _frame(self, cloud: Any, received_ns: int, poses: _Poses) -> Frame:
        frame_id, stamp_ns = cloud.header.frame_id.lstrip('/'), _nanoseconds(cloud.header)
        pose = None
        if self.target_frame:
            pose = poses.find(frame_id, self.target_frame, stamp_ns / 10**9, received_ns)
        # Some drivers never set the stamp, and tracking needs a clock.
        stamp = (stamp_ns or received_ns) / 10**9
        return Frame(xyz_of(cloud), stamp, frame_id, pose, stamp_ns, received_ns)


class _Poses:
    """A second cursor in the bag, which reads just as much TF as each cloud needs."""

    def __init__(self, messages: Iterator[Message]) -> None:
        self._messages = messages
        self._tree = TransformTree()
        self._reached_ns = -1

    def find(self, frame: str, target: str, stamp: float, received_ns: int) -> np.ndarray:
        while self._reached_ns < received_ns and self._advance():
            pass
        while True:
            try:
                return self._tree.pose(frame, target, stamp)
            except NoTransformError:
                if self._reached_ns > received_ns + LOOKAHEAD_NS or not self._advance():
                    raise

    def _advance(self) -> bool:
        message = next(self._messages, None)
        if message is None:
            return False
        self._reached_ns = message.received_ns
        try:
            links = message.decode().transforms
        except ValueError:
            return True  # poses are interpolated across it, as across a lost message
        is_static = message.topic.name.endswith('tf_static')
        for link in links:
            t, q = link.transform.translation, link.transform.rotation
            self._tree.add(
                link.header.frame_id.lstrip('/'),
                link.child_frame_id.lstrip('/'),
                None if is_static else _nanoseconds(link.header) / 10**9,
                np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w]),
            )
        return True


def _tf_topics(cloud_topic: str, topics: Collection[Topic]) -> list[Topic]:
    """Robots in namespaces each have a tree of their own, often with the same frame names."""
    found, own = [], []
    for topic in topics:
        namespace, _, name = topic.name.lstrip('/').rpartition('/')
        if topic.type in TF_TYPES and name in ('tf', 'tf_static'):
            found.append(topic)
            if not namespace or cloud_topic.lstrip('/').startswith(f'{namespace}/'):
                own.append(topic)
    return own or found


def _nanoseconds(header: Any) -> int:
    return header.stamp.sec * 1_000_000_000 + header.stamp.nanosec
