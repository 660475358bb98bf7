"""Ground: terrain that goes on, by slope and step along the graph's edges.

It needs no sensor height and no global plane. What stands on the ground is not ground, however low
and flat: the two differ only in how far they go on.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import edges_among, parts_among, spread, with_neighbours
from gng_perception.geometry import along_axes, dot, frame_around, length
from gng_perception.geometry.boxes import group_bounds
from gng_perception.geometry.neighbours import nearest
from gng_perception.mapping.view import GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces._bumps import LOWEST, without_bumps
from gng_perception.surfaces._terrain import Terrain, within_tolerance
from gng_perception.surfaces.planes import Planes

# Only regions of this many nodes hold the envelope down, so reflections under the ground do not.
LEAST_NODES = 12
# Metres over the envelope: for an extensive region, which may lie behind a kerb; for the others.
KERB, OVER_ENVELOPE = 0.15, 0.05
# A plane is one region with what is joined to it by this many edges without a step.
SMOOTH_BORDER = 6
# A region is low, or raised, if this share of its nodes is.
TELLING_SHARE = 0.3
# A region is extensive, as a pavement is and a pallet or a platform is not, if it is this many
# metres across, and this share of its range.
EXTENSIVE, EXTENSIVE_SHARE = 5.0, 0.3
# The region under the sensor needs fewer metres, and need not be low: it may be an upper level.
EXTENSIVE_UNDERFOOT = 2.5
# Gaps are bridged within strips this wide: in azimuth, in radians; and in the log of the range.
STRIP = 0.1
# Metres. A sample that is farther under the nearest ground is something else.
DEEPEST = 0.3
# The most nodes of the ground among which the nearest is sought.
GROUND_PROBES = 800


@dataclass(frozen=True, eq=False)
class Ground:
    """The ground at each node."""

    nodes: np.ndarray  # whether it is ground
    planes: np.ndarray  # (k, 4) normal and offset of the nearest ground
    tolerances: np.ndarray  # how high over that its samples are still ground; -inf if none are
    positions: np.ndarray
    origin: np.ndarray  # of the scan
    axes: np.ndarray  # 3×3, with up as the last column

    def elevations(self, rows: np.ndarray) -> np.ndarray:
        """How high these nodes are over the ground; 0 if there is none."""
        below, ground = rows.copy(), np.flatnonzero(self.nodes)
        # No way along the ground leads to a node that is over the sensor.
        if len(ground) and (aloft := np.isinf(self.tolerances[rows])).any():
            ground = ground[:: 1 + len(ground) // GROUND_PROBES]
            from_above = along_axes(self.positions, self.origin, self.axes * (1, 1, 0))
            queries = from_above.take(rows[aloft], axis=0)
            below[aloft] = ground[nearest(from_above.take(ground, axis=0), queries)[1]]
        feet, planes = self.positions.take(below, axis=0), self.planes.take(below, axis=0)
        rises = (self.positions.take(rows, axis=0) - feet) @ self.axes[:, 2]
        return dot(feet, planes[:, :3]) - planes[:, 3] + rises

    def holds(self, points: np.ndarray, nodes: np.ndarray, bare: np.ndarray) -> np.ndarray:
        """Mask of the points that are ground, given the row of a node near each.

        The `bare` ones belong to no object, and so may be a warp of the ground.
        """
        on_ground = within_tolerance(self, points, nodes, bare, LOWEST, DEEPEST)
        slopes = length(along_axes(self.planes[:, :3], np.zeros(3), self.axes * (1, 1, 0)))
        return without_bumps(along_axes(points, self.origin, self.axes), on_ground, nodes, slopes)


def find_ground(
    graph: GraphView, scan: Scan, planes: Planes, up: np.ndarray, min_size: float
) -> Ground:
    axes = frame_around(up)
    points = along_axes(graph.positions, scan.origin, axes)
    terrain = Terrain(graph, points, planes.normals, axes.T.copy(), not scan.image.planar)
    regions = _Regions(graph, terrain, planes)
    excess = regions.over_envelope()

    # The extensive regions are ground, and so are the smaller ones that are no higher than those.
    sure = regions.extensive(regions.share(excess < KERB + graph.thicknesses) > TELLING_SHARE)
    distances, sources, _, heights = regions.nearest_of(sure)
    raised = terrain.raised(distances, sources, heights) | (excess > OVER_ENVELOPE)
    ground = sure | (terrain.flat & (regions.share(raised) < TELLING_SHARE).take(regions.numbers))
    ground &= ~planes.things
    if (fine := ground & ~terrain.on_plane & ~graph.coarse).any():
        ground &= ~fine | _is_large(graph, ground & ~terrain.on_plane, min_size)

    # Each node gets the plane of the nearest ground, to judge its samples by.
    distances, sources, normals, heights = regions.nearest_of(ground)
    nearby = np.empty((len(graph), 4))
    np.matmul(normals, axes.T, out=nearby[:, :3])
    nearby[:, 3] = dot(nearby[:, :3], graph.positions) - heights
    tolerances = terrain.tolerances(ground, distances, sources)
    return Ground(ground, nearby, tolerances, graph.positions, scan.origin, axes)


def _is_large(graph: GraphView, chosen: np.ndarray, min_size: float) -> np.ndarray:
    """Mask of the nodes in large parts. A small gentle bump is an object, such as a keyboard."""
    parts = parts_among(graph.edges, chosen)
    return (np.bincount(parts, graph.spacings**2) > (0.75 * min_size) ** 2).take(parts)


class _Regions:
    """The flat nodes, in regions that have no step in them."""

    def __init__(self, graph: GraphView, terrain: Terrain, planes: Planes) -> None:
        self.graph, self.terrain, self.points = graph, terrain, terrain.points
        self.links = self._links()
        self.numbers = self._numbers(planes.ids * terrain.on_plane)
        self.counts = np.bincount(self.numbers, terrain.flat)
        large = self.counts >= min(LEAST_NODES, self.counts.max(initial=0))
        self.sizeable = terrain.flat & large.take(self.numbers)
        self.runs, self.rises = terrain.runs_and_rises(self.links, self.numbers)

    def _links(self) -> np.ndarray:
        """The edges near the ground, and bridges to the next node out and the next one round."""
        graph, flat = self.graph, self.terrain.flat
        low = flat | (graph.coarse & (self.points[:, 2] < 0))
        links = [edges_among(graph.edges, low | with_neighbours(graph.edges, flat))]
        rows = np.flatnonzero(low & graph.seen)
        x, y, _ = self.points.take(rows, axis=0).T
        azimuths, log_ranges = np.arctan2(y, x), np.log(x * x + y * y + 1e-9) / 2
        for across, along in (azimuths, log_ranges), (log_ranges, azimuths):
            strips = np.floor(across / STRIP)
            order = np.argsort(100 * strips + along)
            chain, strips = rows[order], strips[order]
            links.append(np.column_stack([chain[:-1], chain[1:]]).compress(np.diff(strips) == 0, 0))
        return np.concatenate(links)

    def _numbers(self, plane_ids: np.ndarray) -> np.ndarray:
        """Return each node's region. A plane joins its neighbour only along a long smooth border: a
        ring climbs smoothly along a pallet's side."""
        count, edges = len(self.graph), edges_among(self.graph.edges, self.terrain.flat)
        pieces, borders = self.terrain.smooth_pieces(edges, self.links, plane_ids)
        first, second = pieces.take(borders.T)
        keys = np.sort(np.minimum(first, second) * count + np.maximum(first, second))
        later = keys[SMOOTH_BORDER - 1 :]
        long = later[later == keys[: len(later)]]
        return connected_parts(count, np.column_stack(np.divmod(long, count))).take(pieces)

    def share(self, flags: np.ndarray) -> np.ndarray:
        """Return the share of each region's nodes that are flagged."""
        return np.bincount(self.numbers, flags) / np.maximum(self.counts, 1)

    def over_envelope(self) -> np.ndarray:
        """Each node's height over the lowest surface that the sizeable regions allow."""
        heights = self.points[:, 2]
        return heights - spread(np.where(self.sizeable, heights, np.inf), self.links, self.rises)[0]

    def extensive(self, low: np.ndarray) -> np.ndarray:
        """Mask of the nodes that are surely ground, given which regions are low."""
        rows = np.flatnonzero(self.terrain.flat)
        used = np.flatnonzero(self.counts)
        points, regions = (
            self.points.take(rows, axis=0),
            np.cumsum(self.counts > 0)[self.numbers[rows]],
        )
        corners, low = group_bounds(points, regions, len(used)), low[used]
        sizes = np.hypot(*(corners[:, 1, :2] - corners[:, 0, :2]).T)
        ranges = length(corners[:, 0] + corners[:, 1]) / 2
        wide = np.append(False, low & (sizes > np.maximum(EXTENSIVE, EXTENSIVE_SHARE * ranges)))
        sizeable = self.sizeable[rows]
        if (candidates := sizeable & self.graph.seen[rows]).any():
            underfoot = regions[(points[:, 2] / (length(points) + 1e-9) + 2 * ~candidates).argmin()]
            wide[underfoot] |= sizes[underfoot - 1] > EXTENSIVE_UNDERFOOT
            # A camera may see nothing so large. Then the largest low region will do.
            areas = np.bincount(regions, sizeable * self.graph.spacings[rows] ** 2)[1:] * low
            wide[areas.argmax() + 1] |= areas.max() > 0
        found = np.zeros(len(self.graph), bool)
        found[rows] = wide.take(regions)
        return found

    def nearest_of(
        self, ground: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each node's nearest ground node: the path length, row, normal, and height over it."""
        distances, sources = spread(np.where(ground, 0, np.inf), self.links, self.runs)
        edges = edges_among(self.graph.edges, ground & ~self.terrain.on_plane)
        return distances, sources, *self.terrain.heights_over(sources, edges)
