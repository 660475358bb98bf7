"""Each sample's two nearest nodes, found from the nodes' side.

The samples are sorted by their tiles in the range image, and within a tile by range. A node then
offers itself to those in the tiles around its own, so there is no index over the nodes to keep up,
and a new node costs only its own neighbourhood. A sample that no node reaches has the winner -1.
"""

cimport cython
import numpy as np

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, minus

cdef extern from 'offering.h' nogil:
    enum: BLOCK
    ctypedef struct Block:
        float[BLOCK] x, y, z, first, second, winner, runner_up
    ctypedef struct Boxes:
        float[3][BLOCK] low, high
    ctypedef struct Offer:
        float node, limit
        float[3] position
        const int* groups
        const int* end
    void make_offer(const Offer& offer, const Boxes* boxes, Block* blocks, int* list)

cdef float UNREACHED = 1e30

cdef enum:
    TILE_SHIFT = 2  # a tile is 4×4 bins

cdef union Bits:
    float value
    unsigned int bits


@cython.final
cdef class Matcher:
    cdef vector[Block] blocks  # the sorted samples, relative to the sensor
    cdef vector[Boxes] boxes  # to skip the blocks that are nearer or farther than a node
    cdef vector[int] starts, places  # in sorted order: each tile's start, each sample's place
    cdef vector[int] groups, reached  # room for lists of `boxes`, and of `blocks`
    cdef const int[:, ::1] bins
    cdef Point origin
    cdef int rows, columns, tiles_a_row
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
        self.bins, self.rows, self.columns, self.bin_angle = bins, rows, columns, bin_angle
        self.origin, self.tiles_a_row = Point(origin[0], origin[1], origin[2]), columns >> TILE_SHIFT
        self.sort(ranges)
        self.fill(points)
        self.groups.resize(self.boxes.size())
        self.reached.resize(BLOCK * self.boxes.size() + 1)

    cdef void sort(self, const double[::1] ranges) noexcept:
        """Two counting sorts: by the range, in steps of 3%, and then by the tile."""
        cdef int i, row, count = ranges.shape[0]
        cdef vector[int] tiles = vector[int](count), by_range = tiles, firsts = vector[int](257)
        cdef vector[uint8_t] steps = vector[uint8_t](count)
        cdef Bits distance
        self.starts.assign((self.rows >> TILE_SHIFT) * self.tiles_a_row + 2, 0)
        self.places.resize(count)
        for i in range(count):
            distance.value = ranges[i]
            steps[i] = distance.bits >> 18
            tiles[i] = (
                (self.bins[i, 0] >> TILE_SHIFT) * self.tiles_a_row + (self.bins[i, 1] >> TILE_SHIFT)
            )
            firsts[steps[i] + 1] += 1
            self.starts[tiles[i] + 2] += 1
        for i in range(256):
            firsts[i + 1] += firsts[i]
        for i in range(2, <int>self.starts.size()):
            self.starts[i] += self.starts[i - 1]
        for i in range(count):
            by_range[firsts[steps[i]]] = i
            firsts[steps[i]] += 1
        for row in by_range:
            self.places[row] = self.starts[tiles[row] + 1]
            self.starts[tiles[row] + 1] += 1

    cdef void fill(self, const double[:, ::1] points) noexcept:
        cdef size_t i, k, lane, count = points.shape[0]
        cdef const float* values
        cdef Block* block
        cdef float low, high
        cdef Point p
        self.blocks.resize((count + BLOCK - 1) // BLOCK)
        self.boxes.resize((self.blocks.size() + BLOCK - 1) // BLOCK)
        for i in range(count):
            block, lane = &self.blocks[<size_t>self.places[i] // BLOCK], <size_t>self.places[i] % BLOCK
            p = minus(at(points, i), &self.origin)
            block.x[lane], block.y[lane], block.z[lane] = p.x, p.y, p.z
        for i in range(BLOCK * self.boxes.size()):
            for k in range(3):
                low, high = UNREACHED, -UNREACHED
                if i < self.blocks.size():
                    block = &self.blocks[i]
                    values = &block.x[0] if k == 0 else &block.y[0] if k == 1 else &block.z[0]
                    for lane in range(BLOCK):
                        low, high = min(low, values[lane]), max(high, values[lane])
                self.boxes[i // BLOCK].low[k][i % BLOCK] = low
                self.boxes[i // BLOCK].high[k][i % BLOCK] = high

    def match(self, const double[:, ::1] positions, const int[:, ::1] bins, const double[::1] reaches):
        """Discard the earlier matches, and match the samples with these nodes."""
        cdef Py_ssize_t i, k
        cdef float unreached = UNREACHED
        with nogil:
            for i in range(<Py_ssize_t>self.blocks.size()):
                for k in range(BLOCK):
                    self.blocks[i].first[k] = self.blocks[i].second[k] = unreached
                    self.blocks[i].winner[k] = self.blocks[i].runner_up[k] = 0
            for i in range(positions.shape[0]):
                self.offer(i, minus(at(positions, i), &self.origin), &bins[i, 0], reaches[i])

    def cover(self, const int64_t[::1] rows, const double[::1] radii, double reach, int first_node):
        """Put a node on each of these samples that has none within its radius.

        A new node reaches `reach` radii. Return the indices in `rows` of the samples that got one.
        """
        cdef int64_t[::1] chosen = np.empty(rows.shape[0], np.int64)
        cdef Py_ssize_t i, count = 0
        cdef size_t place, lane
        cdef Block* block
        with nogil:
            for i in range(rows.shape[0]):
                place = self.places[rows[i]]
                block, lane = &self.blocks[place // BLOCK], place % BLOCK
                if block.first[lane] > radii[i] ** 2:
                    self.offer(
                        first_node + count,
                        Point(block.x[lane], block.y[lane], block.z[lane]),
                        &self.bins[rows[i], 0],
                        reach * radii[i],
                    )
                    chosen[count] = i
                    count += 1
        return chosen.base[:count]

    def results(self):
        """Each sample's winner and runner-up, and its distance from the winner.

        With no second node in reach, the runner-up is the winner.
        """
        cdef int[:, ::1] pairs = np.empty((self.places.size(), 2), np.intc)
        cdef double[::1] distances = np.empty(self.places.size())
        cdef const Block* block
        cdef size_t row, place, lane
        cdef int winner, runner_up
        for row in range(self.places.size()):
            place = self.places[row]
            block, lane = &self.blocks[place // BLOCK], place % BLOCK
            winner, runner_up = <int>block.winner[lane], <int>block.runner_up[lane]
            pairs[row, 0], pairs[row, 1] = winner - 1, runner_up + winner * (runner_up == 0) - 1
            distances[row] = sqrtf(block.first[lane])
        return pairs.base, distances.base

    cdef void offer(self, int node, Point position, const int* bin, double reach) noexcept nogil:
        cdef double sine = reach / max(sqrt(dot(&position, &position)), 1e-9)
        cdef int rows = <int>((1.1 * sine if sine < 0.7 else 2) / self.bin_angle + 0.5)
        # Columns narrow toward the poles.
        cdef double pole = (abs(bin[0] - self.rows // 2) + rows) * self.bin_angle
        cdef double wide = 1.1 * sine / sqrt(max(1 - pole * pole, 1e-6)) / self.bin_angle + 0.5
        cdef int columns = <int>min(wide, self.columns // 2), left = (bin[1] - columns) >> TILE_SHIFT
        cdef int count = min(((bin[1] + columns) >> TILE_SHIFT) - left + 1, self.tiles_a_row)
        left += self.tiles_a_row * (left < 0)
        cdef int row, wrapped = max(left + count - self.tiles_a_row, 0), done = 0
        cdef int* end = self.groups.data()
        cdef const int* starts
        for row in range(
            max(bin[0] - rows, 0) >> TILE_SHIFT, (min(bin[0] + rows, self.rows - 1) >> TILE_SHIFT) + 1
        ):
            starts = &self.starts[row * self.tiles_a_row]
            if wrapped:
                end = list_groups(starts[0], starts[wrapped], &done, end)
            end = list_groups(starts[left], starts[left + count - wrapped], &done, end)
        cdef Offer offer
        offer.node, offer.limit, offer.groups, offer.end = (
            node + 1, reach * reach, self.groups.data(), end
        )
        offer.position[:] = [position.x, position.y, position.z]
        make_offer(offer, self.boxes.data(), self.blocks.data(), self.reached.data())


cdef inline int* list_groups(size_t start, size_t end, int* done, int* groups) noexcept nogil:
    """Append the rows of the `Boxes` of samples `start` to `end`, skipping rows under `done`."""
    cdef int group, last = (end + BLOCK * BLOCK - 1) // (BLOCK * BLOCK) * (start < end)
    for group in range(max(<int>(start // (BLOCK * BLOCK)), done[0]), last):
        groups[0] = group
        groups += 1
    done[0] = max(done[0], last)
    return groups
