"""One cloud, measured: the samples to learn from, and what the sensor saw through."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gng_perception.geometry import along_axes, length, transform
from gng_perception.sensing._range_image import RangeImage
from gng_perception.sensing._voxels import VoxelGrid
from gng_perception.sensing.filters import PointCounts
from gng_perception.sensing.noise import NoiseModel

# Rays that are over this many samples apart come in rings.
RING_GAP = 1.5
# Metres, and a share of the range: how far off a point may be beyond the noise, as poses err.
TOLERANCE, POSE_ERROR = 0.004, 0.005


@dataclass(frozen=True, eq=False)
class Scan:
    """A measured cloud. `voxels` is valid until the sensor's next cloud, `image` for one more."""

    points: np.ndarray  # (n, 3) samples, in the graph's frame
    weights: np.ndarray  # how many of the cloud's points each stands for
    colours: np.ndarray | None  # uint8 RGB of the samples, and then of the `body_points`
    # For each sample's darkest point: its offset in the cloud's frame, and the sum of its RGB.
    darkest: np.ndarray | None
    ranges: np.ndarray
    bins: np.ndarray  # (n, 2) their rows and columns in the SORTING_GRID of directions
    body_points: np.ndarray  # (k, 3) samples on the robot itself, in the cloud's frame
    flying_voxels: np.ndarray  # rows of the voxels left out as likely flying pixels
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
        """Whether the rays are known in a fixed frame, in which the sensor may move."""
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
        return RayTest(self, self._relative(points), cosines, radii)

    def nearest_returns(self, points: np.ndarray) -> np.ndarray:
        """The range of the nearest return as far as the next rays above and below each point."""
        return self.image.columns(self._relative(points), np.zeros(len(points)))[0]

    def in_free_space(self, points: np.ndarray) -> np.ndarray:
        """Mask of the points that are in open space, or before their `nearest_returns`.

        This finds narrower gaps than `RayTest.through`.
        """
        rays = self._relative(points)
        limits = (ranges := length(rays)) + self.tolerances(ranges)
        column, is_open = self.image.columns(rays, limits)
        return is_open | (np.isfinite(column) & (column > limits) & self.rays_known)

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
        return along_axes(points, self.origin, self.pose[:3, :3])


class RayTest:
    """What a scan says of some points. The range of a return is inf where there is none."""

    def __init__(
        self, scan: Scan, rays: np.ndarray, cosines: np.ndarray | float, radii: np.ndarray | float
    ) -> None:
        self._scan, looks = scan, scan.image.look(rays)
        self.ranges = looks[0]  # of the points
        self.straight = looks[1]  # the return in a point's very direction
        self.closest = looks[2]  # the nearest return right around it
        self._nearest, self._farthest, self._levels, self._empty = looks[3:]
        margins = (scan.tolerances(self.ranges) + 0.1 * radii) / np.maximum(np.abs(cosines), 0.1)
        self._before, self._behind = self.ranges - margins, self.ranges + margins

    @property
    def through(self) -> np.ndarray:
        """The nearest rays on all sides end behind the point."""
        return (self._levels >= 0) & (self._nearest > self._behind) & self._scan.rays_known

    @property
    def hidden(self) -> np.ndarray:
        """The nearest rays on all sides end before the point."""
        return (self._levels >= 0) & (self._farthest < self._before) & self._scan.rays_known

    @property
    def absent(self) -> np.ndarray:
        """No return right around the point is at it or before it."""
        return self.closest > self._behind

    @property
    def reached(self) -> np.ndarray:
        """The ray in the point's very direction returns, and not from before it."""
        ends = self.straight
        if not self._scan.has_rings:
            ends = np.where(np.isfinite(ends), ends, self.closest)
        return np.isfinite(ends) & (ends > self._before)

    @property
    def open(self) -> np.ndarray:
        """The point is in the field of view, and nothing returned anywhere near its direction."""
        return self._empty > 0

    @property
    def filled(self) -> np.ndarray:
        """There is a return in the point's very direction and, without rings, on all sides."""
        return np.isfinite(self.straight) & ((self._levels == 0) | self._scan.has_rings)
