"""How far the sensor saw in each direction. It needs no intrinsics and no organised cloud."""

cimport cython
import numpy as np

from libc.math cimport INFINITY, M_PI, NAN, copysignf, fabs, fabsf, sqrtf
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, add_point, at, decompose, dot
from gng_perception.sensing._noise cimport exposure

cdef extern from *:
    void prefetch '__builtin_prefetch'(const void*) nogil

cdef enum:
    AHEAD = 8  # how many points ahead the bins are prefetched
    LEVELS = 4  # each has bins twice as wide as the last; the widest span a VLP-16's beam gap
    COLUMNS = 784
    ROWS = 272  # 250 from pole to pole, and a rim that is a bin wide at every level
    RIM = 11
    RING_ROWS = 6  # the most rows from one ring of a LiDAR to the next
    EMPTY_LEVEL = 2  # a window this wide with no return is open space, not a hole in a surface
    FIELD_MEMORY = 300  # frames for which a direction that had a return counts as in the field
    NO_RETURN = 0x7F800000  # the bits of a float's infinity
    RATE_MEMORY = 15  # frames over which the rate of returns is averaged

BIN_ANGLE = 2 * M_PI / COLUMNS
SORTING_GRID = ROWS >> 1, COLUMNS >> 1, 2 * BIN_ANGLE  # rows, columns, and a bin's angle
cdef double CELL_ANGLE = BIN_ANGLE * (1 << (LEVELS - 1))

# Ranges within this share of each other belong to one surface.
cdef float SAME_SURFACE = 0.012
# A flying pixel's surface has less than this share of the points of the one before or behind it.
cdef float FLYING_SHARE = 0.4


