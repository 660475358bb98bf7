"""One level of a terrain as an occupancy grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from gng_perception.geometry import length
from gng_perception.navigation import _pixels
from gng_perception.navigation.area import Area
from gng_perception.navigation.ends import ABOVE, BELOW, ground_cell
from gng_perception.navigation.floors import largest_floor, why_no_ground
from gng_perception.navigation.terrain import BLOCK, Terrain
from gng_perception.navigation.window import Window

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
# Disconnected ground is on the robot's level if within this slope of the nearest connected cell.
UNEVENNESS = 0.05
# An edge hides this many metres of ground for each metre that it drops, at most.
SHADOW = 6.0


@dataclass(frozen=True, eq=False)
class Grid:
    values: np.ndarray  # (rows along y, columns along x) int8
    corner: np.ndarray  # the least x and y that it covers, and the height of the robot's ground
    resolution: float
    problem: str = ''  # why the whole grid is unknown, if it is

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
        """Return the (n, 2) centres of these cells."""
        return self.corner[:2] + self.resolution * (np.column_stack([columns, rows]) + 0.5)


def grid_window(terrain: Terrain, position: np.ndarray, size: float) -> Window:
    """Return the mapped part of a square around the robot. The square moves in whole blocks."""
    resolution = terrain.robot.resolution
    stride = resolution * min(BLOCK, int(size / resolution / 8) + 1)
    cells = max(round(size / resolution), 1)
    low = np.round(position[:2] / stride) * stride - cells // 2 * resolution
    square = Window(low, low + cells * resolution)
    return square & (terrain.within(square) | Window.around(position, 1).snapped(stride))


def level_grid(
    terrain: Terrain, position: np.ndarray | None = None, size: float | None = None
) -> Grid:
    """Return the grid of the robot's level, uninflated, `size` or else `map_size` metres wide.

    The level is the ground that is connected to `position`. Where that passes over itself, as on a
    spiral ramp, the part that is nearer to drive to is shown. Without a position, the level is the
    largest floor.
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
    robot, drivable, heights = area.robot, area.drivable, np.ascontiguousarray(area.places[:, 2])
    left, bottom = np.round((window.low - area.window.low) / area.resolution) - 0.5
    width, height = np.round(window.size / area.resolution).astype(int)

    def pixels(places: np.ndarray) -> np.ndarray:
        """Flat indices, or -1 outside the grid."""
        x, y = places[:, 0] - left, places[:, 1] - bottom
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return np.where(inside, y.astype(np.intc) * width + x.astype(np.intc), -1).astype(np.intc)

    def nearest(chosen: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each wanted pixel the metres to the nearest chosen one, and which that is."""
        distances, found = _pixels.nearest(
            chosen.reshape(height, width).view(np.uint8), wanted.astype(np.intc)
        )
        return distances * area.resolution, found

    of_cells, reached = pixels(area.places), area.around(start, len(heights))[::-1]
    owners = np.full(width * height + 1, -1, np.intc)
    owners[of_cells[reached]] = reached  # the last to be written is the nearest
    owners = owners[:-1]
    own = owners >= 0
    values = np.where(own, np.int8(FREE), np.int8(UNKNOWN))
    if not own.any():
        return values.reshape(height, width)

    # Elsewhere, things are judged by their height over the nearest ground of this level.
    solids = area.to_grid(drivable.solids(0.7 * area.resolution))
    where = np.append(of_cells, pixels(solids))
    rows = np.flatnonzero((where >= 0) & ~own[where])
    where, (distances, closest) = where[rows], nearest(own, where[rows])
    over = np.append(heights, solids[:, 2])[rows] - heights[owners[closest]]
    level = (rows < len(heights)) & (np.abs(over) <= robot.step + UNEVENNESS * distances)
    values[where[level]] = FREE
    in_way = (~level | area.blocked.take(rows, mode='clip')) & (over < robot.robot_height)
    where, over = where[in_way], over[in_way]
    values[where[(over >= -robot.step) | (values[where] == UNKNOWN)]] = OCCUPIED

    # Mark the rim of a drop as occupied although the ground just below it is hidden, since Nav2
    # inflates only occupied cells.
    below, depths = over < -robot.step, np.zeros(len(values), np.float32)
    np.maximum.at(depths, where[below], -over[below].astype(np.float32))
    lower, brinks = (
        (depths > 0) & (values == OCCUPIED),
        pixels(area.to_grid(drivable.centres[drivable.brinks])),
    )
    lower[brinks[brinks >= 0]] = True
    if lower.any():
        rim = np.flatnonzero(_dilated(own.reshape(height, width)).ravel() & (values == UNKNOWN))
        gaps, closest = nearest(lower, rim)
        values[rim[gaps < 0.3 + np.minimum(SHADOW * depths[closest], 3)]] = OCCUPIED
    # Mark the seams where two levels meet in the grid as occupied too.
    shown = np.flatnonzero(own)
    for side, stride in enumerate((1, width)):
        cells, beside = owners[shown], owners.take(shown + stride, mode='clip')
        rows = np.flatnonzero((beside >= 0) & (beside != area.links[cells, side]))
        rows = rows[np.divmod(shown[rows], width)[1 - side] < (width, height)[side] - 1]
        values[shown[rows[np.abs(heights[beside[rows]] - heights[cells[rows]]) > robot.step]]] = (
            OCCUPIED
        )
    return values.reshape(height, width)


def _dilated(mask: np.ndarray) -> np.ndarray:
    padded = np.pad(mask, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]


def _nearest_cell(area: Area, position: np.ndarray) -> int:
    """Return the nearest open cell on the robot's storey, else the nearest unblocked one, or -1."""
    offsets = area.to_world(area.places) - position
    slack = np.tan(area.robot.max_slope) * np.minimum(length(offsets[:, :2]), 2)
    usable = ~area.blocked & (offsets[:, 2] < BELOW + slack) & (offsets[:, 2] > -2 * ABOVE)
    # Height counts for more, to stay on the storey.
    distances = length(offsets * (1, 1, 5)) + 1e7 * np.isinf(area.costs)
    return int(np.argmin(np.where(usable, distances, np.inf))) if usable.any() else -1
