cimport cython
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, dot
from gng_perception.sensing._noise cimport Curve

cdef struct Sight:  # of one node
    Point to_sensor
    double distance, noise
    double resolution  # the size of the smallest detail that the scan shows there
    bint resolved  # the scan is about as fine as the node's best scan, or the node is new
    bint adaptable  # the scan may move, split and drop it

cdef struct Spacing:  # each pair is for nodes off the large planes, and on them
    double[2] least_angles, least_lengths, cover_angles, cover_ranges
    double least_noises


@cython.final
cdef class NodeSight:
    cdef readonly object positions, ranges, adaptable, seen_by_others
    cdef vector[Sight] nodes
    cdef Spacing spacing
    cdef Curve noise
    cdef double gap_angle


cdef inline double cosine(const Sight* sight, const Point* normal) noexcept nogil:
    """The cosine of incidence on a plane with this normal."""
    return dot(&sight.to_sensor, normal) / sight.distance


cdef inline double least_spacing(
    const Spacing* s, double distance, double noise, bint on_plane
) noexcept nogil:
    """How near to each other nodes may be put."""
    return max(s.least_angles[on_plane] * distance, s.least_noises * noise, s.least_lengths[on_plane])


cdef inline double cover_radius(
    const Spacing* s, double distance, double noise, bint on_plane
) noexcept nogil:
    """How far a sample may be from the nearest node."""
    cdef double even = s.cover_angles[on_plane] * min(distance, s.cover_ranges[on_plane])
    return max(even, least_spacing(s, distance, noise, on_plane))


cdef inline bint undersampled(
    const Sight* sight, const Point* normal, double spacing, double gap_angle
) noexcept nogil:
    """Whether a plane is seen so obliquely that neighbouring rays land over a spacing apart."""
    return gap_angle * sight.distance > abs(cosine(sight, normal)) * spacing