@cython.final
cdef class RangeImage:
    """The nearest return in bins of azimuth and elevation, at several resolutions.

    The rows of `axes` are the directions of azimuth 0, of azimuth 90° and of the pole. A `planar`
    sensor has no rays off the equator. All points are relative to the sensor.
    """

    def __cinit__(self, const double[:, ::1] axes, bint planar):
        self.axes, self.planar = np.array(axes), planar
        self.ahead, self.aside, self.pole = at(axes, 0)[0], at(axes, 1)[0], at(axes, 2)[0]

    def __init__(self, axes, planar):
        self.clear()
        self.field.assign(size_of(EMPTY_LEVEL), 0)
        self.rates.assign(size_of(1), 0)
        cdef Bin empty = Bin(-1, 0)
        self.bins.assign(ROWS * COLUMNS, empty)

    cdef clear(self):
        cdef int level
        self.storage = np.full(size_of(0) * 4 // 3, INFINITY, np.float32)
        self.nearest[0] = &self.storage[0]
        for level in range(1, LEVELS):
            self.nearest[level] = self.nearest[level - 1] + size_of(level - 1)

    def fill(self, const double[:, ::1] points):
        """Forget the last frame and take in these points. Return their ranges and `bins_of`."""
        cdef double[::1] ranges = np.empty(points.shape[0])
        cdef int[:, ::1] bins = np.empty((points.shape[0], 2), np.intc)
        cdef vector[int] cell_rows = vector[int](size_of(LEVELS - 1), -1)
        cdef Py_ssize_t i
        cdef int level
        cdef float* nearest
        cdef float* rates = self.rates.data()
        cdef float gain
        cdef const Point* far
        cdef Cell* cell
        cdef Ray ray
        self.clear()
        with nogil:
            for i in range(<Py_ssize_t>self.field.size()):
                self.field[i] -= self.field[i] > 0
            self.cast(points, self.rays)
            self.cells.clear()
            for i in range(points.shape[0]):
                ray = self.rays[i]
                ranges[i], bins[i, 0], bins[i, 1] = ray.range, ray.row >> 1, ray.column >> 1
                for level in range(LEVELS):
                    nearest = &self.nearest[level][bin_of(ray, level)]
                    nearest[0] = min(nearest[0], ray.range)
                self.field[bin_of(ray, EMPTY_LEVEL)] = FIELD_MEMORY
                self.add_to_cell(at(points, i), ray.range, &cell_rows[bin_of(ray, LEVELS - 1)])
            for i in range(<Py_ssize_t>self.cells.size()):
                cell = &self.cells[i]
                far, distance = cell.far_point, cell.farthest
                cell.direction = Point(far.x / distance, far.y / distance, far.z / distance)
            self.frames = min(self.frames + 1, RATE_MEMORY)
            gain, nearest = 1.0 / self.frames, self.nearest[1]
            for i in range(<Py_ssize_t>self.rates.size()):
                rates[i] += gain * ((nearest[i] < <float>INFINITY) - rates[i]) + <float>1e-9
        return ranges.base, bins.base

    def frozen(self):
        """A copy for ray tests alone, which later frames leave as it is."""
        cdef RangeImage copy = RangeImage.__new__(RangeImage, self.axes, self.planar)
        copy.storage, copy.field = self.storage, self.field
        copy.nearest[:] = self.nearest
        return copy

    def return_rates(self):
        """For each bin of the SORTING_GRID, the share of the recent frames that had a return."""
        return np.asarray(<float[:ROWS >> 1, :COLUMNS >> 1]>self.rates.data())

    def bins_of(self, const double[:, ::1] points):
        """Return each point's row and column in the SORTING_GRID."""
        cdef int[:, ::1] bins = np.empty((points.shape[0], 2), np.intc)
        cdef Py_ssize_t i
        cdef vector[Ray] rays
        self.cast(points, rays)
        for i in range(points.shape[0]):
            bins[i, 0], bins[i, 1] = rays[i].row >> 1, rays[i].column >> 1
        return bins.base

    def depths_beyond(self, const double[:, ::1] points):
        """Return `beyond` for each point."""
        cdef double[::1] depths = np.empty(points.shape[0])
        cdef Py_ssize_t i
        for i in range(points.shape[0]):
            depths[i] = self.beyond(at(points, i)[0])
        return depths.base

    cdef float beyond(self, Point point) noexcept nogil:
        """The depth behind a point of its bin's return, or else of the nearest around; or NaN."""
        cdef Ray ray = ray_to(&point, &self.ahead, &self.aside, &self.pole)
        cdef float end = self.nearest[0][bin_of(ray, 0)]
        end = end if end < INFINITY else self.window(ray, 0).nearest
        return end - ray.range if end < INFINITY else NAN

    def look(self, const double[:, ::1] points):
        """What the sensor saw around the direction of each point, as rows for a `RayTest`.

        They are the point's range; the return in its bin; the nearest one around that; the nearest
        and the farthest in the smallest window with returns on all sides; that window's level, or
        -1; and whether the point is in open space.
        """
        cdef double[:, ::1] seen = np.empty((7, points.shape[0]))
        cdef Py_ssize_t i
        cdef int level
        cdef Ray ray
        cdef vector[Ray] rays
        cdef Window window
        with nogil:
            self.cast(points, rays)
            for i in range(points.shape[0]):
                self.prefetch(rays[min(i + AHEAD, points.shape[0] - 1)])
                ray, level = rays[i], 0
                window = self.window(ray, 0)
                seen[0, i], seen[1, i] = ray.range, self.nearest[0][bin_of(ray, 0)]
                seen[2, i] = window.nearest
                seen[6, i] = window.nearest == INFINITY and self.is_open(ray)
                while not window.surrounded and level + 1 < LEVELS:
                    level += 1
                    window = self.window(ray, level)
                seen[3, i], seen[4, i] = window.nearest, window.farthest
                seen[5, i] = level if window.surrounded else -1
        return seen.base

    def columns(self, const double[:, ::1] points, const double[::1] enough):
        """For each point, the nearest return as far as the next rays above and below it.

        The search ends at a return that is no farther than `enough`. Also return which points are
        in open space.
        """
        cdef double[::1] found = np.empty(points.shape[0])
        cdef unsigned char[::1] unbounded = np.zeros(points.shape[0], bool)
        cdef Py_ssize_t i
        cdef vector[Ray] rays
        cdef Window window
        self.cast(points, rays)
        for i in range(points.shape[0]):
            found[i] = self.nearest[0][bin_of(rays[i], 0)]
            if found[i] > enough[i]:
                window = self.window(rays[i], 0)
                found[i] = window.nearest if window.surrounded else self.between_rings(rays[i])
                unbounded[i] = window.nearest == INFINITY and self.is_open(rays[i])
        return found.base, unbounded.base

    cdef inline void prefetch(self, Ray ray) noexcept nogil:
        cdef int level, row
        for level in range(2):
            for row in range(-1, 2):
                prefetch(&self.nearest[level][bin_of(ray, level) + row * (COLUMNS >> level)])

    cdef inline bint is_open(self, Ray ray) noexcept nogil:
        """Whether a direction is in the field of view, and has no return anywhere near it."""
        return (
            self.field[bin_of(ray, EMPTY_LEVEL)] > 0
            and self.window(ray, EMPTY_LEVEL).nearest == INFINITY
        )

    def reaches(self, const double[:, ::1] centres, const double[::1] radii):
        """Whether any ray may enter each sphere."""
        cdef unsigned char[::1] reached = np.zeros(centres.shape[0], np.uint8)
        cdef double squared, along, farthest = 0
        cdef Py_ssize_t i
        cdef size_t k
        cdef Cell* cell
        for k in range(self.cells.size()):
            farthest = max(farthest, self.cells[k].farthest)
        for i in range(centres.shape[0]):
            squared = dot(at(centres, i), at(centres, i))
            for k in range(self.cells.size() if squared < (1.1 * farthest + radii[i]) ** 2 else 0):
                cell = &self.cells[k]
                along = min(max(dot(at(centres, i), &cell.direction), 0), cell.farthest)
                if (
                    squared + along * (along - 2 * dot(at(centres, i), &cell.direction))
                    < (radii[i] + CELL_ANGLE * along) ** 2
                ):
                    reached[i] = True
                    break
        return reached.base.view(bool)

    def patches(self, int least_points):
        """A row for each cell with so many points: its range, its cosine of incidence, its
        roughness as an error along the rays, and the deviations of its width and its length."""
        cdef double[:, ::1] patches = np.zeros((self.cells.size(), 5))
        cdef Point normal
        cdef size_t k, count = 0
        cdef Cell* cell
        for k in range(self.cells.size()):
            cell, normal = &self.cells[k], Point(0, 0, 0)
            if cell.moments.weight >= least_points:
                decompose(&cell.moments, &normal, &patches[count, 2])
                patches[count, 0], patches[count, 1] = (
                    cell.farthest, fabs(dot(&normal, &cell.direction))
                )
                patches[count, 2] /= exposure(patches[count, 1])
                count += 1
        return patches.base[:count]

    def flying(self, const double[::1] counts, int level, double full):
        """Mask of the flying pixels among the last `fill`'s points, given their pixel counts.

        A point of `full` pixels or more is taken for a surface, which spares most the search.
        """
        cdef unsigned char[::1] flying = np.zeros(counts.shape[0], np.uint8)
        cdef int i, count = self.rays.size()
        cdef Bin* bin
        with nogil:
            self.following.resize(count)
            for i in range(count):
                bin = &self.bins[bin_of(self.rays[i], level)]
                self.following[i] = bin.first
                bin[0] = Bin(i, max(bin.farthest, self.rays[i].range))
            for i in range(count):
                flying[i] = counts[i] < full and self.is_flying(self.rays[i], level, &counts[0])
            for i in range(count):
                self.bins[bin_of(self.rays[i], level)] = Bin(-1, 0)
        return flying.base.view(bool)

    cdef inline bint is_flying(self, Ray ray, int level, const double* counts) noexcept nogil:
        cdef float nearest = INFINITY, farthest = 0, depth = SAME_SURFACE * ray.range, other
        cdef float jump = 0
        cdef int pixels, own = 0, before = 0, behind = 0
        cdef int around[9]
        cdef int k, i
        bins_around(ray, level, around)
        for k in range(9):
            nearest = min(nearest, self.nearest[level][around[k]])
            farthest = max(farthest, self.bins[around[k]].farthest)
            jump = max(jump, self.bins[around[k]].farthest - self.nearest[level][around[k]])
        if farthest - nearest < 4 * depth or min(ray.range - nearest, farthest - ray.range) < depth:
            return False
        if jump < 0.47 * (farthest - nearest):  # a slope, which gives each bin about a third
            return False

        # On a surface seen at a grazing angle, these three slices hold about as many points each.
        depth = min(max(depth, (farthest - nearest) / 6), ray.range - nearest, farthest - ray.range)
        for k in range(9):
            i = self.bins[around[k]].first
            while i >= 0:
                other, pixels = self.rays[i].range, <int>counts[i]
                own += pixels * (fabsf(other - ray.range) * 2 < depth)
                before += pixels * (other < nearest + depth)
                behind += pixels * (other > farthest - depth)
                i = self.following[i]
        return own < FLYING_SHARE * max(before, behind)

    cdef inline Window window(self, Ray ray, int level) noexcept nogil:
        """The 3×3 bins around a ray. Ranges are compared as integers, which takes no branch."""
        cdef const Bits* nearest = <const Bits*>self.nearest[level]
        cdef int[9] bins, ranges
        cdef Bits least, most
        cdef int k
        bins_around(ray, level, bins)
        least.bits, most.bits = NO_RETURN, 0
        for k in range(9):
            ranges[k] = nearest[bins[k]].bits
            least.bits = min(least.bits, ranges[k])
            most.bits = max(most.bits, ranges[k] & -(ranges[k] < NO_RETURN))
        cdef int left = min(ranges[0], ranges[3], ranges[6]), right = min(
            ranges[2], ranges[5], ranges[8]
        )
        cdef int under = min(ranges[0], ranges[1], ranges[2]), over = min(
            ranges[6], ranges[7], ranges[8]
        )
        cdef bint upright = (
            abs(ray.row - ROWS // 2) <= 1 if self.planar else max(under, over) < NO_RETURN
        )
        return Window(least.value, most.value, upright & (max(left, right) < NO_RETURN))

    cdef inline float between_rings(self, Ray ray) noexcept nogil:
        """The nearest return in a narrow column, as far as the next ring above and below."""
        cdef const float* nearest = self.nearest[0]
        cdef int bins[9]
        cdef int side, rows, k
        cdef float found, least
        bins_around(ray, 0, bins)
        least = min(nearest[bins[3]], nearest[bins[4]], nearest[bins[5]])
        for side in range(-1, 2, 2):
            for rows in range(1, RING_ROWS + 1):
                k = side * rows * COLUMNS
                found = min(nearest[bins[3] + k], nearest[bins[4] + k], nearest[bins[5] + k])
                if found < INFINITY:
                    least = min(least, found)
                    break
        return least

    cdef inline void add_to_cell(
        self, const Point* point, double distance, int* row
    ) noexcept nogil:
        if row[0] < 0:
            row[0] = self.cells.size()
            self.cells.resize(row[0] + 1)
            self.cells[row[0]].first = point[0]
        cdef Cell* cell = &self.cells[row[0]]
        add_point(&cell.moments, point, &cell.first, 1)
        cell.far_point = point if distance > cell.farthest else cell.far_point
        cell.farthest = max(cell.farthest, distance)

    cdef void cast(self, const double[:, ::1] points, vector[Ray]& rays) noexcept nogil:
        """Find each point's ray. This loop has no branch, so several points' divisions overlap."""
        cdef Point ahead = self.ahead, aside = self.aside, pole = self.pole
        cdef Py_ssize_t i
        rays.resize(points.shape[0])
        cdef Ray* ray = rays.data()
        for i in range(points.shape[0]):
            ray[i] = ray_to(at(points, i), &ahead, &aside, &pole)


cdef inline Ray ray_to(
    const Point* point, const Point* ahead, const Point* aside, const Point* pole
) noexcept nogil:
    cdef float x = dot(point, ahead), y = dot(point, aside), z = dot(point, pole)
    cdef float tiny = 1e-12, quarter = 0.25, distance = sqrtf(x * x + y * y + z * z) + tiny
    # Close to atan2 and much quicker; any smooth warp serves, if it is always the same.
    cdef float slant = (fabsf(y) - fabsf(x)) / (fabsf(y) + fabsf(x) + tiny)
    cdef float turns = <float>0.125 + slant * (<float>0.15624 - <float>0.03124 * slant * slant)
    turns = copysignf(quarter - copysignf(quarter - turns, x), y)
    cdef int column = <int>(COLUMNS * (turns + 2 * quarter))
    cdef int row = <int>(<float>(ROWS / 2 + 0.5) + z / distance * <float>(ROWS / 2 - RIM))
    # The limits also keep a point that is not finite inside the image.
    row = min(max(row, <int>RIM), <int>(ROWS - RIM))
    return Ray(row, column * (<unsigned int>column < <unsigned int>COLUMNS), distance)


def gaps(const int[:, ::1] bins, const unsigned char[::1] chosen, int rim):
    """Pairs of chosen samples with a gap between them, in one row of the SORTING_GRID.

    A gap is two bins long, at most a quarter turn, and has `rim` filled bins on each side.
    """
    cdef vector[int] image = vector[int](size_of(1), -1), ends
    cdef vector[char] used = vector[char](ROWS >> 1)
    cdef const int* samples
    cdef int row, start, end, k, solid, width = COLUMNS >> 1
    for k in range(bins.shape[0]):
        if chosen[k]:
            image[bins[k, 0] * width + bins[k, 1]], used[bins[k, 0]] = k, True
    for row in range(ROWS >> 1):
        samples = &image[row * width]
        for start in range(width * used[row]):
            if (
                (samples[start] < 0) | (samples[(start + 1) % width] >= 0)
                | (samples[(start + 2) % width] >= 0)
            ):
                continue
            end, solid = start + 3, 0
            while end < start + width // 4 and samples[end % width] < 0:
                end += 1
            for k in range(rim):
                solid += (
                    (samples[(start - k + width) % width] >= 0) + (samples[(end + k) % width] >= 0)
                )
            if solid == 2 * rim:
                ends.push_back(samples[start])
                ends.push_back(samples[end % width])
    return np.array(ends, np.int64).reshape(-1, 2)


cdef inline int size_of(int level) noexcept nogil:
    return (ROWS >> level) * (COLUMNS >> level)


cdef inline int bin_of(Ray ray, int level) noexcept nogil:
    return (ray.row >> level) * (COLUMNS >> level) + (ray.column >> level)


cdef inline void bins_around(Ray ray, int level, int* bins) noexcept nogil:
    cdef int k, width = COLUMNS >> level, column = ray.column >> level
    for k in range(3):
        bins[3 * k + 1] = bin_of(ray, level) + (k - 1) * width
        bins[3 * k] = bins[3 * k + 1] - 1 + width * (column == 0)
        bins[3 * k + 2] = bins[3 * k + 1] + 1 - width * (column == width - 1)
