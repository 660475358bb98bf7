"""Ground: terrain that goes on, by slope and step along the graph's edges.

It needs no sensor height and no global plane. What stands on the ground is not ground, however low
and flat: the two differ only in how far they go on.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import (
    at_ends,
    edge_lengths,
    edge_vectors,
    edges_among,
    parts_among,
    spread,
    with_neighbours,
)
from gng_perception.geometry import dot, frame_around, length, unit
from gng_perception.geometry.boxes import group_bounds
from gng_perception.mapping.view import TERRAIN, GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.bumps import LOWEST, find_bumps
from gng_perception.surfaces.planes import Planes

# The cosine of the steepest ground.
STEEPEST = np.cos(np.radians(32))
# Ground keeps near the lowest envelope of these slopes: along surface that was seen, and across
# gaps, as between rings or behind things. Steeper follows hills better, and takes in more cars.
SEEN_SLOPE, GAP_SLOPE = 0.3, 0.1
# Only regions of this many nodes hold the envelope down, so reflections under the ground do not.
LEAST_NODES = 12
# Metres over the envelope: for a region that goes on, which may lie behind a kerb; for the others.
KERB, OVER_ENVELOPE = 0.15, 0.05
# A plane is one region with what is joined to it by this many edges without a step.
SMOOTH_BORDER = 6
# Metres. Farther away, rings at one height are as likely to lie on a row of cars.
NEAR_RINGS = 8.0
# A region is low, or raised, if this share of its nodes is.
TELLING_SHARE = 0.3
# A region goes on, as a pavement does and a pallet or a platform does not, if it is this many
# metres across, and this share of its range.
GOES_ON, GOES_ON_SHARE = 5.0, 0.3
# The one under the sensor needs less, and need not be low: it may be an upper level.
GOES_ON_UNDERFOOT = 2.5
# By how much the ground's slope may differ from what the nodes nearby show: on a large plane, and
# elsewhere; and the most metres that this may come to.
BEND_ON_PLANES, BEND, MOST_BEND = 0.03, 0.1, 0.25
# Metres. A small patch's tilt is too unsure to be carried farther uphill than this.
MOST_RISE = 0.1
# Gaps are bridged within strips this wide: in azimuth, in radians; and in the log of the range.
STRIP = 0.1
# Between coarse nodes, grass and kerbs rise by this share of the distance, up to this many metres,
# or half as many on a large plane.
ROUGHNESS, ROUGHEST = 0.15, 0.1
# The share of the ground's thickness that is taken from the foot of what stands on it.
FOOT = 0.6
# Metres. A sample that is farther under the nearest ground is something else.
DEEPEST = 0.3
# The most nodes of the ground among which the nearest is sought.
GROUND_PROBES = 800


@dataclass(frozen=True, eq=False)
class Ground:
    """For each node."""

    nodes: np.ndarray  # whether it is ground
    planes: np.ndarray  # (k, 4) normal and offset of the nearest ground
    tolerances: np.ndarray  # how high over that its samples are still ground; -inf if none are
    positions: np.ndarray
    origin: np.ndarray  # of the scan
    axes: np.ndarray  # 3×3, with up as the last column

    def elevations(self, rows: np.ndarray) -> np.ndarray:
        """How high these nodes are over the ground; 0 if there is none."""
        nearest, ground = rows.copy(), np.flatnonzero(self.nodes)
        # No way along the ground leads to a node that is over the sensor.
        if len(ground) and (aloft := np.isinf(self.tolerances[rows])).any():
            ground = ground[:: 1 + len(ground) // GROUND_PROBES]
            flat = (self.positions - self.origin) @ self.axes[:, :2]
            tree = cKDTree(flat[ground], balanced_tree=False, compact_nodes=False)
            nearest[aloft] = ground[tree.query(flat[rows[aloft]], eps=0.5)[1]]
        below = self.positions.take(nearest, axis=0)
        rises = (self.positions.take(rows, axis=0) - below) @ self.axes[:, 2]
        return self.heights(below, nearest) + rises

    def heights(self, points: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Of points over the ground, given the row of a node near each."""
        planes = self.planes.take(nodes, axis=0)
        return dot(points, planes[:, :3]) - planes[:, 3]

    def holds(self, points: np.ndarray, nodes: np.ndarray, bare: np.ndarray) -> np.ndarray:
        """Which of such points are ground. The `bare` ones, of no object, may be a warp of it."""
        heights, tolerances = self.heights(points, nodes), self.tolerances.take(nodes)
        tolerances = np.maximum(tolerances, LOWEST, where=bare & (tolerances > 0), out=tolerances)
        ground = (heights < tolerances) & (heights > -DEEPEST)
        slopes = length(self.planes[:, :3] @ self.axes[:, :2])
        levelled = (points.compress(ground, axis=0) - self.origin) @ self.axes
        ground[ground] = ~find_bumps(levelled, slopes.take(nodes[ground]))
        return ground


