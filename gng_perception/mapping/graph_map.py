"""The whole map: the local graph within reach of the sensors, and tiles for the rest."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from gng_perception.gas.graph import at_ends, edge_lengths, edges_among, stranded
from gng_perception.gas.ids import IdCounter
from gng_perception.geometry import dot, length
from gng_perception.geometry.warp import Warp
from gng_perception.mapping.holes import Holes
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.nodes import DISPROVED, PRIOR, Nodes, rows_of
from gng_perception.mapping.observation import ScanObservation
from gng_perception.mapping.parameters import MapParameters
from gng_perception.mapping.tiles import (
    TILE_NODES,
    Tile,
    Tiles,
    bounding_sphere,
    clusters,
    make_tiles,
)
from gng_perception.mapping.view import TERRAIN
from gng_perception.sensing.scan import Scan

# Nodes that have been unseen for this many seconds are put away in tiles, every so many frames.
IDLE_TIME, STOW_PERIOD = 0.5, 8
# Metres. A node this near the sensor may be in the way: it never expires, and is evicted last.
NEAR = 8.0
# The default node cap, as a multiple of the largest view's nodes.
VIEWS = 100
# The mean edge is this many spacings long, and a scan resolves this share of a spacing.
EDGE_A_SPACING, RESOLUTION_A_SPACING = 1.25, 0.4

_SAVED = (
    'ids',
    'positions',
    'normals',
    'surfaces',
    'ground',
    'labels',
    'viewpoints',
    'log_odds',
    'weights',
    'steps',
    'colours',
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The map at one moment. It is quick to take, and may be read on another thread."""

    tiles: tuple[Tile, ...]  # the first is the local graph, with only its edges into the others
    local_edges: np.ndarray  # as rows of the first tile
    holes: np.ndarray

    def assemble(self) -> tuple[Nodes, np.ndarray]:
        """The nodes by id, with the columns that users see, and the edges as their rows."""
        nodes = Nodes.joined([tile.nodes for tile in self.tiles], _SAVED)
        order = np.argsort(nodes.ids, kind='stable')
        nodes = Nodes(**{name: getattr(nodes, name).take(order, axis=0) for name in _SAVED})
        ends = [rows_of(nodes.ids, np.concatenate([tile.edges for tile in self.tiles]))]
        ends.append(rows_of(nodes.ids, self.tiles[0].nodes.ids).take(self.local_edges))
        first, second = np.concatenate(ends).T
        edges = np.column_stack([np.minimum(first, second), np.maximum(first, second)])
        return nodes, edges.compress(edges[:, 0] >= 0, axis=0)


