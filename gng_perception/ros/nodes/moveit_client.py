"""The MoveIt client: reads the planning scene, and then sends it the changes."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from moveit_msgs.msg import AttachedCollisionObject, CollisionObject
from moveit_msgs.msg import PlanningScene as SceneMessage
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene

from gng_perception.geometry.boxes import Box
from gng_perception.ros.nodes import collision_messages as messages
from gng_perception.ros.runtime.lifecycle import ManagedNode
from gng_perception.world.contacts import Pair
from gng_perception.world.planning_scene import BURST, PlanningScene

# Seconds between scene requests when nothing has changed: while holding an object, and otherwise.
HOLDING_PERIOD, CALM_PERIOD = 0.5, 2.9
CALM, TIMEOUT = 2.0, 5.0  # seconds: busy after a change; request timeout
# This many refusals in a row are reported. A single one may be due to a body attached meanwhile.
MAX_REFUSALS = 3
MAX_WAITS = 5  # scene replies to wait for the transform of a link that holds a body


class MoveItClient:
    """Updates MoveIt through `apply_planning_scene` or, without that service, topics."""

    def __init__(
        self,
        node: ManagedNode,
        scene: Callable[[], PlanningScene],
        pose_of_frame: Callable[[str], np.ndarray],
    ) -> None:
        """`pose_of_frame` returns a frame's pose in the scene's frame, or raises ValueError."""
        self._node, self._scene, self._pose_of_frame = node, scene, pose_of_frame
        self._bodies = node.create_publisher(CollisionObject, 'collision_object', 100)
        self._diffs = node.create_publisher(SceneMessage, 'planning_scene', 10)
        self._get = node.create_client(GetPlanningScene, 'get_planning_scene')
        self._apply = node.create_client(ApplyPlanningScene, 'apply_planning_scene')
        node.subscribe(AttachedCollisionObject, 'attached_collision_object', self._attach, 10)
        self._request: tuple[Any, Any] | None = None  # the pending client and future
        self._called, self._subscribers, self._refusals = -np.inf, 0, 0
        self._waits, self._changed = 0, -np.inf
        self._allowed: set[Pair] = set()  # as last sent
        self.held: dict[str, tuple[str, Box]] = {}  # each attached body's link, and its box there

    @property
    def problem(self) -> str:
        if not (self._subscribers or self._apply.service_is_ready()):
            return f'nothing subscribes to {self._bodies.topic_name}; is move_group running?'
        refused = f'MoveIt refuses the bodies; does it know the frame {self._scene().frame_id!r}?'
        return refused * (self._refusals >= MAX_REFUSALS)

    @property
    def is_busy(self) -> bool:
        return bool(self.held) or time.monotonic() < self._changed + CALM

    def step(self) -> None:
        scene, waited = self._scene(), time.monotonic() - self._called
        before, self._subscribers = self._subscribers, self._bodies.get_subscription_count()
        if self._subscribers > before:
            scene.resend()
        if self._request:
            client, future = self._request
            if waited < TIMEOUT and client.service_is_ready():
                return
            client.remove_pending_request(future)
            self._request = None
            scene.resend()
        if not self._get.service_is_ready():
            self.held = {}
            scene.place_released(dict.fromkeys(scene.unplaced))
            self._send_changes(None)
        elif waited >= (HOLDING_PERIOD if self.held else CALM_PERIOD) or scene.needs_report:
            # Poll, since a body attached through a service, as by the Task Constructor, shows on no
            # topic.
            unplaced = scene.unplaced
            request = messages.scene_request(with_shapes=bool(unplaced))
            self._call(self._get, request, lambda answer: self._compare(answer.scene, unplaced))

    def _call(self, client: Any, request: Any, then: Callable[[Any], None]) -> None:
        def finish(future: Any) -> None:
            self._request = None
            if self._node.active:
                then(future.result())

        self._request, self._called = (client, client.call_async(request)), time.monotonic()
        self._request[1].add_done_callback(finish)

    def _attach(self, message: AttachedCollisionObject) -> None:
        scene, body = self._scene(), message.object
        if body.operation == body.REMOVE:
            scene.detach(body.id, message.link_name)
        else:
            scene.attach(body.id, message.link_name)

    def _compare(self, report: SceneMessage, unplaced: list[str]) -> None:
        scene, attached = self._scene(), report.robot_state.attached_collision_objects
        world = {each.id: each for each in report.world.collision_objects}
        self.held, placed = {}, dict.fromkeys(unplaced)
        for each in attached:
            with suppress(ValueError):  # a pose that is not finite must not end the node
                if body := messages.body_of(each.object):
                    self.held[each.object.id] = each.object.header.frame_id, body.box
        for key in placed.keys() & world.keys():
            with suppress(ValueError):
                if body := messages.body_of(world[key]):
                    to_scene = self._pose_of_frame(world[key].header.frame_id)
                    placed[key] = body.put_at(to_scene @ body.pose)
        scene.compare(world, {each.object.id: each.link_name for each in attached})
        scene.place_released(placed)
        # Until it is known where a newly held body is, it would be taken for an obstacle.
        self._waits = self._waits + 1 if self.held.keys() & scene.unlocated else 0
        if not 0 < self._waits <= MAX_WAITS:
            self._send_changes(report.allowed_collision_matrix)

    def _send_changes(self, matrix: Any) -> None:
        scene, by_service = self._scene(), self._apply.service_is_ready()
        if not (by_service or self._subscribers):
            return
        bodies = list(map(messages.collision_object, scene.changes(None if by_service else BURST)))
        if bodies or scene.unplaced:
            self._changed = time.monotonic()
        if matrix:
            allowed, revoked = scene.contacts, self._allowed - scene.contacts
            self._allowed, matrix = allowed, messages.changed_matrix(matrix, allowed, revoked)
        if not (bodies or matrix):
            return
        diff = SceneMessage(is_diff=True)
        diff.robot_state.is_diff = True
        if matrix:
            diff.allowed_collision_matrix = matrix
        if not by_service:
            for body in bodies:
                self._bodies.publish(body)
            if matrix:
                self._diffs.publish(diff)
        else:
            diff.world.collision_objects = bodies
            self._call(self._apply, ApplyPlanningScene.Request(scene=diff), self._count_refusals)

    def _count_refusals(self, answer: ApplyPlanningScene.Response) -> None:
        self._refusals = 0 if answer.success else self._refusals + 1
