"""The camera topics of `gng_node`: depth and colour images, and a detector's boxes."""

from __future__ import annotations

import time
from collections.abc import Callable

from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from gng_perception.formats.images import Camera
from gng_perception.io.rgbd import PixelCloud, RgbdCamera
from gng_perception.messages.cdr import Header
from gng_perception.messages.image_boxes import boxes_from_message, class_names
from gng_perception.messages.image_view import camera_info_view, image_view
from gng_perception.ros.runtime.node import ConfiguredNode
from gng_perception.ros.runtime.subscription import LatestSubscription
from gng_perception.scene import ImageBox

# Seconds for which a depth image waits for its colour image.
COLOUR_TIMEOUT = 0.04


class CameraInput:
    """A `camera_info` topic, and the images that it describes."""

    def __init__(self, node: ConfiguredNode, camera_info: str) -> None:
        self._node, self._rgbd = node, RgbdCamera()
        self._info = LatestSubscription(node, CameraInfo, camera_info, self._take_info)
        self._others: list[LatestSubscription] = []
        self._class_names: dict[str, str] = {}

    def images(
        self, depth: str, colour: str, learn: Callable[[Header, PixelCloud], None]
    ) -> LatestSubscription:
        """Subscribe to both topics. As in image_transport, a name says if it is compressed."""
        depth_kind, colour_kind = (
            CompressedImage if name.endswith(('/compressedDepth', '/compressed')) else Image
            for name in map(self._node.resolve_topic_name, (depth, colour or depth))
        )

        def take_colour(serialised: bytes) -> None:
            image = image_view(serialised, colour_kind is CompressedImage)
            self._rgbd.add_colour(image.header, image)

        def take_depth(serialised: bytes) -> None:
            image = image_view(serialised, depth_kind is CompressedImage)
            self._camera('depth images')
            deadline = time.monotonic() + COLOUR_TIMEOUT
            while self._rgbd.awaits_colour(image.header) and time.monotonic() < deadline:
                time.sleep(COLOUR_TIMEOUT / 20)
            learn(image.header, self._rgbd.cloud(image.header, image))

        if colour:
            self._others.append(LatestSubscription(self._node, colour_kind, colour, take_colour))
        return LatestSubscription(self._node, depth_kind, depth, take_depth)

    def detections(self, classify: Callable[[Header, list[ImageBox], Camera], None]) -> None:
        """Subscribe to `detections_2d` and `label_info`. That needs vision_msgs."""
        from vision_msgs.msg import Detection2DArray, LabelInfo

        def take_names(serialised: bytes) -> None:
            self._class_names = class_names(serialised)

        def take_boxes(serialised: bytes) -> None:
            header, boxes = boxes_from_message(serialised, self._class_names)
            camera, frame_id = self._camera('detections'), self._rgbd.frame_id
            if header.frame_id not in ('', frame_id):
                raise ValueError(
                    f'the detections are in frame {header.frame_id!r}, but camera_info is for '
                    f"{frame_id!r}: it must be that of the detector's image"
                )
            classify(Header(frame_id, header.nanoseconds), boxes, camera)

        LatestSubscription(self._node, LabelInfo, 'label_info', take_names)
        self._others.append(
            LatestSubscription(self._node, Detection2DArray, 'detections_2d', take_boxes)
        )

    @property
    def problems(self) -> list[str]:
        return [self._rgbd.problem, *(each.problem() for each in self._others if each.in_use)]

    def _take_info(self, serialised: bytes) -> None:
        info = camera_info_view(serialised)
        self._rgbd.add_info(info.header, info)

    def _camera(self, needed_by: str) -> Camera:
        if not self._rgbd.camera:
            why = self._info.problem() or 'none has come yet'
            raise ValueError(f'{needed_by} need a camera_info: {why}')
        return self._rgbd.camera
