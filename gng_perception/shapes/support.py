"""The planes around an object, if any, and the sensor's error as measured on them.

`sensing.NoiseModel` does another job: it gives the random error along a ray, from a whole scan.
Recall also needs the error that neighbouring points share, which sets how well any template can
fit. That shows only as the waviness of a large plane beside the object.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from gng_perception.geometry import inverse, length, unit
from gng_perception.geometry.planes import Plane, fit_plane, ransac_plane
from gng_perception.shapes.depth_image import project
from gng_perception.shapes.sampling import quantile, subsample, voxel_ids
from gng_perception.shapes.segment import PATCH, SURROUNDINGS, Segment

MIN_POINTS = 20  # on an object or on a plane
PLANE_POINTS = 600
MIN_SHARE = 0.2  # of the nearby points must be inliers; less finds planes in any clutter
MAX_WAVINESS = 0.003  # of the range; more than that is clutter, and not the sensor
# Shares of the range, assumed if there is no plane to measure on: a common depth camera's.
USUAL_NOISE, USUAL_WAVINESS = 0.0015, 0.0007
UPRIGHT = 0.96  # the cosine of the largest tilt that counts as upright
CONTACT = 0.01  # metres between things that touch
VIEWPOINT = np.zeros(3)


@dataclass(frozen=True, eq=False)
class Support:
    """A plane below an object, which need not rest on it."""

    plane: Plane
    noise: float  # RMS error of single points
    waviness: float  # RMS error that does not average out

    @property
    def thickness(self) -> float:
        """How far from the plane its own points may lie."""
        return 0.002 + 2.5 * self.noise

    def moved(self, pose: np.ndarray) -> Support:
        normal = pose[:3, :3] @ self.plane.normal
        plane = Plane(normal, float(self.plane.offset + normal @ pose[:3, 3]))
        return Support(plane, self.noise, self.waviness)

    def touches(self, segment: Segment) -> bool:
        """Whether the segment rests on the plane, allowing for a round object's hidden base."""
        heights = self.plane.heights(segment.points)
        # From above, a ball shows nothing lower than the radius of its outline.
        outline = segment.distance * math.sqrt(segment.solid_angle / math.pi)
        unseen = max(0.25 * heights.max(), min(outline, 0.5 * heights.max()))
        lowest = quantile(heights, 0.01)
        if not self.thickness + CONTACT < lowest < self.thickness + CONTACT + unseen:
            return lowest <= self.thickness + CONTACT
        # In a pile, the gap is filled by other objects, which then adjoin its lowest points.
        others = segment.backdrop.compress(segment.backdrop_labels > 0, axis=0)
        others = others.compress(np.abs(self.plane.heights(others) - lowest) < CONTACT, axis=0)
        foot = subsample(segment.points[heights < lowest + CONTACT], MIN_POINTS)
        gaps = cdist(foot, others).min(axis=1, initial=math.inf)
        return bool(np.mean(gaps < 2 * CONTACT) < 0.5)


@dataclass(frozen=True, eq=False)
class Observation:
    """A segment with the planes around it, its likeliest support first."""

    segment: Segment
    supports: tuple[Support, ...]

    @classmethod
    def of(cls, segment: Segment, supports: tuple[Support, ...] | None = None) -> Observation:
        """Find the supports, unless given, and drop the segment's points that lie on the first."""
        supports = find_supports(segment) if supports is None else supports
        kept = np.ones(len(segment.points), bool)
        for support in supports[:1]:
            kept = support.plane.heights(segment.points) > support.thickness
        changes = MIN_POINTS <= np.count_nonzero(kept) < len(kept)
        return cls(segment.keeping(kept) if changes else segment, supports)

    def followed_by(self, segment: Segment) -> Observation:
        """The next frame's observation. It reuses the supports if the first one still fits."""
        motion = inverse(segment.pose) @ self.segment.pose
        supports = tuple(support.moved(motion) for support in self.supports)
        around = subsample(segment.backdrop.compress(segment.backdrop_labels <= 0, axis=0), 200)
        for support in supports[:1]:
            on_plane = np.abs(support.plane.heights(around)) < support.noise + 1e-4
            if np.count_nonzero(on_plane) > 0.4 * len(around):
                return Observation.of(segment, supports)
        return Observation.of(segment)

    @cached_property
    def resting_on(self) -> Support | None:
        touches = self.supports and self.supports[0].touches(self.segment)
        return self.supports[0] if touches else None

    @cached_property
    def ground(self) -> np.ndarray:
        """The normal and offset of the plane that it rests on, or four zeros."""
        support = self.resting_on
        return np.append(support.plane.normal, support.plane.offset) if support else np.zeros(4)

    @property
    def up(self) -> np.ndarray:
        """The normal of its likeliest support; with none, the direction to the viewpoint."""
        return self.supports[0].plane.normal if self.supports else -unit(self.segment.centre)

    @cached_property
    def heights(self) -> np.ndarray:
        """Its points' heights above its likeliest support."""
        points = self.segment.points
        return self.supports[0].plane.heights(points) if self.supports else np.ones(len(points))

    @property
    def noise(self) -> float:
        return self.supports[0].noise if self.supports else USUAL_NOISE * self.segment.distance

    @property
    def waviness(self) -> float:
        usual = USUAL_WAVINESS * self.segment.distance
        return self.supports[0].waviness if self.supports else usual


