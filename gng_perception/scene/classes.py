"""What each sample of the last cloud is, worked out as far as someone asks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.geometry import FLOAT32_RANGE, inverse, transform
from gng_perception.mapping.matching import Ownership
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.ground import Ground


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
    ground_model: Callable[[], Ground] | None = None
    ownership: Ownership | None = None  # by rows of that

    @cached_property
    def ground(self) -> np.ndarray:
        if self.ground_model is None or self.ownership is None:
            return np.zeros(len(self.labels), bool)
        return self.ground_model().holds(self.scan.points, self.ownership.nearest)

    @cached_property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """In the cloud's frame, those on the robot last; and their labels."""
        points = transform(inverse(self.scan.pose), self.scan.points)
        kind = float if np.abs(points).max(initial=0) > FLOAT32_RANGE else np.float32
        on_body = self.scan.body_points
        labels = np.append(self.labels, np.zeros(len(on_body), np.uint32))
        return np.concatenate([points, on_body], dtype=kind), labels

    @property
    def segments(self) -> Segments:
        points, labels = (each.copy() for each in self.samples)
        ground = np.append(self.ground, np.zeros(len(self.scan.body_points), bool))
        return Segments(points, labels, ground, np.arange(len(points)) >= len(self.labels))

    def for_points(self, values: np.ndarray, cloud: np.ndarray) -> np.ndarray:
        """Spread a value for each sample over the cloud's points. Those with no sample get 0."""
        return np.append(values, values.dtype.type(0)).take(self.scan.samples_of(cloud))
