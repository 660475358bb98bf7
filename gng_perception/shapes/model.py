"""A template prepared for recall, and the box and voxels of a known or unknown object."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from gng_perception.geometry import inverse, transform, unit
from gng_perception.geometry.boxes import Box, distances_outside, fit_box
from gng_perception.geometry.planes import fit_plane, ransac_plane
from gng_perception.shapes.sampling import subsample
from gng_perception.shapes.support import VIEWPOINT, Observation
from gng_perception.shapes.surface import TemplateSurface
from gng_perception.shapes.symmetry import Symmetry
from gng_perception.shapes.view_patterns import ViewPatterns

CELLS_ACROSS = 16
FOOT = 0.01  # metres of an object's lowest part that segmenters may give to its support
# A tilted box replaces an upright one only if its mean distance to the points is under this share
# of the upright one's; likewise a new heading the earlier one. Nearer to 1, a round object's box
# tumbles and spins.
UPRIGHT_PREFERENCE, HEADING_PREFERENCE = 0.5, 0.75


@dataclass(frozen=True, eq=False)
class Model:
    """One rigid shape, in its template's frame."""

    surface: TemplateSurface
    patterns: ViewPatterns

    @classmethod
    def of(cls, surface: TemplateSurface) -> Model:
        return cls(surface, ViewPatterns.of(surface))

    @property
    def points(self) -> np.ndarray:
        return self.surface.points + self.surface.centre

    @cached_property
    def box(self) -> Box:
        return fit_box(self.points, heading=(1, 0, 0))

    @cached_property
    def symmetry(self) -> Symmetry:
        return Symmetry.of(self.surface, self.box)

    @cached_property
    def grid(self) -> np.ndarray:
        """Mask of the voxels of its box that the shape touches or encloses."""
        return ndimage.binary_fill_holes(_occupied(self.box, self.points))

    @cached_property
    def cells(self) -> np.ndarray:
        """The centres of the occupied voxels, in the box's frame."""
        return _centres(self.box, self.grid)


@dataclass(frozen=True, eq=False)
class UnknownShape:
    """The box and voxels of an object without a template, in its segment's view frame."""

    observation: Observation
    heading: np.ndarray | None = None  # an earlier box's x axis, kept if it fits as well

    @cached_property
    def box(self) -> Box:
        """The bounding box: down to the support if it stands there, else the best-fitting one."""
        seen = self.observation
        points, up = seen.segment.points, seen.up
        upright = self._fit(points, up)
        if self._stands(upright):
            return self._fit(np.vstack([points, points[0] - seen.heights[0] * up]), up)
        sample = subsample(points, 300)
        boxes = [
            self._fit(points, axis if axis @ up >= 0 else -axis)
            for axis in _candidate_axes(sample, 0.001 + 2 * seen.noise)
        ]
        gaps = [_distance_to_faces(box, sample) for box in boxes]
        level = UPRIGHT_PREFERENCE * _distance_to_faces(upright, sample)
        return upright if seen.supports and level < min(gaps) else boxes[int(np.argmin(gaps))]

    def _stands(self, box: Box) -> bool:
        """Whether the object stands on its support, and is not held above it.

        A round object hides its own base, so a gap counts only if the sensor sees through it.
        """
        seen, support = self.observation, self.observation.resting_on
        if not support:
            return False
        gap, least = float(seen.heights.min()), support.thickness + FOOT
        if not least <= gap < least + box.size[1] / 2:
            return gap < least
        under = box.pose[:3, 3] - (box.size[2] / 2 + 0.7 * gap) * seen.up
        under -= box.size[1] / 4 * unit(under - (under @ seen.up) * seen.up)
        return not seen.segment.sees_through(under[None], 0.15 * gap)[0]

    def _fit(self, points: np.ndarray, up: np.ndarray) -> Box:
        best = fit_box(points, up)
        if self.heading is None:
            return best
        kept, sample = fit_box(points, up, self.heading), subsample(points, 300)
        if _distance_to_faces(best, sample) > HEADING_PREFERENCE * _distance_to_faces(kept, sample):
            return kept
        sides = np.vstack([best.pose[:3, :2].T, -best.pose[:3, :2].T])
        return fit_box(points, up, sides[np.argmax(sides @ self.heading)])

    @cached_property
    def cells(self) -> np.ndarray:
        """The centres, in the box's frame, of the voxels that were not seen to be free."""
        box, segment = self.box, self.observation.segment
        occupied = _occupied(box, segment.points)
        margin = cell_size(box) / 2 + 2 * self.observation.noise
        free = segment.sees_through(_centres(box, np.ones_like(occupied)), margin, box.pose)
        return _centres(box, occupied | ~free.reshape(occupied.shape))


def cell_size(box: Box) -> float:
    return max(float(box.size.max()) / CELLS_ACROSS, 1e-4)


def _candidate_axes(points: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """Candidate box axes: the principal axes, and the normal of the largest planar face."""
    offsets = points - points.mean(axis=0)
    axes = list(np.linalg.eigh(offsets.T @ offsets)[1].T)
    if face := ransac_plane(points, tolerance, VIEWPOINT, np.random.default_rng(0)):
        axes.append(fit_plane(points[np.abs(face.heights(points)) < tolerance], VIEWPOINT).normal)
    return axes


def _distance_to_faces(box: Box, points: np.ndarray) -> float:
    return -float(distances_outside(box.pose, box.size, points).sum()) / len(points)


def _occupied(box: Box, points: np.ndarray) -> np.ndarray:
    counts = np.maximum(np.rint(box.size / cell_size(box)), 1).astype(int)
    places = transform(inverse(box.pose), points) / cell_size(box) + counts / 2
    grid = np.zeros(counts, bool)
    grid[tuple(np.clip(places, 0, counts - 1).astype(int).T)] = True
    return grid


def _centres(box: Box, grid: np.ndarray) -> np.ndarray:
    return (np.argwhere(grid) + 0.5 - np.divide(grid.shape, 2)) * cell_size(box)
