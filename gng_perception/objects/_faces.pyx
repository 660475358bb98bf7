"""Cutting a graph into smooth faces."""

import numpy as np

from gng_perception.gas import connected_parts

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t

from gng_perception.geometry._vectors cimport Point, at, dot, minus

# What one edge of a smooth face may do, roughly in radians: bend inwards, bend at all, and climb
# out of its ends' tangent planes. Less shatters noisy faces; more leaks across creases.
cdef double SMOOTH_CONCAVITY = 0.25, SMOOTH_BEND = 0.45, SMOOTH_STEP = 0.3
SMALLEST_FACE = 4


def find(const double[:, ::1] nodes, const int64_t[:, ::1] edges):
    """Number the faces from 0, and give each edge's vote for its ends being of one object.

    A row of `nodes` starts with a position and a normal, which is zero if it is not known.
    """
    cdef Py_ssize_t i, a, b, count = nodes.shape[0], smooth_count = 0
    cdef double[::1] votes = np.zeros(edges.shape[0]), roughness = np.empty(edges.shape[0])
    cdef double[:, ::1] misfits = np.empty((edges.shape[0], 2))
    cdef int[::1] faults = np.zeros(count, np.intc)
    cdef const Point* normal_a
    cdef const Point* normal_b
    cdef Point along, turn
    cdef double run, rise_a, rise_b, convexity, bend, step

    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        normal_a, normal_b = at(nodes, a) + 1, at(nodes, b) + 1
        along, turn = minus(at(nodes, b), at(nodes, a)), minus(normal_b, normal_a)
        run = sqrt(dot(&along, &along)) + 1e-30
        rise_a, rise_b = dot(&along, normal_a) / run, dot(&along, normal_b) / run
        convexity, bend, step = 0, 1, 0
        if dot(normal_a, normal_a) and dot(normal_b, normal_b):
            convexity, bend = rise_b - rise_a, sqrt(dot(&turn, &turn))
            step = fabs(rise_a + rise_b) / sqrt(max(4 - bend * bend, 1e-9))
        roughness[i] = max(-convexity / SMOOTH_CONCAVITY, bend / SMOOTH_BEND, step / SMOOTH_STEP)
        faults[a] += (roughness[i] > 1) + (roughness[i] > 1.6)
        faults[b] += (roughness[i] > 1) + (roughness[i] > 1.6)
        misfits[i, 0], misfits[i, 1] = fabs(rise_a) + bend / 2, fabs(rise_b) + bend / 2
        # A step counts against a join too, except round a corner, where it means nothing.
        votes[i] = min(max(convexity, -0.5), 0.25)
        if convexity < 0.3:
            votes[i] -= 1.5 * min(max(step - 0.25, 0), 0.4)

    cdef int64_t[:, ::1] smooth = np.empty((edges.shape[0], 2), np.int64)
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        smooth[smooth_count, 0], smooth[smooth_count, 1] = a, b
        smooth_count += roughness[i] <= 1 and faults[a] < 2 and faults[b] < 2
    faces = connected_parts(count, smooth[:smooth_count])
    faces[np.bincount(faces)[faces] < SMALLEST_FACE] = -1

    for limit in 0.4, 0.7, 0.7, 1.2, INFINITY, INFINITY:
        spread(faces, edges, misfits, limit)
    first, second = faces.take(edges).T
    leftovers = connected_parts(count, np.compress((first < 0) & (second < 0), edges, axis=0))
    faces = np.where(faces < 0, leftovers + count, faces)
    return (np.cumsum(np.bincount(faces) > 0) - 1).take(faces), votes.base


cdef spread(int64_t[::1] faces, const int64_t[:, ::1] edges, double[:, ::1] misfits, double limit):
    """Give each node on a crease to the face beside it that it fits best, if well enough."""
    cdef int64_t[::1] before = faces.copy()
    cdef double[::1] best = np.full(faces.shape[0], limit)
    cdef Py_ssize_t i, end, source, target
    for i in range(edges.shape[0]):
        if (before[edges[i, 0]] < 0) != (before[edges[i, 1]] < 0):
            end = before[edges[i, 0]] < 0
            source, target = edges[i, end], edges[i, 1 - end]
            if misfits[i, end] < best[target]:
                faces[target], best[target] = before[source], misfits[i, end]
