"""One queue that merges the two parts with the highest score, again and again."""

cimport cython
import numpy as np

from libc.math cimport INFINITY, NAN, fabs, logf, sqrt, sqrtf
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport (
    Moments, Point, add_point, at, decompose, dot, minus, squared_distance
)
from gng_perception.sensing._range_image cimport RangeImage

cdef enum:
    PROBES = 16  # nodes of each part that are compared with those of the other
    PALETTE = 9
    FRAGMENT = 2  # nodes
    PART_CUES = 12
    CUES = 58
    MOST_UNITS = 128

# A row of the table of nodes.
cdef struct Node:
    Point position, normal, colour
    double spacing, elevation, standing, coloured
    double palette[PALETTE]

cdef struct Border:  # sums over the edges between two parts, of which there may be none
    double edges, odds, doubtful, convexity, contrast

cdef struct Part:
    Node sums
    Moments moments
    double bulge, level_bulge, colour_squares, edges, background, top, bottom, lowest
    int probes[PROBES]  # a fair sample: in each place, the node with the lowest hash
    uint32_t hashes[PROBES]
    double scored  # how many nodes it had when all its links were last scored
    bint aside
    bint described  # the fields below are up to date
    float cues[PART_CUES]
    double thickness, axis_x, axis_y

cdef struct Link:
    int a, b, version  # -1 once it is gone
    float score  # the network's, or NaN
    Border border

# A part's other borders are scored anew once it has grown by this factor.
cdef double GROWTH = 1.25
# The log-odds against a merge in a crease or over a gap, for each unit by which the parts' chances
# of being background differ. Without it, a thing joins a wall that was not quite taken for one.
cdef double BACKGROUND_PENALTY = 10
# The error of a normal, in radians: at worst, and when two faces are tested for being coplanar.
cdef float WORST_TILT = 0.25, USUAL_TILT = 0.1


