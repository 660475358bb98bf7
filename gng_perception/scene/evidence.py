"""What a scan says of the points that are remembered of objects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gng_perception.geometry import dot, inverse, length, transform
from gng_perception.mapping.evidence import BLIND_ZONE
from gng_perception.sensing.scan import Scan

# A view confirms or denies what one showed from up to this many times nearer, and from a direction
# with at least this cosine.
COMPARABLE_RANGE, SAME_SIDE = 1.5, 0.8


class Tally(NamedTuple):
    """How many of one object's points are in each state."""

    through: float
    denied: float  # seen through, or covered by its own new surface
    confirmed: float
    vacant: float  # background, or nothing
    taken: float  # on another object
    covered: float  # by another object


@dataclass(frozen=True, eq=False)
class Evidence:
    through: np.ndarray  # for each point: the sensor sees past it
    outdated: np.ndarray  # that, or it is on a surface that is not its object's
    labels: np.ndarray  # of the surface at or before it; -1 if there is none, or it was filtered
    tallies: list[Tally]  # for each object


def weigh(scan: Scan, labels: np.ndarray, ids: list[int], clouds: list[np.ndarray]) -> Evidence:
    """`labels` are the samples'. Each id's cloud has rows of a point and where it was seen from."""
    rows, counts = np.concatenate([np.empty((0, 6)), *clouds]), [*map(len, clouds)]
    points = np.ascontiguousarray(rows[:, :3])
    before, rays = points - rows[:, 3:], points - scan.origin
    returns, earlier = scan.ray_test(points), length(before)
    ranges = returns.ranges
    comparable = ranges < COMPARABLE_RANGE * earlier
    same_side = comparable & (dot(rays, before) > SAME_SIDE * earlier * ranges) & scan.rays_known
    # A thin thing fits between rays that are farther apart than those that found it.
    pierced = np.isfinite(returns.straight) | (not scan.has_rings)
    through = returns.through & comparable & pierced
    covered = same_side & returns.hidden
    missing = returns.open & same_side & (ranges < 1.1 * earlier) & scan.in_sensor_frame
    missing &= ranges > np.minimum(BLIND_ZONE, 0.9 * earlier)

    blocked = np.flatnonzero(covered & np.isfinite(returns.straight))
    points[blocked] = scan.origin + rays[blocked] * (returns.straight / ranges)[blocked, None]
    samples = scan.samples_of(transform(inverse(scan.pose), points))
    found = np.append(labels.astype(np.int64), -1).take(samples)
    hit, own = (found >= 0) & ~covered & comparable, found == np.repeat(ids, counts)
    other, objects = (found > 0) & ~own, np.arange(len(ids)).repeat(counts)
    states = (
        through,
        through | (covered & own),
        hit & own,
        missing | (hit & (found == 0)),
        hit & other,
        covered & other,
    )
    sums = [np.bincount(objects[state], minlength=len(ids)).tolist() for state in states]
    return Evidence(through, through | (hit & ~own), found, list(map(Tally, *sums)))
