"""The one pass over all of a frame's points."""

cimport cython
import numpy as np

from libc.math cimport sqrtf
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point

cdef extern from *:
    void prefetch '__builtin_prefetch'(const void*) nogil

cdef enum:
    BATCH = 256
    # A shell is an exponent of a squared range, so each is √2 wider than the last. These span
    # ranges from a millimetre to 10^8 metres.
    FIRST_SHELL = 127 - 20
    SHELLS = 73
    WHITE = 3 * 255

ctypedef fused Value:
    uint8_t
    uint32_t

cdef union Bits:
    float value
    uint32_t bits

cdef struct Voxel:
    uint64_t key
    double x, y, z, count

cdef struct Colour:
    float red, green, blue
    uint64_t darkest  # of its points: how far the sum of the three is under WHITE, and then the row

cdef struct Batch:  # in columns, so that the compiler works on four points at a time
    float x[BATCH]
    float y[BATCH]
    float z[BATCH]
    uint32_t low[BATCH]  # the halves of each point's key
    uint32_t high[BATCH]
    int count  # of the points with a return, and then their rows and keys
    int rows[BATCH]
    uint64_t keys[BATCH]


@cython.final
cdef class VoxelGrid:
    """Thins clouds to the centroids of voxels that grow with the range. It reuses its memory."""

    cdef vector[Voxel] voxels
    cdef vector[Colour] colours  # the sums, of each voxel
    cdef vector[int] table  # open addressing: rows of `voxels`, or -1
    cdef vector[int] homes  # for each point of the last cloud, its row of `voxels`, or -1
    cdef int shift
    cdef Point origin
    cdef float per_radian

    def thin(self, points, const double[::1] origin, double angle, const uint8_t[:, :] colours=None):
        """Return centroids, relative to the origin; their point counts; and `colour_means`.

        A voxel spans about `angle` as seen from the origin. Points with no return are left out.
        """
        cdef const float[:, :] singles = points if points.dtype == np.float32 else None
        cdef const double[:, :] doubles = points if singles is None else None
        cdef Py_ssize_t start = 0, total = len(points), before = self.voxels.size()
        cdef Batch batch
        self.origin, self.per_radian = Point(origin[0], origin[1], origin[2]), 2**-0.25 / angle
        self.voxels.clear()
        self.colours.clear()
        self.homes.assign(total, -1)
        self.make_room(before)
        with nogil:
            while start < total:
                self.locate(singles, doubles, start, min(total - start, BATCH), &batch)
                self.merge(&batch, &self.homes[start])
                if colours is not None:
                    self.add_colours(colours, start, &batch)
                start += BATCH
        return *self.centroids(), None if colours is None else self.colour_means(singles, doubles)

    def of_last_points(self, const Value[::1] values):
        """For each point of the last cloud, its voxel's value; or the last value, for no voxel."""
        cdef Value[::1] spread = np.empty(self.homes.size(), values.base.dtype)
        cdef const int* homes = self.homes.data()
        cdef Py_ssize_t i, count = values.shape[0]
        if count != <Py_ssize_t>self.voxels.size() + 1:
            raise ValueError('there must be a value for each voxel, and one more')
        for i in range(spread.shape[0]):
            spread[i] = values[homes[i] + (count & -(homes[i] < 0))]
        return spread.base

    def rows_of(self, points):
        """For each point, the row of its voxel in what `thin` last returned, or -1."""
        cdef const float[:, :] singles = points if points.dtype == np.float32 else None
        cdef const double[:, :] doubles = points if singles is None else None
        cdef int[::1] rows = np.full(len(points), -1, np.intc)
        cdef Py_ssize_t i, start = 0
        cdef Batch batch
        with nogil:
            while start < rows.shape[0]:
                self.locate(singles, doubles, start, min(rows.shape[0] - start, BATCH), &batch)
                for i in range(batch.count):
                    rows[start + batch.rows[i]] = self.slot_of(batch.keys[i])[0]
                start += BATCH
        return rows.base

    cdef void locate(
        self,
        const float[:, :] singles,
        const double[:, :] doubles,
        Py_ssize_t start,
        int count,
        Batch* batch,
    ) noexcept nogil:
        """Find the keys of some points. NaN, inf and zero mean "no return", and get none."""
        cdef Point origin = self.origin
        cdef float x0 = -origin.x, y0 = -origin.y, z0 = -origin.z, per_radian = self.per_radian
        cdef float x, y, z, scale, offset = 1024  # which makes truncation round down
        cdef int i, found = 0
        cdef uint32_t shell, returned
        cdef uint64_t key
        cdef Bits squared
        if singles is None:
            for i in range(count):
                batch.x[i] = doubles[start + i, 0] - origin.x
                batch.y[i] = doubles[start + i, 1] - origin.y
                batch.z[i] = doubles[start + i, 2] - origin.z
        else:
            for i in range(count):
                batch.x[i] = singles[start + i, 0] + x0
                batch.y[i] = singles[start + i, 1] + y0
                batch.z[i] = singles[start + i, 2] + z0
        for i in range(count):
            x, y, z = batch.x[i], batch.y[i], batch.z[i]
            squared.value = x * x + y * y + z * z
            shell = squared.bits >> 23
            returned = (<uint32_t>(shell - FIRST_SHELL) < SHELLS) & ((x != x0) | (y != y0) | (z != z0))
            squared.bits = shell << 23
            scale = per_radian / sqrtf(squared.value)
            batch.low[i] = <int>(x * scale + offset) | <uint32_t><int>(y * scale + offset) << 16
            batch.high[i] = (<int>(z * scale + offset) | shell << 16) & -returned
        # The slots are fetched ahead, or each new voxel would wait for its own.
        for i in range(count):
            key = (<uint64_t>batch.high[i] << 32 | batch.low[i]) * 0x9E3779B97F4A7C15ULL
            prefetch(&self.table[key >> self.shift])
            batch.rows[found], batch.keys[found] = i, key
            found += batch.high[i] != 0
        batch.count = found

    cdef void merge(self, const Batch* batch, int* homes) noexcept nogil:
        cdef int i, row
        cdef int* slot
        cdef Voxel* voxel
        for i in range(batch.count):
            row, slot = batch.rows[i], self.slot_of(batch.keys[i])
            if slot[0] < 0:
                slot[0] = self.voxels.size()
                self.voxels.push_back(
                    Voxel(batch.keys[i], batch.x[row], batch.y[row], batch.z[row], 1)
                )
            else:
                voxel = &self.voxels[slot[0]]
                voxel.x += batch.x[row]
                voxel.y += batch.y[row]
                voxel.z += batch.z[row]
                voxel.count += 1
            homes[row] = slot[0]
        if 3 * self.voxels.size() > self.table.size():
            self.make_room(self.voxels.size())

    cdef void add_colours(
        self, const uint8_t[:, :] colours, Py_ssize_t start, const Batch* batch
    ) noexcept nogil:
        cdef Py_ssize_t i, row
        cdef int red, green, blue
        cdef Colour* colour
        self.colours.resize(self.voxels.size())
        for i in range(batch.count):
            row = start + batch.rows[i]
            colour = &self.colours[self.homes[row]]
            red, green, blue = colours[row, 0], colours[row, 1], colours[row, 2]
            colour.red += red
            colour.green += green
            colour.blue += blue
            colour.darkest = max(colour.darkest, <uint64_t>(WHITE - red - green - blue) << 32 | row)

    cdef inline int* slot_of(self, uint64_t key) noexcept nogil:
        cdef size_t slot = key >> self.shift
        while self.table[slot] >= 0 and self.voxels[self.table[slot]].key != key:
            slot = (slot + 1) & (self.table.size() - 1)
        return &self.table[slot]

    cdef void make_room(self, size_t voxels) noexcept nogil:
        cdef size_t row, size = 1024
        self.shift = 54
        while size < 5 * voxels:
            size *= 2
            self.shift -= 1
        self.table.assign(size, -1)
        for row in range(self.voxels.size()):
            self.slot_of(self.voxels[row].key)[0] = row

    cdef centroids(self):
        cdef Py_ssize_t row, count = self.voxels.size()
        cdef double[:, ::1] centres = np.empty((count, 3))
        cdef double[::1] counts = np.empty(count)
        cdef Voxel* voxel
        cdef double share
        for row in range(count):
            voxel = &self.voxels[row]
            share = 1.0 / voxel.count
            centres[row, 0] = voxel.x * share
            centres[row, 1] = voxel.y * share
            centres[row, 2] = voxel.z * share
            counts[row] = voxel.count
        return centres.base, counts.base

    cdef colour_means(self, const float[:, :] singles, const double[:, :] doubles):
        """Each voxel's mean colour; its darkest point's offset from the centroid and brightness."""
        cdef uint8_t[:, ::1] means = np.empty((self.voxels.size(), 3), np.uint8)
        cdef float[:, ::1] darkest = np.empty((self.voxels.size(), 4), np.float32)
        cdef Py_ssize_t row, point, k
        cdef double share, value
        for row in range(means.shape[0]):
            share, point = 1.0 / self.voxels[row].count, <uint32_t>self.colours[row].darkest
            darkest[row, 3] = WHITE - <int>(self.colours[row].darkest >> 32)
            for k in range(3):
                means[row, k] = <int>((&self.colours[row].red)[k] * share + 0.5)
                value = doubles[point, k] if singles is None else singles[point, k]
                darkest[row, k] = value - (&self.origin.x)[k] - (&self.voxels[row].x)[k] * share
        return means.base, darkest.base
