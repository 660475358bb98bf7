from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, squared_distance


cdef extern from 'ranking.h':
    ctypedef struct NearestTwo:
        double first, second

cdef struct Box:
    double low[3]
    double high[3]

cdef struct Site:
    Point position
    Point anchor  # where the node was when it was last listed
    double slack  # how far the node may move from its anchor; negative once it is removed
    double _padding  # to a cache line

cdef struct Split:
    double value
    int axis

cdef struct Leaf:
    double spacing  # of the nodes around it
    int64_t proven  # queries in a row that needed no tree search
    int rest  # tree searches left before the next attempt to widen the reach

cdef struct Pair:
    int winner
    int runner_up


cdef class Index:
    cdef vector[Site] sites
    cdef vector[Split] splits  # a binary tree in an array: the children of i are 2i and 2i + 1
    cdef vector[Box] reach  # of every branch and leaf
    cdef vector[Box] bounds  # of every branch and leaf: covers wherever its nodes may move
    cdef vector[Leaf] leaves
    cdef vector[vector[int]] lists  # the candidate nodes of every leaf
    cdef int depth, first_leaf, size, built_size
    cdef double horizon  # squared; if the runner-up is farther than this, any two nodes will do
    cdef int64_t waste  # distances computed since the last rebuild, beyond FAIR_LIST a query

    cdef int add(self, Point position) noexcept nogil
    cdef void remove(self, int node) noexcept nogil
    cdef void relist(self, int node) noexcept nogil
    cdef void renumber(self, const vector[int]& rows) noexcept nogil
    cdef void locate(self, const Point* points, int count, int* leaves) noexcept nogil
    cdef Pair nearest_two(self, const Point* point, int leaf) noexcept nogil
    cdef Pair search(self, const Point* point) noexcept nogil
    cdef void retune(self) noexcept nogil

    cdef NearestTwo _search_instead(
        self, const Point* point, int leaf, NearestTwo best
    ) noexcept nogil
    cdef void _rebuild(self) noexcept nogil
    cdef void _divide(self, int branch, int* nodes, int count, Box cell) noexcept nogil
    cdef void _add_margins(self) noexcept nogil
    cdef void _widen(self, int leaf, const Point* centre, double radius) noexcept nogil
    cdef void _bound(self, int leaf, const Point* centre, double radius) noexcept nogil
    cdef void _gather(
        self, int branch, const Box* box, const Box* old, vector[int]* nodes
    ) noexcept nogil
    cdef void _list(self, int branch, int node, bint listed) noexcept nogil
    cdef void _search(self, int branch, const Point* point, NearestTwo* best) noexcept nogil
    cdef int _leaf_of(self, const Point* point) noexcept nogil


cdef inline bint move(Site* site, Point target, double rate) noexcept nogil:
    """Move a node by `rate` of the way to `target`. Return whether it must be relisted."""
    cdef Point to = site.position
    to.x += rate * (target.x - to.x)
    to.y += rate * (target.y - to.y)
    to.z += rate * (target.z - to.z)
    site.position = to
    return squared_distance(&to, &site.anchor) > site.slack * site.slack
