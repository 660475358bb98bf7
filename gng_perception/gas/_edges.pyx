"""Small loops over a graph's edges, each of which would take numpy several passes."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from gng_perception.gas._parts cimport number_parts, unite
from gng_perception.geometry._vectors cimport Point, at, minus, squared_distance

cdef struct Step:
    int to
    double cost


def lengths(const int64_t[:, ::1] edges, const double[:, ::1] positions):
    cdef double[::1] lengths = np.empty(edges.shape[0])
    cdef Py_ssize_t i
    for i in range(edges.shape[0]):
        lengths[i] = sqrt(squared_distance(at(positions, edges[i, 0]), at(positions, edges[i, 1])))
    return lengths.base


def vectors(const int64_t[:, ::1] edges, const double[:, ::1] positions):
    cdef double[:, ::1] vectors = np.empty((edges.shape[0], 3))
    cdef Py_ssize_t i
    for i in range(edges.shape[0]):
        (<Point*>&vectors[i, 0])[0] = minus(at(positions, edges[i, 0]), at(positions, edges[i, 1]))
    return vectors.base


def among(const int64_t[:, ::1] edges, const uint8_t[::1] chosen):
    """The edges with both ends chosen."""
    cdef int64_t[:, ::1] kept = np.empty((edges.shape[0], 2), np.int64)
    cdef Py_ssize_t i, a, b, count = 0
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        kept[count, 0], kept[count, 1] = a, b
        count += chosen[a] & chosen[b]
    return kept.base[:count]


def connected_parts(Py_ssize_t count, const int64_t[:, :] edges):
    """For each of `count` nodes the number of its connected part, counting from 0."""
    cdef int64_t[::1] parents = np.arange(count + 1, dtype=np.int64)
    cdef Py_ssize_t i
    for i in range(edges.shape[0]):
        if (<size_t>edges[i, 0] >= <size_t>count) | (<size_t>edges[i, 1] >= <size_t>count):
            raise ValueError('an edge ends at a node that does not exist')
        unite(&parents[0], edges[i, 0], edges[i, 1])
    number_parts(&parents[0], count)
    return parents.base[:count]


def with_neighbours(const int64_t[:, ::1] edges, const uint8_t[::1] chosen):
    cdef uint8_t[::1] wider = np.array(chosen)
    cdef Py_ssize_t i, a, b
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        wider[a] |= chosen[b]
        wider[b] |= chosen[a]
    return wider.base.view(bool)


def independent(const int64_t[:, ::1] edges, const double[::1] costs):
    """The nodes of finite cost that have no cheaper neighbour. No two of them are joined."""
    cdef uint8_t[::1] chosen = np.isfinite(costs).view(np.uint8)
    cdef Py_ssize_t i, a, b
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        chosen[a if costs[a] > costs[b] else b] = False
    return chosen.base.view(bool)


def without(const int64_t[:, ::1] edges, const uint8_t[::1] ages, const uint8_t[::1] removed):
    """Return the edges and their ages without the `removed` nodes, with the rows renumbered."""
    cdef int64_t[::1] rows = np.cumsum(np.logical_not(removed), dtype=np.int64) - 1
    cdef int64_t[:, ::1] kept = np.empty((edges.shape[0], 2), np.int64)
    cdef uint8_t[::1] kept_ages = np.empty(edges.shape[0], np.uint8)
    cdef Py_ssize_t i, count = 0
    for i in range(edges.shape[0]):
        kept[count, 0], kept[count, 1] = rows[edges[i, 0]], rows[edges[i, 1]]
        kept_ages[count] = ages[i]
        count += not (removed[edges[i, 0]] | removed[edges[i, 1]])
    return kept.base[:count], kept_ages.base[:count]


def renewed(
    const int64_t[:, ::1] edges, const uint8_t[::1] ages, const int[:, ::1] pairs, int nodes
):
    """Return the edges and their ages, after adding or renewing each pair as an edge of age 0."""
    cdef Py_ssize_t i, count = edges.shape[0]
    cdef int64_t[:, ::1] ends = np.empty((count + pairs.shape[0], 2), np.int64)
    cdef uint8_t[::1] new_ages = np.zeros(ends.shape[0], np.uint8)
    # For each node, a linked list of the edges whose lower end it is.
    cdef vector[int] first = vector[int](nodes, -1), following = vector[int](ends.shape[0])
    cdef int low, high, edge
    for i in range(count):
        ends[i, 0], ends[i, 1], new_ages[i] = edges[i, 0], edges[i, 1], ages[i]
        following[i], first[edges[i, 0]] = first[edges[i, 0]], i
    for i in range(pairs.shape[0]):
        low, high = min(pairs[i, 0], pairs[i, 1]), max(pairs[i, 0], pairs[i, 1])
        edge = first[low]
        while edge >= 0 and ends[edge, 1] != high:
            edge = following[edge]
        if edge >= 0:
            new_ages[edge] = 0
        elif low != high:
            ends[count, 0], ends[count, 1] = low, high
            following[count], first[low] = first[low], count
            count += 1
    return ends.base[:count], new_ages.base[:count]


def spread(double[::1] values, const int64_t[:, ::1] edges, const double[::1] costs):
    """Lower the values in place until no edge's ends differ by more than its cost.

    Return, for each node, the one from which its value came. It is Bellman-Ford with a queue.
    """
    cdef int node, other, end, count = values.shape[0], useful = 0
    cdef int64_t[::1] sources = np.arange(count, dtype=np.int64)
    cdef const int64_t* ends = &edges[0, 0] if edges.shape[0] else NULL
    cdef vector[int] starts = vector[int](count + 2), queue = vector[int](count + 1)
    cdef vector[int] ways = vector[int](2 * edges.shape[0] + 1)  # the useful half-edges
    cdef vector[char] waiting = vector[char](count)
    cdef int i, head = 0, tail = 0  # the queue is a ring
    cdef int64_t source, lower
    cdef double own, value, least = values.base.min(initial=INFINITY)
    for end in range(2 * edges.shape[0]):  # skip half-edges to nodes that nothing can lower
        ways[useful] = end
        useful += least + costs[end >> 1] < values[ends[end ^ 1]]
    cdef vector[Step] steps = vector[Step](useful)  # by the node that they leave
    for i in range(useful):
        starts[ends[ways[i]] + 2] += 1
    for node in range(count):
        starts[node + 2] += starts[node + 1]
    for i in range(useful):
        end = ways[i]
        node, other = ends[end], ends[end ^ 1]
        steps[starts[node + 1]] = Step(other, costs[end >> 1])
        starts[node + 1] += 1
        waiting[node] |= values[node] + costs[end >> 1] < values[other]
    for node in range(count):
        queue[tail] = node
        tail += waiting[node]
    while head != tail:
        node, head = queue[head], head + 1 if head < count else 0
        own, source, waiting[node] = values[node], sources[node], False
        for end in range(starts[node], starts[node + 1]):
            other, value = steps[end].to, own + steps[end].cost
            lower = value < values[other]
            values[other], queue[tail] = min(value, values[other]), other
            sources[other] += lower * (source - sources[other])
            tail += lower & ~waiting[other]
            tail *= tail <= count
            waiting[other] |= lower
    return sources.base
