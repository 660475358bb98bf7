"""The translation between two views of one object, by robust ICP."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, minus, squared_distance

cdef enum:
    STEPS = 8


def find(
    const double[:, ::1] before,
    const double[:, ::1] after,
    const double[::1] up,
    const double[::1] expected,
):
    """Return the shift that takes `before` onto `after`, the usual distance that is left, and by
    how much `after` is longer along the shift.

    It starts from the shift of the centroids, from its level part, and from `expected` unless NaN.
    """
    cdef Point first = centroid(before), second = centroid(after), best
    cdef Point[3] guesses
    cdef double usual, least = INFINITY, rise
    cdef int k
    best = guesses[0] = minus(&second, &first)
    rise = dot(&best, <const Point*>&up[0])
    guesses[1] = Point(best.x - rise * up[0], best.y - rise * up[1], best.z - rise * up[2])
    guesses[2] = Point(expected[0], expected[1], expected[2])
    for k in range(3):
        # A guess near the best fit so far would end there too.
        if k == 0 or squared_distance(&guesses[k], &best) > least * least:
            usual = refine(before, after, &guesses[k])
            if usual < least:
                least, best = usual, guesses[k]
    return np.array([best.x, best.y, best.z]), least, extent(after, best) - extent(before, best)


cdef double refine(const double[:, ::1] before, const double[:, ::1] after, Point* shift) noexcept:
    """Each point is paired with the nearest of the other view. Pairs that are much longer than the
    usual one count less: they are parts that only one view shows."""
    cdef Point step, offset
    cdef vector[Point] offsets
    cdef double usual = 0, weight, total
    for _ in range(STEPS):
        pair(before, after, shift[0], offsets)
        usual, total, step = 0, 0, Point(0, 0, 0)
        for offset in offsets:
            usual += sqrt(sqrt(dot(&offset, &offset))) / offsets.size()
        usual = usual * usual + 1e-9
        for offset in offsets:
            weight = 1 / (1 + dot(&offset, &offset) / (9 * usual * usual))
            weight *= weight
            total += weight
            step = Point(step.x + weight * offset.x, step.y + weight * offset.y, step.z + weight * offset.z)
        shift[0] = Point(shift.x + step.x / total, shift.y + step.y / total, shift.z + step.z / total)
        if dot(&step, &step) < (0.04 * usual * total) ** 2:
            break
    return usual


cdef Point centroid(const double[:, ::1] points) noexcept:
    cdef Point total = Point(0, 0, 0)
    cdef Py_ssize_t i, count = points.shape[0]
    for i in range(count):
        total = Point(total.x + points[i, 0], total.y + points[i, 1], total.z + points[i, 2])
    return Point(total.x / count, total.y / count, total.z / count)


cdef double extent(const double[:, ::1] points, Point along) noexcept:
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(points.shape[0]):
        low, high = min(low, dot(at(points, i), &along)), max(high, dot(at(points, i), &along))
    return (high - low) / (sqrt(dot(&along, &along)) + 1e-30)


cdef void pair(
    const double[:, ::1] before, const double[:, ::1] after, Point shift, vector[Point]& offsets
) noexcept nogil:
    """From the shifted `before` to `after`: an offset for each point of the one, then the other."""
    cdef Py_ssize_t i, j, nearest, count = before.shape[0]
    cdef vector[double] least = vector[double](after.shape[0], INFINITY)
    cdef vector[int] sources = vector[int](after.shape[0])
    cdef vector[Point] moved = vector[Point](count)
    cdef double best, squared
    offsets.clear()
    for i in range(count):
        moved[i] = Point(before[i, 0] + shift.x, before[i, 1] + shift.y, before[i, 2] + shift.z)
        best, nearest = INFINITY, 0
        for j in range(after.shape[0]):
            squared = squared_distance(&moved[i], at(after, j))
            nearest, best = j if squared < best else nearest, min(squared, best)
            sources[j], least[j] = i if squared < least[j] else sources[j], min(squared, least[j])
        offsets.push_back(minus(at(after, nearest), &moved[i]))
    for j in range(after.shape[0]):
        offsets.push_back(minus(at(after, j), &moved[sources[j]]))