def find_supports(segment: Segment) -> tuple[Support, ...]:
    """The planes around the segment: those that it touches first, and then by size."""
    if len(segment.points) < MIN_POINTS:
        return ()
    near = length(segment.backdrop - segment.centre) < SURROUNDINGS * segment.radius + 0.03
    background = segment.backdrop_labels <= 0
    # With no background plane nearby, try other objects' tops, and then the far background.
    supports = (
        _planes(segment, near & background, 2)
        or _planes(segment, near & ~background, 1)
        or _planes(segment, background, 1)
    )
    return tuple(sorted(supports, key=lambda support: not support.touches(segment)))


def _planes(segment: Segment, candidates: np.ndarray, tries: int) -> list[Support]:
    """Up to `tries` RANSAC planes among the backdrop's `candidates` that lie under the object."""
    points = segment.backdrop.take(subsample(np.flatnonzero(candidates), PLANE_POINTS), axis=0)
    tolerance, rng = 0.001 + 0.004 * segment.distance, np.random.default_rng(0)
    enough, supports = max(MIN_POINTS, MIN_SHARE * len(points)), []
    for _ in range(tries):
        plane = ransac_plane(points, tolerance, VIEWPOINT, rng) if len(points) >= enough else None
        if plane is None:
            break
        inliers = np.abs(plane.heights(points)) < tolerance
        if np.count_nonzero(inliers) < enough:
            break
        support = _refined(points, inliers, segment)
        heights = support.plane.heights(segment.points)
        if quantile(heights, 0.1) > -2 * tolerance and quantile(heights, 0.75) > support.thickness:
            supports.append(support)
        points = points[~inliers & (np.abs(support.plane.heights(points)) > support.thickness)]
    return supports


def _refined(points: np.ndarray, inliers: np.ndarray, segment: Segment) -> Support:
    """The plane refitted by least squares, with its noise and waviness."""
    side = VIEWPOINT if segment.has_rays else segment.centre
    for _ in range(2):
        plane = fit_plane(points.compress(inliers, axis=0), side)
        errors = plane.heights(points)
        noise = 1.48 * quantile(np.abs(errors[inliers]), 0.5)
        inliers = np.abs(errors) <= 3 * noise + 1e-4
    rays = project(points.compress(inliers, axis=0))
    waviness, _ = split_error(errors[inliers], voxel_ids(rays[:2].T, PATCH))
    nearer = segment.distance / max(quantile(rays[2], 0.5), segment.distance)
    return Support(plane, noise * nearer, min(waviness * nearer, MAX_WAVINESS * segment.distance))


def split_error(errors: np.ndarray, patches: np.ndarray) -> tuple[float, float]:
    """The RMS of the error that a patch's points share, and of the scatter within patches.

    This is an analysis of variance: white noise averages out in a patch, and a difference in shape
    does not.
    """
    counts = np.bincount(patches)
    filled = np.count_nonzero(counts)
    between = np.sum(np.bincount(patches, errors) ** 2 / np.maximum(counts, 1))
    scatter = (errors @ errors - between) / max(len(errors) - filled, 1)
    shared = max(between - filled * scatter, 0) / max(len(errors), 1)
    return math.sqrt(shared), math.sqrt(max(scatter, 0))
