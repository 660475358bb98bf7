"""Which nodes a robot can stand on, the triangles between them, and what is in its way."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.gas import connected_parts
from gng_perception.geometry import dot, length, patch_normals
from gng_perception.navigation import _slopes
from gng_perception.navigation.mesh import Mesh
from gng_perception.navigation.parameters import RouteParameters

# A node's gradient is median-filtered over itself and up to NEIGHBOURS neighbours, MEDIAN_PASSES
# times. That keeps a ramp's slope, and removes the tilt of a row of nodes on a kerb.
NEIGHBOURS, MEDIAN_PASSES = 8, 2
# The gradient is then corrected by a fit to the node heights, pooled over this many passes. With
# fewer, a kerb with nodes halfway up it becomes a slope; with more, a bend in the ground becomes a
# step.
POOLING_PASSES = 20
# In units of max_step. A node is smooth if the step measured there within scans is under SMOOTH. A
# rise under SEAM between two smooth nodes is a seam between scans, and is ignored.
SMOOTH, SEAM = 0.8, 3
# Ground spreads over this many edges to nodes that are at its height but have a steep normal.
GROWING_PASSES = 4
# Radians over max_slope. A normal that is tilted more is noise, or a wall's.
NORMAL_TOLERANCE = 0.25
# Radians that a measured slope may exceed max_slope by, so that level ground passes for any robot.
SLOPE_NOISE = 0.02
# A node stands for a disc of this many times its mean edge, and at most this many metres.
PATCH_RADIUS, WIDEST_PATCH = 0.55, 1.0
# The disc radius of an overhang's node, in mean edges: LiDAR rings only graze a thin overhang, so
# it may extend a whole edge past its last node. Such a node has no edge to the ground, and its
# edges slope by less than FLAT.
HANGING_RADIUS, FLAT = 1.0, 0.5
# A loop of more than LARGEST_LOOP edges surrounds a hole. So does a loop wider than LOOP_WIDTH
# times its longest edge, which the gap between LiDAR rings or that of a deleted node is not.
LARGEST_LOOP, LOOP_WIDTH = 24, 2.0
# WIDEST_FAN is the cosine of the widest angle between two edges that is filled with ground. A wider
# angle may be the corner of a drop, so it is filled only within SHADOW edge lengths of an
# obstacle's foot, and with no lower node nearby.
WIDEST_FAN, SHADOW = -0.35, 2.5
# Metres: the longest edge that is used, and the radius of missing ground around a hole mark.
LONGEST_EDGE, HOLE_RADIUS = 20.0, 0.12


@dataclass(frozen=True, eq=False)
class Drivable:
    """The drivable ground and the obstacles. Rows are the graph's nodes, then its hole marks."""

    nodes: np.ndarray  # (k,) whether the robot can stand there
    triangles: np.ndarray  # (t, 3, 3) the ground that was seen
    centres: np.ndarray  # (k, 3) each node's patch, which blocks any ground too close below it
    normals: np.ndarray  # (k, 3)
    radii: np.ndarray  # (k,)
    feet: np.ndarray  # (k,) the height of the ground that a node rises from, or inf
    barriers: np.ndarray  # (m, 2) the edges between nodes that are not drivable
    paths: np.ndarray  # (m, 2) the edges along the ground
    brinks: np.ndarray  # the rows of the nodes with an edge that drops by more than a step
    roughness: np.ndarray  # (k,) the highest step among the ground around each node

    @property
    def square_metres(self) -> np.ndarray:
        """The area of each triangle, seen from above."""
        sides = self.triangles[:, 1:, :2] - self.triangles[:, :1, :2]
        return np.abs(_cross(sides[:, 0], sides[:, 1])) / 2

    def along(self, edges: np.ndarray, spacing: float) -> np.ndarray:
        """Points between the ends of these edges, at most this far apart as seen from above."""
        starts, ends = self.centres.take(edges.T, axis=0)
        counts = (length((ends - starts)[:, :2]) / spacing).astype(int)
        rows = np.arange(len(counts)).repeat(counts)
        shares = (1 + np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]) / (
            counts[rows] + 1
        )
        return starts.take(rows, axis=0) + shares[:, None] * (ends - starts).take(rows, axis=0)

    def solids(self, spacing: float) -> np.ndarray:
        """Points on the nodes that are not ground, and along the edges between them."""
        return np.concatenate([self.centres[~self.nodes], self.along(self.barriers, spacing)])


