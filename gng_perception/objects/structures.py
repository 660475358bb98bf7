"""Telling buildings, fences, hedges and trees from vehicles, by their size."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import with_neighbours
from gng_perception.geometry import along_axes, length, unit
from gng_perception.geometry.boxes import box_sizes, group_bounds
from gng_perception.mapping.view import GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.finder import Surfaces
from gng_perception.surfaces.plane_rules import BUS

# Metres: the most length, width and height of a van, with what it may touch.
VAN = 6.5, 4.5, 4.2
# Metres: the least height of a bus; the most width of a van by itself, and of a post.
LOWEST_BUS, VAN_WIDTH, POST = 2.8, 2.6, 1.0
# Metres: a vehicle reaches down to this height, and is at least this deep if its side is seen.
FOOTING, DEEP = 0.8, 1.4
# Metres. What leaves the top of the view higher than this is no car.
OVERHEAD = 1.8
# The top of the view is sought in this many sectors. Its sine varies by up to this much among them.
SECTORS, RING_SPREAD = 32, 0.03


def find_structures(
    graph: GraphView, numbers: np.ndarray, heights: np.ndarray, surfaces: Surfaces, scan: Scan
) -> np.ndarray:
    """Mask of the nodes of structures, given each node's part and height over the ground."""
    rows, up, count = np.flatnonzero(numbers), surfaces.up, numbers.max(initial=0)
    parts, heights, resolutions = numbers[rows], heights[rows], graph.resolutions[rows]
    sizes = box_sizes(graph.positions.take(rows, axis=0), parts, count, up)
    counts = np.bincount(parts)[1:]

    def share(flags: np.ndarray) -> np.ndarray:
        return np.bincount(parts, flags)[1:] / counts

    low = heights < FOOTING
    is_van = (sizes < VAN).all(axis=1)
    is_bus = (sizes < BUS).all(axis=1) & (sizes[:, 0] > VAN[0]) & (share(low) > 0.1)
    is_bus &= share(heights + resolutions > LOWEST_BUS) > 0

    # A LiDAR's highest ring may cut a facade off at a vehicle's height. It is flat, or has no foot.
    overhead = (heights > OVERHEAD) & graph.coarse[rows]
    if overhead.any():
        overhead[overhead] = _at_top_of_view(graph, rows[overhead], scan, up)
    cut_off = share(overhead) > 0.03
    solid = (sizes[:, 1] > DEEP) | (sizes[:, 0] < VAN_WIDTH)
    beside_ground = with_neighbours(graph.edges, surfaces.ground().nodes)[rows]
    stands = share(low & (beside_ground | (resolutions > FOOTING / 2))) > 0
    is_van &= ~cut_off | (sizes[:, 0] < POST) | (solid & stands & (sizes[:, 1] < VAN_WIDTH))
    return np.append(False, ~(is_van | (is_bus & (solid | ~cut_off)))).take(numbers)


def _at_top_of_view(graph: GraphView, rows: np.ndarray, scan: Scan, up: np.ndarray) -> np.ndarray:
    """Mask of the nodes at the highest ring. Empty unless a quarter of the sectors reach it."""
    axes = scan.pose[:3, :3] @ scan.image.axes.T
    axes[:, 2] *= np.copysign(1, axes[:, 2] @ up)
    rays = unit(along_axes(scan.points[::11], scan.origin, axes))
    x, y = rays[:, :2].T.astype(np.float32, order='C')
    sectors = ((np.arctan2(y, x) + np.pi) * (SECTORS / (2 * np.pi))).astype(int)
    tops = np.sort(group_bounds(rays, sectors % SECTORS + 1, SECTORS)[:, 1, 2])
    tops = tops[np.isfinite(tops)]
    steepest, highest = np.interp(0.75, np.linspace(0, 1, len(tops)), tops), tops[-1]
    if highest > steepest + RING_SPREAD:
        return np.zeros(len(rows), bool)
    rays = along_axes(graph.positions.take(rows, axis=0), scan.origin, axes)
    return rays[:, 2] + 0.7 * graph.spacings[rows] > steepest * length(rays)