def find_ground(
    graph: GraphView, scan: Scan, planes: Planes, up: np.ndarray, min_size: float
) -> Ground:
    terrain = _Terrain(graph, scan, planes, up)
    excess = terrain.over_envelope()

    # The regions that go on are ground, and so are the smaller ones that are no higher than those.
    wide = terrain.goes_on(terrain.share(excess < KERB + graph.thicknesses) > TELLING_SHARE)
    distances, nearest, _, heights = terrain.nearest_of(wide)
    bends = np.where(terrain.on_plane[nearest], BEND_ON_PLANES, BEND) * distances
    raised = heights > graph.thicknesses[nearest] + np.minimum(bends, MOST_BEND)
    raised |= np.isinf(distances) | (excess > OVER_ENVELOPE)
    ground = wide | (terrain.flat & (terrain.share(raised) < TELLING_SHARE)[terrain.regions])
    ground &= ~planes.things
    ground &= (
        terrain.on_plane | graph.coarse | _is_large(graph, ground & ~terrain.on_plane, min_size)
    )

    # Each node gets the plane of the nearest ground, to judge its samples by.
    distances, nearest, normals, heights = terrain.nearest_of(ground)
    normals = normals @ terrain.axes.T
    nearby = np.column_stack([normals, dot(normals, graph.positions) - heights])
    rough = np.minimum(
        ROUGHNESS * np.where(ground, graph.spacings, distances),
        np.where(terrain.on_plane[nearest], ROUGHEST / 2, ROUGHEST),
    )
    tolerances = np.where(ground, 1, FOOT) * graph.thicknesses[nearest] + rough * graph.coarse
    return Ground(
        ground,
        nearby,
        np.where(np.isfinite(distances), tolerances, -np.inf),
        graph.positions,
        scan.origin,
        terrain.axes,
    )


def _is_large(graph: GraphView, chosen: np.ndarray, min_size: float) -> np.ndarray:
    """Seen closely, a small gentle bump in a plane is a thing, such as a plate or a keyboard."""
    parts = parts_among(graph.edges, chosen)
    return (np.bincount(parts, graph.spacings**2) > (0.75 * min_size) ** 2)[parts]


