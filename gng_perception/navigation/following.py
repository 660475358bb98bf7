"""Keeping a route to a goal open as the map changes, and steering along it."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import inverse, length, transform
from gng_perception.navigation.ends import NoRoute
from gng_perception.navigation.routes import find_route, route_length
from gng_perception.navigation.terrain import Terrain
from gng_perception.navigation.window import Window

# Metres: the robot has arrived within ARRIVED of a route's end, and has left a route beyond ASTRAY.
ARRIVED, ASTRAY = 0.15, 0.5
# A new route replaces an open one only if it is cheaper by the share SAVING plus LEAST_SAVING
# metres. With less, the route would flip between two ways round an obstacle.
SAVING, LEAST_SAVING = 0.03, 0.3
# Metres around the robot in which its route is checked against each new terrain.
WATCHED = 3.0
# Metres along the route to the point that is steered at. More cuts corners, and less weaves.
LOOKAHEAD = 0.4
# The robot turns on the spot if the bearing to the lookahead point exceeds this many radians.
SHARPEST_TURN = 0.7


class Navigator:
    """One goal, and the route to it."""

    def __init__(self, goal: np.ndarray) -> None:
        self.goal, self.route = goal, np.empty((0, 3))
        self.problem: NoRoute | None = None  # why the route is empty
        self.arrived = False
        self._terrain: Terrain | None = None  # of the last search
        self._start = np.zeros(3)

    def update(self, terrain: Terrain, position: np.ndarray, improve: bool = True) -> bool:
        """Replan, and return whether the route changed.

        The route is replaced if it is blocked, the robot has left it, or a cheaper one exists.
        Without `improve`, there is no search while the route is open nearby or after one has
        failed.
        """
        ahead = remainder(self.route, position)
        on_route = len(ahead) > 0 and length(ahead[0, :2] - position[:2]) < ASTRAY
        self.arrived = bool(on_route and length(ahead[:, :2] - position[:2]).max() < ARRIVED)
        stuck = not len(self.route) and length(position - self._start) < terrain.robot.resolution
        if self.arrived or (terrain is self._terrain and (on_route or stuck)):
            return False
        if not improve and (self.problem or (on_route and _is_open(terrain, ahead))):
            return False
        self._terrain, self._start = terrain, position
        try:
            route, self.problem = find_route(terrain, position, self.goal), None
            # The goal keeps its level, though the robot's changes on the way.
            self.goal = np.append(self.goal[:2], route[-1, 2])
        except NoRoute as reason:
            route, self.problem = np.empty((0, 3)), reason
        to_beat = self._cost(terrain, ahead) * (1 - SAVING) - LEAST_SAVING if on_route else np.inf
        if to_beat < self._cost(terrain, route):
            self.problem = None
            return False
        changed, self.route = not np.array_equal(route, self.route), route
        return changed

    def _cost(self, terrain: Terrain, route: np.ndarray) -> float:
        """Return a route's cost in metres of open ground, with a penalty for ending short."""
        if not len(route):
            return np.inf
        costs = terrain.area(Window.around(route, 1)).costs_at(route)
        miss = length(route[-1, :2] - self.goal[:2])
        return float(costs.mean() * (route_length(route) + 1e-3) + 10 * miss)


def _is_open(terrain: Terrain, route: np.ndarray) -> bool:
    near = Window.around(route[0], WATCHED)
    costs = terrain.area(near.grown(1)).costs_at(route[near.holds(route)])
    return bool(np.isfinite(costs).all())


def remainder(route: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The route from its point that is nearest to the position."""
    return route[length(route - position).argmin() :] if len(route) else route


def steer(
    route: np.ndarray, pose: np.ndarray, speed: float, turn_rate: float
) -> tuple[float, float]:
    """Pure pursuit: the forward and the angular velocity for a robot at this 4×4 pose."""
    ahead = transform(inverse(pose), remainder(route, pose[:3, 3]))[:, :2]
    beyond = np.flatnonzero(length(ahead) >= LOOKAHEAD)
    if not len(ahead) or (not len(beyond) and length(ahead[-1]) < ARRIVED / 2):
        return 0.0, 0.0
    target = ahead[beyond[0] if len(beyond) else -1]
    bearing, distance = np.arctan2(target[1], target[0]), length(target)
    if abs(bearing) > SHARPEST_TURN:
        return 0.0, float(np.copysign(turn_rate, bearing))
    curvature = 2 * np.sin(bearing) / distance
    forward = min(speed * min(distance / LOOKAHEAD, 1), turn_rate / max(abs(curvature), 1e-9))
    return float(forward), float(forward * curvature)
