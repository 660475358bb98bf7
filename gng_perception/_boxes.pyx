"""Boxes around groups of points. Groups are numbered from 1, and group 0 is left out."""

import numpy as np

from libc.math cimport INFINITY, M_PI, cos, floor, isfinite, sin
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from gng_perception._vectors cimport Point, at, dot

cdef enum:
    YAWS = 30  # in a quarter turn
    SCORING_POINTS = 64

# Another yaw replaces the preferred one if its cost is below the first share, or below the second
# and its area below the third. Nearer to 1, a round thing's box spins with the noise; lower, a
# turning box is followed in larger steps.
cdef double FAR_BETTER = 0.45, BETTER = 0.8, SMALLER = 0.88


def bounds(const double[:, ::1] points, const int64_t[::1] groups, int count):
    """Each group's low and high corner."""
    cdef double[:, :, ::1] corners = np.full((count, 2, 3), INFINITY) * [[1], [-1]]
    cdef Py_ssize_t i, k, group
    for i in range(points.shape[0]):
        group = groups[i] - 1
        for k in range(3 if group >= 0 else 0):
            corners[group, 0, k] = min(corners[group, 0, k], points[i, k])
            corners[group, 1, k] = max(corners[group, 1, k], points[i, k])
    return corners.base


def one_a_cube(const double[:, ::1] points, const int64_t[::1] groups, const double[::1] sides):
    """The rows of the first points in each group's cubes. Cubes 32 apart count as one."""
    cdef int64_t[::1] rows = np.empty(points.shape[0], np.int64)
    cdef vector[int] taken_by = vector[int](1 << 15)
    cdef Py_ssize_t i, k, cube, count = 0
    for i in range(points.shape[0]):
        cube = 0
        for k in range(3):
            cube = cube << 5 | <int64_t>floor(points[i, k] / sides[groups[i] - 1]) & 31
        rows[count] = i
        count += taken_by[cube] != groups[i]
        taken_by[cube] = groups[i]
    return rows.base[:count]


def fit(
    const double[:, ::1] points,
    const int64_t[::1] groups,
    const double[:, ::1] axes,
    const double[::1] preferred_yaws,
):
    """Each group's yaw about the last row of `axes`, and its corners in the frame of that yaw."""
    cdef Py_ssize_t i, group, count = preferred_yaws.shape[0]
    cdef double[:, :, ::1] corners = np.zeros((count, 2, 3))
    cdef double[::1] yaws = np.zeros(count)
    cdef vector[vector[Point]] members = vector[vector[Point]](count)
    cdef const Point* point
    for i in range(points.shape[0]):
        group, point = groups[i] - 1, at(points, i)
        if group >= 0:
            members[group].push_back(
                Point(dot(point, at(axes, 0)), dot(point, at(axes, 1)), dot(point, at(axes, 2)))
            )
    for group in range(count):
        if members[group].size():
            yaws[group] = best_yaw(members[group], preferred_yaws[group])
            enclose(members[group], 1, yaws[group], <Point*>&corners[group, 0, 0])
    return yaws.base, corners.base


cdef double best_yaw(const vector[Point]& points, double preferred) noexcept nogil:
    """The yaw at which the points lie closest to the box's sides, with x along the longer side.

    The least area would as readily put a box that shows only two sides on its diagonal.
    """
    cdef Point box[2]
    cdef double start = preferred if isfinite(preferred) else 0
    cdef double before = distance_to_sides(points, start)
    cdef double yaw, cost, margin, best = start, least = before
    cdef int step
    for step in range(-YAWS // 2, YAWS // 2):
        yaw = start + step * M_PI / 2 / YAWS
        cost = distance_to_sides(points, yaw)
        if cost < least:
            least, best = cost, yaw
    if isfinite(preferred) and least > FAR_BETTER * before:
        if least > BETTER * before or area(points, best) > SMALLER * area(points, start):
            best = start
    enclose(points, 1, best, box)
    margin = 0.8 if isfinite(preferred) else 1
    return best + M_PI / 2 * (box[1].x - box[0].x < margin * (box[1].y - box[0].y))


cdef double area(const vector[Point]& points, double yaw) noexcept nogil:
    cdef Point box[2]
    enclose(points, 1, yaw, box)
    return (box[1].x - box[0].x) * (box[1].y - box[0].y)


cdef double distance_to_sides(const vector[Point]& points, double yaw) noexcept nogil:
    cdef Point box[2]
    cdef size_t i = 0, stride = 1 + points.size() // SCORING_POINTS
    cdef double c = cos(yaw), s = sin(yaw), x, y, total = 0
    enclose(points, stride, yaw, box)
    while i < points.size():
        x, y = c * points[i].x + s * points[i].y, c * points[i].y - s * points[i].x
        total += min(x - box[0].x, box[1].x - x, y - box[0].y, box[1].y - y)
        i += stride
    return total


cdef void enclose(
    const vector[Point]& points, size_t stride, double yaw, Point* box
) noexcept nogil:
    cdef Point p, low = Point(INFINITY, INFINITY, INFINITY)
    cdef Point high = Point(-INFINITY, -INFINITY, -INFINITY)
    cdef double c = cos(yaw), s = sin(yaw)
    cdef size_t i = 0
    while i < points.size():
        p = Point(c * points[i].x + s * points[i].y, c * points[i].y - s * points[i].x, points[i].z)
        low = Point(min(low.x, p.x), min(low.y, p.y), min(low.z, p.z))
        high = Point(max(high.x, p.x), max(high.y, p.y), max(high.z, p.z))
        i += stride
    box[0], box[1] = low, high
