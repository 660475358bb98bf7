"""The objects in view and out of it, each with points from all that was seen of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, pairwise
from statistics import mode

import numpy as np

from gng_perception.geometry import length, make_pose
from gng_perception.geometry.boxes import Box, distances_outside, fit_boxes, rows_by_id, thin_groups
from gng_perception.geometry.warp import Warp
from gng_perception.objects.tracking import TrackedObject
from gng_perception.objects.tracks import FrameInfo
from gng_perception.scene.evidence import Tally, weigh
from gng_perception.scene.sensors import KEY_PERIOD
from gng_perception.sensing.filters import FilterParameters
from gng_perception.sensing.scan import TOLERANCE, Scan

# Beyond this many objects, the longest unseen go.
MAX_OBJECTS = 1000
# Seconds between checks of them all against a scan: for each object, and at most. On a table that
# is every key frame. In a street, less often is quicker, and leaves what has gone listed longer.
CHECK_PERIOD_AN_OBJECT, LONGEST_CHECK_PERIOD = 0.001, 0.25
# An object keeps a point in each cube of about this share of its size. Finer is slower, and keeps
# more of the noise.
CELL = 1 / 16
# Metres. Something this thin, on a face of another object's box, is a piece of that.
THIN = 0.012
# An object has left its place when this share of its points has been seen through.
VACATED = 0.25
# Seconds, and scans, for which its place may show only background or no return before it goes.
PATIENCE, PATIENT_SCANS = 0.5, 3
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
    centroid: np.ndarray  # of the samples of that sighting
    stamp: float
    time: float  # on the scene's clock
    pose: np.ndarray
    size: np.ndarray
    points: np.ndarray  # (n, 6): each point, and where it was seen from
    count: int  # how many points it had then
    agreed: int  # sightings in a row that found it where it was
    absences: int = 0  # scans in a row that showed its place without it
    absent_since: float = 0.0

    def count_absence(self, absent: bool, time: float) -> bool:
        """Count a scan, and return whether the absences have lasted."""
        self.absences = self.absences + 1 if absent else 0
        self.absent_since = self.absent_since if self.absences > 1 else time
        return self.absences >= PATIENT_SCANS and time - self.absent_since >= PATIENCE


class ObjectMemory:
    """An object stays until its place is seen to be empty, or to hold another."""

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}  # the longest unseen first
        self._checked: dict[int, float] = {}  # by sensor, the time of the last check

    @property
    def boxes(self) -> dict[int, Box]:
        return {key: Box(entry.pose, entry.size) for key, entry in self._entries.items()}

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
        shown: frozenset[int],
        stamp: float,
        info: FrameInfo,
        crop: FilterParameters,
    ) -> list[int]:
        """Take in a scan with an id for each sample, and the objects in view, by id.

        Of those, this scan has `shown` some. Return the ids that now mean other things.
        """
        period = min(len(self._entries) * CHECK_PERIOD_AN_OBJECT, LONGEST_CHECK_PERIOD)
        if info.key and info.time - self._checked.get(info.sensor, -math.inf) >= period:
            self._checked[info.sensor] = info.time
            return self._check(scan, labels, in_view, stamp, info.time, crop)

        # Between checks, a still thing that is seen stays as it is, and only the others are boxed.
        changing = []
        for each in in_view:
            entry = self._entries.get(each.id)
            if each.id not in shown or (entry and entry.absences):
                continue
            if not entry or each.velocity.any():
                changing.append(each)
            elif info.time - entry.time < KEY_PERIOD + period:
                entry.stamp = stamp
        if changing:
            samples = _by_label(scan, labels, changing)
            changing = [each for each in changing if each.id in samples]
            self._add(scan, changing, samples, {}, stamp, info.time)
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
        clouds = [entry.points for entry in entries]
        seen = weigh(scan, labels, [entry.latest.id for entry in entries], clouds)

        earlier, swapped, ends = {}, [], accumulate(map(len, clouds))
        for entry, end, tally in zip(entries, ends, seen.tallies, strict=True):
            key, part = entry.latest.id, slice(end - len(entry.points), end)
            if key not in samples:
                if key not in tracked:
                    if tally.through:
                        entry.points = entry.points.compress(~seen.through[part], axis=0)
                    if _has_gone(entry, tally, seen.labels[part], tracked, time):
                        del self._entries[key]
                continue
            agrees = tally.denied <= tally.confirmed and tally.through < VACATED * entry.count
            # A thing comes back into view edge first, where any two that stand alike agree in part.
            back = time - entry.time > PATIENCE and tally.denied > SUSPECT * tally.confirmed
            changed = (back or not agrees) and _differs(entry, tracked[key], samples[key], scan)
            if changed and not entry.count_absence(True, time):
                # The last sighting stands until more is seen, or the segment is itself again.
                del samples[key]
                least = max(CLEARLY_DENIED * tally.confirmed, VACATED * entry.count)
                if entry.absences > 1 and tally.denied > least:
                    swapped.append(key)
                    del self._entries[key]
            elif agrees:
                # A first sighting may hold some of the support, so the second replaces it.
                kept = ~seen.outdated[part] & (entry.agreed > 0)
                earlier[key] = entry.points.compress(kept, axis=0)

        self._add(scan, [tracked[key] for key in samples], samples, earlier, stamp, time)
        for key in list(self._entries)[: -max(MAX_OBJECTS, len(tracked))]:
            del self._entries[key]
        return swapped

    def drop(self, unwanted: Callable[[np.ndarray], np.ndarray]) -> None:
        """Forget the objects most of whose points are marked, as those on the robot itself."""
        for key, entry in list(self._entries.items()):
            if 2 * np.count_nonzero(unwanted(entry.points[:, :3])) > len(entry.points):
                del self._entries[key]

    def warp(self, warp: Warp) -> None:
        """Move the objects with the map."""
        for entry in self._entries.values():
            shift = warp.shifts(entry.centroid)
            entry.points, entry.centroid = entry.points + np.tile(shift, 2), entry.centroid + shift
            entry.pose = make_pose(shift) @ entry.pose

    def _drop_strips(self, ids: list[int], scan: Scan) -> None:
        """Seen edge on, a strip of an object's side may be segmented apart from the rest."""
        entries = list(self._entries.values())
        centres, sizes = _boxes_of(entries)
        solid, radii = sizes.min(axis=1) > THIN, length(sizes) / 2
        for strip in (each for each in compress(entries, ~solid) if each.latest.id in ids):
            centre = strip.pose[:3, 3]
            # Noise makes a box larger than its object, so the strip may lie that far inside.
            depth = scan.tolerances(length(centre - scan.origin))
            for other in compress(entries, solid & (length(centres - centre) < radii)):
                beyond = distances_outside(other.pose, other.size, strip.points[:, :3])
                if np.mean((beyond > -depth) & (beyond < THIN / 2)) > 1 - VACATED:
                    self._entries.pop(strip.latest.id, None)

    def _in_reach(
        self, scan: Scan, tracked: dict[int, TrackedObject], crop: FilterParameters
    ) -> list[_Entry]:
        """Those that the scan may show. Those that a new crop box leaves out are dropped."""
        entries = list(self._entries.values())
        centres, sizes = _boxes_of(entries)
        inside = crop.in_box(centres)
        for entry in compress(entries, ~inside):
            del self._entries[entry.latest.id]
        present = np.array([entry.latest.id in tracked for entry in entries], bool)
        reached = scan.reaches(centres, length(sizes) / 2)
        return list(compress(entries, inside & (reached | present)))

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
        sizes = np.array([box.size for box in boxes])
        sides = CELL * sizes.max(axis=1).clip(0.01)
        kept = thin_groups(positions, groups, 2 ** np.round(np.log2(sides)))
        rows, ends = rows.take(kept, axis=0), np.cumsum(np.bincount(groups[kept])).tolist()
        parts = [rows[start:end] for start, end in pairwise(ends)]
        for each, entry, box, points in zip(objects, before, boxes, parts, strict=True):
            self._entries[each.id] = _Entry(
                each,
                np.ones(len(new := samples[each.id])) @ new[:, :3] / len(new),
                stamp,
                time,
                box.pose,
                box.size,
                points.copy(),
                len(points),
                entry.agreed + 1 if entry else 0,
            )
        if sizes.min() <= THIN:
            self._drop_strips([each.id for each in objects], scan)


