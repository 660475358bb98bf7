"""Finding the gaps between pieces of the graph, and joining pieces across them."""

cimport cython
import numpy as np

from libc.math cimport INFINITY, M_PI, sqrt
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Moments, Point, add_point, at, decompose, squared_distance

cdef enum:
    YAWS = 24  # in half a turn
    UP = 24  # after a cluster's extents along those: that along z,
    OVER_GROUND = 25  # and that of its heights over the ground
    EXTENTS = 26

cdef enum:
    PERSON, CAR, BUS

cdef double[YAWS] COSINES = np.cos(M_PI / YAWS * np.arange(YAWS))
cdef double[YAWS] SINES = np.sin(M_PI / YAWS * np.arange(YAWS))

cdef struct Cluster:
    double low[EXTENTS]
    double high[EXTENTS]


def gaps(const double[:, ::1] nodes, const int64_t[:, ::1] pairs, double vertical):
    """How far apart the patches of each pair are, or 0 if they touch.

    A row of `nodes` is a patch's low and high corner, the gap within which it touches another, and
    the difference in height that is no gap. Any more counts by the share `vertical`.
    """
    cdef double[::1] found = np.empty(pairs.shape[0])
    cdef Py_ssize_t i
    cdef const double* a
    cdef const double* b
    cdef double x, y, z, gap
    for i in range(pairs.shape[0]):
        a, b = &nodes[pairs[i, 0], 0], &nodes[pairs[i, 1], 0]
        x, y = max(a[0] - b[3], b[0] - a[3], 0), max(a[1] - b[4], b[1] - a[4], 0)
        z = vertical * max(max(a[2] - b[5], b[2] - a[5]) - min(a[7], b[7]), 0)
        gap = sqrt(x * x + y * y + z * z)
        found[i] = gap * (gap > min(a[6], b[6]))
    return found.base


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


def peaks(const double[:, ::1] tops, const int64_t[::1] rows, double inner, double outer, double drop):
    """Those of the rows that rise over all around them, of points that are sorted by x.

    Within the `inner` radius nothing is higher, and out to the `outer` all is lower by `drop`.
    """
    cdef vector[int64_t] found
    cdef Py_ssize_t i, row, other, step
    cdef double squared
    cdef bint highest
    for i in range(rows.shape[0]):
        row, highest = rows[i], True
        for step in range(-1, 2, 2):
            other = row + step
            while highest and 0 <= other < tops.shape[0] and abs(tops[other, 0] - tops[row, 0]) < outer:
                squared = (tops[other, 0] - tops[row, 0]) ** 2 + (tops[other, 1] - tops[row, 1]) ** 2
                if squared < outer * outer:
                    highest = tops[other, 2] <= tops[row, 2] - drop * (squared > inner * inner)
                other += step
        if highest:
            found.push_back(row)
    return np.array(found, np.int64)


def bodies(
    const double[:, ::1] heads,
    const double[:, ::1] points,
    const double[::1] heights,
    double radius,
    double footing,
    double thinnest,
):
    """For each point, the number from 1 of the head that it is under, or 0.

    The points under a head must reach down to the `footing`, and be no flat slice.
    """
    cdef int64_t[::1] numbers = np.zeros(points.shape[0], np.int64)
    cdef vector[int] under
    cdef Py_ssize_t head, i
    cdef Moments moments
    cdef Point level, normal
    cdef double[3] spreads
    cdef double lowest
    for head in range(heads.shape[0]):
        under.clear()
        moments, lowest = Moments(0, 0, 0, 0, 0, 0, 0, 0, 0, 0), INFINITY
        for i in range(points.shape[0]):
            level = Point(points[i, 0], points[i, 1], heads[head, 2])
            if squared_distance(&level, at(heads, head)) < radius * radius:
                under.push_back(i)
                add_point(&moments, &level, at(heads, head), 1)
                lowest = min(lowest, heights[i])
        if lowest < footing:
            spreads[1] = 0
            decompose(&moments, &normal, spreads)
            for i in range(under.size() * (spreads[1] > thinnest)):
                numbers[under[i]] = head + 1
    return numbers.base


