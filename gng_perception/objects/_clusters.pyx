"""Finding the gaps between pieces of the graph, and joining pieces across them."""

cimport cython
import numpy as np

from libc.math cimport INFINITY, M_PI, sqrt
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gng_perception.gas._parts cimport number_parts, root, unite
from gng_perception.geometry._vectors cimport (
    Moments, Point, add_point, at, decompose, dot, minus, squared_distance
)

cdef enum:
    YAWS = 24  # in half a turn
    UP = 24  # a cluster has an extent along each yaw, then one along z,
    OVER_GROUND = 25  # and then one of its heights over the ground
    EXTENTS = 26

cdef enum:
    PERSON, CAR, BUS

cdef double[YAWS] COSINES = np.cos(M_PI / YAWS * np.arange(YAWS))
cdef double[YAWS] SINES = np.sin(M_PI / YAWS * np.arange(YAWS))

cdef struct Patch:
    Point position, low, high  # the node, and the corners of the box around its samples
    double touching  # the gap within which it touches another
    double ring_gap  # the difference in height that is no gap
    double reach  # within which other nodes are tried

cdef struct Place:
    Point position
    double squared_reach
    int64_t part

cdef struct Pair:
    int a, b
    double gap

cdef struct Cluster:
    double low[EXTENTS]
    double high[EXTENTS]


def pieces_and_gaps(
    const double[:, ::1] nodes, const int64_t[:, ::1] edges, const int64_t[::1] people,
    double widest, double vertical,
):
    """Return a number for each node's piece; the pairs of nodes in different pieces with a gap
    under `widest` between them; and those gaps.

    A row of `nodes` is a `Patch`. Nodes touch only if they have the same number in `people`. A gap
    in height counts by the share `vertical`.
    """
    cdef const Patch* patches = <const Patch*>&nodes[0, 0]
    cdef Py_ssize_t i, a, b, found = 0, count = nodes.shape[0]
    cdef int64_t[::1] parents = np.arange(count, dtype=np.int64)
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        if (
            parents[a] != parents[b] and people[a] == people[b]
            and not gap(&patches[a], &patches[b], vertical)
        ):
            unite(&parents[0], a, b)
    for a in range(count):
        parents[a] = root(&parents[0], a)

    cdef vector[Pair] near = near_pairs(nodes, parents)
    cdef int64_t[:, ::1] pairs = np.empty((near.size(), 2), np.int64)
    cdef double[::1] gaps = np.empty(near.size())
    for i in range(<Py_ssize_t>near.size()):
        a, b = near[i].a, near[i].b
        near[i].gap = gap(&patches[a], &patches[b], vertical)
        if (near[i].gap == 0) & (people[a] == people[b]):
            unite(&parents[0], a, b)
    number_parts(&parents[0], count)
    for i in range(<Py_ssize_t>near.size()):
        pairs[found, 0], pairs[found, 1], gaps[found] = near[i].a, near[i].b, near[i].gap
        found += (near[i].gap < widest) & (parents[near[i].a] != parents[near[i].b])
    return parents.base, pairs.base[:found], gaps.base[:found]


cdef inline double gap(const Patch* a, const Patch* b, double vertical) noexcept:
    """How far apart two patches are, or 0 if they touch."""
    cdef double x = positive(max(a.low.x - b.high.x, b.low.x - a.high.x))
    cdef double y = positive(max(a.low.y - b.high.y, b.low.y - a.high.y))
    cdef double z = vertical * positive(
        max(a.low.z - b.high.z, b.low.z - a.high.z) - min(a.ring_gap, b.ring_gap)
    )
    cdef double distance = sqrt(x * x + y * y + z * z)
    return distance * (distance > min(a.touching, b.touching))


cdef inline double positive(double value) noexcept:
    return (value + abs(value)) / 2


