"""From a raw cloud to a scan."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import maximum_filter

from gng_perception.geometry import frame_around, length, make_pose, transform, unit, without_rows
from gng_perception.sensing._range_image import BIN_ANGLE, SORTING_GRID, RangeImage
from gng_perception.sensing._voxels import VoxelGrid
from gng_perception.sensing.filters import (
    BodyFilter,
    FilterParameters,
    PointCounts,
    subsample_returns,
)
from gng_perception.sensing.noise import PATCH_SAMPLES, NoiseModel
from gng_perception.sensing.scan import RING_GAP, Scan
from gng_perception.sensing.viewpoint import estimate_origin

# A sample stands for the points within this angle, four pixels of a Kinect. Finer is slower and
# noisier; coarser blurs small things. A request for many nodes makes it finer, and a sensor that
# would have more than so many samples, as a 64-ring LiDAR does, coarser.
SAMPLE_ANGLE, FINEST_SAMPLE_ANGLE, COARSEST_SAMPLE_ANGLE = 0.0075, 0.002, 0.014
MOST_SAMPLES = 36_000
# Metres. A cloud that is nearly all farther than this is in millimetres.
FARTHEST_CLOUD = 100.0
# Metres. A scan without rings that is mostly nearer is a close-up, which has flying pixels.
CLOSE_RANGE = 5.0
# Beside the robot, a sample is left out if a neighbouring one is nearer by this share of the range.
OUTLINE_JUMP = 0.025
# The most clouds between two estimates of the origin, and between two checks of the frame's own.
ESTIMATE_PERIOD, CONFIRMATION_PERIOD = 6, 128


class SensorModel:
    """One sensor. All that it measures comes from its last few clouds, so no state can latch."""

    def __init__(self) -> None:
        self._origin = np.zeros(3)  # estimated, for clouds that come without one
        self._origin_age = self._origin_period = 1
        self._voxels = VoxelGrid()
        self._images = RangeImage(np.eye(3), False), RangeImage(np.eye(3), False)  # used in turn
        self._angle = SAMPLE_ANGLE

    def measure(
        self,
        cloud: np.ndarray,
        pose: np.ndarray | None,
        origin: np.ndarray | None,
        filters: FilterParameters,
        least_samples: int = 0,
        body: BodyFilter | None = None,
        colours: np.ndarray | None = None,
    ) -> Scan:
        """`origin` is where the rays start, in the cloud's frame, if that is known."""
        probes = subsample_returns(cloud, 300)
        estimated = origin is None
        origin = self._estimate_origin(cloud) if origin is None else origin
        rays_known, rays = not (estimated and origin.any()), probes - origin
        _check_unit(length(rays))

        angle = self._angle
        local, weights, shades = self._voxels.thin(cloud, origin, angle, colours)
        self._angle = _next_angle(angle, len(local), least_samples)
        image = range_image_for(rays, self._images[0])
        self._images = self._images[1], image
        # Points that are filtered out still hide what is behind them, and show what is empty.
        ranges, bins = image.fill(local)

        to_graph = np.eye(4) if pose is None else pose
        start = transform(to_graph, origin)
        points = transform(to_graph @ make_pose(origin), local)
        in_range = filters.in_range(ranges)
        kept = in_range & filters.in_box(points)
        on_body = np.flatnonzero(kept & body(local + origin)) if body else np.empty(0, int)
        kept[on_body] = False
        returned = int(weights.sum())
        near, inside = (returned - int(weights[~mask].sum()) for mask in (in_range, kept))
        density = returned / max(len(local), 1)
        gap_angle = max(angle, _beam_angle(image, local))
        short = 2 * np.sum(length(rays) < CLOSE_RANGE) > len(rays)
        one_way = 2 * length(unit(rays).sum(axis=0)) > len(rays)  # unlike a LiDAR that spins
        close_up = bool(short and one_way and gap_angle < RING_GAP * angle)
        mixed = _behind_outline(image, local, bins, on_body if rays_known else on_body[:0])
        if rays_known and close_up:
            # A coarse camera needs a wider window for an edge to fit in it.
            mixed |= image.flying(weights, int(density < 5), max(density, 6))
        flying = np.flatnonzero(kept & mixed)
        kept[flying] = False

        rows = np.flatnonzero(kept)
        voxel_samples = np.full(len(local) + 1, -1)
        voxel_samples[rows] = np.arange(len(rows))
        samples, sample_weights, ranges, bins = without_rows([points, weights, ranges, bins], ~kept)
        return Scan(
            points=samples,
            weights=sample_weights,
            colours=shades[0].take(np.append(rows, on_body), axis=0) if shades else None,
            darkest=shades[1].take(rows, axis=0) if shades else None,
            ranges=ranges,
            bins=bins,
            body_points=local[on_body] + origin,
            flying_voxels=flying,
            flying_points=points.take(flying, axis=0),
            origin=start,
            rays_known=rays_known,
            in_sensor_frame=not origin.any(),
            pose=to_graph,
            is_close_up=close_up,
            has_pose=pose is not None,
            sample_angle=angle,
            gap_angle=gap_angle,
            noise=NoiseModel.measure(image.patches(PATCH_SAMPLES)),
            counts=PointCounts(
                len(cloud), returned, near, inside, len(rows), int(weights[on_body].sum())
            ),
            image=image,
            voxels=self._voxels,
            voxel_samples=voxel_samples,
        )

    def _estimate_origin(self, cloud: np.ndarray) -> np.ndarray:
        """Return the rays' origin. It is estimated ever more seldom, most seldom if it is zero."""
        self._origin_age += 1
        if (
            self._origin_age >= self._origin_period
            and (found := estimate_origin(cloud)) is not None
        ):
            longest = ESTIMATE_PERIOD if found.any() else CONFIRMATION_PERIOD
            self._origin, self._origin_age = found, 0
            self._origin_period = min(4 * self._origin_period, longest)
        return self._origin


