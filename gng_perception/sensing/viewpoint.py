"""Where a cloud was seen from, when its frame may not be the sensor's.

Two things give a sensor away: its points thin out with range and incidence, and none of them hides
another.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.geometry import dot, frame_around, length, patch_normals, unit
from gng_perception.geometry.planes import Plane, fit_plane, ransac_plane
from gng_perception.sensing.filters import subsample_returns

# The density is measured among POINTS points, around PROBES of them, over NEIGHBOURS neighbours. A
# cloud of under LEAST_POINTS is taken to be seen from its frame's origin.
POINTS, PROBES, NEIGHBOURS, LEAST_POINTS = 2000, 300, 12, 300
# Among this many points, a silhouette is too thin to pass for one surface hiding another.
DENSE_POINTS = 40_000
# The most that seems hidden from a real sensor, and the share of it that a rival must stay below.
MOST_HIDDEN, CLEARLY_LESS = 0.05, 0.5
# A ratio of two `_Density.misfits` that is more than chance.
CLEARLY_WORSE = 1.2
# In the cloud's own radii. From beyond FARTHEST_ORIGIN, it would fill too few bins of a range
# image. From within EDGE_ON of its largest plane, that plane is seen edge on.
FARTHEST_ORIGIN, EDGE_ON = 25, 0.08
# What it costs a viewpoint to be under the support, beside its misfit and hidden share.
UNDERNEATH = 0.2
# The cosine of the most that a floor or a table is tilted in a frame with z up.
EXACTLY_LEVEL = np.cos(np.radians(3))
# The mean z of a camera's ray directions is above this, and that of a LiDAR's dome below.
OPTICAL = 0.6


def is_optical(rays: np.ndarray) -> bool:
    """Whether the rays run along z, as in a camera's optical frame, whose y is down."""
    return bool(unit(rays)[:, 2].mean() > OPTICAL)


def estimate_origin(cloud: np.ndarray) -> np.ndarray | None:
    """Zero if the cloud bears out its frame's origin, or else an estimate; None without returns.

    An estimate is good enough to say which side of a surface was seen, but not which space is free.
    """
    points, origin = subsample_returns(cloud, POINTS), np.zeros(3)
    if len(points) < LEAST_POINTS:
        return origin if len(points) else None
    density = _Density(points)
    rivals = density.likely_viewpoints()
    support, standing = _largest_plane(points, rivals[0], density.size)
    level = support.normal[2] > EXACTLY_LEVEL
    misfits = density.misfits(rivals)
    hidden = np.array([density.hidden_share(each, points) for each in rivals])
    underneath = (standing or level) & (support.heights(rivals) < 0)
    best = np.argmin(misfits + hidden + UNDERNEATH * underneath)
    rival = rivals[best]
    if np.median(length(points)) > FARTHEST_ORIGIN * density.size:
        return rival

    # From under a table, its things would look like pits, and might hide nothing.
    height = support.heights(origin) * np.sign(support.heights(rival))
    unlikely = density.misfits(origin[None])[0] > CLEARLY_WORSE * misfits[best]
    thins_out = density.even_misfit > CLEARLY_WORSE * misfits[best]  # unlike a voxel grid's points
    if height < 0 and level and (standing or (unlikely and thins_out)):
        return rival
    if (unlikely or height < EDGE_ON * density.size) and (
        density.hidden_share(origin, points) > MOST_HIDDEN
    ):
        dense = subsample_returns(cloud, DENSE_POINTS)
        share = density.hidden_share(origin, dense)
        if share > MOST_HIDDEN and density.hidden_share(rival, dense) < CLEARLY_LESS * share:
            return rival
    return origin


def _largest_plane(points: np.ndarray, viewpoint: np.ndarray, size: float) -> tuple[Plane, bool]:
    """Return the largest plane, facing up or else toward its objects; and whether it has any."""
    thickness = 0.03 * size
    plane = ransac_plane(points, thickness, viewpoint, np.random.default_rng(0))
    inliers = np.abs(plane.heights(points)) < thickness if plane else np.ones(len(points), bool)
    plane = fit_plane(points[inliers], viewpoint)
    heights = plane.heights(points)
    near = (np.abs(heights) > 1.5 * thickness) & (np.abs(heights) < size)
    # What is over or under its middle, and not its rim or a wall beside it.
    across = (points - points[inliers].mean(axis=0)) @ frame_around(plane.normal)[:, :2]
    precision = np.linalg.pinv(across[inliers].T @ across[inliers] / inliers.sum())
    sides = np.sign(heights[near & (dot(across @ precision, across) < 1.5**2)])
    side = np.copysign(1, plane.normal[2] if abs(plane.normal[2]) > EXACTLY_LEVEL else sides.sum())
    standing = inliers.mean() > 0.25 and len(sides) > 10 and side * sides.mean() > 0.6
    return Plane(side * plane.normal, side * plane.offset), standing


class _Density:
    """The spacing and the normal around some of a cloud's points, the probes."""

    def __init__(self, points: np.ndarray) -> None:
        self._probes = points[:: len(points) // PROBES]
        self._centre = np.median(self._probes, axis=0)
        self.size = float(np.median(length(self._probes - self._centre))) + 1e-9
        distances, rows = cKDTree(points, balanced_tree=False).query(self._probes, NEIGHBOURS + 1)
        self._normals = patch_normals(points[rows])
        self._spacings = distances[:, 1:].mean(axis=1) + 1e-9
        self.even_misfit = np.abs(np.log(self._spacings) - np.log(self._spacings).mean()).mean()

    def misfits(self, viewpoints: np.ndarray) -> np.ndarray:
        """How far the log of the spacings is from that of range / √cos(incidence), on average."""
        probes, eyes = self._probes - self._centre, viewpoints - self._centre
        squared = dot(eyes, eyes)[:, None] - 2 * eyes @ probes.T + dot(probes, probes)
        squared = np.maximum(squared, 1e-12)
        heights = eyes @ self._normals.T - dot(probes, self._normals)
        cosines = np.maximum(np.abs(heights) / np.sqrt(squared), 0.2)
        errors = np.log(self._spacings**2 * cosines / squared) / 2
        return np.abs(errors - errors.mean(axis=1, keepdims=True)).mean(axis=1)

    def hidden_share(self, viewpoint: np.ndarray, points: np.ndarray) -> float:
        """How often the points that are nearest to a probe in direction are far from it."""
        tree = cKDTree(unit(points - viewpoint), 32, balanced_tree=False, compact_nodes=False)
        rows = tree.query(unit(self._probes - viewpoint), 3)[1][:, 1:]
        apart = length(points[rows] - self._probes[:, None])
        return float(np.mean(apart > 2 * self._spacings[:, None]))

    def likely_viewpoints(self) -> np.ndarray:
        """A few separate places that explain the density, which cannot tell a surface's sides."""
        rng = np.random.default_rng(0)
        dense = self._probes[np.argsort(self._spacings)[: len(self._probes) // 2]]
        scatter = self.size * rng.normal(size=(300, 3)) * rng.uniform(0.1, 3, (300, 1))
        tried = rng.choice(dense, 300) + scatter
        tried = tried[np.argsort(self.misfits(tried))]
        found: list[np.ndarray] = []
        while len(tried) and len(found) < 5:
            point, reach = tried[0], np.median(length(dense - tried[0]))
            tried = tried[length(tried - point) > 0.6 * reach]
            for step in 0.2, 0.1, 0.05:
                near = np.vstack([point, point + step * reach * rng.normal(size=(20, 3))])
                point = near[self.misfits(near).argmin()]
            found.append(point)
        return np.array(found)