cdef vector[Pair] near_pairs(const double[:, ::1] nodes, const int64_t[::1] parts) except *:
    """The pairs of different parts that are within both their reaches.

    The nodes are put in strips of y, and sorted by x within each. A node then meets those just
    after it in its own strip, and those beside it in the next.
    """
    x, y, reaches = nodes.base[:, 0], nodes.base[:, 1], nodes.base[:, -1]
    cdef double widest = reaches.max(), pitch = np.ptp(x) + 3 * widest
    unsorted = np.floor(y / widest) * pitch + x
    cdef const int64_t[::1] order = np.argsort(unsorted)
    cdef const double[::1] keys = np.append(unsorted.take(order), INFINITY)
    cdef Py_ssize_t k, a, found, own_end = 0, next_start = 0, next_end = 0, count = order.shape[0]
    cdef vector[Place] places = vector[Place](count)
    cdef vector[int] met = vector[int](count + 1)
    cdef vector[Pair] pairs
    cdef const Patch* patch
    for a in range(count):
        patch = <const Patch*>&nodes[order[a], 0]
        places[a] = Place(patch.position, patch.reach * patch.reach, parts[order[a]])
    for a in range(count):
        while keys[own_end] <= keys[a] + widest:
            own_end += 1
        while keys[next_start] < keys[a] + pitch - widest:
            next_start += 1
        while keys[next_end] <= keys[a] + pitch + widest:
            next_end += 1
        found = meet(places.data(), a, a + 1, own_end, met.data())
        found += meet(places.data(), a, next_start, next_end, &met[found])
        for k in range(found):
            pairs.push_back(Pair(order[a], order[met[k]], 0))
    return pairs


cdef inline Py_ssize_t meet(
    const Place* places, Py_ssize_t row, Py_ssize_t start, Py_ssize_t end, int* met
) noexcept:
    cdef Place own = places[row]
    cdef Py_ssize_t i, count = 0
    for i in range(start, end):
        met[count] = i
        count += (places[i].part != own.part) & (
            squared_distance(&places[i].position, &own.position)
            < min(places[i].squared_reach, own.squared_reach)
        )
    return count


def facing_ends(const double[:, ::1] lefts, const double[:, ::1] rights, double widest, double across):
    """Return the pairs of rows of a left and a right end, within `widest` as seen from above, whose
    gap lies across the rays by more than this share; and those gaps. `rights` are sorted by x."""
    cdef const int64_t[::1] starts = np.searchsorted(rights.base[:, 0], lefts.base[:, 0] - widest)
    cdef vector[Pair] found
    cdef const Point* left
    cdef Point way
    cdef Py_ssize_t a, b
    for a in range(lefts.shape[0]):
        left, b = at(lefts, a), starts[a]
        while b < rights.shape[0] and rights[b, 0] < left.x + widest:
            way = minus(at(rights, b), left)
            if way.x * way.x + way.y * way.y < widest * widest:
                if left.x * way.y - left.y * way.x > across * sqrt(dot(left, left) * dot(&way, &way)):
                    found.push_back(Pair(a, b, sqrt(way.x * way.x + way.y * way.y)))
            b += 1
    cdef int64_t[:, ::1] pairs = np.empty((found.size(), 2), np.int64)
    cdef double[::1] gaps = np.empty(found.size())
    for a in range(pairs.shape[0]):
        pairs[a, 0], pairs[a, 1], gaps[a] = found[a].a, found[a].b, found[a].gap
    return pairs.base, gaps.base


