"""Thin boxes that follow the surface on which some of a graph's nodes lie."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.gas.graph import edge_lengths
from gng_perception.geometry import frame_around, make_pose, patch_normals
from gng_perception.geometry.boxes import Box
from gng_perception.scene import SceneGraph
from gng_perception.world.overlap import beyond, in_any, stacked

# Metres from a plate's plane, for its nodes. More gives fewer plates, which fill more free space.
FLAT = 0.006
# Metres that a plate goes on before and behind its nodes, for the points' scatter about them.
BEFORE, BEHIND = 0.002, 0.006
# A node stands for a disc. Its radius is this share of the mean length of the node's edges.
DISC = 0.6
LONE_RADIUS = 0.01  # metres, without edges
# A plate is halved if a place on it is further than this many radii from all its nodes.
GAP = 2.5
# Metres beyond a body's faces, within which a node needs no plate.
COVERED = 0.005
NEAREST = 3  # nodes that may bear out a place on a plate
_TURNS = np.exp(1j * np.radians(np.arange(0, 90, 5)))
_PLACES = (np.mgrid[:7, :7].reshape(2, -1).T + 0.5) / 7


@dataclass(frozen=True, eq=False)
class Discs:
    """A graph's nodes as pieces of surface."""

    graph: SceneGraph

    @cached_property
    def radii(self) -> np.ndarray:
        graph = self.graph
        ends, count = graph.edges.ravel(), len(graph.positions)
        totals = np.bincount(ends, edge_lengths(graph.edges, graph.positions).repeat(2), count)
        degrees = np.bincount(ends, minlength=count)
        return np.where(degrees, DISC * totals / np.maximum(degrees, 1), LONE_RADIUS)

    @cached_property
    def neighbours(self) -> list[list[int]]:
        lists: list[list[int]] = [[] for _ in self.graph.positions]
        for first, second in self.graph.edges.tolist():
            lists[first].append(second)
            lists[second].append(first)
        return lists


@dataclass(frozen=True, eq=False)
class _Plate:
    box: Box
    places: np.ndarray  # of its nodes when it was fitted
    radii: np.ndarray


class Plates:
    """A plate stays while the surface does, although the nodes on that come, go and move."""

    def __init__(self) -> None:
        self._plates: list[_Plate] = []

    @property
    def boxes(self) -> list[Box]:
        return [plate.box for plate in self._plates]

    def update(self, discs: Discs, needed: np.ndarray, allowed: np.ndarray) -> None:
        """Cover the `needed` nodes. The `allowed` ones, a wider mask, keep a plate in place."""
        positions = discs.graph.positions
        self._plates = list(itertools.compress(self._plates, self._lasting(positions[allowed])))
        rows = np.flatnonzero(needed)
        rows = rows[~in_any(self.boxes, positions[rows], COVERED)]
        self._plates += [
            _Plate(box, positions[own], discs.radii[own]) for box, own in _fit(discs, rows)
        ]

    def _lasting(self, nodes: np.ndarray) -> np.ndarray:
        """Mask of the plates that still have a node in them near each of their places."""
        if not (self._plates and len(nodes)):
            return np.zeros(len(self._plates), bool)
        places = np.concatenate([plate.places for plate in self._plates])
        radii = np.concatenate([plate.radii for plate in self._plates])
        owners = np.repeat(np.arange(len(self._plates)), [len(p.radii) for p in self._plates])
        distances, nearest = cKDTree(nodes).query(places, k=NEAREST)
        poses, halves = (each[owners.repeat(NEAREST)] for each in stacked(self.boxes))
        outside = beyond(poses, halves, nodes.take(nearest.ravel(), axis=0, mode='clip'))
        borne = (outside.reshape(-1, NEAREST) < 2 * COVERED) & (distances < GAP * radii[:, None])
        return np.bincount(owners, ~borne.any(axis=1)) == 0


def _fit(discs: Discs, rows: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Plates that hold these nodes, each with the rows of its own. The widest discs go first."""
    positions, left = discs.graph.positions, set(rows.tolist())
    for seed in rows[np.argsort(-discs.radii[rows], kind='stable')].tolist():
        if seed not in left:
            continue
        centre, normal, members = positions[seed], discs.graph.normals[seed], [seed]
        normal = normal if normal.any() else np.array([0.0, 0, 1])
        while len(grown := _grow(discs, seed, left, centre, normal)) > len(members):
            members = grown
            if len(members) < 6:  # too few to tell the plane better than the seed's normal does
                break
            fitted = patch_normals(positions[members][None])[0]
            centre, normal = (
                positions[members].mean(axis=0),
                np.copysign(1, fitted @ normal) * fitted,
            )
        left.difference_update(members)
        yield from _rectangles(discs, np.array(members), frame_around(normal))


def _grow(
    discs: Discs, seed: int, left: set[int], centre: np.ndarray, normal: np.ndarray
) -> list[int]:
    """The nodes on a plane that edges join to the seed."""
    on_plane = np.abs(discs.graph.positions @ normal - centre @ normal) < FLAT
    members, met = [seed], {seed}
    for row in members:
        for other in discs.neighbours[row]:
            if other not in met and other in left and on_plane[other]:
                met.add(other)
                members.append(other)
    return members


def _rectangles(
    discs: Discs, rows: np.ndarray, axes: np.ndarray
) -> Iterator[tuple[Box, np.ndarray]]:
    """The least rectangle around the discs, or several if one would span a gap."""
    local, radii = discs.graph.positions[rows] @ axes, discs.radii[rows]
    turned = np.outer(_TURNS.conj(), local[:, 0] + 1j * local[:, 1])
    across = np.stack([turned.real, turned.imag], axis=1)
    lows, highs = (across - radii).min(axis=2), (across + radii).max(axis=2)
    best = (highs - lows).prod(axis=1).argmin()
    flat, low, high = across[best].T, lows[best], highs[best]
    if len(rows) > 2:
        distances, nearest = cKDTree(flat).query(low + _PLACES * (high - low))
        longer = flat[:, np.ptp(flat, axis=0).argmax()]
        first = longer < (longer.min() + longer.max()) / 2
        if (distances > GAP * radii[nearest]).any() and first.any():
            yield from _rectangles(discs, rows[first], axes)
            yield from _rectangles(discs, rows[~first], axes)
            return
    low = np.append(low, local[:, 2].min() - BEHIND)
    high = np.append(high, local[:, 2].max() + BEFORE)
    cos, sin = _TURNS[best].real, _TURNS[best].imag
    turn = axes @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
    pose = make_pose(turn @ (low + high) / 2)
    pose[:3, :3] = turn
    yield Box(pose, high - low), rows
