"""Plates: thin boxes fitted to planar patches of the graph, as obstacles for MoveIt."""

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

# Metres that a node may lie off its plate's plane. More gives fewer, thicker plates.
PLANE_TOLERANCE = 0.006
# Metres of padding in front of and behind a plate's nodes, for the scatter of the points.
FRONT_PADDING, BACK_PADDING = 0.002, 0.006
# A node stands for a disc. Its radius is this share of the mean length of the node's edges.
DISC_SHARE = 0.6
LONE_RADIUS = 0.01  # metres, without edges
# A plate is split in two if a point on it is over this many disc radii from its nearest node.
GAP = 2.5
# Metres. A node this close to a body needs no plate.
COVERED = 0.005
NEIGHBOURS = 3  # nearest nodes that are searched to confirm a plate
_TURNS = np.exp(1j * np.radians(np.arange(0, 90, 5)))
# Probe points on a unit square about the origin, to find the gaps in a rectangle.
PROBES = (np.mgrid[:7, :7].reshape(2, -1).T - 3) / 7


@dataclass(frozen=True, eq=False)
class Discs:
    """A graph's nodes as surface discs (surfels)."""

    graph: SceneGraph

    @cached_property
    def radii(self) -> np.ndarray:
        graph = self.graph
        ends, count = graph.edges.ravel(), len(graph.positions)
        totals = np.bincount(ends, edge_lengths(graph.edges, graph.positions).repeat(2), count)
        degrees = np.bincount(ends, minlength=count)
        return np.where(degrees, DISC_SHARE * totals / np.maximum(degrees, 1), LONE_RADIUS)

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
    """Plates that stay fixed while their surface does, although its nodes change."""

    def __init__(self) -> None:
        self._plates: list[_Plate] = []

    @property
    def boxes(self) -> list[Box]:
        return [plate.box for plate in self._plates]

    def update(self, discs: Discs, needed: np.ndarray, allowed: np.ndarray) -> None:
        """Cover the `needed` nodes. An old plate stays while the `allowed` nodes confirm it."""
        positions = discs.graph.positions
        self._plates = list(itertools.compress(self._plates, self._confirmed(positions[allowed])))
        rows = np.flatnonzero(needed)
        rows = rows[~in_any(self.boxes, positions[rows], COVERED)]
        self._plates += [
            _Plate(box, positions[own], discs.radii[own]) for box, own in _fit(discs, rows)
        ]

    def _confirmed(self, nodes: np.ndarray) -> np.ndarray:
        """Mask of the plates that still contain a node near each of their original nodes."""
        if not (self._plates and len(nodes)):
            return np.zeros(len(self._plates), bool)
        places = np.concatenate([plate.places for plate in self._plates])
        radii = np.concatenate([plate.radii for plate in self._plates])
        owners = np.repeat(np.arange(len(self._plates)), [len(p.radii) for p in self._plates])
        distances, nearest = cKDTree(nodes).query(places, k=NEIGHBOURS)
        poses, halves = (each[owners.repeat(NEIGHBOURS)] for each in stacked(self.boxes))
        outside = beyond(poses, halves, nodes.take(nearest.ravel(), axis=0, mode='clip'))
        confirmed = (outside.reshape(-1, NEIGHBOURS) < 2 * COVERED) & (
            distances < GAP * radii[:, None]
        )
        return np.bincount(owners, ~confirmed.any(axis=1)) == 0


def _fit(discs: Discs, rows: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Plates that cover these nodes, each with its nodes' rows. The widest discs seed first."""
    positions, uncovered = discs.graph.positions, set(rows.tolist())
    for seed in rows[np.argsort(-discs.radii[rows], kind='stable')].tolist():
        if seed not in uncovered:
            continue
        centre, normal, members = positions[seed], discs.graph.normals[seed], [seed]
        normal = normal if normal.any() else np.array([0.0, 0, 1])
        while len(grown := _grow(discs, seed, uncovered, centre, normal)) > len(members):
            members = grown
            if len(members) < 6:  # too few for a better plane than the seed's normal gives
                break
            fitted = patch_normals(positions[members][None])[0]
            centre = positions[members].mean(axis=0)
            normal = np.copysign(1, fitted @ normal) * fitted
        uncovered.difference_update(members)
        yield from _rectangles(discs, np.array(members), frame_around(normal))


def _grow(
    discs: Discs, seed: int, uncovered: set[int], centre: np.ndarray, normal: np.ndarray
) -> list[int]:
    """Region growing: the nodes on the plane that are connected to the seed."""
    on_plane = np.abs(discs.graph.positions @ normal - centre @ normal) < PLANE_TOLERANCE
    members, visited = [seed], {seed}
    for row in members:
        for other in discs.neighbours[row]:
            if other not in visited and other in uncovered and on_plane[other]:
                visited.add(other)
                members.append(other)
    return members


def _rectangles(
    discs: Discs, rows: np.ndarray, axes: np.ndarray
) -> Iterator[tuple[Box, np.ndarray]]:
    """The smallest rectangle around the discs, or several if one would span a gap."""
    local, radii = discs.graph.positions[rows] @ axes, discs.radii[rows]
    turned = np.outer(_TURNS.conj(), local[:, 0] + 1j * local[:, 1])
    across = np.stack([turned.real, turned.imag], axis=1)
    lows, highs = (across - radii).min(axis=2), (across + radii).max(axis=2)
    best = (highs - lows).prod(axis=1).argmin()
    flat, low, high = across[best].T, lows[best], highs[best]
    if len(rows) > 2:
        distances, nearest = cKDTree(flat).query(low + (PROBES + 0.5) * (high - low))
        longer = flat[:, np.ptp(flat, axis=0).argmax()]
        first = longer < (longer.min() + longer.max()) / 2
        if (distances > GAP * radii[nearest]).any() and first.any():
            yield from _rectangles(discs, rows[first], axes)
            yield from _rectangles(discs, rows[~first], axes)
            return
    low = np.append(low, local[:, 2].min() - BACK_PADDING)
    high = np.append(high, local[:, 2].max() + FRONT_PADDING)
    cos, sin = _TURNS[best].real, _TURNS[best].imag
    turn = axes @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
    pose = make_pose(turn @ (low + high) / 2)
    pose[:3, :3] = turn
    yield Box(pose, high - low), rows
