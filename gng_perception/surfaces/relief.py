"""Finding the nodes that are within a support's thickness, and yet belong to objects."""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import at_ends, edge_lengths, edges_among, parts_among
from gng_perception.geometry import frame_around
from gng_perception.geometry.planes import Plane
from gng_perception.mapping.view import GraphView

# Fewer nodes than this do not show how a plane is warped.
LEAST_NODES = 40
# A node is raised if it is over the warped plane by this many deviations of the plane's nodes, by
# this share of the thickness, and by this many metres. Less finds thinner things, and more dents.
RAISED_DEVIATIONS, RAISED, THINNEST = 3.0, 0.3, 0.004
# For an object's nodes of the last frame, this share of that height will do.
KEPT = 0.6
# Raised nodes are a thing if this share of their border steps down by that height, beyond what this
# slope gives. A wide one must be higher, by this share of its width, or it is a mat or a seam.
STEP_SHARE, SLOPE, WIDE = 0.3, 0.08, 0.02
# The bottom of a plate is raised by this share of that height.
BOTTOM = 0.4
# The cosine of the steepest rim of a plate or a bowl. Between upright things, the table shows.
GENTLE = 0.7
# An island is a thing's bottom or top if this share of its border, and so many edges, say so.
BORDER_SHARE, LEAST_BORDER = 0.7, 8


class Relief:
    """A support's nodes over its warp.

    A camera warps a table by as much as a book is high, but smoothly, and a book ends in a step.
    """

    def __init__(self, graph: GraphView, plane: Plane, members: np.ndarray, largest: float) -> None:
        """`largest` is the most metres that a thing's bottom or top is across."""
        self._graph, self._plane, self._members = graph, plane, members
        self._largest = min(largest, np.sqrt(0.5 * graph.spacings**2 @ members))
        self._fine = members & ~graph.coarse
        self._heights, self._least = np.zeros(len(graph)), np.ones(len(graph))
        if len(rows := np.flatnonzero(self._fine)) >= LEAST_NODES:
            self._heights[rows], deviations = _over_warp(graph, rows, plane)
            least = np.maximum(RAISED_DEVIATIONS * deviations, RAISED * graph.thicknesses[rows])
            self._least[rows] = least.clip(THINNEST) * np.where(graph.labels[rows] > 0, KEPT, 1)

    def low_things(self) -> np.ndarray:
        """Mask of the nodes of low objects: books, keyboards and the rims of plates."""
        graph, heights, raised = self._graph, self._heights, self._heights > self._least
        if not raised.any():
            return raised
        islands = parts_among(graph.edges, raised)
        widths = np.sqrt(np.bincount(islands, graph.spacings**2))
        border = _border(edges_among(graph.edges, self._fine), raised)
        inner, outer = border.T
        steps = heights[inner] - heights[outer] - SLOPE * edge_lengths(border, graph.positions)
        stepping = steps > np.maximum(self._least[inner], WIDE * widths[islands[inner]])
        votes = np.bincount(islands[inner], stepping - STEP_SHARE, len(widths))
        return raised & (votes >= 0)[islands]

    def bottoms(self, things: np.ndarray) -> np.ndarray:
        """Mask of the bottoms of plates and bowls: hardly raised, but within a gentle rim."""
        graph, plane, bare = self._graph, self._plane, self._members & ~things
        rims = things | (~self._members & (plane.heights(graph.positions) > 0))
        rims &= graph.normals @ plane.normal > GENTLE
        raised = bare & (self._heights > BOTTOM * self._least)
        return self._islands(raised, rims) | self._islands(bare, rims)

    def tops(self) -> np.ndarray:
        """Mask of the box tops that are level with the plane: islands that fall away all round."""
        return self._islands(self._members, self._plane.heights(self._graph.positions) < 0)

    def _islands(self, chosen: np.ndarray, around: np.ndarray) -> np.ndarray:
        """The small connected pieces of the chosen nodes that lie amid those `around`."""
        graph = self._graph
        inner, outer = _border(graph.edges, chosen).T
        if (votes := around[outer]).sum() < LEAST_BORDER:
            return np.zeros(len(graph), bool)
        islands = parts_among(graph.edges, chosen)
        small, which = np.bincount(islands, graph.spacings**2) < self._largest**2, islands[inner]
        needed = np.maximum(BORDER_SHARE * np.bincount(which, minlength=len(small)), LEAST_BORDER)
        return (small & (np.bincount(which, votes, len(small)) >= needed))[islands]


def _over_warp(graph: GraphView, rows: np.ndarray, plane: Plane) -> tuple[np.ndarray, np.ndarray]:
    """Heights over the cubic surface of the lower nodes, and how much those deviate from it."""
    points = graph.positions.take(rows, axis=0) @ frame_around(plane.normal)
    (u, v, heights), thicknesses = (points - points.mean(axis=0)).T, graph.thicknesses[rows]
    uu, vv = u * u, v * v
    terms = np.array([np.ones_like(u), u, v, uu, u * v, vv, uu * u, uu * v, u * vv, vv * v])
    terms, heights = terms / thicknesses, heights / thicknesses
    # Things have denser nodes than the plane, and must not outvote it.
    bare = graph.planes[rows] > 0
    kept = bare = bare if bare.sum() >= LEAST_NODES else np.ones(len(rows), bool)
    for limit in 1, 1.5, 2:
        weighted = terms * kept
        fitted = np.linalg.lstsq(weighted @ terms.T, weighted @ heights, None)[0]
        residuals = heights - fitted @ terms
        under = np.sort(residuals[bare & (residuals <= 0)])
        deviation = -under[len(under) // 2] / 0.675 if len(under) else 0.0
        kept = (residuals <= limit * deviation) & (residuals >= -4 * deviation)
    return residuals * thicknesses, deviation * thicknesses


def _border(edges: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The edges with one end chosen, that end first."""
    border = edges.compress(np.not_equal(*at_ends(edges, chosen)), axis=0)
    return np.where(chosen[border[:, :1]], border, border[:, ::-1])
