"""Keeping a route to a goal open as the map changes, and steering along it."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import inverse, length, transform
from gng_perception.navigation.ends import NoRoute
from gng_perception.navigation.routes import find_route, is_open
from gng_perception.navigation.terrain import Terrain

# Metres: from a route's end at which the robot has arrived, and from a route that it has left.
ARRIVED, ASTRAY = 0.15, 0.5
# An open route gives way to one of less than this share of its length. Nearer to 1, two ways round
# an obstacle would take turns.
SHORTCUT = 0.8
# Metres along the route to the point that is steered at. More cuts corners, and less weaves.
LOOKAHEAD = 0.4
# Radians to that point beyond which the robot turns on the spot.
SHARPEST_TURN = 0.7


class Navigator:
    """One goal, and the route to it."""

    def __init__(self, goal: np.ndarray) -> None:
        self.goal, self.route = goal, np.empty((0, 3))
        self.problem = ''  # why the route is empty
        self.arrived = False
        self._terrain: Terrain | None = None  # of the last search
        self._start = np.zeros(3)

    def update(self, terrain: Terrain, position: np.ndarray) -> bool:
        """Plan anew if the route is blocked, left or outdone. Return whether it changed."""
        ahead = remainder(self.route, position)
        on_route = len(ahead) > 0 and length(ahead[0, :2] - position[:2]) < ASTRAY
        if on_route and length(ahead[:, :2] - position[:2]).max() < ARRIVED:
            self.arrived = True
        stuck = not len(self.route) and length(position - self._start) < terrain.resolution
        if self.arrived or (terrain is self._terrain and (on_route or stuck)):
            return False
        self._terrain, self._start = terrain, position
        try:
            route, self.problem = find_route(terrain, position, self.goal), ''
            # The goal keeps its level, though the robot's changes on the way.
            self.goal = np.append(self.goal[:2], route[-1, 2])
        except NoRoute as reason:
            route, self.problem = np.empty((0, 3)), str(reason)
        shorter = len(route) and route_length(route) < SHORTCUT * route_length(ahead) - ASTRAY
        misses = [length(r[-1, :2] - self.goal[:2]) if len(r) else np.inf for r in (route, ahead)]
        closer = misses[0] < misses[1] - terrain.resolution
        if on_route and not (shorter or closer) and is_open(terrain, ahead):
            self.problem = ''
            return False
        changed, self.route = not np.array_equal(route, self.route), route
        return changed


def route_length(route: np.ndarray) -> float:
    return float(length(np.diff(route, axis=0)).sum())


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