def find_drivable(graph: Mesh, robot: RouteParameters) -> Drivable:
    """Classify the nodes and triangulate the ground. Missing normals are fitted to neighbours."""
    count, step = len(graph.positions), robot.step
    normals, edges = graph.normals, _usable_edges(graph)
    first, second = _by_bearing(graph.positions, edges)
    neighbours = _neighbour_table(count, first, second)
    normals = normals if normals.any() else upward_normals(graph.positions[neighbours])
    positions, gradients = _local_planes(graph.positions, normals, neighbours, robot)
    gradients += _gradient_corrections(positions, gradients, neighbours, step)
    ground = length(gradients) <= np.tan(robot.max_slope + SLOPE_NOISE)  # False for NaN

    # A node halfway up a kerb splits it into two steps that would each pass.
    rises = _slopes.rises(
        positions, gradients, np.arange(count).repeat(NEIGHBOURS + 1), neighbours.ravel()
    ).reshape(neighbours.shape)
    rises[~(ground[neighbours] & (np.abs(rises) <= step))] = 0
    # Where the scans themselves saw smooth ground, the nodes differ only by the poses' errors.
    smooth = graph.steps < SMOOTH * step
    roughness = np.ptp(rises, axis=1) * ~smooth
    ground &= roughness <= step
    gradients[~ground] = np.nan

    rises = _slopes.rises(positions, gradients, first, second)
    rises[smooth[first] & smooth[second] & (np.abs(rises) < SEAM * step)] = 0
    level, rising = ground[first] & ground[second] & (np.abs(rises) <= step), rises > step
    feet = np.full(count, np.inf)
    np.minimum.at(feet, second[rising], (positions[second, 2] - rises)[rising])
    # Extend the ground to the foot of each wall.
    ends = positions.take(second, axis=0)
    ends[rising, 2] -= rises[rising]
    brinks = first[rises < -step]
    closed = _closed_triangles(positions, first[level], second[level])
    others = _open_triangles(
        positions.take(first, axis=0),
        ends,
        first,
        second,
        level & (np.bincount(brinks, minlength=count) == 0)[first],
        level | rising,
        partial(_in_shadows, positions, np.isfinite(feet), step),
    )
    triangles = np.concatenate([closed, others])

    radii = _patch_radii(positions, first, second, ground)
    normals = np.where(ground[:, None], np.column_stack([-gradients, np.ones(count)]), normals)
    barriers = edges[~ground[edges].any(axis=1)]
    paths = np.column_stack([first, second])[level & (first < second)]
    drivable = Drivable(
        ground, triangles, positions, normals, radii, feet, barriers, paths, brinks, roughness
    )
    return _with_holes(drivable, graph.holes, step)


def _patch_radii(
    positions: np.ndarray, first: np.ndarray, second: np.ndarray, ground: np.ndarray
) -> np.ndarray:
    """Return each node's disc radius, from the mean horizontal length of its edges.

    An obstacle node's edges to the ground are left out, unless it has no others. Like the vertical
    distance to the next ring, they would widen a door's jambs.
    """
    count, offsets = len(positions), positions.take(first, axis=0) - positions.take(second, axis=0)
    own = ~ground[second] | ground[first]
    own |= (np.bincount(first, own, count) == 0)[first]
    degrees = np.maximum(np.bincount(first, own, count), 1)
    means = np.bincount(first, own * length(offsets[:, :2]), count) / degrees
    rises = np.bincount(first, own * np.abs(offsets[:, 2]), count) / degrees
    hangs = ~ground & (rises < FLAT * means) & (np.bincount(first, ground[second], count) == 0)
    return np.minimum(np.where(hangs, HANGING_RADIUS, PATCH_RADIUS) * means, WIDEST_PATCH)


