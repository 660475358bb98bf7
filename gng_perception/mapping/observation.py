"""A scan as the map learns from it: its budget of nodes, and how it sees each node."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.geometry import dot, length
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.parameters import MapParameters
from gng_perception.mapping.view import COARSE, GraphView
from gng_perception.sensing.noise import plane_thickness
from gng_perception.sensing.scan import Scan
from gng_perception.sensing.sensor import SAMPLE_ANGLE

# A view gets a node for this many samples by default. More show smaller things, and take longer.
# A close-up's samples are dense and even, so fewer nodes do, as they do beyond so many samples.
SAMPLES_A_NODE, DENSE_SAMPLES_A_NODE, MANY_SAMPLES = 10, 15, 15_000
# Between rings, fewer nodes let a vehicle fall apart.
RING_SAMPLES_A_NODE = 9
# Covering leaves no sample farther from a node than this many times the spacing that the budget
# would give if it were spread evenly: on planes, and off them.
COVER_ON_PLANES, COVER_OFF_PLANES = 5.0, 1.3
# Off the planes, that distance stops growing at this range, or far cars would touch the trees.
FAR = 10.0
# No node is put closer to another than this many times the gap between samples, or the noise.
LEAST_GAPS, LEAST_NOISES = 1.3, 2.6
# On a large plane, the gap between samples counts this many times.
PLANE_SPACING = 3
# A scan moves the nodes that it resolves at worst this many times more coarsely than they were,
# so a map keeps its detail when it is seen again from afar. To take a node over from another
# sensor that still sees it, it must be clearly the better.
COARSEST_ADAPTATION, TAKEOVER = 2.5, 0.8
# Cosines of incidence: a surface faces the sensor above the first, and is edge on below the second.
FACING, EDGE_ON = 0.3, 0.08
# Fine nodes follow a plane's warp, so its samples are within the first share of its thickness from
# them, and a thing beside it reaches down to the second.
LOCAL_THICKNESS, LOWEST = 0.75, 0.3


@dataclass(eq=False)
class ScanObservation:
    scan: Scan
    previous: Scan | None  # of the same sensor
    previous_time: float
    sensor: int
    time: float
    others_saw: np.ndarray  # the ids of the nodes in the other sensors' latest scans
    parameters: MapParameters
    _sight: NodeSight | None = None

    @cached_property
    def budget(self) -> int:
        """How many nodes the view gets."""
        scan, parameters = self.scan, self.parameters
        samples = len(scan.points) * scan.sample_angle / SAMPLE_ANGLE
        sparse = 0 if scan.is_close_up else min(samples, MANY_SAMPLES)
        wanted = sparse / SAMPLES_A_NODE + (samples - sparse) / DENSE_SAMPLES_A_NODE
        wanted = samples / RING_SAMPLES_A_NODE if scan.has_rings else wanted
        wanted = parameters.view_nodes or (
            samples / SAMPLES_A_NODE**0.5 if scan.image.planar else wanted
        )
        return int(max(min(wanted, parameters.max_nodes / 2 or wanted), 2))

    @cached_property
    def has_moved(self) -> bool:
        """Whether the sensor has, since its previous scan."""
        return self.previous is not None and bool((self.previous.pose != self.scan.pose).any())

    def least_spacings(
        self, ranges: np.ndarray, noise: np.ndarray, on_plane: np.ndarray | bool
    ) -> np.ndarray:
        """How near to each other nodes may be put."""
        scan, factors = self.scan, np.where(on_plane, PLANE_SPACING, 1.0)
        angles = LEAST_GAPS * np.maximum(factors * scan.sample_angle, scan.gap_angle)
        asked = factors / PLANE_SPACING * self.parameters.min_node_spacing
        return np.maximum(np.maximum(angles * ranges, LEAST_NOISES * noise), asked)

    def cover_radii(
        self, ranges: np.ndarray, noise: np.ndarray, on_plane: np.ndarray | bool
    ) -> np.ndarray:
        """How far a sample may be from a node."""
        samples_a_node = len(self.scan.points) / self.budget
        even = self.scan.sample_angle * samples_a_node ** (1 if self.scan.image.planar else 0.5)
        coarse, fine = min(even * COVER_ON_PLANES, 0.5), min(even * COVER_OFF_PLANES, 0.5)
        radii = np.where(on_plane, coarse * ranges, fine * np.minimum(ranges, FAR))
        return np.maximum(radii, self.least_spacings(ranges, noise, on_plane))

    def of(self, local: LocalGraph) -> NodeSight:
        if self._sight is None or self._sight.positions is not local.positions:
            self._sight = NodeSight(self, local)
        return self._sight

    def view(self, local: LocalGraph) -> GraphView:
        seen = local.last_seen == self.time
        return local.view(seen, seen | self.of(local).seen_by_others)


class NodeSight:
    """How the scan sees each node. It holds until the nodes come, go or move."""

    def __init__(self, seen: ScanObservation, local: LocalGraph) -> None:
        scan = self._scan = seen.scan
        self.positions, self.to_sensor = local.positions, scan.origin - local.positions
        self.ranges = length(self.to_sensor) + 1e-9
        self.noise = scan.noise.at(self.ranges)
        # The size of the smallest detail that it shows there.
        self.resolutions = np.maximum(scan.gap_angle * self.ranges, 3 * self.noise)
        # It shows them about as finely as they were learned. New ones count too.
        self.resolved = (self.resolutions < COARSEST_ADAPTATION * local.resolutions) | (
            local.resolutions == 0
        )
        self._planes = self._limits = np.empty(0)
        self.seen_by_others = np.zeros(len(local), bool)
        self.adaptable = self.resolved  # it may move, split and drop them
        if len(seen.others_saw):
            self.seen_by_others = np.isin(local.ids, seen.others_saw)
            held = self.seen_by_others & (local.sensors != seen.sensor)
            better = self.resolutions < TAKEOVER * local.resolutions
            self.adaptable = self.resolved & (~held | better)

    def cosines(self, normals: np.ndarray) -> np.ndarray:
        """Of the incidence on planes with these normals."""
        return dot(self.to_sensor, normals) / self.ranges

    def plane_limits(self, local_planes: np.ndarray) -> np.ndarray:
        """How far its samples may lie from these planes, and how low things beside them reach."""
        if self._planes is not local_planes:
            cosines = self.cosines(local_planes[:, :3])
            whole = plane_thickness(self.ranges, self.noise, cosines) * (cosines != 0)
            shares = np.where(self.resolutions > COARSE, 1, [[LOCAL_THICKNESS], [LOWEST]])
            self._planes, self._limits = local_planes, whole * shares
        return self._limits

    def undersamples(self, local: LocalGraph) -> np.ndarray:
        """Which nodes of planes it sees so obliquely that its rays land over a spacing apart."""
        across = np.abs(self.cosines(local.local_planes[:, :3])) * local.spacings
        return (local.planes > 0) & (self._scan.gap_angle * self.ranges > across)
