"""Objects that keep their ids from frame to frame."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gng_perception.gas.ids import IdCounter
from gng_perception.geometry import length
from gng_perception.geometry.boxes import Box, distances_outside, fit_boxes, group_bounds
from gng_perception.geometry.warp import Warp
from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects.segmentation import SMALLEST_OBJECT
from gng_perception.objects.steadying import Steadier
from gng_perception.objects.tracks import FrameInfo, Track, measure_motion

# This many objects that are out of reach may come back under their ids.
MAX_STOWED = 1000
# Seconds for which a new thing must be seen to be an object: three frames at 30 Hz, one at 10 Hz.
CONFIRMATION = 0.09
# A part is no new thing if this share of its nodes was in objects. A fast one's are mostly new.
KNOWN_SHARE = 0.15
# A part is a remembered thing if its middle is in that one's box, and it is between these shares of
# its size. It may come into view edge first.
SAME_SIZE = 0.3, 1.6


@dataclass(frozen=True, eq=False)
class TrackedObject:
    """An object in view, in the graph's frame."""

    id: int
    pose: np.ndarray  # 4×4, of the middle of an upright box around what is seen; x is along it
    size: np.ndarray  # length, width, height
    velocity: np.ndarray  # m/s

    @property
    def centre(self) -> np.ndarray:
        return self.pose[:3, 3]


@dataclass(frozen=True, eq=False)
class Tracks:
    objects: list[TrackedObject]  # by id
    labels: np.ndarray  # for each node, its object's id or 0


