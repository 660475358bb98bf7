"""What each sample of the last cloud is, worked out as far as someone asks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.geometry import inverse, transform
from gng_perception.segmentation.ground import Ground
from gng_perception.sensing.scan import Scan

# Metres from the origin beyond which float32 loses millimetres.
FLOAT32_RANGE = 8000


@dataclass(frozen=True, eq=False)
class Segments:
    """A thinned copy of a cloud, in the cloud's frame."""

    points: np.ndarray
    labels: np.ndarray  # an object's id, or 0
    ground: np.ndarray  # whether each point is
    body: np.ndarray  # whether it is on the robot, which hides things; the others are obstacles


@dataclass(frozen=True, eq=False)
class SampleClasses:
    scan: Scan
    labels: np.ndarray
    ground_model: Ground | None = None
    nodes: np.ndarray | None = None  # for each sample, the row in that of a node near it

    @cached_property
    def ground(self) -> np.ndarray:
        if self.ground_model is None or self.nodes is None:
            return np.zeros(len(self.labels), bool)
        return self.ground_model.holds(self.scan.points, self.nodes)

    @property
    def segments(self) -> Segments:
        points = transform(inverse(self.scan.pose), self.scan.points)
        kind = float if np.abs(points).max(initial=0) > FLOAT32_RANGE else np.float32
        points, added = np.concatenate([points, self.scan.body_points]), len(self.scan.body_points)
        labels, ground = (np.pad(values, (0, added)) for values in (self.labels, self.ground))
        body = np.arange(len(points)) >= len(self.labels)
        return Segments(points.astype(kind), labels, ground, body)

    def for_points(self, values: np.ndarray, cloud: np.ndarray) -> np.ndarray:
        """Spread a value for each sample over the cloud's points. Those with no sample get 0."""
        return np.append(values, values.dtype.type(0)).take(self.scan.samples_of(cloud))
