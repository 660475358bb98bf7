"""`gng_node`: clouds or depth images in; the graph, the objects and the labelled clouds out."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2

from gng_perception.formats.images import Camera
from gng_perception.formats.point_layout import colours_of, xyz_of
from gng_perception.io import scene_messages
from gng_perception.io.frames import Frame
from gng_perception.io.graph_file import load_graph
from gng_perception.io.graph_store import GraphStore, digest
from gng_perception.io.rgbd import PixelCloud
from gng_perception.messages import objects as object_messages
from gng_perception.messages.cdr import Header
from gng_perception.messages.cloud_view import CloudView
from gng_perception.pipeline import Pipeline
from gng_perception.ros.nodes.camera_input import CameraInput
from gng_perception.ros.nodes.map_publisher import MapPublisher, MapState
from gng_perception.ros.nodes.robot_description import RobotDescription
from gng_perception.ros.nodes.sensor_publisher import SensorPublisher
from gng_perception.ros.parameters.gng import CAMERA_INFO, GngNodeParameters
from gng_perception.ros.runtime.diagnostics import publish_diagnostics
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.output import POLL_PERIOD, Output
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.ros.runtime.subscription import LatestSubscription
from gng_perception.scene import ImageBox, SceneGraph, SceneModel, SceneParameters
from gng_perception.shapes.store import home_folder
from gng_perception.viz.markers import OverlayRecorder

# The rate (Hz) at which recall's names are copied into the scene, to be saved with the graph.
NAMES_RATE = 4.0


class GngNode(ConfiguredNode[GngNodeParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('gng', GngNodeParameters(), **options)
        self._scene = SceneModel(**self.settings.only(SceneParameters))
        self._pipeline, self._store = Pipeline(self._scene), GraphStore()
        self._lock = threading.Lock()  # for the pipeline
        self._problems: list[str] = []
        self._load_failure = ''
        self._counts: dict[str, object] = {}
        self._logged_notices: set[str] = set()
        self._poses: PoseLookup | None = None
        self.apply(self.settings)
        self._robot = RobotDescription(self, self._lookup) if self.settings.filter_body else None

        self._clouds = [
            Output(self, PointCloud2, topic, partial(self._build_cloud, build))
            for topic, build in scene_messages.CLOUD_TOPICS.items()
        ]
        self._map, self._overlays = MapPublisher(self), OverlayRecorder()
        self._sensors = SensorPublisher(self, self.settings.sensors)
        self._cameras = {CAMERA_INFO: CameraInput(self, CAMERA_INFO)}
        self._lists = [Output(self, PointCloud2, '~/tracks', self._build_tracks)]
        try:
            from vision_msgs.msg import Detection3DArray as Objects
        except ImportError:
            self.get_logger().info(
                'vision_msgs is not installed, so there is no ~/objects or detections_2d'
            )
        else:
            self._lists.append(
                Output(self, Objects, '~/objects', self._build_objects, latched=True)
            )
            LatestSubscription(
                self, Objects, 'shape_recall/objects', self._keep_names, lambda: NAMES_RATE
            )
            self._cameras[CAMERA_INFO].detections(self._classify)
        for output in self._lists:
            self.every(POLL_PERIOD, output.republish)
        self._show()
        self.offer('~/reset', self._reset)
        self.offer('~/save', self._save)
        self.offer('~/load', self._load)

        self._inputs = self._subscribe()
        publish_diagnostics(
            self, lambda: self._active_inputs[0][1], self._figures, self._all_problems
        )

    def _subscribe(self) -> dict[str, LatestSubscription]:
        cameras, inputs = self.settings.cameras, {}
        for topic in (each for each in self.settings.topics if each not in cameras):
            take = partial(self._take_cloud, topic)
            inputs[topic] = LatestSubscription(self, PointCloud2, topic, take, slot=_frame_id)
        for topic, (info, colour) in cameras.items():
            if info not in self._cameras:
                self._cameras[info] = CameraInput(self, info)
            inputs[topic] = self._cameras[info].images(topic, colour, partial(self._learn, topic))
        return inputs

    @property
    def _active_inputs(self) -> list[tuple[str, LatestSubscription]]:
        """The inputs that should have messages: all named sensors, or `points` or `depth`."""
        inputs = list(self._inputs.items())
        return [each for each in inputs if self.settings.sensors or each[1].in_use] or inputs[:1]

    def apply(self, settings: GngNodeParameters) -> None:
        if settings.needs_transforms:
            self._lookup()

    def configure(self) -> None:
        if self.settings.load_on_start:
            self._load_on_start()

    def cleanup(self) -> None:
        self._reset()

    def close(self) -> None:
        self._map.close()

    def _lookup(self) -> PoseLookup:
        self._poses = self._poses or PoseLookup(self)
        return self._poses

    def _take_cloud(self, topic: str, serialised: bytes) -> None:
        cloud = CloudView(serialised)
        shape = cloud.height, cloud.width
        self._learn(topic, cloud.header, PixelCloud(xyz_of(cloud), colours_of(cloud), shape))

    def _learn(self, topic: str, header: Header, cloud: PixelCloud) -> None:
        settings, received = self.settings, self.now().nanoseconds
        if not header.frame_id:
            self.warn('the clouds have no frame_id, so RViz cannot show the graph')
        name, sensor = settings.sensor_for(topic, header.frame_id)
        frame = Frame(
            cloud.points,
            header.nanoseconds / 1e9,
            header.frame_id,
            self._pose(settings.target_frame, header) if settings.target_frame else None,
            header.nanoseconds,
            received,
            colours=cloud.colours,
        )
        if sensor.sensor_frame:
            mount = self._pose(header.frame_id, Header(sensor.sensor_frame, header.nanoseconds))
            frame = frame.seen_from(sensor.sensor_frame, mount)
        if self._robot:
            seen = Header(frame.frame_id, header.nanoseconds)
            body = self._robot.at(
                seen, settings.body_padding, settings.transform_timeout, settings.frame_prefix
            )
            frame = replace(frame, body=body)

        with self._lock:
            self._scene.parameters, self._scene.filters = settings, {name: sensor}
            graphs = self._pipeline.graphs
            self._pipeline.learn(frame, settings.target_frame, name)
            if self._pipeline.graphs != graphs:
                self._sensors.reset()
                self.warn(f'new graph: the frame has changed to {self._pipeline.frame_id!r}')
            if self._scene.counts.returned:
                learned = Header(self._pipeline.frame_id, header.nanoseconds)
                self._sensors.show(learned, self._scene, frame, name, cloud.shape)
            for output in self._clouds:
                output.publish()
            self._show()
            if why := self._scene.counts.why_empty:
                raise ValueError(why)

    def _classify(self, header: Header, boxes: list[ImageBox], camera: Camera) -> None:
        if not (frame_id := self._pipeline.frame_id):
            return
        pose = np.eye(4)
        if header.frame_id != frame_id:
            pose = self._lookup().pose(frame_id, header, self.settings.transform_timeout, 'boxes')
        with self._lock:
            self._scene.classify(boxes, camera, header.nanoseconds / 1e9 or None, pose)

    def _keep_names(self, serialised: bytes) -> None:
        header, named = object_messages.objects_from_message(serialised)
        with self._lock:
            if header.frame_id == self._pipeline.frame_id:
                self._pipeline.keep_names(named)

    def _pose(self, frame_id: str, header: Header) -> Any:
        assert self._poses
        return self._poses.pose(frame_id, header, self.settings.transform_timeout)

    def _build_cloud(self, build: Callable[[Header, SceneModel], bytes]) -> bytes:
        frame = self._pipeline.frame
        header = Header(frame.frame_id, frame.nanoseconds)
        return build(header, self._scene)

    def _build_objects(self) -> bytes:
        header, objects, _ = self._listed
        return object_messages.objects_message(header, objects)

    def _build_tracks(self) -> bytes:
        header, _, remembered = self._listed
        return object_messages.tracks_message(header, remembered)

    def _show(self) -> None:
        """Pass the scene's state to the other threads."""
        pipeline, scene, objects = self._pipeline, self._scene, self._scene.objects
        if pipeline.frame_id or pipeline.frame.points.size:
            header = Header(pipeline.frame_id, pipeline.frame.nanoseconds)
            overlay = self._overlays.next(scene, self.settings.true_colour)
            self._map.show(MapState(header, scene.snapshot(), overlay))
            self._listed = header, pipeline.objects, scene.remembered_objects
            for output in self._lists:
                output.publish()
        self._problems = pipeline.problems
        self._counts = {
            'nodes': len(scene),
            'evicted nodes': scene.evicted,
            'objects': len(objects),
            'remembered objects': len(pipeline.objects),
            'error (m)': f'{scene.error:.4f}',
        }
        for notice in set(pipeline.notices) - self._logged_notices:
            self._logged_notices.add(notice)
            self.get_logger().warning(notice)

    def _reset(self) -> str:
        with self._lock:
            self._pipeline.reset()
            self._sensors.reset()
            self._show()
        return 'the graph is empty'

    def _save(self) -> str:
        with self._lock:
            pipeline, snapshot = self._pipeline, self._scene.snapshot()
            frame_id, lineage = pipeline.frame_id, pipeline.lineage
            objects = self._scene.remembered_objects
        path, graph = self._graph_file, SceneGraph.of(snapshot, objects)
        self._store.save(path, graph, frame_id, lineage)
        self._load_failure = ''
        return f'saved {len(graph.ids)} nodes in frame {frame_id!r} to {path}'

    def _load(self) -> str:
        path = self._graph_file
        content, saved = digest(path), load_graph(path)
        with self._lock:
            self._scene.parameters = self.settings
            self._pipeline.load(saved, self.settings.target_frame)
            self._store.remember(path, self._pipeline.lineage, content)
            self._show()
        self._load_failure = ''
        return f'loaded {len(saved.graph.ids)} nodes from {path}'

    def _load_on_start(self) -> None:
        try:
            self.get_logger().info(self._load())
        except FileNotFoundError:
            self.get_logger().warning(f'starting with an empty graph: no {self._graph_file} yet')
        except (ValueError, OSError) as error:
            self._load_failure = f'started with an empty graph: {error}'
            self.get_logger().error(self._load_failure)

    @property
    def _graph_file(self) -> Path:
        default = home_folder() / 'graphs' / f'{self.get_fully_qualified_name()[1:]}.npz'
        return Path(self.settings.graph_file or default).expanduser()

    def _figures(self) -> dict[str, object]:
        return self._counts | {
            f'{topic}: {name}': value
            for topic, subscription in self._active_inputs[1:]
            for name, value in subscription.figures().items()
        }

    def _all_problems(self) -> list[str]:
        others = [subscription.problem() for _, subscription in self._active_inputs[1:]]
        others += [problem for camera in self._cameras.values() for problem in camera.problems]
        body = self._robot.problems if self._robot else []
        return [*others, self._sensors.problem(), self._load_failure, *self._problems, *body]


def _frame_id(serialised: bytes) -> str:
    try:
        return CloudView(serialised).header.frame_id
    except ValueError:
        return ''


def main() -> None:
    run(GngNode)
