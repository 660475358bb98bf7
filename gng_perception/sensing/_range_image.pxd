cimport cython
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Moments, Point

cdef struct Ray:
    int row, column
    float range

cdef struct Bin:
    int first  # of its rays
    float farthest

cdef struct Cell:  # a bin of the coarsest level
    Point first, direction
    Moments moments  # about the first point
    double farthest
    const Point* far_point  # while it is being filled

cdef union Bits:
    float value
    int bits

cdef struct Window:
    float nearest, farthest
    bint surrounded  # there are returns on all sides


@cython.final
cdef class RangeImage:
    cdef readonly object axes
    cdef readonly bint planar
    cdef Point ahead, aside, pole
    cdef float[::1] storage  # of `nearest`. Each frame gets a new one, so a copy can share it
    cdef float* nearest[4]  # for each level
    cdef vector[Ray] rays
    cdef vector[Cell] cells
    cdef vector[Bin] bins
    cdef vector[int] following  # for each ray, the next in its bin
    cdef vector[int] field  # for each bin of EMPTY_LEVEL, the frames left in the field of view
    cdef vector[float] rates  # for each bin of level 1, the share of recent frames with a return
    cdef int frames

    cdef clear(self)
    cdef float beyond(self, Point point) noexcept nogil
    cdef inline bint is_flying(self, Ray ray, int level, const double* counts) noexcept nogil
    cdef inline void prefetch(self, Ray ray) noexcept nogil
    cdef inline bint is_open(self, Ray ray) noexcept nogil
    cdef inline Window window(self, Ray ray, int level) noexcept nogil
    cdef inline float between_rings(self, Ray ray) noexcept nogil
    cdef inline void add_to_cell(self, const Point* point, double distance, int* row) noexcept nogil
    cdef void cast(self, const double[:, ::1] points, vector[Ray]& rays) noexcept nogil