class GraphMap:
    def __init__(self) -> None:
        self._ids = IdCounter(lambda: self.snapshot().assemble()[0].ids)
        self.local = LocalGraph(self._ids.take)
        self.holes = Holes.loaded(np.empty((0, 3)))
        self._tiles = Tiles()
        self._border = np.empty((0, 2), np.uint32)  # edges, as ids, from a local node into a tile
        self._least_odds = 0.0  # of the nodes that a snapshot has
        self._frames = self._loaded = self._largest_view = 0
        self.evicted = self.evicted_stored = 0  # by the cap: all nodes, and loaded ones

    def __len__(self) -> int:
        """How many nodes a snapshot has."""
        return int(np.count_nonzero(self._believed())) + self._tiles.node_count

    def snapshot(self) -> Snapshot:
        local, believed = self.local, self._believed()
        nodes = Nodes(**{name: getattr(local, name).compress(believed, axis=0) for name in _SAVED})
        np.maximum(nodes.log_odds, 1e-3, out=nodes.log_odds)
        edges = (np.cumsum(believed) - 1).take(edges_among(local.edges, believed))
        return Snapshot(
            (Tile(nodes, self._border), *self._tiles.tiles),
            edges,
            self.holes.positions[self.holes.log_odds > 0],
        )

    def _believed(self) -> np.ndarray:
        """Mask of the local nodes that more likely exist than not, and have such a neighbour."""
        likely = self.local.log_odds > self._least_odds
        return likely & ~self._stranded(edges_among(self.local.edges, likely))

    def load(self, nodes: Nodes, edges: np.ndarray, holes: np.ndarray) -> None:
        """Load a stored graph into an empty map."""
        lengths = edge_lengths(np.ascontiguousarray(edges, np.int64), nodes.positions)
        totals = np.bincount(edges.ravel(), lengths.repeat(2), len(nodes))
        degrees = np.bincount(edges.ravel(), minlength=len(nodes))
        nodes.spacings = totals / np.maximum(degrees, 1) / EDGE_A_SPACING
        nodes.resolutions[:] = nodes.thicknesses[:] = RESOLUTION_A_SPACING * nodes.spacings
        nodes.stored[:], nodes.viewpoints[:] = True, nodes.positions
        nodes.appeared[:], self.holes = -np.inf, Holes.loaded(holes)
        planes = np.column_stack([nodes.normals, dot(nodes.normals, nodes.positions)])
        nodes.planes[nodes.ground], nodes.local_planes[nodes.ground] = TERRAIN, planes[nodes.ground]
        groups = clusters(nodes.positions, np.arange(len(nodes)))
        self._tiles.add(make_tiles(nodes, groups, edges[:, 0], nodes.ids.take(edges)))
        self._ids.next, self._loaded = int(nodes.ids.max(initial=0)) + 1, len(nodes)

    def extract(self, scan: Scan, time: float, parameters: MapParameters) -> LocalGraph:
        """The local graph, with the tiles that the scan reaches or whose nodes are due to go."""
        tiles = self._tiles
        # In a LiDAR's first scan, nothing tells stray returns from thin things, so all are shown.
        self._least_odds = 0 if len(self.local) or scan.is_close_up else PRIOR
        wanted, distances = (
            scan.reaches(tiles.centres, tiles.radii),
            length(tiles.centres - scan.origin),
        )
        wanted |= (tiles.oldest <= time - parameters.memory_time) & (
            distances > (NEAR + tiles.radii) * scan.in_world
        )
        wanted |= (distances + tiles.radii > parameters.memory_distance) & np.isfinite(tiles.oldest)
        self._fetch(wanted)
        return self.local

    def warp(self, warp: Warp) -> None:
        self.local.warp(warp)
        holes, tiles = self.holes, self._tiles
        self.holes = replace(holes, positions=holes.positions + warp.shifts(holes.positions))
        moved = tiles.pop(length(tiles.centres - warp.centre) < warp.radius + tiles.radii)
        moved = [Tile(copy(tile.nodes), tile.edges) for tile in moved]
        for tile in moved:
            tile.nodes.warp(warp)
        tiles.add(moved)

    def commit(self, seen: ScanObservation, doubted: np.ndarray) -> None:
        """Remove the nodes that are disproved or forgotten, and put away those out of reach."""
        local, parameters, sight = self.local, seen.parameters, seen.of(self.local)
        unseen = (local.last_seen < seen.time) & ~sight.seen_by_others
        forgotten = unseen & _expired(local.last_seen, sight.ranges, seen)
        forgotten = (forgotten | ~parameters.in_box(local.positions)) & ~local.stored
        kept = ~forgotten & (local.log_odds > DISPROVED)
        local.remove(~kept | (unseen & self._stranded(edges_among(local.edges, kept))))

        if len((holes := self.holes).positions):
            expired = _expired(holes.last_seen, length(holes.positions - seen.scan.origin), seen)
            self.holes = holes.where(~expired | np.isinf(holes.last_seen))

        self._largest_view = max(self._largest_view, seen.budget)
        self._evict(parameters.max_nodes or self._loaded + VIEWS * self._largest_view, seen)
        self._frames += 1
        if self._frames % STOW_PERIOD == 0:
            self._stow(seen, doubted)

    def erase(self, inside: Callable[[np.ndarray], np.ndarray]) -> None:
        """Remove the local nodes that are inside something. Ground and loaded ones stay."""
        local = self.local
        local.remove(inside(local.positions) & ~local.stored & ~local.ground)

    def _stranded(self, edges: np.ndarray) -> np.ndarray:
        """Mask of the nodes with none of these edges and no edge into a tile, unless loaded."""
        local = self.local
        alone, rows = np.zeros(len(local), bool), stranded(len(local), edges)
        alone[rows] = ~local.stored[rows] & ~np.isin(local.ids[rows], self._border)
        return alone

    def _evict(self, cap: int, seen: ScanObservation) -> None:
        """Remove nodes down to the cap: first the far unseen ones, oldest first; then the near
        unseen ones and then the loaded ones, farthest first; then the least useful in view."""
        local, tiles = self.local, self._tiles
        while (excess := len(local) + tiles.node_count - cap) > 0:
            far = seen.of(local).ranges > NEAR
            spare = local.last_seen[(local.last_seen < seen.time) & ~local.stored & far]
            newest = np.partition(spare, excess - 1)[excess - 1] if len(spare) >= excess else np.inf
            distances = length(tiles.centres - seen.scan.origin)
            oldest = np.where(distances > NEAR, tiles.oldest, np.maximum(tiles.oldest, seen.time))
            if oldest.min(initial=np.inf) < newest or (tiles.tiles and newest == np.inf):
                order = np.lexsort((-distances, oldest))[: 1 + excess // TILE_NODES]
                self._fetch(np.isin(np.arange(len(distances)), order))
            in_view, ranges = local.last_seen == seen.time, seen.of(local).ranges
            kinds = np.select([in_view, local.stored, ranges <= NEAR], [3, 2, 1])
            ranks = np.choose(kinds, [local.last_seen, -ranges, -ranges, local.utilities])
            to_remove = np.zeros(len(local), bool)
            to_remove[
                np.lexsort((ranks, kinds))[: min(excess, np.count_nonzero(~in_view) or excess)]
            ] = True
            to_remove |= self._stranded(edges_among(local.edges, ~to_remove))
            self.evicted += int(to_remove.sum())
            self.evicted_stored += int(local.stored[to_remove].sum())
            local.remove(to_remove)

    def _fetch(self, chosen: np.ndarray) -> None:
        if chosen.any():
            tiles, local = self._tiles.pop(chosen), self.local
            local.extend(Nodes.joined([tile.nodes for tile in tiles]))
            edges = np.concatenate([self._border, *(tile.edges for tile in tiles)])
            rows = rows_of(local.ids, edges)
            local.link(rows[(rows >= 0).all(axis=1)])
            self._border = edges[(rows[:, 0] >= 0) & (rows[:, 1] < 0)]

    def _stow(self, seen: ScanObservation, doubted: np.ndarray) -> None:
        local = self.local
        idle = (local.last_seen < seen.time - IDLE_TIME) & ~seen.of(local).seen_by_others
        idle &= self._believed() & ~np.isin(local.ids, doubted)
        if np.count_nonzero(idle) < TILE_NODES / 2:
            return
        groups = clusters(local.positions, np.flatnonzero(idle))
        centres, radii = zip(*(bounding_sphere(local.positions[g]) for g in groups), strict=True)
        # The margin keeps a tile at the edge of the view from going in and out.
        reached = seen.scan.reaches(np.array(centres), 1.1 * np.array(radii))
        groups = [rows for rows, near in zip(groups, reached, strict=True) if not near]
        if groups:
            leaving = np.zeros(len(local), bool)
            leaving[np.concatenate(groups)] = True
            edges = local.edges[np.logical_or(*at_ends(local.edges, leaving))]
            edges = np.where(leaving[edges[:, :1]], edges, edges[:, ::-1])
            border = rows_of(local.ids, self._border[:, 0])
            going = (border >= 0) & leaving[border]
            ends = np.concatenate([edges[:, 0], border[going]])
            ids = np.concatenate([local.ids.take(edges), self._border[going]])
            self._tiles.add(make_tiles(local, groups, ends, ids))
            self._border = self._border[(border >= 0) & ~going]
            local.remove(leaving)


def _expired(last_seen: np.ndarray, ranges: np.ndarray, seen: ScanObservation) -> np.ndarray:
    old = (seen.time - last_seen >= seen.parameters.memory_time) & (
        ranges > NEAR * seen.scan.in_world
    )
    return old | (ranges > seen.parameters.memory_distance)
