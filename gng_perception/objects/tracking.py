"""The list of objects: one record for each, from its first sighting until it is seen to be gone."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from gng_perception.gas.ids import IdCounter, distinct
from gng_perception.geometry import length
from gng_perception.geometry.boxes import Box, fit_boxes, group_bounds, rows_by_id
from gng_perception.geometry.warp import Warp
from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects import association, existence
from gng_perception.objects.extent import carry_along, extend, outlines
from gng_perception.objects.motion import View, measure_motion, recent
from gng_perception.objects.parting import parted
from gng_perception.objects.record import CERTAIN, SURE, FrameInfo, Record, RememberedObject
from gng_perception.objects.segmentation import SMALLEST_OBJECT
from gng_perception.objects.steadying import PATIENCE, steadied
from gng_perception.sensing.filters import FilterParameters
from gng_perception.sensing.scan import Scan

# Beyond this many objects, the longest unseen go.
MAX_OBJECTS = 1000
# Seconds for which a new thing must be seen to be an object: three frames at 30 Hz, one at 10 Hz.
CONFIRMATION = 0.09
# A segment is no new thing if this share of its nodes was in objects. A fast one's are mostly new.
KNOWN_SHARE = 0.15
# Log-odds: gained for each sample of an object in a key frame, and lost for each second that an
# unconfirmed object is unseen. With less for a sample, a small object takes longer to be trusted.
SAMPLE_ODDS, FADING = 0.03, 4.0
# Seconds between checks of all objects against a scan: per listed object, and at most. On a table
# every key frame is checked. In a street, fewer checks are quicker, but keep gone objects longer.
CHECK_PERIOD_AN_OBJECT, LONGEST_CHECK_PERIOD = 0.001, 0.25

_NOWHERE = Box(np.full((4, 4), np.nan), np.zeros(3))


class Tracker:
    def __init__(self) -> None:
        self._ids = IdCounter(lambda: np.array([*self.records]))
        self.load([])

    def load(self, objects: Iterable[RememberedObject]) -> None:
        """Forget all objects but these. The ids that were used stay used."""
        self.records = {each.id: _loaded(each) for each in objects}
        self._ids.next = max(self._ids.next, max(self.records, default=0) + 1)
        self._current: list[Record] = []  # of the last segmentation; some have no id yet
        self._views: dict[int, list[View]] = {}  # by sensor
        self._checked: dict[int, float] = {}  # by sensor, the time of the last check
        self._last_time = self._segmented_at = -math.inf

    def would_confirm(self, now: float) -> bool:
        """Whether a new thing has waited long enough to get an id, if it is still there."""
        return any(
            not each.id and now - each.absent_until >= CONFIRMATION for each in self._current
        )

    def shown(self) -> list[Record]:
        """The objects of the last frame, by id."""
        found = (each for each in self._current if each.shown and each.last_seen == self._last_time)
        return sorted(found, key=lambda each: each.id)

    def warp(self, warp: Warp) -> None:
        """Move the objects with the map."""
        self._views = {}
        for record in {*self.records.values(), *self._current}:
            record.shift(warp.shifts(record.seen.pose[:3, 3]))

    def drop(self, unwanted: Callable[[np.ndarray], np.ndarray]) -> None:
        """Forget the objects most of whose points are marked, as those on the robot itself."""
        for record in list(self.records.values()):
            if 2 * np.count_nonzero(unwanted(record.surface[:, :3])) > len(record.surface):
                self._remove(record)

    def update(
        self,
        graph: GraphView,
        parts: np.ndarray,
        samples: Samples,
        up: np.ndarray,
        info: FrameInfo,
        occlusion_time: float,
    ) -> np.ndarray:
        """Return an id or 0 for each node, given its number in a new segmentation."""
        elapsed = math.inf if info.new_view else info.time - self._segmented_at
        parts = steadied(
            graph, parts, samples, [each for each in self._current if each.id], elapsed
        )
        parts = parted(graph, parts, samples, self.records, info.time)
        count = int(parts.max(initial=0))
        bounds = group_bounds(samples.points, parts.take(samples.owners), count)

        cutoff = min(info.time - occlusion_time, self._segmented_at)
        known, forgotten = self._prune(graph.labels, max(cutoff, 0))
        matched = {}
        if known:
            shares = association.shared_nodes(known, parts, graph.labels)
            matched = association.match(known, bounds, shares, info.time, max(cutoff, 0))
        rest = [row for row in range(count) if row not in matched]
        taken = set(matched.values())
        forgotten = [each for each in forgotten if each not in taken]
        matched |= association.returning(forgotten, bounds, rest)
        self._current = [
            matched.get(row) or Record(0, _NOWHERE, _NOWHERE, info.time) for row in range(count)
        ]
        if elapsed >= PATIENCE:  # no split or merge was delayed
            for record in self._current:
                record.steady_since = info.time
        # A piece of a known object needs no confirmation.
        labelled = np.bincount(parts, graph.labels > 0)[1:] > KNOWN_SHARE * np.bincount(parts)[1:]
        boxes = _boxes(self._current, parts, samples, up)
        self._confirm(labelled | info.new_view, association.strips(self._current, boxes), info.time)
        self._segmented_at = info.time
        return self._record_sightings(self._current, boxes, info.time).take(parts)

    def follow(
        self, graph: GraphView, samples: Samples, up: np.ndarray, info: FrameInfo
    ) -> np.ndarray:
        """As `update`, between segmentations: the objects keep the nodes that have their ids."""
        shown = {each.id: each for each in self._current if each.shown}
        ids = distinct(labels := graph.labels * graph.visible)
        parts = np.searchsorted(ids, labels)
        kept = np.array([key in shown for key in ids.tolist()])
        kept &= np.bincount(parts.take(samples.owners), minlength=len(ids)) >= SMALLEST_OBJECT
        parts, records = (np.cumsum(kept) * kept).take(parts), [shown[key] for key in ids[kept]]
        return self._record_sightings(records, _boxes(records, parts, samples, up), info.time).take(
            parts
        )

    def weigh(
        self,
        scan: Scan,
        labels: np.ndarray,
        in_view: list[Record],
        info: FrameInfo,
        crop: FilterParameters,
    ) -> None:
        """Take in a scan with an id for each sample: how its objects move, and which are gone."""
        earlier = self._views[info.sensor] = recent(self._views.get(info.sensor, []), info)
        for record in in_view:
            record.moving &= info.timed
        if not info.key and all(each.count for each in in_view):
            return
        samples = _by_label(scan.points, labels, [each.id for each in in_view])
        seen = [self.records[key] for key in samples]
        view = View.of(info.time, scan, labels, samples)
        measure_motion(self.records, earlier, view)
        earlier.append(view)

        ranges = length(np.reshape([each.seen.pose[:3, 3] for each in seen], (-1, 3)) - scan.origin)
        variances = (scan.tolerances(ranges) / 3) ** 2 + (scan.gap_angle * ranges / 2) ** 2
        for record, variance in zip(seen, variances.tolist(), strict=True):
            odds = max(record.log_odds, 0) + SAMPLE_ODDS * len(samples[record.id])
            record.log_odds, record.position_variance = min(odds, CERTAIN), variance
            record.confirmed |= odds >= SURE

        period = min(len(self.records) * CHECK_PERIOD_AN_OBJECT, LONGEST_CHECK_PERIOD)
        elapsed = info.time - self._checked.get(info.sensor, -math.inf)
        if elapsed >= period:
            self._checked[info.sensor] = info.time
            seen = self._check(scan, labels, samples, in_view, info.time, elapsed, crop)
        else:
            seen = [each for each in seen if each.moving or not each.count]
        for record in seen:
            if record.moving:
                carry_along(record, scan, info.time)
        extend(seen, samples, scan.origin, info.time)

    def _check(
        self,
        scan: Scan,
        labels: np.ndarray,
        samples: dict[int, np.ndarray],
        in_view: list[Record],
        time: float,
        elapsed: float,
        crop: FilterParameters,
    ) -> list[Record]:
        """Compare the objects within reach with a scan. Return those that its samples add to."""
        shown = {each.id for each in in_view}
        listed = [each for each in self.records.values() if each.log_odds > 0]
        centres = np.reshape([each.seen.pose[:3, 3] for each in listed], (-1, 3))
        reached = scan.reaches(centres, length(np.reshape([e.box.size for e in listed], (-1, 3))))
        for record, inside in zip(listed, crop.in_box(centres).tolist(), strict=True):
            if record.id not in shown and not inside:
                record.log_odds = 0
            elif record.id not in shown and not record.confirmed:
                record.log_odds -= FADING * min(elapsed, time - record.last_seen)

        near = [
            e
            for e, in_reach in zip(listed, reached.tolist(), strict=True)
            if in_reach or e.id in samples
        ]
        growing = []
        for record, tally in zip(near, existence.weigh(scan, labels, near), strict=True):
            if record.id not in shown:
                existence.weigh_unseen(record, tally, elapsed)
            elif record.id not in samples:
                continue
            elif record.moving:
                growing.append(record)
            elif existence.doubt(record, tally, samples[record.id], scan, time):
                self._remove(record)
            elif record.doubted > time:
                # A first sighting may hold some of the support, so the second replaces it.
                record.agreed = record.agreed + 1 if existence.agrees(record, tally) else 0
                record.surface = record.surface.compress(~tally.outdated & (record.agreed > 1), 0)
                growing.append(record)
        return growing

    def _record_sightings(self, records: list[Record], boxes: list[Box], now: float) -> np.ndarray:
        """Give each segment's box to its record. Return an id or 0 by the segment's number."""
        for record, box in zip(records, boxes, strict=True):
            record.seen, record.last_seen, record.sightings = box, now, record.sightings + 1
            record.diameter = max(math.hypot(*box.size.tolist()), 0.98 * record.diameter)
        self._last_time = now
        return np.array([0, *(each.id * each.shown for each in records)], np.uint32)

    def _confirm(self, trusted: np.ndarray, strips: set[Record], now: float) -> None:
        """Show each current segment that is trusted or has lasted, and give the new ones ids."""
        for record, at_once in zip(self._current, trusted.tolist(), strict=True):
            if record.last_seen < self._segmented_at or not record.sightings:
                record.shown, record.absent_until = False, self._last_time
            if record in strips:
                record.absent_until = now
            else:
                record.shown |= at_once or now - record.absent_until >= CONFIRMATION
        new = [record for record in self._current if record.shown and not record.id]
        for record, key in zip(new, self._ids.take(len(new)).tolist(), strict=True):
            record.id, self.records[key] = key, record

    def _prune(self, labels: np.ndarray, cutoff: float) -> tuple[list[Record], list[Record]]:
        """Remove the records that nothing can bring back, and the oldest beyond the limit.

        Return, by id, those that were seen since the cutoff or have nodes in reach; and the listed
        ones that were not seen since.
        """
        held, known, forgotten = set(distinct(labels).tolist()), [], []
        if (excess := len(self.records) - max(MAX_OBJECTS, len(self._current))) > 0:
            for record in sorted(self.records.values(), key=lambda e: e.last_seen)[:excess]:
                del self.records[record.id]
        for key, record in sorted(self.records.items()):
            if record.last_seen >= cutoff or key in held:
                known.append(record)
            elif record.log_odds <= 0:
                del self.records[key]
            if record.last_seen < cutoff and record.log_odds > 0:
                forgotten.append(record)
        return [each for each in self._current if not each.id] + known, forgotten

    def _remove(self, record: Record) -> None:
        """Delete a record. Its nodes' object gets a new id in the next segmentation."""
        del self.records[record.id]
        self._current = [each for each in self._current if each is not record]


