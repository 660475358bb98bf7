"""The log-odds that each node loses by a scan's rays."""

import numpy as np

from gng_perception.mapping._sight import COARSEST_ADAPTATION
from gng_perception.mapping.observation import FACING
from gng_perception.mapping.view import COARSE

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, squared_distance
from gng_perception.mapping._sight cimport NodeSight, Sight

# Log-odds lost in one scan. SURE_MISS: rays surely passed through the node. MISS: a ray may have.
# SHARED_MISS: weak evidence, such as rays through other nodes of the same connected part.
SURE_MISS = 4.5
cdef double MISS = 1.6, SHARED_MISS = 0.25
# A scan is as good as the one that found a node if it is at most this many times coarser.
cdef double SAME_RESOLUTION = 1.3
# Metres. Nearer than this, a thing that gives no return may be inside the sensor's minimum range.
cdef double BLIND_ZONE = 1.0


def misses(
    local, seen, rays, const double[::1] cosines, const int64_t[::1] things, const uint8_t[::1] idle
):
    """Return the log-odds that each node loses, given its ray test and its cosine of incidence.
    `things` numbers the connected parts off the planes. `idle` marks the nodes that the sensor's
    previous scan did not see."""
    scan = seen.scan
    cdef NodeSight sight = seen.of(local)
    cdef const double[:, ::1] positions = local.positions, viewpoints = local.viewpoints
    cdef const double[::1] spacings = local.spacings, straight = rays.straight
    cdef const float[::1] best = local.resolutions
    cdef const uint16_t[::1] sensors = local.sensors
    cdef const uint32_t[::1] planes = local.planes
    cdef const uint8_t[::1] through = rays.through, is_open = rays.open, reached = rays.reached
    cdef const uint8_t[::1] absent = rays.absent, hidden = rays.hidden
    cdef Py_ssize_t i, count = positions.shape[0]
    cdef double[::1] lost = np.zeros(count)
    cdef vector[double] votes = vector[double](count)
    cdef vector[uint8_t] dense = vector[uint8_t](count), replaced = dense
    cdef double coarse = COARSE, least_facing = FACING, coarsest = COARSEST_ADAPTATION
    cdef double sure = SURE_MISS
    cdef double sample_angle = scan.sample_angle, farthest = 0.8 * scan.ranges.max(initial=0), before
    cdef bint rings = scan.has_rings, own_frame = scan.in_sensor_frame, own, facing, same_rays, as_good
    cdef int sensor = seen.sensor
    cdef const Sight* node
    cdef Point origin
    origin.x, origin.y, origin.z = scan.origin
    for i in range(count):
        node, own, facing = &sight.nodes[i], sensors[i] == sensor, cosines[i] > least_facing
        same_rays = own & (squared_distance(at(viewpoints, i), &origin) < (0.002 * node.distance) ** 2)
        # A thin object may fit between the rays, unless rays this sparse have found it before.
        as_good = node.resolution < SAME_RESOLUTION * best[i]
        dense[i] = node.resolved & (sight.gap_angle * node.distance < coarse) & (cosines[i] != 0)
        dense[i] |= as_good & (not rings)
        if through[i] and (dense[i] or (as_good and facing)):
            lost[i] = sure if node.resolution < coarse else MISS
        elif through[i] and straight[i] < INFINITY and sample_angle * node.distance < 2 * spacings[i]:
            lost[i] = MISS if same_rays else SHARED_MISS * facing

        # Against the sky nothing returns. That is evidence only if the node was sure to return.
        if is_open[i] & (planes[i] == 0) & own & own_frame:
            before = sqrt(squared_distance(at(viewpoints, i), at(positions, i)))
            if same_rays or (facing and BLIND_ZONE < node.distance < min(1.1 * before, farthest)):
                lost[i] = SHARED_MISS if rings else MISS
        votes[things[i]] += ((lost[i] > 0) & (planes[i] == 0)) - (not (absent[i] | hidden[i])) - 0.05

        # An unseen node is stale if its ray ends on a surface that other nodes represent. On a
        # plane, that holds only for a node from a far coarser scan, whose height was a guess.
        if reached[i] & idle[i]:
            replaced[i] = coarsest * node.resolution < best[i] if planes[i] else dense[i] | same_rays

    for i in range(count):
        # Between rings or at the horizon no ray passes a node, so its connected part decides.
        if (votes[things[i]] > 0) & absent[i]:
            lost[i] = max(lost[i], MISS if dense[i] else SHARED_MISS)
        lost[i] = max(lost[i], MISS * replaced[i])
    return lost.base
