from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector

from gng_perception.gas._index cimport Index, Point


cdef struct Edge:
    int to
    uint32_t renewed  # the wins of both ends together, when this end last renewed it

cdef struct Node:
    double error
    uint32_t wins
    uint32_t id


cdef class Network:
    cdef Index index
    cdef vector[Node] nodes
    cdef vector[vector[Edge]] links  # every edge, once from each end
    cdef public uint32_t next_id
    cdef vector[uint32_t] taken  # the ids alive when the count last wrapped, the lowest last

    cdef uint32_t new_id(self) noexcept nogil
    cdef int add_node(self, Point position) noexcept nogil
    cdef void remove_node(self, int node) noexcept nogil
    cdef Edge* find_edge(self, int node, int to) noexcept nogil
    cdef void connect(self, int a, int b) noexcept nogil
    cdef void disconnect(self, int a, int b) noexcept nogil
    cdef void drop_old_edges(self, int node, uint32_t max_age) noexcept nogil
    cdef void close_gaps(self) noexcept nogil
    cdef void _unlink(self, int node, int to) noexcept nogil
