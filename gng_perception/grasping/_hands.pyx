"""Fitting an open hand around an object, from several sides and to several depths."""

import numpy as np

from libc.math cimport INFINITY, M_PI, cos, fabs, fabsf, hypot, log, sin, sqrt
from libcpp.vector cimport vector

from gng_perception.geometry._vectors cimport Point, at, cross, dot, minus

cdef enum:
    ANGLES = 12  # of approach, around the line between two contacts
    DEPTHS = 3
    BINS = 800  # of a millimetre, along that line
    CUES = 21

# Metres. A pair's second contact is at most this far off the first one's normal, and at least this
# far behind it.
cdef double MAX_OFF_AXIS = 0.007, MIN_WIDTH = 0.001
# The cosine of the most by which their normals may be from opposite.
cdef double OPPOSED = 0.5
# The least cosine between the approach and straight down.
cdef double MIN_DOWNWARD = -0.1
# Metres of clearance: the least around the hand, and that wanted beside a seen and beside a guessed
# face of the object.
cdef double MARGIN = 0.002, ROOM = 0.015, WIDE_ROOM = 0.03
# Metres by which the fingertips must pass the pair. Negative lets them stop short of it.
cdef double MIN_DEPTH = -0.002
# Metres. A pad touches the points that are this near to the outermost.
cdef double PAD = 0.004

cdef struct Hand:
    double opening, length, half_width, thickness, half_across, half_along, sweep

cdef struct Near:  # a point in the frame of the pair and the approach
    float x, y, z
    int row

cdef struct Nears:  # a list with room for all the points, so that it is filled without branches
    Near* rows
    int count

cdef struct Span:  # along y: the object's extent, and the free space beyond it on each side
    double ends[2]
    double gaps[2]
    double seen[2]  # the share of each contact's points that were measured, not guessed

cdef struct Contact:
    double count, x, z, seen, alignment, best_alignment


def antipodal_pairs(
    const double[:, ::1] points, const double[:, ::1] normals, const Py_ssize_t[::1] seeds,
    double opening,
):
    cdef Py_ssize_t[::1] partners = np.full(seeds.shape[0], -1, np.intp)
    cdef Py_ssize_t k, i
    cdef double best, depth, aside, widest
    cdef Point step
    cdef const Point* normal
    for k in range(seeds.shape[0]):
        best, normal = INFINITY, at(normals, seeds[k])
        for i in range(points.shape[0]):
            step = minus(at(points, seeds[k]), at(points, i))
            depth = dot(&step, normal)
            aside, widest = dot(&step, &step) - depth * depth, MAX_OFF_AXIS + 0.1 * depth
            if aside < widest * widest and MIN_WIDTH < depth < opening:
                if dot(normal, at(normals, i)) < -OPPOSED and depth + 3 * sqrt(fabs(aside)) < best:
                    best, partners[k] = depth + 3 * sqrt(fabs(aside)), i
    return partners.base


