"""Points drawn into images and grids."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

import numpy as np


def depth_buffer(const double[:, ::1] rays, double pixel, int half, int spread):
    depths = np.full((2 * half, 2 * half), np.inf)
    winners = np.full((2 * half, 2 * half), -1, np.int32)
    cdef double[:, ::1] image = depths
    cdef int32_t[:, ::1] indices = winners
    cdef int ray, row, column, top, left
    cdef double u, v, depth, scale = 1 / pixel, middle = half + (spread + 1) / 2.0
    with nogil:
        for ray in range(rays.shape[1]):
            u, v, depth = rays[0, ray] * scale + middle, rays[1, ray] * scale + middle, rays[2, ray]
            if 0 < u < 2 * half + spread and 0 < v < 2 * half + spread:
                top, left = <int>u - spread, <int>v - spread
                for row in range(max(top, 0), min(top + spread, 2 * half)):
                    for column in range(max(left, 0), min(left + spread, 2 * half)):
                        if depth < image[row, column]:
                            image[row, column], indices[row, column] = depth, ray
    return depths, winners


def signed_distances(const double[:, ::1] depths):
    cdef Py_ssize_t side = depths.shape[0], row, column, i, j, step
    result = np.full((side, side), side, np.float32)
    cdef float[:, ::1] image = result
    cdef float least
    cdef bint inside
    cdef int turn
    with nogil:
        # A chamfer transform: one pass down and one up, on both sides of the outline at once.
        for turn in range(2):
            step = -1 if turn else 1
            for i in range(1, side - 1):
                row = side - 1 - i if turn else i
                for j in range(1, side - 1):
                    column = side - 1 - j if turn else j
                    inside = depths[row, column] < INFINITY
                    least = image[row, column]
                    least = min(least, 1 + reached(image, depths, row, column - step, inside))
                    least = min(least, 1 + reached(image, depths, row - step, column, inside))
                    least = min(least, 1.4 + reached(image, depths, row - step, column - 1, inside))
                    least = min(least, 1.4 + reached(image, depths, row - step, column + 1, inside))
                    image[row, column] = least
        for row in range(side):
            for column in range(side):
                if depths[row, column] < INFINITY:
                    image[row, column] = -image[row, column]
    return result


cdef inline float reached(
    float[:, ::1] image, const double[:, ::1] depths, Py_ssize_t row, Py_ssize_t column, bint inside
) noexcept nogil:
    return image[row, column] if (depths[row, column] < INFINITY) == inside else -0.5


def splat(const double[:, :, ::1] clouds, int side):
    result = np.zeros((clouds.shape[0], side, side, side), np.float32)
    cdef float[:, :, :, ::1] grids = result
    cdef Py_ssize_t cloud, point
    cdef int x, y, z, i, j
    cdef double u, v, w, weight, middle = (side - 1) / 2.0
    with nogil:
        for cloud in range(clouds.shape[0]):
            for point in range(clouds.shape[2]):
                u = clouds[cloud, 0, point] + middle
                v = clouds[cloud, 1, point] + middle
                w = clouds[cloud, 2, point] + middle
                if 0 <= u < side - 1 and 0 <= v < side - 1 and 0 <= w < side - 1:
                    x, y, z = <int>u, <int>v, <int>w
                    u, v, w = u - x, v - y, w - z
                    for i in range(2):
                        for j in range(2):
                            weight = (u if i else 1 - u) * (v if j else 1 - v)
                            grids[cloud, x + i, y + j, z] += weight * (1 - w)
                            grids[cloud, x + i, y + j, z + 1] += weight * w
    return result
