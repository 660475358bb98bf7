"""Loops over a frame's samples and the two nodes nearest to each."""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t

from gng_perception.geometry._vectors cimport (
    Moments, Point, add, add_point, at, decompose, dot, minus, squared_distance
)


def assign(
    const double[:, ::1] samples,
    const int[:, ::1] pairs,
    const double[:, ::1] positions,
    const double[:, ::1] normals,
    const double[:, ::1] local_planes,
    const double[::1] thicknesses,
    const double[::1] lowest,
    const uint32_t[::1] planes,
):
    """Return each sample's owner, and whether it is on a plane.

    The owner is the one of its two nodes whose surface it is on. A sample within the thickness of
    a node's local plane goes to a node that is on a plane too, or else to -1; beside a low thing,
    only up to half its height, or to `lowest`. The rest go by nearness to the tangent planes.
    """
    cdef uint8_t[::1] on_plane = np.empty(positions.shape[0], np.uint8)
    cdef double[::1] limits = np.empty(positions.shape[0])
    cdef double height, limit
    cdef int64_t[::1] owners = np.empty(samples.shape[0], np.int64)
    cdef unsigned char[::1] inliers = np.empty(samples.shape[0], np.uint8)
    cdef const Point* point
    cdef Point to_a, to_b
    cdef bint in_a, in_b
    cdef Py_ssize_t i
    cdef int a, b
    with nogil:
        for a in range(positions.shape[0]):
            height = off(at(positions, a), local_planes, a)
            limits[a] = min(max(0.5 * height, lowest[a]), thicknesses[a])
            on_plane[a] = planes[a] != 0 or height < limits[a]
            if on_plane[a]:
                limits[a] = thicknesses[a]
        for i in range(samples.shape[0]):
            point, a, b = at(samples, i), pairs[i, 0], pairs[i, 1]
            in_a = off(point, local_planes, a) < limits[a]
            if in_a & on_plane[a]:  # as most are
                owners[i], inliers[i] = a, True
                continue
            limit = limits[b] if on_plane[a] or not limits[a] else min(limits[a], limits[b])
            in_b = off(point, local_planes, b) < limit
            inliers[i] = in_a | in_b
            if in_a | in_b:
                owners[i] = b if in_b & on_plane[b] else -1
            elif on_plane[a] | on_plane[b]:
                owners[i] = a if on_plane[b] else b
            else:
                to_a, to_b = minus(point, at(positions, a)), minus(point, at(positions, b))
                owners[i] = pairs[i, 3 * fabs(dot(&to_b, at(normals, b))) < fabs(dot(&to_a, at(normals, a)))]
    return owners.base, inliers.base.view(bool)


cdef inline double off(
    const Point* point, const double[:, ::1] planes, Py_ssize_t row
) noexcept nogil:
    return fabs(dot(point, at(planes, row)) - planes[row, 3])


def without(const int[:, ::1] pairs, const uint8_t[::1] doomed):
    """The pairs as they are once those nodes have been removed. One of each must stay."""
    cdef int[::1] rows = np.cumsum(np.logical_not(doomed), dtype=np.intc) - 1
    cdef int[:, ::1] kept = np.empty((pairs.shape[0], 2), np.intc)
    cdef Py_ssize_t i
    cdef int a, b
    for i in range(pairs.shape[0]):
        a, b = pairs[i, 0], pairs[i, 1]
        kept[i, 0], kept[i, 1] = rows[b if doomed[a] else a], rows[a if doomed[b] else b]
    return kept.base


def witnessed(
    const double[:, ::1] samples,
    const double[::1] gaps,
    const int[:, ::1] pairs,
    const double[:, ::1] positions,
    const uint32_t[::1] planes,
    const uint8_t[::1] wanted,
):
    """The pairs with a wanted node between which the surface runs without a break.

    It does if both are on one plane, or if the sample lies within its gap of halfway between them.
    """
    cdef int[:, ::1] edges = np.empty((samples.shape[0], 2), np.intc)
    cdef Py_ssize_t i, count = 0
    cdef double lead
    cdef int a, b
    with nogil:
        for i in range(samples.shape[0]):
            a, b = pairs[i, 0], pairs[i, 1]
            if not (wanted[a] | wanted[b]):
                continue
            lead = squared_distance(at(samples, i), at(positions, b))
            lead -= squared_distance(at(samples, i), at(positions, a))
            edges[count, 0], edges[count, 1] = a, b
            count += (planes[a] != 0) & (planes[a] == planes[b]) | (
                lead * lead <= 4 * gaps[i] ** 2 * squared_distance(at(positions, a), at(positions, b))
            )
    return edges.base[:count]