def place_hands(
    const double[:, ::1] points,
    const double[:, ::1] normals,
    const unsigned char[::1] seen,
    const double[:, ::1] pairs,
    const double[::1] down,
    const double[::1] support,
    gripper,
):
    across, along, _ = gripper.boxes(0)[2, 1]
    cdef Hand hand = Hand(
        gripper.opening, gripper.finger_length, gripper.finger_width / 2, gripper.finger_thickness,
        across, along, gripper.palm[2] + gripper.approach,
    )
    cdef Py_ssize_t most = pairs.shape[0] * ANGLES * DEPTHS, count = 0, k
    cdef double[:, :, ::1] poses = np.zeros((most, 4, 4))
    cdef double[::1] openings = np.empty(most)
    cdef double[:, ::1] cues = np.empty((most, CUES))
    cdef const Point* up = <const Point*>&support[0]
    cdef const Point* middle
    cdef Point x, y, z, first, second, origin
    cdef vector[Near] store = vector[Near](4 * points.shape[0] + 4)
    cdef Nears around = Nears(store.data(), 0)
    cdef Nears slab = Nears(around.rows + points.shape[0] + 1, 0)
    cdef Nears fingers = Nears(slab.rows + points.shape[0] + 1, 0)
    cdef Nears palm = Nears(fingers.rows + points.shape[0] + 1, 0)
    cdef Span span
    cdef double tip, last, deepest, c, s, shift, palm_room, height
    cdef double rooms[2]
    cdef int turn, depth, side
    for k in range(pairs.shape[0]):
        middle, y = <const Point*>&pairs[k, 0], (<const Point*>&pairs[k, 3])[0]
        first = _perpendicular(y, (<const Point*>&down[0])[0])
        second = cross(y, first)
        height, around.count = dot(middle, up) - support[3] if dot(up, up) else 1, 0
        for turn in range(ANGLES):
            c, s = cos(2 * M_PI * turn / ANGLES), sin(2 * M_PI * turn / ANGLES)
            z = _mix(c, first, s, second)
            x = cross(y, z)
            deepest = _deepest(&hand, height, dot(&x, up), dot(&y, up), dot(&z, up))
            if -dot(&z, up) < MIN_DOWNWARD or deepest < MIN_DEPTH:
                continue
            if not around.count:
                _project(points, middle, &second, &y, &first, -dot(&first, up) > 0.7, &hand, &around)
            _gather(&around, c, s, &hand, &slab, &fingers, &palm)
            deepest = min(deepest, _palm_stop(&palm, &hand))
            last = -INFINITY
            for depth in range(DEPTHS):
                tip = min(hand.length * (0.15 + 0.3 * depth), deepest)
                if tip < max(last + 2 * MARGIN, MIN_DEPTH):
                    break
                last = tip
                if not _span(&fingers, normals.shape[0], tip, pairs[k, 6], &hand, &span):
                    continue
                _contacts(&fingers, normals, seen, &y, tip, &hand, &span, &cues[count, 6])
                _share_room(&span, &hand, rooms)
                shift = (span.ends[1] + rooms[1] + span.ends[0] - rooms[0]) / 2
                openings[count] = span.ends[1] - span.ends[0] + rooms[0] + rooms[1]
                palm_room = _palm_room(&palm, &hand, shift, tip)
                cues[count, 0] = _height(
                    &hand, openings[count], height + shift * dot(&y, up) + tip * dot(&z, up),
                    dot(&x, up), dot(&y, up), dot(&z, up),
                )
                if min(palm_room, cues[count, 0]) < MARGIN / 2:
                    continue
                cues[count, 0], cues[count, 1] = min(cues[count, 0], 0.02), palm_room
                cues[count, 2] = span.ends[1] - span.ends[0]
                cues[count, 3], cues[count, 4] = min(rooms[0], rooms[1]), max(rooms[0], rooms[1])
                cues[count, 5] = min(
                    min(span.gaps[0] - rooms[0], span.gaps[1] - rooms[1]) - hand.thickness, ROOM
                )
                origin = _mix(1, middle[0], 1, _mix(shift, y, tip, z))
                _write_pose(&poses[count, 0, 0], x, y, z, origin)
                count += 1
    return poses.base[:count], openings.base[:count], cues.base[:count]


cdef inline Point _mix(double a, Point p, double b, Point q) noexcept:
    return Point(a * p.x + b * q.x, a * p.y + b * q.y, a * p.z + b * q.z)


cdef Point _perpendicular(Point axis, Point toward) noexcept:
    """The unit vector across the axis that is nearest to `toward`."""
    cdef Point across = _mix(1, toward, -dot(&axis, &toward), axis)
    if dot(&across, &across) < 1e-9:
        across = cross(axis, Point(axis.y + 1, axis.z + 2, axis.x + 3))
    return _mix(1 / sqrt(dot(&across, &across)), across, 0, axis)


cdef void _write_pose(double* pose, Point x, Point y, Point z, Point origin) noexcept:
    pose[0], pose[1], pose[2], pose[3] = x.x, y.x, z.x, origin.x
    pose[4], pose[5], pose[6], pose[7] = x.y, y.y, z.y, origin.y
    pose[8], pose[9], pose[10], pose[11] = x.z, y.z, z.z, origin.z
    pose[15] = 1