def _boxes_of(entries: list[_Entry]) -> tuple[np.ndarray, np.ndarray]:
    """Their centres and sizes."""
    poses = np.array([entry.pose for entry in entries]).reshape(-1, 4, 4)
    return poses[:, :3, 3].copy(), np.array([entry.size for entry in entries]).reshape(-1, 3)


def _by_label(
    scan: Scan, labels: np.ndarray, objects: Sequence[TrackedObject]
) -> dict[int, np.ndarray]:
    """The samples of each object that has any, each with the scan's origin."""
    ids = [each.id for each in objects]
    rows, ends = rows_by_id(labels, ids)
    table = np.empty((len(rows), 6))
    table[:, :3], table[:, 3:] = scan.points.take(rows, axis=0), scan.origin
    spans = zip(ids, pairwise([0, *ends.tolist()]), strict=True)
    return {key: table[start:end] for key, (start, end) in spans if end > start}


def _dimensions(tracked: TrackedObject, centroid: np.ndarray) -> np.ndarray:
    """Its breadth, its height, and how high its bulk is, none of which a turn about up changes."""
    bulk = (centroid - tracked.centre) @ tracked.pose[:3, 2]
    return np.array([np.hypot(*tracked.size[:2]), tracked.size[2], bulk])


def _differs(entry: _Entry, now: TrackedObject, samples: np.ndarray, scan: Scan) -> bool:
    """Whether a thing that had settled now looks like another."""
    if entry.agreed < SETTLED:
        return False
    before = _dimensions(entry.latest, entry.centroid)
    after = _dimensions(now, samples[:, :3].mean(axis=0))
    noise = scan.tolerances(length(now.centre - scan.origin)) / 2
    limits = OTHER_SIZE * np.minimum(before, after)[[0, 1, 1]] + noise
    return bool((np.abs(after - before) > limits).any())


def _has_gone(
    entry: _Entry, tally: Tally, labels: np.ndarray, tracked: dict[int, TrackedObject], time: float
) -> bool:
    """For an object that is not in view, with the labels that are now at its points."""
    enough = VACATED * entry.count
    if entry.count_absence(tally.vacant > enough, time) or entry.count - len(entry.points) > enough:
        return True
    if tally.taken > max(tally.vacant, enough / 2):
        return True
    if not tally.taken + tally.covered:
        return False
    if not (other := tracked.get(mode(labels[labels > 0].tolist()))):
        return False
    inside = distances_outside(other.pose, other.size, entry.points[:, :3]) < TOLERANCE
    return bool(inside.mean() > 1 - VACATED)
