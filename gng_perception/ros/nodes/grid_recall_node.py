"""`grid_recall_node`: a noisy or partial occupancy grid in; the pattern that it recalls out."""

from __future__ import annotations

from array import array
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from gng_perception.memory import HopfieldMemory, MemoryParameters, digits, read_patterns
from gng_perception.ros.parameters.recall import GridRecallNodeParameters
from gng_perception.ros.runtime.diagnostics import publish_diagnostics
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.subscription import LatestSubscription
from gng_perception.shapes.templates import UNKNOWN


class GridRecallNode(ConfiguredNode[GridRecallNodeParameters]):
    def __init__(self, **options: Any) -> None:
        super().__init__('grid_recall', GridRecallNodeParameters(), **options)
        self.apply(self.settings)
        self._figures: dict[str, object] = {}
        self._grids = self.create_publisher(OccupancyGrid, '~/grid', 2)
        self._labels = self.create_publisher(String, '~/label', 2)
        self._input = LatestSubscription(self, OccupancyGrid, 'grid', self._recall)
        publish_diagnostics(self, lambda: self._input, lambda: self._figures)

    def apply(self, settings: GridRecallNodeParameters) -> None:
        patterns = read_patterns(settings.patterns) if settings.patterns else digits()
        self._memory = HopfieldMemory(patterns, **settings.only(MemoryParameters))

    def _recall(self, serialised: bytes) -> None:
        grid = deserialize_message(serialised, OccupancyGrid)
        memory, info = self._memory, grid.info
        if (info.height, info.width) != memory.shape or len(grid.data) != info.height * info.width:
            raise ValueError(
                f'the grid is {info.width}×{info.height} with {len(grid.data)} values, and the '
                f'patterns are {memory.shape[1]}×{memory.shape[0]}'
            )
        # A grid's first row is at the bottom of the map, and a pattern's is at the top.
        values = np.array(grid.data).reshape(memory.shape)[::-1]
        cue = np.select([values < 0, values < self.settings.occupied_threshold], [0, -1], 1)
        recall = memory.recall(cue)

        data = array('b', np.where(recall.state[::-1] > 0, 100, 0).ravel().tolist())
        self._grids.publish(OccupancyGrid(header=grid.header, info=info, data=data))
        self._labels.publish(String(data=recall.name or UNKNOWN))
        self._figures = {'ended in': recall.outcome.value, 'energy': f'{recall.energies[-1]:.2f}'}


def main() -> None:
    run(GridRecallNode)