@cython.final
cdef class Joiner:
    """A union-find over pieces, which knows each cluster's extents. The points have z up."""

    cdef vector[Cluster] extents
    cdef int64_t[::1] parents
    cdef const double[:, ::1] sizes
    cdef double canopy

    def __init__(
        self,
        const double[:, ::1] points,
        const double[::1] heights,
        const int64_t[::1] pieces,
        const double[:, ::1] sizes,
        double canopy,
    ):
        """`sizes` has the most length and width and the least height of a person, a car and a bus."""
        self.sizes, self.canopy = sizes, canopy
        self.parents = np.arange(np.max(pieces) + 1)
        cdef Cluster node
        cdef Py_ssize_t i, k
        for k in range(EXTENTS):
            node.low[k], node.high[k] = INFINITY, -INFINITY
        self.extents.assign(self.parents.shape[0], node)
        for i in range(points.shape[0]):
            for k in range(YAWS):
                node.low[k] = COSINES[k] * points[i, 0] + SINES[k] * points[i, 1]
            node.low[UP], node.low[OVER_GROUND] = points[i, 2], heights[i]
            node.high = node.low
            self.extents[pieces[i]] = union_of(&self.extents[pieces[i]], &node)

    def join(self, const int64_t[:, ::1] pairs, const double[::1] gaps, double narrow):
        """Try these pairs of pieces in turn. Their gaps are in plain view."""
        cdef Py_ssize_t i, first, second
        cdef Cluster both
        cdef Cluster* a
        cdef Cluster* b
        cdef bint one
        for i in range(pairs.shape[0]):
            first, second = self.root(pairs[i, 0]), self.root(pairs[i, 1])
            a, b = &self.extents[first], &self.extents[second]
            if first == second:
                continue
            both = union_of(a, b)
            if self.is_a(PERSON, a) and self.is_a(PERSON, b) and gaps[i] > 0:
                one = self.is_tall(a) and self.is_tall(b) and gaps[i] < narrow
            elif self.is_a(PERSON, a) or self.is_a(PERSON, b):
                one = self.fits(PERSON, &both) or (self.is_tall(a) and self.is_tall(b) and gaps[i] < narrow)
            elif self.is_a(CAR, a) and self.is_a(CAR, b):
                one = gaps[i] < narrow and self.fits(CAR, &both)
            elif self.fits(CAR, &both):
                one = True
            elif self.is_a(BUS, a) or self.is_a(BUS, b):
                one = self.fits(BUS, &both)
            elif self.is_tall(a) and self.is_tall(b):
                one = True
            else:
                one = gaps[i] < narrow and not (self.is_a(CAR, a) or self.is_a(CAR, b))
            if one:
                self.parents[first], b[0] = second, both

    def join_behind_occluders(self, const int64_t[:, ::1] pairs):
        """Try these pairs, whose gaps are hidden."""
        cdef Py_ssize_t i, first, second
        cdef Cluster both
        for i in range(pairs.shape[0]):
            first, second = self.root(pairs[i, 0]), self.root(pairs[i, 1])
            both = union_of(&self.extents[first], &self.extents[second])
            if self.fits(CAR, &both) and not self.is_tall(&both):
                self.parents[first], self.extents[second] = second, both

    def clusters(self):
        """A number for each piece."""
        cdef Py_ssize_t i
        for i in range(self.parents.shape[0]):
            self.parents[i] = self.root(i)
        return np.array(self.parents)

    cdef Py_ssize_t root(self, Py_ssize_t piece) noexcept:
        while self.parents[piece] != piece:
            self.parents[piece] = self.parents[self.parents[piece]]
            piece = self.parents[piece]
        return piece

    cdef bint is_tall(self, const Cluster* cluster) noexcept:
        return cluster.high[OVER_GROUND] > self.canopy

    cdef bint is_a(self, int kind, const Cluster* cluster) noexcept:
        """Whether it has that size, and not a smaller kind's. A post is a person."""
        if span(cluster, UP) < self.sizes[kind, 2] or (kind == CAR and self.is_tall(cluster)):
            return False
        return self.fits(kind, cluster) and (kind == PERSON or not self.fits(kind - 1, cluster))

    cdef bint fits(self, int kind, const Cluster* cluster) noexcept:
        cdef int k
        for k in range(YAWS):
            if span(cluster, k) < self.sizes[kind, 0] and span(cluster, (k + YAWS // 2) % YAWS) < self.sizes[kind, 1]:
                return True
        return False


cdef inline double span(const Cluster* cluster, int k) noexcept:
    return cluster.high[k] - cluster.low[k]


cdef Cluster union_of(const Cluster* a, const Cluster* b) noexcept:
    cdef Cluster both
    cdef int k
    for k in range(EXTENTS):
        both.low[k], both.high[k] = min(a.low[k], b.low[k]), max(a.high[k], b.high[k])
    return both
