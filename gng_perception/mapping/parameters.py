"""The parameters of the map."""

from __future__ import annotations

import math
from dataclasses import dataclass

from gng_perception.parameters import parameter
from gng_perception.sensing.filters import FilterParameters

# A cloud is thinned less than usual if it would not otherwise have this many samples a node.
LEAST_SAMPLES_A_NODE = 6


@dataclass(frozen=True)
class MapParameters(FilterParameters):
    view_nodes: int = parameter(
        0,
        "The nodes to spend on one sensor's view, which sets the resolution and the time that a "
        'cloud takes. 0: from the data, about 1,500 for a depth camera and 5,000 for 64 rings.',
        low=10,
        high=1_000_000,
        zero_is_automatic=True,
    )
    max_nodes: int = parameter(
        0,
        'The most nodes that the map holds; beyond that the longest unseen go, the nearest last. '
        'A view gets at most half of it. '
        '0: a hundred of the largest view, on top of a loaded map.',
        low=20,
        high=10_000_000,
        zero_is_automatic=True,
    )
    min_node_spacing: float = parameter(
        0.0,
        'Nodes on large planes are at least about this far apart, and a third of it on objects. '
        'Raise it for a smaller map.',
        unit='m',
        low=0,
        high=1000,
    )
    steps_per_frame: int = parameter(
        2000,
        'How fast the graph adapts: for every ten steps, a cloud may move one node from where it '
        'is least useful to where the error is largest. At 30 Hz, every other does. 0 turns '
        'learning off, leaving the cover.',
        low=0,
        high=10_000_000,
    )
    memory_time: float = parameter(
        60.0,
        'How long a node that is hidden or out of view is remembered. A loaded one is kept, and so '
        'is one within 8 m of a sensor that has a pose, since it may be in the way.',
        unit='s',
        low=0,
    )
    memory_distance: float = parameter(
        math.inf, 'How far from the sensor such a node is remembered.', unit='m', low=0
    )
    seed: int = parameter(
        0, 'The same seed and clouds give the same graph.', low=0, high=2**63 - 1, read_only=True
    )

    @property
    def least_samples(self) -> int:
        return LEAST_SAMPLES_A_NODE * self.view_nodes
