"""The loops over nodes and edges with which the ground is found."""

cimport cython
import numpy as np

from gng_perception.mapping.view import TERRAIN

from libc.math cimport INFINITY, M_PI, cos, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libcpp.vector cimport vector

from gng_perception.gas._parts cimport number_parts, unite
from gng_perception.geometry._vectors cimport Point, at, dot, minus, moved, put, unit

# The cosine of the steepest ground.
cdef double STEEPEST = cos(32 * M_PI / 180)
# Ground keeps near the lowest envelope of these slopes: along surface that was seen, and across
# gaps, as between rings or behind things. Steeper follows hills better, and takes in more cars.
cdef double SEEN_SLOPE = 0.3, GAP_SLOPE = 0.1
# Metres. Farther away, rings at one height are as likely to lie on a row of cars.
cdef double NEAR_RINGS = 8.0
# How much the ground's slope may differ from that of the nodes nearby, on a large plane and
# elsewhere; and the most height, in metres, that this may add.
cdef double BEND_ON_PLANES = 0.03, BEND = 0.1, MOST_BEND = 0.25
# Metres. A small patch's tilt is too unsure to be carried farther uphill than this.
cdef double MOST_RISE = 0.1
# Between coarse nodes, grass and kerbs rise by this share of the distance, up to this many metres,
# or half as many on a large plane.
cdef double ROUGHNESS = 0.15, ROUGHEST = 0.1
# At the foot of an object, samples within this share of the ground's thickness are ground.
cdef double FOOT = 0.6