def _behind_outline(
    image: RangeImage, samples: np.ndarray, bins: np.ndarray, on_body: np.ndarray
) -> np.ndarray:
    """Mask of the samples at the robot's outline, which may mix it with what is behind it."""
    behind = np.zeros(len(samples), bool)
    if len(on_body):
        body = np.zeros(SORTING_GRID[:2], bool)
        body[tuple(bins.take(on_body, axis=0).T)] = True
        rows = np.flatnonzero(maximum_filter(body, 3, mode='wrap')[tuple(bins.T)])
        ranges, _, closest = image.look(samples.take(rows, axis=0))[:3]
        behind[rows] = closest < (1 - OUTLINE_JUMP) * ranges
    return behind


def _next_angle(angle: float, samples: int, least_samples: int) -> float:
    """Return SAMPLE_ANGLE, unless that gives too many or too few samples. Skip small changes."""
    wanted = max(angle * np.sqrt(samples / MOST_SAMPLES), SAMPLE_ANGLE)
    if least_samples and samples:
        wanted = min(wanted, angle * np.sqrt(samples / least_samples))
    wanted = float(np.clip(wanted, FINEST_SAMPLE_ANGLE, COARSEST_SAMPLE_ANGLE))
    return wanted if wanted == SAMPLE_ANGLE or not 0.95 < wanted / angle < 1.05 else angle


def _check_unit(ranges: np.ndarray) -> None:
    if len(ranges) and np.mean(ranges > FARTHEST_CLOUD) > 0.9:
        raise ValueError(
            f'the points are about {np.median(ranges):,.0f} from the sensor, so they seem to be in '
            f'millimetres; clouds must be in metres, and in part within {FARTHEST_CLOUD:.0f} m'
        )


def range_image_for(rays: np.ndarray, last: RangeImage | None = None) -> RangeImage:
    """Return an image that suits these rays: `last` if it does, as it knows the field of view.

    Bins degenerate at the poles, so the poles go on the axis that is least looked along.
    """
    if len(rays) < 3:
        return last or RangeImage(np.eye(3), False)
    directions = unit(rays)
    spread = directions.T @ directions / len(rays)
    variances, axes = np.linalg.eigh(spread)
    planar = bool(variances[0] < (BIN_ANGLE / 8) ** 2 < variances[1] / 100)
    pole = axes[:, 0] if planar else np.eye(3)[spread.diagonal().argmin()]
    if (
        last
        and planar == last.planar
        and last.axes[2] @ spread @ last.axes[2] < 1.5 * pole @ spread @ pole + 1e-6
    ):
        return last
    return RangeImage(frame_around(pole).T.copy(), planar)


def _beam_angle(image: RangeImage, samples: np.ndarray) -> float:
    """How far apart the rays are, from how wide a window must be to surround a sample."""
    levels = image.look(np.ascontiguousarray(samples[:: 1 + len(samples) // 500]))[5]
    levels = levels[levels >= 0]
    return 0.75 * BIN_ANGLE * 2 ** levels.mean() if len(levels) else 0.0