@cython.final
cdef class Merger:
    """Positions are relative to the sensor, with z up."""

    cdef const double[:, ::1] nodes
    cdef const double[:, ::1] to_image
    cdef RangeImage image
    cdef const float[:, ::1] hidden_layer
    cdef const float[::1] output_layer
    cdef vector[Part] parts
    cdef vector[Link] links
    cdef vector[vector[int]] around  # the links of each part
    cdef vector[int] parents, marks
    cdef priority_queue[pair[float, pair[int, int]]] queue  # score, link and version
    cdef float leniency
    cdef bint by_edges
    cdef list trace

    def __cinit__(
        self, const double[:, ::1] nodes, const uint32_t[::1] ids,
        RangeImage image, const double[:, ::1] to_image
    ):
        """Each node starts as a part."""
        cdef int i, k, count = nodes.shape[0]
        cdef Point origin = Point(0, 0, 0)
        cdef Part* part
        self.nodes, self.image, self.to_image = nodes, image, to_image
        self.parts.resize(count)
        self.around.resize(count)
        self.marks.assign(count, -1)
        for i in range(count):
            self.parents.push_back(i)
            part = &self.parts[i]
            part.sums = (<const Node*>&nodes[i, 0])[0]
            add_point(&part.moments, &part.sums.position, &origin, 1)
            part.bulge = dot(&part.sums.position, &part.sums.normal)
            part.level_bulge = part.bulge - part.sums.position.z * part.sums.normal.z
            part.colour_squares = dot(&part.sums.colour, &part.sums.colour)
            part.top = part.bottom = part.sums.position.z
            part.lowest = part.sums.elevation
            for k in range(PROBES):
                part.probes[k], part.hashes[k] = i, mixed(<uint64_t>ids[i] * PROBES + k)

    def connect(self, const int64_t[:, ::1] edges, const double[:, :] borders):
        """Link the nodes, before any merge. A row of `borders` is odds, convexity and contrast."""
        cdef int i
        for i in range(edges.shape[0]):
            self.link(
                edges[i, 0],
                edges[i, 1],
                Border(1, borders[i, 0], borders[i, 0] < 1, borders[i, 1], borders[i, 2]),
            )

    def set_aside(
        self, const int64_t[::1] parts, const double[::1] chances, const unsigned char[::1] aside
    ):
        """Take each part's chance of being background. Those set `aside` merge with no other."""
        cdef int i, row
        for i in range(parts.shape[0]):
            self.parts[parts[i]].background = chances[i] * self.parts[parts[i]].moments.weight
            if aside[i]:
                self.parts[parts[i]].aside = True
                for row in self.around[parts[i]]:
                    self.links[row].version = -1

    def bridge(self, double reach):
        """Link the parts that are near each other: within about `reach` of the larger one's radii."""
        cdef vector[int] alive
        cdef vector[Point] centres
        cdef vector[double] radii
        cdef int a, b, row
        for a in range(<int>self.parts.size()):
            if self.parents[a] == a and self.parts[a].moments.weight > 2 and not self.parts[a].aside:
                alive.push_back(a)
                centres.push_back(mean(&self.parts[a].sums.position, &self.parts[a]))
                radii.push_back(radius(&self.parts[a].moments))
        for a in range(<int>alive.size()):
            self.mark_links(alive[a], True)
            for b in range(a):
                if self.marks[alive[b]] < 0 and sqrt(squared_distance(&centres[a], &centres[b])) < (
                    radii[a] + radii[b] + reach * max(radii[a], radii[b])
                ):
                    self.link(alive[a], alive[b], Border(0, 0, 0, 0, 0))
            self.mark_links(alive[a], False)

    def merge_by_edges(self, float least, float leniency, list trace=None):
        """Merge while a border's mean log-odds exceed `least`, less `leniency` for a fragment."""
        self.by_edges, self.leniency, self.trace = True, leniency, trace
        self.run(least)

    def merge(self, float least, hidden_layer, output_layer, list trace=None):
        """Merge until the network scores no pair over `least`. Return each node's part's root.

        `trace` gets the two parts and the cues of each pair that is scored, and None for cues when
        they merge.
        """
        self.by_edges, self.trace = False, trace
        self.hidden_layer, self.output_layer = hidden_layer, output_layer
        if self.hidden_layer.shape[0] != CUES + 1 or self.hidden_layer.shape[1] > MOST_UNITS:
            raise ValueError('the network does not fit the cues')
        self.run(least)
        cdef int64_t[::1] roots = np.empty(self.parts.size(), np.int64)
        cdef int i
        for i in range(roots.shape[0]):
            roots[i] = self.root(i)
        return roots.base

    cdef run(self, float least):
        cdef int i, row, version
        for i in range(<int>self.parts.size()):
            self.parts[i].scored = self.parts[i].moments.weight
        for i in range(<int>self.links.size()):
            self.offer(i, least, False)
        while not self.queue.empty():
            row, version = self.queue.top().second.first, self.queue.top().second.second
            self.queue.pop()
            if self.links[row].version == version:
                self.join(row, least)

    cdef void link(self, int a, int b, Border border) noexcept:
        self.around[a].push_back(self.links.size())
        self.around[b].push_back(self.links.size())
        self.links.push_back(Link(a, b, 0, NAN, border))
        self.parts[a].edges += border.edges
        self.parts[b].edges += border.edges

    cdef void mark_links(self, int part, bint on) noexcept:
        """Set each neighbour's mark to the row of its link to this part, or clear the marks."""
        cdef int row, kept = 0
        for row in self.around[part]:
            if self.links[row].version >= 0:
                self.marks[self.links[row].a + self.links[row].b - part] = row if on else -1
                self.around[part][kept] = row
                kept += 1
        self.around[part].resize(kept)

    cdef inline int root(self, int node) noexcept:
        while self.parents[node] != node:
            self.parents[node] = self.parents[self.parents[node]]
            node = self.parents[node]
        return node

    cdef offer(self, int row, float least, bint changed):
        cdef Link* link = &self.links[row]
        cdef float score
        cdef float cues[CUES]
        if link.version < 0:
            return
        link.version += 1
        if self.parts[link.a].moments.weight < self.parts[link.b].moments.weight:
            link.a, link.b = link.b, link.a
        if self.by_edges:
            score = (
                link.border.odds / link.border.edges
                + self.leniency * (self.parts[link.b].moments.weight <= FRAGMENT)
            )
        elif changed or link.score != link.score:
            self.describe(link, cues)
            score = link.score = self.score(cues)
            if self.trace is not None:
                self.trace.append((link.a, link.b, np.array(<float[:CUES]>cues)))
        else:
            score = link.score
        if link.border.convexity <= 0:
            score -= (
                BACKGROUND_PENALTY
                * fabs(background(&self.parts[link.a]) - background(&self.parts[link.b]))
            )
        if score > least:
            self.queue.push(pair[float, pair[int, int]](score, pair[int, int](row, link.version)))

    cdef join(self, int row, float least):
        cdef int keeper = self.links[row].a, other = self.links[row].b, third, each
        cdef Link* link
        if self.parts[keeper].moments.weight < self.parts[other].moments.weight:
            keeper, other = other, keeper
        add_part(&self.parts[keeper], &self.parts[other])
        self.parts[keeper].edges -= 2 * self.links[row].border.edges
        self.parents[other], self.links[row].version = keeper, -1
        if self.trace is not None:
            self.trace.append((keeper, other, None))
        cdef bint grown = not self.by_edges and (
            self.parts[keeper].moments.weight > GROWTH * self.parts[keeper].scored
        )
        self.mark_links(keeper, True)
        for each in self.around[other]:
            link = &self.links[each]
            if link.version < 0:
                continue
            third = link.a + link.b - other
            if self.marks[third] >= 0:
                link.version, each = -1, self.marks[third]
                add_sums(&self.links[each].border.edges, &link.border.edges, sizeof(Border))
            else:
                link.a, link.b = keeper, third
                self.around[keeper].push_back(each)
            if not grown:
                self.offer(each, least, True)
        self.mark_links(keeper, False)
        if grown:
            self.parts[keeper].scored = self.parts[keeper].moments.weight
            for each in self.around[keeper]:
                self.offer(each, least, True)

    cdef float score(self, const float* cues) noexcept:
        cdef int i, k, units = self.hidden_layer.shape[1]
        cdef float sums[MOST_UNITS]
        cdef const float* weights = &self.hidden_layer[0, 0]
        cdef float score = self.output_layer[units]
        for k in range(units):
            sums[k] = weights[CUES * units + k]
        for i in range(CUES):
            for k in range(units):
                sums[k] += cues[i] * weights[i * units + k]
        for k in range(units):
            score += max(sums[k], 0) * self.output_layer[k]
        return score

    cdef void describe(self, const Link* link, float* cues) noexcept:
        """The cues of each part, the larger first; of their border; and of the two as one."""
        cdef Part* a = described(&self.parts[link.a])
        cdef Part* b = described(&self.parts[link.b])
        cdef int k
        for k in range(PART_CUES):
            cues[k], cues[PART_CUES + k] = a.cues[k], b.cues[k]
        cues += 2 * PART_CUES

        cdef const Border* border = &link.border
        cdef double edges = max(border.edges, 1), spacing = b.sums.spacing / b.moments.weight
        cues[0], cues[1] = logf(1 + border.edges), border.edges > 0
        cues[2], cues[3] = border.odds / edges, border.doubtful / edges
        cues[4], cues[5] = border.convexity / edges, border.contrast / edges
        cues[6], cues[7] = border.edges / (a.edges + 1), border.edges / (b.edges + 1)

        cdef Moments both = a.moments
        cdef Point normal
        cdef double spreads[3]
        spreads[0] = spreads[1] = 0
        add_sums(&both.weight, &b.moments.weight, sizeof(Moments))
        decompose(&both, &normal, spreads)
        cdef double size = radius(&both) + spacing / 2
        cdef Point apart = mean(&b.sums.position, b), centre = mean(&a.sums.position, a)
        apart = minus(&apart, &centre)
        cues[8], cues[9], cues[10] = logf(size) - a.cues[1], spreads[0] / size, spreads[1] / size
        cues[11] = squashed((spreads[0] - max(a.thickness, b.thickness)) / spacing * 5)
        cues[12] = dot(&a.sums.normal, &b.sums.normal) / (a.moments.weight * b.moments.weight)
        cues[13] = sqrt(apart.x**2 + apart.y**2) / size
        cues[14] = squashed(2 * sqrt((a.axis_x - b.axis_x) ** 2 + (a.axis_y - b.axis_y) ** 2) / size)
        cues[15] = squashed((b.top - a.top) / 0.02)
        cues[16], cues[17] = fabs(cues[15]), squashed((b.bottom - a.top) / 0.03)
        self.compare(a, b, cues + 18)
        self.look_between(a, b, spacing, cues + 22)

        cdef Point first = mean(&a.sums.colour, a), second = mean(&b.sums.colour, b)
        cdef double shared = 0
        apart = minus(&first, &second)
        for k in range(PALETTE):
            shared += min(a.sums.palette[k] / a.moments.weight, b.sums.palette[k] / b.moments.weight)
        cues[28] = min(a.sums.coloured / a.moments.weight, b.sums.coloured / b.moments.weight)
        cues[29] = cues[28] * (1 - shared)
        cues[30] = cues[28] * squashed(sqrt(apart.x**2 + apart.y**2) / 0.3)
        cues[31] = cues[28] * squashed(fabs(apart.z) / 0.2)

        # Two rare cases that several cues make together: one face behind an occluder, and a vessel.
        cues[32] = (
            sqrt(cues[20] * cues[21]) * cues[24] * (1 - cues[26]) * (1 - max(cues[18], cues[19]) ** 2)
        )
        cues[33] = sqrt(max(-a.cues[7] * b.cues[7], 0)) * (1 - cues[14]) * (1 - cues[16])

    cdef void look_between(self, const Part* a, const Part* b, double spacing, float* cues) noexcept:
        """Write six cues: the gap between the parts; the shares of points between nearest probes
        that are seen through, hidden and without a return; and the first two for arbitrary
        probes."""
        cdef const Point* start
        cdef double squared, least, gap = INFINITY
        cdef int i, k, nearest = 0
        cdef float beyond
        for k in range(1, 6):
            cues[k] = 0
        for i in range(PROBES):
            start, least = at(self.nodes, b.probes[i]), INFINITY
            for k in range(PROBES):
                squared = squared_distance(start, at(self.nodes, a.probes[k]))
                nearest, least = a.probes[k] if squared < least else nearest, min(squared, least)
            gap = min(gap, least)
            beyond = self.beyond(start, at(self.nodes, nearest), 0.35 + 0.3 * (i % 2)) / spacing
            cues[1] += beyond > 0.5
            cues[2] += beyond < -1
            cues[3] += beyond != beyond
            beyond = self.beyond(start, at(self.nodes, a.probes[i]), 0.5) / spacing
            cues[4] += beyond > 0.5
            cues[5] += beyond < -1
        cues[0] = logf(1 + sqrt(gap) / spacing)
        for k in range(1, 6):
            cues[k] = sqrtf(cues[k] / PROBES)

    cdef inline float beyond(self, const Point* start, const Point* end, double share) noexcept:
        cdef Point way = minus(end, start)
        way = Point(start.x + share * way.x, start.y + share * way.y, start.z + share * way.z)
        return self.image.beyond(
            Point(
                dot(at(self.to_image, 0), &way),
                dot(at(self.to_image, 1), &way),
                dot(at(self.to_image, 2), &way),
            )
        )

    cdef void compare(self, const Part* a, const Part* b, float* cues) noexcept:
        """Write four cues. For each part: how often the other's probes are in front of its tangent
        planes, which never happens on a convex solid; and the share of its probes that are coplanar
        with one of the other's."""
        cdef float others[7][PROBES]
        cdef int continued[PROBES]
        cdef float own[7]
        cdef float x, y, z, distance, rise_a, rise_b, cosine, noise
        cdef int i, k, flush, count, before_a = 0, before_b = 0, flush_a = 0, flush_b = 0
        for k in range(PROBES):
            self.load(b.probes[k], &others[0][k], PROBES)
            continued[k] = 0
        for i in range(PROBES):
            self.load(a.probes[i], own, 1)
            count = 0
            for k in range(PROBES):
                x, y, z = others[0][k] - own[0], others[1][k] - own[1], others[2][k] - own[2]
                distance, noise = sqrtf(x * x + y * y + z * z), <float>0.22 * (own[6] + others[6][k])
                rise_a = x * own[3] + y * own[4] + z * own[5]
                rise_b = -x * others[3][k] - y * others[4][k] - z * others[5][k]
                cosine = own[3] * others[3][k] + own[4] * others[4][k] + own[5] * others[5][k]
                before_a += rise_a > noise + WORST_TILT * distance
                before_b += rise_b > noise + WORST_TILT * distance
                flush = (cosine > <float>0.94) & (abs(rise_a - rise_b) < noise + USUAL_TILT * distance)
                continued[k] |= flush
                count |= flush
            flush_a += count
        for k in range(PROBES):
            flush_b += continued[k]
        cues[0], cues[1] = sqrtf(before_a) / PROBES, sqrtf(before_b) / PROBES
        cues[2], cues[3] = <float>flush_a / PROBES, <float>flush_b / PROBES

    cdef inline void load(self, int row, float* values, int stride) noexcept:
        cdef int k
        for k in range(6):
            values[k * stride] = self.nodes[row, k]
        values[6 * stride] = (<const Node*>&self.nodes[row, 0]).spacing