class Tracker:
    def __init__(self) -> None:
        self._ids = IdCounter(lambda: np.array([*self._tracks, *self._stowed]))
        self.clear()

    def clear(self) -> None:
        """Forget the objects, but not which ids they used."""
        self._tracks: dict[int, Track] = {}
        self._stowed: dict[int, Track] = {}  # their nodes may be in the map's tiles
        self._candidates: list[Track] = []  # they have no id yet
        self.remembered: dict[int, Box] = {}  # what is taken to be where it last was
        self._steadier = Steadier()
        self._last_time = self._last_cut = -math.inf

    def would_confirm(self, now: float) -> bool:
        """Whether a new thing has waited long enough to get an id, if it is still there."""
        return any(now - track.absent_until >= CONFIRMATION for track in self._candidates)

    def warp(self, warp: Warp) -> None:
        """Move the tracks with the map, which is no motion of theirs."""
        for track in (*self._tracks.values(), *self._candidates):
            shift = warp.shifts(track.bounds.mean(axis=0))
            track.bounds = track.bounds + shift
            for history in track.history.values():
                history[:] = [(time, bounds + shift) for time, bounds in history]

    def forget(self, ids: list[int]) -> None:
        """What these objects' nodes belong to gets a new id in the next frame."""
        for key in ids:
            self._tracks.pop(key, None)

    def update(
        self,
        graph: GraphView,
        parts: np.ndarray,
        samples: Samples,
        own: Samples,
        up: np.ndarray,
        info: FrameInfo,
        occlusion_time: float,
    ) -> Tracks:
        """Turn each node's part number into an id. Of all `samples`, `own` are this sensor's."""
        elapsed = math.inf if info.new_view else info.time - self._last_cut
        parts = self._steadied(graph, parts, samples, elapsed)
        count = int(parts.max(initial=0))
        bounds = group_bounds(samples.points, parts.take(samples.owners), count)
        sizes = np.bincount(parts)[1:]

        self._retire(graph.labels, min(info.time - occlusion_time, self._last_cut))
        known = self._candidates + sorted(self._tracks.values(), key=lambda track: track.id)
        matched = (
            _match(known, bounds, _shares(known, parts, graph.labels), info.time) if known else {}
        )
        matched |= self._returning(bounds, [row for row in range(count) if row not in matched])
        tracks = [matched.get(row) or Track(0, bounds[row], info.time) for row in range(count)]
        # A piece of a known thing has lasted already.
        labelled = np.bincount(parts, graph.labels > 0)[1:] > KNOWN_SHARE * sizes
        self._confirm(tracks, labelled | info.new_view, info.time)
        self._last_cut = info.time
        return self._measure(graph, parts, tracks, bounds, samples, own, up, info)

    def follow(
        self, graph: GraphView, samples: Samples, own: Samples, up: np.ndarray, info: FrameInfo
    ) -> Tracks:
        """Between two updates, the last one's objects keep the nodes that have their ids."""
        shown = {
            track.id: track
            for track in self._tracks.values()
            if track.last_seen >= self._last_cut and track.confirmed
        }
        ids, parts = np.unique(graph.labels * graph.visible, return_inverse=True)
        kept = np.array([key in shown for key in ids.tolist()])
        kept &= np.bincount(parts.take(samples.owners), minlength=len(ids)) >= SMALLEST_OBJECT
        parts, tracks = (np.cumsum(kept) * kept).take(parts), [shown[key] for key in ids[kept]]
        bounds = group_bounds(samples.points, parts.take(samples.owners), len(tracks))
        return self._measure(graph, parts, tracks, bounds, samples, own, up, info)

    def _measure(
        self,
        graph: GraphView,
        parts: np.ndarray,
        tracks: list[Track],
        bounds: np.ndarray,
        samples: Samples,
        own: Samples,
        up: np.ndarray,
        info: FrameInfo,
    ) -> Tracks:
        """The box and the velocity of each part, given its track and its bounds."""
        count, ids = len(tracks), [track.id * track.confirmed for track in tracks]
        resolutions = np.bincount(parts, graph.resolutions)[1:] / np.bincount(parts)[1:]
        own_bounds = (
            bounds if own is samples else group_bounds(own.points, parts.take(own.owners), count)
        )
        measure_motion(tracks, own_bounds, resolutions, info)
        headings = np.array([track.heading for track in tracks]).reshape(-1, 3)
        boxes = fit_boxes(samples.points, parts.take(samples.owners), count, up, headings)
        diameters = length(bounds[:, 1] - bounds[:, 0]).tolist()
        for track, box, corners, diameter in zip(tracks, boxes, bounds, diameters, strict=True):
            track.bounds, track.last_seen, track.heading = corners, info.time, box.pose[:3, 0]
            track.diameter = max(diameter, 0.98 * track.diameter)
        self._last_time = info.time
        objects = [
            TrackedObject(key, box.pose, box.size, track.velocity * track.moving)
            for key, track, box in zip(ids, tracks, boxes, strict=True)
            if key
        ]
        return Tracks(
            sorted(objects, key=lambda found: found.id),
            np.array([0, *ids], np.uint32)[parts],
        )

    def _steadied(
        self, graph: GraphView, parts: np.ndarray, samples: Samples, elapsed: float
    ) -> np.ndarray:
        """The last cut's objects resist changes, with those of their fine nodes that are seen."""
        ages = {
            track.id: track.last_seen - track.first_seen
            for track in self._tracks.values()
            if track.last_seen >= self._last_cut
        }
        sampled = np.bincount(samples.owners, minlength=len(graph)) > 0
        chosen = sampled & (graph.planes == 0) & ~graph.coarse
        chosen[chosen] = np.isin(graph.labels[chosen], list(ages))
        return self._steadier.update(graph, parts, graph.labels * chosen, ages, elapsed)

    def _returning(self, bounds: np.ndarray, rows: list[int]) -> dict[int, Track]:
        """Of these parts, those that are remembered things whose nodes have been forgotten."""
        absent = sorted(self.remembered.keys() & self._stowed.keys())
        if not (absent and rows):
            return {}
        boxes, found = [self.remembered[key] for key in absent], {}
        centres, sizes = bounds[rows].mean(axis=1), length(bounds[rows, 1] - bounds[rows, 0])
        diameters = length(np.array([box.size for box in boxes]))
        near = cdist(centres, [box.pose[:3, 3] for box in boxes]) < diameters / 2
        near &= (sizes[:, None] > SAME_SIZE[0] * diameters) & (
            sizes[:, None] < SAME_SIZE[1] * diameters
        )
        for row, column in np.argwhere(near).tolist():
            key, box = absent[column], boxes[column]
            inside = distances_outside(box.pose, box.size, centres[[row]])[0] < 0
            if inside and rows[row] not in found and key in self._stowed:
                found[rows[row]] = self._tracks[key] = self._stowed.pop(key)
        return found

    def _confirm(self, tracks: list[Track], trusted: np.ndarray, now: float) -> None:
        """Give an id to each of these that is trusted, or has lasted."""
        for track, at_once in zip(tracks, trusted.tolist(), strict=True):
            if track.last_seen < self._last_cut or not track.sightings:
                track.confirmed, track.absent_until = False, self._last_time
            track.confirmed |= at_once or now - track.absent_until >= CONFIRMATION
        new = [track for track in tracks if track.confirmed and not track.id]
        for track, key in zip(new, self._ids.take(len(new)).tolist(), strict=True):
            track.id, self._tracks[key] = key, track
        self._candidates = [track for track in tracks if not track.id]

    def _retire(self, labels: np.ndarray, cutoff: float) -> None:
        """Put away the tracks last seen before the cutoff, while no node in reach is theirs."""
        held = set(np.unique(labels).tolist())
        for key in held & self._stowed.keys():
            self._tracks[key] = self._stowed.pop(key)
        for track in list(self._tracks.values()):
            track.lost = track.last_seen < cutoff
            if track.lost and track.id not in held:
                self._stowed[track.id] = self._tracks.pop(track.id)
        for key in list(self._stowed)[:-MAX_STOWED]:
            del self._stowed[key]


