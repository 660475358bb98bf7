"""Exploring toward a goal that has no known route yet. The robot never leaves the seen ground."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt, label

from gng_perception.geometry import length, unit
from gng_perception.navigation import _search
from gng_perception.navigation.area import Area
from gng_perception.navigation.ends import BELOW, TOLERANCE, Failure, start_cell
from gng_perception.navigation.following import Navigator, remainder
from gng_perception.navigation.grid import OCCUPIED, UNKNOWN, Grid, level_grid
from gng_perception.navigation.live import Surroundings
from gng_perception.navigation.sight import blind_range
from gng_perception.navigation.window import Window

# Metres: the margin around the robot and the goal for the search through unknown space, and that
# search's cell size.
MARGIN, COARSE = 6.0, 0.1
# The cost of a metre of unknown ground, and of a metre in the blind zone, which the robot must
# leave to see it. Within BESIDE metres of touching an obstacle, it costs up to BESIDE_COST more.
UNSEEN_COST, BLIND_COST, BESIDE, BESIDE_COST = 1.5, 6.0, 0.3, 3.0
# Metres: how far beyond its blind range the robot stands to look at a place, and the radius that is
# treated as blocked around a place that stays unseen even then.
STAND_OFF, GIVE_UP_RADIUS = 0.4, 0.25
# The distance (m) and heading (rad) tolerances for reaching the end of a leg.
POSITION_TOLERANCE, HEADING_TOLERANCE = 0.3, 0.4
# Metres. A controller takes a path as finished this near to its end, whatever the height.
NEAR_END = 0.6
# Metres to each side of a line of sight that must be clear too.
SIGHT_MARGIN = 0.15
# The weight of a height difference, when choosing a viewpoint for a goal on another level.
HEIGHT_WEIGHT = 10.0
# The most places that are given up in one step.
TRIES = 8


@dataclass(frozen=True, eq=False)
class _Lookout:
    place: np.ndarray  # the unseen place to look at, on the optimistic path
    navigator: Navigator  # leads to the viewpoint
    last: bool  # whether the place is given up if this look fails
    on_level: bool = True  # false if the grid may show another level at that place


class Explorer:
    """Plans legs toward one goal: the route if there is one, else to a view of unknown ground."""

    def __init__(self, goal: np.ndarray) -> None:
        self._navigator = Navigator(goal)
        self._lookout: _Lookout | None = None
        self._given_up: list[np.ndarray] = []
        self._looked_at: list[np.ndarray] = []
        self._stood_at: list[np.ndarray] = []  # to look at a goal on another level

    def leg(self, now: Surroundings, improve: bool = True) -> tuple[np.ndarray, float | None]:
        """Return the next leg's points and final yaw. The yaw is None on the route to the goal."""
        navigator, position = self._navigator, now.pose[:3, 3]
        navigator.update(now.terrain, position, improve)
        for _ in range(TRIES):
            lookout = self._lookout if navigator.problem else None
            if lookout and (leg := self._follow(lookout, now, improve)):
                return leg
            if navigator.problem:  # the look may have shown a way
                navigator.update(now.terrain, position)
            if not navigator.problem:
                self._lookout = None
                return before_crossing(remainder(navigator.route, position)), None
            stuck = navigator.problem.failure in (Failure.START_UNSEEN, Failure.START_OCCUPIED)
            if stuck or not self._choose(now):
                break
        assert navigator.problem
        self._lookout, self._given_up, self._looked_at, self._stood_at = None, [], [], []
        raise navigator.problem

    def _follow(
        self, lookout: _Lookout, now: Surroundings, improve: bool
    ) -> tuple[np.ndarray, float] | None:
        """Return the rest of the leg to a lookout and its yaw; None if a new one is needed."""
        position, place = now.pose[:3, 3], lookout.place
        lookout.navigator.update(now.terrain, position, improve=False)
        route = remainder(lookout.navigator.route, position)
        seen = lookout.on_level and now.near.at(place[None])[0] != UNKNOWN
        if not len(route):
            self._given_up += [] if seen else [place]
            return None
        sight = place - route[-1, :2]
        yaw, left = np.arctan2(sight[1], sight[0]), length(route[:, :2] - position[:2]).max()
        if seen:
            return None if improve or left < 1 else (route, yaw)
        facing = now.pose[:2, 0] @ sight > np.cos(HEADING_TOLERANCE) * length(sight)
        if left < POSITION_TOLERANCE and (facing or any(each.all_round for each in now.sights)):
            (self._given_up if lookout.last else self._looked_at).append(place)
            return None
        return before_crossing(route), yaw

    def _choose(self, now: Surroundings) -> bool:
        """Choose a lookout for the first unseen place on the optimistic path. False if none."""
        terrain, position, goal = now.terrain, now.pose[:3, 3], self._navigator.goal
        size = min(2 * (np.abs(goal[:2] - position[:2]).max() + MARGIN), terrain.robot.map_size)
        seen = level_grid(terrain, position, size)
        grid = Grid.unknown(_search_window(position, goal, size, seen), 0, seen.resolution)
        grid.paste(seen)
        area = terrain.area(seen.window)
        start = start_cell(area, position)[0]
        cells = area.to_world(area.places[area.connected(start)])
        blind = min(blind_range(now.sights, now.pose), 4.0) if now.sights else 1.0
        end = _viewpoint_for_level(cells, position, goal, blind + STAND_OFF + POSITION_TOLERANCE)
        if end is not None and all(length(end - each) > NEAR_END for each in self._stood_at):
            self._stood_at.append(end)
            self._lookout = _Lookout(goal[:2], Navigator(end), last=False, on_level=False)
            return True
        # A robot with only cameras that has not moved yet can look by turning on the spot.
        turns = now.at_rest and not any(each.all_round for each in now.sights)
        elsewhere = len(goal) == 3 and not -BELOW < goal[2] - _height_near(cells, goal) < 2 * BELOW
        way = _optimistic_path(
            grid, area, position, goal, self._given_up, 0 if turns else blind, elsewhere
        )
        if (place := _first_unseen(grid, way, terrain.robot.robot_radius)) is None:
            return False
        # The lowest rays sweep over a place as the robot comes at it from beyond its blind range.
        distance = length(place - position[:2])
        sweeps = distance > blind and bool(_have_views(grid, position[None], place)[0])
        if turning := turns and distance < blind + STAND_OFF:
            end = position
        else:
            nearest = max(blind - STAND_OFF - POSITION_TOLERANCE, STAND_OFF)
            end = _viewpoint(
                grid,
                cells,
                position,
                place,
                nearest if sweeps else blind + STAND_OFF + POSITION_TOLERANCE,
            )
        again = any(length(each - place) < 2 * GIVE_UP_RADIUS for each in self._looked_at)
        self._lookout = _Lookout(place, Navigator(end), last=bool(sweeps or turning or again))
        return True


