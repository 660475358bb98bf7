"""`grasp_node`: the segments, the graph and the named objects in; grasps out."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from gng_perception.grasping.grasps import Grasp, best_of_each, grasps_in
from gng_perception.grasping.view import View
from gng_perception.io.scene_messages import graph_from_message, segments_from_message
from gng_perception.messages.cdr import Header
from gng_perception.messages.cloud_view import CloudView
from gng_perception.messages.markers import MarkerStream
from gng_perception.messages.objects import objects_from_message
from gng_perception.ros.nodes.pose_messages import header_message, pose_message
from gng_perception.ros.parameters.grasp import GraspNodeParameters
from gng_perception.ros.runtime.diagnostics import publish_diagnostics
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.output import Output
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.ros.runtime.subscription import SILENCE_TIMEOUT, LatestSubscription
from gng_perception.shapes import TemplateLibrary
from gng_perception.shapes.store import FolderParameters
from gng_perception.viz.markers import grasp_markers
from gng_perception.world import NamedObjects

# Seconds to wait for the transform at a cloud's stamp.
TRANSFORM_TIMEOUT = 0.2


class GraspNode(ConfiguredNode[GraspNodeParameters]):
    """Plans grasps, but only while an output has subscribers or the service is called."""

    def __init__(self, **options: Any) -> None:
        super().__init__('grasp', GraspNodeParameters(), **options)
        self._library = TemplateLibrary(**self.settings.only(FolderParameters))
        self._lock = threading.Lock()  # for the library
        self._marker_stream = MarkerStream()
        self._poses: PoseLookup | None = None
        self.cleanup()

        self._outputs = [
            Output(self, PoseArray, '~/grasps', self._build_poses),
            Output(self, MarkerArray, '~/markers', self._build_markers),
        ]
        # The graph and the list are taken when needed, which costs less than waking for each.
        graphs = LatestSubscription(self, PointCloud2, 'gng/graph', self._take_graph, polled=True)
        self._polled = [graphs]
        try:
            from vision_msgs.msg import Detection3DArray as Objects
        except ImportError:
            self.get_logger().info('vision_msgs is not installed, so no stored shapes are used')
        else:
            self._polled.append(
                LatestSubscription(
                    self, Objects, 'shape_recall/objects', self._take_list, polled=True
                )
            )
        self._input = LatestSubscription(
            self, PointCloud2, 'gng/segments', self._take_segments, lambda: self.settings.max_rate
        )
        try:
            from gng_perception.ros.nodes.grasp_service import offer_grasps
        except ImportError:
            self.get_logger().info('moveit_msgs is not installed, so there is no ~/plan')
        else:
            offer_grasps(self, '~/plan', self._plan)
        self.every(1.0, self._refresh)
        self.every(1.0, self._poll)  # or the graph would be reported silent between segments
        publish_diagnostics(
            self, lambda: self._input, dict, lambda: [graphs.problem(), *self._library.problems]
        )

    def cleanup(self) -> None:
        self._graph: CloudView | None = None
        self._list = b''
        # The segments, their pose in the graph's frame, and their arrival time.
        self._frame: tuple[CloudView, np.ndarray, float] | None = None
        self._shown: tuple[Header, list[Grasp]] | None = None

    def _poll(self) -> None:
        for subscription in self._polled:
            subscription.poll()

    def _take_graph(self, serialised: bytes) -> None:
        self._graph = CloudView(serialised)

    def _take_list(self, serialised: bytes) -> None:
        self._list = serialised

    def _take_segments(self, serialised: bytes) -> None:
        self._poll()
        cloud, pose = CloudView(serialised), np.eye(4)
        if not self._graph:
            return
        if (frame_id := self._graph.header.frame_id) != cloud.header.frame_id:
            self._poses = self._poses or PoseLookup(self)
            pose = self._poses.pose(frame_id, cloud.header, TRANSFORM_TIMEOUT)
        self._frame, self._shown = (cloud, pose, time.monotonic()), None
        for output in self._outputs:
            output.publish()

    def _plan(self, ids: Collection[int] | None = None) -> tuple[Header, list[Grasp]]:
        self._poll()
        frame, graph, settings = self._frame, self._graph, self.settings
        if (
            not (frame and graph)
            or time.monotonic() - frame[2] > SILENCE_TIMEOUT + 1 / settings.max_rate
        ):
            raise ValueError('there is no recent cloud to plan in')
        cloud, pose, _ = frame
        header = Header(graph.header.frame_id, cloud.header.nanoseconds)
        view = View.of(graph_from_message(graph), segments_from_message(cloud, pose))
        listed_in, listed = (
            objects_from_message(self._list, any_id=True) if self._list else (None, [])
        )
        # Another detector's ids are not the segments' labels.
        if not listed_in or listed_in.frame_id != header.frame_id or any(e.text_id for e in listed):
            listed = []
        elif ids is None:  # the list leaves out the pieces of named objects
            ids = {each.id for each in listed}
        with self._lock:
            named = filter(None, map(NamedObjects(self._library.memory).restored, listed))
            return header, grasps_in(view, named, settings, settings.min_grasp_score, ids)

    def _best(self) -> tuple[Header, list[Grasp]]:
        if not self._shown:
            header, grasps = self._plan()
            self._shown = header, best_of_each(grasps)
        return self._shown

    def _build_poses(self) -> PoseArray:
        header, grasps = self._best()
        poses = [pose_message(each.pose) for each in grasps]
        return PoseArray(header=header_message(header), poses=poses)

    def _build_markers(self) -> bytes:
        header, grasps = self._best()
        return self._marker_stream.next(header, grasp_markers(grasps, self.settings))

    def _refresh(self) -> None:
        with self._lock:
            self._library.refresh(**self.settings.only(FolderParameters))


def main() -> None:
    run(GraspNode)
