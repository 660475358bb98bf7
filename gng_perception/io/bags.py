"""Clouds or depth images from a ROS 2 or ROS 1 bag, with their poses from its TF. Needs no ROS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from gng_perception.formats.bag_files import (
    TF_TYPES,
    Message,
    Topic,
    listed_counts,
    open_bag_file,
)
from gng_perception.formats.errors import Unreadable
from gng_perception.formats.point_layout import colours_of, xyz_of
from gng_perception.formats.urdf import find_installed_package
from gng_perception.geometry import quaternion_of
from gng_perception.io.bag_images import DepthReader, ImageOptions, ImageTopics, header_of
from gng_perception.io.frames import POINTS, Frame, Inputs, Source
from gng_perception.io.transforms import NoTransformError, TransformTree
from gng_perception.sensing.body import PlacedBody, RobotBody, find_prefix

CLOUD_TYPE = 'sensor_msgs/msg/PointCloud2'
# How far ahead in the recording to look for a cloud's transform.
LOOKAHEAD_NS = 5_000_000_000
SOON_NS = 200_000_000
DESCRIPTION = 'std_msgs/msg/String', 'robot_description'


class BagSource(Source):
    """The `files` of one recording, read one after another."""

    def __init__(
        self,
        path: Path,
        files: Sequence[Path],
        topic: str,
        target_frame: str,
        inputs: Inputs,
        images: ImageOptions,
    ) -> None:
        super().__init__(path, target_frame.lstrip('/'))
        self._files, self._inputs = [open_bag_file(file) for file in files], inputs
        self._counts = sum((file.counts() for file in self._files), Counter[Topic]())
        self._images = ImageTopics(self._counts, self._messages, images)
        clouds = [each for each in self._counts if each.type == CLOUD_TYPE]
        # Depth images are read if there are no clouds, or if they are asked for.
        asked = images.camera_info or images.colour
        depths = [
            each
            for each in self._images.depths
            if not clouds
            or asked
            or each.name.strip('/') == topic.strip('/')
            or inputs.named(each.name) != POINTS
        ]
        self._usable = {each.name: each for each in (depths if asked else clouds + depths)}
        self._clouds = {name: self._counts[each] for name, each in self._usable.items()}
        if not self._clouds:
            others = ', '.join(sorted({each.name for each in self._counts})) or 'none'
            wanted = 'depth image' if asked else 'PointCloud2 or depth image'
            raise ValueError(f'{self.path}: no {wanted} was recorded; its topics are: {others}')
        self._topics = self._choose(topic)
        self._robot = self._read_robot() if inputs.body_padding is not None else None

    def __len__(self) -> int:
        return sum(self._clouds[name] for name in self._topics)

    @cached_property
    def _listed(self) -> dict[str, int]:
        """How many messages the bag's metadata lists for each topic."""
        return listed_counts(self.path) if self.path.is_dir() else {}

    @property
    def shortfalls(self) -> list[str]:
        return [
            f'{declared - found:,} of the {declared:,} messages on {topic.name} are missing: '
            'the bag is damaged'
            for topic, count in self._counts.items()
            if all(topic in file.found for file in self._files)
            for found in [sum(file.found[topic] for file in self._files)]
            if found < (declared := max(count, self._listed.get(topic.name, 0)))
        ]

    def _choose(self, wanted: str) -> dict[str, str]:
        """The recorded topics to read, each with its name among the inputs."""
        inputs = self._inputs
        if wanted and POINTS not in inputs.topics:
            return {self._single_topic(wanted): inputs.named(wanted)}
        chosen: dict[str, str] = {}
        for name in (name for name in inputs.topics if name != POINTS):
            fitting = [topic for topic in self._clouds if inputs.named(topic) == name]
            exact = [topic for topic in fitting if topic.strip('/') == name.strip('/')]
            if len(exact or fitting) > 1:
                raise self._topic_error(f'{name} is in several namespaces')
            chosen |= dict.fromkeys(exact or fitting, name)
        if POINTS in inputs.topics:
            chosen.setdefault(self._single_topic(wanted, taken=chosen), POINTS)
        self.absent_topics = [name for name in inputs.topics if name not in chosen.values()]
        if not chosen:
            raise self._topic_error(f'no clouds on {" or ".join(inputs.topics)}')
        return chosen

    def _single_topic(self, wanted: str, taken: Collection[str] = ()) -> str:
        """Return the `wanted` topic or, if that is empty, the only topic not yet `taken`."""
        left = [name for name in self._clouds if wanted or name not in taken]
        chosen = [name for name in left if wanted.strip('/') in ('', name.strip('/'))]
        if len(chosen) > 1:
            raise self._topic_error('there are several cloud topics')
        if not chosen:
            raise self._topic_error(f'no clouds on {wanted or POINTS}')
        return chosen[0]

    def _topic_error(self, problem: str) -> ValueError:
        choices = ', '.join(f'{name} ({n} clouds)' for name, n in sorted(self._clouds.items()))
        return ValueError(f'{self.path}: {problem}; choose the topic from: {choices}')

    def _read_robot(self) -> RobotBody | None:
        """Read the body from the nearest robot_description in or above the clouds' namespace."""
        found = [
            topic
            for topic in self._counts
            if (topic.type, topic.name.rpartition('/')[2]) == DESCRIPTION
        ]
        own = [t for t in found if _is_above(t, self._topics)]
        if not own and len(found) != 1:
            return None
        topic = max(own or found, key=lambda each: len(each.name))
        self._namespace = topic.name.lstrip('/').removesuffix(DESCRIPTION[1])
        try:
            with closing(self._messages([topic])) as messages:
                robot = RobotBody(next(messages).decode().data, find_installed_package)
        except (ValueError, ImportError) as error:
            self.problems.append(f"the robot's body is not filtered: {topic.name}: {error}")
            return None
        self.problems += [f"the robot's body may be learned: {each}" for each in robot.problems]
        return robot

    def _body(self, poses: _Poses, frame: Frame) -> PlacedBody | None:
        """Place the robot's body. A link with no transform at the cloud's stamp uses its latest."""
        if not self._robot or self._inputs.body_padding is None:
            return None
        links, received_ns, placed = self._robot.links, frame.received_ns or 0, {}
        names, frame_id = poses.frames(received_ns), frame.frame_id
        prefix = self._inputs.frame_prefix or find_prefix(links, names, (frame_id, self._namespace))
        for link in links:
            for stamp in (frame.stamp_ns or 0) / 10**9, 0:
                with suppress(NoTransformError):
                    placed[link] = poses.find(prefix + link, frame_id, stamp, received_ns)
                    break
            else:
                self.notices[f"the robot's link {link!r} had no transform, so it was learned"] += 1
        return self._robot.at(placed, self._inputs.body_padding)

    def _frames(self) -> Iterator[Frame]:
        with ExitStack() as stack:
            transforms = self._messages(_tf_topics(self._topics, self._counts))
            poses = _Poses(stack.enter_context(closing(transforms)))
            topics = [self._usable[name] for name in self._topics]
            depths = {
                topic: stack.enter_context(closing(self._depth_reader(topic)))
                for topic in topics
                if topic.type != CLOUD_TYPE
            }
            for message in self._messages(topics):
                try:
                    yield self._frame(message, poses, depths.get(message.topic))
                except (ValueError, NoTransformError) as error:
                    self.skipped[str(error)] += 1
                    self.unreadable += isinstance(error, Unreadable)

    def _depth_reader(self, topic: Topic) -> DepthReader:
        try:
            return self._images.reader(topic)
        except ValueError as error:
            raise ValueError(f'{self.path}: {error}') from None

    def _messages(self, topics: Collection[Topic]) -> Generator[Message, None, None]:
        for file in self._files:
            yield from file.messages(topics)

    def _frame(self, message: Message, poses: _Poses, depth: DepthReader | None) -> Frame:
        cloud, received_ns = message.decode(), message.received_ns
        header = header_of(cloud)
        frame_id, stamp_ns = header.frame_id, header.nanoseconds
        if depth:
            pixels = depth.cloud(cloud, received_ns)
            points, colours = pixels.points, pixels.colours
            self.notices.update(filter(None, [depth.camera.problem]))
        else:
            points, colours = xyz_of(cloud), colours_of(cloud)
        find = partial(poses.find, stamp=stamp_ns / 10**9, received_ns=received_ns)
        pose = find(frame_id, self.target_frame) if self.target_frame else None
        # Some drivers never set the stamp, and tracking needs a clock.
        stamp, topic = (stamp_ns or received_ns) / 10**9, self._topics[message.topic.name]
        frame = Frame(
            points, stamp, frame_id, pose, stamp_ns, received_ns, topic=topic, colours=colours
        )
        if sensor_frame := self._inputs.sensor_frame(topic, frame_id):
            mount = find(sensor_frame, frame_id)
            frame = replace(frame, origin=mount[:3, 3], orientation=quaternion_of(mount))
        return replace(frame, body=self._body(poses, frame))


