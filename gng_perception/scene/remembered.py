"""The objects in view and out of it, each with points from all that was seen of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from statistics import mode
from typing import NamedTuple

import numpy as np

from gng_perception.boxes import fit_boxes, thin_groups
from gng_perception.geometry import dot, inverse, length, transform, unit
from gng_perception.segmentation.tracking import TrackedObject
from gng_perception.segmentation.tracks import Look
from gng_perception.sensing.filters import FilterParameters
from gng_perception.sensing.scan import Scan

# Seconds between two checks against one sensor's scans.
CHECK_PERIOD = 0.085
# Beyond this many objects, the longest unseen go.
MAX_OBJECTS = 1000
# An object keeps a point in each cube of about this share of its size. Finer is slower, and keeps
# more of the noise.
CELL = 1 / 16
# Metres, and a share of the range: how far a point may be off, beyond noise, as poses err.
TOLERANCE, POSE_ERROR = 0.004, 0.005
# Metres. Something this thin, on a face of another object's box, is a piece of that.
THIN = 0.012
# An object has left its place when this share of its points has been seen through.
VACATED = 0.25
# Seconds, and scans, for which its place may show only background or no return before it goes.
PATIENCE, PATIENT_SCANS = 0.5, 3
# A view confirms or denies what one showed from up to this many times nearer, and from a direction
# with at least this cosine.
COMPARABLE_RANGE, SAME_SIDE = 1.5, 0.8
# Metres. Nearer than this, a thing without returns may only be in the sensor's blind zone.
BLIND_ZONE = 1.0
# It is another thing if, after this many sightings that agreed, this many times as many points are
# denied as confirmed, and its size has changed by this share. Less gives new ids to things that
# are segmented unsteadily.
SETTLED, CLEARLY_DENIED, OTHER_SIZE = 2, 2, 0.12
# The denied points for each confirmed one, above which a thing that is back in view is suspect.
SUSPECT = 0.1


@dataclass(frozen=True, eq=False)
class RememberedObject(TrackedObject):
    """Its box is around all that was seen of it since it last moved."""

    last_seen: float  # the stamp of that cloud
    in_view: bool  # if not, its velocity is zero


@dataclass(eq=False)
class _Entry:
    latest: TrackedObject  # as it was last seen
    samples: np.ndarray  # of that sighting
    stamp: float
    time: float  # on the scene's clock
    pose: np.ndarray
    size: np.ndarray
    points: np.ndarray  # (n, 6): each point, and where it was seen from
    count: int  # how many points it had then
    agreed: int  # sightings in a row that found it where it was
    doubts: int = 0  # scans in a row that showed its place without it
    doubted_since: float = 0.0

    def doubt(self, doubted: bool, time: float) -> bool:
        """Count a scan, and return whether the doubts have lasted."""
        self.doubts = self.doubts + 1 if doubted else 0
        self.doubted_since = self.doubted_since if self.doubts > 1 else time
        return self.doubts >= PATIENT_SCANS and time - self.doubted_since >= PATIENCE


@dataclass(frozen=True, eq=False)
class _Verdicts:
    """What a scan says of each remembered point."""

    through: np.ndarray  # the sensor sees past it
    hit: np.ndarray  # there is a surface at it
    covered: np.ndarray  # from the side that showed it, there is now a surface before it
    missing: np.ndarray  # it should have given a return, and nothing near it did
    labels: np.ndarray  # of that surface; -1 if there is none, or it was filtered out

    @classmethod
    def of(cls, rows: np.ndarray, scan: Scan, labels: np.ndarray) -> _Verdicts:
        points, before = np.ascontiguousarray(rows[:, :3]), rows[:, :3] - rows[:, 3:]
        returns, earlier = scan.look_at(points), length(before)
        ranges, rays = returns.ranges, unit(points - scan.origin)
        tolerances = _tolerances(scan, ranges)
        comparable = ranges < COMPARABLE_RANGE * earlier
        same_side = comparable & (dot(rays, before) > SAME_SIDE * earlier) & scan.rays_known
        # A thin thing fits between rays that are farther apart than those that found it.
        pierced = np.isfinite(returns.straight) | (not scan.has_rings)
        through = returns.seen_through(tolerances) & comparable & pierced
        in_front = np.where(returns.surrounded, returns.farthest, np.inf)
        covered = same_side & (in_front < ranges - tolerances)
        missing = returns.open & same_side & (ranges < 1.1 * earlier) & scan.in_sensor_frame
        missing &= ranges > np.minimum(BLIND_ZONE, 0.9 * earlier)

        reach = np.where(covered & np.isfinite(returns.straight), returns.straight, ranges)
        ends = transform(inverse(scan.pose), scan.origin + rays * reach[:, None])
        found = np.append(labels.astype(np.int64), -1)[scan.samples_of(ends)]
        return cls(through, (found >= 0) & ~covered & comparable, covered, missing, found)


class _Tally(NamedTuple):
    """The verdicts on one object's points."""

    through: float
    denied: float  # seen through, or covered by its own new surface
    confirmed: float
    vacant: float  # background, or nothing
    taken: float  # on another object
    covered: float  # by another object


