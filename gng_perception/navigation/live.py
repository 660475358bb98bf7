"""The terrain and the grid around a robot, kept up with a graph that changes at every scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gng_perception.gas import Graph
from gng_perception.geometry import length, make_pose, unit
from gng_perception.navigation.blind_zone import BlindZone
from gng_perception.navigation.ends import ground_cell
from gng_perception.navigation.floors import largest_floor
from gng_perception.navigation.grid import FREE, Grid, grid_window, level_grid
from gng_perception.navigation.parameters import RouteParameters
from gng_perception.navigation.sight import Sight
from gng_perception.navigation.terrain import Recent, Terrain
from gng_perception.navigation.window import Window

# Metres: the side of the square around the robot that is drawn anew for each graph.
NEAR_SIZE = 9.6
# A nearby graph covers NEARBY metres around a sensor, and is used up to RELIED_ON metres from the
# robot. The difference allows for the sensor's mounting, and for edges that cross the border.
NEARBY, RELIED_ON = 10.0, 8.5
# Hazards are listed up to HAZARD_REACH metres outside the robot's radius, and never nearer than RIM
# metres outside it.
HAZARD_REACH, RIM = 2.0, 0.01


@dataclass(frozen=True, eq=False)
class Surroundings:
    """A snapshot of the terrain, pose and grid around the robot. It may be read on any thread."""

    terrain: Terrain
    pose: np.ndarray  # 4×4, of the robot
    near: Grid
    sights: Sequence[Sight]
    at_rest: bool  # the robot has not left its first pose
    located: bool = True  # false if the pose is only the middle of the largest floor

    def intruders(self, positions: np.ndarray) -> np.ndarray:
        """Mask of the points that would be in the robot's way where the grid is free."""
        robot, heights = self.terrain.robot, positions[:, 2] - self.near.corner[2]
        return (
            (heights > robot.step)
            & (heights < robot.robot_height)
            & (self.near.at(positions) == FREE)
        )

    def hazards(self) -> np.ndarray | None:
        """Return the points, at the robot's height, that it must not touch; None off the ground.

        A point inside the robot's radius is moved just outside it, or the robot could not move
        away.
        """
        area, position = self.terrain.area(self.near.window), self.pose[:3, 3]
        if not self.located or (cell := ground_cell(area, position)) < 0:
            return None
        radius = area.robot.robot_radius
        offsets = (area.hazards(cell, radius + HAZARD_REACH) - position) * (1, 1, 0)
        return position + unit(offsets) * np.maximum(length(offsets), radius + RIM)[:, None]


class LiveMap:
    """Redraws the grid near the robot for each graph, and the rest of the grid less often."""

    def __init__(self) -> None:
        self._zone = BlindZone()
        self._grid: Grid | None = None

    def look_around(
        self,
        whole: Graph,
        nearby: Graph | None,
        robot: RouteParameters,
        pose: np.ndarray | None,
        sights: Sequence[Sight] = (),
        time: float = 0.0,
    ) -> Surroundings:
        """Return the surroundings. `nearby` is newer than `whole`, and covers NEARBY metres.

        Without a pose, the robot is taken to be on the largest floor.
        """
        if pose is None:
            terrain = Terrain(whole, robot)
            pose = make_pose(largest_floor(terrain.drivable))
            return Surroundings(
                terrain, pose, level_grid(terrain), (), at_rest=False, located=False
            )
        position, zone = pose[:3, 3], self._zone
        recent = Recent(nearby, Window.around(position, RELIED_ON)) if nearby else None
        terrain, size = Terrain(whole, robot, recent), min(NEAR_SIZE, robot.map_size)
        if sights:
            terrain.drivable_in(grid_window(terrain, position, size))  # once, for all that follows
            terrain = zone.update(terrain, pose, sights, time)
        return Surroundings(
            terrain, pose, level_grid(terrain, position, size), sights, zone.at_rest
        )

    def grid(self, now: Surroundings, wide: Grid | None = None) -> Grid:
        """Return the full grid: the last `wide` grid, overlaid with each near grid since."""
        terrain, near = now.terrain, now.near
        window = grid_window(terrain, now.pose[:3, 3], terrain.robot.map_size)
        grid = Grid.unknown(window, near.corner[2], near.resolution)
        for each in wide or self._grid, near:
            if each and each.resolution == grid.resolution:
                grid.paste(each)
        self._grid = grid
        return replace(grid, problem=near.problem)


def wide_grid(now: Surroundings) -> Grid | None:
    """Return the full grid drawn anew, or None if the near grid already covers it."""
    terrain, position = now.terrain, now.pose[:3, 3]
    if grid_window(terrain, position, terrain.robot.map_size) in now.near.window:
        return None
    return level_grid(terrain, position)
