"""How one scan sees each node: from how far, how finely, and so how densely nodes may be put."""

cimport cython
import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t, uint16_t, uint32_t

from gng_perception.geometry._vectors cimport Point, at, dot, minus

# Covering leaves no sample farther from a node than this many times the spacing that the budget
# would give if it were spread evenly: on planes, and off them.
cdef double COVER_ON_PLANES = 5.0, COVER_OFF_PLANES = 1.3
# Metres. Off the planes that distance stops growing at this range, or far cars would touch trees.
cdef double FAR = 10.0
# No node is put closer to another than this many times the gap between samples, or the noise.
cdef double LEAST_GAPS = 1.3, LEAST_NOISES = 2.6
# On a large plane, the gap between samples counts this many times.
cdef double PLANE_SPACING = 3
# A scan moves a node unless it resolves it this many times more coarsely than the best scan did,
# so a map keeps its detail when it is seen again from afar.
COARSEST_ADAPTATION = 2.5
# A scan takes a node over from another sensor that still sees it only if the scan's resolution is
# under this share of that sensor's.
cdef double TAKEOVER = 0.8


@cython.final
cdef class NodeSight:
    """Each node's range, noise and resolution in a scan. Valid until nodes come, go or move."""

    def __init__(self, seen, local):
        self.noise, self.gap_angle = seen.scan.noise.curve, seen.scan.gap_angle
        self.spacing, self.positions = spacing_for(seen), local.positions
        self.ranges, self.adaptable = np.empty(len(local)), np.empty(len(local), bool)
        self.seen_by_others = np.zeros(len(local), bool)
        if len(seen.others_saw):
            self.seen_by_others = np.isin(local.ids, seen.others_saw)

        cdef const double[:, ::1] positions = local.positions
        cdef const float[::1] best = local.resolutions
        cdef const uint16_t[::1] sensors = local.sensors
        cdef const uint8_t[::1] shared = self.seen_by_others
        cdef double[::1] ranges = self.ranges
        cdef uint8_t[::1] adaptable = self.adaptable
        cdef double coarsest = COARSEST_ADAPTATION
        cdef int sensor = seen.sensor
        cdef Point origin
        cdef Sight* sight
        cdef Py_ssize_t i
        origin.x, origin.y, origin.z = seen.scan.origin
        self.nodes.resize(positions.shape[0])
        for i in range(positions.shape[0]):
            sight = &self.nodes[i]
            sight.to_sensor = minus(&origin, at(positions, i))
            sight.distance = ranges[i] = sqrt(dot(&sight.to_sensor, &sight.to_sensor)) + 1e-9
            sight.noise = self.noise.at(sight.distance)
            sight.resolution = max(self.gap_angle * sight.distance, 3 * sight.noise)
            sight.resolved = (sight.resolution < coarsest * best[i]) | (best[i] == 0)
            sight.adaptable = adaptable[i] = sight.resolved & (
                not shared[i] or sensors[i] == sensor or sight.resolution < TAKEOVER * best[i]
            )

    def cosines(self, const double[:, ::1] normals):
        """Return each node's cosine of incidence on a plane with the given normal."""
        cdef double[::1] found = np.empty(normals.shape[0])
        cdef Py_ssize_t i
        for i in range(normals.shape[0]):
            found[i] = cosine(&self.nodes[i], at(normals, i))
        return found.base

    def least_reaches(self, const uint32_t[::1] planes):
        """How far each node must reach for samples, however small its patch, given its plane id."""
        cdef double[::1] found = np.empty(planes.shape[0])
        cdef const Sight* sight
        cdef Py_ssize_t i
        for i in range(planes.shape[0]):
            sight = &self.nodes[i]
            found[i] = least_spacing(&self.spacing, sight.distance, sight.noise, planes[i] > 0)
            found[i] *= 1 + 0.3 * sight.resolved
        return found.base

    def least_spacings(self, const double[::1] ranges, bint on_plane):
        """Return the least spacing of nodes at each of these ranges."""
        cdef double[::1] found = np.empty(ranges.shape[0])
        cdef Py_ssize_t i
        for i in range(ranges.shape[0]):
            found[i] = least_spacing(&self.spacing, ranges[i], self.noise.at(ranges[i]), on_plane)
        return found.base


cdef Spacing spacing_for(seen) except *:
    scan, asked = seen.scan, seen.parameters.min_node_spacing
    even = scan.sample_angle * (len(scan.points) / seen.budget) ** (1 if scan.image.planar else 0.5)
    cdef Spacing spacing
    spacing.least_angles[0] = LEAST_GAPS * max(scan.sample_angle, scan.gap_angle)
    spacing.least_angles[1] = LEAST_GAPS * max(PLANE_SPACING * scan.sample_angle, scan.gap_angle)
    spacing.least_lengths[:] = [asked / PLANE_SPACING, asked]
    spacing.cover_angles[:] = [min(even * COVER_OFF_PLANES, 0.5), min(even * COVER_ON_PLANES, 0.5)]
    spacing.cover_ranges[:] = [FAR, INFINITY]
    spacing.least_noises = LEAST_NOISES
    return spacing
