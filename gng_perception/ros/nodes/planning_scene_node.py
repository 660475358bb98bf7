"""`planning_scene_node`: the object list and the graph in; MoveIt's collision objects out."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import Any

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2

from gng_perception.geometry.boxes import Box
from gng_perception.io.scene_messages import graph_from_records
from gng_perception.messages.objects import objects_from_message
from gng_perception.ros.parameters.planning_scene import PlanningSceneNodeParameters
from gng_perception.ros.runtime.diagnostics import publish_diagnostics
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.ros.runtime.subscription import LatestSubscription
from gng_perception.shapes import TemplateLibrary
from gng_perception.shapes.store import FolderParameters
from gng_perception.world.planning_scene import PlanningScene

PERIOD = 0.1  # seconds between bursts of messages, and between lists
GRAPH_RATE = 1.0  # Hz
# Seconds between questions to MoveIt, and before one is given up.
REPORT_PERIOD, REPORT_TIMEOUT = 0.25, 5.0


class PlanningSceneNode(ConfiguredNode[PlanningSceneNodeParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('planning_scene', PlanningSceneNodeParameters(), **options)
        try:
            from sensor_msgs_py.point_cloud2 import read_points
            from vision_msgs.msg import Detection3DArray

            from gng_perception.ros.nodes import collision_messages as moveit
        except ImportError as error:
            raise ValueError(
                f'it needs moveit_msgs, vision_msgs and sensor_msgs_py: {error}'
            ) from None
        self._moveit, self._read_points = moveit, read_points
        self._library = TemplateLibrary(**self.settings.only(FolderParameters))
        self._lock = threading.Lock()  # for the library and the scene
        self._poses = PoseLookup(self)
        self._subscribers, self._asked, self._answer = 0, 0.0, None
        self.cleanup()

        self._publisher = self.create_publisher(moveit.CollisionObject, 'collision_object', 100)
        self._client = self.create_client(moveit.GetPlanningScene, 'get_planning_scene')
        self.subscribe(
            moveit.AttachedCollisionObject, 'attached_collision_object', self._attach, 10
        )
        self._lists = LatestSubscription(
            self, Detection3DArray, 'shape_recall/objects', self._take_list, lambda: 1 / PERIOD
        )
        self._graphs = LatestSubscription(
            self, PointCloud2, 'gng/graph', self._take_graph, lambda: GRAPH_RATE
        )
        self.every(PERIOD, self._send)
        self.every(REPORT_PERIOD, self._ask)
        self.every(1.0, self._refresh)
        publish_diagnostics(self, lambda: self._lists, self._figures, self._problems)

    def cleanup(self) -> None:
        self._scene = PlanningScene(self._library.memory, self.settings.id_prefix)
        self._held: dict[str, tuple[str, Box]] = {}  # each attached body's link, and its box there

    def _take_list(self, serialised: bytes) -> None:
        (header, objects), held = objects_from_message(serialised), self._held
        links = self._poses.link_poses({link for link, _ in held.values()}, header, PERIOD)[0]
        boxes = {key: box.moved(links[link]) for key, (link, box) in held.items() if link in links}
        with self._lock:
            self._scene.set_objects(header.frame_id, objects)
            self._scene.place_attached(boxes)

    def _take_graph(self, serialised: bytes) -> None:
        cloud = deserialize_message(serialised, PointCloud2)
        graph = graph_from_records(self._read_points(cloud))
        with self._lock:
            self._scene.set_graph(cloud.header.frame_id, graph)

    def _attach(self, message: Any) -> None:
        body = message.object
        with self._lock:
            if body.operation == body.REMOVE:
                self._scene.detach(body.id)
            else:
                self._scene.attach(body.id)

    def _send(self) -> None:
        before, self._subscribers = self._subscribers, self._publisher.get_subscription_count()
        with self._lock:
            self._scene.padding = self.settings.padding
            if self._subscribers > before:
                self._scene.resend()
            changes = self._scene.changes() if self._subscribers else []
        for change in changes:
            self._publisher.publish(self._moveit.collision_object(change))

    def _ask(self) -> None:
        """What is attached through a service, as by the Task Constructor, shows on no topic."""
        if self._answer and not self._answer.done():
            if time.monotonic() - self._asked < REPORT_TIMEOUT:
                return
            self._client.remove_pending_request(self._answer)
            self._answer = None
        if self._client.service_is_ready():
            self._asked = time.monotonic()
            self._answer = self._client.call_async(self._moveit.scene_request())
            self._answer.add_done_callback(lambda answer: self._compare(answer.result().scene))

    def _compare(self, scene: Any) -> None:
        bodies = [each.object for each in scene.robot_state.attached_collision_objects]
        held = {}
        for body in bodies:
            with suppress(ValueError):  # a pose that is not finite must not end the node
                if box := self._moveit.box_of(body):
                    held[body.id] = body.header.frame_id, box
        self._held = held
        with self._lock:
            world = [body.id for body in scene.world.collision_objects]
            self._scene.compare(world, [body.id for body in bodies])

    def _refresh(self) -> None:
        with self._lock:
            self._library.parameters = self._library.parameters.changed(
                self.settings.only(FolderParameters)
            )
            self._library.refresh()

    def _figures(self) -> dict[str, object]:
        graphs = {f'graph: {key}': value for key, value in self._graphs.figures().items()}
        return {**self._scene.figures, **graphs}

    def _problems(self) -> list[str]:
        unheard = f'nothing subscribes to {self._publisher.topic_name}; is move_group running?'
        return [self._graphs.problem(), unheard * (not self._subscribers), *self._library.problems]


def main() -> None:
    run(PlanningSceneNode)
