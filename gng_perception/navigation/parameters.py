"""The robot that a route is for."""

from __future__ import annotations

from dataclasses import dataclass

from gng_perception.parameters import Parameters, parameter

# In cells. A larger grid would take gigabytes to draw.
MAX_SIDE = 8000


@dataclass(frozen=True)
class RouteParameters(Parameters):
    robot_radius: float = parameter(
        0.3, 'The radius of a circle around the whole robot.', unit='m', low=0, high=10
    )
    robot_height: float = parameter(
        1.0, 'The robot passes under nothing lower than this.', unit='m', low=0.05, high=20
    )
    max_slope: float = parameter(
        0.35, 'The steepest ground that it drives on.', unit='rad', low=0, high=1.0
    )
    max_step: float = parameter(
        0.05,
        'The highest step that it drives up or down. Under 0.02 counts as 0.02, for noise.',
        unit='m',
        low=0,
        high=2,
    )
    resolution: float = parameter(
        0.05, 'The side of a cell of the grid.', unit='m', low=0.005, high=1
    )
    map_size: float = parameter(
        40.0,
        'The side of the square around the robot that the grid covers. Routes may leave it.',
        unit='m',
        low=4,
        high=1000,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.map_size > MAX_SIDE * self.resolution:
            raise ValueError(
                f'map_size must be at most {MAX_SIDE * self.resolution:g} m at a resolution of '
                f'{self.resolution:g} m'
            )

    @property
    def step(self) -> float:
        return max(self.max_step, 0.02)
