"""One cloud, measured: the samples to learn from, and what the sensor saw through."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.geometry import inverse, transform
from gng_perception.sensing._range_image import RangeImage
from gng_perception.sensing._voxels import VoxelGrid
from gng_perception.sensing.filters import PointCounts
from gng_perception.sensing.noise import NoiseModel


@dataclass(frozen=True, eq=False)
class Returns:
    """For each of some points, its range and the returns around its direction; inf for none."""

    ranges: np.ndarray
    straight: np.ndarray  # the return in that very direction
    closest: np.ndarray  # the nearest one right around it
    nearest: np.ndarray  # of the nearest rays on all sides
    farthest: np.ndarray
    surrounded: np.ndarray  # whether there are such rays
    open: np.ndarray  # it is in the field of view, and nothing returned anywhere near it

    def seen_through(self, tolerances: np.ndarray | float) -> np.ndarray:
        return self.surrounded & (self.nearest > self.ranges + tolerances)


@dataclass(frozen=True, eq=False)
class Scan:
    """Its `image` and `voxels` are valid until its sensor measures the next cloud."""

    points: np.ndarray  # (n, 3) samples, in the graph's frame
    weights: np.ndarray  # how many of the cloud's points each stands for
    ranges: np.ndarray
    bins: np.ndarray  # (n, 2) their rows and columns in the SORTING_GRID of directions
    body_points: np.ndarray  # (k, 3) samples on the robot itself, in the cloud's frame
    origin: np.ndarray  # where the rays start, in the graph's frame
    rays_known: bool  # otherwise the origin is an estimate, which says nothing of free space
    in_sensor_frame: bool  # the cloud came in a frame that is the sensor's own
    pose: np.ndarray  # from the cloud's frame to the graph's
    has_pose: bool
    is_camera: bool  # by its narrow field of view
    sample_angle: float  # that a voxel spans
    gap_angle: float  # between neighbouring samples: that, or the gap between beams
    noise: NoiseModel
    counts: PointCounts
    image: RangeImage
    voxels: VoxelGrid
    voxel_samples: np.ndarray  # each voxel's row in `points`, or -1; and a last -1, for no voxel

    @property
    def plane_of_rays(self) -> np.ndarray:
        """The normal of the plane that a 2-D scanner sweeps; zero for any other sensor."""
        return self.pose[:3, :3] @ self.image.axes[2] * self.image.planar

    @property
    def has_rings(self) -> bool:
        """Whether its rays leave gaps that are wider than a sample, as a LiDAR's do."""
        return self.gap_angle > 1.5 * self.sample_angle

    def bins_of(self, points: np.ndarray) -> np.ndarray:
        return self.image.bins_of(self._relative(points))

    def look_at(self, points: np.ndarray) -> Returns:
        ranges, straight, closest, nearest, farthest, levels, empty = self.image.look(
            self._relative(points)
        )
        surrounded = (levels >= 0) & self.rays_known
        return Returns(ranges, straight, closest, nearest, farthest, surrounded, empty > 0)

    def reaches(self, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Whether any ray may enter each sphere."""
        return self.image.reaches(self._relative(centres), radii)

    def samples_of(self, points: np.ndarray) -> np.ndarray:
        """For each point of the cloud, the row of the sample that stands for it, or -1."""
        return self.voxel_samples.take(self.voxels.rows_of(points))

    def _relative(self, points: np.ndarray) -> np.ndarray:
        return transform(self._to_image, points)

    @cached_property
    def _to_image(self) -> np.ndarray:
        pose = self.pose.copy()
        pose[:3, 3] = self.origin
        return inverse(pose)
