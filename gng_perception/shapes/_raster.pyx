"""Points drawn into images and grids."""

from libc.math cimport INFINITY, copysignf
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

import numpy as np

from gng_perception.geometry._vectors cimport Point, at, dot


cdef inline Point ray_to(
    const double[:, :] points, Py_ssize_t i, const double[:, ::1] pose
) noexcept nogil:
    cdef Point point = Point(points[i, 0], points[i, 1], points[i, 2])
    cdef double x = dot(&point, at(pose, 0)) + pose[0, 3], y = dot(&point, at(pose, 1)) + pose[1, 3]
    cdef double z = dot(&point, at(pose, 2)) + pose[2, 3], scale = 1 / max(z, 1e-6)
    return Point(x * scale, y * scale, z)


cdef inline int pixel_of(double u, double v, double scale, int side) noexcept nogil:
    cdef double row = u * scale + side / 2.0, column = v * scale + side / 2.0
    # In this form, NaN falls on the border too.
    row, column = row if row > 0 else 0, column if column > 0 else 0
    return <int>min(row, side - 1) * side + <int>min(column, side - 1)


def projected(const double[:, :] points, const double[:, ::1] pose):
    cdef double[:, ::1] rays = np.empty((3, points.shape[0]))
    cdef Py_ssize_t i
    cdef Point ray
    for i in range(points.shape[0]):
        ray = ray_to(points, i, pose)
        rays[0, i], rays[1, i], rays[2, i] = ray.x, ray.y, ray.z
    return rays.base


def pixels(const double[:, :] rays, double pixel, int side):
    cdef int64_t[::1] places = np.empty(rays.shape[1], np.int64)
    cdef Py_ssize_t i
    for i in range(rays.shape[1]):
        places[i] = pixel_of(rays[0, i], rays[1, i], 1 / pixel, side)
    return places.base


def in_front(
    const double[:, :] points,
    const double[:, ::1] pose,
    const double[:, ::1] depths,
    double pixel,
    double margin,
):
    cdef uint8_t[::1] mask = np.empty(points.shape[0], bool)
    cdef Py_ssize_t i
    cdef double depth
    cdef Point ray
    for i in range(points.shape[0]):
        ray = ray_to(points, i, pose)
        depth = (&depths[0, 0])[pixel_of(ray.x, ray.y, 1 / pixel, depths.shape[0])]
        mask[i] = (depth > ray.z + margin) & (depth < INFINITY)
    return mask.base


def depth_buffer(const double[:, ::1] rays, double pixel, int half, int spread):
    cdef double[:, ::1] depths = np.full((2 * half, 2 * half), np.inf)
    cdef int32_t[:, ::1] indices = np.full((2 * half, 2 * half), -1, np.int32)
    cdef int ray, row, column, top, left, nearer, last = 2 * half - 1
    cdef double u, v, depth, scale = 1 / pixel, middle = half + (spread + 1) / 2.0
    for ray in range(rays.shape[1]):
        u, v, depth = rays[0, ray] * scale + middle, rays[1, ray] * scale + middle, rays[2, ray]
        if 0 < u < 2 * half + spread and 0 < v < 2 * half + spread:
            top, left = <int>u - spread, <int>v - spread
            for row in range(max(top, 1), min(top + spread, last)):
                for column in range(max(left, 1), min(left + spread, last)):
                    nearer = depth < depths[row, column]  # too random for a branch
                    indices[row, column] += nearer * (ray - indices[row, column])
                    depths[row, column] = min(depths[row, column], depth)
    return depths.base, indices.base


def dilated(const double[:, ::1] depths):
    cdef Py_ssize_t side = depths.shape[0], i, j
    cdef double[:, ::1] result = np.full((side, side), np.inf)
    cdef vector[double] most = vector[double](side)
    for i in range(2, side - 2):
        for j in range(side):
            most[j] = max(
                depths[i - 2, j], depths[i - 1, j], depths[i, j], depths[i + 1, j], depths[i + 2, j]
            )
        for j in range(2, side - 2):
            result[i, j] = max(most[j - 2], most[j - 1], most[j], most[j + 1], most[j + 2])
    return result.base


def signed_distances(const double[:, ::1] depths):
    """A chamfer transform, one pass down and one up, on both sides of the outline at once."""
    cdef Py_ssize_t side = depths.shape[0], i
    cdef float[::1] image = np.empty(side * side, np.float32)
    for i in range(side * side):
        image[i] = -side if (&depths[0, 0])[i] < INFINITY else side
    for i in range(1, side - 1):
        sweep(&image[i * side], &image[(i - 1) * side], side, 1)
    for i in range(side - 2, 0, -1):
        sweep(&image[i * side], &image[(i + 1) * side], side, -1)
    return image.base.reshape(side, side)


cdef inline void sweep(float* row, const float* before, int side, int step) noexcept nogil:
    """Shorten a row's distances by way of the row before, and then along the row."""
    cdef int j
    cdef float sign, least, straight = 1, diagonal = 1.4
    for j in range(1, side - 1):
        sign = copysignf(1, row[j])
        least = min(sign * row[j], straight + reached(sign * before[j]))
        least = min(least, diagonal + reached(min(sign * before[j - 1], sign * before[j + 1])))
        row[j] = sign * least
    j = 1 if step > 0 else side - 2
    while 0 < j < side - 1:
        sign = copysignf(1, row[j])
        row[j] = sign * min(sign * row[j], straight + reached(sign * row[j - step]))
        j += step


cdef inline float reached(float distance) noexcept nogil:
    """A neighbour's distance. It is negative across the outline, which is half a pixel nearer."""
    return max(distance, <float>-0.5)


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
