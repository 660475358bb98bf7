"""A shape made ready for recall, and the cubes that complete a known or an unknown object."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from gng_perception.boxes import Box, fit_box
from gng_perception.geometry import inverse, transform
from gng_perception.shapes.depth_image import project
from gng_perception.shapes.sampling import subsample
from gng_perception.shapes.support import Observation
from gng_perception.shapes.surface import Surface
from gng_perception.shapes.view_patterns import ViewPatterns

CELLS_ACROSS = 16


@dataclass(frozen=True, eq=False)
class Model:
    """One rigid shape, in its template's frame."""

    surface: Surface
    patterns: ViewPatterns

    @classmethod
    def of(cls, surface: Surface) -> Model:
        return cls(surface, ViewPatterns.of(surface))

    @property
    def points(self) -> np.ndarray:
        return self.surface.points + self.surface.centre

    @cached_property
    def box(self) -> Box:
        return fit_box(self.points, heading=(1, 0, 0))

    @cached_property
    def cells(self) -> np.ndarray:
        """The centres, in the box's frame, of the cubes that the shape touches or encloses."""
        filled = ndimage.binary_fill_holes(_occupied(self.box, self.points))
        return _centres(self.box, filled)


@dataclass(frozen=True, eq=False)
class UnknownShape:
    """What is known of an object without a template, in its view frame."""

    observation: Observation

    @cached_property
    def box(self) -> Box:
        """Down to its support if it rests on one, and otherwise along its own axes."""
        points, support = self.observation.segment.points, self.observation.resting_on
        if support:
            foot = points[0] - support.plane.heights(points[0]) * self.observation.up
            return fit_box(np.vstack([points, foot]), self.observation.up)
        offsets = subsample(points, 300) - self.observation.segment.centre
        axes = np.linalg.eigh(offsets.T @ offsets)[1].T
        boxes = [
            fit_box(points, axis if axis @ self.observation.up >= 0 else -axis) for axis in axes
        ]
        return min(boxes, key=lambda box: box.size.prod())

    @cached_property
    def cells(self) -> np.ndarray:
        """The centres, in the box's frame, of the cubes that were not seen to be free."""
        box, segment = self.box, self.observation.segment
        occupied = _occupied(box, segment.points)
        rays = project(_centres(box, np.ones_like(occupied)), box.pose)
        free = segment.sees_through(rays, cell_size(box) / 2 + 2 * self.observation.noise)
        return _centres(box, occupied | ~free.reshape(occupied.shape))


def cell_size(box: Box) -> float:
    return max(float(box.size.max()) / CELLS_ACROSS, 1e-4)


def _occupied(box: Box, points: np.ndarray) -> np.ndarray:
    counts = np.maximum(np.rint(box.size / cell_size(box)), 1).astype(int)
    places = transform(inverse(box.pose), points) / cell_size(box) + counts / 2
    grid = np.zeros(counts, bool)
    grid[tuple(np.clip(places, 0, counts - 1).astype(int).T)] = True
    return grid


def _centres(box: Box, grid: np.ndarray) -> np.ndarray:
    return (np.argwhere(grid) + 0.5 - np.divide(grid.shape, 2)) * cell_size(box)
