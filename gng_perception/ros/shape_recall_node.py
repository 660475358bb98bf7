"""`shape_recall_node`: labelled clouds in; names, poses and completed shapes out."""

from __future__ import annotations

import threading
from typing import Any

from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.io import recall_messages
from gng_perception.io.cdr import Header, MarkerStream
from gng_perception.io.cloud_view import CloudView
from gng_perception.ros.diagnostics import publish_diagnostics
from gng_perception.ros.node import ConfiguredNode, run
from gng_perception.ros.output import Output
from gng_perception.ros.recall_parameters import ShapeRecallNodeParameters
from gng_perception.ros.subscription import LatestSubscription
from gng_perception.shapes import Detection, LibraryParameters, SteadyRecall, TemplateLibrary

MAX_FRAMES = 32  # sensors whose segments may take turns on the topic


class ShapeRecallNode(ConfiguredNode[ShapeRecallNodeParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('shape_recall', ShapeRecallNodeParameters(), **options)
        self._library = TemplateLibrary(**self.settings.only(LibraryParameters))
        self._recalls: dict[str, SteadyRecall] = {}  # by frame id, the least recent first
        self._lock = threading.Lock()  # for the library and the recall
        self._header = Header('', 0)
        self._detections: list[Detection] = []
        self._marker_stream = MarkerStream()
        self.get_logger().info(self._library.summary)

        self._outputs = [
            Output(self, PointCloud2, '~/occupancy', self._build_occupancy),
            Output(self, MarkerArray, '~/markers', self._build_markers),
        ]
        try:
            from vision_msgs.msg import Detection3DArray
        except ImportError:
            self.get_logger().warning('vision_msgs is not installed, so there is no ~/detections')
        else:
            self._outputs += [
                Output(self, Detection3DArray, '~/detections', self._build_detections)
            ]
        self.offer('~/reload', self._reload)
        self.every(1.0, self._refresh)
        self._input = LatestSubscription(
            self, PointCloud2, 'gng/segments', self._name_objects, lambda: self.settings.max_rate
        )
        publish_diagnostics(self, self._input, self._figures, lambda: self._library.problems)

    def cleanup(self) -> None:
        self._recalls, self._detections = {}, []

    def _name_objects(self, serialised: bytes) -> None:
        cloud = CloudView(serialised)
        header, points, labels = cloud.header, xyz_of(cloud), field_of(cloud, 'label')
        with self._lock:
            recall = self._recalls.pop(header.frame_id, None) or SteadyRecall(self._library.memory)
            self._recalls = dict([*self._recalls.items(), (header.frame_id, recall)][-MAX_FRAMES:])
            recall.memory.parameters = self.settings
            self._header, self._detections = header, recall.update(points, labels)
        for output in self._outputs:
            output.publish()

    def _build_detections(self) -> bytes:
        return recall_messages.detections_message(self._header, self._detections)

    def _build_occupancy(self) -> bytes:
        return recall_messages.occupancy_message(self._header, self._detections)

    def _build_markers(self) -> bytes:
        markers = recall_messages.recall_markers(self._detections)
        return self._marker_stream.next(self._header, markers)

    def _reload(self) -> str:
        self._refresh()
        return '; '.join([self._library.summary, *self._library.problems])

    def _refresh(self) -> None:
        with self._lock:
            self._library.parameters = self.settings
            if changed := self._library.refresh():
                self._recalls.clear()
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
