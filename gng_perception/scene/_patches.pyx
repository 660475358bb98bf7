"""Loops over a frame's samples and the two nodes nearest to each."""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint8_t

from gng_perception.gas._index cimport Point, squared_distance
from gng_perception._vectors cimport Moments, add, add_point, at, decompose, dot


def measure(
    const double[:, ::1] samples,
    const double[::1] gaps,
    const int[:, ::1] pairs,
    const double[:, ::1] positions,
):
    """Return each sample's distance from its winner, and whether it witnesses an edge.

    It does if it lies within its gap of halfway between its two nodes: the surface then runs from
    one to the other without a break.
    """
    cdef double[::1] distances = np.empty(samples.shape[0])
    cdef unsigned char[::1] witnesses = np.empty(samples.shape[0], np.uint8)
    cdef const Point* winner
    cdef const Point* runner_up
    cdef double near, lead
    cdef Py_ssize_t i
    with nogil:
        for i in range(samples.shape[0]):
            winner, runner_up = at(positions, pairs[i, 0]), at(positions, pairs[i, 1])
            near = squared_distance(at(samples, i), winner)
            lead = squared_distance(at(samples, i), runner_up) - near
            distances[i] = sqrt(near)
            witnesses[i] = lead * lead <= 4 * gaps[i] ** 2 * squared_distance(winner, runner_up)
    return distances.base, witnesses.base.view(bool)


def owners(
    const double[:, ::1] points,
    const int[:, ::1] pairs,
    const double[:, ::1] tangents,
    const double[:, ::1] slabs,
    const uint8_t[::1] sunk,
):
    """For each point, which of its two nodes' surfaces it is on, and whether it is in a slab.

    For each node, `tangents` has its normal and offset, and `slabs` the normal, offset and half
    thickness of the large plane that it is on or next to. A point in a slab goes to a node that
    is `sunk` in one too, or else to -1. The rest go by nearness to the tangent planes.
    """
    cdef int64_t[::1] owners = np.empty(points.shape[0], np.int64)
    cdef unsigned char[::1] in_slab = np.empty(points.shape[0], np.uint8)
    cdef const Point* point
    cdef bint in_a, in_b
    cdef Py_ssize_t i
    cdef int a, b
    with nogil:
        for i in range(points.shape[0]):
            point, a, b = at(points, i), pairs[i, 0], pairs[i, 1]
            in_a, in_b = off(point, slabs, a) < slabs[a, 4], off(point, slabs, b) < slabs[b, 4]
            in_slab[i] = in_a | in_b
            if in_a | in_b:
                owners[i] = a if in_a and sunk[a] else b if in_b and sunk[b] else -1
            elif sunk[a] or sunk[b]:
                owners[i] = a if sunk[b] else b
            else:
                owners[i] = b if 3 * off(point, tangents, b) < off(point, tangents, a) else a
    return owners.base, in_slab.base.view(bool)


def fit(
    const double[:, ::1] samples,
    const double[::1] weights,
    const int64_t[::1] owners,
    const int64_t[:, ::1] edges,
    const uint8_t[::1] coarse,
    const double[:, ::1] slabs,
    const double[:, ::1] positions,
    const double[:, ::1] normals,
    const uint8_t[::1] flat,
):
    """Fit a plane to each node's samples.

    Return their weight, their mean as an offset from the node, the plane's normal, and the three
    deviations, the least first. A coarse node's mean takes in its neighbours' samples too.
    """
    cdef Py_ssize_t i, k, a, b, count = positions.shape[0]
    cdef double[:, ::1] own = np.zeros((count, 10)), pooled
    cdef double[:, ::1] fitted = np.zeros((count, 3)), spreads = np.zeros((count, 3))
    cdef double[::1] totals = np.zeros(count)
    cdef double share
    for i in range(samples.shape[0]):
        a = owners[i]
        if a >= 0:
            totals[a] += weights[i]
            add_point(<Moments*>&own[a, 0], at(samples, i), at(positions, a), sqrt(weights[i]))

    # A node has few samples, so it borrows its neighbours', unless a crease lies between them.
    pooled = own.copy()
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        if coarse[a] and squared_distance(at(slabs, a), at(slabs, b)) > 0.01:
            continue
        if own[a, 0] and own[b, 0] and coarse[a] == coarse[b]:
            share = max(dot(at(normals, a), at(normals, b)), 0) if flat[a] and flat[b] else 1
            for k in range(4):
                share *= share
            borrow(pooled, own, positions, a, b, 0.02 + 0.3 * share)
            borrow(pooled, own, positions, b, a, 0.02 + 0.3 * share)

    for i in range(count):
        if own[i, 0]:
            decompose(<const Moments*>&pooled[i, 0], <Point*>&fitted[i, 0], &spreads[i, 0])
            for k in range(1, 4):
                own[i, k] = pooled[i, k] / pooled[i, 0] if coarse[i] else own[i, k] / own[i, 0]
    return totals.base, own.base[:, 1:4], fitted.base, spreads.base


cdef inline void borrow(
    double[:, ::1] pooled,
    const double[:, ::1] own,
    const double[:, ::1] positions,
    Py_ssize_t node,
    Py_ssize_t lender,
    double share,
) nogil:
    cdef Moments part
    cdef int k
    for k in range(10):
        (<double*>&part)[k] = share * own[lender, k]
    add(<Moments*>&pooled[node, 0], &part, at(positions, lender), at(positions, node))


cdef inline double off(const Point* point, const double[:, ::1] planes, Py_ssize_t row) nogil:
    return fabs(dot(point, at(planes, row)) - planes[row, 3])
