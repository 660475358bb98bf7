"""Which of its two nearest nodes each sample belongs to."""

cimport cython
import numpy as np

from gng_perception.mapping.view import COARSE

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, minus
from gng_perception.mapping._sight cimport NodeSight, Sight, cosine, cover_radius
from gng_perception.sensing._noise cimport plane_thickness

# Fine nodes follow a plane's warp, so the plane's samples are within LOCAL_THICKNESS of its
# thickness from them. The samples of an object beside the plane reach down to LOWEST of it.
cdef double LOCAL_THICKNESS = 0.75, LOWEST = 0.3

cdef struct Slab:  # the large plane that a node is on or next to
    Point normal
    double offset
    double limit  # how far from the plane its samples may be
    bint holds_node

cdef struct Verdict:
    int owner
    bint on_plane


@cython.final
cdef class Owners:
    """The owner of a sample is the one of its two nodes whose surface it is on.

    A sample within the thickness of a node's local plane goes to a node that is on a plane too, or
    else to -1; beside a low thing, only up to half of its height. The rest go by nearness to the
    tangent planes.
    """

    cdef readonly NodeSight sight
    cdef readonly object local_planes, thicknesses
    cdef const double[:, ::1] positions, normals
    cdef vector[Slab] slabs

    def __init__(self, local, NodeSight sight):
        self.sight, self.positions, self.normals = sight, local.positions, local.normals
        self.local_planes, self.thicknesses = local.local_planes, np.empty(len(local))
        cdef const double[:, ::1] planes = local.local_planes
        cdef const uint32_t[::1] plane_ids = local.planes
        cdef double[::1] thicknesses = self.thicknesses
        cdef double facing, whole, lowest, height, coarse = COARSE
        cdef const Sight* node
        cdef Slab* slab
        cdef Py_ssize_t i
        self.slabs.resize(planes.shape[0])
        for i in range(planes.shape[0]):
            node, slab = &sight.nodes[i], &self.slabs[i]
            slab.normal, slab.offset = at(planes, i)[0], planes[i, 3]
            facing, height = cosine(node, &slab.normal), off(slab, at(self.positions, i))
            whole = lowest = plane_thickness(node.distance, node.noise, facing) * (facing != 0)
            if node.resolution <= coarse:
                whole, lowest = LOCAL_THICKNESS * whole, LOWEST * whole
            slab.limit, thicknesses[i] = min(max(0.5 * height, lowest), whole), whole
            slab.holds_node = (plane_ids[i] != 0) | (height < slab.limit)
            slab.limit = max(slab.limit, whole * slab.holds_node)

    def assign(self, const double[:, ::1] samples, const int[:, ::1] pairs):
        """Return each sample's owner; whether it is on a plane; and its owner or else its winner."""
        cdef int64_t[::1] owners = np.empty(samples.shape[0], np.int64)
        cdef int64_t[::1] nearest = np.empty(samples.shape[0], np.int64)
        cdef uint8_t[::1] on_plane = np.empty(samples.shape[0], bool)
        cdef Verdict verdict
        cdef Py_ssize_t i
        with nogil:
            for i in range(samples.shape[0]):
                verdict = self.judge(at(samples, i), pairs[i, 0], pairs[i, 1])
                owners[i], on_plane[i] = verdict.owner, verdict.on_plane
                nearest[i] = verdict.owner if verdict.owner >= 0 else pairs[i, 0]
        return owners.base, on_plane.base, nearest.base

    def uncovered(
        self,
        scan,
        const int[:, ::1] pairs,
        const double[::1] distances,
        const uint8_t[::1] ground,
        double ground_range,
        double ground_radius,
        bint new_view,
    ):
        """Return the rows of the samples that are beyond their cover radius, and that radius.

        In a `new_view`, a sample with no winner gets the radius of a plane.
        """
        cdef const double[:, ::1] samples = scan.points
        cdef const double[::1] ranges = scan.ranges
        cdef int64_t[::1] rows = np.empty(samples.shape[0], np.int64)
        cdef double[::1] radii = np.empty(samples.shape[0])
        cdef NodeSight sight = self.sight
        cdef vector[double] fine = vector[double](sight.nodes.size() + 1)  # by winner, from -1
        cdef Py_ssize_t i, row, winner, count = 0, found = 0
        cdef bint coarse
        for i in range(<Py_ssize_t>sight.nodes.size()):
            fine[i + 1] = (
                cover_radius(&sight.spacing, sight.nodes[i].distance, sight.nodes[i].noise, False)
            )
        for i in range(samples.shape[0]):
            rows[count] = i
            count += distances[i] > fine[pairs[i, 0] + 1]
        for i in range(count):
            row = rows[found] = rows[i]
            winner = pairs[row, 0]
            coarse = (
                new_view if winner < 0
                else self.judge(at(samples, row), winner, pairs[row, 1]).on_plane
            )
            radii[found] = (
                cover_radius(&sight.spacing, ranges[row], sight.noise.at(ranges[row]), coarse)
            )
            if winner >= 0 and ground[winner] and ranges[row] < ground_range:
                radii[found] = min(radii[found], ground_radius)
            found += distances[row] > radii[found]
        return rows.base[:found], radii.base[:found]

    cdef inline Verdict judge(self, const Point* point, int a, int b) noexcept nogil:
        cdef const Slab* first = &self.slabs[a]
        cdef const Slab* second = &self.slabs[b]
        cdef bint in_a = off(first, point) < first.limit
        if in_a & first.holds_node:  # as most are
            return Verdict(a, True)
        cdef double limit = second.limit
        if not first.holds_node and first.limit:
            limit = min(first.limit, limit)
        cdef bint in_b = off(second, point) < limit
        if in_a | in_b:
            return Verdict(b if in_b & second.holds_node else -1, True)
        if first.holds_node | second.holds_node:
            return Verdict(a if second.holds_node else b, False)
        cdef Point to_a = minus(point, at(self.positions, a)), to_b = minus(
            point, at(self.positions, b)
        )
        cdef bint far_nearer = 3 * fabs(dot(&to_b, at(self.normals, b))) < fabs(
            dot(&to_a, at(self.normals, a))
        )
        return Verdict(a + far_nearer * (b - a), False)


cdef inline double off(const Slab* slab, const Point* point) noexcept nogil:
    return fabs(dot(point, &slab.normal) - slab.offset)


def tally(const int64_t[::1] owners, const double[::1] weights, Py_ssize_t nodes):
    """For each node, how many points it owns, and how many samples."""
    cdef double[:, ::1] sums = np.zeros((nodes + 1, 2))
    cdef Py_ssize_t i
    for i in range(owners.shape[0]):
        sums[owners[i] + 1, 0] += weights[i]
        sums[owners[i] + 1, 1] += 1
    return sums.base[1:].T.copy()


def without(const int[:, ::1] pairs, const uint8_t[::1] removed):
    """Return the pairs renumbered without the `removed` nodes. One node of each pair must stay."""
    cdef int[::1] rows = np.cumsum(np.logical_not(removed), dtype=np.intc) - 1
    cdef int[:, ::1] kept = np.empty((pairs.shape[0], 2), np.intc)
    cdef Py_ssize_t i
    cdef int a, b
    for i in range(pairs.shape[0]):
        a, b = pairs[i, 0], pairs[i, 1]
        kept[i, 0], kept[i, 1] = rows[a + removed[a] * (b - a)], rows[b + removed[b] * (a - b)]
    return kept.base
