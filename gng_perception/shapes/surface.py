"""A template's surface as small discs (surfels), with a grid for nearest-disc queries."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from gng_perception.geometry import dot, frame_around, length, patch_normals, unit
from gng_perception.shapes._registration import DiscGrid
from gng_perception.shapes.depth_image import DepthImage, project
from gng_perception.shapes.sampling import (
    group_means,
    sphere_directions,
    subsample,
    voxel_centroids,
    voxel_ids,
)

DISCS = 4000  # about this many; more follow fine detail better and take longer to render
MAX_NODES_ACROSS = 90
MARGIN = 4  # grid nodes around the surface
PROBES = 96


@dataclass(frozen=True, eq=False)
class TemplateSurface:
    """Discs `spacing` apart, relative to `centre`, the middle of their bounds."""

    discs: np.ndarray  # (n, 6) float32: position, and outward normal
    observed: int  # how many discs are measured; the rest are guessed, to close a taught shape
    opposite: np.ndarray  # the disc across the wall from each; itself if that has no thickness
    nearest: np.ndarray  # the nearest disc at each node of a grid
    centre: np.ndarray  # in the template's frame
    spacing: float
    colours: np.ndarray  # uint8 RGB of the observed discs; empty if the template has none

    @classmethod
    def of_discs(
        cls, discs: np.ndarray, spacing: float, observed: int | None = None
    ) -> TemplateSurface:
        low, high = discs[:, :3].min(axis=0), discs[:, :3].max(axis=0)
        centre = (low + high) / 2
        discs = (discs - np.append(centre, np.zeros(3))).astype(np.float32)
        shape = tuple(np.ceil((high - low) / spacing).astype(int) + 2 * MARGIN + 1)
        places = (discs[:, :3] - discs[:, :3].min(axis=0)) / spacing + MARGIN
        nearest = _nearest_discs(places, shape)
        sides = _outer_sides(discs, spacing)
        discs[sides < 0, 3:] *= -1
        opposite = np.where(
            sides, _opposite_discs(places, discs[:, 3:], nearest), np.arange(len(discs))
        )
        observed = len(discs) if observed is None else observed
        return cls(
            discs,
            observed,
            opposite.astype(np.uint16),
            nearest,
            centre,
            spacing,
            np.empty((0, 3), np.uint8),
        )

    @classmethod
    def of_mesh(cls, vertices: np.ndarray, triangles: np.ndarray) -> TemplateSurface:
        a, b, c = vertices[triangles.T]
        crossed = np.cross(b - a, c - a)
        areas = np.cumsum(length(crossed)) / 2
        spacing = _spacing(vertices, areas[-1])
        count = int(np.clip(12 * areas[-1] / spacing**2, 1000, 300_000))
        face = np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])
        u, v = np.random.default_rng(0).random((2, count, 1))
        start, along, across = (each.take(face, axis=0) for each in (a, b - a, c - b))
        points = start + np.sqrt(u) * (along + v * across)

        # Keep the sample nearest to each voxel's mean. The mean itself would round off edges.
        voxels = voxel_ids(points, spacing)
        gaps = length(points - group_means(points, voxels).take(voxels, axis=0))
        least, kept = np.full(voxels.max() + 1, np.inf), np.empty(voxels.max() + 1, int)
        np.minimum.at(least, voxels, gaps)
        nearest = np.flatnonzero(gaps == least[voxels])[::-1]  # of equals, the first is set last
        kept[voxels[nearest]] = nearest
        return cls.of_discs(np.hstack([points[kept], unit(crossed[face[kept]])]), spacing)

    @classmethod
    def of_scan(cls, points: np.ndarray) -> TemplateSurface:
        return cls.of_discs(*scan_discs(points))

    def painted(self, points: np.ndarray, colours: np.ndarray) -> TemplateSurface:
        """A copy with each disc coloured by the nearest of `points`, in the template's frame."""
        rows = cKDTree(points).query(self.points[: self.observed] + self.centre)[1]
        return replace(self, colours=colours[rows])

    @property
    def is_whole(self) -> bool:
        return self.observed == len(self.discs)

    @cached_property
    def points(self) -> np.ndarray:
        return self.discs[:, :3].astype(float)

    @cached_property
    def size(self) -> float:
        """The diameter of the ball around `centre` that holds it."""
        return float(2 * length(self.discs[:, :3]).max())

    @cached_property
    def thicknesses(self) -> np.ndarray:
        """The wall thickness at each disc."""
        return length(self.discs[:, :3] - self.discs[self.opposite, :3])

    @cached_property
    def probes(self) -> np.ndarray:
        """A few points from all over the known surface."""
        return subsample(self.points[: self.observed], PROBES)

    @cached_property
    def corners(self) -> np.ndarray:
        """The points on which it can rest. For a taught shape, one on the plane where it stood."""
        if not self.is_whole:
            return np.array([[0, 0, -self.centre[2]]])
        return self.points[np.unique((sphere_directions(64) @ self.points.T).argmax(axis=1))]

    @cached_property
    def grid(self) -> DiscGrid:
        origin = self.discs[:, :3].min(axis=0) - MARGIN * self.spacing
        return DiscGrid(
            self.discs,
            self.observed,
            self.opposite,
            self.nearest,
            origin,
            self.spacing,
            self.size,
            self.corners,
        )

    def distances(self, points: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """How far each point, moved by `pose`, is from the surface."""
        return np.hypot(*self.grid.measure(points, pose)[:2])


def scan_discs(points: np.ndarray, limit: int = DISCS) -> tuple[np.ndarray, float]:
    """Discs fitted to a cloud, and their spacing."""
    points = subsample(points, 100_000)
    spacing = _spacing(points, 0)
    # Grow the voxels until there are few enough, and the sampled surface has no holes.
    for _ in range(20):
        thinned = voxel_centroids(points, spacing)
        if len(thinned) < 1.5 * limit:
            gaps = cKDTree(thinned).query(subsample(thinned, 300), [min(10, len(thinned))])[0]
            if np.median(gaps) < 1.9 * spacing:
                break
        spacing *= 1.15
    return with_normals(thinned), spacing


def with_normals(points: np.ndarray) -> np.ndarray:
    around = points[cKDTree(points).query(points, range(1, min(10, len(points)) + 1))[1]]
    return np.hstack([points, patch_normals(around)])


def _spacing(points: np.ndarray, area: float) -> float:
    return float(max(np.sqrt(area / DISCS), np.ptp(points, axis=0).max() / MAX_NODES_ACROSS))


def _outer_sides(discs: np.ndarray, spacing: float) -> np.ndarray:
    """1 or -1 for the side from which each disc can be seen, and 0 for both or neither.

    A mesh's winding cannot be trusted, and a scan has none.
    """
    distance, seen = 10 * float(length(discs[:, :3]).max()), np.zeros((2, len(discs)))
    for direction in sphere_directions(40):
        rays = project(discs[:, :3] @ frame_around(-direction) + (0, 0, distance))
        image = DepthImage.draw(rays, spacing / distance, 0.11, 2)
        visible = rays[2] < image.depths.take(image.pixels(rays)) + 1.5 * spacing
        facing = discs[:, 3:] @ direction
        seen += visible & [facing > 0.6, facing < -0.6]
    return (seen[0] > 2 * seen[1]).astype(int) - (seen[1] > 2 * seen[0])


def _opposite_discs(places: np.ndarray, normals: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """For each disc, the one across its wall: step inward until the nearest faces the other way."""
    opposite = np.arange(len(places))
    searching = opposite.copy()
    for depth in range(1, max(nearest.shape)):
        nodes = np.rint(places[searching] - depth * normals[searching]).astype(int)
        found = nearest.take(np.ravel_multi_index(tuple(nodes.T), nearest.shape, mode='clip'))
        across = dot(normals[found], normals[searching]) < -0.3
        opposite[searching[across]] = found[across]
        searching = searching[~across]
        if not len(searching):
            break
    return opposite


def _nearest_discs(places: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each grid node's nearest disc: exact next to the surface, and approximate further out."""
    beside = np.zeros(shape, bool)
    beside[tuple(np.rint(places).astype(int).T)] = True
    beside = ndimage.binary_dilation(beside)
    nearest = np.zeros(shape, np.uint16)
    nearest[beside] = cKDTree(places).query(np.argwhere(beside))[1]
    source = ndimage.distance_transform_edt(~beside, return_distances=False, return_indices=True)
    return np.ascontiguousarray(nearest.take(np.ravel_multi_index(tuple(source), shape)))