class _Poses:
    """A second cursor in the bag, which reads just as much TF as each cloud needs."""

    def __init__(self, messages: Iterator[Message]) -> None:
        self._messages = messages
        self._tree = TransformTree()
        self._reached_ns = -1

    def frames(self, received_ns: int) -> set[str]:
        """Return the names of the TF frames recorded up to SOON_NS after this time."""
        self._advance_to(received_ns + SOON_NS)
        return self._tree.frames

    def find(self, frame: str, target: str, stamp: float, received_ns: int) -> np.ndarray:
        self._advance_to(received_ns)
        while True:
            try:
                return self._tree.pose(frame, target, stamp)
            except NoTransformError:
                if self._reached_ns > received_ns + LOOKAHEAD_NS or not self._advance():
                    raise

    def _advance_to(self, received_ns: int) -> None:
        while self._reached_ns < received_ns and self._advance():
            pass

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
                None if is_static else header_of(link).nanoseconds / 10**9,
                np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w]),
            )
        return True


def _tf_topics(cloud_topics: Collection[str], topics: Collection[Topic]) -> list[Topic]:
    """Return the TF topics in or above the clouds' namespaces, or all TF topics if there are none.

    Robots in namespaces each have a tree of their own, often with the same frame names.
    """
    found, own = [], []
    for topic in topics:
        if topic.type in TF_TYPES and topic.name.rpartition('/')[2] in ('tf', 'tf_static'):
            found.append(topic)
            if _is_above(topic, cloud_topics):
                own.append(topic)
    return own or found


def _is_above(topic: Topic, cloud_topics: Collection[str]) -> bool:
    """Whether some cloud's topic is in this topic's namespace."""
    namespace = topic.name.lstrip('/').rpartition('/')[0]
    return not namespace or any(t.lstrip('/').startswith(f'{namespace}/') for t in cloud_topics)