def _shares(tracks: list[Track], parts: np.ndarray, former_ids: np.ndarray) -> np.ndarray:
    """For each part and track, the nodes that they have in common over those that either has."""
    ids = np.array([track.id for track in tracks])
    rows = np.flatnonzero(parts)
    columns = np.searchsorted(ids, former_ids[rows])
    columns[np.append(ids, 0)[columns] != former_ids[rows]] = len(ids)
    columns[former_ids[rows] == 0] = len(ids)
    shape = parts.max(initial=0), len(ids) + 1
    cells = (parts[rows] - 1) * shape[1] + columns
    common = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    either = common.sum(axis=1, keepdims=True) + common.sum(axis=0) - common
    return (common / np.maximum(either, 1))[:, :-1]


def _match(
    tracks: list[Track], bounds: np.ndarray, shares: np.ndarray, now: float
) -> dict[int, Track]:
    """Pair parts with tracks, by the nodes that they share and by where each should now be."""
    centres, diameters = bounds.mean(axis=1), length(bounds[:, 1] - bounds[:, 0])
    absent = np.array([now - track.last_seen for track in tracks])
    last = np.array([track.bounds for track in tracks]).mean(axis=1)
    travel = np.array([track.velocity for track in tracks]) * absent[:, None]
    known = np.array([track.diameter for track in tracks])
    # Out of sight it may have carried on or stopped.
    places = np.concatenate([last + k * travel for k in (0, 0.5, 1)])
    misses = np.sqrt(cdist(centres, places, 'sqeuclidean').reshape(-1, 3, len(last)).min(axis=1))
    reach = known + 0.5 * length(travel) + 0.5 * np.minimum(absent, 0.1)
    likeness = np.minimum.outer(diameters, known) / np.maximum.outer(diameters, known).clip(1e-9)
    nearness = (1 - misses / reach).clip(0) * (0.3 + likeness)
    # A fragment of a thing may come out from behind an occluder, but not a far larger thing.
    nearness *= (diameters[:, None] < 2.5 * known) & [not track.lost for track in tracks]

    # An id that has stood for long outweighs one that a passing split has just made.
    standing = np.array([1 - 0.6 / math.sqrt(track.sightings or 1) for track in tracks])
    scores = (2 * shares + nearness) * standing
    pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    return {row: tracks[column] for row, column in pairs if scores[row, column] > 0.02}
