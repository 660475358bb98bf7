"""Cutting the graph into objects.

Things that touch meet in a concave crease or a step, while one thing's own faces meet in convex
edges. Single edges are too noisy to say which, so the graph is first cut into smooth faces, and
whole borders between faces then vote.
"""

from __future__ import annotations

import heapq
from dataclasses import dataclass

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import edges_among
from gng_perception.geometry import dot, length
from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects import _faces, rejoining
from gng_perception.objects.clusters import find_clusters
from gng_perception.objects.fixtures import find_fixtures
from gng_perception.objects.parts import OffPlaneGraph, Parts
from gng_perception.objects.steadying import renumbered
from gng_perception.objects.structures import find_structures
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.finder import Surfaces
from gng_perception.surfaces.reflections import find_reflections

# Faces join if their border is on average less concave than this...
BORDER_CONCAVITY = 0.1
# ...and they would make a solid less concave than this.
SOLID_CONCAVITY = 0.15
# Fewer nodes or samples than this are not an object; of coarse nodes, fewer will do.
SMALLEST_OBJECT, SMALLEST_CLUSTER = 6, 3
# Samples of coarse nodes within this many thicknesses of a plane count toward no object's size.
NOISE = 2


@dataclass(frozen=True, eq=False)
class Segmentation:
    """For each node."""

    objects: np.ndarray  # the number of its object in this frame, from 1; 0 for none
    supports: np.ndarray  # a support's rim and legs too
    walls: np.ndarray


def segment(graph: GraphView, surfaces: Surfaces, scan: Scan, samples: Samples) -> Segmentation:
    reflections = find_reflections(graph, surfaces, scan.origin)
    rest = graph.visible & (surfaces.ids == 0) & ~reflections
    # A connected part is fine or coarse as a whole, so that no thing is cut where the two meet.
    connected = connected_parts(len(graph), edges_among(graph.edges, rest))
    coarse = (np.bincount(connected, graph.coarse) > 0.5 * np.bincount(connected))[connected] & rest
    # A coarse node just off the plane beside it may only hold that plane's noisiest samples.
    beside = surfaces.local_planes
    offsets = np.abs(dot(graph.positions, beside[:, :3]) - beside[:, 3])
    noise = coarse & beside[:, :3].any(axis=1) & (offsets < NOISE * graph.thicknesses)
    counts = np.bincount(samples.owners, minlength=len(graph)) * ~noise
    numbers = np.zeros(len(graph), np.int64)
    parts = _solids(graph, rest & ~coarse, surfaces, scan)
    for number, rows in enumerate(parts, 1):
        numbers[rows] = number
    heights = np.zeros(len(graph))
    heights[rest] = surfaces.ground().elevations(np.flatnonzero(rest))
    if coarse.any():
        numbers[coarse] = (
            len(parts) + 1 + find_clusters(graph, coarse, heights, samples, scan, surfaces.up)
        )

    least = (
        SMALLEST_OBJECT // 3
        if scan.image.planar
        else np.where(coarse, SMALLEST_CLUSTER, SMALLEST_OBJECT)
    )
    numbers *= (np.bincount(numbers)[numbers] >= least) & (
        np.bincount(numbers, counts) >= SMALLEST_OBJECT
    )[numbers]
    numbers = renumbered(numbers)
    of_support, of_wall = find_fixtures(graph, numbers, surfaces, scan)
    of_wall |= find_structures(graph, numbers, heights, surfaces, scan) & ~of_support
    return Segmentation(
        renumbered(numbers * ~(of_support | of_wall)),
        surfaces.supports | of_support | reflections,
        surfaces.walls | of_wall,
    )


def _solids(
    graph: GraphView, chosen: np.ndarray, surfaces: Surfaces, scan: Scan
) -> list[np.ndarray]:
    """The rows of each one's nodes."""
    rest = OffPlaneGraph.of(graph, chosen)
    if not len(rest.edges):
        return []
    parts = Parts(rest, *_faces.find(rest.table, rest.edges))
    _join_convex(parts)
    rejoining.join_vessels(parts, surfaces.up)
    rejoining.join_across_gaps(parts, scan)
    standing = length(surfaces.local_planes[rest.rows, :3]) > 0
    rejoining.join_appendages(parts, surfaces.up, standing)
    rejoining.join_waists(parts)
    return [rest.rows[rows] for rows in parts.members.values()]


def _join_convex(parts: Parts) -> None:
    """Join faces, those with the longest and most convex border first."""

    def priority(a: int, b: int) -> float:
        border = parts.borders[a][b]
        return -(border.convexity + BORDER_CONCAVITY * border.edges) / (border.edges + 5)

    queue = [(priority(a, b), a, b) for a in parts.borders for b in parts.borders[a] if a < b]
    heapq.heapify(queue)
    while queue and queue[0][0] < 0:
        queued, a, b = heapq.heappop(queue)
        current = b in parts.borders.get(a, ()) and queued == priority(a, b)
        if current and parts.compare(a, b).concavity < SOLID_CONCAVITY:
            a, b = (a, b) if parts.size(a) >= parts.size(b) else (b, a)
            changed = [third for third in parts.borders[b] if third != a]
            parts.join(a, b)
            for third in changed:
                heapq.heappush(queue, (priority(a, third), a, third))
