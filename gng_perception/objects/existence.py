"""Whether each object is still there. One that gives no return is unseen, and not gone."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gng_perception.geometry import dot, inverse, length, transform
from gng_perception.objects.extent import outlines
from gng_perception.objects.record import CERTAIN, Record
from gng_perception.sensing.scan import Scan

# A view confirms or denies a point only from under COMPARABLE_RANGE times the range at which the
# point was seen. To count as covered, the two directions need a cosine over SAME_SIDE.
COMPARABLE_RANGE, SAME_SIDE = 1.5, 0.8
# An object has left its place when this share of its points has been seen through.
VACATED = 0.25
# An object is removed once its place has shown only background for this many seconds and scans.
PATIENCE, PATIENT_SCANS = 0.5, 3
# An object has been replaced by another if, after SETTLED sightings that agreed, CLEARLY_DENIED
# times as many points are denied as confirmed, and its size has changed by OTHER_SIZE. Lower values
# give new ids to objects that are segmented unsteadily.
SETTLED, CLEARLY_DENIED, OTHER_SIZE = 2, 2, 0.12
# The denied points for each confirmed one, above which a thing that is back in view is suspect.
SUSPECT = 0.1
# Metres. A point this near behind another object's surface is inside it, and not merely hidden.
THICKNESS = 0.03


class Tally(NamedTuple):
    """What a scan says of one object's surface: how many of its points are in each state."""

    through: float
    denied: float  # seen through, or covered by its own new surface or inside another object
    confirmed: float
    vacant: float  # on the background
    taken: float  # on another object
    # For each point:
    passed: np.ndarray  # the sensor sees past it
    outdated: np.ndarray  # `passed`, or on a surface that is not its object's


def weigh(scan: Scan, labels: np.ndarray, records: list[Record]) -> list[Tally]:
    """Compare the objects' stored surfaces with a scan, whose samples have these labels."""
    counts, ids = [len(each.surface) for each in records], [each.id for each in records]
    rows = np.concatenate([np.empty((0, 7)), *(each.surface for each in records)])
    points = np.ascontiguousarray(rows[:, :3])
    before, rays = points - rows[:, 3:6], points - scan.origin
    returns, earlier = scan.ray_test(points), length(before)
    ranges = returns.ranges
    comparable = ranges < COMPARABLE_RANGE * earlier
    same_side = comparable & (dot(rays, before) > SAME_SIDE * earlier * ranges) & scan.rays_known
    # A thin thing fits between the rays, and a dark one gives none back.
    through = returns.through & comparable & returns.filled
    covered = same_side & returns.hidden

    blocked = np.flatnonzero(covered & np.isfinite(returns.straight))
    points[blocked] = scan.origin + rays[blocked] * (returns.straight / ranges)[blocked, None]
    samples = scan.samples_of(transform(inverse(scan.pose), points))
    found = np.append(labels.astype(np.int64), -1).take(samples)
    hit, own = (found >= 0) & ~covered & comparable, found == np.repeat(ids, counts)
    other, objects = (found > 0) & ~own, np.arange(len(ids)).repeat(counts)
    engulfed = other & (ranges - returns.straight < THICKNESS)
    states = (
        through,
        through | (covered & (own | engulfed)),
        hit & own,
        hit & (found == 0),
        hit & other,
    )
    sums = [np.bincount(objects[state], minlength=len(ids)).tolist() for state in states]
    parts = [slice(end - count, end) for count, end in zip(counts, accumulate(counts), strict=True)]
    each = ([column[part] for part in parts] for column in (through, through | (hit & ~own)))
    return list(map(Tally, *sums, *each))


def weigh_unseen(record: Record, tally: Tally, elapsed: float) -> None:
    """Lower the log-odds of an object that is not in view, as far as its place is seen empty."""
    if tally.through:
        record.surface = record.surface.compress(~tally.passed, axis=0)
    enough = VACATED * record.count
    if record.count - len(record.surface) > enough or tally.taken > max(tally.vacant, enough / 2):
        record.log_odds = 0
    elif tally.vacant > enough:
        record.log_odds -= 1.001 * CERTAIN * min(elapsed / PATIENCE, 1 / PATIENT_SCANS)


def agrees(record: Record, tally: Tally) -> bool:
    """Whether an object in view is where it was."""
    return tally.denied <= tally.confirmed and tally.through < VACATED * record.count


def doubt(record: Record, tally: Tally, samples: np.ndarray, scan: Scan, time: float) -> bool:
    """Update `record.doubted`, and return whether another object has taken the record's place."""
    # A thing comes back into view edge first, where any two that stand alike agree in part.
    back = time - record.extended > PATIENCE and tally.denied > SUSPECT * tally.confirmed
    suspect = (back or not agrees(record, tally)) and record.agreed >= SETTLED
    if not (suspect and time - record.doubted < PATIENCE and _differs(record, samples, scan)):
        record.doubted = math.inf
        return False
    again, record.doubted = record.doubted < time, min(record.doubted, time)
    return again and tally.denied > max(CLEARLY_DENIED * tally.confirmed, VACATED * record.count)


def _differs(record: Record, samples: np.ndarray, scan: Scan) -> bool:
    before, after = record.outline, outlines([record.seen], [samples])[0]
    distance = length(record.seen.pose[:3, 3] - scan.origin)
    noise = scan.tolerances(distance) / 2 + scan.has_rings * 2 * scan.gap_angle * distance
    limits = OTHER_SIZE * np.minimum(before, after)[[0, 1, 1]] + noise
    return bool((np.abs(after - before) > limits).any())
