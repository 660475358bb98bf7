"""The translation between two views of one object, by robust ICP."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, minus, squared_distance

cdef enum:
    STEPS = 8


def refine(const double[:, ::1] before, const double[:, ::1] after, const double[::1] guess):
    """Return the shift that takes `before` onto `after`, and the usual distance that is left.

    Each point is paired with the nearest of the other view. Pairs that are much longer than the
    usual one count less: they are parts that only one view shows.
    """
    cdef Point shift = Point(guess[0], guess[1], guess[2]), step, offset
    cdef vector[Point] offsets
    cdef double usual = 0, weight, total
    for _ in range(STEPS):
        pair(before, after, shift, offsets)
        usual, total, step = 0, 0, Point(0, 0, 0)
        for offset in offsets:
            usual += sqrt(sqrt(dot(&offset, &offset))) / offsets.size()
        usual = usual * usual + 1e-9
        for offset in offsets:
            weight = 1 / (1 + dot(&offset, &offset) / (9 * usual * usual))
            weight *= weight
            total += weight
            step = Point(step.x + weight * offset.x, step.y + weight * offset.y, step.z + weight * offset.z)
        shift = Point(shift.x + step.x / total, shift.y + step.y / total, shift.z + step.z / total)
        if dot(&step, &step) < (0.02 * usual * total) ** 2:
            break
    return np.array([shift.x, shift.y, shift.z]), usual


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
