"""The part of the map that no sensor is looking at. It costs a frame next to nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import length
from gng_perception.mapping.nodes import Nodes

# The most nodes in a tile. Smaller tiles fit a view more closely; larger ones are fewer to check.
TILE_NODES = 256


@dataclass(frozen=True, eq=False)
class Tile:
    """Nodes that are near each other. It never changes, so a snapshot can share it."""

    nodes: Nodes
    edges: np.ndarray  # (m, 2) ids. The first end is one of its nodes; the second may be anywhere


class Tiles:
    """The tiles, and a row about each of them in arrays."""

    def __init__(self) -> None:
        self.tiles: tuple[Tile, ...] = ()
        self.centres, self.radii = np.empty((0, 3)), np.empty(0)
        self.oldest = np.empty(0)  # when its longest unseen node was seen; inf if all are stored
        self.node_count = 0

    def add(self, tiles: Sequence[Tile]) -> None:
        spheres = [bounding_sphere(tile.nodes.positions) for tile in tiles]
        oldest = [t.nodes.last_seen.min(initial=np.inf, where=~t.nodes.stored) for t in tiles]
        self.tiles += tuple(tiles)
        self.centres = np.vstack([self.centres, *(centre for centre, _ in spheres)])
        self.radii = np.append(self.radii, [radius for _, radius in spheres])
        self.oldest = np.append(self.oldest, oldest)
        self.node_count += sum(len(tile.nodes) for tile in tiles)

    def pop(self, chosen: np.ndarray) -> list[Tile]:
        rest = list(self.tiles)
        taken = [rest.pop(row) for row in np.flatnonzero(chosen)[::-1]]
        self.tiles, self.centres = tuple(rest), self.centres[~chosen]
        self.radii, self.oldest = self.radii[~chosen], self.oldest[~chosen]
        self.node_count -= sum(len(tile.nodes) for tile in taken)
        return taken


def clusters(positions: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Split the rows in half along their longest axis, until each group fits in a tile."""
    if len(rows) <= TILE_NODES:
        return [rows] if len(rows) else []
    points = positions.take(rows, axis=0)
    half = len(rows) // 2
    rows = rows[np.argpartition(points[:, np.ptp(points, axis=0).argmax()], half)]
    return clusters(positions, rows[:half]) + clusters(positions, rows[half:])


def bounding_sphere(points: np.ndarray) -> tuple[np.ndarray, float]:
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return centre, float(length(points - centre).max())


def make_tiles(
    nodes: Nodes, groups: Sequence[np.ndarray], ends: np.ndarray, edges: np.ndarray
) -> list[Tile]:
    """A tile for each group of rows. Each of `edges`, as ids, goes with its row in `ends`."""
    homes = np.full(len(nodes), len(groups))
    for number, rows in enumerate(groups):
        homes[rows] = number
    order = np.argsort(homes[ends], kind='stable')
    shares = np.split(order, np.searchsorted(homes[ends][order], np.arange(len(groups)) + 1))
    return [Tile(nodes.take(rows), edges[own]) for rows, own in zip(groups, shares, strict=False)]
