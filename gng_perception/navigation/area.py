"""A multi-level costmap of one window of the ground, for one robot."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from gng_perception.gas import connected_parts
from gng_perception.geometry import length, unit
from gng_perception.navigation import _search
from gng_perception.navigation._cells import Cells
from gng_perception.navigation.drivable import Drivable
from gng_perception.navigation.parameters import RouteParameters
from gng_perception.navigation.window import Window

# Driving costs up to MARGIN_COST extra within MARGIN metres of touching a hazard. More of either
# keeps a route farther from walls, and makes it longer.
MARGIN, MARGIN_COST = 0.3, 0.8
# Driving costs a further TIGHT_COST within TIGHT metres of touching. That is about the error of
# nodes and cells, so a route comes this close only where it has no choice.
TIGHT, TIGHT_COST = 0.09, 4.0
# A gap where the robot fits only between two cells' centres is a last resort. It may be a narrow
# door, or the part of a thin obstacle that no ray has hit.
SQUEEZE_COST = 100.0
# Driving near a step over UNEVEN × max_step costs UNEVEN_COST extra. Nodes smooth a step, so where
# its height varies, as beside a ramp, a route would otherwise cross where it only seems low enough.
UNEVEN, UNEVEN_COST = 0.5, 3.0
# Metres by which obstacle nodes and edges are padded horizontally. Nodes are means of points from
# imperfect poses, so they round off a post's corners. More padding closes narrow doors.
OBSTACLE_PADDING = 0.04
# The occupancy grid blocks each cell whose centre is within this many metres of an obstacle.
GRID_PADDING = 0.065
# Metres. Where edges cross, and between a LiDAR's rings, the triangles leave cracks up to this wide
# in ground that was seen.
CRACK = 0.2
# The side of a region, in cells. Larger ones speed up the coarse search and slow the fine one.
REGION = 8


@dataclass(frozen=True, eq=False)
class Regions:
    """Connected blocks of open cells: the graph of the coarse route search."""

    of_cells: np.ndarray  # each cell's region; 0 where the robot does not fit
    parts: np.ndarray  # each region's connected component
    areas: np.ndarray  # the number of cells in each region's component
    adjacent: csr_matrix
    moves: csr_matrix  # the cost to each region that is one or two steps away


class Area:
    """The cells of one window, whose borders are at multiples of the resolution.

    `places` are in grid coordinates: x and y in cells, and z in metres, all from `origin`.
    """

    def __init__(
        self,
        drivable: Drivable,
        presumed: np.ndarray,
        robot: RouteParameters,
        window: Window,
        resolution: float,
    ) -> None:
        self.drivable, self.robot, self.window = drivable, robot, window
        self.resolution, self._scale = resolution, np.array([resolution, resolution, 1])
        self.origin = np.append(window.low + resolution / 2, 0)
        size = tuple(np.round(window.size / resolution).astype(int))
        ground = self.to_grid(drivable.triangles), self.to_grid(presumed), size
        self._cells = Cells(*ground, robot.step, robot.robot_height, round(CRACK / resolution))
        centres, feet, barriers = self.to_grid(drivable.centres), drivable.feet, drivable.barriers
        beyond = np.maximum(drivable.radii - OBSTACLE_PADDING, 0)
        radii = _disc_radii(drivable.normals) * beyond[:, None, None] / self._scale
        self._cells.block_discs(np.concatenate([centres[:, None], radii], axis=1), feet)
        solid = np.flatnonzero(~drivable.nodes)
        lines = np.concatenate([barriers, np.column_stack([solid, solid])])
        self._cells.block_lines(centres.take(lines, axis=0), np.maximum(*feet[lines.T]))
        rise = robot.step + np.tan(robot.max_slope) * resolution
        self.places, blocked, self.links, boxes = self._cells.arrays(rise)

        self._needed, self._margin = robot.robot_radius / resolution, MARGIN / resolution
        touched, depth = np.flatnonzero(np.isfinite(boxes[:, 0])), OBSTACLE_PADDING / resolution
        limit = self._needed + self._margin + depth
        self._touched, self._boxes = touched, boxes[touched]
        self._from_obstacles = self._distances(touched, limit, self._boxes) - depth
        self.blocked = blocked | (
            self._from_obstacles < (GRID_PADDING - OBSTACLE_PADDING) / resolution
        )
        self._edges = np.flatnonzero(np.logical_or.reduce(list(self.links.T < 0)))

    @cached_property
    def clearances(self) -> np.ndarray:
        """Each cell's distance, in cells, to an obstacle or to the border of the seen ground.

        The border counts because there may be a drop beyond it.
        """
        reach = self._needed + self._margin
        # The last cell is ground up to its border.
        from_edges = self._distances(self._edges, reach - 0.5) + 0.5
        from_obstacles = self._from_obstacles.copy()
        from_obstacles[self._squeezes] = self._needed
        return np.minimum(from_obstacles, from_edges)

    @cached_property
    def _squeezes(self) -> np.ndarray:
        """Return the cells where the robot fits just off the centre, midway between obstacles.

        Judged at their centres alone, cells would narrow a diagonal door by one and a half cells.
        """
        distances = np.append(self._from_obstacles, np.nan)  # for a missing link
        lack = self._needed - distances
        cells = np.flatnonzero((lack > 0) & (lack < OBSTACLE_PADDING / self.resolution))
        # Four cells in a row, in each direction. Where the distance rises and falls again, its
        # peak lies between the middle two.
        behind, ahead = np.roll(self.links[cells], 2, axis=1), self.links[cells]
        own, beyond = distances[cells, None], self.links[ahead, np.arange(4)]
        slopes = np.minimum(own - distances[behind], distances[ahead] - distances[beyond])
        peaks = (own + distances[ahead] + slopes) / 2
        return cells[((slopes > 0) & (peaks >= self._needed)).any(axis=1)]

    @cached_property
    def tight(self) -> np.ndarray:
        return self.clearances < self._needed + TIGHT / self.resolution

    @cached_property
    def costs(self) -> np.ndarray:
        """The cost of crossing each cell: 1 in the open, and inf where the robot does not fit."""
        drivable, step, reach = self.drivable, self.robot.step, self._needed + 2
        spare = self.clearances - self._needed
        costs = 1 + MARGIN_COST * (1 - spare / self._margin) ** 2
        costs += TIGHT_COST * self.tight
        costs[self._squeezes] += SQUEEZE_COST
        costs[(spare < 0) | self.blocked] = np.inf
        uneven = drivable.nodes & (drivable.roughness > UNEVEN * step)
        bumps = self.cells_at(drivable.centres[uneven], step)
        distances = self._distances(bumps[bumps >= 0], reach)
        return costs + UNEVEN_COST * np.clip(reach - distances, 0, 2) / 2

    def _distances(
        self, cells: np.ndarray, limit: float, boxes: np.ndarray | None = None
    ) -> np.ndarray:
        """Return every cell's distance to the nearest of `cells`, or to their `boxes` if given."""
        boxes = np.tile(self.places[cells, :2], 2).astype(np.float32) if boxes is None else boxes
        return _search.clearances(self.places, self.links, cells.astype(np.intc), boxes, limit)

    def costs_at(self, route: np.ndarray) -> np.ndarray:
        cells = self.cells_at(route, 2 * self.robot.step + 0.1)
        return np.append(self.costs, np.inf)[cells]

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

    def hazards(self, cell: int, reach: float) -> np.ndarray:
        """Return (n, 3) points at obstacles and ground borders within `reach` metres of a cell."""
        own = np.zeros(len(self.places), np.uint8)
        own[
            _search.flood(self.links, own.copy(), cell, int(4 * (reach / self.resolution) ** 2))
        ] = 1
        touched, edges = own[self._touched] > 0, self._edges[own[self._edges] > 0]
        obstacles, ends = self.places[self._touched[touched]], self.places[edges]
        obstacles[:, :2] = self._boxes[touched].reshape(-1, 2, 2).mean(axis=1)
        missing = (self.links[edges] < 0) / 2
        ends[:, :2] += missing[:, :2] - missing[:, 2:]
        points = np.concatenate([obstacles, ends])
        return self.to_world(
            points[length((points - self.places[cell])[:, :2]) < reach / self.resolution]
        )

    def within_reach(self, cells: np.ndarray) -> np.ndarray:
        """Mask of the cells that the robot's footprint covers from any of `cells`."""
        reach = self._needed + 1
        return self._distances(cells, reach + 1) < reach

    def connected(self, cell: int) -> np.ndarray:
        """Mask of the open cells to which the robot can drive from this open one."""
        parts = self.regions.parts[self.regions.of_cells]
        return parts == parts[cell]

    def reaches_border(self, cell: int) -> bool:
        """Whether the robot might drive out of the window from this open cell."""
        inner = self.window.grown(-self.robot.robot_radius - 3 * self.resolution)
        return not inner.holds(self.to_world(self.places[self.connected(cell)])).all()

    @property
    def node_costs(self) -> np.ndarray:
        """The cost at each node.

        It is 0 in the open, 1 or more beside a hazard, inf where the robot would touch one, and NaN
        at a node that is not drivable.
        """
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
            crossing |= (self.costs[pairs] > SQUEEZE_COST).any(axis=1)  # or a mean would hide it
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
        skipped = np.flatnonzero(costs < SQUEEZE_COST)  # a move of two steps passes over these
        moves = (adjacent + adjacent[:, skipped] @ adjacent[skipped]).tocoo()
        a, b = moves.row, moves.col
        moves.data = (np.hypot(x[a] - x[b], y[a] - y[b]) + 0.01) * (costs[a] + costs[b]) / 2
        return Regions(of_cells, parts, np.bincount(parts, sizes)[parts], adjacent, moves.tocsr())


def _disc_radii(normals: np.ndarray) -> np.ndarray:
    """Return (k, 2, 3) axes of the tangent planes: a level unit vector and the steepest one."""
    normals = unit(np.where(length(normals)[:, None] > 0, normals, (0, 0, 1)))
    level = unit(np.cross(normals, (0, 0, 1)) + np.array([1e-12, 0, 0]))
    return np.stack([level, np.cross(normals, level)], axis=1)
