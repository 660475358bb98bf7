"""A scan as the map learns from it: its budget of nodes, and how it sees each node."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.mapping._sight import NodeSight
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.parameters import MapParameters
from gng_perception.mapping.view import GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.sensing.sensor import SAMPLE_ANGLE

# By default a view gets a node for every SAMPLES_A_NODE samples. More nodes show smaller objects,
# and take longer. DENSE_SAMPLES_A_NODE applies to a close-up, whose samples are dense and even, and
# to the samples beyond MANY_SAMPLES.
SAMPLES_A_NODE, DENSE_SAMPLES_A_NODE, MANY_SAMPLES = 10, 15, 15_000
# Between rings, fewer nodes let a vehicle fall apart.
RING_SAMPLES_A_NODE = 9
# Cosines of incidence: a surface faces the sensor above the first, and is edge on below the second.
FACING, EDGE_ON = 0.3, 0.08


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
        """Whether the sensor has moved since its previous scan."""
        return self.previous is not None and bool((self.previous.pose != self.scan.pose).any())

    def of(self, local: LocalGraph) -> NodeSight:
        """How the scan sees each node."""
        if self._sight is None or self._sight.positions is not local.positions:
            self._sight = NodeSight(self, local)
        return self._sight

    def view(self, local: LocalGraph) -> GraphView:
        seen = local.last_seen == self.time
        return local.view(seen, seen | self.of(local).seen_by_others)
