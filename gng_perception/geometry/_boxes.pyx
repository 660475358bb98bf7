"""Boxes around groups of points. Groups are numbered from 1, and group 0 is left out."""

import numpy as np

from libc.math cimport INFINITY, M_PI, cos, isfinite, sin
from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, minus

cdef enum:
    YAWS = 30  # in a quarter turn
    SCORING_POINTS = 64

cdef double STEP = M_PI / 2 / YAWS
cdef float[YAWS] COSINES = np.cos(STEP * (np.arange(YAWS) - YAWS // 2))
cdef float[YAWS] SINES = np.sin(STEP * (np.arange(YAWS) - YAWS // 2))

# The best yaw replaces the preferred one if its cost ratio is under FAR_BETTER, or is under BETTER
# with an area ratio under SMALLER. Nearer to 1, a round object's box spins with the noise; lower, a
# turning box is followed in larger steps.
cdef double FAR_BETTER = 0.45, BETTER = 0.8, SMALLER = 0.88
# An adjacent yaw needs only this area ratio, or a box would stay one step askew.
cdef double SMALLER_BY_A_STEP = 0.96


def bounds(const double[:, ::1] points, const int64_t[::1] groups, int count):
    """Each group's low and high corner."""
    cdef double[:, :, ::1] corners = np.empty((count + 1, 2, 3))
    cdef Point* box = <Point*>&corners[0, 0, 0]
    cdef Py_ssize_t i
    for i in range(count + 1):
        box[2 * i], box[2 * i + 1] = (
            Point(INFINITY, INFINITY, INFINITY), Point(-INFINITY, -INFINITY, -INFINITY)
        )
    for i in range(points.shape[0]):
        widen(<Point*>&corners[groups[i], 0, 0], at(points, i)[0])
    return corners.base[1:]


cdef inline void widen(Point* box, Point p) noexcept nogil:
    box[0] = Point(min(box[0].x, p.x), min(box[0].y, p.y), min(box[0].z, p.z))
    box[1] = Point(max(box[1].x, p.x), max(box[1].y, p.y), max(box[1].z, p.z))


def rows_by_id(const uint32_t[::1] labels, const uint32_t[::1] ids):
    """A counting sort of the rows whose labels are among the rising `ids`."""
    cdef vector[int] groups = vector[int](labels.shape[0])
    cdef Py_ssize_t i, group, step, count = ids.shape[0]
    cdef int64_t[::1] ends = np.zeros(count + 2, np.int64)
    for i in range(labels.shape[0]):
        group, step = 0, count if labels[i] else 0
        while step > 1:  # a binary search with no branch
            group += step // 2 * (ids[group + step // 2] <= labels[i])
            step -= step // 2
        groups[i] = group + 1 if step and ids[group] == labels[i] else 0
        ends[groups[i] + 1] += groups[i] > 0
    ends = np.cumsum(ends)
    cdef int64_t[::1] rows = np.empty(ends[count + 1], np.int64)
    for i in range(labels.shape[0]):
        if groups[i]:
            rows[ends[groups[i]]] = i
            ends[groups[i]] += 1
    return rows.base, ends.base[1:-1]


def one_a_cube(const double[:, ::1] points, const int64_t[::1] groups, const double[::1] sides):
    """Return the row of each voxel's first point, and each point's index among those rows.

    Each group has its own voxel size. Voxels that are 32 apart count as one.
    """
    cdef int64_t[::1] rows = np.empty(points.shape[0], np.int64), cubes = rows.copy()
    cdef vector[int] places = vector[int](1 << 15, -1)
    cdef Py_ssize_t i, k, cube, count = 0
    cdef double scale
    for i in range(points.shape[0]):
        cube, scale = 0, 1 / sides[groups[i] - 1]
        for k in range(3):  # the offset makes truncation round down
            cube = cube << 5 | <int64_t>(points[i, k] * scale + 2.0**40) & 31
        if places[cube] < 0 or groups[rows[places[cube]]] != groups[i]:
            rows[count], places[cube] = i, count
            count += 1
        cubes[i] = places[cube]
    return np.asarray(rows[:count]), np.asarray(cubes)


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
    cdef const int64_t[::1] sizes = np.bincount(groups, minlength=count + 1)
    cdef const Point* point
    for group in range(count):
        members[group].reserve(sizes[group + 1])
    for i in range(points.shape[0]):
        group, point = groups[i] - 1, at(points, i)
        if group >= 0:
            members[group].push_back(
                Point(dot(point, at(axes, 0)), dot(point, at(axes, 1)), dot(point, at(axes, 2)))
            )
    for group in range(count):
        if members[group].size():
            yaws[group] = best_yaw(members[group], preferred_yaws[group])
            enclose(members[group], yaws[group], <Point*>&corners[group, 0, 0])
    return yaws.base, corners.base


cdef double best_yaw(const vector[Point]& points, double preferred) noexcept nogil:
    """The yaw at which the points lie closest to the box's sides, with x along the longer side.

    The least area would as readily put a box that shows only two sides on its diagonal.
    """
    cdef Point box[2]
    cdef float costs[YAWS]
    cdef double margin, shrinkage, start = preferred if isfinite(preferred) else 0
    cdef int step, least = YAWS // 2
    distances_to_sides(points, start, costs)
    for step in range(YAWS):
        least = step if costs[step] < costs[least] else least
    cdef double best = start + (least - YAWS // 2) * STEP, before = costs[YAWS // 2]
    if isfinite(preferred) and costs[least] > FAR_BETTER * before:
        shrinkage = area(points, best) / area(points, start)
        if abs(least - YAWS // 2) == 1:
            best = best if shrinkage < SMALLER_BY_A_STEP else start
        elif not (costs[least] < BETTER * before and shrinkage < SMALLER):
            best = start
    enclose(points, best, box)
    margin = 0.8 if isfinite(preferred) else 1
    return best + M_PI / 2 * (box[1].x - box[0].x < margin * (box[1].y - box[0].y))


cdef double area(const vector[Point]& points, double yaw) noexcept nogil:
    cdef Point box[2]
    enclose(points, yaw, box)
    return (box[1].x - box[0].x) * (box[1].y - box[0].y)


cdef void distances_to_sides(const vector[Point]& points, double start, float* costs) noexcept nogil:
    """Sum the distances to the nearest side for each yaw about `start`, four yaws at a time."""
    cdef float[YAWS] low_x, low_y, high_x, high_y
    cdef float[SCORING_POINTS][YAWS] xs, ys
    cdef int i, k, stride = 1 + points.size() // SCORING_POINTS
    cdef int count = (points.size() - 1) // stride + 1
    cdef double c = cos(start), s = sin(start)
    cdef float x, y
    cdef Point p
    for k in range(YAWS):
        low_x[k] = low_y[k] = high_x[k] = high_y[k] = costs[k] = 0
    for i in range(count):
        p = minus(&points[i * stride], &points[0])
        x, y = c * p.x + s * p.y, c * p.y - s * p.x
        for k in range(YAWS):
            xs[i][k], ys[i][k] = COSINES[k] * x + SINES[k] * y, COSINES[k] * y - SINES[k] * x
            low_x[k], high_x[k] = min(low_x[k], xs[i][k]), max(high_x[k], xs[i][k])
            low_y[k], high_y[k] = min(low_y[k], ys[i][k]), max(high_y[k], ys[i][k])
    for i in range(count):
        for k in range(YAWS):
            x, y = xs[i][k], ys[i][k]
            costs[k] += min(x - low_x[k], high_x[k] - x, y - low_y[k], high_y[k] - y)


cdef void enclose(const vector[Point]& points, double yaw, Point* box) noexcept nogil:
    cdef Point[2] found = [
        Point(INFINITY, INFINITY, INFINITY), Point(-INFINITY, -INFINITY, -INFINITY)
    ]
    cdef double c = cos(yaw), s = sin(yaw)
    cdef Point p
    cdef size_t i
    for i in range(points.size()):
        p = points[i]
        widen(found, Point(c * p.x + s * p.y, c * p.y - s * p.x, p.z))
    box[0], box[1] = found[0], found[1]
