"""Finding the gaps between pieces of the graph, and joining pieces across them."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, squared_distance


def near_pairs(
    const double[:, ::1] positions,
    const double[::1] along,
    const double[::1] reaches,
    const int64_t[::1] parts,
):
    """The pairs of different parts that are within both their reaches.

    The nodes are sorted by `along`, their coordinate in some direction.
    """
    cdef vector[int64_t] ends
    cdef Py_ssize_t a, b
    cdef double reach
    for a in range(positions.shape[0]):
        for b in range(a + 1, positions.shape[0]):
            if along[b] - along[a] > reaches[a]:
                break
            reach = min(reaches[a], reaches[b])
            if (parts[a] != parts[b]) & (squared_distance(at(positions, a), at(positions, b)) < reach * reach):
                ends.push_back(a)
                ends.push_back(b)
    return np.array(<int64_t[:ends.size()]>ends.data() if ends.size() else [], np.int64).reshape(-1, 2)


def join(
    const int64_t[:, ::1] gaps,
    const uint8_t[::1] flat,
    double[:, :, ::1] corners,
    uint8_t[::1] standing,
    uint8_t[::1] tall,
    double largest,
):
    """The pairs of pieces that were joined, trying the gaps in turn. It changes the other arrays."""
    cdef int64_t[::1] parents = np.arange(corners.shape[0])
    cdef uint8_t[::1] all_flat = np.array(flat)
    cdef Py_ssize_t i, k, a, b
    cdef double[2][3] both
    cdef bint may_be_one
    for i in range(gaps.shape[0]):
        a, b = gaps[i, 0], gaps[i, 1]
        while parents[a] != a or parents[b] != b:
            parents[a], parents[b] = parents[parents[a]], parents[parents[b]]
            a, b = parents[a], parents[b]
        if (flat[gaps[i, 0]] and not all_flat[a]) or (flat[gaps[i, 1]] and not all_flat[b]):
            continue  # a scrap of the ground goes with one thing, and is no bridge to another
        for k in range(3):
            both[0][k] = min(corners[a, 0, k], corners[b, 0, k])
            both[1][k] = max(corners[a, 1, k], corners[b, 1, k])
        may_be_one = squared_distance(<Point*>both[0], <Point*>both[1]) < largest * largest
        may_be_one &= not (standing[a] and standing[b])
        if tall[a] != tall[b]:  # a car beside a hedge or a wall is no part of it
            may_be_one &= not standing[b if tall[a] else a]
        if may_be_one or (tall[a] and tall[b]):
            parents[a], standing[b], tall[b] = b, standing[a] | standing[b], tall[a] | tall[b]
            all_flat[b] &= all_flat[a]
            for k in range(3):
                corners[b, 0, k], corners[b, 1, k] = both[0][k], both[1][k]
    return np.column_stack([np.arange(corners.shape[0]), parents])
