"""Comparing two parts of the graph, node against node."""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from gng_perception.geometry._vectors cimport Point, at, squared_distance

cdef enum:
    ENOUGH = 24  # nodes of each part

# How far normals may be wrong, in radians: at the worst, and on a face that is to be continued.
cdef double WORST_TILT = 0.25
cdef double USUAL_TILT = 0.07


def compare(const double[:, ::1] nodes, const int64_t[::1] first, const int64_t[::1] second):
    """Return how concave the two would be as one, and how much one continues the other.

    A row of `nodes` is a position, a normal and a spacing. Concavity is the share of node pairs in
    which one stands before the other's tangent plane, which never happens on a convex solid.
    Continuation is the share of nodes that lie in one plane with some node of the other part.
    """
    cdef Py_ssize_t i, j, count_a = min(first.shape[0], ENOUGH), count_b = min(second.shape[0], ENOUGH)
    cdef int before_a = 0, before_b = 0, k
    cdef unsigned char continued_a[ENOUGH]
    cdef unsigned char continued_b[ENOUGH]
    cdef double distance, rise_a, rise_b, cosine, noise, total_a = 0, total_b = 0
    cdef const double* a
    cdef const double* b
    cdef const double* others[ENOUGH]
    for j in range(count_b):
        others[j], continued_b[j] = &nodes[second[j * second.shape[0] // count_b], 0], False
    for i in range(count_a):
        a, continued_a[i] = &nodes[first[i * first.shape[0] // count_a], 0], False
        for j in range(count_b):
            b = others[j]
            distance = rise_a = rise_b = cosine = 0
            for k in range(3):
                distance += (b[k] - a[k]) * (b[k] - a[k])
                rise_a += (b[k] - a[k]) * a[3 + k]
                rise_b += (a[k] - b[k]) * b[3 + k]
                cosine += a[3 + k] * b[3 + k]
            distance, noise = sqrt(distance), 0.22 * (a[6] + b[6])
            before_a += rise_a > noise + WORST_TILT * distance
            before_b += rise_b > noise + WORST_TILT * distance
            if cosine > 0.97 and fabs(rise_a - rise_b) < noise + USUAL_TILT * distance:
                continued_a[i] = continued_b[j] = True
        total_a += continued_a[i]
    for j in range(count_b):
        total_b += continued_b[j]
    return (
        max(before_a, before_b) / <double>(count_a * count_b),
        min(total_a / count_a, total_b / count_b),
    )


def near(const double[:, ::1] positions, const int64_t[::1] rows, double reach):
    """The rows of all the nodes within `reach` of one of `rows`."""
    cdef int64_t[::1] found = np.empty(positions.shape[0], np.int64)
    cdef Py_ssize_t i, k, count = 0
    cdef double radius = 0
    cdef const Point* first = at(positions, rows[0])
    for k in range(rows.shape[0]):
        radius = max(radius, reach + sqrt(squared_distance(first, at(positions, rows[k]))))
    for i in range(positions.shape[0]):
        if squared_distance(first, at(positions, i)) < radius * radius:
            for k in range(rows.shape[0]):
                if squared_distance(at(positions, i), at(positions, rows[k])) < reach * reach:
                    found[count] = i
                    count += 1
                    break
    return found.base[:count]
