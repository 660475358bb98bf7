"""A grid with several levels: each column holds a cell for each surface that crosses it.

x and y are in cells, so that a column's middle is at whole numbers. Heights are in metres.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, ceil, fabs, floor, hypot, sqrt
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

cdef enum:
    TILE_BITS = 5
    TILE_MASK = 31

# The spacing of the samples on an obstacle, in cells: close enough that no cell is skipped.
cdef double STRIDE = 0.7


cdef struct Cell:
    int x, y
    int next  # the next cell in the same column, or -1
    double z


# The bounding box, in x and y, of the obstacle samples at a cell.
cdef struct Box:
    float left, bottom, right, top


@cython.final
cdef class Cells:
    cdef vector[int] tiles  # where each tile's columns start in `columns`, or -1
    cdef vector[int] columns  # the first cell of each column, or -1
    cdef vector[Cell] cells
    cdef vector[uint8_t] marks
    cdef vector[Box] boxes
    cdef int width, height, tiles_a_row
    cdef double step, headroom

    def __init__(
        self,
        const double[:, :, ::1] triangles,
        const double[:, ::1] presumed,
        tuple size,
        double step,
        double headroom,
        int gap,
    ):
        """Rasterise the triangles into a grid of `size` columns, then add the `presumed` points.

        A presumed point gets a cell only if its column has none within `headroom` of it. Surfaces
        less than `step` apart merge. A cell with less than `headroom` above it is blocked. Cracks
        of at most `gap` cells are filled.
        """
        self.width, self.height = size
        self.step, self.headroom, self.tiles_a_row = step, headroom, (self.width >> TILE_BITS) + 1
        self.tiles.resize(self.tiles_a_row * ((self.height >> TILE_BITS) + 1), -1)
        cdef Py_ssize_t i
        cdef int x, y, side
        for i in range(triangles.shape[0]):
            self.fill(&triangles[i, 0, 0], &triangles[i, 1, 0], &triangles[i, 2, 0])
        for i in range(presumed.shape[0]):
            x, y = <int>floor(presumed[i, 0] + 0.5), <int>floor(presumed[i, 1] + 0.5)
            if 0 <= x < self.width and 0 <= y < self.height:
                if self.nearest(x, y, presumed[i, 2], headroom) < 0:
                    self.add(x, y, presumed[i, 2])
        cdef vector[Cell] cracks
        for side in range(2):  # the second direction may close cracks that the first left
            cracks.clear()
            for i in range(<Py_ssize_t>self.cells.size()):
                self.find_crack(self.cells[i], side & 1, 1 - (side & 1), gap, &cracks)
            for i in range(<Py_ssize_t>cracks.size()):
                self.add(cracks[i].x, cracks[i].y, cracks[i].z)
        self.marks.resize(self.cells.size())
        self.boxes.resize(self.cells.size(), Box(INFINITY, INFINITY, -INFINITY, -INFINITY))
        cdef Cell cell
        for cell in self.cells:
            self.touch(self.first(cell.x, cell.y), cell.x, cell.y, cell.z, cell.z, True)

    cdef inline int column(self, int x, int y, bint create) noexcept:
        """Return the column's index in `columns`, or -1."""
        if not (0 <= x < self.width and 0 <= y < self.height):
            return -1
        cdef int* tile = &self.tiles[(y >> TILE_BITS) * self.tiles_a_row + (x >> TILE_BITS)]
        if tile[0] < 0:
            if not create:
                return -1
            tile[0] = self.columns.size()
            self.columns.resize(self.columns.size() + (1 << 2 * TILE_BITS), -1)
        return tile[0] + ((y & TILE_MASK) << TILE_BITS) + (x & TILE_MASK)

    cdef inline int first(self, int x, int y) noexcept:
        cdef int column = self.column(x, y, False)
        return self.columns[column] if column >= 0 else -1

    cdef inline int nearest(self, int x, int y, double z, double reach) noexcept:
        cdef int cell = self.first(x, y), best = -1
        while cell >= 0:
            if fabs(self.cells[cell].z - z) <= reach:
                best, reach = cell, fabs(self.cells[cell].z - z)
            cell = self.cells[cell].next
        return best

    cdef void fill(self, const double* a, const double* b, const double* c) noexcept:
        cdef double area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]), u, v, z
        cdef int x, y
        cdef int left = max(<int>ceil(min(a[0], b[0], c[0])), 0)
        cdef int bottom = max(<int>ceil(min(a[1], b[1], c[1])), 0)
        cdef int right = min(<int>floor(max(a[0], b[0], c[0])) + 1, self.width)
        cdef int top = min(<int>floor(max(a[1], b[1], c[1])) + 1, self.height)
        if fabs(area) < 1e-9:
            return
        area = 1 / area
        for y in range(bottom, top):
            for x in range(left, right):
                u = ((x - a[0]) * (c[1] - a[1]) - (y - a[1]) * (c[0] - a[0])) * area
                v = ((b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])) * area
                if min(u, v, 1 - u - v) < -1e-9:
                    continue
                z = a[2] + u * (b[2] - a[2]) + v * (c[2] - a[2])
                self.add(x, y, z)

    cdef inline void add(self, int x, int y, double z) noexcept:
        cdef int column
        if self.nearest(x, y, z, self.step) < 0:
            column = self.column(x, y, True)
            self.cells.push_back(Cell(x, y, self.columns[column], z))
            self.columns[column] = self.cells.size() - 1

    cdef inline int empty_run(self, int x, int y, double z, int dx, int dy, int limit) noexcept:
        """Count the next columns that have no cell at height `z`, up to `limit` + 1."""
        cdef int k = 1
        while k <= limit + 1 and self.nearest(x + k * dx, y + k * dy, z, self.step) < 0:
            k += 1
        return k - 1

    cdef bint is_narrow(self, int x, int y, double z, int dx, int dy, int gap) noexcept:
        """Whether the gap at this column, if there is one, is at most `gap` cells across."""
        if self.nearest(x, y, z, self.step) >= 0:
            return True
        return self.empty_run(x, y, z, dx, dy, gap) + self.empty_run(x, y, z, -dx, -dy, gap) < gap

    cdef void find_crack(self, Cell cell, int dx, int dy, int gap, vector[Cell]* found) noexcept:
        """Append to `found` the cells that fill a crack after `cell` in the direction dx, dy.

        The corner of a pit is as narrow as a crack but widens, so both sides are checked too.
        """
        cdef int k, x, y, aside = (gap + 1) // 2
        cdef int run = self.empty_run(cell.x, cell.y, cell.z, dx, dy, gap)
        for k in range(1, 1 + (run if run <= gap else 0)):
            x, y = cell.x + k * dx, cell.y + k * dy
            if (
                self.nearest(x, y, cell.z, self.headroom) < 0
                and self.is_narrow(x + aside * dy, y + aside * dx, cell.z, dx, dy, gap)
                and self.is_narrow(x - aside * dy, y - aside * dx, cell.z, dx, dy, gap)
            ):
                found.push_back(Cell(x, y, -1, cell.z))

    cdef inline void block(self, double x, double y, double low, double high) noexcept:
        """Block the cells at x, y that an obstacle from height `low` to `high` obstructs."""
        cdef int column = <int>(x + 8.5) - 8, row = <int>(y + 8.5) - 8  # floor() is slower
        cdef int cell = self.first(column, row)
        if cell < 0:  # the ground may end just short of the obstacle
            self.touch(self.first(column + (1 if x > column else -1), row), x, y, low, high, False)
            self.touch(self.first(column, row + (1 if y > row else -1)), x, y, low, high, False)
        self.touch(cell, x, y, low, high, True)

    cdef inline void touch(
        self, int cell, double x, double y, double low, double high, bint inside
    ) noexcept:
        cdef Box* box
        while cell >= 0:
            if high > self.cells[cell].z + self.step and low < self.cells[cell].z + self.headroom:
                self.marks[cell] |= inside
                box = &self.boxes[cell]
                box.left, box.right = min(box.left, x), max(box.right, x)
                box.bottom, box.top = min(box.bottom, y), max(box.top, y)
            cell = self.cells[cell].next

    cdef void block_line(self, const double* a, const double* b, double foot, double top) noexcept:
        cdef int k, count = 1 + <int>(sqrt((b[0] - a[0]) ** 2 + (b[1] - a[1]) ** 2) / STRIDE)
        cdef double share, z, slack = fabs(b[2] - a[2]) / count / 2
        for k in range(count):
            share = (k + 0.5) / count
            z = a[2] + share * (b[2] - a[2])
            self.block(
                a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]),
                min(z - slack, foot), min(z + slack, top),
            )

    def block_lines(self, const double[:, :, ::1] ends, const double[::1] feet):
        """Block the cells under these line segments.

        Each segment is solid down to its height in `feet`, if that is lower.
        """
        cdef Py_ssize_t i
        for i in range(ends.shape[0]):
            self.block_line(&ends[i, 0, 0], &ends[i, 1, 0], feet[i], INFINITY)

    def block_discs(self, const double[:, :, ::1] discs, const double[::1] feet):
        """Block the cells under discs, each given as its centre, level radius and steepest radius.

        A disc is cut off above its centre, or a wall would block the floor that it carries.
        """
        cdef double a[3]
        cdef double b[3]
        cdef double along, across
        cdef Py_ssize_t i
        cdef int k, axis, count
        for i in range(discs.shape[0]):
            count = 1 + <int>(2 * hypot(discs[i, 1, 0], discs[i, 1, 1]) / STRIDE)
            for k in range(count):
                along = (2 * k + 1.0) / count - 1
                across = sqrt(1 - along * along)
                for axis in range(3):
                    a[axis] = discs[i, 0, axis] + along * discs[i, 1, axis] - across * discs[i, 2, axis]
                    b[axis] = a[axis] + 2 * across * discs[i, 2, axis]
                self.block_line(a, b, feet[i], discs[i, 0, 2])

    def arrays(self, double rise):
        """Return four arrays with a row for each cell.

        They hold its x, y and z; whether it is blocked; its neighbours toward +x, +y, -x and -y
        that are within `rise` of its height, or -1; and its `Box`, which is infinite if empty.
        """
        cdef Py_ssize_t i, count = self.cells.size()
        cdef double[:, ::1] places = np.empty((count, 3))
        cdef uint8_t[::1] blocked = np.empty(count, np.uint8)
        cdef int[:, ::1] links = np.full((count, 4), -1, np.intc)
        cdef float[:, ::1] boxes = np.empty((count, 4), np.float32)
        cdef int side, other
        cdef Cell cell
        for i in range(count):
            cell = self.cells[i]
            places[i, 0], places[i, 1], places[i, 2] = cell.x, cell.y, cell.z
            blocked[i] = self.marks[i]
            (<Box*>&boxes[i, 0])[0] = self.boxes[i]
            for side in range(2):
                other = self.nearest(cell.x + 1 - side, cell.y + side, cell.z, rise)
                if other >= 0 and self.nearest(cell.x, cell.y, self.cells[other].z, rise) == i:
                    links[i, side], links[other, side + 2] = other, i
        return places.base, blocked.base.view(bool), links.base, boxes.base

    def find(self, const double[:, ::1] points, double reach=INFINITY):
        """For each point the cell of its column that is nearest in height, or -1."""
        cdef int[::1] found = np.full(points.shape[0], -1, np.intc)
        cdef Py_ssize_t i
        for i in range(points.shape[0]):
            if fabs(points[i, 0]) < 1e9 and fabs(points[i, 1]) < 1e9:
                found[i] = self.nearest(
                    <int>floor(points[i, 0] + 0.5), <int>floor(points[i, 1] + 0.5), points[i, 2], reach
                )
        return found.base
