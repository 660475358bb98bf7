"""Small loops over a graph's edges, each of which would take numpy several passes."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint8_t

from gng_perception._vectors cimport at, squared_distance


def lengths(const int64_t[:, ::1] edges, const double[:, ::1] positions):
    cdef double[::1] lengths = np.empty(edges.shape[0])
    cdef Py_ssize_t i
    for i in range(edges.shape[0]):
        lengths[i] = sqrt(squared_distance(at(positions, edges[i, 0]), at(positions, edges[i, 1])))
    return lengths.base


def among(const int64_t[:, ::1] edges, const uint8_t[::1] chosen):
    """The edges with both ends chosen."""
    cdef int64_t[:, ::1] kept = np.empty((edges.shape[0], 2), np.int64)
    cdef Py_ssize_t i, count = 0
    for i in range(edges.shape[0]):
        kept[count, 0], kept[count, 1] = edges[i, 0], edges[i, 1]
        count += chosen[edges[i, 0]] & chosen[edges[i, 1]]
    return kept.base[:count]


def with_neighbours(const int64_t[:, ::1] edges, const uint8_t[::1] chosen):
    cdef uint8_t[::1] wider = np.array(chosen)
    cdef Py_ssize_t i
    for i in range(edges.shape[0]):
        wider[edges[i, 0]] |= chosen[edges[i, 1]]
        wider[edges[i, 1]] |= chosen[edges[i, 0]]
    return wider.base.view(bool)


def independent(const int64_t[:, ::1] edges, const double[::1] costs):
    """The nodes of finite cost that have no cheaper neighbour. No two of them are joined."""
    cdef uint8_t[::1] chosen = np.isfinite(costs).view(np.uint8)
    cdef Py_ssize_t i, a, b
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        chosen[a if costs[a] > costs[b] else b] = False
    return chosen.base.view(bool)
