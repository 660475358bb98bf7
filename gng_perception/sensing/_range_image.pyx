"""How far the sensor saw in each direction. It needs no intrinsics and no organised cloud."""

cimport cython
import numpy as np

from libc.math cimport INFINITY, M_PI, NAN, copysignf, fabs, fabsf, sqrtf
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Moments, Point, add_point, at, decompose, dot

cdef enum:
    LEVELS = 4  # each has bins twice as wide as the last; the widest span a VLP-16's beam gap
    COLUMNS = 784
    ROWS = 272  # 250 from pole to pole, and a rim that is a bin wide at every level
    RIM = 11
    RING_ROWS = 6  # the most rows from one ring of a LiDAR to the next
    EMPTY_LEVEL = 2  # a window this wide with no return is open space, not a hole in a surface
    FIELD_MEMORY = 300  # frames for which a direction that had a return counts as in the field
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
        self.nearest.resize(LEVELS)
        for level in range(LEVELS):
            self.nearest[level].assign((ROWS >> level) * (COLUMNS >> level), INFINITY)
        self.field.assign(self.nearest[EMPTY_LEVEL].size(), 0)
        self.rates.assign(self.nearest[1].size(), 0)
        cdef Bin empty = Bin(-1, 0)
        self.bins.assign(ROWS * COLUMNS, empty)

    def fill(self, const double[:, ::1] points):
        """Forget the last frame and take in these points. Return their ranges and `bins_of`."""
        cdef double[::1] ranges = np.empty(points.shape[0])
        cdef int[:, ::1] bins = np.empty((points.shape[0], 2), np.intc)
        cdef vector[int] cell_rows = vector[int](self.nearest[LEVELS - 1].size(), -1)
        cdef Py_ssize_t i
        cdef int level
        cdef float* nearest
        cdef float* rates = self.rates.data()
        cdef float gain
        cdef const Point* far
        cdef Cell* cell
        cdef Ray ray
        with nogil:
            for ray in self.rays:
                self.nearest[0][bin_of(ray, 0)] = INFINITY
            for level in range(1, LEVELS):
                self.nearest[level].assign(self.nearest[level].size(), <float>INFINITY)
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
            gain, nearest = 1.0 / self.frames, self.nearest[1].data()
            for i in range(<Py_ssize_t>self.rates.size()):
                rates[i] += gain * ((nearest[i] < <float>INFINITY) - rates[i]) + <float>1e-9
        return ranges.base, bins.base

    def frozen(self):
        """A copy for `look` alone, which later frames leave as it is."""
        cdef RangeImage copy = RangeImage.__new__(RangeImage, self.axes, self.planar)
        copy.nearest, copy.field = self.nearest, self.field
        return copy

    def return_rates(self):
        """For each bin of the SORTING_GRID, the share of the recent frames that had a return."""
        return np.asarray(<float[:ROWS >> 1, :COLUMNS >> 1]>self.rates.data())

    def bins_of(self, const double[:, ::1] points):
        """Their rows and columns in the SORTING_GRID."""
        cdef int[:, ::1] bins = np.empty((points.shape[0], 2), np.intc)
        cdef Py_ssize_t i
        cdef vector[Ray] rays
        self.cast(points, rays)
        for i in range(points.shape[0]):
            bins[i, 0], bins[i, 1] = rays[i].row >> 1, rays[i].column >> 1
        return bins.base

    def depths_beyond(self, const double[:, ::1] points):
        """`beyond`, for each."""
        cdef double[::1] depths = np.empty(points.shape[0])
        cdef Py_ssize_t i
        for i in range(points.shape[0]):
            depths[i] = self.beyond(at(points, i)[0])
        return depths.base

    cdef float beyond(self, Point point) noexcept nogil:
        """How far behind a point the return in its bin is, or else that right around it; or NaN."""
        cdef Ray ray = ray_to(&point, &self.ahead, &self.aside, &self.pole)
        cdef float end = self.nearest[0][bin_of(ray, 0)]
        end = end if end < INFINITY else self.window(ray, 0).nearest
        return end - ray.range if end < INFINITY else NAN

    def look(self, const double[:, ::1] points):
        """What the sensor saw around the direction of each point, for `Scan.ray_test`."""
        cdef double[:, ::1] seen = np.empty((8, points.shape[0]))
        cdef Py_ssize_t i
        cdef int level
        cdef Ray ray
        cdef vector[Ray] rays
        cdef Window window
        with nogil:
            self.cast(points, rays)
            for i in range(points.shape[0]):
                ray, level = rays[i], 0
                window = self.window(ray, 0)
                seen[0, i], seen[1, i] = ray.range, self.nearest[0][bin_of(ray, 0)]
                seen[2, i], seen[6, i] = window.nearest, 0
                seen[7, i] = window.nearest if window.surrounded else self.between_rings(ray)
                while not window.surrounded and level + 1 < LEVELS:
                    level += 1
                    window = self.window(ray, level)
                    if level == EMPTY_LEVEL and window.nearest == INFINITY:
                        seen[6, i] = self.field[bin_of(ray, level)] > 0
                seen[3, i], seen[4, i] = window.nearest, window.farthest
                seen[5, i] = level if window.surrounded else -1
        return seen.base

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

    def patches(self):
        """For each cell: its point count, range, cosine of incidence, and three deviations."""
        cdef double[:, ::1] patches = np.zeros((self.cells.size(), 6))
        cdef Point normal
        cdef size_t k
        cdef Cell* cell
        for k in range(self.cells.size()):
            cell, normal = &self.cells[k], Point(0, 0, 0)
            decompose(&cell.moments, &normal, &patches[k, 3])
            patches[k, 0], patches[k, 1] = cell.moments.weight, cell.farthest
            patches[k, 2] = fabs(dot(&normal, &cell.direction))
        return patches.base

    def flying(self, const double[::1] counts, int level, double full):
        """Which of the points hang between two surfaces, given how many pixels each is.

        One that stands for `full` or more is a surface, which spares most of them the search.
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
        cdef const float* nearest = self.nearest[level].data()
        cdef Window window = Window(INFINITY, 0, False)
        cdef int bins[9]
        cdef int k, hits = 0
        cdef float value
        bins_around(ray, level, bins)
        for k in range(9):
            value = nearest[bins[k]]
            hits |= (value < INFINITY) << k
            window.nearest = min(window.nearest, value)
            window.farthest = max(window.farthest, value if value < INFINITY else 0)
        if self.planar:
            window.surrounded = hits & 0o111 and hits & 0o444 and abs(ray.row - ROWS // 2) <= 1
        else:
            window.surrounded = hits & 0o007 and hits & 0o700 and hits & 0o111 and hits & 0o444
        return window

    cdef inline float between_rings(self, Ray ray) noexcept nogil:
        """The nearest return in a narrow column, as far as the next ring above and below."""
        cdef const float* nearest = self.nearest[0].data()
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
        """A loop of its own, with no branch, so that the divisions of several points overlap."""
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
    return Ray(row, column * (column < COLUMNS), distance)


def gaps(const int[:, ::1] image, int rim):
    """The values on each side of every run of -1 in a row, which goes all round.

    A run must be two bins long, at most a quarter turn, and have `rim` other values on each side.
    """
    cdef vector[int] ends
    cdef int row, start, end, k, solid, width = image.shape[1]
    for row in range(image.shape[0]):
        for start in range(width):
            if image[row, start] < 0 or image[row, (start + 1) % width] >= 0:
                continue
            end, solid = start + 2, 0
            while end < start + width // 4 and image[row, end % width] < 0:
                end += 1
            for k in range(rim):
                solid += (image[row, (start - k + width) % width] >= 0) + (image[row, (end + k) % width] >= 0)
            if end > start + 2 and solid == 2 * rim:
                ends.push_back(image[row, start])
                ends.push_back(image[row, end % width])
    return np.array(ends, np.int64).reshape(-1, 2)


cdef inline int bin_of(Ray ray, int level) noexcept nogil:
    return (ray.row >> level) * (COLUMNS >> level) + (ray.column >> level)


cdef inline void bins_around(Ray ray, int level, int* bins) noexcept nogil:
    cdef int k, width = COLUMNS >> level, column = ray.column >> level
    for k in range(3):
        bins[3 * k + 1] = bin_of(ray, level) + (k - 1) * width
        bins[3 * k] = bins[3 * k + 1] - 1 + width * (column == 0)
        bins[3 * k + 2] = bins[3 * k + 1] + 1 - width * (column == width - 1)