cdef void _project(
    const double[:, ::1] points, const Point* origin, const Point* x, const Point* y,
    const Point* z, bint from_above, const Hand* hand, Nears* found,
) noexcept:
    """The points that the hand may reach as it turns about y, in this frame."""
    cdef float along = hand.half_along + hand.opening / 2 + ROOM  # as the hand may be off centre
    cdef float squared = (hand.length + hand.sweep) ** 2 + hand.half_across ** 2
    # The hand does not come from below, so nothing far under the pair is in its way.
    cdef float deepest = hand.length + hand.half_across + 2 * ROOM if from_above else INFINITY
    cdef Point step, middle = origin[0], across = x[0], axis = y[0], down = z[0]
    cdef Near near
    cdef Near* rows = found.rows
    cdef int i, count = 0
    for i in range(points.shape[0]):
        step = minus(at(points, i), &middle)
        rows[count] = near = Near(dot(&step, &across), dot(&step, &axis), dot(&step, &down), i)
        count += (
            (fabsf(near.y) < along) & (near.x * near.x + near.z * near.z < squared) & (near.z < deepest)
        )
    found.count = count


cdef void _gather(
    const Nears* around, float c, float s, const Hand* hand, Nears* slab, Nears* fingers,
    Nears* palm,
) noexcept:
    """Turn the points about y, and keep those that the fingers or the palm may come near."""
    cdef float wide = max(hand.half_across, hand.half_width) + ROOM
    cdef float narrow = hand.half_width + MARGIN, ahead = hand.length
    cdef float before_palm = WIDE_ROOM - 0.25 * hand.length
    cdef Near near
    cdef const Near* rows = around.rows
    cdef Near* kept = slab.rows
    cdef int i, count = 0, on_fingers = 0, on_palm = 0, total = around.count
    for i in range(total):
        kept[count] = rows[i]
        count += fabsf(c * rows[i].x - s * rows[i].z) < wide
    for i in range(count):
        near = kept[i]
        near.x, near.z = c * near.x - s * near.z, s * near.x + c * near.z
        palm.rows[on_palm] = fingers.rows[on_fingers] = near
        on_palm += near.z < before_palm
        on_fingers += (fabsf(near.x) < narrow) & (fabsf(near.z) < ahead)
    fingers.count, palm.count = on_fingers, on_palm


cdef double _deepest(const Hand* hand, double height, double x, double y, double z) noexcept:
    """How far past the pair the fingertips can go before the hand hits the support.

    x, y and z are the vertical components of the hand's axes.
    """
    return (_height(hand, hand.opening / 2, height, x, y, z) - 2 * MARGIN) / max(-z, 0.01)


cdef double _palm_stop(const Nears* palm, const Hand* hand) noexcept:
    """How far past the pair the fingertips can go before the palm hits a point."""
    cdef float nearest = INFINITY, across = hand.half_across + MARGIN, along = hand.half_along
    cdef Near near
    for near in palm.rows[:palm.count]:
        nearest = min(nearest, near.z + (max(fabsf(near.x) - across, fabsf(near.y) - along) >= 0))
    return nearest + hand.length - 3 * MARGIN


cdef double _height(
    const Hand* hand, double opening, double origin, double x, double y, double z
) noexcept:
    """The height of the hand's lowest corner above the support, given that of its origin."""
    cdef double finger = hand.half_width * fabs(x) + (opening / 2 + hand.thickness) * fabs(y)
    cdef double palm = hand.half_across * fabs(x) + hand.half_along * fabs(y)
    return origin - max(finger, palm + hand.length * z + max(hand.sweep * z, 0))


