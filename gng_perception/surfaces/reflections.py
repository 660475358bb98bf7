"""What a glossy floor or table shows under itself."""

from __future__ import annotations

import numpy as np
from scipy.spatial import ConvexHull

from gng_perception.gas.graph import parts_among
from gng_perception.geometry import frame_around
from gng_perception.geometry.neighbours import nearest
from gng_perception.geometry.planes import LEVEL, Plane
from gng_perception.mapping.view import GraphView
from gng_perception.surfaces.finder import Surfaces

# A connected piece is a reflection if this share of its nodes, and so many, look like one.
TELLING_SHARE, LEAST_NODES = 0.5, 6
# A node's mirror image is on a surface if it is within this many spacings of a node.
REACH = 2.0


def find_reflections(graph: GraphView, surfaces: Surfaces, origin: np.ndarray) -> np.ndarray:
    """Which nodes are seen through a support, and are the mirror image of something over it."""
    found, off_plane = np.zeros(len(graph), bool), graph.seen & (surfaces.planes.ids == 0)
    off_plane &= ~graph.coarse  # among coarse nodes, some mirror image is always near by chance
    for number, plane in surfaces.planes.found.items() if off_plane.any() else ():
        if plane.normal @ surfaces.up > LEVEL and plane.heights(origin) > 0:
            heights = plane.heights(graph.positions)
            under, over = off_plane & (heights < 0), off_plane & (heights > 0)
            rows = np.flatnonzero(under & (heights < -graph.thicknesses))
            support = graph.positions.compress(surfaces.planes.ids == number, axis=0)
            if min(len(rows), len(support), over.sum()) < LEAST_NODES:
                continue
            images = graph.positions[rows] - 2 * heights[rows, None] * plane.normal
            reaches, originals = (
                REACH * graph.spacings[rows],
                graph.positions.compress(over, axis=0),
            )
            rows = rows[nearest(originals, images, reaches.max())[0] < reaches]
            if len(rows) >= LEAST_NODES:
                rows = rows[_seen_through(graph.positions[rows], origin, plane, support)]
                pieces = parts_among(graph.edges, under)
                needed = np.maximum(TELLING_SHARE * np.bincount(pieces), LEAST_NODES)
                found |= (np.bincount(pieces[rows], minlength=len(needed)) >= needed)[pieces]
    return found


def _seen_through(
    points: np.ndarray, origin: np.ndarray, plane: Plane, support: np.ndarray
) -> np.ndarray:
    """Whether the rays to points under a plane cross it within the outline of its nodes."""
    shares = plane.heights(origin) / (plane.heights(origin) - plane.heights(points))
    along = frame_around(plane.normal)[:, :2]
    sides = ConvexHull((support - origin) @ along, qhull_options='QJ').equations
    return (((points - origin) * shares[:, None]) @ along @ sides[:, :2].T < -sides[:, 2]).all(1)
