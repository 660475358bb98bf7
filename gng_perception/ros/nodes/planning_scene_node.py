"""`planning_scene_node`: the object list and the graph in; MoveIt's collision objects out."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2

from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.geometry import transform
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.messages.cdr import Header
from gng_perception.messages.cloud_view import CloudView
from gng_perception.messages.objects import objects_from_message
from gng_perception.ros.nodes.robot_base import RobotBase
from gng_perception.ros.nodes.robot_description import LinkPoses
from gng_perception.ros.parameters.planning_scene import PlanningSceneNodeParameters
from gng_perception.ros.runtime.diagnostics import publish_diagnostics
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.polled import Polled
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.ros.runtime.subscription import LatestSubscription
from gng_perception.shapes import TemplateLibrary
from gng_perception.shapes.store import FolderParameters
from gng_perception.world import WorldObject
from gng_perception.world.planning_scene import PlanningScene

# Seconds between steps while the scene changes or the robot holds something, and otherwise.
BUSY_PERIOD, CALM_PERIOD = 0.2, 0.5
GRAPH_STEPS = 4  # steps between graphs, while the list's objects stay the same
TF_TIMEOUT = 0.1  # seconds


class PlanningSceneNode(ConfiguredNode[PlanningSceneNodeParameters]):
    """Runs on one timer that polls the inputs: waking for each message costs more than the work."""

    def __init__(self, **options: Any) -> None:
        super().__init__('planning_scene', PlanningSceneNodeParameters(), **options)
        try:
            from vision_msgs.msg import Detection3DArray

            from gng_perception.ros.nodes.moveit_client import MoveItClient
        except ImportError as error:
            raise ValueError(f'it needs moveit_msgs and vision_msgs: {error}') from None
        self._library = TemplateLibrary(**self.settings.only(FolderParameters))
        self._poses = PoseLookup(self, on_demand=True)
        self._links = LinkPoses(self, self._poses)
        self._base = RobotBase(self, self._links)
        self._views: list[Any] = []  # subscriptions, while a released body waits to be seen
        self._steps = GRAPH_STEPS  # since the last graph
        self.cleanup()

        self._moveit = MoveItClient(self, lambda: self._scene, self._pose_of_frame)
        self._lists = LatestSubscription(
            self, Detection3DArray, 'shape_recall/objects', self._take_list, polled=True
        )
        self._graphs = LatestSubscription(
            self, PointCloud2, 'gng/graph', self._take_graph, polled=True
        )
        self.while_active(lambda: None, lambda: self._watch_released(False))
        self._timer = self.create_timer(CALM_PERIOD, self._advance, clock=self._steady_clock)
        self._timer.cancel()
        self.while_active(self._timer.reset, self._timer.cancel)
        self.every(1.0, lambda: self._library.refresh(**self.settings.only(FolderParameters)))
        publish_diagnostics(self, lambda: self._lists, self._figures, self._problems)

    def cleanup(self) -> None:
        self._scene = PlanningScene(self._library.memory, self.settings.id_prefix)
        self._graph_frame = self._list_problem = ''
        self._header = Header('', 0)  # of the last list
        self._objects: list[WorldObject] | None = None

    def _advance(self) -> None:
        scene, held = self._scene, self._moveit.held
        scene.padding, scene.reach = self.settings.padding, self.settings.reach or self._base.reach
        released = bool(scene.unplaced or scene.figures['released'])
        frames = {self._graph_frame, self._header.frame_id} - {''}
        moving = len(frames) > 1 and not self._poses.is_static(*frames)
        self._poses.listen(bool(held) or released or moving or self._base.needs_tf)
        self._watch_released(released)
        self._lists.poll()
        if self._list_problem:
            self._set_objects()
        self._steps += 1
        if self._steps >= GRAPH_STEPS or scene.needs_graph or held.keys() & scene.unlocated:
            self._graphs.poll()
        self._place_held(self._header.nanoseconds, 'list')
        self._moveit.step()
        self._timer.timer_period_ns = int(
            1e9 * (BUSY_PERIOD if self._moveit.is_busy else CALM_PERIOD)
        )

    def _take_list(self, serialised: bytes) -> None:
        self._header, self._objects = objects_from_message(serialised, any_id=True)
        self._set_objects()

    def _set_objects(self) -> None:
        """Pass the object list to the scene, transformed into the graph's frame if there is one."""
        header, objects, self._list_problem = self._header, self._objects or [], ''
        frame_id = self._graph_frame or header.frame_id
        if objects and frame_id != header.frame_id:
            try:
                pose = self._poses.pose(frame_id, header, TF_TIMEOUT, 'list')
            except ValueError as error:
                self._list_problem = f"the list is not in the graph's frame: {error}"
                return
            objects = [replace(e, box=e.box.moved(pose), pose=pose @ e.pose) for e in objects]
        self._scene.set_objects(frame_id, objects)

    def _take_graph(self, serialised: bytes) -> None:
        cloud, self._steps = CloudView(serialised), 0
        graph, frame_id = graph_from_message(cloud), cloud.header.frame_id or self._scene.frame_id
        is_new_frame, self._graph_frame = frame_id != self._scene.frame_id, frame_id
        if is_new_frame and self._objects is not None:
            self._scene.set_objects(frame_id, [])
            self._set_objects()
        if base := self._base.at(frame_id):
            self._scene.set_base(*base)
        self._scene.set_graph(frame_id, graph)
        self._place_held(cloud.header.nanoseconds, 'graph')

    def _place_held(self, nanoseconds: int, stream: str) -> None:
        if held := self._moveit.held:
            seen = Header(self._scene.frame_id, nanoseconds)
            holding = sorted({link for link, _ in held.values()})
            links = self._links.poses(holding, seen, 0, stream=stream)[0]
            boxes = {k: box.moved(links[link]) for k, (link, box) in held.items() if link in links}
            self._scene.place_attached(boxes)

    def _pose_of_frame(self, frame_id: str, nanoseconds: int = 0) -> np.ndarray:
        if frame_id == self._scene.frame_id:
            return np.eye(4)
        return self._poses.pose(self._scene.frame_id, Header(frame_id, nanoseconds), TF_TIMEOUT)

    def _watch_released(self, wanted: bool) -> None:
        """Poll two more topics while `wanted`, that is, while there are released bodies.

        gng/segments shows whether their places are in view, and gng/sensors announces a reset.
        """
        while self._views and not wanted:
            self.destroy_subscription(self._views.pop())
        if wanted and not self._views:
            self._views = [
                self.create_subscription(PointCloud2, topic, take, depth, callback_group=Polled())
                for topic, take, depth in (
                    ('gng/segments', self._take_view, 1),
                    ('gng/sensors', self._take_sensors, 100),
                )
            ]
        for view in self._views:
            for _ in range(view.qos_profile.depth):
                if not (taken := view.handle.take_message(PointCloud2, True)):
                    break
                with suppress(ValueError):  # such as a transform that is yet to come
                    view.callback(CloudView(taken[0]))

    def _take_view(self, cloud: CloudView) -> None:
        pose = self._pose_of_frame(cloud.header.frame_id, cloud.header.nanoseconds)
        points = transform(pose, xyz_of(cloud).astype(float))
        self._scene.set_view(pose[:3, 3], points, field_of(cloud, 'label'))

    def _take_sensors(self, cloud: CloudView) -> None:
        if not cloud.header.frame_id:
            self._scene.forget_released()

    def _figures(self) -> dict[str, object]:
        graphs = {f'graph: {key}': value for key, value in self._graphs.figures().items()}
        return {**self._scene.figures, **graphs}

    def _problems(self) -> list[str]:
        own = self._graphs.problem(), self._list_problem, self._moveit.problem, self._base.problem
        return [*own, *self._library.problems]


def main() -> None:
    run(PlanningSceneNode)
