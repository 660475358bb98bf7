"""The label and the ground flag of each sample of the last cloud, computed on demand."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gng_perception.geometry import FLOAT32_RANGE, inverse, transform
from gng_perception.geometry.neighbours import nearest
from gng_perception.mapping.matching import Ownership
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.ground import Ground


@dataclass(frozen=True, eq=False)
class Segments:
    """A thinned copy of a cloud, in the cloud's frame."""

    points: np.ndarray
    labels: np.ndarray  # an object's id, or 0
    ground: np.ndarray  # whether each point is ground
    body: np.ndarray  # whether it is on the robot, which hides things; the others are obstacles
    colours: np.ndarray | None = None  # uint8 RGB, if the cloud had them
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))  # to the graph's frame
    origin: np.ndarray | None = None  # where the rays start, if that is known


@dataclass(frozen=True, eq=False)
class SampleClasses:
    scan: Scan
    labels: np.ndarray
    ground_model: Callable[[], Ground] | None = None
    ownership: Ownership | None = None  # of the nodes of the ground model

    @cached_property
    def _ground(self) -> np.ndarray:
        """Ground mask of the samples, then of the flying pixels, which may be a far floor."""
        scan = self.scan
        if self.ground_model is None or self.ownership is None:
            return np.zeros(len(scan.points) + len(scan.flying_points), bool)
        model, points, nodes = self.ground_model(), scan.points, self.ownership.nearest
        bare = np.append(self.labels == 0, np.zeros(len(scan.flying_points), bool))
        if len(scan.flying_points):
            points = np.concatenate([points, scan.flying_points])
            nodes = np.append(nodes, nearest(model.positions, scan.flying_points)[1])
        return model.holds(points, nodes, bare)

    @property
    def ground(self) -> np.ndarray:
        return self._ground[: len(self.labels)]

    @cached_property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """The samples in the cloud's frame, those on the robot last; and their labels."""
        points = transform(inverse(self.scan.pose), self.scan.points)
        kind = float if np.abs(points).max(initial=0) > FLOAT32_RANGE else np.float32
        on_body = self.scan.body_points
        labels = np.append(self.labels, np.zeros(len(on_body), np.uint32))
        return np.concatenate([points, on_body], dtype=kind), labels

    @property
    def segments(self) -> Segments:
        points, labels = (each.copy() for each in self.samples)
        ground = np.append(self.ground, np.zeros(len(self.scan.body_points), bool))
        body = np.arange(len(points)) >= len(self.labels)
        scan = self.scan
        origin = transform(inverse(scan.pose), scan.origin) if scan.rays_known else None
        return Segments(points, labels, ground, body, copy(scan.colours), scan.pose.copy(), origin)

    def labels_of(self, cloud: np.ndarray | None) -> np.ndarray:
        """Each point's label, or 0 if it has no sample. None stands for the scan's own cloud."""
        of_voxels = np.append(self.labels, np.uint32(0)).take(self.scan.voxel_samples)
        return self._of_points(of_voxels, cloud)

    def ground_of(self, cloud: np.ndarray | None) -> np.ndarray:
        of_voxels = np.append(self.ground, False).take(self.scan.voxel_samples)
        of_voxels[self.scan.flying_voxels] = self._ground[len(self.labels) :]
        return self._of_points(of_voxels, cloud)

    def _of_points(self, of_voxels: np.ndarray, cloud: np.ndarray | None) -> np.ndarray:
        voxels = self.scan.voxels
        if cloud is None:
            return voxels.of_last_points(of_voxels)
        return of_voxels.take(voxels.rows_of(cloud))