cdef Part* described(Part* part) noexcept:
    if part.described:
        return part
    cdef const Moments* m = &part.moments
    cdef double count = m.weight, spacing = part.sums.spacing / count, size = radius(m) + spacing / 2
    cdef Point normal, centre = mean(&part.sums.position, part), colour = mean(&part.sums.colour, part)
    cdef double spreads[3]
    cdef float* cues = part.cues
    spreads[0] = spreads[1] = 0
    decompose(m, &normal, spreads)
    normal = mean(&part.sums.normal, part)
    # Normals lean away from the middle of a ball, and toward that of a bowl. Seen from above, both
    # sides of a vessel's wall curve round one axis.
    cdef double curvature = (part.level_bulge / count - centre.x * normal.x - centre.y * normal.y) / (
        (m.xx + m.yy) / count - centre.x**2 - centre.y**2 + spacing**2 / 10
    )
    cdef double bend = curvature / (curvature**2 + (0.1 / size) ** 2)
    part.axis_x, part.axis_y = centre.x - bend * normal.x, centre.y - bend * normal.y
    part.thickness, part.described = spreads[0], True
    cues[0], cues[1] = logf(count), logf(size)
    cues[2], cues[3] = spreads[0] / size, spreads[1] / size
    cues[4], cues[5] = sqrt(dot(&normal, &normal)), normal.z
    cues[6], cues[7] = (part.bulge / count - dot(&centre, &normal)) / size, squashed(curvature * size)
    cues[8], cues[9] = squashed(part.lowest / 0.03), part.sums.standing / count
    cues[10] = sqrt(max(part.colour_squares / count - dot(&colour, &colour), 0))
    cues[11] = part.edges / count / 6
    return part