def errors(
    const double[:, ::1] samples,
    const uint8_t[::1] solid,
    const int[:, ::1] pairs,
    const double[:, ::1] positions,
    const double[:, ::1] normals,
    const double[::1] spread_weights,
    const double[::1] noise,
    const double[::1] least_distances,
):
    """Return each node's wins, error and utility, and the row of its worst sample or -1.

    A sample's error is h² + w d². It is d from the node, whose spread weight is w, and h
    from the node's tangent plane, less the noise. The utility is by how much the errors would grow
    without the node. The worst sample is a solid one beyond the node's least distance.
    """
    cdef Py_ssize_t i, a, b, count = positions.shape[0]
    cdef double[::1] wins = np.zeros(count), shifts = np.zeros(count), largest = np.zeros(count)
    cdef double[::1] totals = np.zeros(count), utilities = np.zeros(count)
    cdef int64_t[::1] worst = np.full(count, -1, np.int64)
    cdef Point to_a, to_b
    cdef double height_a, height_b, own, other, apart
    with nogil:
        # An error in the sensor's pose shifts a whole patch, which no further node would mend.
        for i in range(samples.shape[0]):
            a = pairs[i, 0]
            to_a = minus(at(samples, i), at(positions, a))
            wins[a] += 1
            shifts[a] += dot(&to_a, at(normals, a))
        for a in range(count):
            shifts[a] /= max(wins[a], 1)

        for i in range(samples.shape[0]):
            a, b = pairs[i, 0], pairs[i, 1]
            to_a, to_b = minus(at(samples, i), at(positions, a)), minus(at(samples, i), at(positions, b))
            height_a = dot(&to_a, at(normals, a)) - shifts[a]
            height_b = dot(&to_b, at(normals, b)) - shifts[b]
            own = max(height_a ** 2 - noise[a] ** 2, 0) + spread_weights[a] * dot(&to_a, &to_a)
            other = max(height_b ** 2 - noise[a] ** 2, 0) + spread_weights[a] * dot(&to_b, &to_b)
            totals[a] += own
            utilities[a] += other - own if a != b else 10 * own
            # A node on a sample that noise alone put far off would soon sink back beside this one.
            apart = dot(&to_a, &to_a) - min(height_a ** 2, (3 * noise[a]) ** 2)
            if own > largest[a] and apart > least_distances[a] ** 2 and solid[i]:
                largest[a], worst[a] = own, i
    return wins.base, totals.base, utilities.base, worst.base


def smoothed(
    const double[:, ::1] values, const int64_t[:, ::1] edges, const double[:, ::1] normals, int passes
):
    """Three values for each node, averaged this often with the neighbours on its own surface."""
    cdef Py_ssize_t i, a, b, count = 0, nodes = values.shape[0]
    cdef int64_t[:, ::1] alike = np.empty((edges.shape[0], 2), np.int64)
    cdef double[:, ::1] means = np.array(values), sums = np.array(values)
    cdef double[::1] degrees = np.ones(nodes)
    cdef int k, _
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        if dot(at(normals, a), at(normals, b)) > 0.9:
            alike[count, 0], alike[count, 1] = a, b
            degrees[a] += 1
            degrees[b] += 1
            count += 1
    for _ in range(passes):
        for i in range(count):
            a, b = alike[i, 0], alike[i, 1]
            for k in range(3):
                sums[a, k] += means[b, k]
                sums[b, k] += means[a, k]
        for a in range(nodes):
            for k in range(3):
                means[a, k] = sums[a, k] = sums[a, k] / degrees[a]
    return means.base


def paint(
    const uint8_t[:, ::1] samples, const int64_t[::1] owners, uint8_t[:, ::1] colours, float rate
):
    """Move each node's colour by this share of the way to the mean of its samples' colours."""
    cdef float[:, ::1] sums = np.zeros((colours.shape[0], 4), np.float32)
    cdef Py_ssize_t i, k
    cdef float share
    for i in range(owners.shape[0]):
        if owners[i] >= 0:
            sums[owners[i], 3] += 1
            for k in range(3):
                sums[owners[i], k] += samples[i, k]
    for i in range(colours.shape[0]):
        if sums[i, 3]:
            share, colours[i, 3] = rate if colours[i, 3] else 1, 255
            for k in range(3):
                colours[i, k] = <int>(share * sums[i, k] / sums[i, 3] + (1 - share) * colours[i, k] + 0.5)