def peaks(const double[:, ::1] tops, const int64_t[::1] rows, double inner, double outer, double drop):
    """Return the `rows` that are local maxima of height. `tops` must be sorted by x.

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
            while (
                highest and 0 <= other < tops.shape[0] and abs(tops[other, 0] - tops[row, 0]) < outer
            ):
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
    cdef const int64_t[::1] order = np.argsort(points.base[:, 0])
    cdef const int64_t[:, ::1] windows = np.searchsorted(
        points.base[order, 0], heads.base[:, :1] + (-radius, radius)
    )
    cdef vector[int] under
    cdef Py_ssize_t head, i, k
    cdef Moments moments
    cdef Point level, normal
    cdef double[3] spreads
    cdef double lowest
    for head in range(heads.shape[0]):
        under.clear()
        moments, lowest = Moments(0, 0, 0, 0, 0, 0, 0, 0, 0, 0), INFINITY
        for k in range(windows[head, 0], windows[head, 1]):
            i = order[k]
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
        """`sizes` has a row each for person, car and bus: most length and width, least height."""
        self.sizes, self.canopy = sizes, canopy
        self.parents = np.arange(np.max(pieces) + 1)
        cdef Cluster node
        cdef Cluster* cluster
        cdef double x, y
        cdef Py_ssize_t i, k
        for k in range(EXTENTS):
            node.low[k], node.high[k] = INFINITY, -INFINITY
        self.extents.assign(self.parents.shape[0], node)
        for i in range(points.shape[0]):
            x, y, cluster = points[i, 0], points[i, 1], &self.extents[pieces[i]]
            for k in range(YAWS):
                node.low[k] = COSINES[k] * x + SINES[k] * y
            node.low[UP], node.low[OVER_GROUND] = points[i, 2], heights[i]
            for k in range(EXTENTS):
                cluster.low[k], cluster.high[k] = (
                    min(cluster.low[k], node.low[k]), max(cluster.high[k], node.low[k])
                )

    def join(self, const int64_t[:, ::1] pairs, const double[::1] gaps, double narrow):
        """Join each pair of pieces in turn, if the sizes allow. Their gaps are in plain view."""
        cdef Py_ssize_t i, first, second
        cdef Cluster both
        cdef Cluster* a
        cdef Cluster* b
        cdef bint one
        for i in range(pairs.shape[0]):
            first, second = root(&self.parents[0], pairs[i, 0]), root(&self.parents[0], pairs[i, 1])
            a, b = &self.extents[first], &self.extents[second]
            if first == second:
                continue
            both = union_of(a, b)
            if self.is_a(PERSON, a) and self.is_a(PERSON, b) and gaps[i] > 0:
                one = self.is_tall(a) and self.is_tall(b) and gaps[i] < narrow
            elif self.is_a(PERSON, a) or self.is_a(PERSON, b):
                one = (
                    self.fits(PERSON, &both)
                    or (self.is_tall(a) and self.is_tall(b) and gaps[i] < narrow)
                )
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
        """Join each pair of pieces whose gap is hidden, if together they fit in a car."""
        cdef Py_ssize_t i, first, second
        cdef Cluster both
        for i in range(pairs.shape[0]):
            first, second = root(&self.parents[0], pairs[i, 0]), root(&self.parents[0], pairs[i, 1])
            both = union_of(&self.extents[first], &self.extents[second])
            if self.fits(CAR, &both) and not self.is_tall(&both):
                self.parents[first], self.extents[second] = second, both

    def clusters(self):
        """A number for each piece."""
        cdef Py_ssize_t i
        for i in range(self.parents.shape[0]):
            self.parents[i] = root(&self.parents[0], i)
        return np.array(self.parents)

    cdef bint is_tall(self, const Cluster* cluster) noexcept:
        return cluster.high[OVER_GROUND] > self.canopy

    cdef bint is_a(self, int kind, const Cluster* cluster) noexcept:
        """Whether a cluster has this kind's size, and not a smaller kind's. Posts are people."""
        if span(cluster, UP) < self.sizes[kind, 2] or (kind == CAR and self.is_tall(cluster)):
            return False
        return self.fits(kind, cluster) and (kind == PERSON or not self.fits(kind - 1, cluster))

    cdef bint fits(self, int kind, const Cluster* cluster) noexcept:
        cdef int k
        for k in range(YAWS):
            if (
                span(cluster, k) < self.sizes[kind, 0]
                and span(cluster, (k + YAWS // 2) % YAWS) < self.sizes[kind, 1]
            ):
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
