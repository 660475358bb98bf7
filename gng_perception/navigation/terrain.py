"""The ground as one robot finds it: cells on any number of levels, each with a cost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from gng_perception.gas import Graph, connected_parts
from gng_perception.geometry import length, unit
from gng_perception.navigation import _search
from gng_perception.navigation._cells import Cells
from gng_perception.navigation.drivable import find_drivable
from gng_perception.navigation.parameters import RouteParameters

# This bounds the time and the memory that a large map takes. Overlapping triangles count twice.
MAX_CELLS = 2_500_000
# Metres. The cells of a wider map could not be numbered.
MAX_EXTENT = 1e6
# Within this many metres of touching a hazard, driving costs up to this much extra.
# More of either keeps a route farther from walls, and makes it longer.
MARGIN, MARGIN_COST = 0.3, 0.8
# A step of this share of max_step costs this much extra, for nodes round a step off: where its
# height varies, as beside a ramp, a route would otherwise cross where it only seems low enough.
UNEVEN, UNEVEN_COST = 0.5, 3.0
# Metres that an obstacle's nodes and edges reach in every level direction. They are means, from
# poses that err, and round off a post's corners. More closes doors sooner.
DEPTH = 0.06
# Metres. Where edges cross, the triangles leave holes up to this wide in ground that was seen.
PINHOLE = 0.15
# The side of a region, in cells. Larger ones speed up the coarse search and slow the fine one.
REGION = 8


@dataclass(frozen=True, eq=False)
class Regions:
    """Connected squares of open cells, over which a route is found before it is refined."""

    of_cells: np.ndarray  # 0 for a barred cell
    areas: np.ndarray  # for each region, the cells of all that are connected to it
    adjacent: csr_matrix
    moves: csr_matrix  # the cost to each region that is one or two away


class Terrain:
    """A graph in a frame whose z is up, prepared for any number of routes.

    `places` are in grid coordinates: x and y in cells, and z in metres, all from `origin`.
    """

    def __init__(self, graph: Graph, robot: RouteParameters) -> None:
        if graph.positions.shape[1] != 3:
            raise ValueError('a route needs a 3-D graph')
        if len(graph.ids) and not np.ptp(graph.positions, axis=0).max() < MAX_EXTENT:
            raise ValueError(
                f'the nodes must be finite and within {MAX_EXTENT:,.0f} m of each other'
            )
        self.robot, self.drivable = robot, find_drivable(graph, robot)
        drivable, self.resolution = self.drivable, robot.resolution
        sides = drivable.triangles[:, 1:, :2] - drivable.triangles[:, :1, :2]
        area = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0]).sum() / 2
        while area > MAX_CELLS * self.resolution**2:
            self.resolution *= 2
        # The columns' borders stay at multiples of the resolution, however the map grows.
        middle = np.median(drivable.centres, axis=0) if len(drivable.centres) else np.zeros(3)
        self.origin = (np.floor(middle / self.resolution) + 0.5) * self.resolution
        self._scale = np.array([self.resolution, self.resolution, 1])

        triangles, gap = self.to_grid(drivable.triangles), math.ceil(PINHOLE / self.resolution)
        self._cells = cells = Cells(triangles, robot.step, robot.robot_height, gap)
        centres, barriers = self.to_grid(drivable.centres), drivable.barriers
        feet = drivable.feet - self.origin[2]
        radii = _disc_radii(drivable.normals) * drivable.radii[:, None, None] / self._scale
        cells.block_discs(np.concatenate([centres[:, None], radii], axis=1), feet)
        solid = ~drivable.nodes
        level = np.tile(np.eye(3)[:2] * DEPTH / self.resolution, (solid.sum(), 1, 1))
        cells.block_discs(np.concatenate([centres[solid, None], level], axis=1), feet[solid])
        ends = centres[barriers]
        across = (
            unit(np.cross(ends[:, 1] - ends[:, 0], (0, 0, 1)))[:, None] * DEPTH / self.resolution
        )
        for side in -across, 0, across:
            cells.block_lines(ends + side, feet[barriers].max(axis=1))
        rise = robot.step + np.tan(robot.max_slope) * self.resolution
        self.places, self.blocked, self.links = cells.arrays(rise)

        # Where the seen ground ends, it may drop. The extra 0.7 allows for rounding to the grid.
        hazards = self.blocked | np.logical_or.reduce(list(self.links.T < 0))
        needed, margin = robot.robot_radius / self.resolution + 0.7, MARGIN / self.resolution
        self.clearances = _search.clearances(
            self.places, self.links, hazards.view(np.uint8), needed + margin
        )
        spare = self.clearances - needed
        self.costs = np.where(spare >= 0, 1 + MARGIN_COST * (1 - spare / margin) ** 2, np.inf)

        uneven = drivable.nodes & (drivable.roughness > UNEVEN * robot.step)
        bumps = np.zeros(len(hazards) + 1, np.uint8)
        bumps[self.cells_at(drivable.centres[uneven], robot.step)] = True
        distances = _search.clearances(self.places, self.links, bumps, needed + 1)
        self.costs += UNEVEN_COST * np.clip(needed + 1 - distances, 0, 2) / 2

    def to_grid(self, points: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((points - self.origin) / self._scale)

    def to_world(self, places: np.ndarray) -> np.ndarray:
        return places * self._scale + self.origin

    def cells_at(self, points: np.ndarray, reach: float) -> np.ndarray:
        """For each point the cell that is nearest above or below it, within `reach`, or -1."""
        return self._cells.find(self.to_grid(points), reach)

    def around(self, cell: int, limit: int) -> np.ndarray:
        """The unblocked cells that are connected to this one, nearest first."""
        return _search.flood(self.links, self.blocked.view(np.uint8), cell, limit)

    @property
    def node_costs(self) -> np.ndarray:
        """For each node: 0 in the open, 1 or more beside a hazard, inf where the robot would touch
        one, and NaN where it cannot stand."""
        cells = self.cells_at(self.drivable.centres, self.robot.step)
        costs = (np.append(self.costs, np.inf)[cells] - 1) / MARGIN_COST
        return np.where(self.drivable.nodes, costs, np.nan)

    @cached_property
    def regions(self) -> Regions:
        is_open = np.append(np.isfinite(self.costs), False)
        inner, outer = [], []
        for side in 0, 1:
            cells = np.flatnonzero(is_open[:-1] & is_open[self.links[:, side]])
            pairs = np.column_stack([cells, self.links[cells, side]])
            crossing = self.places[cells, side].astype(np.int64) % REGION == 0
            inner.append(pairs.compress(~crossing, axis=0))
            outer.append(pairs.compress(crossing, axis=0))
        parts, cells = connected_parts(len(self.costs), np.concatenate(inner)), is_open[:-1]
        numbers = np.cumsum(np.bincount(parts, cells) > 0, dtype=np.intc)
        of_cells = (numbers[parts] * cells).astype(np.intc)

        sizes = np.maximum(np.bincount(of_cells), 1)
        x, y, costs = (np.bincount(of_cells, v) / sizes for v in (*self.places.T[:2], self.costs))
        a, b = of_cells[np.concatenate(outer)].T
        adjacent = csr_matrix((np.ones(2 * len(a)), (np.r_[a, b], np.r_[b, a])), (len(x),) * 2)
        parts = connected_parts(len(x), np.column_stack([a, b]).astype(np.int64))
        moves = (adjacent + adjacent @ adjacent).tocoo()
        a, b = moves.row, moves.col
        moves.data = (np.hypot(x[a] - x[b], y[a] - y[b]) + 0.01) * (costs[a] + costs[b]) / 2
        return Regions(of_cells, np.bincount(parts, sizes)[parts], adjacent, moves.tocsr())


def _disc_radii(normals: np.ndarray) -> np.ndarray:
    """(k, 2, 3): the level and the steepest unit vector in each tangent plane."""
    normals = unit(np.where(length(normals)[:, None] > 0, normals, (0, 0, 1)))
    level = unit(np.cross(normals, (0, 0, 1)) + np.array([1e-12, 0, 0]))
    return np.stack([level, np.cross(normals, level)], axis=1)
