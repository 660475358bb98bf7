"""The translation between two views of one object, by robust ICP."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, minus, moved, squared_distance

cdef enum:
    STEPS = 8
    MOST_POINTS = 64  # of a view; a power of two

POINTS = MOST_POINTS

cdef struct Cloud:  # in columns, so that the compiler works on four points at a time
    float[MOST_POINTS] x, y, z
    int count

cdef union Bits:
    float value
    int bits


def find(
    const double[:, ::1] before,
    const double[:, ::1] after,
    const double[::1] up,
    const double[::1] expected,
):
    """Return the shift that takes `before` onto `after`, the usual distance that is left, and by
    how much `after` is longer along the shift.

    It starts from the shift of the centroids, from its level part, and from `expected` unless NaN.
    """
    cdef Point first = centroid(before), second = centroid(after), best
    cdef Point[3] guesses
    cdef double usual, least = INFINITY, rise
    cdef int k
    best = guesses[0] = minus(&second, &first)
    rise = dot(&best, <const Point*>&up[0])
    guesses[1] = Point(best.x - rise * up[0], best.y - rise * up[1], best.z - rise * up[2])
    guesses[2] = Point(expected[0], expected[1], expected[2])
    for k in range(3):
        # A guess near the best fit so far would end there too.
        if k == 0 or squared_distance(&guesses[k], &best) > least * least:
            usual = refine(before, after, &guesses[k])
            if usual < least:
                least, best = usual, guesses[k]
    return np.array([best.x, best.y, best.z]), least, extent(after, best) - extent(before, best)


cdef double refine(const double[:, ::1] before, const double[:, ::1] after, Point* shift) noexcept:
    """Refine `shift` by ICP, and return the typical distance that is left. Much longer pairs count
    less: they are parts that only one view shows."""
    cdef Point step, offset
    cdef vector[Point] offsets
    cdef double usual = 0, weight, total
    for _ in range(STEPS):
        pair(before, after, shift[0], offsets)
        usual, total, step = 0, 0, Point(0, 0, 0)
        for offset in offsets:
            usual += sqrt(sqrt(dot(&offset, &offset)))
        usual = (usual / offsets.size()) ** 2 + 1e-9
        for offset in offsets:
            weight = 9 * usual * usual / (9 * usual * usual + dot(&offset, &offset))
            weight *= weight
            total += weight
            step = Point(
                step.x + weight * offset.x, step.y + weight * offset.y, step.z + weight * offset.z
            )
        shift[0] = Point(shift.x + step.x / total, shift.y + step.y / total, shift.z + step.z / total)
        if dot(&step, &step) < (0.04 * usual * total) ** 2:
            break
    return usual


cdef Point centroid(const double[:, ::1] points) noexcept:
    cdef Point total = Point(0, 0, 0)
    cdef Py_ssize_t i, count = points.shape[0]
    for i in range(count):
        total = Point(total.x + points[i, 0], total.y + points[i, 1], total.z + points[i, 2])
    return Point(total.x / count, total.y / count, total.z / count)


cdef double extent(const double[:, ::1] points, Point along) noexcept:
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(points.shape[0]):
        low, high = min(low, dot(at(points, i), &along)), max(high, dot(at(points, i), &along))
    return (high - low) / (sqrt(dot(&along, &along)) + 1e-30)


cdef void pair(
    const double[:, ::1] before, const double[:, ::1] after, Point shift, vector[Point]& offsets
) noexcept nogil:
    """Fill `offsets` from the shifted `before` to `after`, for nearest neighbours both ways."""
    cdef Point start = moved(at(before, 0), 1, &shift), offset
    cdef Cloud first = cloud_of(before, at(before, 0)), second = cloud_of(after, &start)
    cdef int[MOST_POINTS] rows
    cdef Py_ssize_t i
    offsets.clear()
    find_nearest(&first, &second, rows)
    for i in range(first.count):
        offset = minus(at(after, rows[i]), at(before, i))
        offsets.push_back(minus(&offset, &shift))
    find_nearest(&second, &first, rows)
    for i in range(second.count):
        offset = minus(at(after, i), at(before, rows[i]))
        offsets.push_back(minus(&offset, &shift))


cdef Cloud cloud_of(const double[:, ::1] points, const Point* origin) noexcept nogil:
    cdef Cloud cloud
    cdef int i
    cloud.count = min(points.shape[0], MOST_POINTS)
    for i in range(cloud.count):
        cloud.x[i], cloud.y[i], cloud.z[i] = (
            points[i, 0] - origin.x, points[i, 1] - origin.y, points[i, 2] - origin.z
        )
    return cloud


cdef void find_nearest(const Cloud* queries, const Cloud* others, int* rows) noexcept nogil:
    """Find each query's nearest row. The row is kept in the low bits of the squared distance, so
    that one minimum finds both."""
    cdef float[MOST_POINTS] least
    cdef Bits squared
    cdef float x, y, z
    cdef int i, row
    for i in range(MOST_POINTS):
        least[i] = 1e30
    for row in range(others.count):
        for i in range(queries.count):
            x, y = queries.x[i] - others.x[row], queries.y[i] - others.y[row]
            z = queries.z[i] - others.z[row]
            squared.value = x * x + y * y + z * z + <float>1e-20
            squared.bits = squared.bits & ~(MOST_POINTS - 1) | row
            least[i] = min(least[i], squared.value)
    for i in range(queries.count):
        squared.value = least[i]
        rows[i] = squared.bits & (MOST_POINTS - 1)
