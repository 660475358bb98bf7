"""Measuring how the objects in one sensor's scans move.

A change in which part of a thing is seen is no motion. So a thing is taken to stand still unless
rays have passed where it now is, or now pass where it was, and a shift of it explains that.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from gng_perception.geometry import length
from gng_perception.objects import _shifts
from gng_perception.objects.record import FrameInfo, Record
from gng_perception.sensing.scan import Scan

# A velocity is fitted to the key frames of at least this many seconds, and to at least this many.
# Longer finds slower things, and finds them later.
BASELINE, LEAST_VIEWS = 0.25, 3
# The most samples that are kept of the background.
PROBES = 300
# McNemar's χ², of the points in free space before and after the shift, to start and to keep moving.
EXPLAINED, STILL_EXPLAINED = 6.6, 0.5
# The relative pose error is this percentile of how far the background lies in free space.
PERCENTILE = 85
# Pose errors along a table do not show in the background. They are taken as these shares of how far
# the sensor's rotation and its travel shift an object, up to UNSEEN_ERROR metres.
TURN_ERROR, TRAVEL_ERROR, UNSEEN_ERROR = 0.15, 0.05, 0.02
# To start moving, an object's shift must leave under this share of those points in free space.
UNEXPLAINED = 1 / 3
# A shift is unsure by this share of the change in the length that is seen of the object.
GROWTH = 0.2

_STILL = np.zeros(3)


@dataclass(frozen=True, eq=False)
class View:
    """A key frame."""

    time: float
    scan: Scan
    points: dict[int, np.ndarray]  # by id, a few samples of each object
    background: np.ndarray

    @classmethod
    def of(
        cls, time: float, scan: Scan, labels: np.ndarray, samples: dict[int, np.ndarray]
    ) -> View:
        points = {key: rows.take(_spread(len(rows)), axis=0) for key, rows in samples.items()}
        every = 1 + len(labels) // PROBES
        background = scan.points[::every].compress(labels[::every] == 0, axis=0)
        return cls(time, replace(scan, image=scan.image.frozen()), points, background)


class Shift(NamedTuple):
    """An object's translation since an earlier view."""

    way: np.ndarray
    variance: float
    age: float  # of that view


def recent(views: list[View], info: FrameInfo) -> list[View]:
    """Return the sensor's views to compare its new view with, the oldest first."""
    if not info.timed:
        return []
    older = sum(view.time < info.time - BASELINE for view in views[1:])
    return views[max(min(older, len(views) + 1 - LEAST_VIEWS), 0) :]


def measure_motion(records: Mapping[int, Record], earlier: list[View], now: View) -> None:
    """Give a measurement to the filter of each object that enough of these views show."""
    scan, waiting = now.scan, set(now.points)
    disagreement = cache(lambda: _disagreement(earlier[0], now))
    for first, view in enumerate(earlier[: len(earlier) + 2 - LEAST_VIEWS]):
        if not (ids := sorted(waiting & view.points.keys())):
            continue
        waiting -= set(ids)
        turn = np.linalg.norm(scan.pose[:3, :3] - view.scan.pose[:3, :3]) / np.sqrt(2)
        travel = length(scan.origin - view.scan.origin)
        shifts = _explaining_shifts([records[key] for key in ids], view, now)
        ranges = length(np.array([now.points[key][0] for key in ids]) - scan.origin)
        unnoticed = (scan.tolerances(ranges) / (now.time - view.time)) ** 2 / 3
        for key, distance, variance in zip(ids, ranges.tolist(), unnoticed.tolist(), strict=True):
            if key not in shifts:
                records[key].filter_velocity(_STILL, variance, now.time)
                continue
            views = [each for each in earlier[first + 1 :] if key in each.points]
            if len(views) + 2 >= LEAST_VIEWS:
                path = [shifts[key], *(_shift(records[key], each, now) for each in views)]
                unseen = min(TURN_ERROR * turn * distance + TRAVEL_ERROR * travel, UNSEEN_ERROR)
                pose_error = np.hypot(disagreement() * distance, unseen)
                records[key].filter_velocity(*_fit(path, pose_error), now.time)


def _explaining_shifts(records: list[Record], before: View, now: View) -> dict[int, Shift]:
    """By id, the shifts of those objects whose points are in free space unless they have moved."""
    counts = _conflicts(before, now, records, np.zeros((len(records), 3)))
    if now.scan.has_rings and not now.scan.image.planar:
        # One ring alone slides over a level shelf as the sensor moves, just as a moving rod would.
        rays = np.array([each.seen.pose[:3, 3] for each in records]) - now.scan.origin
        counts *= [each.seen.size[2] for each in records] > now.scan.gap_angle * length(rays) / 2
    moving = np.array([each.moving for each in records])
    least = np.where(moving, STILL_EXPLAINED, EXPLAINED)
    if not len(rows := np.flatnonzero(counts > least)):
        return {}
    records, counts = [records[row] for row in rows], counts[rows]
    shifts = [_shift(record, before, now) for record in records]
    left = _conflicts(before, now, records, np.array([shift.way for shift in shifts]))
    better = counts - left > np.sqrt(least[rows] * (counts + left))
    better &= moving[rows] | (left < UNEXPLAINED * counts)
    return {records[row].id: shifts[row] for row in np.flatnonzero(better)}


def _shift(record: Record, before: View, now: View) -> Shift:
    first, second, age = before.points[record.id], now.points[record.id], now.time - before.time
    expected = age * record.velocity if record.moving else np.full(3, np.nan)
    way, distance, growth = _shifts.find(first, second, record.seen.pose[:3, 2].copy(), expected)
    noise = (2 * distance) ** 2 / min(len(first), len(second))
    return Shift(way, noise + (GROWTH * growth) ** 2, age)


def _fit(path: list[Shift], pose_error: float) -> tuple[np.ndarray, float]:
    """Return the least-squares velocity and its variance.

    A jump of the pose or of the segment is no straight line in time, and so has a large variance.
    """
    ways = np.array([np.zeros(3), *(shift.way for shift in path)])
    ages = np.array([0, *(shift.age for shift in path)])
    ways, ages = ways - ways.sum(axis=0) / len(ages), ages - ages.sum() / len(ages)
    velocity = ages @ ways / (ages @ ages)
    scatter = np.sum((ways - np.outer(ages, velocity)) ** 2) / (len(ages) - 2)
    noise = sum(shift.variance for shift in path) / len(path)
    return velocity, (scatter + noise + pose_error**2) / (ages @ ages)


def _conflicts(before: View, now: View, records: list[Record], shifts: np.ndarray) -> np.ndarray:
    """How many of each object's points in either view are in the other's free space."""
    counts = np.zeros(len(records))
    for view, other, sign in (before, now, 1), (now, before, -1):
        parts = [view.points[record.id] for record in records]
        groups = np.arange(len(parts)).repeat([*map(len, parts)])
        points = np.concatenate(parts) + sign * shifts.take(groups, axis=0)
        counts += np.bincount(groups, other.scan.in_free_space(points))
    return counts


def _disagreement(before: View, now: View) -> float:
    """By how much two views disagree on the background, as a share of the range."""
    errors = [0.0]
    for view, other in (before, now), (now, before):
        ranges = length(view.background - other.scan.origin)
        ratios = np.sort(other.scan.nearest_returns(view.background) / ranges)
        if returned := np.count_nonzero(np.isfinite(ratios)):
            errors.append(ratios[round(PERCENTILE / 100 * (returned - 1))] - 1)
    return max(errors)


@lru_cache(1024)
def _spread(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _shifts.POINTS)).astype(int)
