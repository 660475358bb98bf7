"""Fitting a plane to nodes, and finding those that are on it.

A row of `nodes` is a position, a normal (zero if it is not known), the node's weight in a fit, and
how far from a plane it may be. A plane is a normal and an offset.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t

from gng_perception.gas._index cimport Point
from gng_perception._vectors cimport Moments, add_point, at, decompose, dot

# The cosine of the most that a node's normal may differ from its plane's.
cdef double AGREEMENT = 0.9


cdef inline double distance(const Point* point, const double* plane) nogil:
    return fabs(dot(point, <const Point*>plane) - plane[3])


cdef inline bint fits(const double* node, const double* plane, double reach) nogil:
    cdef const Point* normal = <const Point*>node + 1
    return (distance(<const Point*>node, plane) < reach * node[7]) & (
        (dot(normal, <const Point*>plane) > AGREEMENT) | (dot(normal, normal) == 0)
    )


def votes(const double[:, ::1] nodes, const double[:, ::1] planes):
    """How many of the nodes fit each plane."""
    cdef int64_t[::1] votes = np.zeros(planes.shape[0], np.int64)
    cdef Py_ssize_t i, k
    for k in range(planes.shape[0]):
        for i in range(nodes.shape[0]):
            votes[k] += fits(&nodes[i, 0], &planes[k, 0], 1)
    return votes.base


def refit(
    const double[:, ::1] nodes,
    const uint8_t[::1] voters,
    double[::1] plane,
    double reach,
    double least_width,
):
    """Move the plane to the voters within `reach`, and tilt it unless they are a mere sliver.

    The reach and the least width are in thicknesses.
    """
    cdef Moments sums = Moments(0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
    cdef Point normal = Point(0, 0, 0), mean
    cdef double[3] spreads = [0, 0, 0]
    cdef double side, thickness = 0
    cdef Py_ssize_t i, count = 0
    for i in range(nodes.shape[0]):
        if voters[i] and fits(&nodes[i, 0], &plane[0], reach):
            add_point(&sums, at(nodes, i), at(nodes, 0), nodes[i, 6])
            count += 1
            thickness += nodes[i, 7]
    if count >= 8:
        decompose(&sums, &normal, spreads)
        side = dot(&normal, <const Point*>&plane[0])
        if fabs(side) > AGREEMENT and spreads[1] > least_width * thickness / count:
            side = 1 if side > 0 else -1
            plane[0], plane[1], plane[2] = side * normal.x, side * normal.y, side * normal.z
        mean = Point(sums.x / sums.weight, sums.y / sums.weight, sums.z / sums.weight)
        plane[3] = dot(&mean, <const Point*>&plane[0]) + dot(at(nodes, 0), <const Point*>&plane[0])


def members(
    const double[:, ::1] nodes,
    const uint8_t[::1] free,
    const int64_t[:, ::1] edges,
    const double[::1] plane,
):
    """The free nodes that are on the plane."""
    cdef uint8_t[::1] on = np.empty(nodes.shape[0], np.uint8), may = on.copy()
    cdef int64_t[:, ::1] steps = np.empty((edges.shape[0] + 1, 2), np.int64)
    cdef Py_ssize_t i, a, b, count = 0
    cdef bint spreading = True
    cdef double rise
    for i in range(nodes.shape[0]):
        on[i] = free[i] & fits(&nodes[i, 0], &plane[0], 1)
        may[i] = free[i] & fits(&nodes[i, 0], &plane[0], 2)

    # Real floors bend and sensors warp them, so a plane takes what carries on from it smoothly.
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        if may[a] & may[b] & ~(on[a] & on[b]):
            rise = dot(at(nodes, a), <const Point*>&plane[0]) - dot(at(nodes, b), <const Point*>&plane[0])
            steps[count, 0], steps[count, 1] = a, b
            count += fabs(rise) < 0.4 * nodes[a, 7]
    while spreading:
        spreading = False
        for i in range(count):
            if on[steps[i, 0]] != on[steps[i, 1]]:
                on[steps[i, 0]] = on[steps[i, 1]] = spreading = True

    # Along a crease the normals are blurred, so there nearness must do.
    may[:] = on
    for i in range(edges.shape[0]):
        if may[edges[i, 0]] != may[edges[i, 1]]:
            a = edges[i, may[edges[i, 0]]]
            on[a] = free[a] and distance(at(nodes, a), &plane[0]) < 0.5 * nodes[a, 7]
    return on.base.view(bool)


def slabs(
    const double[:, ::1] nodes,
    const int64_t[:, ::1] edges,
    const int64_t[::1] numbers,
    const double[:, ::1] normals,
):
    """Each node's piece of the plane that it is on or next to: normal, offset and thickness.

    The offset is that of the plane's nodes around it. `normals` has a row for each number.
    """
    cdef double[:, ::1] slabs = np.zeros((nodes.shape[0], 5))
    cdef int64_t[::1] beside = np.array(numbers)
    cdef Py_ssize_t i, end, node, other
    for i in range(nodes.shape[0]):
        slabs[i, 3], slabs[i, 4] = dot(at(nodes, i), at(normals, numbers[i])), numbers[i] > 0
    for i in range(edges.shape[0]):
        for end in range(2):
            node, other = edges[i, end], edges[i, 1 - end]
            if numbers[other] and beside[node] in (0, numbers[other]):
                beside[node] = numbers[other]
                slabs[node, 3] += dot(at(nodes, other), at(normals, numbers[other]))
                slabs[node, 4] += 1
    for i in range(nodes.shape[0]):
        if beside[i]:
            (<Point*>&slabs[i, 0])[0] = at(normals, beside[i])[0]
            slabs[i, 3], slabs[i, 4] = slabs[i, 3] / slabs[i, 4], nodes[i, 7]
    return slabs.base
