"""Nearest neighbours among a few thousand points, where a k-d tree would not repay its building."""

from __future__ import annotations

import math

import numpy as np

from gng_perception.geometry import _rows, along_axes

# The search sweeps along the first column. Few walls and floors are perpendicular to it.
_AXES = np.array([[0.8, -0.6, 0], [0.48, 0.64, -0.6], [0.36, 0.48, 0.8]])


def nearest(
    points: np.ndarray, queries: np.ndarray, reach: float = math.inf
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the distance to the nearest point and its row. Beyond `reach` it is inf."""
    if not len(points):
        return np.full(len(queries), np.inf), np.zeros(len(queries), np.int64)
    points, queries = along_axes(points, points[0], _AXES), along_axes(queries, points[0], _AXES)
    order = np.argsort(points[:, 0])
    points = points.take(order, axis=0)
    starts = np.searchsorted(points[:, 0], queries[:, 0])
    distances, rows = _rows.nearest_sorted(points, queries, starts, reach)
    return distances, order.take(rows)