cdef double _palm_room(const Nears* palm, const Hand* hand, double shift, double tip) noexcept:
    """The palm's clearance, up to WIDE_ROOM. Clearance at its sides counts double."""
    cdef double room = WIDE_ROOM, beside, scale = WIDE_ROOM / ROOM
    cdef Near near
    for near in palm.rows[:palm.count]:
        beside = max(fabs(near.x) - hand.half_across, fabs(near.y - shift) - hand.half_along)
        room = min(room, max(beside * scale, near.z - tip + hand.length))
    return room


cdef bint _span(
    const Nears* fingers, int own, double tip, double width, const Hand* hand, Span* span
) noexcept:
    """Search outward from both contacts for gaps that fit a finger. False if there are none."""
    cdef unsigned char filled[BINS]  # 1 for the object, and 2 or 3 for an obstacle
    cdef int place, side, step, end, limit, reach = <int>(1000 * (hand.opening + hand.thickness + ROOM))
    cdef Near near
    for place in range(BINS):
        filled[place] = 0
    for near in fingers.rows[:fingers.count]:
        if tip - hand.length < near.z < tip + MARGIN and fabs(near.y) < 0.39:
            filled[<int>(1000 * near.y + BINS // 2)] |= 1 + (near.row >= own)
    for side in range(2):
        step, end, limit = 2 * side - 1, <int>(500 * width), reach
        for place in range(reach):
            if filled[BINS // 2 + step * place + side - 1]:
                if place - end > 1000 * (hand.thickness + 2 * MARGIN):
                    limit = place
                    break
                if filled[BINS // 2 + step * place + side - 1] > 1:
                    return False
                end = max(end, place)
        span.ends[side], span.gaps[side] = step * (end + 0.5) / 1000, (limit - end - 1) / 1000.0
    return span.ends[1] - span.ends[0] < hand.opening


cdef void _share_room(const Span* span, const Hand* hand, double* rooms) noexcept:
    """Set each pad's clearance from the object: up to half its gap, as the opening allows."""
    cdef double spare = hand.opening - span.ends[1] + span.ends[0], wanted
    cdef int side
    for side in range(2):
        wanted = WIDE_ROOM + span.seen[side] * (ROOM - WIDE_ROOM)
        rooms[side] = min((span.gaps[side] - hand.thickness) / 2, wanted)
    wanted = rooms[0] + rooms[1]
    for side in range(2):
        rooms[side] *= min(spare / wanted, 1)


cdef void _contacts(
    const Nears* fingers, const double[:, ::1] normals, const unsigned char[::1] seen,
    const Point* axis, double tip, const Hand* hand, Span* span, double* cues,
) noexcept:
    """Write seven features for each pad, the worse aligned pad first, then the pads' offset."""
    cdef Contact both[2]
    cdef Contact* pad
    cdef double cosine, share
    cdef int side, first
    cdef Near near
    both[0] = both[1] = Contact(1e-6, 0, 0, 0, 0, 0)
    for near in fingers.rows[:fingers.count]:
        if near.row < normals.shape[0] and tip - hand.length < near.z < tip:
            for side in range(2):
                if fabs(near.y - span.ends[side]) < PAD:
                    pad, cosine = &both[side], fabs(dot(axis, at(normals, near.row)))
                    pad.count += 1
                    pad.x += near.x
                    pad.z += tip - near.z
                    pad.seen += seen[near.row]
                    pad.alignment += cosine
                    pad.best_alignment = max(pad.best_alignment, cosine)
    first = both[0].alignment / both[0].count > both[1].alignment / both[1].count
    for side in range(2):
        pad = &both[side ^ first]
        share = 1 / pad.count
        pad.x, pad.z = pad.x * share, pad.z * share
        cues[0], cues[1], cues[2] = log(1 + pad.count), fabs(pad.x) / hand.half_width, pad.z
        cues[3] = span.seen[side ^ first] = pad.seen * share
        cues[4] = log(1 + pad.seen)
        cues[5], cues[6] = _sine(pad.alignment * share), _sine(pad.best_alignment)
        cues += 7
    cues[0] = hypot(both[0].x - both[1].x, both[0].z - both[1].z)


cdef inline double _sine(double cosine) noexcept:
    return sqrt(max(1 - cosine * cosine, 0))
