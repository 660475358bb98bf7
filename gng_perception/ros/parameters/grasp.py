"""The parameters of `grasp_node`. It imports no ROS, so `gng` reads them too."""

from __future__ import annotations

from dataclasses import dataclass

from gng_perception.grasping import Gripper
from gng_perception.grasping.grasps import MIN_SCORE
from gng_perception.parameters import parameter
from gng_perception.ros.parameters.lifecycle import LifecycleParameters
from gng_perception.shapes.store import FolderParameters


@dataclass(frozen=True)
class GraspParameters(Gripper):
    min_grasp_score: float = parameter(
        MIN_SCORE, 'A grasp that is less likely to hold is not offered.', low=0, high=1
    )


@dataclass(frozen=True)
class GraspNodeParameters(LifecycleParameters, FolderParameters, GraspParameters):
    max_rate: float = parameter(
        2.0, 'The most frames a second to plan in.', unit='Hz', low=0.1, high=1000
    )
    fingertips_xyz: tuple[float, float, float] = parameter(
        (0.0, 0.0, 0.0),
        "For ~/plan: the point between the fingertips, in the end effector's parent link.",
        unit='m',
        low=-2,
        high=2,
    )
    fingertips_rpy: tuple[float, float, float] = parameter(
        (0.0, 0.0, 0.0),
        'And the roll, pitch and yaw there of a frame that advances along z and closes along y.',
        unit='rad',
        low=-7,
        high=7,
    )
    finger_joints: tuple[str, ...] = parameter(
        (), "For ~/plan's postures: the sliding joints that each open a finger from 0."
    )