def _with_holes(drivable: Drivable, holes: np.ndarray, step: float) -> Drivable:
    """Add each hole mark as an obstacle node that is just too high to drive over."""
    count = len(holes)
    return replace(
        drivable,
        nodes=np.append(drivable.nodes, np.zeros(count, bool)),
        centres=np.concatenate([drivable.centres, np.add(holes, (0, 0, step + HOLE_RADIUS / 2))]),
        normals=np.concatenate([drivable.normals, np.tile([0, 0, 1], (count, 1))]),
        radii=np.append(drivable.radii, np.full(count, HOLE_RADIUS)),
        feet=np.append(drivable.feet, holes[:, 2]),
        roughness=np.append(drivable.roughness, np.zeros(count)),
    )


def upward_normals(patches: np.ndarray) -> np.ndarray:
    """The normal of each of (k, n, 3) patches of points, never pointing down."""
    normals = patch_normals(patches)
    return normals * np.copysign(1, normals[:, 2:])


def _usable_edges(graph: Mesh) -> np.ndarray:
    """Return each edge once, except those through a thin floor or long enough to fill the grid."""
    first, second = graph.edges.T
    keys = np.sort(np.minimum(first, second) * 2**32 + np.maximum(first, second))
    edges = np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], 2**32))
    lengths = length(np.subtract(*graph.positions.take(edges.T, axis=0)))
    through = graph.normals[edges, 2].prod(axis=1) < -0.5
    return edges[~through & (lengths > 0) & (lengths < LONGEST_EDGE)]


