"""Loops over each node's neighbours.

A row of `table` holds a node and then its neighbours, padded with the node itself.

A gradient is dz/dx and dz/dy, or NaN for a node that is on no upward surface.
"""

import numpy as np

from libc.math cimport NAN, fabs, isnan
from libc.stdint cimport int64_t

cdef enum:
    MOST = 16  # columns


cdef inline double median(double* values, int count) noexcept:
    """Return the median of the values that are not NaN. Sorts them in place."""
    cdef int i, j, known = 0
    cdef double value
    for i in range(count):
        value, j = values[i], known
        if not isnan(value):
            while j and values[j - 1] > value:
                values[j] = values[j - 1]
                j -= 1
            values[j] = value
            known += 1
    return (values[(known - 1) // 2] + values[known // 2]) / 2 if known else NAN


cdef inline int filled(const int64_t[:, ::1] table, int64_t node) noexcept:
    cdef int count = 1
    while count < min(table.shape[1], MOST) and table[node, count] != node:
        count += 1
    return count


cdef inline double rise(
    const double[:, ::1] positions, const double[:, ::1] gradients, int64_t a, int64_t b
) noexcept:
    cdef double x = positions[b, 0] - positions[a, 0], y = positions[b, 1] - positions[a, 1]
    cdef double z = positions[b, 2] - positions[a, 2]
    cdef double own = x * gradients[a, 0] + y * gradients[a, 1]
    cdef double other = x * gradients[b, 0] + y * gradients[b, 1]
    if isnan(own) or isnan(other):
        return z - own
    return z - min(max(z, min(own, other)), max(own, other))


def rises(
    const double[:, ::1] positions,
    const double[:, ::1] gradients,
    const int64_t[::1] first,
    const int64_t[::1] second,
):
    """Return the height of each `second` node over `first` that neither node's slope explains.

    It is NaN where the first node has no gradient, and zero at the foot of a ramp.
    """
    cdef double[::1] found = np.empty(first.shape[0])
    cdef Py_ssize_t i
    for i in range(first.shape[0]):
        found[i] = rise(positions, gradients, first[i], second[i])
    return found.base


def median_gradients(
    const double[:, ::1] gradients, const int64_t[:, ::1] table, const int64_t[::1] nodes
):
    cdef double[:, ::1] found = np.empty((nodes.shape[0], 2))
    cdef double values[MOST]
    cdef Py_ssize_t i
    cdef int axis, k, count
    for i in range(nodes.shape[0]):
        count = filled(table, nodes[i])
        for axis in range(2):
            for k in range(count):
                values[k] = gradients[table[nodes[i], k], axis]
            found[i, axis] = median(values, count)
    return found.base


def median_heights(
    const double[:, ::1] positions,
    const double[:, ::1] gradients,
    const int64_t[:, ::1] table,
    const int64_t[::1] nodes,
):
    """Return each node's median height above the tangent planes of itself and its neighbours."""
    cdef double[::1] found = np.empty(nodes.shape[0])
    cdef double values[MOST]
    cdef Py_ssize_t i
    cdef int64_t a, b
    cdef int k, count
    for i in range(nodes.shape[0]):
        a = nodes[i]
        count = filled(table, a)
        for k in range(count):
            b = table[a, k]
            values[k] = (
                positions[a, 2] - positions[b, 2]
                - (positions[a, 0] - positions[b, 0]) * gradients[b, 0]
                - (positions[a, 1] - positions[b, 1]) * gradients[b, 1]
            )
        found[i] = median(values, count)
    return found.base


def pooled_moments(
    const double[:, ::1] positions,
    const double[:, ::1] gradients,
    const int64_t[:, ::1] table,
    double step,
    int passes,
):
    """Return the least-squares sums xx, xy, yy, xz and yz over each node's edges.

    z is the edge's `rise`, and edges that rise by more than `step` are left out. Each pass averages
    the sums over the neighbours along the other edges.
    """
    cdef Py_ssize_t i, count = table.shape[0]
    cdef double[:, ::1] sums = np.zeros((count, 5)), pooled = np.zeros((count, 5))
    cdef int[:, ::1] smooth = np.empty((count, MOST), np.intc)
    cdef int[::1] sizes = np.zeros(count, np.intc)
    cdef double x, y, z
    cdef double total[5]
    cdef int k, other, column
    for i in range(count):
        for k in range(filled(table, i)):
            other = table[i, k]
            z = rise(positions, gradients, i, other)
            if fabs(z) <= step and not isnan(gradients[other, 0]):
                x, y = positions[other, 0] - positions[i, 0], positions[other, 1] - positions[i, 1]
                sums[i, 0] += x * x
                sums[i, 1] += x * y
                sums[i, 2] += y * y
                sums[i, 3] += x * z
                sums[i, 4] += y * z
                smooth[i, sizes[i]] = other
                sizes[i] += 1
    for _ in range(passes):
        for i in range(count):
            if sizes[i]:
                total = [0, 0, 0, 0, 0]
                for k in range(sizes[i]):
                    for column in range(5):
                        total[column] += sums[smooth[i, k], column]
                for column in range(5):
                    pooled[i, column] = total[column] / sizes[i]
        sums, pooled = pooled, sums
    return sums.base
