"""One cloud, measured: the samples to learn from, and what the sensor saw through."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gng_perception.geometry import inverse, transform
from gng_perception.sensing._range_image import RangeImage
from gng_perception.sensing._voxels import VoxelGrid
from gng_perception.sensing.filters import PointCounts
from gng_perception.sensing.noise import NoiseModel

# Rays that are over this many samples apart come in rings.
RING_GAP = 1.5
# Metres, and a share of the range: how far off a point may be beyond the noise, as poses err.
TOLERANCE, POSE_ERROR = 0.004, 0.005


@dataclass(frozen=True, eq=False)
class RayTest:
    """What a scan says of some points. The ranges of returns are inf where there is none."""

    ranges: np.ndarray  # of the points
    through: np.ndarray  # the nearest rays on all sides end behind it
    passed: np.ndarray  # the return in `column` is behind it; this finds narrower gaps
    hidden: np.ndarray  # the nearest rays on all sides end before it
    absent: np.ndarray  # no return right around it is at it or before it
    reached: np.ndarray  # the ray in its very direction returns, and not from before it
    open: np.ndarray  # it is in the field of view, and nothing returned anywhere near it
    filled: np.ndarray  # a return is in its very direction and, without rings, on all sides
    straight: np.ndarray  # the return in that very direction
    closest: np.ndarray  # the nearest one right around it
    column: np.ndarray  # the nearest one as far as the next rays above and below it


@dataclass(frozen=True, eq=False)
class Scan:
    """Its `voxels` are valid until its sensor's next cloud, and its `image` for one more."""

    points: np.ndarray  # (n, 3) samples, in the graph's frame
    weights: np.ndarray  # how many of the cloud's points each stands for
    colours: np.ndarray | None  # uint8 RGB of the samples, and then of the `body_points`
    # Of each one's darkest point: its offset in the cloud's frame, and red plus green plus blue.
    darkest: np.ndarray | None
    ranges: np.ndarray
    bins: np.ndarray  # (n, 2) their rows and columns in the SORTING_GRID of directions
    body_points: np.ndarray  # (k, 3) samples on the robot itself, in the cloud's frame
    flying_voxels: (
        np.ndarray
    )  # the rows of those that are not learned, as they may be flying pixels
    flying_points: np.ndarray  # their centroids, in the graph's frame
    origin: np.ndarray  # where the rays start, in the graph's frame
    rays_known: bool  # otherwise the origin is an estimate, which says nothing of free space
    in_sensor_frame: bool  # the cloud came in a frame that is the sensor's own
    pose: np.ndarray  # from the cloud's frame to the graph's
    has_pose: bool
    is_close_up: bool  # its rays are dense and mostly short, as a depth camera's are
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
        return self.gap_angle > RING_GAP * self.sample_angle

    def bins_of(self, points: np.ndarray) -> np.ndarray:
        return self.image.bins_of(self._relative(points))

    @property
    def in_world(self) -> bool:
        """Whether its rays are known in a frame other than the sensor's, in which that may move."""
        return self.rays_known and (self.has_pose or not self.in_sensor_frame)

    @property
    def points_per_voxel(self) -> float:
        return self.counts.in_box / max(self.counts.samples, 1)

    def moved(self, motion: np.ndarray) -> Scan:
        """The scan as if its pose had been `motion @ pose`."""
        if (motion == np.eye(4)).all():
            return self
        points, origin = transform(motion, self.points), transform(motion, self.origin)
        return replace(
            self,
            points=points,
            flying_points=transform(motion, self.flying_points),
            origin=origin,
            pose=motion @ self.pose,
        )

    def tolerances(self, ranges: np.ndarray) -> np.ndarray:
        """How far from a return, along the ray, a point at each range may be and still be on it."""
        return TOLERANCE + POSE_ERROR * ranges + 3 * self.noise.at(ranges)

    def ray_test(
        self, points: np.ndarray, cosines: np.ndarray | float = 1, radii: np.ndarray | float = 0
    ) -> RayTest:
        """Compare points with the returns around their directions.

        A point may stand for a patch of this radius, at this cosine of incidence. Seen obliquely,
        a small error in the patch's height is a large one along the ray.
        """
        ranges, straight, closest, nearest, farthest, levels, empty, column = self.image.look(
            self._relative(points)
        )
        margins = (self.tolerances(ranges) + 0.1 * radii) / np.maximum(np.abs(cosines), 0.1)
        surrounded = (levels >= 0) & self.rays_known
        through = surrounded & (nearest > ranges + margins)
        passed = np.isfinite(column) & (column > ranges + margins) & self.rays_known
        hidden = surrounded & (farthest < ranges - margins)
        absent = closest > ranges + margins
        ends = straight if self.has_rings else np.where(np.isfinite(straight), straight, closest)
        reached = np.isfinite(ends) & (ends > ranges - margins)
        filled = np.isfinite(straight) & ((levels == 0) | self.has_rings)
        flags = through, passed, hidden, absent, reached, empty > 0, filled
        return RayTest(ranges, *flags, straight, closest, column)

    def return_rates(self, points: np.ndarray) -> np.ndarray:
        """The share of the sensor's recent scans with a return in the direction of each point."""
        return self.image.return_rates()[tuple(self.bins_of(points).T)]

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
