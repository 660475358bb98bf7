"""The loops of registration: the nearest disc of a surface, and point-to-plane ICP."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint16_t
from libcpp.vector cimport vector

import numpy as np

cdef double FACING_AWAY = 0.25  # the sine of the angle; discs near the outline may face either way
cdef double NEARLY_UPRIGHT = 0.9  # the cosine of a tilt
# Weights of the priors on tilt and height, relative to the points'. A whole surface needs only
# enough to settle what its symmetry leaves open. One side of a taught shape says little about
# either.
cdef double TILT_SPRING = 5e-4, TAUGHT_TILT_SPRING = 0.1
cdef double LIFT_SPRING = 0.03, TAUGHT_LIFT_SPRING = 0.1


cdef struct Pair:
    double point[3]
    int disc


cdef struct Contact:
    double offset  # from the disc's plane
    double overhang  # beyond the disc's rim, along that plane
    double normal[3]
    double outward[3]  # the direction of the overhang


@cython.final
cdef class DiscGrid:
    """A surface as small discs, with a grid that holds the nearest disc at each node."""

    cdef const float[:, ::1] discs
    cdef const uint16_t[:, :, ::1] nearest
    cdef const double[:, ::1] corners
    cdef const uint16_t[::1] opposite
    cdef double origin[3]
    cdef double density, radius, size
    cdef int observed

    def __init__(self, discs, observed, opposite, nearest, origin, spacing, size, corners):
        self.discs, self.observed, self.nearest = discs, observed, nearest
        self.opposite = opposite
        self.origin[0], self.origin[1], self.origin[2] = origin
        self.density, self.size, self.corners = 1 / spacing, size, corners
        self.radius = 0.8 * spacing  # discs this large leave no gaps

    cdef inline int disc_near(self, const double* point, bint exact) noexcept nogil:
        """The nearest node's disc, or if `exact` the best of eight nodes'."""
        cdef int node[3]
        cdef int axis, corner, index, chosen
        cdef double place, offset, beside, gap, cost, best = INFINITY
        cdef const float* disc
        for axis in range(3):
            place = (point[axis] - self.origin[axis]) * self.density + (0.0 if exact else 0.5)
            node[axis] = <int>min(place, self.nearest.shape[axis] - 2.0) if place > 0 else 0
        chosen = self.nearest[node[0], node[1], node[2]]
        for corner in range(8 if exact else 0):
            index = self.nearest[
                node[0] + corner // 4, node[1] + corner // 2 % 2, node[2] + corner % 2
            ]
            disc = &self.discs[index, 0]
            offset = beside = 0
            for axis in range(3):
                gap = point[axis] - disc[axis]
                offset += gap * disc[3 + axis]
                beside += gap * gap
            cost = offset * offset + 0.2 * beside
            chosen += (cost < best) * (index - chosen)
            best = min(best, cost)
        return chosen

    cdef inline int facing(self, int index, const double* point, const double* eye) noexcept nogil:
        """The disc, or the one across its wall if it faces away from the eye."""
        cdef double offset = 0, squared = 0
        cdef int axis, away
        for axis in range(3):
            offset += (eye[axis] - point[axis]) * self.discs[index, 3 + axis]
            squared += (eye[axis] - point[axis]) * (eye[axis] - point[axis])
        away = (offset < 0) & (offset * offset > FACING_AWAY * FACING_AWAY * squared)
        return index + away * (self.opposite[index] - index)

    cdef inline Contact contact(self, int index, const double* point) noexcept nogil:
        cdef const float* disc = &self.discs[index, 0]
        cdef double gap[3]
        cdef double offset = 0, beside = 0
        cdef int axis
        cdef Contact contact
        for axis in range(3):
            gap[axis] = point[axis] - disc[axis]
            offset += gap[axis] * disc[3 + axis]
        for axis in range(3):
            contact.normal[axis] = disc[3 + axis]
            gap[axis] -= offset * disc[3 + axis]
            beside += gap[axis] * gap[axis]
        contact.offset, contact.overhang = offset, 0
        if beside > self.radius * self.radius:
            beside = sqrt(beside)
            contact.overhang = beside - self.radius
            for axis in range(3):
                contact.outward[axis] = gap[axis] * (1 / beside)
        return contact

    def measure(self, const double[:, ::1] points, const double[:, ::1] pose):
        result = np.empty((3, points.shape[0]))
        cdef double[:, ::1] columns = result
        cdef double point[3]
        cdef double facing
        cdef Contact contact
        cdef Py_ssize_t row, axis, disc
        with nogil:
            for row in range(points.shape[0]):
                move(&pose[0, 0], &points[row, 0], point)
                disc = self.disc_near(point, True)
                contact = self.contact(disc, point)
                facing = 0
                for axis in range(3):
                    facing += contact.normal[axis] * (pose[axis, 3] - point[axis])
                columns[0, row] = contact.offset if facing > 0 else -contact.offset
                columns[1, row] = contact.overhang
                columns[2, row] = disc >= self.observed
        return result

    def align(
        self,
        const double[:, ::1] points,
        double[:, :, ::1] poses,
        const double[::1] scales,
        const double[::1] support,
        bint front_only,
        bint exact,
    ):
        costs = np.zeros(poses.shape[0])
        cdef double[::1] cost = costs
        cdef Py_ssize_t guess, turn
        with nogil:
            for guess in range(poses.shape[0]):
                for turn in range(scales.shape[0]):
                    cost[guess] = self.step(
                        points, &poses[guess, 0, 0], scales[turn], &support[0], front_only, exact
                    )
        return costs

    cdef double step(
        self,
        const double[:, ::1] points,
        double* pose,
        double scale,
        const double* support,
        bint front_only,
        bint exact,
    ) noexcept nogil:
        """One Gauss-Newton step under the Geman-McClure loss. Returns the mean loss before it."""
        cdef double system[6][8]
        cdef double update[6]
        cdef double eye[3]
        cdef double* point
        cdef vector[Pair] pairs = vector[Pair](points.shape[0])
        cdef double loss = 0, squared, weight, count = points.shape[0]
        cdef Contact contact
        cdef Py_ssize_t row, i, j
        eye[0], eye[1], eye[2] = pose[3], pose[7], pose[11]
        for i in range(6):
            for j in range(8):
                system[i][j] = 0
            # Damping, so that a direction which the points leave open stays put.
            system[i][i] = 2e-3 * count * (1 if i < 3 else self.size * self.size / 8)
        # Short loops without branches let the processor work on several points at once.
        for row in range(points.shape[0]):
            move(pose, &points[row, 0], pairs[row].point)
            pairs[row].disc = self.disc_near(pairs[row].point, exact)
        for row in range(points.shape[0] if front_only else 0):
            pairs[row].disc = self.facing(pairs[row].disc, pairs[row].point, eye)
        for row in range(points.shape[0]):
            point = pairs[row].point
            contact = self.contact(pairs[row].disc, point)
            squared = contact.offset * contact.offset + contact.overhang * contact.overhang
            weight = scale * scale / (scale * scale + squared)
            if pairs[row].disc >= self.observed:  # a guessed disc explains less and pulls less
                loss += 1 - 0.7 * weight
                weight *= 0.3
            else:
                loss += 1 - weight
            weight *= weight
            constrain(system, point, contact.normal, contact.offset, weight)
            if contact.overhang > 0:
                constrain(system, point, contact.outward, contact.overhang, weight)
        self.rest(system, pose, support, count, scale)
        solve(system, update)
        advance(pose, update)
        return loss / count

    cdef void rest(
        self,
        double[6][8] system,
        const double* pose,
        const double* support,
        double count,
        double scale,
    ) noexcept nogil:
        """Add the priors that keep the surface on its support, and upright if it nearly is."""
        cdef bint taught = self.observed < self.discs.shape[0]
        cdef double up[3]
        cdef double weight, lift = INFINITY
        cdef const double* corner
        cdef Py_ssize_t i, j
        for i in range(3):
            up[i] = 0
            for j in range(3):
                up[i] += pose[4 * i + j] * support[j]
        if up[2] > NEARLY_UPRIGHT:
            weight = (TAUGHT_TILT_SPRING if taught else TILT_SPRING) * count * self.size * self.size
            system[3][3] += weight
            system[4][4] += weight
            system[3][6] += weight * up[1]
            system[4][6] -= weight * up[0]

        for i in range(self.corners.shape[0]):
            corner = &self.corners[i, 0]
            lift = min(lift, up[0] * corner[0] + up[1] * corner[1] + up[2] * corner[2])
        lift -= up[0] * pose[3] + up[1] * pose[7] + up[2] * pose[11] + support[3]
        if lift < 0 or (taught and up[2] > NEARLY_UPRIGHT):
            weight = 1 / (1 + lift * lift / (16 * scale * scale))
            weight *= weight * (TAUGHT_LIFT_SPRING if taught else LIFT_SPRING) * count
            for i in range(3):
                system[i][6] += weight * lift * up[i]
                for j in range(i, 3):
                    system[i][j] += weight * up[i] * up[j]


cdef inline void move(const double* pose, const double* point, double* moved) noexcept nogil:
    cdef int axis
    for axis in range(3):
        moved[axis] = (
            pose[4 * axis] * point[0]
            + pose[4 * axis + 1] * point[1]
            + pose[4 * axis + 2] * point[2]
            + pose[4 * axis + 3]
        )


cdef inline void constrain(
    double[6][8] system, const double* point, const double* normal, double error, double weight
) noexcept nogil:
    """Add to the normal equations that `point` should move by -`error` along `normal`."""
    cdef double row[8]
    cdef int i, j
    for i in range(3):
        row[i] = normal[i]
        row[3 + i] = (
            point[(i + 1) % 3] * normal[(i + 2) % 3] - point[(i + 2) % 3] * normal[(i + 1) % 3]
        )
    row[6], row[7] = -error, 0
    for i in range(6):
        for j in range(i - i % 2, 8):  # whole pairs, which the compiler does two at a time
            system[i][j] += weight * row[i] * row[j]


cdef void solve(double[6][8] system, double* step) noexcept nogil:
    """Gaussian elimination of a positive definite system, given by its upper triangle."""
    cdef int i, j, k
    for i in range(6):
        for j in range(i + 1, 6):
            for k in range(j, 7):
                system[j][k] -= system[i][j] / system[i][i] * system[i][k]
    for i in range(5, -1, -1):
        step[i] = system[i][6]
        for j in range(i + 1, 6):
            step[i] -= system[i][j] * step[j]
        step[i] /= system[i][i]


cdef void advance(double* pose, const double* step) noexcept nogil:
    """Turn the pose by the small rotation step[3:], in Cayley's form, and shift it by step[:3]."""
    cdef double x = step[3] / 2, y = step[4] / 2, z = step[5] / 2
    cdef double scale = 2 / (1 + x * x + y * y + z * z)
    cdef double a, b, c, u, v, w
    cdef int column
    for column in range(4):
        a, b, c = pose[column], pose[4 + column], pose[8 + column]
        u, v, w = y * c - z * b, z * a - x * c, x * b - y * a
        pose[column] += scale * (u + y * w - z * v)
        pose[4 + column] += scale * (v + z * u - x * w)
        pose[8 + column] += scale * (w + x * v - y * u)
    for column in range(3):
        pose[4 * column + 3] += step[column]
