"""The parameters of the two recall nodes. It imports no ROS, so `gng` reads them too."""

from __future__ import annotations

from dataclasses import dataclass

from gng_perception.memory import MemoryParameters
from gng_perception.parameters import parameter
from gng_perception.ros.parameters.lifecycle import LifecycleParameters
from gng_perception.shapes import LibraryParameters


@dataclass(frozen=True)
class ShapeRecallNodeParameters(LifecycleParameters, LibraryParameters):
    max_rate: float = parameter(
        10.0,
        'The most frames a second to work on; it always takes the newest.',
        unit='Hz',
        low=0.1,
        high=1000,
    )
    target_frame: str = parameter(
        '',
        "The fixed frame of ~/objects, through tf2: the same as gng's. Empty: the segments' own "
        'frame, for a sensor that does not move.',
    )
    transform_timeout: float = parameter(
        0.2, "How long to wait for the transform at a cloud's stamp.", unit='s', low=0, high=5
    )
    publish_tf: bool = parameter(False, 'Publish a frame for each named object on /tf.')

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, 'target_frame', self.target_frame.strip().lstrip('/'))


@dataclass(frozen=True)
class GridRecallNodeParameters(LifecycleParameters, MemoryParameters):
    patterns: str = parameter(
        '', 'A text file of patterns, as for `gng hopfield`. Empty: the ten 5×7 digits.'
    )
    occupied_threshold: int = parameter(
        50, 'A cell of this value or more is on, and one below it off.', unit='%', low=1, high=100
    )
