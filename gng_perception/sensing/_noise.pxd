cimport cython
from libc.math cimport fabs
from libcpp.vector cimport vector

cdef struct Piece:
    double start, value, slope


@cython.final
cdef class Curve:
    cdef vector[Piece] pieces
    cdef double at(self, double x) noexcept nogil


cdef inline double exposure(double cosine) noexcept nogil:
    """The share of the noise along a ray that shows across a surface. Rays err sideways too."""
    return max(fabs(cosine), 0.4)


cdef inline double plane_thickness(double distance, double noise, double cosine) noexcept nogil:
    """How far from a plane its samples may be, at this cosine of incidence.

    Besides the noise, real planes and a sensor's picture of them bend: by 0.3% of the range, and
    up to 4 cm.
    """
    return 4 * noise * exposure(cosine) + min(0.003 * distance, 0.04)
