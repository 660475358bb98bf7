"""Each sample's two nearest nodes, found from the nodes' side.

The samples are sorted by their bins in the range image. A node then offers itself to those in the
bins around its own, so there is no index over the nodes to keep up, and a new node costs only its
own neighbourhood. A sample that no node reaches has the winner -1.
"""

cimport cython
import numpy as np

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, minus

cdef extern from 'offering.h' nogil:
    ctypedef struct Quad:
        float x[4]
        float y[4]
        float z[4]
        float first[4]
        float second[4]
        float winner[4]
        float runner_up[4]
    void offer_to(Quad* quad, const Quad* end, float node, float x, float y, float z, float limit)

cdef float UNREACHED = 1e30

cdef enum:
    SPAN_QUADS = 4

cdef struct Span:  # of ranges
    float nearest, farthest

cdef struct Offer:
    float node, x, y, z, squared_reach, nearest, farthest
    unsigned int done  # the quads before this one have had it


@cython.final
cdef class Matcher:
    cdef vector[Quad] quads  # the samples by bin, relative to the sensor
    cdef vector[Span] spans  # of each SPAN_QUADS of them: most are before a node, or behind it
    cdef vector[int] starts, places  # among those: of each bin, and of each of the scan's rows
    cdef const int[:, ::1] bins
    cdef Point origin
    cdef int rows, columns
    cdef double bin_angle

    def __cinit__(
        self,
        const double[:, ::1] points,
        const double[::1] ranges,
        const int[:, ::1] bins,
        const double[::1] origin,
        int rows,
        int columns,
        double bin_angle,
    ):
        """`bins` has each sample's row and column. Rows are even in the sine of the elevation."""
        cdef int i, place, count = points.shape[0]
        cdef Point p
        cdef Quad* quad
        cdef Span* span
        cdef Span empty = Span(UNREACHED, 0)
        self.bins, self.rows, self.columns, self.bin_angle = bins, rows, columns, bin_angle
        self.origin = Point(origin[0], origin[1], origin[2])
        self.starts.assign(rows * columns + 2, 0)
        self.quads.resize((count + 3) // 4)
        self.spans.assign(self.quads.size() // SPAN_QUADS + 1, empty)
        self.places.resize(count)
        for i in range(count):
            self.starts[bins[i, 0] * columns + bins[i, 1] + 2] += 1
        for i in range(rows * columns):
            self.starts[i + 2] += self.starts[i + 1]
        for i in range(count):
            place = self.places[i] = self.starts[bins[i, 0] * columns + bins[i, 1] + 1]
            self.starts[bins[i, 0] * columns + bins[i, 1] + 1] += 1
            p = minus(at(points, i), &self.origin)
            quad = &self.quads[place // 4]
            quad.x[place % 4], quad.y[place % 4], quad.z[place % 4] = p.x, p.y, p.z
            span = &self.spans[place // (4 * SPAN_QUADS)]
            span[0] = Span(min(span.nearest, <float>ranges[i]), max(span.farthest, <float>ranges[i]))

    def match(
        self, const double[:, ::1] positions, const int[:, ::1] bins, const double[::1] reaches
    ):
        """Start afresh with these nodes."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(4 * <Py_ssize_t>self.quads.size()):
                self.quads[i // 4].first[i % 4] = self.quads[i // 4].second[i % 4] = UNREACHED
                self.quads[i // 4].winner[i % 4] = self.quads[i // 4].runner_up[i % 4] = 0
            for i in range(positions.shape[0]):
                self.offer(i, minus(at(positions, i), &self.origin), &bins[i, 0], reaches[i])

    def cover(
        self, const int64_t[::1] rows, const double[::1] radii, double reach, int first_node
    ):
        """Put a node on each of these samples that has none within its radius.

        It reaches `reach` times that far. Return the places of those samples in `rows`.
        """
        cdef vector[int64_t] chosen
        cdef Py_ssize_t i
        cdef Quad* quad
        cdef int lane
        with nogil:
            for i in range(rows.shape[0]):
                quad, lane = &self.quads[self.places[rows[i]] // 4], self.places[rows[i]] % 4
                if quad.first[lane] > radii[i] ** 2:
                    self.offer(
                        first_node + chosen.size(),
                        Point(quad.x[lane], quad.y[lane], quad.z[lane]),
                        &self.bins[rows[i], 0],
                        reach * radii[i],
                    )
                    chosen.push_back(i)
        return np.array(chosen, np.int64)

    def results(self):
        """Each sample's winner and runner-up, and its distance from the winner.

        With no second node in reach, the runner-up is the winner.
        """
        cdef int[:, ::1] pairs = np.empty((self.places.size(), 2), np.intc)
        cdef double[::1] distances = np.empty(self.places.size())
        cdef Quad* quad
        cdef int row, lane, winner, runner_up
        for row in range(pairs.shape[0]):
            quad, lane = &self.quads[self.places[row] // 4], self.places[row] % 4
            winner, runner_up = <int>quad.winner[lane], <int>quad.runner_up[lane]
            pairs[row, 0], pairs[row, 1] = winner - 1, (runner_up if runner_up else winner) - 1
            distances[row] = sqrtf(quad.first[lane])
        return pairs.base, distances.base

    cdef void offer(self, int node, Point position, const int* bin, double reach) noexcept nogil:
        cdef double distance = sqrt(dot(&position, &position)), sine = reach / max(distance, 1e-9)
        cdef Offer offer = Offer(
            node + 1, position.x, position.y, position.z, reach**2, distance - reach, distance + reach, 0
        )
        cdef int rows = <int>((1.1 * sine if sine < 0.7 else 2) / self.bin_angle + 0.5)
        # Columns narrow toward the poles.
        cdef double pole = (abs(bin[0] - self.rows // 2) + rows) * self.bin_angle
        cdef double wide = 1.1 * sine / sqrt(max(1 - pole * pole, 1e-6)) / self.bin_angle + 0.5
        cdef int row, count = 2 * <int>min(wide, self.columns) + 1
        count = min(count, self.columns)
        cdef int left = (bin[1] - count // 2 + self.columns) % self.columns
        cdef int wrapped = max(left + count - self.columns, 0)
        cdef const int* starts
        for row in range(max(bin[0] - rows, 0), min(bin[0] + rows + 1, self.rows)):
            starts = &self.starts[row * self.columns]
            if wrapped:
                self.offer_between(&offer, starts[0], starts[wrapped])
            self.offer_between(&offer, starts[left], starts[left + count - wrapped])

    cdef inline void offer_between(self, Offer* o, int start, int end) noexcept nogil:
        cdef Quad* quads = self.quads.data()
        cdef unsigned int stop, first = max(<unsigned int>start // 4, o.done)
        cdef unsigned int last = <unsigned int>(end + 3) // 4 if start < end else 0
        cdef Span span
        while first < last:
            span = self.spans[first // SPAN_QUADS]
            stop = min(first - first % SPAN_QUADS + SPAN_QUADS, last)
            if (span.nearest < o.farthest) & (span.farthest > o.nearest):
                offer_to(quads + first, quads + stop, o.node, o.x, o.y, o.z, o.squared_reach)
            first = o.done = stop