class ObjectMemory:
    """An object stays until its place is seen to be empty, or to hold another."""

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}  # the longest unseen first
        self._checked: dict[int, float] = {}  # when, by sensor

    def objects(self, in_view: Sequence[TrackedObject]) -> list[RememberedObject]:
        """By id."""
        velocities, still = {each.id: each.velocity for each in in_view}, np.zeros(3)
        return [
            RememberedObject(
                key, each.pose, each.size, velocities.get(key, still), each.stamp, key in velocities
            )
            for key, each in sorted(self._entries.items())
        ]

    def update(
        self,
        scan: Scan,
        labels: np.ndarray,
        in_view: Sequence[TrackedObject],
        stamp: float,
        look: Look,
        crop: FilterParameters,
    ) -> list[int]:
        """Take in a scan with an id for each sample. Return the ids that now mean other things."""
        if look.time - self._checked.get(look.sensor, -math.inf) >= CHECK_PERIOD:
            self._checked[look.sensor] = look.time
            return self._check(scan, labels, in_view, stamp, look.time, crop)

        # Between checks, a still thing that is seen stays as it is, and only the others are boxed.
        changing = []
        for each in in_view:
            entry = self._entries.get(each.id)
            if (entry and entry.doubts) or not (labels == each.id).any():
                continue
            if not entry or each.velocity.any():
                changing.append(each)
            elif look.time - entry.time < 2 * CHECK_PERIOD:
                entry.stamp = stamp
        if changing:
            self._add(scan, changing, _by_label(scan, labels, changing), {}, stamp, look.time)
        return []

    def _check(
        self,
        scan: Scan,
        labels: np.ndarray,
        in_view: Sequence[TrackedObject],
        stamp: float,
        time: float,
        crop: FilterParameters,
    ) -> list[int]:
        """Hold all that is remembered within reach against the scan, and add what is new."""
        tracked, samples = {each.id: each for each in in_view}, _by_label(scan, labels, in_view)
        entries = self._in_reach(scan, tracked, crop)
        counts = [len(entry.points) for entry in entries]
        rows = np.concatenate([np.empty((0, 6)), *(entry.points for entry in entries)])
        ids = np.array([entry.latest.id for entry in entries], np.int64).repeat(counts)
        seen, owners = _Verdicts.of(rows, scan, labels), np.arange(len(entries)).repeat(counts)
        own, other = seen.labels == ids, (seen.labels > 0) & (seen.labels != ids)
        tallies = (
            seen.through,
            seen.through | (seen.covered & own),
            seen.hit & own,
            seen.missing | (seen.hit & (seen.labels == 0)),
            seen.hit & other,
            seen.covered & other,
        )
        sums = np.array([np.bincount(owners, each, len(entries)) for each in tallies]).T.tolist()

        earlier, swapped, outdated = {}, [], seen.through | (seen.hit & ~own)
        for entry, end, row in zip(entries, np.cumsum(counts).tolist(), sums, strict=True):
            key, part, tally = entry.latest.id, slice(end - len(entry.points), end), _Tally(*row)
            if key not in samples:
                if key not in tracked:
                    entry.points = entry.points.compress(~seen.through[part], axis=0)
                    if _has_gone(entry, tally, seen.labels[part], tracked, time):
                        del self._entries[key]
                continue
            agrees = tally.denied <= tally.confirmed and tally.through < VACATED * entry.count
            # A thing comes back into view edge first, where any two that stand alike agree in part.
            back = time - entry.time > PATIENCE and tally.denied > SUSPECT * tally.confirmed
            changed = (back or not agrees) and _differs(entry, tracked[key], samples[key], scan)
            if changed and not entry.doubt(True, time):
                # The last sighting stands until more is seen, or the segment is itself again.
                del samples[key]
                least = max(CLEARLY_DENIED * tally.confirmed, VACATED * entry.count)
                if entry.doubts > 1 and tally.denied > least:
                    swapped.append(key)
                    del self._entries[key]
            elif agrees:
                earlier[key] = entry.points.compress(~outdated[part], axis=0)

        self._add(scan, [tracked[key] for key in samples], samples, earlier, stamp, time)
        for key in list(self._entries)[: -max(MAX_OBJECTS, len(tracked))]:
            del self._entries[key]
        return swapped

    def drop(self, unwanted: Callable[[np.ndarray], np.ndarray]) -> None:
        """Forget the objects most of whose points are marked, as those on the robot itself."""
        for key, entry in list(self._entries.items()):
            if 2 * np.count_nonzero(unwanted(entry.points[:, :3])) > len(entry.points):
                del self._entries[key]

    def _is_part_of_a_face(self, entry: _Entry, scan: Scan) -> bool:
        """Seen edge on, a strip of an object's side may be segmented apart from the rest."""
        if entry.size.min() > THIN:
            return False
        others = [each for each in self._entries.values() if each.size.min() > THIN]
        centres = np.array([each.pose[:3, 3] for each in others]).reshape(-1, 3)
        radii = length(np.array([each.size for each in others]).reshape(-1, 3)) / 2
        # Noise makes a box larger than its object, so the strip may lie that far inside.
        depth = _tolerances(scan, length(entry.pose[:3, 3] - scan.origin))
        for other in compress(others, length(centres - entry.pose[:3, 3]) < radii):
            local = transform(inverse(other.pose), entry.points[:, :3])
            beyond = (np.abs(local) - other.size / 2).max(axis=1)
            if np.mean((beyond > -depth) & (beyond < THIN / 2)) > 1 - VACATED:
                return True
        return False

    def _in_reach(
        self, scan: Scan, tracked: dict[int, TrackedObject], crop: FilterParameters
    ) -> list[_Entry]:
        """Those that the scan may show. Those that a new crop box leaves out are dropped."""
        entries = list(self._entries.values())
        centres = np.array([entry.pose[:3, 3] for entry in entries]).reshape(-1, 3)
        radii = length(np.array([entry.size for entry in entries]).reshape(-1, 3)) / 2
        inside = crop.in_box(centres)
        for entry in compress(entries, ~inside):
            del self._entries[entry.latest.id]
        present = np.array([entry.latest.id in tracked for entry in entries], bool)
        return list(compress(entries, inside & (scan.reaches(centres, radii) | present)))

    def _add(
        self,
        scan: Scan,
        objects: list[TrackedObject],
        samples: dict[int, np.ndarray],
        earlier: dict[int, np.ndarray],
        stamp: float,
        time: float,
    ) -> None:
        """Join the new points to the earlier ones that still hold. In a cube, the newest stays."""
        if not objects:
            return
        before, parts, headings = [], [], []
        for each in objects:
            old = self._entries.pop(each.id, None)
            before.append(old := old if each.id in earlier and not each.velocity.any() else None)
            parts.append(
                np.concatenate([samples[each.id], earlier[each.id]]) if old else samples[each.id]
            )
            headings.append((old or each).pose[:3, 0])
        rows, groups = np.concatenate(parts), np.arange(len(parts)).repeat([*map(len, parts)]) + 1
        positions, up = np.ascontiguousarray(rows[:, :3]), objects[0].pose[:3, 2].copy()
        boxes = fit_boxes(positions, groups, len(objects), up, np.array(headings))
        # Cubes come in steps of size, so that their borders stay put.
        sides = CELL * np.array([box.size for box in boxes]).max(axis=1).clip(0.01)
        kept = thin_groups(positions, groups, 2 ** np.round(np.log2(sides)))
        rows, ends = rows.take(kept, axis=0), np.cumsum(np.bincount(groups[kept])).tolist()
        parts = [rows[start:end] for start, end in pairwise(ends)]
        for each, entry, box, points in zip(objects, before, boxes, parts, strict=True):
            self._entries[each.id] = _Entry(
                each,
                samples[each.id],
                stamp,
                time,
                box.pose,
                box.size,
                points.copy(),
                len(points),
                entry.agreed + 1 if entry else 0,
            )
        for each in objects:
            if self._is_part_of_a_face(self._entries[each.id], scan):
                del self._entries[each.id]


