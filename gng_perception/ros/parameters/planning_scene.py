"""The parameters of `planning_scene_node`. It imports no ROS."""

from __future__ import annotations

from dataclasses import dataclass

from gng_perception.parameters import parameter
from gng_perception.ros.parameters.lifecycle import LifecycleParameters
from gng_perception.shapes.store import FolderParameters


@dataclass(frozen=True)
class PlanningSceneNodeParameters(LifecycleParameters, FolderParameters):
    padding: float = parameter(
        0.0,
        'How far each object is grown to its sides. It grows twice as far up, and not down into '
        'what it stands on.',
        unit='m',
        low=0,
        high=1,
    )
    reach: float = parameter(
        0.0,
        "How far from the robot's root link what is neither object nor support goes into the "
        'scene. 0: as far as the links in robot_description get, and 0.5 m for the hand and its '
        'load. Without a description there is no limit.',
        unit='m',
        low=0,
    )
    id_prefix: str = parameter(
        'gng_',
        'The start of the ids that it gives and owns. Two such nodes on one MoveIt need one each.',
        read_only=True,
    )
