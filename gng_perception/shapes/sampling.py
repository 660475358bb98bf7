"""Choosing and grouping points."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

GOLDEN = (5**0.5 - 1) / 2


def subsample(rows: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` rows, spread evenly but irregularly, to avoid aliasing with image columns."""
    if len(rows) <= limit:
        return rows
    return rows.take((_fractions(limit) * len(rows)).astype(int), axis=0)


@lru_cache
def _fractions(count: int) -> np.ndarray:
    return np.sort(np.arange(count) * GOLDEN % 1)


def sphere_directions(count: int) -> np.ndarray:
    """Unit vectors spread evenly, from +z down to -z."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, 2 * np.pi * GOLDEN * np.arange(count)
    radius = np.sqrt(1 - z * z)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), z])


def centroid(points: np.ndarray) -> np.ndarray:
    """The mean point. A matrix product is several times as fast as `mean` on (n, 3) arrays."""
    return np.full(len(points), 1 / len(points)) @ points


def voxel_ids(points: np.ndarray, size: float) -> np.ndarray:
    """Each point's voxel (or, in 2-D, pixel), numbering the occupied ones from 0."""
    cells = np.floor(points / size).astype(np.int64)
    return np.unique(cells @ (1, 1 << 21, 1 << 42)[: points.shape[1]], return_inverse=True)[1]


def voxel_centroids(points: np.ndarray, size: float) -> np.ndarray:
    """The mean of the points in each occupied cube. Further columns are averaged too."""
    return group_means(points, voxel_ids(points[:, :3], size))


def group_means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean row of each group. Groups count from 0, and none is empty."""
    sums = np.column_stack([np.bincount(groups, column) for column in rows.T])
    return sums / np.bincount(groups)[:, None]


def quantile(values: np.ndarray, share: float) -> float:
    """The nearest-rank quantile; ten times as fast as `np.quantile`."""
    rank = int(share * (len(values) - 1) + 0.5)
    return float(np.partition(values, rank)[rank])
