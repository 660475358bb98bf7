"""Arithmetic on many 3-D vectors. numpy is several times slower on rows that are so short."""

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, put, squared_distance, unit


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


def along_axes(const double[:, :] points, const double[:] origin, const double[:, :] axes):
    cdef double[:, ::1] moved = np.empty((points.shape[0], 3))
    cdef Point start = Point(origin[0], origin[1], origin[2]), offset
    cdef Point[3] columns
    cdef Py_ssize_t i, k
    for k in range(3):
        columns[k] = Point(axes[0, k], axes[1, k], axes[2, k])
    for i in range(points.shape[0]):
        offset = Point(points[i, 0] - start.x, points[i, 1] - start.y, points[i, 2] - start.z)
        for k in range(3):
            moved[i, k] = dot(&offset, &columns[k])
    return moved.base


def units(const double[:, :] vectors):
    cdef double[:, ::1] scaled = np.empty((vectors.shape[0], 3))
    cdef Py_ssize_t i
    for i in range(vectors.shape[0]):
        put(scaled, i, unit(Point(vectors[i, 0], vectors[i, 1], vectors[i, 2])))
    return scaled.base


def nearest_sorted(
    const double[:, ::1] points, const double[:, ::1] queries, const int64_t[::1] starts, double reach
):
    """For each query, the distance to the nearest point within reach, and its row; or inf and 0.

    The points are sorted by x, and `starts` says where each query would be among them.
    """
    cdef double[::1] distances = np.full(queries.shape[0], INFINITY)
    cdef int64_t[::1] rows = np.zeros(queries.shape[0], np.int64)
    cdef Py_ssize_t i, row, best, step
    cdef double least, squared
    cdef Point query
    for i in range(queries.shape[0]):
        query, least, best = at(queries, i)[0], reach * reach, -1
        for step in range(-1, 2, 2):
            row = starts[i] - (step < 0)
            while 0 <= row < points.shape[0] and (points[row, 0] - query.x) ** 2 < least:
                squared = squared_distance(at(points, row), &query)
                best, least = row if squared < least else best, min(squared, least)
                row += step
        if best >= 0:
            distances[i], rows[i] = sqrt(least), best
    return distances.base, rows.base


def without(columns, const uint8_t[::1] dropped):
    """Copies of arrays of any type without the dropped rows. It copies whole runs of rows."""
    cdef vector[Py_ssize_t] borders  # where each run starts, and where it ends
    cdef Py_ssize_t i, size, count = 0
    cdef Py_buffer source, target
    cdef char* place
    for i in range(dropped.shape[0] + 1):
        if (i == dropped.shape[0] or dropped[i]) != (i == 0 or dropped[i - 1]):
            count += i if borders.size() % 2 else -i
            borders.push_back(i)
    copies = [np.empty((count, *column.shape[1:]), column.dtype) for column in columns]
    for column, copy in zip(columns, copies if count else ()):
        if len(column) != dropped.shape[0]:
            raise ValueError('each column must have a row for each flag')
        PyObject_GetBuffer(np.ascontiguousarray(column), &source, PyBUF_SIMPLE)
        PyObject_GetBuffer(copy, &target, PyBUF_WRITABLE)
        size, place = target.len // count, <char*>target.buf
        for i in range(0, <Py_ssize_t>borders.size(), 2):
            memcpy(place, <char*>source.buf + size * borders[i], size * (borders[i + 1] - borders[i]))
            place += size * (borders[i + 1] - borders[i])
        PyBuffer_Release(&source)
        PyBuffer_Release(&target)
    return copies