def _boxes(records: list[Record], parts: np.ndarray, samples: Samples, up: np.ndarray) -> list[Box]:
    headings = np.reshape([record.seen.pose[:3, 0] for record in records], (-1, 3))
    return fit_boxes(samples.points, parts.take(samples.owners), len(records), up, headings)


def _loaded(stored: RememberedObject) -> Record:
    box, points = Box(stored.pose, stored.size), stored.surface[:, :3]
    return Record(
        stored.id,
        box,
        box,
        -math.inf,
        stamp=stored.last_seen,
        diameter=float(length(stored.size)),
        recognition=stored.recognition,
        votes={stored.category: -math.log2(1 - stored.category_score)} if stored.category else {},
        log_odds=CERTAIN,
        confirmed=True,
        position_variance=stored.position_variance,
        surface=stored.surface,
        count=len(points),
        outline=outlines([box], [points])[0] if len(points) else np.zeros(3),
        agreed=existence.SETTLED,
    )


def _by_label(points: np.ndarray, labels: np.ndarray, ids: list[int]) -> dict[int, np.ndarray]:
    """The points of each of these rising ids that has any."""
    rows, ends = rows_by_id(labels, ids)
    points, spans = points.take(rows, axis=0), zip(ids, pairwise([0, *ends.tolist()]), strict=True)
    return {key: points[start:end] for key, (start, end) in spans if end > start}
