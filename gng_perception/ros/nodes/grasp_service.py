"""Grasps as MoveIt asks for them: moveit_msgs/GraspPlanning."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped, Vector3, Vector3Stamped
from moveit_msgs import msg
from moveit_msgs.srv import GraspPlanning
from scipy.spatial.transform import Rotation
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from gng_perception.geometry import inverse, make_pose
from gng_perception.grasping import Grasp
from gng_perception.messages.cdr import Header
from gng_perception.ros.nodes.pose_messages import header_message, pose_message
from gng_perception.ros.parameters.grasp import GraspNodeParameters
from gng_perception.ros.runtime.node import ConfiguredNode

Planner = Callable[[Collection[int] | None], tuple[Header, list[Grasp]]]
# Metres by which the object is lifted, and seconds for the fingers to move.
LIFT, FINGER_TIME = 0.1, 1


def offer_grasps(node: ConfiguredNode[GraspNodeParameters], service: str, plan: Planner) -> None:
    """Offer the GraspPlanning service.

    The target's id must end in an object's id, as the planning scene's ids do. An empty id asks for
    all objects.
    """

    def respond(
        request: GraspPlanning.Request, response: GraspPlanning.Response
    ) -> GraspPlanning.Response:
        codes, name = msg.MoveItErrorCodes, request.target.id
        number = re.search(r'(?:^|object_)([0-9]{1,10})$', name)
        if name and not number:
            node.get_logger().warning(f'no grasp: {name!r} does not end in the id of an object')
            response.error_code.val = codes.INVALID_OBJECT_NAME
            return response
        try:
            header, grasps = plan({int(number[1])} if number else None)
        except ValueError as error:
            node.get_logger().warning(f'no grasp: {error}')
            response.error_code.val = codes.SENSOR_INFO_STALE
            return response
        response.grasps = [
            _message(header, *each, name, node.settings) for each in enumerate(grasps)
        ]
        response.error_code.val = codes.SUCCESS if grasps else codes.PLANNING_FAILED
        return response

    node.create_service(GraspPlanning, service, respond)


def _message(
    header: Header, number: int, grasp: Grasp, target: str, hand: GraspNodeParameters
) -> msg.Grasp:
    stamped, ahead = header_message(header), grasp.pose[:3, 2]
    turn = Rotation.from_euler('xyz', hand.fingertips_rpy).as_quat()
    link = grasp.pose @ inverse(make_pose(hand.fingertips_xyz, turn))

    def straight(direction: np.ndarray, distance: float) -> msg.GripperTranslation:
        vector = Vector3(**dict(zip('xyz', direction.tolist(), strict=True)))
        return msg.GripperTranslation(
            direction=Vector3Stamped(header=stamped, vector=vector),
            desired_distance=distance,
            min_distance=distance / 2,
        )

    def posture(opening: float) -> JointTrajectory:
        point = JointTrajectoryPoint(
            positions=[opening / 2] * len(hand.finger_joints),
            time_from_start=Duration(sec=FINGER_TIME),
        )
        return JointTrajectory(joint_names=list(hand.finger_joints), points=[point])

    return msg.Grasp(
        id=f'{grasp.object_id}/{number}',
        pre_grasp_posture=posture(grasp.opening),
        grasp_posture=posture(0.0),
        grasp_pose=PoseStamped(header=stamped, pose=pose_message(link)),
        grasp_quality=grasp.score,
        pre_grasp_approach=straight(ahead, hand.approach),
        post_grasp_retreat=straight(grasp.retreat, LIFT),
        post_place_retreat=straight(-ahead, hand.approach),
        allowed_touch_objects=[target] * bool(target),
    )
