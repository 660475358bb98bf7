"""The loops that fit each node to the samples that it owns."""

cimport cython
import numpy as np

from gng_perception.mapping.covering import MIN_SUPPORT
from gng_perception.mapping.nodes import MOST_WEIGHT
from gng_perception.mapping.observation import EDGE_ON
from gng_perception.mapping.view import TERRAIN

from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport (
    Moments, Point, add, add_point, at, clip, decompose,
    dot, mean_of, minus, moved, put, squared_distance, unit
)
from gng_perception.mapping._sight cimport NodeSight, Sight, cosine, cover_radius, undersampled
from gng_perception.sensing._noise cimport plane_thickness

# The most of the way to its samples' centroid that a node moves along its surface in a scan.
cdef double CENTROID_RATE = 0.5
# A node's spacing, in RMS distances of its samples.
cdef double SPACING_A_RADIUS = 2.15
# The height error shared by the nodes within COMMON_EDGES edges is the scan's, not their own. Its
# correction fades where under LEAST_COVERAGE of those nodes are seen.
cdef int COMMON_EDGES = 4
cdef double LEAST_COVERAGE = 0.25
# Ground with a resolution coarser than FINE metres moves by only GROUND_RATE of that shared error.
# A higher rate bends the ground.
cdef double FINE = 0.02, GROUND_RATE = 0.45
# The share of a node's step, and of its colour, that each scan replaces.
cdef double STEP_RATE = 0.3
cdef float COLOUR_RATE = 0.5
# The most weight that a node keeps once the sensor has moved, as each pose has a new error. Coarse
# ground is exempt. More lags behind each view, and less keeps more of the view's noise.
cdef double MOVED_WEIGHT = 0.35

cdef struct Patch:  # the samples of one node
    Point to_centroid
    double points, radius
    uint8_t on_plane  # some lie on a large plane
    uint8_t owning  # there are enough to count
    uint8_t fitted  # `owning`, and the scan may move the node
    uint8_t at_border  # an edge of the node joins an owning node to one that is not
    uint8_t flat  # the samples define a normal
    uint8_t partial  # the samples do not show where the patch ends

cdef struct Mean:  # over a node's surroundings
    float values[4]  # the share that is seen, its height error, and that weighted; the last pads

cdef struct Link:
    int a, b