def _by_label(
    scan: Scan, labels: np.ndarray, objects: Sequence[TrackedObject]
) -> dict[int, np.ndarray]:
    """The samples of each object that has any, each with the scan's origin."""
    rows = np.flatnonzero(labels)
    rows = rows[np.argsort(labels[rows], kind='stable')]
    ids = np.array([each.id for each in objects], np.uint32)
    starts, ends = np.searchsorted(labels[rows], ids), np.searchsorted(labels[rows], ids, 'right')
    table = np.empty((len(rows), 6))
    table[:, :3], table[:, 3:] = scan.points.take(rows, axis=0), scan.origin
    return {
        each.id: table[start:end].copy()
        for each, start, end in zip(objects, starts, ends, strict=True)
        if end > start
    }


def _within(box: TrackedObject, points: np.ndarray, margin: float) -> np.ndarray:
    return (np.abs(transform(inverse(box.pose), points)) < box.size / 2 + margin).all(axis=1)


def _tolerances(scan: Scan, ranges: np.ndarray) -> np.ndarray:
    return TOLERANCE + POSE_ERROR * ranges + 3 * scan.noise.at(ranges)


def _build(tracked: TrackedObject, samples: np.ndarray) -> np.ndarray:
    """Its breadth, its height, and how high its bulk is, none of which a turn about up changes."""
    bulk = (samples[:, :3].mean(axis=0) - tracked.centre) @ tracked.pose[:3, 2]
    return np.array([np.hypot(*tracked.size[:2]), tracked.size[2], bulk])


def _differs(entry: _Entry, now: TrackedObject, samples: np.ndarray, scan: Scan) -> bool:
    """Whether a thing that had settled now looks like another."""
    if entry.agreed < SETTLED:
        return False
    builds = np.array([_build(entry.latest, entry.samples), _build(now, samples)])
    noise = _tolerances(scan, length(now.centre - scan.origin)) / 2
    return bool((np.ptp(builds, axis=0) > OTHER_SIZE * builds.min(axis=0)[[0, 1, 1]] + noise).any())


def _has_gone(
    entry: _Entry, tally: _Tally, labels: np.ndarray, tracked: dict[int, TrackedObject], time: float
) -> bool:
    """For an object that is not in view, with the labels that are now at its points."""
    enough = VACATED * entry.count
    if entry.doubt(tally.vacant > enough, time) or entry.count - len(entry.points) > enough:
        return True
    if tally.taken > max(tally.vacant, enough / 2):
        return True
    if not tally.taken + tally.covered:
        return False
    other = tracked.get(mode(labels[labels > 0].tolist()))
    return bool(other and _within(other, entry.points[:, :3], TOLERANCE).mean() > 1 - VACATED)
