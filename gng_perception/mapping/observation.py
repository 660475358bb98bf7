"""A scan as the map learns from it: its budget of nodes, and its samples' nearest nodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.geometry import dot, length
from gng_perception.mapping import _patches
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.parameters import MapParameters
from gng_perception.sensing.scan import Scan
from gng_perception.view import GraphView

# A view gets a node for this many samples by default. More show smaller things, and take longer.
SAMPLES_A_NODE = 10
# Covering leaves no sample farther from a node than this many times the spacing that the budget
# would give if it were spread evenly: on planes, and off them.
COVER_ON_PLANES, COVER_OFF_PLANES = 5.0, 1.3
# No node is put closer to another than this many times the gap between samples, or the noise.
LEAST_GAPS, LEAST_NOISES = 1.3, 3.5
# On a large plane, it is this many times as far.
PLANE_SPACING = 3
# A scan moves the nodes that it resolves at worst this many times more coarsely than they were,
# so a map keeps its detail when it is seen again from afar. To take a node over from another
# sensor that still sees it, it must be clearly the better.
COARSEST_ADAPTATION, TAKEOVER = 2.5, 0.8


@dataclass(frozen=True, eq=False)
class Observation:
    scan: Scan
    sensor: int
    time: float
    others_saw: np.ndarray  # the ids of the nodes in the other sensors' latest scans
    parameters: MapParameters

    @cached_property
    def budget(self) -> int:
        """How many nodes the view gets."""
        samples, parameters = len(self.scan.points), self.parameters
        rays_a_node = SAMPLES_A_NODE ** (0.5 if self.scan.image.planar else 1)
        wanted = parameters.view_nodes or samples / rays_a_node
        return int(max(min(wanted, parameters.max_nodes / 2 or wanted), 2))

    def least_spacings(self, ranges: np.ndarray, on_plane: np.ndarray | bool) -> np.ndarray:
        """How near to each other nodes may be put."""
        scan, factors = self.scan, np.where(on_plane, PLANE_SPACING, 1)
        angles = LEAST_GAPS * np.maximum(factors * scan.sample_angle, scan.gap_angle)
        noisy = np.maximum(
            LEAST_NOISES * scan.noise.at(ranges), self.parameters.min_node_spacing / PLANE_SPACING
        )
        return np.maximum(angles * ranges, factors * noisy)

    def cover_angles(self, coarse: np.ndarray | bool) -> np.ndarray:
        """How far a sample may be from a node, as a share of its range."""
        crowd = len(self.scan.points) / self.budget
        even = self.scan.sample_angle * crowd ** (1 if self.scan.image.planar else 0.5)
        return np.minimum(even * np.where(coarse, COVER_ON_PLANES, COVER_OFF_PLANES), 0.5)

    def cover_radii(self, rows: np.ndarray | slice, coarse: np.ndarray | bool) -> np.ndarray:
        ranges = self.scan.ranges[rows]
        return np.maximum(self.cover_angles(coarse) * ranges, self.least_spacings(ranges, coarse))

    def ranges(self, local: LocalGraph) -> np.ndarray:
        return length(local.positions - self.scan.origin) + 1e-9

    def resolves(self, local: LocalGraph) -> np.ndarray:
        """Which nodes it shows about as finely as they were learned. New ones count too."""
        resolutions = self.scan.resolution(self.ranges(local))
        return (resolutions < COARSEST_ADAPTATION * local.resolutions) | (local.resolutions == 0)

    def may_adapt(self, local: LocalGraph) -> np.ndarray:
        """Which nodes it may move, split and drop."""
        allowed = self.resolves(local)
        if len(self.others_saw):
            held = self.seen_by_others(local) & (local.sensors != self.sensor)
            allowed &= ~held | (
                self.scan.resolution(self.ranges(local)) < TAKEOVER * local.resolutions
            )
        return allowed

    def undersamples(self, local: LocalGraph) -> np.ndarray:
        """Which nodes of planes it sees so obliquely that its rays land over a spacing apart."""
        rays = self.scan.origin - local.positions
        heights = np.abs(dot(local.local_planes[:, :3], rays))
        return (local.planes > 0) & (
            self.scan.gap_angle * dot(rays, rays) > heights * local.spacings
        )

    def seen_by_others(self, local: LocalGraph) -> np.ndarray:
        return np.isin(local.ids, self.others_saw)

    def view(self, local: LocalGraph) -> GraphView:
        seen = local.last_seen == self.time
        return local.view(seen, seen | self.seen_by_others(local))

    def thicknesses(self, local: LocalGraph, normals: np.ndarray) -> np.ndarray:
        """How far its samples may lie from planes with these normals, at each node."""
        rays = local.positions - self.scan.origin
        ranges = length(rays) + 1e-9
        return self.scan.noise.thickness(ranges, dot(rays, normals) / ranges)


@dataclass(frozen=True, eq=False)
class Matches:
    """Which nodes a scan's samples belong to. The rows hold until the graph's nodes change."""

    pairs: np.ndarray  # (n, 2) each sample's winner and runner-up
    distances: np.ndarray  # from the winner
    owners: np.ndarray  # the one of the two whose surface it is on, or -1
    on_plane: np.ndarray  # whether that surface is a large plane


def match(local: LocalGraph, seen: Observation) -> Matches:
    """The graph must have two nodes."""
    return assign(local, seen, local.nearest_two(seen.scan.points, _horizon(seen)))


def rematch(local: LocalGraph, seen: Observation, pairs: np.ndarray, stale: np.ndarray) -> Matches:
    """Search again only for the stale samples."""
    rows, pairs = np.flatnonzero(stale), pairs.copy()
    pairs[rows] = local.nearest_two(seen.scan.points.take(rows, axis=0), _horizon(seen))
    return assign(local, seen, pairs)


def assign(local: LocalGraph, seen: Observation, pairs: np.ndarray) -> Matches:
    thicknesses = plane_thicknesses(local, seen)
    arrays = local.positions, local.normals, local.local_planes, thicknesses
    on_plane = on_planes(local, thicknesses).view(np.uint8)
    return Matches(pairs, *_patches.assign(seen.scan.points, pairs, *arrays, on_plane))


def plane_thicknesses(local: LocalGraph, seen: Observation) -> np.ndarray:
    """Of each node's local plane; zero if it has none."""
    normals = local.local_planes[:, :3]
    return seen.thicknesses(local, normals) * (dot(normals, normals) > 0)


def on_planes(local: LocalGraph, thicknesses: np.ndarray) -> np.ndarray:
    """Which nodes are on a large plane, or within the thickness of one."""
    planes = local.local_planes
    depths = np.abs(dot(local.positions, planes[:, :3]) - planes[:, 3])
    return (local.planes > 0) | (depths < thicknesses)


def _horizon(seen: Observation) -> float:
    """No sample is farther than this from a node, once it is covered."""
    return 1.3 * float(seen.cover_radii(np.array([seen.scan.ranges.argmax()]), True)[0])
