"""Fitting a plane to nodes, and finding those that are on it. A plane is a normal and an offset."""

cimport cython
import numpy as np

from gng_perception.geometry.planes import NORMAL_AGREEMENT

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport (
    Moments, Point, add_point, at, decompose, dot, mean_of, put
)

cdef double AGREEMENT = NORMAL_AGREEMENT

cdef enum:  # how a node fits a plane
    NEAR = 1  # within twice its thickness
    FACING = 2  # and its normal agrees
    ON = 4

cdef struct Link:
    int a, b


@cython.final
cdef class PlaneFitter:
    cdef const double[:, ::1] positions, normals
    cdef const double[::1] weights, thicknesses
    cdef const int64_t[:, ::1] edges
    cdef vector[int] rows
    cdef vector[Link] links

    def __init__(self, graph, weights, thicknesses):
        """Each node has a weight in a fit, and a thickness: how far from a plane it may be."""
        self.positions, self.normals, self.edges = graph.positions, graph.normals, graph.edges
        self.weights, self.thicknesses = weights, thicknesses
        self.rows.resize(len(graph) + 1)
        self.links.resize(len(graph.edges) + 1)

    cdef Py_ssize_t list_near(
        self, const uint8_t[::1] chosen, const double* plane, double reach
    ) noexcept:
        """Put the chosen nodes within so many thicknesses in `rows`, and return their count."""
        cdef int* rows = self.rows.data()
        cdef Py_ssize_t i, row, count = 0, near = 0
        for i in range(chosen.shape[0]):
            rows[count] = i
            count += chosen[i]
        for i in range(count):
            row = rows[near] = rows[i]
            near += fabs(self.height(row, plane)) < reach * self.thicknesses[row]
        return near

    cdef inline double height(self, Py_ssize_t row, const double* plane) noexcept:
        return dot(at(self.positions, row), <const Point*>plane) - plane[3]

    cdef inline bint faces(self, Py_ssize_t row, const double* plane) noexcept:
        """Whether a node's normal agrees with the plane's, or is not known."""
        cdef const Point* normal = at(self.normals, row)
        return (dot(normal, <const Point*>plane) > AGREEMENT) | (dot(normal, normal) == 0)

    def refit(
        self, const uint8_t[::1] candidates, double[::1] plane, double reach, double least_width
    ):
        """Move the plane to the candidates within `reach`, and tilt it unless they are a narrow strip.

        The reach and the least width are in thicknesses.
        """
        cdef Moments sums = Moments(0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
        cdef Point normal = Point(0, 0, 0), mean
        cdef double[3] spreads = [0, 0, 0]
        cdef double side, thickness = 0
        cdef Py_ssize_t i, row, count = 0
        for i in range(self.list_near(candidates, &plane[0], reach)):
            row = self.rows[i]
            if self.faces(row, &plane[0]):
                add_point(&sums, at(self.positions, row), at(self.positions, 0), self.weights[row])
                count += 1
                thickness += self.thicknesses[row]
        if count >= 8:
            decompose(&sums, &normal, spreads)
            side = dot(&normal, <const Point*>&plane[0])
            if fabs(side) > AGREEMENT and spreads[1] > least_width * thickness / count:
                side = 1 if side > 0 else -1
                plane[0], plane[1], plane[2] = side * normal.x, side * normal.y, side * normal.z
            mean = mean_of(&sums)
            plane[3] = (
                dot(&mean, <const Point*>&plane[0])
                + dot(at(self.positions, 0), <const Point*>&plane[0])
            )

    def members(self, const uint8_t[::1] free, const double[::1] plane):
        """Mask of the free nodes that are on the plane."""
        cdef vector[uint8_t] states = vector[uint8_t](free.shape[0])
        cdef uint8_t[::1] on = np.zeros(free.shape[0], bool)
        cdef const int64_t[:, ::1] edges = self.edges
        cdef Link* links = self.links.data()
        cdef Py_ssize_t i, a, b, count = 0, near = self.list_near(free, &plane[0], 2)
        cdef bint spreading = True
        for i in range(near):
            a = self.rows[i]
            states[a] = NEAR | self.faces(a, &plane[0]) * (
                FACING | ON * (fabs(self.height(a, &plane[0])) < self.thicknesses[a])
            )
        for i in range(edges.shape[0]):
            a, b = edges[i, 0], edges[i, 1]
            links[count] = Link(a, b)
            count += states[a] & states[b] & (NEAR | ON) == NEAR

        # Real floors bend and sensors warp them, so a plane takes what carries on from it smoothly.
        while spreading:
            spreading = False
            for i in range(count):
                a, b = links[i].a, links[i].b
                if states[a] & states[b] & FACING and states[a] != states[b]:
                    if (
                        fabs(self.height(a, &plane[0]) - self.height(b, &plane[0]))
                        < 0.4 * self.thicknesses[a]
                    ):
                        states[a], states[b], spreading = states[a] | ON, states[b] | ON, True
        for i in range(near):
            on[self.rows[i]] = states[self.rows[i]] >= ON

        # Along a crease the normals are blurred, so there the distance alone decides.
        for i in range(count):
            a, b = links[i].a, links[i].b
            if (states[a] ^ states[b]) & ON:
                a = b if states[a] & ON else a
                on[a] = fabs(self.height(a, &plane[0])) < 0.5 * self.thicknesses[a]
        return on.base


def local_planes(
    const double[:, ::1] positions,
    const int64_t[:, ::1] edges,
    const uint32_t[::1] ids,
    const double[:, ::1] normals,
):
    """The normal and offset of the plane that each node is on or next to; zero for none.

    The offset is that of the plane's nodes around it. Nodes with an id are on a plane, and have
    its normal in `normals`; the others have zero.
    """
    cdef double[:, ::1] planes = np.zeros((positions.shape[0], 4))
    cdef double[::1] counts = np.zeros(positions.shape[0])
    cdef uint32_t[::1] beside = np.array(ids)
    cdef vector[Link] within = vector[Link](edges.shape[0] + 1), across = within
    cdef Py_ssize_t i, node, other, inner = 0, outer = 0
    for i in range(positions.shape[0]):
        put(planes, i, at(normals, i)[0])
        planes[i, 3], counts[i] = dot(at(positions, i), at(normals, i)), ids[i] > 0
    for i in range(edges.shape[0]):
        node, other = edges[i, 0], edges[i, 1]
        within[inner] = Link(node, other)
        across[outer] = Link(node, other)
        inner += (ids[node] == ids[other]) & (ids[node] > 0)
        outer += (ids[node] > 0) != (ids[other] > 0)
    for i in range(inner):
        node, other = within[i].a, within[i].b
        planes[node, 3] += dot(at(positions, other), at(normals, node))
        planes[other, 3] += dot(at(positions, node), at(normals, other))
        counts[node] += 1
        counts[other] += 1
    for i in range(outer):
        node, other = across[i].a, across[i].b
        if ids[node]:
            node, other = other, node
        if not beside[node]:
            beside[node] = ids[other]
            put(planes, node, at(normals, other)[0])
        if beside[node] == ids[other]:
            planes[node, 3] += dot(at(positions, other), at(planes, node))
            counts[node] += 1
    for i in range(positions.shape[0]):
        planes[i, 3] /= max(counts[i], 1)
    return planes.base
