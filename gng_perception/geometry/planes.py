"""Planes: least squares and RANSAC."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import cross, dot, unit

# The cosine of the most that a support may be tilted.
LEVEL = np.cos(np.radians(20))
# Each search scores this many random planes on this many random points. More finds smaller planes.
HYPOTHESES, SCORING_SAMPLES = 40, 300
# The cosine of the most that a point's normal may differ from its plane's.
NORMAL_AGREEMENT = 0.9
# The sine of the least angle at which a plane can be seen. A LiDAR's level ring, or a row of
# pixels, lies in a plane too, but one that holds the sensor.
LEAST_GRAZING = 0.02


@dataclass(frozen=True, eq=False)
class Plane:
    normal: np.ndarray  # unit, toward the side that was seen
    offset: float

    def heights(self, points: np.ndarray) -> np.ndarray:
        return points @ self.normal - self.offset


def fit_plane(
    points: np.ndarray, viewpoint: np.ndarray, weights: np.ndarray | None = None
) -> Plane:
    """The least-squares plane, facing the viewpoint."""
    weights = np.ones(len(points)) if weights is None else weights
    centre = weights @ points / weights.sum()
    offsets = points - centre
    normal = np.linalg.eigh((offsets.T * weights) @ offsets)[1][:, 0]
    normal = normal if normal @ (viewpoint - centre) >= 0 else -normal
    return Plane(normal, float(normal @ centre))


def ransac_plane(
    points: np.ndarray,
    tolerances: np.ndarray | float,
    viewpoint: np.ndarray,
    rng: np.random.Generator,
    *,
    normals: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    up: np.ndarray | None = None,
) -> Plane | None:
    """The best of some random planes that the viewpoint can see, not yet refitted.

    With `normals`, zero where unknown, half the planes are tangent to a point, and inliers must
    face the plane's way. With `up`, some are level. `weights` say how much each point counts.
    """
    if len(points) < 3:
        return None
    totals = np.cumsum(np.ones(len(points)) if weights is None else weights)
    rows = np.searchsorted(totals, rng.random(SCORING_SAMPLES) * totals[-1])
    samples = points.take(rows, axis=0) - viewpoint
    known = np.zeros_like(samples) if normals is None else normals.take(rows, axis=0)
    unknown = dot(known, known) == 0

    a, b, c = samples[: 3 * HYPOTHESES].reshape(3, HYPOTHESES, 3)
    tried = unit(cross(b - a, c - a))
    tangent = np.flatnonzero(~unknown[:HYPOTHESES:2]) * 2
    tried[tangent] = known[tangent]
    if up is not None:
        tried[::8] = up
    facing = -dot(tried, unit(a))
    tried *= np.sign(facing)[:, None]
    offsets = dot(tried, a)

    limits = np.broadcast_to(tolerances, len(points))[rows]
    inliers = np.abs(tried @ samples.T - offsets[:, None]) < limits
    inliers &= (tried @ known.T > NORMAL_AGREEMENT) | unknown
    votes = np.count_nonzero(inliers, axis=1) * (np.abs(facing) > LEAST_GRAZING)
    best = votes.argmax()
    return Plane(tried[best], offsets[best] + tried[best] @ viewpoint) if votes[best] else None
