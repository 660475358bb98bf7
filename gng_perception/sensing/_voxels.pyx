"""The one pass over all of a frame's points."""

cimport cython
import numpy as np

from libc.math cimport ldexp, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from gng_perception._vectors cimport Point

cdef extern from *:
    void prefetch '__builtin_prefetch'(const void*) nogil

cdef enum:
    BATCH = 128
    SHELLS = 2048  # one for each exponent of a squared range, so each is √2 wider than the last

cdef struct Voxel:
    uint64_t key
    double x, y, z
    int count


@cython.final
cdef class VoxelGrid:
    """Thins clouds to the centroids of voxels that grow with the range. It reuses its memory."""

    cdef vector[Voxel] voxels
    cdef vector[int] table  # open addressing: rows of `voxels`, or -1
    cdef int shift
    cdef Point origin
    cdef Voxel batch[BATCH]
    cdef double per_metre[SHELLS]

    def thin(self, points, const double[::1] origin, double angle):
        """Return centroids, relative to the origin, and their point counts.

        A voxel spans about `angle` as seen from the origin. Points with no return are left out.
        """
        cdef const float[:, :] singles = points if points.dtype == np.float32 else None
        cdef const double[:, :] doubles = points if singles is None else None
        cdef Py_ssize_t i, start = 0, end, total = len(points)
        cdef Voxel* voxel
        self.origin = Point(origin[0], origin[1], origin[2])
        for i in range(1023 - 20, 1023 + 54):
            self.per_metre[i] = 1 / (angle * sqrt(ldexp(sqrt(2), i - 1023)))
        i = self.voxels.size()
        self.voxels.clear()
        self.make_room(i)
        with nogil:
            # All of a batch's keys come first, or each new voxel would wait for its own.
            while start < total:
                end, voxel = min(start + BATCH, total), self.batch
                if singles is None:
                    for i in range(start, end):
                        voxel += self.locate(doubles[i, 0], doubles[i, 1], doubles[i, 2], voxel)
                else:
                    for i in range(start, end):
                        voxel += self.locate(singles[i, 0], singles[i, 1], singles[i, 2], voxel)
                self.merge_batch(voxel - self.batch)
                start = end
        return self.centroids()

    def rows_of(self, points):
        """For each point, the row of its voxel in what `thin` last returned, or -1."""
        cdef const float[:, :] singles = points if points.dtype == np.float32 else None
        cdef const double[:, :] doubles = points if singles is None else None
        cdef int[::1] rows = np.full(len(points), -1, np.intc)
        cdef Py_ssize_t i, start = 0, end
        cdef Voxel* voxel
        with nogil:
            while start < rows.shape[0]:
                end = min(start + BATCH, rows.shape[0])
                for i in range(start, end):
                    voxel = &self.batch[i - start]
                    if singles is None:
                        voxel.count = self.locate(doubles[i, 0], doubles[i, 1], doubles[i, 2], voxel)
                    else:
                        voxel.count = self.locate(singles[i, 0], singles[i, 1], singles[i, 2], voxel)
                for i in range(start, end):
                    if self.batch[i - start].count:
                        rows[i] = self.slot_of(self.batch[i - start].key)[0]
                start = end
        return rows.base

    cdef inline bint locate(self, double x, double y, double z, Voxel* voxel) noexcept nogil:
        """Make a voxel of one point, unless that is NaN, inf or zero, which mean "no return"."""
        if x == 0 and y == 0 and z == 0:
            return False
        x, y, z = x - self.origin.x, y - self.origin.y, z - self.origin.z
        cdef double squared_range = x * x + y * y + z * z
        if not 1e-6 < squared_range < 1e16:
            return False
        cdef uint64_t shell
        memcpy(&shell, &squared_range, 8)
        shell >>= 52
        cdef double scale = self.per_metre[shell]
        # Two voxels share a key once in 2^64 pairs. The offset makes truncation round down.
        cdef uint64_t key = (
            <int64_t>(x * scale + 1e6) * 0x9E3779B97F4A7C15ULL
            + <int64_t>(y * scale + 1e6) * 0xC2B2AE3D27D4EB4FULL
            + <int64_t>(z * scale + 1e6) * 0x165667B19E3779F9ULL
            + shell * 0xD6E8FEB86659FD93ULL
        )
        prefetch(&self.table[key >> self.shift])
        voxel[0] = Voxel(key, x, y, z, 1)
        return True

    cdef void merge_batch(self, int count) noexcept nogil:
        cdef int i
        cdef int* slot
        cdef Voxel* voxel
        for i in range(count):
            slot = self.slot_of(self.batch[i].key)
            if slot[0] < 0:
                slot[0] = self.voxels.size()
                self.voxels.push_back(self.batch[i])
            else:
                voxel = &self.voxels[slot[0]]
                voxel.x += self.batch[i].x
                voxel.y += self.batch[i].y
                voxel.z += self.batch[i].z
                voxel.count += 1
        if 3 * self.voxels.size() > self.table.size():
            self.make_room(self.voxels.size())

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