def _by_bearing(positions: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each edge in both directions, sorted by its first node and then counterclockwise."""
    first, second = np.concatenate([edges, edges[:, ::-1]]).astype(np.int64).T
    x, y, _ = (positions.take(second, axis=0) - positions.take(first, axis=0)).T
    order = np.argsort(8.0 * first + np.arctan2(y, x))
    return first[order], second[order]


def _neighbour_table(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A row for each node: itself and its neighbours, padded with itself."""
    table = np.arange(count).repeat(NEIGHBOURS + 1).reshape(count, NEIGHBOURS + 1)
    columns = 1 + np.arange(len(first)) - np.searchsorted(first, np.arange(count))[first]
    kept = columns <= NEIGHBOURS
    table[first[kept], columns[kept]] = second[kept]
    return table


def _local_planes(
    positions: np.ndarray, normals: np.ndarray, neighbours: np.ndarray, robot: RouteParameters
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions, and the gradient (dz/dx, dz/dy) at each: NaN off upward surfaces.

    A node with a steep normal that lies within a step of an upward surface is moved onto it: on a
    LiDAR's ring, a normal is a guess.
    """
    positions = np.array(positions, float, order='C')
    upward = normals[:, 2] > np.cos(robot.max_slope + NORMAL_TOLERANCE)
    gradients = np.ascontiguousarray(
        -normals[:, :2] / np.where(upward, normals[:, 2], np.nan)[:, None], float
    )
    for _ in range(MEDIAN_PASSES):
        rows = np.flatnonzero(upward)
        gradients[rows] = _slopes.median_gradients(gradients, neighbours, rows)
    for _ in range(GROWING_PASSES):
        rows = np.flatnonzero(~upward)
        heights = _slopes.median_heights(positions, gradients, neighbours, rows)
        near = np.abs(heights) <= robot.step
        rows = rows[near]
        gradients[rows], upward[rows] = _slopes.median_gradients(gradients, neighbours, rows), True
        positions[rows, 2] -= heights[near]
    return positions, gradients


def _gradient_corrections(
    positions: np.ndarray, gradients: np.ndarray, neighbours: np.ndarray, step: float
) -> np.ndarray:
    """Return a correction to each gradient, fitted to the heights over a wide patch.

    Steps are left out. Between a LiDAR's rings a node takes the normal of its whole plane, which
    misses the bends of a street.
    """
    xx, xy, yy, xz, yz = _slopes.pooled_moments(
        positions, gradients, neighbours, step, POOLING_PASSES
    ).T
    # Where the nodes form a single row, damping leaves the slope across it unchanged.
    damping = 0.01 * (xx + yy) + 1e-9
    xx, yy = xx + damping, yy + damping
    return np.column_stack([yy * xz - xy * yz, xx * yz - xy * xz]) / (xx * yy - xy * xy)[:, None]


def _next_edges(first: np.ndarray) -> np.ndarray:
    """Return, for each edge, the next edge counterclockwise around its first node."""
    starts = np.flatnonzero(np.diff(first, prepend=-1))
    following = np.arange(1, len(first) + 1)
    following[np.flatnonzero(np.diff(first, append=-1))] = starts
    return following


def _closed_triangles(positions: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the triangles whose three sides are all among these edges."""
    count, third = len(positions), second[_next_edges(first)]
    keys, closing = np.sort(first * count + second), second * count + third
    closed = keys.take(np.searchsorted(keys, closing), mode='clip') == closing
    corners = np.sort(np.column_stack([first, second, third])[closed], axis=1)
    # Each of a triangle's nodes may have found it, so sort and drop the duplicates.
    corners = corners[np.lexsort((corners[:, 0], corners[:, 2] * count + corners[:, 1]))]
    return positions.take(corners[np.diff(corners, axis=0, prepend=-1).any(axis=1)], axis=0)


def _open_triangles(
    starts: np.ndarray,
    ends: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    enclosing: np.ndarray,
    usable: np.ndarray,
    shadowed: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return the triangles that fill the ground where no three edges close one.

    One lies between two successive edges of a node, if both are `usable`. Others fill each small
    loop whose edges are all `enclosing`.
    """
    each, following = np.arange(len(first)), _next_edges(first)
    one = (ends - starts)[:, :2]
    other, lengths = one[following], length(one)
    cosines = dot(one, other) / np.maximum(lengths * lengths[following], 1e-12)
    fans = (_cross(one, other) > 0) & (cosines > WIDEST_FAN)
    notches = np.flatnonzero((_cross(one, other) > 0) & ~fans & enclosing & enclosing[following])
    fans[notches[shadowed(starts[notches], lengths[notches])]] = True
    fans &= usable & usable[following]

    order = np.argsort(np.minimum(first, second) * 2**32 + np.maximum(first, second))
    reverse = np.empty_like(each)
    reverse[order[::2]], reverse[order[1::2]] = order[1::2], order[::2]
    loops = connected_parts(len(each), np.column_stack([each, reverse[following]]))
    sizes = np.bincount(loops)
    middles = np.column_stack([np.bincount(loops, axis) / sizes for axis in starts.T])[loops]
    areas = np.bincount(loops, _cross(one, middles - starts) / 2)
    widths = 4 * areas / np.maximum(np.bincount(loops, lengths), 1e-9)
    small = (sizes <= LARGEST_LOOP) & (areas > 0) & (np.bincount(loops, ~enclosing) == 0)
    small &= np.bincount(loops, LOOP_WIDTH * lengths > widths[loops]) > 0
    fans &= ~(small & (sizes == 3))[loops]  # `_closed_triangles` has these
    spokes = (small & (sizes > 3))[loops]
    rows = np.concatenate([each[fans], each[spokes]])
    thirds = np.concatenate([ends[following[fans]], middles[spokes]])
    return np.stack([starts[rows], ends[rows], thirds], axis=1)


def _in_shadows(
    positions: np.ndarray,
    standing: np.ndarray,
    step: float,
    notches: np.ndarray,
    spacings: np.ndarray,
) -> np.ndarray:
    """Mask of the notches in the ground's outline that lie at the shadow of a `standing` node.

    Sparse nodes follow a shadow's straight border in a zigzag, and unfilled notches would close the
    way behind a door.
    """
    if not (len(notches) and standing.any()):
        return np.zeros(len(notches), bool)
    reaches = np.minimum(SHADOW * spacings, 1.5)
    found = cKDTree(positions[standing], balanced_tree=False).query(notches)[0] < reaches
    lower = positions[positions[:, 2] < notches[found, 2].max(initial=-np.inf) - step]
    if len(lower):
        rows = np.flatnonzero(found)
        around = cKDTree(lower, balanced_tree=False).query_ball_point(notches[rows], 2.0)
        found[rows] = [
            not (lower[near, 2] < notches[row, 2] - step).any()
            for row, near in zip(rows, around, strict=True)
        ]
    return found


def _cross(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return one[:, 0] * other[:, 1] - one[:, 1] * other[:, 0]
