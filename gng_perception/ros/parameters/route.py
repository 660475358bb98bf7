"""The parameters of `route_node` and `path_follower`. It imports no ROS."""

from __future__ import annotations

from dataclasses import dataclass

from gng_perception.navigation import RouteParameters
from gng_perception.parameters import parameter
from gng_perception.ros.parameters.lifecycle import LifecycleParameters


@dataclass(frozen=True)
class RouteNodeParameters(LifecycleParameters, RouteParameters):
    robot_frame: str = parameter(
        'base_link',
        "The robot's frame, through tf2: where routes start, and whose level ~/map shows. Empty: "
        'only ~/plan plans, and ~/map shows the level of its last start.',
    )
    sensor_timeout: float = parameter(
        1.2,
        'The robot is stopped when any one sensor has been silent for this long.',
        unit='s',
        low=0.1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, 'robot_frame', self.robot_frame.strip().lstrip('/'))


@dataclass(frozen=True)
class PathFollowerParameters(LifecycleParameters):
    speed: float = parameter(0.5, 'The forward speed.', unit='m/s', low=0.01, high=2)
    turn_rate: float = parameter(1.0, 'The fastest turn.', unit='rad/s', low=0.01, high=4)
