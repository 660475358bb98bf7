"""Objects that keep their ids from frame to frame."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from gng_perception.boxes import fit_boxes, group_bounds
from gng_perception.geometry import length
from gng_perception.ids import IdCounter
from gng_perception.view import GraphView, Samples

# Seconds that the velocity takes to follow a change. Shorter is noisier.
VELOCITY_LAG = 0.15
# An object is moving after so many frames in which all its sides moved at over this many metres a
# second. Errors in the sensor's pose, and parts that merge or split, do not keep that up.
MOVING_FRAMES, LEAST_SPEED = 6, 0.2
# While the sensor stands still, the velocity alone tells, down to this speed.
LEAST_SPEED_WHEN_STILL = 0.04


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
    # Each sensor sees its own side of it, so only one sensor's bounds can be compared over time.
    by_sensor: dict[int, tuple[float, np.ndarray]] = field(default_factory=dict)
    moving_frames: int = 0  # in a row
    sightings: int = 0
    lost: bool = False  # gone for so long that only its remembered nodes can bring it back

    def follow(self, bounds: np.ndarray, own_bounds: np.ndarray, look: Look) -> None:
        if math.isfinite(own_bounds[0, 0]):
            then, before = self.by_sensor.get(look.sensor, (look.time, own_bounds))
            if look.timed and look.time > then:
                self._measure_velocity(own_bounds - before, look.time - then, look.still)
            self.by_sensor[look.sensor] = look.time, own_bounds
            self.sightings += 1
        self.diameter = max(math.dist(*bounds), 0.98 * self.diameter)
        self.bounds, self.last_seen = bounds, look.time

    def _measure_velocity(self, shifts: np.ndarray, elapsed: float, sensor_still: bool) -> None:
        # An occluder moves one side of what is seen. Only a motion of both sides is the object's.
        slower, faster = np.minimum(*shifts) / elapsed, np.maximum(*shifts) / elapsed
        gain = max(1 - math.exp(-elapsed / VELOCITY_LAG), 1 / self.sightings)
        agreed = np.minimum(np.maximum(slower, 0), faster)
        nearest = np.minimum(np.maximum(slower, self.velocity), faster)
        self.velocity = self.velocity + gain * (nearest - self.velocity)
        axis = np.abs(agreed).argmax()
        rigid = abs(agreed[axis]) > max(faster[axis] - slower[axis], LEAST_SPEED)
        creeps = sensor_still and math.hypot(*self.velocity) > LEAST_SPEED_WHEN_STILL
        moved = creeps or (rigid and agreed @ self.velocity > 0)
        self.moving_frames = self.moving_frames + 1 if moved else 0


class Tracker:
    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._ids = IdCounter(lambda: np.array(list(self._tracks)))
        self._last_time = -math.inf

    def clear(self) -> None:
        """Forget the objects, but not which ids they used."""
        self._tracks = {}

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
        for row, (track, box) in enumerate(zip(tracks, boxes, strict=True)):
            track.follow(bounds[row], own_bounds[row], look)
            track.heading, self._tracks[track.id] = box.pose[:3, 0], track
            objects.append(TrackedObject(track.id, box.pose, box.size, track.velocity))
        return Tracks(
            sorted(objects, key=lambda found: found.id),
            np.array([0, *(track.id for track in tracks)], np.uint32)[parts],
            np.array([track.id for track in tracks if track.moving_frames >= MOVING_FRAMES], int),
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
    misses = np.min([length(centres[:, None] - last - k * travel) for k in (0, 0.5, 1)], axis=0)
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
