"""The loops of a learning step: errors and utilities, and which edges are made and cut."""

import numpy as np

from gng_perception.mapping.covering import GROUND_RADIUS, GROUND_RANGE

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, dot, minus, squared_distance
from gng_perception.mapping._sight cimport NodeSight, Sight, cover_radius, least_spacing, undersampled

# The weight of a sample's squared distance from its node, relative to its squared distance from the
# tangent plane. With a lower weight off the planes, small objects get too few nodes.
cdef double SPREAD_ON_PLANES = 0.0025, SPREAD_OFF_PLANES = 0.07
# The share of a node's error and utility that each update replaces.
cdef double SMOOTHING = 0.3
# No node is inserted at a voxel with under this share of the mean count: likely a flying pixel.
cdef double LEAST_FILL = 0.3
# A node is crowded by a neighbour that is nearer than this share of the least spacing.
# Off the planes, noise and curvature push nodes about, and more would keep replacing them.
cdef double CROWDED_ON_PLANES = 0.92, CROWDED_OFF_PLANES = 0.58
# A scan that is THINNING times coarser than a node's best scan drops the node only if it is
# crowded, or is HEADROOM metres above the sensor. Otherwise a robot's map thins out behind it.
cdef double THINNING = 1.2, HEADROOM = 0.5
# Frames that sample both ends of an edge well and do not renew it, before it is cut.
cdef int MAX_EDGE_AGE = 5
# The longest edge that is kept, in node spacings.
cdef double LONGEST_EDGE = 2.6

cdef enum:
    RECENT_BITS = 12

cdef struct Tally:  # of the samples that one node wins
    double wins, shift, error, utility, largest
    double spread_weight, variance, least_squared


def update_errors(local, NodeSight sight, scan, const int[:, ::1] pairs):
    """Update the nodes' errors and utilities. Return their wins, and where to split each, or -1.

    A sample's error is h² + w d². It is d from the node, whose spread weight is w, and h from the
    node's tangent plane, less the noise. The utility is by how much the errors would grow without
    the node. A split goes to the row of the sample with the largest error that is far enough away.
    """
    cdef const double[:, ::1] samples = scan.points, positions = local.positions
    cdef const double[:, ::1] normals = local.normals
    cdef const double[::1] weights = scan.weights
    cdef const uint32_t[::1] planes = local.planes
    cdef float[::1] errors = local.errors, utilities = local.utilities
    cdef Py_ssize_t i, a, b, count = positions.shape[0]
    cdef double[::1] wins = np.empty(count)
    cdef int64_t[::1] worst = np.full(count, -1, np.int64)
    cdef vector[Tally] tallies = vector[Tally](count)
    cdef double height_a, height_b, own, other, apart, rate
    cdef double least_fill = LEAST_FILL * scan.weights.mean()
    cdef const Sight* node
    cdef Tally* tally
    cdef Point to_a, to_b
    with nogil:
        # An error in the sensor's pose shifts a whole patch, which no further node would mend.
        for i in range(samples.shape[0]):
            a = pairs[i, 0]
            to_a = minus(at(samples, i), at(positions, a))
            tallies[a].wins += 1
            tallies[a].shift += dot(&to_a, at(normals, a))
        for a in range(count):
            node, tally = &sight.nodes[a], &tallies[a]
            tally.shift /= max(tally.wins, 1)
            tally.spread_weight = SPREAD_ON_PLANES if planes[a] else SPREAD_OFF_PLANES
            tally.variance = node.noise * node.noise
            apart = least_spacing(&sight.spacing, node.distance, node.noise, planes[a] > 0)
            tally.least_squared = apart * apart + tally.variance

        for i in range(samples.shape[0]):
            a, b = pairs[i, 0], pairs[i, 1]
            to_a, to_b = (
                minus(at(samples, i), at(positions, a)), minus(at(samples, i), at(positions, b))
            )
            tally = &tallies[a]
            height_a = dot(&to_a, at(normals, a)) - tally.shift
            height_b = dot(&to_b, at(normals, b)) - tallies[b].shift
            own = over(height_a * height_a, tally.variance) + tally.spread_weight * dot(&to_a, &to_a)
            other = over(height_b * height_b, tally.variance) + tally.spread_weight * dot(&to_b, &to_b)
            tally.error += own
            tally.utility += other - own + 10 * own * (a == b)
            # A node on a sample that noise alone put far off would soon sink back beside this one.
            apart = dot(&to_a, &to_a) - min(height_a * height_a, 9 * tally.variance)
            own *= (apart > tally.least_squared) & (weights[i] >= least_fill)
            worst[a] += (own > tally.largest) * (i - worst[a])
            tally.largest = max(tally.largest, own)

        for a in range(count):
            node, tally, wins[a] = &sight.nodes[a], &tallies[a], tallies[a].wins
            if tally.wins and node.adaptable:
                rate = SMOOTHING if errors[a] > 0 else 1
                errors[a] += rate * (tally.error / node.distance - errors[a])
                utilities[a] += rate * (max(tally.utility, 0) / node.distance - utilities[a])
    return wins.base, worst.base


cdef inline double over(double value, double floor) noexcept nogil:
    return max(value, floor) - floor


