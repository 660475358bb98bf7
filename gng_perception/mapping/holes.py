"""Places where the ground should have returned and did not, as in an open hatch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import length, unit
from gng_perception.geometry.neighbours import nearest
from gng_perception.mapping.nodes import CERTAIN
from gng_perception.sensing import _range_image
from gng_perception.sensing._range_image import SORTING_GRID
from gng_perception.sensing.scan import Scan

# Metres: how far from the sensor holes are sought, and the narrowest and the widest hole.
REACH, NARROWEST, WIDEST = 6.0, 0.2, 2.5
# The steepest slope from one side of a hole to the other.
STEEPEST = 0.12
# Metres between the marks in a hole. A missing return supports the marks within SUPPORT spacings.
SPACING, SUPPORT = 0.1, 1.6
# Log-odds: of a new mark, for a scan with a missing return near it, and for one with ground at it.
NEW, NO_RETURN, RETURN = -0.3, 0.6, 1.5
# A direction is expected to return if it did in this share of the last scans. Others are blind.
EXPECTED = 0.7
# The ground must have returned in this many bins of the image on each side of a gap. Where it
# returns only here and there, as at a grazing angle, a gap means nothing.
RIM = 3
# The most marks that are kept. Beyond that the farthest go.
MOST_MARKS = 20_000


@dataclass(frozen=True, eq=False)
class Holes:
    """Marks at the height of the ground. Those whose log-odds are above 0 are part of the map."""

    positions: np.ndarray
    log_odds: np.ndarray
    last_seen: np.ndarray  # inf for those of a loaded map

    @classmethod
    def loaded(cls, positions: np.ndarray) -> Holes:
        return cls(positions, np.full(len(positions), CERTAIN), np.full(len(positions), np.inf))

    def where(self, kept: np.ndarray) -> Holes:
        return Holes(self.positions[kept], self.log_odds[kept], self.last_seen[kept])

    def updated(self, scan: Scan, ground: np.ndarray, up: np.ndarray, time: float) -> Holes:
        """Return the marks updated by a scan, given the mask of its ground samples."""
        missing = _missing_returns(scan, ground, up)
        distances = length(self.positions - scan.origin)
        near = np.flatnonzero(distances < REACH)
        if not (len(missing) or len(near)):
            return self
        marks, log_odds, last_seen = (
            self.positions[near],
            self.log_odds.copy(),
            self.last_seen.copy(),
        )
        again = near[_within(marks, missing, SUPPORT * SPACING)]
        log_odds[again] = np.minimum(log_odds[again] + NO_RETURN, CERTAIN)
        last_seen[again] = np.maximum(last_seen[again], time)
        rows = np.flatnonzero(ground & (scan.ranges < REACH))
        beside = rows[_near_in_direction(scan, rows, marks)]
        log_odds[near[_within(marks, scan.points[beside], 0.7 * SPACING)]] -= RETURN
        kept = (log_odds > 0) | (last_seen == time)

        new = missing[~_within(missing, self.positions[near[kept[near]]], 0.7 * SPACING)]
        new = new[np.unique(np.floor(new[:, :2] / SPACING) @ (1e7, 1), return_index=True)[1]]
        # Rings sweep over a hole, so a mark may come beside the last scan's, and not on them.
        supported = _within(new, self.positions[again], SUPPORT * SPACING)
        kept[np.argsort(distances)[MOST_MARKS:]] = False
        return Holes(
            np.concatenate([self.positions[kept], new]),
            np.append(log_odds[kept], NEW + NO_RETURN * supported),
            np.append(last_seen[kept], np.full(len(new), time)),
        )


def _missing_returns(scan: Scan, ground: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Points where rays met the ground's level and went on, between two samples of the ground."""
    rows = _range_image.gaps(scan.bins, ground, RIM)
    rows = rows[np.maximum(*scan.ranges.take(rows.T)) < REACH]
    ends = scan.points[rows[:, 0]] - scan.origin, scan.points[rows[:, 1]] - scan.origin
    widths = length(ends[0] - ends[1])
    level = np.abs((ends[0] - ends[1]) @ up) < STEEPEST * widths
    counts = (widths / SPACING).astype(int) * (level & (widths > NARROWEST) & (widths < WIDEST))
    if not counts.any():
        return np.empty((0, 3))
    gap = np.arange(len(rows)).repeat(counts)
    shares = (1 + np.arange(len(gap)) - (np.cumsum(counts) - counts)[gap]) / (counts[gap] + 1)

    def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first[gap] + shares[:, None] * (second - first)[gap]

    # A row is a cone around the image's pole, so its rays meet the ground off the straight line.
    pole, directions = scan.pose[:3, :3] @ scan.image.axes[2], between(*map(unit, ends))
    along = (directions @ pole)[:, None]
    directions = along * pole + np.sqrt(1 - along**2) * unit(directions - along * pole)
    cosines = np.maximum(-directions @ up, 0.01)
    points = scan.origin - directions * (between(*ends) @ up / cosines)[:, None]
    missing = scan.ray_test(points, cosines).absent & (scan.return_rates(points) > EXPECTED)
    return points[missing & (np.bincount(gap, missing, len(rows)) > counts / 2)[gap]]


def _near_in_direction(scan: Scan, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Mask of these samples that are within a few degrees of some point. It saves a long search."""
    blocks = np.zeros(np.array(SORTING_GRID[:2]) // 4 + 2, bool)
    for corner in (0, 0), (0, 4), (4, 0), (4, 4):
        blocks[tuple(((scan.bins_of(points) + corner) // 4).T)] = True
    return blocks[tuple(((scan.bins[rows] + 2) // 4).T)]


def _within(points: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    """Mask of the points that have one of the others within reach."""
    return np.isfinite(nearest(others, points, reach)[0])