@cython.final
cdef class Terrain:
    """The graph's nodes, relative to the sensor and with z up, for finding the ground."""

    cdef readonly object points, on_plane, flat
    cdef object graph
    cdef const double[:, ::1] places
    cdef const float[::1] thicknesses
    cdef const uint8_t[::1] planar, level, coarse  # views of `on_plane`, `flat` and the graph's
    cdef vector[Point] normals  # of the nodes that face up; zero for the others

    def __init__(
        self, graph, points, const double[:, ::1] plane_normals, const double[:, ::1] axes, bint is_3d
    ):
        """Find the flat nodes. The rows of `axes` are x, y and up."""
        self.graph, self.points, self.thicknesses, self.coarse = (
            graph, points, graph.thicknesses, graph.coarse
        )
        self.on_plane, self.flat = np.empty((2, len(graph)), bool)
        self.places, self.planar, self.level = points, self.on_plane, self.flat
        cdef const double[:, ::1] own_normals = graph.normals, places = points
        cdef const int64_t[:, ::1] edges = graph.edges
        cdef uint8_t[::1] on_plane = self.on_plane, flat = self.flat, steep = np.zeros(
            len(graph), bool
        )
        cdef const Point* normal
        cdef Point step, zero = Point(0, 0, 0)
        cdef Py_ssize_t i, a, b
        cdef bint is_steep, unsure, low
        for i in range(edges.shape[0]):
            a, b = edges[i, 0], edges[i, 1]
            step = minus(at(places, a), at(places, b))
            is_steep = 2 * step.z * step.z > dot(&step, &step)
            steep[a] |= is_steep
            steep[b] |= is_steep
        self.normals.resize(places.shape[0])
        for a in range(places.shape[0]):
            on_plane[a] = dot(at(plane_normals, a), at(plane_normals, a)) > 0
            normal = at(plane_normals, a) if on_plane[a] else at(own_normals, a)
            step = Point(dot(normal, at(axes, 0)), dot(normal, at(axes, 1)), dot(normal, at(axes, 2)))
            self.normals[a] = moved(&zero, step.z > STEEPEST, &step)
            # Along a LiDAR's ring the normal says little, but ground has no steep edge.
            unsure = (not on_plane[a]) & (self.coarse[a] | (dot(normal, normal) == 0))
            low = places[a, 2] < GAP_SLOPE * sqrt(dot(at(places, a), at(places, a)))
            flat[a] = is_3d & ((step.z > STEEPEST) | (unsure & low & (not steep[a])))

    def smooth_pieces(
        self, const int64_t[:, ::1] flat_edges, const int64_t[:, ::1] links, const uint32_t[::1] ids
    ):
        """Return a number for each node's piece, which has no step and one plane id; and the
        edges without a step that lead from one plane id to another."""
        cdef const double[:, ::1] places = self.places
        cdef Py_ssize_t i, a, b, count = 0, nodes = places.shape[0]
        cdef int64_t[::1] parents = np.arange(nodes + 1, dtype=np.int64)
        cdef int64_t[:, ::1] borders = np.empty((flat_edges.shape[0], 2), np.int64)
        cdef vector[uint8_t] ring = vector[uint8_t](nodes)
        cdef double first, second, rise
        cdef Point step
        for i in range(flat_edges.shape[0]):
            a, b = flat_edges[i, 0], flat_edges[i, 1]
            if parents[a] == parents[b]:
                continue
            step = minus(at(places, a), at(places, b))
            first = dot(&step, &self.normals[a]) + step.z * (self.normals[a].z == 0)
            second = dot(&step, &self.normals[b]) + step.z * (self.normals[b].z == 0)
            # At the foot of a ramp, an edge rises out of one end's plane and sinks into the other's.
            rise = min(fabs(first), fabs(second)) * (first * second > 0)
            if (
                rise < 0.5 * min(self.thicknesses[a], self.thicknesses[b])
                + BEND * sqrt(dot(&step, &step))
            ):
                if ids[a] == ids[b]:
                    unite(&parents[0], a, b)
                else:
                    borders[count, 0], borders[count, 1] = a, b
                    count += 1

        # Neighbouring rings at one height are one piece, though no edge joins them.
        for a in range(nodes):
            ring[a] = self.level[a] & (not self.planar[a]) & self.coarse[a]
            ring[a] &= dot(at(places, a), at(places, a)) < NEAR_RINGS * NEAR_RINGS
        for i in range(links.shape[0]):
            a, b = links[i, 0], links[i, 1]
            if ring[a] & ring[b] and fabs(places[a, 2] - places[b, 2]) < 0.5 * self.thicknesses[a]:
                unite(&parents[0], a, b)
        number_parts(&parents[0], nodes)
        return parents.base[:nodes], borders.base[:count]

    def runs_and_rises(self, const int64_t[:, ::1] links, const int64_t[::1] regions):
        """Each link's level length, and how far the ground may rise along it."""
        cdef const uint32_t[::1] planes = self.graph.planes
        cdef double[:, ::1] found = np.empty((2, links.shape[0]))
        cdef double[2] slopes = [GAP_SLOPE, SEEN_SLOPE]
        cdef uint32_t terrain = TERRAIN
        cdef Py_ssize_t i, a, b
        cdef Point step
        for i in range(links.shape[0]):
            a, b = links[i, 0], links[i, 1]
            step = minus(at(self.places, a), at(self.places, b))
            found[0, i] = sqrt(step.x * step.x + step.y * step.y)
            found[1, i] = found[0, i] * slopes[
                (regions[a] == regions[b]) | (planes[a] > terrain) & (planes[a] == planes[b])
            ]
        return found.base

    def heights_over(self, const int64_t[::1] nearest, const int64_t[:, ::1] rough_edges):
        """Return the normal of each node's nearest ground node, and the node's height over that.

        Off the planes, that normal is the mean over the ground's `rough_edges`, or else level.
        """
        cdef vector[Point] sums = self.normals
        cdef double[:, ::1] normals = np.empty((nearest.shape[0], 3))
        cdef double[::1] heights = np.empty(nearest.shape[0])
        cdef Py_ssize_t i, a, b
        cdef Point offset
        for i in range(rough_edges.shape[0]):
            a, b = rough_edges[i, 0], rough_edges[i, 1]
            sums[a], sums[b] = (
                moved(&sums[a], 1, &self.normals[b]), moved(&sums[b], 1, &self.normals[a])
            )
        for a in range(nearest.shape[0]):
            b = nearest[a]
            put(normals, a, unit(Point(sums[b].x, sums[b].y, sums[b].z + 0.1 * (not self.planar[b]))))
            offset = minus(at(self.places, a), at(self.places, b))
            heights[a] = (
                max(dot(&offset, at(normals, a)), offset.z - MOST_RISE - 1e300 * self.planar[b])
            )
        return normals.base, heights.base

    def raised(
        self, const double[::1] distances, const int64_t[::1] nearest, const double[::1] heights
    ):
        """Mask of the nodes that are higher over their nearest ground than its bending explains."""
        cdef uint8_t[::1] found = np.empty(nearest.shape[0], bool)
        cdef double[2] bends = [BEND, BEND_ON_PLANES]
        cdef double bend
        cdef Py_ssize_t a
        for a in range(nearest.shape[0]):
            bend = min(bends[self.planar[nearest[a]]] * distances[a], MOST_BEND)
            found[a] = (heights[a] > self.thicknesses[nearest[a]] + bend) | (distances[a] == INFINITY)
        return found.base

    def tolerances(
        self, const uint8_t[::1] ground, const double[::1] distances, const int64_t[::1] nearest
    ):
        """How high over the nearest ground each node's samples are still ground; -inf for none."""
        cdef const double[::1] spacings = self.graph.spacings
        cdef double[::1] found = np.full(nearest.shape[0], -INFINITY)
        cdef double rough
        cdef Py_ssize_t a
        for a in range(nearest.shape[0]):
            if distances[a] < INFINITY:
                rough = ROUGHNESS * (spacings[a] if ground[a] else distances[a])
                rough = min(rough, ROUGHEST / (1 + self.planar[nearest[a]])) * self.coarse[a]
                found[a] = (1 if ground[a] else FOOT) * self.thicknesses[nearest[a]] + rough
        return found.base


def within_tolerance(
    ground, const double[:, ::1] points, const int64_t[::1] nodes, const uint8_t[::1] bare,
    double least, double deepest,
):
    """Mask of the points that are on the ground's plane at their nodes. For `bare` ones the
    tolerance is at least `least`."""
    cdef const double[:, ::1] planes = ground.planes
    cdef const double[::1] tolerances = ground.tolerances
    cdef uint8_t[::1] found = np.empty(points.shape[0], bool)
    cdef double height, tolerance
    cdef Py_ssize_t i
    for i in range(points.shape[0]):
        height, tolerance = (
            dot(at(points, i), at(planes, nodes[i])) - planes[nodes[i], 3], tolerances[nodes[i]]
        )
        found[i] = (
            (height > -deepest)
            & ((height < tolerance) | bare[i] & (tolerance > 0) & (height < least))
        )
    return found.base