@cython.final
cdef class Patches:
    """Fits the nodes to their samples. Call the methods in order: they change the graph."""

    cdef object local, seen
    cdef NodeSight sight
    cdef const int64_t[:, ::1] edges
    cdef const double[:, ::1] positions, normals, local_planes
    cdef const uint32_t[::1] planes
    cdef vector[Patch] patches
    cdef vector[Moments] moments  # about the sensor

    def __init__(self, local, seen, ownership):
        """Sum up each node's samples."""
        self.local, self.seen, self.sight = local, seen, seen.of(local)
        self.edges, self.positions, self.normals = local.edges, local.positions, local.normals
        self.planes, self.local_planes = local.planes, local.local_planes
        cdef const double[:, ::1] samples = seen.scan.points
        cdef const double[::1] weights = seen.scan.weights
        cdef const int64_t[::1] owners = ownership.owners
        cdef const uint8_t[::1] on_plane = ownership.on_plane
        cdef Point origin
        cdef double support = MIN_SUPPORT
        cdef Moments about_node
        cdef Patch* patch
        cdef Py_ssize_t i, a
        origin.x, origin.y, origin.z = seen.scan.origin
        self.patches.resize(len(local))
        self.moments.resize(len(local))
        with nogil:
            for i in range(samples.shape[0]):
                a = owners[i]
                if a >= 0:
                    self.patches[a].points += weights[i]
                    self.patches[a].on_plane |= on_plane[i]
                    add_point(&self.moments[a], at(samples, i), &origin, sqrt(weights[i]))
            for a in range(self.positions.shape[0]):
                patch, about_node = &self.patches[a], Moments(0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
                if patch.points:
                    add(&about_node, &self.moments[a], &origin, at(self.positions, a))
                    patch.to_centroid = mean_of(&about_node)
                    patch.radius = sqrt(
                        max(about_node.xx + about_node.yy + about_node.zz, 0) / about_node.weight
                    )
                    # A node on a plane ignores a few points off that plane, such as rain.
                    patch.owning = patch.points >= support or patch.on_plane or not self.planes[a]
                    patch.fitted = patch.owning & self.sight.nodes[a].adaptable

    def mark_seen(self):
        """Set `last_seen`. Nodes finer than the scan may get no sample, so neighbours count too."""
        cdef double[::1] last_seen = self.local.last_seen
        cdef const float[::1] log_odds = self.local.log_odds
        cdef double time = self.seen.time
        cdef Patch* patches = self.patches.data()
        cdef Py_ssize_t i, a, b
        for i in range(self.edges.shape[0]):
            a, b = self.edges[i, 0], self.edges[i, 1]
            if patches[a].owning != patches[b].owning:
                patches[a].at_border = patches[b].at_border = True
        for a in range(last_seen.shape[0]):
            if (
                patches[a].owning
                | (patches[a].at_border & (not self.sight.nodes[a].resolved) & (log_odds[a] > 0))
            ):
                last_seen[a] = time

    def measure_normals(self):
        """Return this scan's normal for each node, toward the sensor; zero if it shows none."""
        scan = self.seen.scan
        cdef vector[Moments] pooled = self.moments
        cdef double[:, ::1] found = np.zeros((self.positions.shape[0], 3))
        cdef double facing, edge_on = EDGE_ON if scan.rays_known or scan.has_rings else -1
        cdef Point normal, extrusion, zero = Point(0, 0, 0)
        cdef double[3] spreads
        cdef Py_ssize_t a
        extrusion.x, extrusion.y, extrusion.z = scan.plane_of_rays
        self.pool(pooled.data())
        for a in range(found.shape[0]):
            if not self.patches[a].fitted:
                continue
            normal, spreads[0], spreads[1], spreads[2] = zero, 0, 0, 0
            extrude(&pooled[a], &extrusion)
            decompose(&pooled[a], &normal, spreads)
            facing = cosine(&self.sight.nodes[a], &normal)
            # A lone sample or a tuft has no normal, nor has one of a LiDAR's rings. Noise spreads
            # a ring along its rays, into a plane that holds the sensor.
            self.patches[a].flat = (
                spreads[1] > max(
                    0.2 * spreads[2], 1.3 * spreads[0], 1e-6 * self.sight.nodes[a].distance
                )
            ) & ((fabs(facing) > edge_on) | (spreads[1] > 0.7 * spreads[2]))
            put(found, a, moved(&zero, copysign(self.patches[a].flat, facing), &normal))
        return found.base

    cdef void pool(self, Moments* pooled) noexcept nogil:
        """Add each node's neighbours' moments to its few samples, unless a crease lies between."""
        cdef const Patch* patches = self.patches.data()
        cdef Moments first, second
        cdef Py_ssize_t i, k, a, b
        cdef double share
        for i in range(self.edges.shape[0]):
            a, b = self.edges[i, 0], self.edges[i, 1]
            if not (
                (patches[a].points > 0) & (patches[b].points > 0)
                & (patches[a].on_plane == patches[b].on_plane)
            ):
                continue
            if (
                patches[a].on_plane
                & (squared_distance(at(self.local_planes, a), at(self.local_planes, b)) > 0.01)
            ):
                continue
            share = dot(at(self.normals, a), at(self.normals, b))
            share = 0.5 * (share + fabs(share)) + (share == 0)  # an unknown normal agrees
            for k in range(4):
                share *= share
            share, first, second = 0.02 + 0.3 * share, self.moments[a], self.moments[b]
            for k in range(10):
                (<double*>&pooled[a])[k] += share * (<double*>&second)[k]
            for k in range(10):
                (<double*>&pooled[b])[k] += share * (<double*>&first)[k]

    def turn(self, double[:, ::1] normals):
        """Blend the measured normals with the old ones, and make them the graph's."""
        cdef const double[::1] spacings = self.local.spacings
        cdef const Point* old
        cdef Patch* patch
        cdef Py_ssize_t a
        for a in range(normals.shape[0]):
            patch, old = &self.patches[a], at(self.normals, a)
            if patch.flat:
                put(normals, a, unit(moved(at(normals, a), dot(at(normals, a), old) > 0, old)))
            else:
                put(normals, a, old[0])
            if not patch.fitted:
                continue
            # On a large plane, a ring of samples says how high the surface is, but not how it is
            # tilted or where it ends. Nor does a patch that the edge of the view cuts.
            patch.partial = patch.on_plane and not patch.flat
            if self.planes[a]:
                patch.partial |= undersampled(
                    &self.sight.nodes[a], at(self.local_planes, a), spacings[a], self.sight.gap_angle
                )
                if patch.partial:
                    put(normals, a, at(self.local_planes, a)[0])
            patch.partial |= patch.at_border
        self.normals, self.local.normals = normals, normals.base

    def weigh_steps(self, const int64_t[:, ::1] ground_edges):
        """Update each ground node's running mean of the step height around it, within one scan.

        A scan that misses a neighbour may miss the step, so it can only raise the figure.
        """
        cdef const uint8_t[::1] ground = self.local.ground
        cdef float[::1] steps = self.local.steps
        cdef double[:, ::1] sums = np.zeros((steps.shape[0], 4))  # highest, lowest, seen, unseen
        cdef uint32_t terrain = TERRAIN
        cdef const Patch* patches = self.patches.data()
        cdef Py_ssize_t i, end, a, b
        cdef Point first, second, offset
        cdef double rise, before
        cdef int seen
        for i in range(ground_edges.shape[0]):
            for end in range(2):
                a, b = ground_edges[i, end], ground_edges[i, 1 - end]
                first = moved(at(self.positions, a), 1, &patches[a].to_centroid)
                second = moved(at(self.positions, b), 1, &patches[b].to_centroid)
                offset, seen = minus(&second, &first), patches[b].fitted & patches[b].on_plane
                rise = dot(&offset, at(self.local_planes, a)) * seen
                sums[a, 0], sums[a, 1] = max(sums[a, 0], rise), min(sums[a, 1], rise)
                sums[a, 3 - seen] += 1
        for a in range(steps.shape[0]):
            rise = sums[a, 0] - sums[a, 1]
            if patches[a].fitted & patches[a].on_plane & ground[a] and (
                rise > steps[a] or (sums[a, 2] >= 3 and not sums[a, 3] and self.planes[a] > terrain)
            ):
                before = rise if steps[a] == INFINITY else steps[a]
                steps[a] = before + STEP_RATE * (rise - before)

    def move(self):
        """Move each node along its normal, and toward its samples' centroid.

        Two scans may disagree by more than a kerb is high, but the samples of one do not. So only
        a node's difference from its neighbours enters its weighted mean. What they have in common
        moves them all, the unseen ones too, and so no seam forms where a scan ends.
        """
        local = self.local
        cdef const float[::1] best = local.resolutions, thicknesses = local.thicknesses
        cdef const uint8_t[::1] ground = local.ground
        cdef float[::1] weights = local.weights
        cdef Py_ssize_t a, count = weights.shape[0]
        # A scan that is learned in several rounds counts once.
        cdef uint8_t[::1] known = (local.weights > 0) & ~local.new
        cdef double[:, ::1] positions = np.empty((count, 3))
        cdef vector[double] ratios = vector[double](count, 1)  # of the old variance to the scan's
        cdef vector[Mean] means = vector[Mean](count)
        cdef double height, own, bounded, coverage, weight, earlier, rate, lift, most = MOST_WEIGHT
        cdef double most_earlier = MOVED_WEIGHT if self.seen.has_moved else INFINITY
        cdef bint free, has_moved, steady, learns = self.seen.parameters.steps_per_frame > 0
        cdef const Patch* patch
        cdef Point lifted
        for a in range(count):
            patch = &self.patches[a]
            known[a] &= patch.owning
            if known[a]:
                ratios[a] = (best[a] / self.sight.nodes[a].resolution) ** 2
                height = clip(
                    dot(&patch.to_centroid, at(self.normals, a)), -thicknesses[a], thicknesses[a]
                )
                means[a].values[:] = [1, height, min(ratios[a], 1) * patch.fitted * height, 0]
        self.smooth(means)

        for a in range(count):
            patch, steady = &self.patches[a], ground[a] & (best[a] > <float>FINE)
            coverage = max(means[a].values[0], LEAST_COVERAGE)
            lift, rate = (GROUND_RATE if steady else 1) * means[a].values[2] / coverage, 0
            weight = min(ratios[a], 1) * patch.fitted
            if weight:
                height, free = dot(&patch.to_centroid, at(self.normals, a)), not self.planes[a]
                own = height - means[a].values[1] / coverage
                bounded = clip(own, -thicknesses[a], thicknesses[a])
                # A node that is far from its samples has moved, and starts a new mean, unless it is
                # on a plane. A new one takes its patch's height, unless its plane is finely resolved.
                has_moved = free & (own != bounded) & (patch.points > 1)
                if not (
                    has_moved or (not known[a] and (free or self.sight.nodes[a].resolution > FINE))
                ):
                    own = bounded
                earlier = weights[a] / max(ratios[a], 1) * (known[a] & (not has_moved))
                earlier = earlier if steady else min(earlier, most_earlier)
                rate, weights[a] = weight / max(earlier + weight, 1e-9), min(earlier + weight, most)
                lift += rate * own
                rate = min(2 * rate, CENTROID_RATE) * (learns & (not patch.partial))
                lift -= rate * height
            lifted = moved(at(self.positions, a), lift, at(self.normals, a))
            put(positions, a, moved(&lifted, rate, &patch.to_centroid))
        local.positions = positions.base

    cdef void smooth(self, vector[Mean]& means) noexcept nogil:
        """Average each node's values, again and again, with its neighbours on its own surface."""
        cdef vector[Link] links = vector[Link](self.edges.shape[0] + 1)
        cdef vector[Mean] sums = means
        cdef vector[float] degrees = vector[float](means.size(), 1)
        cdef Py_ssize_t i, k, a, b, count = 0
        cdef Mean first, second
        cdef int _
        for i in range(self.edges.shape[0]):
            a, b = self.edges[i, 0], self.edges[i, 1]
            links[count] = Link(a, b)
            count += dot(at(self.normals, a), at(self.normals, b)) > 0.9
        for i in range(count):
            degrees[links[i].a] += 1
            degrees[links[i].b] += 1
        for _ in range(COMMON_EDGES):
            for i in range(count):
                a, b = links[i].a, links[i].b
                first, second = means[a], means[b]
                for k in range(4):
                    sums[a].values[k] += second.values[k]
                for k in range(4):
                    sums[b].values[k] += first.values[k]
            for a in range(<Py_ssize_t>means.size()):
                for k in range(4):
                    first.values[k] = sums[a].values[k] / degrees[a]
                means[a] = sums[a] = first

    def resize(self):
        """Update the fitted nodes' spacings, resolutions, thicknesses, sensors and viewpoints.

        Return the mask of the nodes whose patches are flat, and sampled all over.
        """
        local = self.local
        cdef double[::1] spacings = local.spacings
        cdef double[:, ::1] viewpoints = local.viewpoints
        cdef float[::1] best = local.resolutions, thicknesses = local.thicknesses
        cdef uint16_t[::1] sensors = local.sensors
        cdef uint8_t[::1] whole = np.zeros(spacings.shape[0], bool)
        cdef uint16_t sensor = self.seen.sensor
        cdef const Sight* node
        cdef const Patch* patch
        cdef double spacing
        cdef Point origin
        cdef Py_ssize_t a
        origin.x, origin.y, origin.z = self.seen.scan.origin
        for a in range(spacings.shape[0]):
            patch, node = &self.patches[a], &self.sight.nodes[a]
            if not patch.fitted:
                continue
            spacing = max(SPACING_A_RADIUS * patch.radius, 1.3 * self.sight.gap_angle * node.distance)
            # A stray sample far away would widen the patch, and so its reach for more of them.
            spacing = min(spacing, cover_radius(&self.sight.spacing, node.distance, node.noise, True))
            if best[a]:
                spacing = (
                    min((spacing + spacings[a]) / 2, INFINITY if patch.partial else 1.3 * spacing)
                )
            best[a] = (
                min(node.resolution, best[a]) if best[a] and sensors[a] == sensor else node.resolution
            )
            thicknesses[a] = (
                plane_thickness(node.distance, node.noise, cosine(node, at(self.normals, a)))
            )
            spacings[a], sensors[a], whole[a] = spacing, sensor, patch.flat & (not patch.partial)
            put(viewpoints, a, origin)
        return whole.base


cdef inline void extrude(Moments* m, const Point* axis) noexcept nogil:
    """Widen a 2-D scan's line into a strip, along a unit vector. Zero changes nothing."""
    cdef double spread = m.xx + m.yy + m.zz - (m.x * m.x + m.y * m.y + m.z * m.z) / m.weight
    m.xx += spread * axis.x * axis.x
    m.yy += spread * axis.y * axis.y
    m.zz += spread * axis.z * axis.z
    m.xy += spread * axis.x * axis.y
    m.xz += spread * axis.x * axis.z
    m.yz += spread * axis.y * axis.z


def paint(const uint8_t[:, ::1] samples, const int64_t[::1] owners, uint8_t[:, ::1] colours):
    """Move each node's colour part of the way to the mean of its samples' colours."""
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
            share, colours[i, 3] = COLOUR_RATE if colours[i, 3] else 1, 255
            for k in range(3):
                colours[i, k] = (
                    <int>(share * sums[i, k] / sums[i, 3] + (1 - share) * colours[i, k] + 0.5)
                )
