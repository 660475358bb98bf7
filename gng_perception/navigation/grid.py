"""One level of a terrain as an occupancy grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates

from gng_perception.geometry import length
from gng_perception.navigation.area import Area
from gng_perception.navigation.ends import ABOVE, BELOW, ground_cell
from gng_perception.navigation.floors import largest_floor, why_no_ground
from gng_perception.navigation.terrain import BLOCK, Terrain
from gng_perception.navigation.window import Window

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
# Ground that is cut off is on the robot's level if within this slope of the nearest that is not.
UNEVENNESS = 0.05
# An edge hides this many metres of ground for each metre that it drops, at most.
SHADOW = 6.0


@dataclass(frozen=True, eq=False)
class Grid:
    values: np.ndarray  # (rows along y, columns along x) int8
    corner: np.ndarray  # the least x and y that it covers, and the height of the robot's ground
    resolution: float
    problem: str = ''  # why all of it is unknown

    @classmethod
    def unknown(cls, window: Window, height: float, resolution: float, problem: str = '') -> Grid:
        columns, rows = np.round(window.size / resolution).astype(int)
        values = np.full((rows, columns), UNKNOWN, np.int8)
        return cls(values, np.append(window.low, height), resolution, problem)

    @property
    def window(self) -> Window:
        size = self.resolution * np.array(self.values.shape[::-1])
        return Window(self.corner[:2], self.corner[:2] + size)

    def part(self, window: Window) -> np.ndarray:
        """A view of the values in a window, which must be inside and end at cells' borders."""
        ends = (np.array([window.low, window.high]) - self.corner[:2]) / self.resolution
        (left, bottom), (right, top) = np.round(ends).astype(int).clip(0)
        return self.values[bottom:top, left:right]

    def paste(self, other: Grid) -> None:
        shared = self.window & other.window
        if shared.size.min() > self.resolution / 2:
            self.part(shared)[:] = other.part(shared)

    def at(self, points: np.ndarray) -> np.ndarray:
        cells = (points[:, 1::-1] - self.corner[1::-1]) // self.resolution
        return map_coordinates(self.values, cells.T, order=0, cval=UNKNOWN)

    def middles(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(n, 2) x and y."""
        return self.corner[:2] + self.resolution * (np.column_stack([columns, rows]) + 0.5)


def grid_window(terrain: Terrain, position: np.ndarray, size: float) -> Window:
    """What the map covers of a square around the robot. That moves a block at a time."""
    resolution = terrain.robot.resolution
    stride = resolution * min(BLOCK, int(size / resolution / 8) + 1)
    cells = max(round(size / resolution), 1)
    low = np.round(position[:2] / stride) * stride - cells // 2 * resolution
    square = Window(low, low + cells * resolution)
    return square & (terrain.within(square) | Window.around(position, 1).snapped(stride))


def level_grid(
    terrain: Terrain, position: np.ndarray | None = None, size: float | None = None
) -> Grid:
    """What a robot at `position` finds within `size`, by default `map_size`, without inflation.

    Its level is the ground that it is connected to. Where that passes over itself, as on a spiral
    ramp, it is the part that is nearer to drive to. Without a position, it is the largest floor.
    """
    placed, resolution = position is not None, terrain.robot.resolution
    position = largest_floor(terrain.drivable) if position is None else np.asarray(position, float)
    window = grid_window(terrain, position, size or terrain.robot.map_size)
    area = terrain.area(window)
    start = ground_cell(area, position)
    if not placed or start < 0 or np.isinf(area.costs[start]):
        # A robot that stands on ground is on a floor, however small.
        problem = '' if placed and start >= 0 else why_no_ground(area.drivable)
        if problem or (start := _nearest_cell(area, position)) < 0:
            problem = problem or "no ground has been seen at the robot's height"
            return Grid.unknown(window, position[2], resolution, problem)
    window = window.snapped(area.resolution)
    return Grid(
        _values(area, start, window), np.append(window.low, area.places[start, 2]), area.resolution
    )


def _values(area: Area, start: int, window: Window) -> np.ndarray:
    robot, drivable, places = area.robot, area.drivable, area.places
    solids = area.to_grid(drivable.solids(0.7 * area.resolution))
    low = np.round((window.low - area.window.low) / area.resolution)
    shape = tuple(np.round(window.size / area.resolution).astype(int)[::-1])

    def pixels(points: np.ndarray) -> np.ndarray:
        """Flat indices, and for a point outside the grid one past the last."""
        x, y = np.floor(points[:, :2] - low + 0.5).astype(np.int64).T
        inside = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
        return np.where(inside, y * shape[1] + x, shape[0] * shape[1])

    def nearest(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel the metres to the nearest chosen one, and which that is."""
        distances, rows = distance_transform_edt(~chosen[:-1].reshape(shape), return_indices=True)
        indices = np.append(rows[0].astype(np.int64) * shape[1] + rows[1], 0)
        return np.append(distances, np.inf) * area.resolution, indices

    of_cells, owners = pixels(places), np.full(shape[0] * shape[1] + 1, -1)
    reached = area.around(start, len(places))
    shown, firsts = np.unique(of_cells[reached], return_index=True)
    owners[shown] = reached[firsts]
    own, cells = owners >= 0, reached[firsts]
    distances, closest = nearest(own)
    heights = places[owners[closest], 2]
    values = np.where(own, FREE, UNKNOWN).astype(np.int8)

    # Elsewhere, things are judged by their height over the nearest ground of this level.
    rises = places[:, 2] - heights[of_cells]
    level = np.abs(rises) <= robot.step + UNEVENNESS * distances[of_cells]
    values[of_cells[level]] = FREE
    in_way = area.blocked | ~level
    of_solids = pixels(solids)
    depths = np.zeros(len(values))
    for where, over in (
        (of_cells[in_way], rises[in_way]),
        (of_solids, solids[:, 2] - heights[of_solids]),
    ):
        beside = ~own[where] & (over < robot.robot_height)
        values[where[beside & ((over >= -robot.step) | (values[where] == UNKNOWN))]] = OCCUPIED
        np.maximum.at(depths, where[beside], -over[beside])

    # An edge is occupied, though the ground just below it is hidden: Nav2 inflates nothing else.
    lower = (depths > robot.step) & (values == OCCUPIED)
    lower[pixels(area.to_grid(drivable.centres[drivable.brinks]))] = True
    if lower[:-1].any():
        gaps, closest = nearest(lower)
        rim = (values == UNKNOWN) & (distances < 1.5 * area.resolution)
        values[rim & (gaps < 0.3 + np.minimum(SHADOW * depths[closest], 3))] = OCCUPIED
    # So is a seam, where two levels meet in the grid.
    for side, stride in enumerate((1, shape[1])):
        beside = owners.take(shown + stride, mode='clip')
        seam = (beside >= 0) & (beside != area.links[cells, side])
        values[shown[seam & (np.abs(places[beside, 2] - places[cells, 2]) > robot.step)]] = OCCUPIED
    return values[:-1].reshape(shape)


def _nearest_cell(area: Area, position: np.ndarray) -> int:
    """The nearest open cell that may be on the robot's storey, or else unblocked one, or -1."""
    offsets = area.to_world(area.places) - position
    slack = np.tan(area.robot.max_slope) * np.minimum(length(offsets[:, :2]), 2)
    usable = ~area.blocked & (offsets[:, 2] < BELOW + slack) & (offsets[:, 2] > -2 * ABOVE)
    # Height counts for more, to stay on the storey.
    distances = length(offsets * (1, 1, 5)) + 1e7 * np.isinf(area.costs)
    return int(np.argmin(np.where(usable, distances, np.inf))) if usable.any() else -1