class _Terrain:
    """The graph from the sensor with z up, its flat nodes in regions with no step in them."""

    def __init__(self, graph: GraphView, scan: Scan, planes: Planes, up: np.ndarray) -> None:
        self.graph, self.axes = graph, frame_around(up)
        self.on_plane = dot(planes.normals, planes.normals) > 0
        self.points = (graph.positions - scan.origin) @ self.axes
        normals = np.where(self.on_plane[:, None], planes.normals, graph.normals) @ self.axes
        facing_up = normals[:, 2] > STEEPEST
        unsure = ~self.on_plane & (graph.coarse | (dot(normals, normals) == 0))
        self.flat = (facing_up | (unsure & self._may_be_flat())) & (not scan.image.planar)
        self.normals = normals * facing_up[:, None]
        self.links = self._links()
        self.regions = self._regions(planes.ids * self.on_plane)
        self.counts = np.bincount(self.regions, self.flat)
        self.sizeable = (
            self.flat & (self.counts >= min(LEAST_NODES, self.counts.max(initial=0)))[self.regions]
        )
        self.runs = edge_lengths(self.links, self.points * (1, 1, 0))

    def _may_be_flat(self) -> np.ndarray:
        """Along a LiDAR's ring the normal says little, but ground has no steep edge."""
        edges, points = self.graph.edges, self.points
        steps = edge_vectors(edges, points)
        steep = np.zeros(len(points), bool)
        steep[edges.compress(2 * steps[:, 2] ** 2 > dot(steps, steps), axis=0)] = True
        return ~steep & (points[:, 2] < GAP_SLOPE * length(points))

    def _regions(self, plane_ids: np.ndarray) -> np.ndarray:
        """One smooth edge off a plane says little: a ring climbs smoothly along a pallet's side."""
        graph = self.graph
        smooth = self._smooth_edges()
        within = np.equal(*at_ends(smooth, plane_ids))
        # Neighbouring rings at one height are one piece, though no edge joins them.
        near = length(self.points) < NEAR_RINGS
        bridged = edges_among(self.links, self.flat & ~self.on_plane & graph.coarse & near)
        rises = np.abs(np.subtract(*at_ends(bridged, self.points[:, 2])))
        bridged = bridged.compress(rises < 0.5 * graph.thicknesses[bridged[:, 0]], axis=0)
        pieces = connected_parts(len(graph), np.concatenate([smooth.compress(within, 0), bridged]))
        borders = np.sort(pieces.take(smooth.compress(~within, axis=0)), axis=1)
        _, firsts, counts = np.unique(
            borders @ (len(graph), 1), return_index=True, return_counts=True
        )
        return connected_parts(len(graph), borders[firsts[counts >= SMOOTH_BORDER]]).take(pieces)

    def _smooth_edges(self) -> np.ndarray:
        edges = edges_among(self.graph.edges, self.flat)
        steps = edge_vectors(edges, self.points)
        normals = np.where(self.normals[:, 2:] > 0, self.normals, (0, 0, 1))
        first, second = (dot(steps, each) for each in at_ends(edges, normals))
        # At the foot of a ramp, an edge rises out of one end's plane and sinks into the other's.
        step = np.where(first * second > 0, np.minimum(np.abs(first), np.abs(second)), 0)
        allowed = 0.5 * np.minimum(*at_ends(edges, self.graph.thicknesses)) + BEND * length(steps)
        return edges.compress(step < allowed, axis=0)

    def _links(self) -> np.ndarray:
        """The edges near the ground, and bridges to the next node out and the next one round."""
        graph = self.graph
        low = self.flat | (graph.coarse & (self.points[:, 2] < 0))
        links = [edges_among(graph.edges, low | with_neighbours(graph.edges, self.flat))]
        rows = np.flatnonzero(low & graph.seen)
        x, y, _ = self.points.take(rows, axis=0).T
        azimuths, log_ranges = np.arctan2(y, x), np.log(x * x + y * y + 1e-9) / 2
        for across, along in (azimuths, log_ranges), (log_ranges, azimuths):
            strips = np.floor(across / STRIP)
            order = np.argsort(100 * strips + along)
            chain, strips = rows[order], strips[order]
            links.append(np.column_stack([chain[:-1], chain[1:]]).compress(np.diff(strips) == 0, 0))
        return np.concatenate(links)

    def share(self, flags: np.ndarray) -> np.ndarray:
        """Of each region's nodes."""
        return np.bincount(self.regions, flags) / np.maximum(self.counts, 1)

    def over_envelope(self) -> np.ndarray:
        first, second = at_ends(self.links, self.graph.planes)
        seen = np.equal(*at_ends(self.links, self.regions)) | (
            (first > TERRAIN) & (first == second)
        )
        rises, heights = np.where(seen, SEEN_SLOPE, GAP_SLOPE) * self.runs, self.points[:, 2]
        return heights - spread(np.where(self.sizeable, heights, np.inf), self.links, rises)[0]

    def goes_on(self, low: np.ndarray) -> np.ndarray:
        """Which nodes are surely ground, given which regions are low."""
        corners = group_bounds(self.points, self.regions + 1, len(low))
        sizes = length(corners[:, 1, :2] - corners[:, 0, :2])
        ranges = length(corners[:, 0] + corners[:, 1]) / 2
        wide = low & (sizes > np.maximum(GOES_ON, GOES_ON_SHARE * ranges))
        if (candidates := self.sizeable & self.graph.seen).any():
            dips = np.where(candidates, self.points[:, 2] / (length(self.points) + 1e-9), 1)
            underfoot = self.regions[dips.argmin()]
            wide[underfoot] |= sizes[underfoot] > GOES_ON_UNDERFOOT
            # A camera may see nothing that goes on so far. Then the largest low region will do.
            areas = np.bincount(self.regions, self.sizeable * self.graph.spacings**2) * low
            wide[areas.argmax()] |= areas.max() > 0
        return wide[self.regions] & self.flat

    def nearest_of(
        self, ground: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The way to the nearest of these, its row, its normal, and the height over it."""
        rows = np.flatnonzero(~np.logical_and(*at_ends(self.links, ground)))
        links, runs = self.links.take(rows, axis=0), self.runs.take(rows)
        distances, nearest = spread(np.where(ground, 0, np.inf), links, runs)
        # Off the planes, a normal is the mean of those around it, or level if there are none.
        edges = edges_among(self.graph.edges, ground & ~self.on_plane)
        around = self.normals.take(edges[:, ::-1].ravel(), axis=0)
        sums = np.column_stack([np.bincount(edges.ravel(), axis, len(ground)) for axis in around.T])
        normals = unit(self.normals + sums + ~self.on_plane[:, None] * np.array([0, 0, 0.1]))
        normals, offsets = (
            normals.take(nearest, axis=0),
            self.points - self.points.take(nearest, axis=0),
        )
        heights = dot(offsets, normals)
        bounded = np.maximum(heights, offsets[:, 2] - MOST_RISE)
        return distances, nearest, normals, np.where(self.on_plane[nearest], heights, bounded)