def before_crossing(route: np.ndarray) -> np.ndarray:
    """Return the longest prefix of a route that does not pass over or under its own end."""
    along = np.append(0, np.cumsum(length(np.diff(route, axis=0))))
    for last in range(len(route) - 1, 0, -1):
        earlier = route[: np.searchsorted(along, along[last] - 4 * NEAR_END), :2]
        if not (length(earlier - route[last, :2]) < NEAR_END).any():
            return route[: last + 1]
    return route


def _search_window(position: np.ndarray, goal: np.ndarray, size: float, seen: Grid) -> Window:
    ends = Window.around(np.array([position[:2], goal[:2]]), MARGIN)
    return (Window.around(position, size / 2) & ends).snapped(seen.resolution)


def _viewpoint_for_level(
    cells: np.ndarray, position: np.ndarray, goal: np.ndarray, distance: float
) -> np.ndarray | None:
    """Return a viewpoint for a goal whose seen ground is on another level; otherwise None.

    A grid cannot show that a deck is unseen over a floor that is seen.
    """
    rises, away = goal[-1] - cells[:, 2], length(cells[:, :2] - goal[:2])
    under = rises[away < away.min() + POSITION_TOLERANCE]
    if len(goal) < 3 or ((under > -BELOW) & (under < 2 * BELOW)).all():
        return None
    misses = HEIGHT_WEIGHT * np.abs(rises) + np.abs(away - distance)
    return cells[(4 * misses + length(cells - position)).argmin()]


def _height_near(cells: np.ndarray, goal: np.ndarray) -> float:
    return float(cells[length((cells - goal) * (1, 1, 0.5)).argmin(), 2])


