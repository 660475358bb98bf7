"""Measuring how the objects in one sensor's scans move.

A change in which part of a thing is seen is no motion. So a thing is taken to stand still unless
rays have passed where it now is, or now pass where it was, and a shift of it explains that.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gng_perception.geometry import length, unit
from gng_perception.objects import _shifts
from gng_perception.objects.record import FrameInfo, Record
from gng_perception.sensing.scan import Scan

# A velocity is fitted to the key frames of at least this many seconds, and to at least this many.
# Longer finds slower things, and finds them later.
BASELINE, LEAST_VIEWS = 0.25, 3
# The most samples that are kept of an object, and of the background.
POINTS, PROBES = 64, 300
# McNemar's χ², of the points in free space before and after the shift, to start and to keep moving.
EXPLAINED, STILL_EXPLAINED = 6.6, 0.5
# The poses' error is how far this percentile of the background is in free space, as a share of
# the range, or else this share.
PERCENTILE, LEAST_POSE_ERROR = 85, 0.002
# To start, the shift must leave less than this share of them there.
UNEXPLAINED = 1 / 3
# A shift is unsure by this share of the change in the length that is seen of the object.
GROWTH = 0.2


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
        points = {key: rows[_spread(len(rows))] for key, rows in samples.items()}
        every = 1 + len(labels) // PROBES
        background = scan.points[::every].compress(labels[::every] == 0, axis=0)
        return cls(time, replace(scan, image=scan.image.frozen()), points, background)


def recent(views: list[View], info: FrameInfo) -> list[View]:
    """Those of a sensor's views, the oldest first, that its new one is compared with."""
    if not info.timed:
        return []
    older = sum(view.time < info.time - BASELINE for view in views[1:])
    return views[max(min(older, len(views) + 1 - LEAST_VIEWS), 0) :]


def measure_motion(records: Mapping[int, Record], earlier: list[View], now: View) -> None:
    """Give a measurement to the filter of each object that enough of these views show."""
    scan, waiting = now.scan, set(now.points)
    pose_error = cache(lambda: _pose_error(earlier[0], now))
    for first, view in enumerate(earlier[: len(earlier) + 2 - LEAST_VIEWS]):
        ids = sorted(waiting & view.points.keys())
        if not ids:
            continue
        waiting -= set(ids)
        conflicts = _conflicts(view, now, ids, np.zeros((len(ids), 3)))
        ranges = length(np.array([now.points[key][0] for key in ids]) - scan.origin)
        unnoticed = (scan.tolerances(ranges) / (now.time - view.time)) ** 2 / 3
        for key, count, distance, variance in zip(ids, conflicts, ranges, unnoticed, strict=True):
            record, velocity = records[key], np.zeros(3)
            least = STILL_EXPLAINED if record.moving else EXPLAINED
            if count > least:
                views = [each for each in earlier[first:] if key in each.points]
                if len(views) + 1 < LEAST_VIEWS:
                    continue
                fitted, spread, shift = _fit(record, views, now, pose_error() * distance)
                left = _conflicts(view, now, [key], shift[None])[0]
                better = count - left > np.sqrt(least * (count + left))
                if better and (record.moving or left < UNEXPLAINED * count):
                    velocity, variance = fitted, spread
            record.filter_velocity(velocity, variance, now.time)


def _fit(
    record: Record, views: list[View], now: View, pose_error: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the least-squares velocity, its variance, and the shift since the first view.

    A jump of the pose or of the segment is no straight line in time, and so has a large variance.
    """
    points, ages = now.points[record.id], np.array([*(now.time - v.time for v in views), 0])
    up, shifts, noise = record.seen.pose[:3, 2], np.zeros((len(ages), 3)), 0.0
    for row, view in enumerate(views):
        before = view.points[record.id]
        way = points.mean(axis=0) - before.mean(axis=0)
        guesses = [way, way - (way @ up) * up, *[ages[row] * record.velocity] * record.moving]
        fits = [_shifts.refine(before, points, guess) for guess in guesses]
        shifts[row], distance = min(fits, key=lambda fit: fit[1])
        along = unit(shifts[row])
        growth = np.ptp(points @ along) - np.ptp(before @ along)
        noise += (2 * distance) ** 2 / min(len(before), len(points)) + (GROWTH * growth) ** 2
    ages -= ages.mean()
    velocity = ages @ shifts / (ages @ ages)
    residuals = shifts - shifts.mean(axis=0) - np.outer(ages, velocity)
    scatter = np.sum(residuals**2) / (len(ages) - 2)
    return velocity, (scatter + noise / len(views) + pose_error**2 / 2) / (ages @ ages), shifts[0]


def _conflicts(before: View, now: View, ids: list[int], shifts: np.ndarray) -> np.ndarray:
    """How many of each object's points in either view are in the other's free space."""
    counts = np.zeros(len(ids))
    for view, other, sign in (before, now, 1), (now, before, -1):
        parts = [view.points[key] for key in ids]
        groups = np.arange(len(ids)).repeat([*map(len, parts)])
        rays = other.scan.ray_test(np.concatenate(parts) + sign * shifts.take(groups, axis=0))
        counts += np.bincount(groups, rays.passed | rays.open)
    return counts


def _pose_error(before: View, now: View) -> float:
    """By how much two views disagree on the background, as a share of the range."""
    errors = [LEAST_POSE_ERROR]
    for view, other in (before, now), (now, before):
        rays = other.scan.ray_test(view.background)
        if (returned := np.isfinite(rays.column)).any():
            errors.append(np.percentile((rays.column / rays.ranges)[returned], PERCENTILE) - 1)
    return max(errors)


@cache
def _spread(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, POINTS)).astype(int)