def steps(
    const double[:, ::1] centroids,
    const int64_t[:, ::1] edges,
    const double[:, ::1] planes,
    const uint8_t[::1] seen,
):
    """For each node, the range of the heights along its plane's normal of its own and its seen
    neighbours' centroids; how many neighbours those are; and how many others it has."""
    cdef double[:, ::1] sums = np.zeros((centroids.shape[0], 4))
    cdef Py_ssize_t i, end, node, other
    cdef Point offset
    cdef double rise
    for i in range(edges.shape[0]):
        for end in range(2):
            node, other = edges[i, end], edges[i, 1 - end]
            offset = minus(at(centroids, other), at(centroids, node))
            rise = dot(&offset, at(planes, node)) * seen[other]
            sums[node, 0], sums[node, 1] = max(sums[node, 0], rise), min(sums[node, 1], rise)
            sums[node, 3 - seen[other]] += 1
    return sums.base[:, 0] - sums.base[:, 1], sums.base[:, 2], sums.base[:, 3]


def fit(
    const double[:, ::1] samples,
    const double[::1] weights,
    const int64_t[::1] owners,
    const uint8_t[::1] inliers,
    const int64_t[:, ::1] edges,
    const double[:, ::1] local_planes,
    const double[:, ::1] positions,
    const double[:, ::1] normals,
    const double[::1] extrusion,
):
    """Fit a plane to each node's samples. `normals` are the last fit's, and zero if not known.

    Return the samples' total weight, whether they are a large plane's, their centroid as an offset
    from the node, their RMS distance from it, the plane's normal, and the three deviations, the
    least first. A 2-D scan's lines are fitted as strips,
    along the unit vector `extrusion`; otherwise that is zero.
    """
    cdef Py_ssize_t i, k, a, b, count = positions.shape[0]
    cdef double[:, ::1] own = np.zeros((count, 10)), pooled
    cdef double[:, ::1] fitted = np.zeros((count, 3)), spreads = np.zeros((count, 3))
    cdef double[::1] totals = np.zeros(count), radii = np.zeros(count)
    cdef uint8_t[::1] on_plane = np.zeros(count, np.uint8)
    cdef double share
    cdef Moments* m
    for i in range(samples.shape[0]):
        a = owners[i]
        if a >= 0:
            totals[a] += weights[i]
            on_plane[a] |= inliers[i]
            add_point(<Moments*>&own[a, 0], at(samples, i), at(positions, a), sqrt(weights[i]))

    # A node has few samples, so it borrows its neighbours', unless a crease lies between them.
    pooled = own.copy()
    for i in range(edges.shape[0]):
        a, b = edges[i, 0], edges[i, 1]
        if on_plane[a] and squared_distance(at(local_planes, a), at(local_planes, b)) > 0.01:
            continue
        if own[a, 0] and own[b, 0] and on_plane[a] == on_plane[b]:
            share = dot(at(normals, a), at(normals, b))
            share = max(share, 0) if share else 1
            for k in range(4):
                share *= share
            borrow(pooled, own, positions, a, b, 0.02 + 0.3 * share)
            borrow(pooled, own, positions, b, a, 0.02 + 0.3 * share)

    for i in range(count):
        if own[i, 0]:
            extrude(<Moments*>&pooled[i, 0], <const Point*>&extrusion[0])
            decompose(<const Moments*>&pooled[i, 0], <Point*>&fitted[i, 0], &spreads[i, 0])
            m = <Moments*>&own[i, 0]
            radii[i] = sqrt(max(m.xx + m.yy + m.zz, 0) / m.weight)
            m.x, m.y, m.z = m.x / m.weight, m.y / m.weight, m.z / m.weight
    return totals.base, on_plane.base.view(bool), own.base[:, 1:4], radii.base, fitted.base, spreads.base


cdef inline void extrude(Moments* m, const Point* axis) noexcept nogil:
    cdef double spread = m.xx + m.yy + m.zz - (m.x * m.x + m.y * m.y + m.z * m.z) / m.weight
    m.xx += spread * axis.x * axis.x
    m.yy += spread * axis.y * axis.y
    m.zz += spread * axis.z * axis.z
    m.xy += spread * axis.x * axis.y
    m.xz += spread * axis.x * axis.z
    m.yz += spread * axis.y * axis.z


cdef inline void borrow(
    double[:, ::1] pooled,
    const double[:, ::1] own,
    const double[:, ::1] positions,
    Py_ssize_t node,
    Py_ssize_t lender,
    double share,
) noexcept nogil:
    cdef Moments part
    cdef int k
    for k in range(10):
        (<double*>&part)[k] = share * own[lender, k]
    add(<Moments*>&pooled[node, 0], &part, at(positions, lender), at(positions, node))
