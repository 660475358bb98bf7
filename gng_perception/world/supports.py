"""The graph's supports as slabs, which change only when the surfaces do."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import edge_lengths, edges_among
from gng_perception.geometry import inverse, make_pose, transform
from gng_perception.geometry.boxes import Box, fit_box
from gng_perception.geometry.planes import fit_plane, ransac_plane
from gng_perception.scene import SceneGraph, Surface
from gng_perception.world.plates import PROBES

UP = np.array([0.0, 0, 1])
MIN_NORMAL_Z = 0.9  # of a node, so that a table's rim and legs are left out
MAX_PLANES, MIN_NODES = 12, 8
MAX_LOST = 32  # vanished slabs that are remembered, so that one that returns keeps its id
TOLERANCE = 0.012  # metres that a node may lie off its plane
THICKNESS = 0.02  # metres
# Metres by which a slab's top is under the surface, so that what stands on it is not in collision.
CLEARANCE = 0.003
# A slab is kept unchanged while it is within this many metres of the surface, and the nodes span
# this share of its area.
SAME_HEIGHT, SAME_AREA = 0.002, 0.7
# A rectangle is a container's opening if over this share of it has no node nearby.
OPEN_SHARE = 0.4


class Supports:
    """A slab for each connected planar piece of support, in a graph whose z is up."""

    def __init__(self) -> None:
        self.slabs: dict[int, Box] = {}
        self._lost: dict[int, Box] = {}  # the most recently lost last
        self._count = 0

    def update(self, graph: SceneGraph) -> None:
        """Refit the slabs. The largest piece on an old or lost slab inherits that slab's id."""
        old, slabs = self._lost | self.slabs, {}
        for points, spacing in sorted(_flat_pieces(graph), key=lambda p: -len(p[0]) * p[1] ** 2):
            new = _slab(points, spacing)
            if _is_rim(new, points, spacing, graph.positions):
                continue
            tops = points - np.outer(_heights(new, points), new.pose[:3, 2])
            shares = {key: _over(slab, tops, TOLERANCE).mean() for key, slab in old.items()}
            if key := max(filter(shares.get, shares), key=shares.__getitem__, default=0):
                slab = old.pop(key)
                close = np.abs(_heights(slab, tops)).mean() < SAME_HEIGHT
                large = new.size[:2].prod() > SAME_AREA * slab.size[:2].prod()
                slabs[key] = slab if shares[key] == 1 and close and large else new
            else:
                self._count += 1
                slabs[self._count] = new
        self.slabs, self._lost = slabs, dict(list(old.items())[-MAX_LOST:])


def _flat_pieces(graph: SceneGraph) -> Iterator[tuple[np.ndarray, float]]:
    """For each connected planar piece: its nodes' positions and their median spacing."""
    positions, rng = graph.positions, np.random.default_rng(0)
    left = (graph.surfaces == Surface.SUPPORT) & (graph.normals[:, 2] > MIN_NORMAL_Z)
    for _ in range(MAX_PLANES):
        if np.count_nonzero(left) < MIN_NODES:
            return
        points = positions[left]
        above = points.mean(axis=0) + UP * (1 + np.ptp(points, axis=0).max())
        plane = ransac_plane(points, TOLERANCE, above, rng, up=UP)
        if plane is None:
            return
        plane = fit_plane(points[np.abs(plane.heights(points)) < TOLERANCE], above)
        on_plane = left & (np.abs(plane.heights(positions)) < TOLERANCE)
        left &= ~on_plane
        edges = edges_among(graph.edges, on_plane)
        parts, lengths = connected_parts(len(left), edges), edge_lengths(edges, positions)
        for part in np.flatnonzero(np.bincount(parts) >= MIN_NODES):
            yield positions[parts == part], float(np.median(lengths[parts[edges[:, 0]] == part]))


def _slab(points: np.ndarray, spacing: float) -> Box:
    """The slab under the points, widened since nodes lie half an edge inside a surface's rim."""
    plane = fit_plane(points, points[0] + UP)
    box = fit_box(points, plane.normal)
    depth = float(plane.heights(box.pose[:3, 3])) + CLEARANCE + THICKNESS / 2
    return Box(box.pose @ make_pose((0, 0, -depth)), np.append(box.size[:2] + spacing, THICKNESS))


def _is_rim(slab: Box, points: np.ndarray, spacing: float, nodes: np.ndarray) -> bool:
    """Whether the points are a container's rim: the slab is largely empty, with nodes below it."""
    local, under = (transform(inverse(slab.pose), each) for each in (points, nodes))
    under = under[(under[:, 2] < -THICKNESS) & (np.abs(under[:, :2]) < slab.size[:2] / 2).all(1)]
    if len(under) < MIN_NODES:
        return False
    distances = cKDTree(local[:, :2]).query(PROBES * slab.size[:2])[0]
    return bool(np.mean(distances > 1.5 * spacing) > OPEN_SHARE)


def _heights(slab: Box, points: np.ndarray) -> np.ndarray:
    """The points' heights above the surface that the slab represents."""
    return transform(inverse(slab.pose), points)[:, 2] - THICKNESS / 2 - CLEARANCE


def _over(slab: Box, points: np.ndarray, margin: float) -> np.ndarray:
    across = np.abs(transform(inverse(slab.pose), points)[:, :2]) <= slab.size[:2] / 2
    return across.all(axis=1) & (np.abs(_heights(slab, points)) < margin)
