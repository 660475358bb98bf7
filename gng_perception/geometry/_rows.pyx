"""Arithmetic on many 3-D vectors. numpy is several times slower on rows that are so short."""

import numpy as np

from gng_perception.geometry._vectors cimport Point, at, dot


def dots(const double[:, :] first, const double[:, :] second):
    cdef double[::1] sums = np.empty(first.shape[0])
    cdef Py_ssize_t i
    for i in range(first.shape[0]):
        sums[i] = first[i, 0] * second[i, 0] + first[i, 1] * second[i, 1] + first[i, 2] * second[i, 2]
    return sums.base


def transformed(const double[:, ::1] pose, const double[:, :] points):
    cdef double[:, ::1] moved = np.empty((points.shape[0], 3))
    cdef Py_ssize_t i, k
    cdef Point point
    for i in range(points.shape[0]):
        point = Point(points[i, 0], points[i, 1], points[i, 2])
        for k in range(3):
            moved[i, k] = dot(&point, at(pose, k)) + pose[k, 3]
    return moved.base


def interpolated(const double[::1] x, const double[::1] knots, const double[::1] values):
    """`numpy.interp` for a few knots, as a sum of ramps, which takes no search and no branch."""
    cdef double[::1] y = np.full(x.shape[0], values[0])
    cdef double slope, low, high
    cdef Py_ssize_t i, k
    for k in range(knots.shape[0] - 1):
        low, high = knots[k], knots[k + 1]
        slope = (values[k + 1] - values[k]) / (high - low)
        for i in range(x.shape[0] if slope else 0):
            y[i] += slope * (min(max(x[i], low), high) - low)
    return y.base
