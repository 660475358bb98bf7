"""`gng_node`: clouds in; the graph, its markers and the objects' segments out."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import Any

from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from gng_perception.formats.point_layout import xyz_of
from gng_perception.io import scene_messages
from gng_perception.io.cdr import Header, MarkerStream
from gng_perception.io.cloud_view import CloudView
from gng_perception.io.graph_file import load_graph, save_graph
from gng_perception.ros.diagnostics import publish_diagnostics
from gng_perception.ros.node import ConfiguredNode, run
from gng_perception.ros.node_parameters import GngNodeParameters
from gng_perception.ros.output import Output
from gng_perception.ros.poses import PoseLookup
from gng_perception.ros.subscription import LatestSubscription
from gng_perception.scene import SceneModel, SceneParameters


class GngNode(ConfiguredNode[GngNodeParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('gng', GngNodeParameters(), **options)
        self._scene = SceneModel(**self.settings.only(SceneParameters))
        self._lock = threading.Lock()  # for the scene, the headers and the outputs
        self._sensor_header = self._header = Header('', 0)
        self._marker_stream = MarkerStream()
        self._poses: PoseLookup | None = None
        self.apply(self.settings)

        self._segments = Output(self, PointCloud2, '~/segments', self._build_segments)
        self._graph_outputs = [
            Output(self, MarkerArray, '~/markers', self._build_markers),
            Output(self, PointCloud2, '~/graph', self._build_graph),
        ]
        self.offer('~/reset', self._reset)
        self.offer('~/save', self._save)
        self.offer('~/load', self._load)
        if self.settings.load_on_start:
            try:
                self.get_logger().info(self._load())
            except (ValueError, OSError) as error:
                self.get_logger().error(f'starting with an empty graph: {error}')

        self._input = LatestSubscription(self, PointCloud2, 'points', self._learn)
        self.every(0.5, self._republish)
        publish_diagnostics(self, self._input, self._figures)

    def apply(self, settings: GngNodeParameters) -> None:
        if settings.target_frame and not self._poses:
            self._poses = PoseLookup(self)

    def close(self) -> None:
        self._input.close()

    def _learn(self, serialised: bytes) -> None:
        cloud = CloudView(serialised)
        settings, header, points = self.settings, cloud.header, xyz_of(cloud)
        if not len(points):
            raise ValueError('the cloud is empty')
        if not header.frame_id:
            self.warn('the clouds have no frame_id, so RViz cannot show the graph')
        pose, frame_id = None, settings.target_frame or header.frame_id
        if settings.target_frame and self._poses:
            pose = self._poses.pose(frame_id, header, settings.transform_timeout)

        with self._lock:
            self._scene.parameters = settings
            if self._header.frame_id not in ('', frame_id):
                self.warn(f'new graph: {self._header.frame_id} changed to {frame_id}')
                self._scene.reset()
            self._sensor_header, self._header = header, Header(frame_id, header.nanoseconds)
            self._scene.update(points, header.nanoseconds / 1e9, pose)
            for output in self._segments, *self._graph_outputs:
                output.publish()
            if why := self._scene.counts.why_empty:
                raise ValueError(why)

    def _build_segments(self) -> bytes:
        return scene_messages.segments_message(self._sensor_header, self._scene.segments)

    def _build_graph(self) -> bytes:
        return scene_messages.graph_message(self._header, self._scene.graph)

    def _build_markers(self) -> bytes:
        markers = scene_messages.graph_markers(self._scene.graph)
        markers += scene_messages.object_markers(self._scene.objects)
        return self._marker_stream.next(self._header, markers)

    def _republish(self) -> None:
        """Someone who comes when no clouds do, as after loading, still gets the graph."""
        if self._header.frame_id and self._lock.acquire(blocking=False):
            try:
                for output in self._graph_outputs:
                    output.republish()
            finally:
                self._lock.release()

    def _reset(self) -> str:
        with self._lock:
            self._scene.reset()
            self._show_graph()
        return 'the graph is empty'

    def _save(self) -> str:
        with self._lock:
            graph, frame_id = self._scene.graph, self._header.frame_id
        if not len(graph.ids):
            raise ValueError('there is no graph to save')
        save_graph(self._graph_file, graph, frame_id)
        return f'saved {len(graph.ids)} nodes in frame {frame_id!r} to {self._graph_file}'

    def _load(self) -> str:
        saved = load_graph(self._graph_file)
        with self._lock:
            frame_id = self.settings.target_frame or self._sensor_header.frame_id or saved.frame_id
            if saved.frame_id not in ('', frame_id):
                raise ValueError(
                    f'{self._graph_file} is in frame {saved.frame_id!r}, but the node learns in '
                    f'{frame_id!r}: set target_frame'
                )
            self._scene.parameters = self.settings
            self._scene.load(saved.graph)
            self._header = Header(frame_id, self._header.nanoseconds)
            self._show_graph()
        return f'loaded {len(saved.graph.ids)} nodes from {self._graph_file}'

    def _show_graph(self) -> None:
        for output in self._graph_outputs if self._header.frame_id else ():
            output.publish()

    @property
    def _graph_file(self) -> Path:
        home = Path(os.environ.get('ROS_HOME') or '~/.ros', 'gng_perception', 'graphs')
        default = home / f'{self.get_fully_qualified_name()[1:]}.npz'
        return Path(self.settings.graph_file or default).expanduser()

    def _figures(self) -> dict[str, object]:
        scene = self._scene
        return {
            'nodes': len(scene),
            'objects': len(scene.objects),
            'error (m)': f'{scene.error:.4f}',
        }


def main() -> None:
    run(GngNode)