def drop_costs(local, NodeSight sight, const uint8_t[::1] candidates):
    """What it costs to drop each node: negative if it is crowded, and inf if it must stay."""
    cdef const double[:, ::1] positions = local.positions, local_planes = local.local_planes
    cdef const double[::1] spacings = local.spacings
    cdef const float[::1] best = local.resolutions, utilities = local.utilities
    cdef const uint32_t[::1] planes = local.planes
    cdef const uint8_t[::1] ground = local.ground, stored = local.stored
    cdef const int64_t[:, ::1] edges = local.edges
    cdef Py_ssize_t i, a, b, count = positions.shape[0]
    cdef double[::1] costs = np.full(count, INFINITY), room = np.empty(count)
    cdef uint8_t[::1] crowded = np.zeros(count, bool)
    cdef double ground_radius = GROUND_RADIUS, ground_range = GROUND_RANGE
    cdef const Sight* node
    cdef bint on_plane, needed
    for i in range(count):
        node, on_plane = &sight.nodes[i], planes[i] > 0
        # Use the resolution of the node's best scan, or the map would thin out behind the robot.
        room[i] = least_spacing(&sight.spacing, node.distance, node.noise, on_plane)
        room[i] *= min(best[i] / node.resolution, 1)
        room[i] *= CROWDED_ON_PLANES if on_plane else CROWDED_OFF_PLANES
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        if squared_distance(at(positions, a), at(positions, b)) < min(room[a], room[b]) ** 2:
            crowded[a] = crowded[b] = True
    for i in range(count):
        if not candidates[i] or stored[i] or not best[i]:
            continue
        node, on_plane = &sight.nodes[i], planes[i] > 0
        # Keep a node that covering would put back at once.
        needed = 1.3 * spacings[i] > cover_radius(&sight.spacing, node.distance, node.noise, on_plane)
        needed |= ground[i] & (1.3 * spacings[i] > ground_radius) & (node.distance < ground_range)
        # Keep a node that the map needs though this scan does not, as between a LiDAR's rings.
        needed |= (node.to_sensor.z > -HEADROOM) & (node.resolution > THINNING * best[i])
        needed |= on_plane & undersampled(node, at(local_planes, i), spacings[i], sight.gap_angle)
        if crowded[i] or not needed:
            costs[i] = -1 / (utilities[i] + 1e-30) if crowded[i] else utilities[i]
    return costs.base


def leaving_one(const int[:, ::1] pairs, const uint8_t[::1] chosen):
    """Return `chosen` without the winners whose runners-up are chosen too, so that each sample
    keeps a node."""
    cdef uint8_t[::1] fewer = np.array(chosen, bool)
    cdef Py_ssize_t i
    for i in range(pairs.shape[0]):
        if chosen[pairs[i, 0]] & chosen[pairs[i, 1]]:
            fewer[pairs[i, 0]] = False
    return fewer.base


def witnessed(local, scan, const int[:, ::1] pairs, const uint8_t[::1] wanted):
    """Return the pairs of winner and runner-up that an unbroken surface joins, as edges.

    Both nodes must be on one plane, or the sample must be within one ray gap of halfway between
    them. One must be `wanted`. Most repeats are left out.
    """
    cdef const double[:, ::1] samples = scan.points, positions = local.positions
    cdef const double[::1] ranges = scan.ranges
    cdef const uint32_t[::1] planes = local.planes
    cdef int[:, ::1] edges = np.empty((samples.shape[0], 2), np.intc)
    cdef vector[uint64_t] recent = vector[uint64_t](1 << RECENT_BITS)
    cdef double lead, gap_angle = scan.gap_angle
    cdef Py_ssize_t i, a, b, count = 0
    cdef uint64_t key, before
    cdef bint new
    with nogil:
        for i in range(samples.shape[0]):
            a, b = pairs[i, 0], pairs[i, 1]
            if not (wanted[a] | wanted[b]):
                continue
            lead = squared_distance(at(samples, i), at(positions, b))
            lead -= squared_distance(at(samples, i), at(positions, a))
            key = (<uint64_t>min(a, b) << 32 | max(a, b)) * 0x9E3779B97F4A7C15ULL
            before = recent[key >> (64 - RECENT_BITS)]
            new = (a != b) & (before != key) & ((planes[a] != 0) & (planes[a] == planes[b]) | (
                lead * lead <= 4 * (gap_angle * ranges[i]) ** 2
                * squared_distance(at(positions, a), at(positions, b))
            ))
            recent[key >> (64 - RECENT_BITS)] = before + new * (key - before)
            edges[count, 0], edges[count, 1] = a, b
            count += new
    return edges.base[:count]


def aged(local, const uint8_t[::1] ageing, const uint8_t[::1] learned, int frames):
    """Return the edges and their ages, after ageing those between `ageing` nodes by `frames`.

    Edges that are too old are left out, and so are the overlong edges of `learned` nodes.
    """
    cdef const double[:, ::1] positions = local.positions
    cdef const double[::1] spacings = local.spacings
    cdef const int64_t[:, ::1] edges = local.edges
    cdef const uint8_t[::1] ages = local.ages
    cdef int64_t[:, ::1] kept = np.empty((edges.shape[0], 2), np.int64)
    cdef uint8_t[::1] new_ages = np.empty(edges.shape[0], np.uint8)
    cdef Py_ssize_t i, a, b, count = 0
    cdef double longest
    cdef bint too_long
    cdef int age
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        age = ages[i] + min(frames, MAX_EDGE_AGE) * (ageing[a] & ageing[b])
        longest = LONGEST_EDGE / 2 * (spacings[a] + spacings[b])
        too_long = squared_distance(at(positions, a), at(positions, b)) > longest * longest
        kept[count, 0], kept[count, 1], new_ages[count] = a, b, age
        count += (age <= MAX_EDGE_AGE) & ~(too_long & (learned[a] | learned[b]))
    return kept.base[:count], new_ages.base[:count]