def _optimistic_path(
    grid: Grid,
    area: Area,
    position: np.ndarray,
    goal: np.ndarray,
    given_up: list[np.ndarray],
    blind: float,
    elsewhere: bool,
) -> np.ndarray:
    """Return the (n, 2) cheapest path with unknown cells taken as free; empty if there is none.

    If the goal is `elsewhere`, on another level, the path ends at any wide unknown area instead.
    """
    every, radius = max(round(COARSE / grid.resolution), 1), area.robot.robot_radius
    barred = grid.values == OCCUPIED
    room = (
        distance_transform_edt(~barred) * grid.resolution
        if barred.any()
        else np.full(barred.shape, np.inf)
    )
    room, unseen = room[::every, ::every], grid.values[::every, ::every] == UNKNOWN
    points = grid.middles(*every * np.indices(room.shape).reshape(2, -1))
    shape, room, away = room.shape, room.ravel(), length(points - position[:2])
    for place in given_up:
        room = np.minimum(room, length(points - place) - GIVE_UP_RADIUS)
    spare = room - radius + grid.resolution
    passable = (spare > 0) | (away < radius)
    parts, start = label(passable.reshape(shape))[0].ravel(), away.argmin()
    misses = np.where(parts == parts[start], length(points - goal[:2]), np.inf)
    if elsewhere:
        wide = distance_transform_edt(unseen).ravel() * every * grid.resolution > radius
        misses = np.where(wide, misses + away, np.inf)
        if np.isinf(misses.min()):
            return np.empty((0, 2))
    elif misses.min() > TOLERANCE + length(goal[:2] - np.clip(goal[:2], points[0], points[-1])):
        return np.empty((0, 2))

    costs = np.where(unseen.ravel(), np.where(away < blind, BLIND_COST, UNSEEN_COST), 1)
    costs += BESIDE_COST * np.clip(1 - spare / BESIDE, 0, 1)
    rows = np.pad(np.arange(len(points), dtype=np.intc).reshape(shape), 1, constant_values=-1)
    links = np.dstack([rows[1:-1, 2:], rows[2:, 1:-1], rows[1:-1, :-2], rows[:-2, 1:-1]])
    allowed = passable.astype(np.intc), np.array([0, 1], np.uint8)
    return points[
        _search.cheapest_path(
            links.reshape(-1, 4), costs, *allowed, int(start), int(misses.argmin())
        )
    ]


def _first_unseen(grid: Grid, way: np.ndarray, radius: float) -> np.ndarray | None:
    """The first place that a robot on this way would cover, and that has not been seen."""
    if not len(way):
        return None
    reach = int(radius / grid.resolution) + 1
    offsets = grid.resolution * np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    offsets = offsets[np.argsort(length(offsets), kind='stable')]
    covered = way[:, None] + offsets[length(offsets) < radius + grid.resolution]
    unseen = (grid.at(covered.reshape(-1, 2)) == UNKNOWN).reshape(len(way), -1)
    # Prefer an unseen place on the path itself to one beside it: near its start, the path runs
    # where the robot is and not where it fits best.
    rows = (
        np.flatnonzero(unseen[:, 0]) if unseen[:, 0].any() else np.flatnonzero(unseen.any(axis=1))
    )
    return covered[rows[0], unseen[rows[0]].argmax()] if len(rows) else None


def _viewpoint(
    grid: Grid, cells: np.ndarray, position: np.ndarray, place: np.ndarray, distance: float
) -> np.ndarray:
    """Return one of `cells` near the robot with a clear view of `place` from about `distance`."""
    misses = np.abs(length(cells[:, :2] - place) - distance)
    order = np.argsort(4 * misses + length(cells - position))[::16][:400]
    return cells[order[_have_views(grid, cells[order], place).argmax()]]


def _have_views(grid: Grid, points: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Mask of the points from which no obstacle hides the place, or what is just around it."""
    starts, shares = points[:, None, :2], np.linspace(0, 1, 80)[:, None]
    across = (
        unit((place - starts)[..., ::-1])
        * (-SIGHT_MARGIN, SIGHT_MARGIN)
        * np.minimum(1, 4 * (1 - shares))
    )
    lines = np.array([starts + shares * (place - starts) + side * across for side in (-1, 0, 1)])
    return (grid.at(lines.reshape(-1, 2)) != OCCUPIED).reshape(lines.shape[:3]).all(axis=(0, 2))
