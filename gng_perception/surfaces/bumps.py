"""Low things that the ground's own nodes ride over, found among one scan's samples."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

from gng_perception.geometry import length

# Metres: how far from the sensor they are sought, and the side of a cell.
REACH, CELL = 6.0, 0.2
# What is narrower than this many cells is a thing, and no raised ground.
WIDTH = 5
# A sample is on a thing if it is this many mean deviations over the ground, and this many metres.
DEVIATIONS, LOWEST = 3.5, 0.015
# Metres: the lowest step between two levels.
KERB = 0.05
# The slope up to which ground counts as level.
GENTLE = 0.05


def find_bumps(points: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Mask of the ground samples that are over a morphological opening of them all.

    They are relative to the sensor, with z up. `slopes` are those of the ground at each.
    """
    bumps, distances = np.zeros(len(points), bool), length(points * (1, 1, 0))
    rows, side = (
        np.flatnonzero(distances < REACH + WIDTH * CELL),
        int(2 * REACH / CELL) + 2 * WIDTH + 2,
    )
    x, y, z = points.take(rows, axis=0).T
    cells = (x / CELL + side / 2).astype(int) * side + (y / CELL + side / 2).astype(int)
    counts = np.bincount(cells, minlength=side**2).reshape(side, side)

    def means(values: np.ndarray, empty: float) -> np.ndarray:
        sums = np.bincount(cells, values, side**2).reshape(side, side)
        return np.where(counts, sums / np.maximum(counts, 1), empty)

    tops = means(z, -np.inf)
    eroded = grown = np.minimum(minimum_filter(means(z, np.inf), WIDTH), tops)
    # A wide level grows back along its own cells, as along a LiDAR's ring on a pavement.
    for _ in range(WIDTH):
        grown = np.minimum(maximum_filter(grown, WIDTH), tops)
    # One more cell keeps the rim of a pavement, whose mean is halfway down.
    opened, grown = (
        maximum_filter(eroded, WIDTH + 2).take(cells),
        maximum_filter(grown, 3).take(cells),
    )
    heights = z - np.where(grown > opened + KERB, grown, opened)

    # The scatter is measured at each range, as far less of a ray's noise shows at a grazing angle.
    bands = (2 * distances[rows]).astype(int)
    sizes, near = np.maximum(np.bincount(bands), 1), np.clip(heights, -2 * LOWEST, 2 * LOWEST)
    usual = (np.bincount(bands, near) / sizes).take(bands)
    scatter = (np.bincount(bands, np.abs(near - usual)) / sizes).take(bands)
    limits = np.maximum(usual + DEVIATIONS * scatter, LOWEST)
    # The opening cuts into a ramp where that leaves the view.
    limits += (
        np.maximum(minimum_filter(means(slopes[rows], np.inf), WIDTH).take(cells) - GENTLE, 0)
        * WIDTH
        * CELL
        / 2
    )
    bumps[rows] = (heights > limits) & (distances[rows] < REACH)
    return bumps
