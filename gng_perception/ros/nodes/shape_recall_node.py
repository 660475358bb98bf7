"""`shape_recall_node`: labelled clouds in; names, poses and completed shapes out."""

from __future__ import annotations

import threading
from typing import Any

from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from gng_perception.formats.point_layout import colours_of, field_of, xyz_of
from gng_perception.messages import objects as object_messages
from gng_perception.messages import recall as recall_messages
from gng_perception.messages.cdr import Header
from gng_perception.messages.cloud_view import CloudView
from gng_perception.messages.markers import MarkerStream
from gng_perception.ros.parameters.recall import ShapeRecallNodeParameters
from gng_perception.ros.runtime.diagnostics import publish_diagnostics
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.output import POLL_PERIOD, Output
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.ros.runtime.subscription import LatestSubscription
from gng_perception.shapes import Detection, LibraryParameters, TemplateLibrary
from gng_perception.viz.markers import Scale, recall_markers
from gng_perception.world import NamedObjects, WorldObject


class ShapeRecallNode(ConfiguredNode[ShapeRecallNodeParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('shape_recall', ShapeRecallNodeParameters(), **options)
        self._library = TemplateLibrary(**self.settings.only(LibraryParameters))
        self._lock = threading.Lock()  # for the library, the recall and the lists
        self._marker_stream, self._scale = MarkerStream(), Scale()
        self._poses: PoseLookup | None = None
        self._frames: Any = None
        self._warned_frame = ''
        self.cleanup()
        self.apply(self.settings)
        self.get_logger().info(self._library.summary)

        self._outputs = [
            Output(self, PointCloud2, '~/occupancy', self._build_occupancy),
            Output(self, MarkerArray, '~/markers', self._build_markers),
        ]
        self._lists: list[Output] = []
        try:
            from vision_msgs.msg import Detection3DArray as Objects
        except ImportError:
            self.get_logger().warning(
                'vision_msgs is not installed, so there is no ~/detections or ~/objects'
            )
        else:
            self._outputs.append(Output(self, Objects, '~/detections', self._build_detections))
            self._lists.append(Output(self, Objects, '~/objects', self._build_list, latched=True))
            self.every(POLL_PERIOD, self._lists[0].republish)
            LatestSubscription(self, Objects, 'gng/objects', self._take_list, self._max_rate)
        self.offer('~/reload', self._reload)
        self.every(1.0, self._refresh)
        self._input = LatestSubscription(
            self, PointCloud2, 'gng/segments', self._name_objects, self._max_rate
        )
        publish_diagnostics(
            self, lambda: self._input, self._figures, lambda: self._library.problems
        )

    def apply(self, settings: ShapeRecallNodeParameters) -> None:
        if settings.target_frame and not self._poses:
            self._poses = PoseLookup(self)
        if settings.publish_tf and not self._frames:
            try:
                from tf2_msgs.msg import TFMessage
            except ImportError:
                raise ValueError('publish_tf needs tf2_msgs, which is not installed') from None
            self._frames = self.create_publisher(TFMessage, '/tf', 100)

    def cleanup(self) -> None:
        self._named, self._target = NamedObjects(self._library.memory), self.settings.target_frame
        self._header = Header('', 0)  # of the last segments
        self._detections: list[Detection] = []
        self._remembered: tuple[Header, list[WorldObject]] | None = None
        self._listed: tuple[Header, list[WorldObject]] = self._header, []

    def _max_rate(self) -> float:
        return self.settings.max_rate

    def _name_objects(self, serialised: bytes) -> None:
        cloud, settings = CloudView(serialised), self.settings
        header, points, labels = cloud.header, xyz_of(cloud), field_of(cloud, 'label')
        pose, target = None, settings.target_frame
        if target and self._poses:
            pose = self._poses.pose(target, header, settings.transform_timeout)
        with self._lock:
            if target != self._target:
                self._named, self._target = NamedObjects(self._library.memory), target
            self._library.memory.parameters = settings
            self._detections = self._named.update(
                points,
                labels,
                header.nanoseconds,
                pose,
                sensor=header.frame_id,
                colours=colours_of(cloud),
            )
            self._header = header
            self._scale.update(points)
            objects = self._publish_list()
        for output in self._outputs:
            output.publish()
        if settings.publish_tf and any(each.name for each in objects):
            header = Header(target or header.frame_id, header.nanoseconds)
            self._frames.publish(
                object_messages.frames_message(header, objects, self.get_namespace())
            )

    def _take_list(self, serialised: bytes) -> None:
        remembered = object_messages.objects_from_message(serialised)
        with self._lock:
            self._remembered = remembered
            self._publish_list()

    def _publish_list(self) -> list[WorldObject]:
        header, objects = self._remembered or (None, None)
        frame_id = self._target or self._header.frame_id or (header.frame_id if header else '')
        nanoseconds = self._header.nanoseconds
        if header and header.frame_id == frame_id:
            nanoseconds = max(nanoseconds, header.nanoseconds)
        elif header:
            objects = None
            if self._warned_frame != header.frame_id:
                self._warned_frame = header.frame_id
                self.get_logger().warning(
                    f'~/objects has only what is in view: set target_frame to {header.frame_id!r}, '
                    'the frame of the graph'
                )
        self._listed = Header(frame_id, nanoseconds), self._named.listed(objects)
        for output in self._lists:
            output.publish()
        return self._listed[1]

    def _build_list(self) -> bytes:
        return object_messages.objects_message(*self._listed)

    def _build_detections(self) -> bytes:
        return recall_messages.detections_message(self._header, self._detections)

    def _build_occupancy(self) -> bytes:
        return recall_messages.occupancy_message(self._header, self._detections)

    def _build_markers(self) -> bytes:
        markers = recall_markers(self._detections, self._scale.radius)
        return self._marker_stream.next(self._header, markers)

    def _reload(self) -> str:
        self._refresh()
        return '; '.join([self._library.summary, *self._library.problems])

    def _refresh(self) -> None:
        with self._lock:
            changed = self._library.refresh(**self.settings.only(LibraryParameters))
        if changed:
            self.get_logger().info(self._library.summary)

    def _figures(self) -> dict[str, object]:
        detections = self._detections
        return {
            'templates': len(self._library.memory.templates),
            'named': sum(found.name is not None for found in detections),
            **{f'object {found.object_id}': found.name or found.reason for found in detections},
        }


def main() -> None:
    run(ShapeRecallNode)
