"""The terrain of a graph for one robot. Only the part that a grid or route needs is rasterised."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass

import numpy as np

from gng_perception.gas import Graph
from gng_perception.gas.graph import with_neighbours
from gng_perception.navigation.area import Area
from gng_perception.navigation.drivable import Drivable, find_drivable
from gng_perception.navigation.mesh import Mesh
from gng_perception.navigation.parameters import RouteParameters
from gng_perception.navigation.window import Window

# A window with more ground than this is drawn at half the resolution, and so on, to bound the
# memory. Overlapping triangles count twice.
MAX_CELLS = 12_000_000
# Metres. The cells of a wider map could not be numbered.
MAX_EXTENT = 1e6
# Metres around a window in which nodes are read too, since their patches reach into it.
HALO = 1.0
# Windows end at multiples of this many cells, so that they seldom change as the robot moves.
BLOCK = 32


@dataclass(frozen=True, eq=False)
class Recent:
    """A newer graph, which replaces the whole one within a window."""

    graph: Graph
    window: Window


class Terrain:
    """A graph in a frame whose z is up, for any number of grids and routes."""

    def __init__(self, graph: Graph, robot: RouteParameters, recent: Recent | None = None) -> None:
        self.robot, self._graph, self._recent = robot, graph, recent
        self.presumed: np.ndarray | None = None  # points on ground that no sensor could see
        self._drivable: tuple[Window, Drivable] | None = None
        self._area: Area | None = None
        if graph.positions.shape[1] != 3:
            raise ValueError('a route needs a 3-D graph')
        self.extent = _extent(graph) | _extent(recent.graph) if recent else _extent(graph)
        if not self.extent.size.max() < MAX_EXTENT:
            raise ValueError(
                f'the nodes must be finite and within {MAX_EXTENT:,.0f} m of each other'
            )

    def presuming(self, points: np.ndarray) -> Terrain:
        """A copy that has ground at these points too, unless something was seen there."""
        other = copy(self)
        other.presumed, other._area = points, None
        if len(points):
            other.extent |= Window.around(points)
        return other

    def within(self, window: Window) -> Window:
        """Return the part of a window that the map covers, grown to whole blocks."""
        margin = 2 * self.robot.resolution
        return (self.extent.grown(margin) & window).snapped(BLOCK * self.robot.resolution)

    def drivable_in(self, window: Window) -> Drivable:
        """Return the drivable ground of at least this window. The result is cached."""
        window, known = self.within(window), self._drivable
        if not known or window not in known[0]:
            known = self._drivable = window, find_drivable(self._mesh(window), self.robot)
        return known[1]

    def area(self, window: Window) -> Area:
        """Return the costmap of at least this window. The cached one grows, for later calls."""
        window, known, resolution = self.within(window), self._area, self.robot.resolution
        if known and window in known.window and known.resolution == resolution:
            return known
        if (
            self._drivable
            and (both := window | self._drivable[0]).size.prod() < MAX_CELLS * resolution**2
        ):
            window = both
        drivable = self.drivable_in(window)
        if (covered := window.size.prod()) > MAX_CELLS * resolution**2:
            # A block without ground takes about as much memory as one cell.
            covered = min(covered, drivable.square_metres.sum() + covered / BLOCK**2)
        while covered > MAX_CELLS * resolution**2:
            resolution *= 2
        presumed = np.empty((0, 3)) if self.presumed is None else self.presumed
        self._area = area = Area(drivable, presumed, self.robot, window, resolution)
        return area

    @property
    def drivable(self) -> Drivable:
        return self.drivable_in(self.extent)

    @property
    def node_costs(self) -> np.ndarray:
        return self.area(self.extent).node_costs

    def _mesh(self, window: Window) -> Mesh:
        window, recent = window.grown(HALO), self._recent
        if recent and window in recent.window:
            return _cropped(Mesh.of(recent.graph), window)
        mesh = _cropped(Mesh.of(self._graph), window)
        return mesh.patched(Mesh.of(recent.graph), recent.window) if recent else mesh


def _extent(graph: Graph) -> Window:
    points = np.concatenate([graph.positions, getattr(graph, 'holes', np.empty((0, 3)))])
    finite = np.isfinite(points).all()
    return Window.around(points if len(points) and finite else np.full(2, 0 if finite else np.nan))


def _cropped(mesh: Mesh, window: Window) -> Mesh:
    """Crop to a window plus two rings of neighbours, so that coarse triangles reach its border."""
    kept = window.holds(mesh.positions)
    for _ in range(2):
        kept = with_neighbours(mesh.edges, kept)
    return mesh.where(kept, window.holds(mesh.holes))
