# Union-find over an array in which each node starts as its own parent.

from libc.stdint cimport int64_t


cdef inline int64_t root(int64_t* parents, int64_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


cdef inline void unite(int64_t* parents, int64_t a, int64_t b) noexcept nogil:
    if parents[a] != parents[b]:
        a, b = root(parents, a), root(parents, b)
        parents[max(a, b)] = min(a, b)


cdef inline void number_parts(int64_t* parents, int64_t count) noexcept nogil:
    """Replace each parent with the number of its part, counting from 0."""
    cdef int64_t node, parent, parts = 0
    for node in range(count):  # a parent is always a lower row, so it has its number already
        parent = parents[node]
        parents[node] = parts
        parents[node] = parents[parent]
        parts += parent == node
