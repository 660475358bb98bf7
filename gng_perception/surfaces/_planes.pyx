"""Fitting a plane to nodes, and finding those that are on it.

A row of `nodes` is a position, a normal (zero if it is not known), the node's weight in a fit, and
how far from a plane it may be. A plane is a normal and an offset.
"""

import numpy as np

from gng_perception.geometry.planes import NORMAL_AGREEMENT

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t

from gng_perception.geometry._vectors cimport Moments, Point, add_point, at, decompose, dot

cdef double AGREEMENT = NORMAL_AGREEMENT


cdef inline double distance(const Point* point, const double* plane) noexcept nogil:
    return fabs(dot(point, <const Point*>plane) - plane[3])


cdef inline bint fits(const double* node, const double* plane, double reach) noexcept nogil:
    cdef const Point* normal = <const Point*>node + 1
    return (distance(<const Point*>node, plane) < reach * node[7]) & (
        (dot(normal, <const Point*>plane) > AGREEMENT) | (dot(normal, normal) == 0)
    )


def refit(
    const double[:, ::1] nodes,
    const uint8_t[::1] candidates,
    double[::1] plane,
    double reach,
    double least_width,
):
    """Move the plane to the candidates within `reach`, and tilt it unless they are a narrow strip.

    The reach and the least width are in thicknesses.
    """
    cdef Moments sums = Moments(0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
    cdef Point normal = Point(0, 0, 0), mean
    cdef double[3] spreads = [0, 0, 0]
    cdef double side, thickness = 0
    cdef Py_ssize_t i, count = 0
    for i in range(nodes.shape[0]):
        if candidates[i] and fits(&nodes[i, 0], &plane[0], reach):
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


def local_planes(
    const double[:, ::1] positions,
    const int64_t[:, ::1] edges,
    const uint32_t[::1] ids,
    const double[:, ::1] normals,
):
    """The normal and offset of the plane that each node is on or next to; zero for none.

    The offset is that of the plane's nodes around it. Nodes with an id are on a plane, and have
    its normal in `normals`; the others have zero.
    """
    cdef double[:, ::1] planes = np.zeros((positions.shape[0], 4))
    cdef double[::1] counts = np.zeros(positions.shape[0])
    cdef uint32_t[::1] beside = np.array(ids)
    cdef Py_ssize_t i, end, node, other
    for i in range(positions.shape[0]):
        (<Point*>&planes[i, 0])[0] = at(normals, i)[0]
        planes[i, 3], counts[i] = dot(at(positions, i), at(normals, i)), ids[i] > 0
    for i in range(edges.shape[0]):
        for end in range(2):
            node, other = edges[i, end], edges[i, 1 - end]
            if ids[other] and not beside[node]:
                beside[node] = ids[other]
                (<Point*>&planes[node, 0])[0] = at(normals, other)[0]
            if ids[other] and beside[node] == ids[other]:
                planes[node, 3] += dot(at(positions, other), at(planes, node))
                counts[node] += 1
    for i in range(positions.shape[0]):
        planes[i, 3] /= max(counts[i], 1)
    return planes.base
