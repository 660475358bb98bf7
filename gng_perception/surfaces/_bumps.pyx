"""Finding low objects among one scan's samples, where the ground's nodes pass over them."""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport clip

# Metres: how far from the sensor bumps are sought, and the side of a cell.
cdef double REACH = 6.0, CELL = 0.2
# A sample is on an object if it is DEVIATIONS mean deviations, and LOWEST metres, over the ground.
cdef double DEVIATIONS = 3.5
LOWEST = 0.015
# Metres: the lowest step between two levels.
cdef double KERB = 0.05
# The slope up to which ground counts as level.
cdef double GENTLE = 0.05

cdef enum:
    WIDTH = 5  # what is narrower than this many cells is a thing, and no raised ground
    SIDE = 80  # cells: the reach and a WIDTH each way, and an empty rim for the filters
    BANDS = 16  # of the range, half a metre each

ctypedef vector[float] Image

cdef struct Sample:
    int row, cell, band
    float height


def without_bumps(
    const double[:, ::1] points, const uint8_t[::1] ground, const int64_t[::1] nodes,
    const double[::1] slopes,
):
    """The `ground` mask, without the samples that are over a morphological opening of the ground.

    The points are relative to the sensor, with z up. `slopes` are the ground's at each node.
    """
    cdef uint8_t[::1] kept = np.array(ground, bool)
    cdef vector[Sample] samples = near_samples(points, ground)
    cdef Image counts = Image(SIDE * SIDE), tops = counts, gentlest = counts
    cdef vector[double] sizes = vector[double](BANDS), usual = sizes, scatter = sizes
    cdef double limit, lowest = LOWEST
    cdef Sample sample
    cdef size_t i
    for sample in samples:
        counts[sample.cell] += 1
        tops[sample.cell] += sample.height
        gentlest[sample.cell] += slopes[nodes[sample.row]]
    for i in range(SIDE * SIDE):
        tops[i] = tops[i] / counts[i] if counts[i] else -INFINITY
        gentlest[i] = gentlest[i] / counts[i] if counts[i] else -INFINITY
    cdef Image floor = opening(tops)
    gentlest = eroded(gentlest)

    # The scatter is measured at each range, as far less of a ray's noise shows at a grazing angle.
    for i in range(samples.size()):
        samples[i].height -= floor[samples[i].cell]
        sizes[samples[i].band] += 1
        usual[samples[i].band] += clip(samples[i].height, -2 * lowest, 2 * lowest)
    for i in range(BANDS):
        sizes[i] = max(sizes[i], 1)
        usual[i] /= sizes[i]
    for sample in samples:
        scatter[sample.band] += fabs(clip(sample.height, -2 * lowest, 2 * lowest) - usual[sample.band])
    for i in range(BANDS):
        scatter[i] /= sizes[i]
    for sample in samples:
        limit = max(usual[sample.band] + DEVIATIONS * scatter[sample.band], lowest)
        # The opening cuts into a ramp where that leaves the view.
        limit += (max(gentlest[sample.cell], GENTLE) - GENTLE) * WIDTH * CELL / 2
        kept[sample.row] = (sample.height <= limit) | (sample.band >= 2 * REACH)
    return kept.base


cdef vector[Sample] near_samples(const double[:, ::1] points, const uint8_t[::1] chosen) noexcept:
    cdef vector[int] rows = vector[int](points.shape[0] + 1)
    cdef vector[Sample] samples
    cdef Py_ssize_t i, count = 0
    cdef double x, y
    for i in range(points.shape[0]):
        x, y, rows[count] = points[i, 0], points[i, 1], i
        count += chosen[i] & (x * x + y * y < (REACH + WIDTH * CELL) ** 2)
    samples.resize(count)
    for i in range(count):
        x, y = points[rows[i], 0], points[rows[i], 1]
        samples[i].row, samples[i].height = rows[i], points[rows[i], 2]
        samples[i].cell = <int>(x / CELL + SIDE // 2) * SIDE + <int>(y / CELL + SIDE // 2)
        samples[i].band = <int>(2 * sqrt(x * x + y * y))
    return samples


cdef Image opening(const Image& tops) noexcept:
    """The height of the ground under cells with these mean heights, which are -inf if empty."""
    cdef Image lows = eroded(tops), grown = lows
    cdef size_t i
    # A wide level grows back along its own cells, as along a LiDAR's ring on a pavement.
    for _ in range(WIDTH):
        grown = dilated(grown, WIDTH // 2)
        for i in range(SIDE * SIDE):
            grown[i] = min(grown[i], tops[i])
    # One more cell keeps the rim of a pavement, whose mean is halfway down.
    lows, grown = dilated(lows, WIDTH // 2 + 1), dilated(grown, 1)
    for i in range(SIDE * SIDE):
        lows[i] = grown[i] if grown[i] > lows[i] + KERB else lows[i]
    return lows


cdef Image eroded(const Image& image) noexcept:
    """For each cell that is not empty, the least of those around it."""
    cdef Image result = image
    cdef size_t i
    for i in range(SIDE * SIDE):
        result[i] = -image[i] if image[i] > -INFINITY else image[i]
    result = dilated(result, WIDTH // 2)
    for i in range(SIDE * SIDE):
        result[i] = min(-result[i], image[i])
    return result


cdef Image dilated(const Image& image, int radius) noexcept:
    """The maximum in a square around each cell, taken along the rows and then along the columns."""
    cdef Image wide = image, result
    cdef Py_ssize_t i, k
    for k in range(1, radius + 1):
        for i in range(k, SIDE * SIDE - k):
            wide[i] = max(wide[i], image[i - k], image[i + k])
    result = wide
    for k in range(SIDE, (radius + 1) * SIDE, SIDE):
        for i in range(k, SIDE * SIDE - k):
            result[i] = max(result[i], wide[i - k], wide[i + k])
    return result
