"""Objects that keep their ids from frame to frame."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gng_perception.boxes import fit_boxes, group_bounds
from gng_perception.geometry import length
from gng_perception.ids import IdCounter
from gng_perception.view import GraphView, Samples

# Seconds that the velocity takes to follow a change. Shorter is noisier.
VELOCITY_LAG = 0.15
# An object moves if, over this many seconds, both its sides have shifted by more than this many
# times the resolution, plus this share of its change in size. Otherwise its velocity is zero.
BASELINE, MARGIN, RIGID = 0.4, 1.5, 0.5
# The margin is this many times wider while the sensor moves: poses err, and other sides show.
MOVING_SENSOR = 2.0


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
    moving: np.ndarray  # the ids of those that are surely moving


@dataclass(frozen=True)
class Look:
    """When, and by which sensor, the objects were seen."""

    sensor: int
    time: float
    timed: bool  # the stamps say how long ago the sensor's last cloud was
    still: bool  # the sensor has not moved since


@dataclass(eq=False)
class _Track:
    id: int
    bounds: np.ndarray  # (2, 3) low and high corner, along the graph's axes
    last_seen: float
    diameter: float
    heading: np.ndarray = field(default_factory=lambda: np.full(3, np.nan))
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    moving: bool = False  # otherwise the velocity is noise
    # Each sensor sees its own side of it, so only one sensor's bounds can be compared over time.
    history: dict[int, list[tuple[float, np.ndarray]]] = field(default_factory=dict)
    sightings: int = 0
    lost: bool = False  # gone for so long that only its remembered nodes can bring it back


def _measure_motion(
    tracks: list[_Track], bounds: np.ndarray, margins: np.ndarray, look: Look
) -> None:
    """Update the tracks from the bounds that one sensor sees. Shifts within `margins` are noise."""
    histories = [track.history.setdefault(look.sensor, []) for track in tracks]
    for history in histories:
        while history and (
            not look.timed or (len(history) > 1 and history[1][0] < look.time - BASELINE)
        ):
            del history[0]
    rows = [row for row, history in enumerate(histories) if history]
    if rows:
        times, before = map(np.array, zip(*(histories[row][-1] for row in rows), strict=True))
        earliest = np.array([histories[row][0][1] for row in rows])
        velocities = np.array([tracks[row].velocity for row in rows])
        # An occluder moves one side of what is seen. Only a motion of both sides is the object's.
        elapsed = (look.time - times)[:, None]
        slower, faster = np.sort(bounds[rows] - before, axis=1).transpose(1, 0, 2) / elapsed
        firsts = np.array([[1 / tracks[row].sightings] for row in rows])
        gains = np.maximum(1 - np.exp(-elapsed / VELOCITY_LAG), firsts)
        velocities += gains * (velocities.clip(slower, faster) - velocities)
        less, more = np.sort(bounds[rows] - earliest, axis=1).transpose(1, 0, 2)
        agreed = np.abs(np.clip(0, less, more))
        moving = (agreed > margins[rows, None] + RIGID * (more - less)).any(axis=1)
        for row, velocity, moves in zip(rows, velocities, moving, strict=True):
            tracks[row].velocity, tracks[row].moving = velocity, moves
    for track, history, own in zip(tracks, histories, bounds, strict=True):
        history.append((look.time, own))
        track.sightings += 1


def _share_motion(tracks: list[_Track], bounds: np.ndarray, margins: np.ndarray) -> None:
    """A new piece within the bounds of a moving thing has split from it, and moves with it."""
    new = [row for row, track in enumerate(tracks) if track.sightings == 1]
    for mover, (low, high), margin in zip(tracks, bounds, margins, strict=True):
        if mover.moving and new:
            apart = np.maximum(bounds[new, 0] - high, low - bounds[new, 1]).max(axis=1)
            for row in np.compress(apart < 2 * margin, new):
                tracks[row].velocity, tracks[row].moving = mover.velocity, True


class Tracker:
    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._ids = IdCounter(lambda: np.array(list(self._tracks)))
        self._last_time = -math.inf

    def clear(self) -> None:
        """Forget the objects, but not which ids they used."""
        self._tracks = {}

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
        look: Look,
        occlusion_time: float,
    ) -> Tracks:
        """Turn each node's part number into an id. Of all `samples`, `own` are this sensor's."""
        count, groups = int(parts.max(initial=0)), parts.take(samples.owners)
        bounds = group_bounds(samples.points, groups, count)
        own_bounds = group_bounds(own.points, parts.take(own.owners), count)
        self._retire(graph.labels, min(look.time - occlusion_time, self._last_time))
        self._last_time, known = look.time, sorted(self._tracks.values(), key=lambda t: t.id)
        matched = (
            _match(known, bounds, _shares(known, parts, graph.labels), look.time) if known else {}
        )

        new_ids = iter(self._ids.take(count - len(matched)).tolist())
        tracks = [
            matched.get(row) or _Track(next(new_ids), bounds[row], look.time, 0.0)
            for row in range(count)
        ]
        headings = np.array([track.heading for track in tracks]).reshape(-1, 3)
        boxes, objects = fit_boxes(samples.points, groups, count, up, headings), []
        rows = np.flatnonzero(np.isfinite(own_bounds[:, 0, 0]))
        margins = (np.bincount(parts, graph.resolutions) / np.maximum(np.bincount(parts), 1))[1:]
        margins *= MARGIN * (1 if look.still else MOVING_SENSOR)
        _measure_motion([tracks[row] for row in rows], own_bounds[rows], margins[rows], look)
        _share_motion(tracks, bounds, margins)
        diameters = length(bounds[:, 1] - bounds[:, 0]).tolist()
        for track, box, corners, diameter in zip(tracks, boxes, bounds, diameters, strict=True):
            track.bounds, track.last_seen = corners, look.time
            track.diameter = max(diameter, 0.98 * track.diameter)
            track.heading, self._tracks[track.id] = box.pose[:3, 0], track
            objects.append(
                TrackedObject(track.id, box.pose, box.size, track.velocity * track.moving)
            )
        return Tracks(
            sorted(objects, key=lambda found: found.id),
            np.array([0, *(track.id for track in tracks)], np.uint32)[parts],
            np.array([track.id for track in self._tracks.values() if track.moving], int),
        )

    def _retire(self, labels: np.ndarray, cutoff: float) -> None:
        """Drop the tracks last seen before the cutoff, unless the graph still holds them."""
        held = set(np.unique(labels).tolist())
        for track in list(self._tracks.values()):
            track.lost = track.last_seen < cutoff
            if track.lost and track.id not in held:
                del self._tracks[track.id]


def _shares(tracks: list[_Track], parts: np.ndarray, former_ids: np.ndarray) -> np.ndarray:
    """For each part and track, the nodes that they have in common over those that either has."""
    ids = np.array([track.id for track in tracks])
    rows = np.flatnonzero(parts)
    columns = np.searchsorted(ids, former_ids[rows])
    columns[np.append(ids, 0)[columns] != former_ids[rows]] = len(ids)
    shape = parts.max(initial=0), len(ids) + 1
    cells = (parts[rows] - 1) * shape[1] + columns
    common = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    either = common.sum(axis=1, keepdims=True) + common.sum(axis=0) - common
    return (common / np.maximum(either, 1))[:, :-1]


def _match(
    tracks: list[_Track], bounds: np.ndarray, shares: np.ndarray, now: float
) -> dict[int, _Track]:
    """Pair parts with tracks, by the nodes that they share and by where each should now be."""
    centres, diameters = bounds.mean(axis=1), length(bounds[:, 1] - bounds[:, 0])
    absent = np.array([now - track.last_seen for track in tracks])
    last = np.array([track.bounds for track in tracks]).mean(axis=1)
    travel = np.array([track.velocity for track in tracks]) * absent[:, None]
    known = np.array([track.diameter for track in tracks])
    # Out of sight it may have carried on or stopped.
    misses = np.min([cdist(centres, last + k * travel) for k in (0, 0.5, 1)], axis=0)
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
