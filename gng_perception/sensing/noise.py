"""A sensor's noise at each range, measured on one cloud."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.sensing._noise import Curve

# The fewest samples in a patch that measures noise; the fewest patches in half an octave of range.
PATCH_SAMPLES, PATCHES = 8, 8
# The most noise, as a share of the range. Anything rougher is foliage or clutter.
LARGEST_NOISE = 0.015
# Metres. Farther patches are over 30 cm wide, and show the scene's relief more than the noise.
FLAT_RANGE = 5.0
# The most that time-of-flight noise grows from the nearest patches to the farthest.
MOST_GROWTH = 2.0


@dataclass(frozen=True, eq=False)
class NoiseModel:
    ranges: np.ndarray
    deviations: np.ndarray

    @classmethod
    def measure(cls, patches: np.ndarray) -> NoiseModel:
        """Fit the model to the rows of `RangeImage.patches`."""
        ranges, cosines, errors, width, extent = patches.T
        # One ring of a LiDAR, spread along its rays by noise, makes a plane that is seen edge on.
        flat = (width > 0.2 * extent) & (cosines > 0.1)
        ranges, errors = ranges[flat], errors[flat]
        bins = np.floor(2 * np.log2(ranges))
        order = np.lexsort((errors, bins))
        sizes = np.bincount((bins - bins.min(initial=0)).astype(int))
        sizes = sizes[sizes > 0]
        starts = np.cumsum(sizes) - sizes
        enough = sizes >= PATCHES
        if not enough.any():
            return cls(np.ones(1), np.zeros(1))
        middles = (np.add.reduceat(ranges[order], starts) / sizes)[enough]
        # Use the smoother patches, since the others may lie over a crease or a silhouette. In case
        # all do, a farther range caps the level: noise does not fall with range.
        levels = np.minimum(
            1.15 * errors[order[starts + sizes // 4]][enough], LARGEST_NOISE * middles
        )
        levels = np.minimum.accumulate(levels[::-1])[::-1]
        if not _grows_with_range(middles, levels):
            return cls(middles, np.minimum(levels, MOST_GROWTH * levels[0]))
        farther = middles[-1] * np.array([1.5, 2, 3, 5, 8])
        grown = np.minimum(levels[-1] * (farther / middles[-1]) ** 2, LARGEST_NOISE * farther)
        return cls(np.concatenate([[0], middles, farther]), np.concatenate([[0], levels, grown]))

    @cached_property
    def curve(self) -> Curve:
        return Curve(self.ranges, self.deviations)

    def at(self, ranges: np.ndarray) -> np.ndarray:
        """The RMS error of samples along their rays."""
        return self.curve.at_each(np.ravel(ranges)).reshape(np.shape(ranges))


def _grows_with_range(ranges: np.ndarray, levels: np.ndarray) -> bool:
    """Whether the noise grows with the square of the range, as triangulation's does.

    Only near patches count. If they span too little range, a close view is assumed to triangulate.
    """
    near = ranges < FLAT_RANGE
    if near.sum() < 2 or ranges[near][-1] < FLAT_RANGE / 2:
        return bool(ranges[0] < FLAT_RANGE / 2)
    x, y = np.log(ranges[near]), np.log(levels[near] + 1e-9)
    x -= x.mean()
    return bool(x @ y > x @ x)  # the least-squares slope is over 1
