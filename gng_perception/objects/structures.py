"""Telling buildings, fences, hedges and trees from vehicles, by their size."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import with_neighbours
from gng_perception.geometry import length, unit
from gng_perception.geometry.boxes import fit_boxes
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
# Metres: a car that is in view up to this height over the ground, or over so much, has its top.
OVERHEAD, TALL = 1.8, 1.5


def find_structures(
    graph: GraphView, rows: np.ndarray, parts: np.ndarray, surfaces: Surfaces, scan: Scan
) -> np.ndarray:
    """For each part, whether it is one. `parts` has the number, from 1, of each node in `rows`."""
    positions, up, count = graph.positions.take(rows, axis=0), surfaces.up, parts.max(initial=0)
    sizes = np.reshape([box.size for box in fit_boxes(positions, parts, count, up)], (-1, 3))
    heights, resolutions = surfaces.ground().elevations[rows], graph.resolutions[rows]

    def share(flags: np.ndarray) -> np.ndarray:
        return np.bincount(parts, flags)[1:] / np.bincount(parts)[1:]

    low = heights < FOOTING
    is_van = (sizes < VAN).all(axis=1)
    is_bus = (sizes < BUS).all(axis=1) & (sizes[:, 0] > VAN[0]) & (share(low) > 0.1)
    is_bus &= share(heights + resolutions > LOWEST_BUS) > 0

    # A LiDAR's highest ring may cut a facade off at a vehicle's height. It is flat, or behind things.
    overhead = (heights > OVERHEAD) | (sizes[:, 2] > TALL)[parts - 1]
    cut_off = share(overhead & graph.coarse[rows] & _at_top_of_view(graph, rows, scan, up)) > 0.03
    solid = (sizes[:, 1] > DEEP) | (sizes[:, 0] < VAN_WIDTH)
    beside_ground = with_neighbours(graph.edges, surfaces.ground().nodes)[rows]
    stands = share(low & (beside_ground | (resolutions > FOOTING / 2))) > 0
    is_van &= ~cut_off | (sizes[:, 0] < POST) | (solid & stands & (sizes[:, 1] < VAN_WIDTH))
    return ~(is_van | (is_bus & (solid | ~cut_off)))


def _at_top_of_view(graph: GraphView, rows: np.ndarray, scan: Scan, up: np.ndarray) -> np.ndarray:
    """Mask of the nodes whose patches reach the scan's steepest rays."""
    axis = scan.pose[:3, :3] @ scan.image.axes[2]
    axis = axis * np.copysign(1, axis @ up)
    steepest = np.percentile(unit(scan.points[::16] - scan.origin) @ axis, 98)
    rays = graph.positions.take(rows, axis=0) - scan.origin
    return rays @ axis + 0.7 * graph.spacings[rows] > steepest * length(rays)
