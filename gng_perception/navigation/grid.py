"""One level of a terrain as an occupancy grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

from gng_perception.geometry import length
from gng_perception.navigation.ends import ground_cell
from gng_perception.navigation.terrain import Terrain

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
# The grid reaches at most this many cells from the robot.
REACH = 1024
# Its borders are at multiples of this many cells, so that it is seldom resized as the map grows.
BLOCK = 32
# Ground that is cut off is on the robot's level if within this slope of the nearest that is not.
UNEVENNESS = 0.05
# An edge hides this many metres of ground for each metre that it drops, at most.
SHADOW = 6.0


@dataclass(frozen=True, eq=False)
class Grid:
    values: np.ndarray  # (rows along y, columns along x) int8
    corner: np.ndarray  # the least x and y that it covers, and the height of the robot's ground
    resolution: float


def level_grid(terrain: Terrain, position: np.ndarray | None = None) -> Grid:
    """What a robot at `position` finds, without inflation. By default it is on the largest floor.

    Its level is the ground that it is connected to. Where that passes over itself, as on a spiral
    ramp, it is the part that is nearer to drive to.
    """
    if terrain.blocked.all():
        corner = np.zeros(3) if position is None else position
        return Grid(np.full((1, 1), UNKNOWN, np.int8), corner, terrain.resolution)
    robot, drivable, places = terrain.robot, terrain.drivable, terrain.places
    start = _robot_cell(terrain, position)
    solids = _obstacle_samples(terrain)
    everything = np.concatenate([places, solids])[:, :2]
    low = np.maximum(everything.min(axis=0) - 2, places[start, :2] - REACH)
    high = np.minimum(everything.max(axis=0) + 2, places[start, :2] + REACH)
    shift = np.floor(terrain.origin[:2] / terrain.resolution)
    low = np.floor((low + shift) / BLOCK) * BLOCK - shift
    shape = tuple(int(size) for size in np.ceil((high + 1 - low) / BLOCK)[::-1] * BLOCK)

    def pixels(points: np.ndarray) -> np.ndarray:
        """Flat indices, and for a point outside the grid one past the last."""
        x, y = np.floor(points[:, :2] - low + 0.5).astype(np.int64).T
        inside = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
        return np.where(inside, y * shape[1] + x, shape[0] * shape[1])

    def nearest(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel the metres to the nearest chosen one, and which that is."""
        distances, rows = distance_transform_edt(~chosen[:-1].reshape(shape), return_indices=True)
        indices = np.append(rows[0].astype(np.int64) * shape[1] + rows[1], 0)
        return np.append(distances, np.inf) * terrain.resolution, indices

    of_cells, owners = pixels(places), np.full(shape[0] * shape[1] + 1, -1)
    reached = terrain.around(start, len(places))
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
    in_way = terrain.blocked | ~level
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
    lower[pixels(terrain.to_grid(drivable.centres[drivable.brinks]))] = True
    if lower[:-1].any():
        gaps, closest = nearest(lower)
        rim = (values == UNKNOWN) & (distances < 1.5 * terrain.resolution)
        values[rim & (gaps < 0.3 + np.minimum(SHADOW * depths[closest], 3))] = OCCUPIED
    # So is a seam, where two levels meet in the grid.
    for side, stride in enumerate((1, shape[1])):
        beside = owners.take(shown + stride, mode='clip')
        seam = (beside >= 0) & (beside != terrain.links[cells, side])
        values[shown[seam & (np.abs(places[beside, 2] - places[cells, 2]) > robot.step)]] = OCCUPIED
    corner = terrain.to_world(np.append(low - 0.5, places[start, 2]))
    return Grid(values[:-1].reshape(shape), corner, terrain.resolution)


def _robot_cell(terrain: Terrain, position: np.ndarray | None) -> int:
    """The open cell that is nearest to the robot, or else the nearest unblocked one."""
    regions = terrain.regions
    areas = np.where(np.isfinite(terrain.costs), regions.areas[regions.of_cells], 0)
    if position is None:
        return int(np.argmax(areas + ~terrain.blocked))
    if (cell := ground_cell(terrain, position)) >= 0 and areas[cell]:
        return cell
    # Height counts for more, to stay on the storey.
    distances = length((terrain.to_world(terrain.places) - position) * (1, 1, 5))
    return int(np.argmin(distances + 1e7 * (areas == 0) + 1e8 * terrain.blocked))


def _obstacle_samples(terrain: Terrain) -> np.ndarray:
    """Points on the nodes that are not ground and along the edges between them."""
    drivable = terrain.drivable
    centres = terrain.to_grid(drivable.centres)
    starts, ends = centres[drivable.barriers.T]
    counts = (length((ends - starts)[:, :2]) / 0.7).astype(int)
    rows = np.arange(len(counts)).repeat(counts)
    shares = (1 + np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]) / (counts[rows] + 1)
    along = starts[rows] + shares[:, None] * (ends - starts)[rows]
    return np.concatenate([centres[~drivable.nodes], along])