cdef void add_part(Part* keeper, const Part* other) noexcept:
    cdef int k
    add_sums(<double*>&keeper.sums, <const double*>&other.sums, sizeof(Node))
    add_sums(<double*>&keeper.moments, <const double*>&other.moments, sizeof(Moments))
    add_sums(&keeper.bulge, &other.bulge, 5 * sizeof(double))
    keeper.top, keeper.bottom = max(keeper.top, other.top), min(keeper.bottom, other.bottom)
    keeper.lowest, keeper.described = min(keeper.lowest, other.lowest), False
    for k in range(PROBES):
        keeper.probes[k] = other.probes[k] if other.hashes[k] < keeper.hashes[k] else keeper.probes[k]
        keeper.hashes[k] = min(keeper.hashes[k], other.hashes[k])


cdef inline uint32_t mixed(uint64_t key) noexcept:
    key *= 0x9E3779B97F4A7C15ULL
    return ((key ^ key >> 29) * 0xBF58476D1CE4E5B9ULL) >> 32


cdef inline void add_sums(double* sums, const double* more, size_t size) noexcept:
    cdef size_t k
    for k in range(size // sizeof(double)):
        sums[k] += more[k]


cdef inline Point mean(const Point* total, const Part* part) noexcept:
    cdef double share = 1 / part.moments.weight
    return Point(total.x * share, total.y * share, total.z * share)


cdef inline double background(const Part* part) noexcept:
    return part.background / part.moments.weight


cdef inline double radius(const Moments* m) noexcept:
    """The RMS distance from the centroid."""
    return sqrt(max((m.xx + m.yy + m.zz - (m.x**2 + m.y**2 + m.z**2) / m.weight) / m.weight, 0))


cdef inline double squashed(double value) noexcept:
    return value / (1 + fabs(value))
