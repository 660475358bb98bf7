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
    ctypedef struct Offer:
        float node
        float position[3]
        float limit
    int* list_reached(const Offer& offer, const float* boxes, int stride, int first, int last, int* list)
    void offer_to(Offer offer, Quad* quad, int count)

cdef float UNREACHED = 1e30

cdef enum:
    BLOCK = 8  # samples with one bounding box. Most blocks in a node's bins are before it or behind it


@cython.final
cdef class Matcher:
    cdef vector[Quad] quads  # the samples by bin, relative to the sensor
    cdef vector[float] boxes  # see `list_reached`
    cdef vector[int] reached  # room for a list of blocks
    cdef vector[int] starts, places  # among those: of each bin, and of each of the scan's rows
    cdef vector[int] filled_rows, rows_before  # the rows that have samples; how many precede each row
    cdef const int[:, ::1] bins
    cdef Point origin
    cdef int rows, columns, stride
    cdef double bin_angle

    def __cinit__(
        self,
        const double[:, ::1] points,
        const int[:, ::1] bins,
        const double[::1] origin,
        int rows,
        int columns,
        double bin_angle,
    ):
        """`bins` has each sample's row and column. Rows are even in the sine of the elevation."""
        cdef int i, k, place, count = points.shape[0], blocks = (count + BLOCK - 1) // BLOCK
        cdef float* coordinates
        cdef Point p
        self.bins, self.rows, self.columns, self.bin_angle = bins, rows, columns, bin_angle
        self.origin, self.stride = Point(origin[0], origin[1], origin[2]), blocks + 4
        self.starts.assign(rows * columns + 2, 0)
        self.quads.resize(blocks * BLOCK // 4)
        self.boxes.assign(3 * self.stride, UNREACHED)
        self.boxes.resize(6 * self.stride, -UNREACHED)
        self.reached.resize(self.stride)
        self.places.resize(count)
        cdef int* starts = self.starts.data()
        cdef float* boxes = self.boxes.data()
        for i in range(count):
            starts[bins[i, 0] * columns + bins[i, 1] + 2] += 1
        for i in range(rows * columns):
            starts[i + 2] += starts[i + 1]
        for i in range(count):
            place = self.places[i] = starts[bins[i, 0] * columns + bins[i, 1] + 1]
            starts[bins[i, 0] * columns + bins[i, 1] + 1] += 1
            p, coordinates = minus(at(points, i), &self.origin), &self.quads[place >> 2].x[place & 3]
            coordinates[0], coordinates[4], coordinates[8] = p.x, p.y, p.z
            for k in range(3):
                widen(&boxes[k * self.stride + place // BLOCK], 3 * self.stride, coordinates[4 * k])
        for i in range(rows + 1):
            self.rows_before.push_back(self.filled_rows.size())
            if i < rows and starts[i * columns] < starts[(i + 1) * columns]:
                self.filled_rows.push_back(i)

    def match(
        self, const double[:, ::1] positions, const int[:, ::1] bins, const double[::1] reaches
    ):
        """Start afresh with these nodes."""
        cdef Py_ssize_t i, k
        with nogil:
            for i in range(<Py_ssize_t>self.quads.size()):
                for k in range(4):
                    self.quads[i].first[k] = self.quads[i].second[k] = UNREACHED
                    self.quads[i].winner[k] = self.quads[i].runner_up[k] = 0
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
            quad, lane = &self.quads[self.places[row] >> 2], self.places[row] & 3
            winner, runner_up = <int>quad.winner[lane], <int>quad.runner_up[lane]
            pairs[row, 0], pairs[row, 1] = winner - 1, (runner_up if runner_up else winner) - 1
            distances[row] = sqrtf(quad.first[lane])
        return pairs.base, distances.base

    cdef void offer(self, int node, Point position, const int* bin, double reach) noexcept nogil:
        cdef double distance = sqrt(dot(&position, &position)), sine = reach / max(distance, 1e-9)
        cdef Offer offer
        offer.node, offer.limit = node + 1, reach * reach
        offer.position[:] = [position.x, position.y, position.z]
        cdef int rows = <int>((1.1 * sine if sine < 0.7 else 2) / self.bin_angle + 0.5)
        # Columns narrow toward the poles.
        cdef double pole = (abs(bin[0] - self.rows // 2) + rows) * self.bin_angle
        cdef double wide = 1.1 * sine / sqrt(max(1 - pole * pole, 1e-6)) / self.bin_angle + 0.5
        cdef int i, count = 2 * <int>min(wide, self.columns) + 1
        count = min(count, self.columns)
        cdef int left = (bin[1] - count // 2 + self.columns) % self.columns
        cdef int wrapped = max(left + count - self.columns, 0)
        cdef int* end = self.reached.data()
        cdef int* block = end
        cdef const int* starts
        cdef int done = 0  # the blocks before this one have been tried
        for i in range(self.rows_before[max(bin[0] - rows, 0)], self.rows_before[min(bin[0] + rows + 1, self.rows)]):
            starts = &self.starts[self.filled_rows[i] * self.columns]
            if wrapped:
                end = self.list_between(&offer, starts[0], starts[wrapped], &done, end)
            end = self.list_between(&offer, starts[left], starts[left + count - wrapped], &done, end)
        while block < end:
            offer_to(offer, &self.quads[block[0] * (BLOCK // 4)], BLOCK // 4)
            block += 1

    cdef inline int* list_between(self, const Offer* offer, int start, int end, int* done, int* list) noexcept nogil:
        """List the reached blocks that hold the samples from `start` to before `end`."""
        cdef int first = max(<int>(<unsigned int>start // BLOCK), done[0])
        cdef int last = <unsigned int>(end + BLOCK - 1) // BLOCK * (start < end)
        done[0] = max(done[0], last)
        return list_reached(offer[0], self.boxes.data(), self.stride, first, last, list)


cdef inline void widen(float* low, int to_high, float value) noexcept nogil:
    low[0], low[to_high] = min(low[0], value), max(low[to_high], value)
