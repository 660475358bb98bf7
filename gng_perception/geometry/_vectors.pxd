# What the compiled loops share: 3-D vectors, and the moments of a set of points.

from libc.math cimport sqrt


cdef struct Point:
    double x, y, z

cdef struct Moments:
    double weight, x, y, z, xx, xy, xz, yy, yz, zz


cdef inline const Point* at(const double[:, ::1] rows, Py_ssize_t row) noexcept nogil:
    return <const Point*>&rows[row, 0]


cdef inline void put(double[:, ::1] rows, Py_ssize_t row, Point point) noexcept nogil:
    (<Point*>&rows[row, 0])[0] = point


cdef inline double dot(const Point* a, const Point* b) noexcept nogil:
    return a.x * b.x + a.y * b.y + a.z * b.z


cdef inline double squared_distance(const Point* a, const Point* b) noexcept nogil:
    cdef double x = a.x - b.x, y = a.y - b.y, z = a.z - b.z
    return x * x + y * y + z * z


cdef inline Point minus(const Point* a, const Point* b) noexcept nogil:
    return Point(a.x - b.x, a.y - b.y, a.z - b.z)


cdef inline Point moved(const Point* point, double share, const Point* way) noexcept nogil:
    return Point(point.x + share * way.x, point.y + share * way.y, point.z + share * way.z)


cdef inline Point unit(Point a) noexcept nogil:
    """A zero vector stays zero."""
    cdef double size = max(sqrt(dot(&a, &a)), 1e-300)
    return Point(a.x / size, a.y / size, a.z / size)


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline Point cross(Point a, Point b) noexcept nogil:
    return Point(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


cdef inline void add(
    Moments* total, const Moments* m, const Point* about, const Point* to
) noexcept nogil:
    """Add moments taken about one point to those taken about another."""
    cdef double x = about.x - to.x, y = about.y - to.y, z = about.z - to.z
    cdef double sx = m.x + m.weight * x, sy = m.y + m.weight * y, sz = m.z + m.weight * z
    total.weight += m.weight
    total.x += sx
    total.y += sy
    total.z += sz
    total.xx += m.xx + x * (sx + m.x)
    total.yy += m.yy + y * (sy + m.y)
    total.zz += m.zz + z * (sz + m.z)
    total.xy += m.xy + x * sy + y * m.x
    total.xz += m.xz + x * sz + z * m.x
    total.yz += m.yz + y * sz + z * m.y


cdef inline double cosine_of_third(double cosine) noexcept nogil:
    """cos(acos(cosine) / 3), in less time. The root u of one plus that solves 2u³ - 3u = s."""
    cdef double s = sqrt(1 + cosine), u = 1.224745 + s * (0.166101 + s * (-0.030205 + s * 0.005370))
    u = (4 * u * u * u + s) / (6 * u * u - 3)  # two of Newton's steps
    u = (4 * u * u * u + s) / (6 * u * u - 3)
    return u * u - 1


cdef inline void decompose(const Moments* m, Point* normal, double* spreads) noexcept nogil:
    """The covariance's eigenvalues in closed form (Smith, 1961), and the least's eigenvector."""
    cdef double w = 1 / m.weight, x = m.x * w, y = m.y * w, z = m.z * w
    cdef double xy = m.xy * w - x * y, xz = m.xz * w - x * z, yz = m.yz * w - y * z
    cdef Point a = Point(m.xx * w - x * x, xy, xz)
    cdef Point b = Point(xy, m.yy * w - y * y, yz)
    cdef Point c = Point(xz, yz, m.zz * w - z * z)
    cdef double mean = (a.x + b.y + c.z) / 3
    a.x, b.y, c.z = a.x - mean, b.y - mean, c.z - mean
    cdef double scale = sqrt((dot(&a, &a) + dot(&b, &b) + dot(&c, &c)) / 6)
    if not scale > 1e-30:
        return
    cdef Point best = cross(b, c), other
    cdef double cosine = cosine_of_third(clip(dot(&a, &best) / (2 * scale * scale * scale), -1, 1))
    cdef double most = 2 * scale * cosine
    cdef double least = -scale * (cosine + sqrt(3 * max(1 - cosine * cosine, 0)))  # 120° further on
    spreads[0] = sqrt(max(mean + least, 0))
    spreads[1] = sqrt(max(mean - least - most, 0))
    spreads[2] = sqrt(max(mean + most, 0))

    a.x, b.y, c.z = a.x - least, b.y - least, c.z - least
    best, other = cross(a, b), cross(a, c)
    best = other if dot(&other, &other) > dot(&best, &best) else best
    other = cross(b, c)
    best = other if dot(&other, &other) > dot(&best, &best) else best
    scale = sqrt(dot(&best, &best))
    if scale > 0:
        normal[0] = Point(best.x / scale, best.y / scale, best.z / scale)


cdef inline void add_point(
    Moments* total, const Point* point, const Point* to, double weight
) noexcept nogil:
    cdef double x = point.x - to.x, y = point.y - to.y, z = point.z - to.z
    cdef double sx = weight * x, sy = weight * y, sz = weight * z
    total.weight += weight
    total.x += sx
    total.y += sy
    total.z += sz
    total.xx += x * sx
    total.xy += x * sy
    total.xz += x * sz
    total.yy += y * sy
    total.yz += y * sz
    total.zz += z * sz


cdef inline Point mean_of(const Moments* m) noexcept nogil:
    return Point(m.x / m.weight, m.y / m.weight, m.z / m.weight)
