"""The depth images of a bag, each with the camera_info and the colour image that go with it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from gng_perception.formats.bag_files import Message, Topic
from gng_perception.formats.depth import Intrinsics
from gng_perception.formats.images import Camera, depth_of, is_colour, is_depth
from gng_perception.io.rgbd import PixelCloud, RgbdCamera
from gng_perception.messages.cdr import Header

IMAGE_TYPES = 'sensor_msgs/msg/Image', 'sensor_msgs/msg/CompressedImage'
INFO_TYPE = 'sensor_msgs/msg/CameraInfo'
# How much later than a depth image its colour may have been recorded.
LOOKAHEAD_NS = 1_000_000_000

Read = Callable[[Collection[Topic]], Generator[Message, None, None]]


@dataclass(frozen=True)
class ImageOptions:
    """Options for a bag's depth images. A topic that is left empty is chosen automatically."""

    camera_info: str = ''
    colour: str = ''
    intrinsics: Intrinsics | None = None  # in place of a camera_info


class ImageTopics:
    """What a bag's camera topics hold, going by the first message of each."""

    def __init__(self, topics: Collection[Topic], read: Read, options: ImageOptions) -> None:
        self._read, self._options = read, options
        self._first_messages: dict[Topic, Any] = {}
        for topic in (each for each in topics if each.type in (*IMAGE_TYPES, INFO_TYPE)):
            with closing(read([topic])) as messages:
                for message in messages:
                    with suppress(ValueError):
                        self._first_messages[topic] = message.decode()
                        break
        images = {t: first for t, first in self._first_messages.items() if t.type in IMAGE_TYPES}
        self.depths = [topic for topic, first in images.items() if is_depth(first)]
        self._colours = [topic for topic, first in images.items() if is_colour(first)]
        self._infos = [topic for topic in self._first_messages if topic.type == INFO_TYPE]

    def reader(self, depth: Topic) -> DepthReader:
        options, first, camera = self._options, self._first_messages[depth], RgbdCamera()
        if options.intrinsics:
            height, width = depth_of(first).shape
            options.intrinsics.check_centred(width, height)
            camera.camera, infos = Camera(options.intrinsics, width, height), []
        elif not (infos := self._matching(depth, self._infos, options.camera_info, 'camera_info')):
            names = ', '.join(sorted(each.name for each in self._infos)) or 'none'
            raise ValueError(
                f'found no camera_info for {depth.name}: give --intrinsics, or --camera-info with '
                f'one of: {names}'
            )
        colours = self._matching(depth, self._colours, options.colour, 'colour images')
        return DepthReader(camera, self._read(infos[:1]), self._read(colours[:1]))

    def _matching(self, depth: Topic, topics: list[Topic], wanted: str, what: str) -> list[Topic]:
        """Return the `wanted` topic, or else those in the depth's frame, closest name first."""
        if wanted:
            if not (named := [t for t in topics if t.name.strip('/') == wanted.strip('/')]):
                names = ', '.join(sorted(each.name for each in topics)) or 'none'
                raise ValueError(f'no {what} on {wanted}; choose from: {names}')
            return named
        frame_id, path = header_of(self._first_messages[depth]).frame_id, depth.name.split('/')

        def distance(topic: Topic) -> tuple[int, bool, str]:
            shared = sum(a == b for a, b in zip(path, topic.name.split('/'), strict=False))
            return -shared, 'rect' not in topic.name, topic.name

        same = [t for t in topics if header_of(self._first_messages[t]).frame_id == frame_id]
        return sorted(same, key=distance)


class DepthReader:
    """Reads the camera_info and colour topics only as far as each depth image needs."""

    def __init__(
        self,
        camera: RgbdCamera,
        infos: Generator[Message, None, None],
        colours: Generator[Message, None, None],
    ) -> None:
        self.camera, self._infos, self._colours = camera, infos, colours
        self._info_ns = self._colour_ns = self._colour_stamp = -1

    def close(self) -> None:
        self._infos.close()
        self._colours.close()

    def cloud(self, image: Any, received_ns: int) -> PixelCloud:
        header = header_of(image)
        while self._info_ns < received_ns and (message := next(self._infos, None)):
            self._info_ns, info = message.received_ns, message.decode()
            self.camera.add_info(header_of(info), info)
        while (
            self._colour_stamp < header.nanoseconds or self._colour_ns < received_ns - LOOKAHEAD_NS
        ):
            if self._colour_ns > received_ns + LOOKAHEAD_NS:
                break
            if not (message := next(self._colours, None)):
                break
            self._colour_ns = message.received_ns
            with suppress(ValueError):
                stamped = header_of(colour := message.decode())
                self.camera.add_colour(stamped, colour)
                self._colour_stamp = stamped.nanoseconds
        return self.camera.cloud(header, image)


def header_of(message: Any) -> Header:
    header = message.header
    return Header(header.frame_id.lstrip('/'), header.stamp.sec * 10**9 + header.stamp.nanosec)
