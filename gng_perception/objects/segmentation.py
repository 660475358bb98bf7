"""Segmenting the graph into objects: fine nodes by merging, and coarse ones by distance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.gas.graph import mostly, parts_among
from gng_perception.geometry import dot, length
from gng_perception.geometry.planes import LEVEL
from gng_perception.mapping.matching import Ownership
from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects.clusters import find_clusters
from gng_perception.objects.fixtures import find_fixtures
from gng_perception.objects.merging import find_solids
from gng_perception.objects.patches import Patches
from gng_perception.objects.scores import fitted_scores
from gng_perception.objects.seams import part_at_seams
from gng_perception.objects.steadying import renumbered
from gng_perception.objects.structures import find_structures
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.finder import Surfaces
from gng_perception.surfaces.reflections import find_reflections

# Fewer nodes or samples than this are not an object; of coarse nodes, fewer will do.
SMALLEST_OBJECT, SMALLEST_CLUSTER = 6, 3
# Samples of coarse nodes within this many thicknesses of a plane count toward no object's size.
NOISE = 2
# A node whose resolution is this many times finer than a LiDAR's rings is another sensor's.
FINER = 1.5


@dataclass(frozen=True, eq=False)
class Segmentation:
    """What each node belongs to."""

    objects: np.ndarray  # the number of its object in this frame, from 1; 0 for none
    supports: np.ndarray  # a support's rim and legs too
    walls: np.ndarray


def segment(
    graph: GraphView, surfaces: Surfaces, scan: Scan, samples: Samples, ownership: Ownership
) -> Segmentation:
    """Segment the graph. `samples` are from all sensors, and `ownership` is for this scan."""
    reflections = find_reflections(graph, surfaces, scan.origin)
    rest = graph.visible & (surfaces.ids == 0) & ~reflections
    # A connected part is fine or coarse as a whole, so that no thing is cut where the two meet.
    connected = parts_among(graph.edges, rest)
    coarse = mostly(connected, graph.coarse) & rest
    # A coarse node just off the plane beside it may only hold that plane's noisiest samples.
    beside = surfaces.local_planes
    offsets = np.abs(dot(graph.positions, beside[:, :3]) - beside[:, 3])
    noise = coarse & (dot(beside[:, :3], beside[:, :3]) > 0) & (offsets < NOISE * graph.thicknesses)
    counts = np.bincount(samples.owners, minlength=len(graph)) * ~noise
    # The scores are for dense views. What only rings show is left in its connected parts.
    ringed = np.zeros(len(graph), bool)
    if scan.has_rings and (rest & ~coarse).any():
        gaps = scan.gap_angle * length(graph.positions - scan.origin)
        ringed = mostly(connected, gaps < FINER * graph.resolutions) & rest & ~coarse
    numbers, background = _solids(graph, rest & ~coarse & ~ringed, surfaces, scan)
    numbers[ringed] = numbers.max(initial=0) + 1 + connected[ringed]
    if scan.colours is not None and scan.is_close_up:
        part_at_seams(graph, numbers, scan, np.where(ownership.on_plane, -1, ownership.owners))
    heights = np.zeros(len(graph))
    heights[rest] = surfaces.ground().elevations(np.flatnonzero(rest))
    if coarse.any():
        numbers[coarse] = (
            numbers.max() + 1 + find_clusters(graph, coarse, heights, samples, scan, surfaces.up)
        )

    large = np.bincount(numbers, counts) >= SMALLEST_OBJECT
    least = np.full(len(large), SMALLEST_OBJECT)
    least[numbers[coarse]] = SMALLEST_CLUSTER
    large &= np.bincount(numbers) >= (SMALLEST_OBJECT // 3 if scan.image.planar else least)
    numbers = renumbered(numbers * large.take(numbers))
    unscored = renumbered(numbers * coarse) if scan.is_close_up else numbers
    of_support, of_wall = find_fixtures(graph, unscored, surfaces, scan)
    of_wall |= find_structures(graph, numbers, heights, surfaces, scan) & ~of_support
    level = graph.normals @ surfaces.up > LEVEL
    of_support, of_wall = of_support | (background & level), of_wall | (background & ~level)
    return Segmentation(
        renumbered(numbers * ~(of_support | of_wall)),
        surfaces.supports | of_support | reflections,
        surfaces.walls | of_wall,
    )


def _solids(
    graph: GraphView, chosen: np.ndarray, surfaces: Surfaces, scan: Scan
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the number of its solid or 0; and whether it is background instead."""
    numbers, background = np.zeros(len(graph), np.int64), np.zeros(len(graph), bool)
    if chosen.any() and len((patches := Patches.of(graph, chosen, surfaces, scan)).edges):
        numbers[patches.rows], background[patches.rows] = find_solids(patches, fitted_scores())
        numbers[patches.rows] += 1
    return numbers * ~background, background
