"""Cutting the graph into objects.

Things that touch meet in a concave crease or a step, while one thing's own faces meet in convex
edges. Single edges are too noisy to say which, so the graph is first cut into smooth faces, and
whole borders between faces then vote.
"""

from __future__ import annotations

import heapq
from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import length
from gng_perception.segmentation import _faces, rejoining
from gng_perception.segmentation.fixtures import find_fixtures
from gng_perception.segmentation.parts import OffPlaneGraph, Parts
from gng_perception.segmentation.surfaces import Surfaces
from gng_perception.sensing.scan import Scan
from gng_perception.view import GraphView, Samples

# Faces join if their border is on average less concave than this...
BORDER_CONCAVITY = 0.1
# ...and they would make a solid less concave than this.
SOLID_CONCAVITY = 0.15
# Metres. Nodes farther apart than this, as a LiDAR's are, show no creases: what touches is one.
COARSEST = 0.15
# Fewer nodes or samples than this are not an object.
SMALLEST_OBJECT = 6


@dataclass(frozen=True, eq=False)
class Segmentation:
    """For each node."""

    objects: np.ndarray  # the number of its object in this frame, from 1; 0 for none
    supports: np.ndarray  # a support's rim and legs too
    walls: np.ndarray


def segment(graph: GraphView, surfaces: Surfaces, scan: Scan, samples: Samples) -> Segmentation:
    counts = np.bincount(samples.owners, minlength=len(graph))
    parts = [
        rows for rows in _parts(graph, surfaces, scan) if counts[rows].sum() >= SMALLEST_OBJECT
    ]
    of_support, of_wall = find_fixtures(graph, parts, surfaces, scan)
    numbers = np.zeros(len(graph), np.int64)
    for number, rows in enumerate(parts, 1):
        numbers[rows] = number
    is_object = np.append(False, ~(of_support | of_wall))
    return Segmentation(
        (np.cumsum(is_object) * is_object)[numbers],
        surfaces.supports | np.append(False, of_support)[numbers],
        surfaces.walls | np.append(False, of_wall)[numbers],
    )


def _parts(graph: GraphView, surfaces: Surfaces, scan: Scan) -> list[np.ndarray]:
    """The rows of each solid's nodes."""
    rest = OffPlaneGraph.of(graph, surfaces.planes.ids > 0)
    if not len(rest.edges):
        return []
    parts = Parts(rest, *_faces.find(rest.table, rest.edges))
    _join_convex(parts)
    rejoining.join_vessels(parts, surfaces.up)
    rejoining.join_across_gaps(parts, scan)
    standing = length(surfaces.planes.local_planes[rest.rows, :3]) > 0
    rejoining.join_appendages(parts, surfaces.up, standing)
    least = SMALLEST_OBJECT // 3 if scan.image.planar else SMALLEST_OBJECT
    return [rest.rows[rows] for rows in parts.members.values() if len(rows) >= least]


def _join_convex(parts: Parts) -> None:
    """Join faces, those with the longest and most convex border first."""

    coarse = parts.graph.spacings > COARSEST

    def is_coarse(part: int) -> bool:
        return coarse[parts.members[part][0]]

    def priority(a: int, b: int) -> float:
        border = parts.borders[a][b]
        if is_coarse(a):
            return -1
        return -(border.convexity + BORDER_CONCAVITY * border.edges) / (border.edges + 5)

    queue = [(priority(a, b), a, b) for a in parts.borders for b in parts.borders[a] if a < b]
    heapq.heapify(queue)
    while queue and queue[0][0] < 0:
        queued, a, b = heapq.heappop(queue)
        current = b in parts.borders.get(a, ()) and queued == priority(a, b)
        if current and (is_coarse(a) or parts.compare(a, b).concavity < SOLID_CONCAVITY):
            a, b = (a, b) if parts.size(a) >= parts.size(b) else (b, a)
            changed = [third for third in parts.borders[b] if third != a]
            parts.join(a, b)
            for third in changed:
                heapq.heappush(queue, (priority(a, third), a, third))
