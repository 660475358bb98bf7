"""Objects that keep their ids from frame to frame."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from gng_perception.boxes import fit_boxes, group_bounds
from gng_perception.geometry import length
from gng_perception.parameters import Parameters, parameter
from gng_perception.scene.frame import Frame
from gng_perception.scene.nodes import Nodes

# How long the velocity takes to follow a change. Shorter is noisier.
VELOCITY_LAG = 0.15
# An object is under way after so many frames in which all its sides moved at over this many metres
# a second. Errors in the sensor's pose, and parts that merge or split, do not keep that up.
UNDER_WAY, LEAST_SPEED = 6, 0.2
# While the sensor stands still, the velocity alone tells, down to this speed.
CREEPING = 0.04


@dataclass(frozen=True)
class TrackingParameters(Parameters):
    occlusion_time: float = parameter(
        2.0, 'How long an object that has gone from sight may return under its id.', unit='s', low=0
    )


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


@dataclass(eq=False)
class _Track:
    id: int
    bounds: np.ndarray  # (2, 3) low and high corner, along the graph's axes
    last_seen: float
    diameter: float
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    strides: int = 0  # frames in a row in which it surely moved
    sightings: int = 1
    lost: bool = False  # gone for so long that only its remembered nodes can bring it back

    def follow(self, bounds: np.ndarray, now: float, sensor_still: bool) -> None:
        elapsed = now - self.last_seen
        # An occluder moves one side of what is seen. Only a motion of both sides is the object's.
        slower, faster = np.sort(bounds - self.bounds, axis=0) / elapsed
        gain = max(1 - math.exp(-elapsed / VELOCITY_LAG), 1 / self.sightings)
        self.velocity = self.velocity + gain * (self.velocity.clip(slower, faster) - self.velocity)
        agreed = np.clip(0, slower, faster)
        axis = np.abs(agreed).argmax()
        rigid = abs(agreed[axis]) > max(faster[axis] - slower[axis], LEAST_SPEED)
        creeps = sensor_still and math.hypot(*self.velocity) > CREEPING
        self.strides = self.strides + 1 if creeps or (rigid and agreed @ self.velocity > 0) else 0
        self.diameter = max(math.dist(*bounds), 0.98 * self.diameter)
        self.bounds, self.last_seen = bounds, now
        self.sightings += 1


class Tracker:
    def __init__(self) -> None:
        self.objects: list[TrackedObject] = []
        self._tracks: dict[int, _Track] = {}
        self._ids = itertools.count(1)
        self._pose = np.eye(4)

    def clear(self) -> None:
        """Forget the objects, but not which ids they used."""
        self.objects, self._tracks = [], {}

    def update(
        self,
        nodes: Nodes,
        parts: np.ndarray,
        frame: Frame,
        owners: np.ndarray,
        up: np.ndarray,
        now: float,
        parameters: TrackingParameters,
    ) -> None:
        """Turn each node's part number into an id in `nodes.labels`. `owners` own the samples."""
        count = int(parts.max(initial=0))
        sample_parts = np.append(parts, 0).take(owners)
        boxes = fit_boxes(frame.points, sample_parts, count, up)
        bounds = group_bounds(frame.points, sample_parts, count)
        sensor_still = np.abs(frame.pose - self._pose).max() < 1e-6
        self._pose = frame.pose
        self._retire(nodes.labels, now - parameters.occlusion_time)
        tracks = list(self._tracks.values())
        matched = (
            _match(tracks, bounds, _shares(tracks, parts, nodes.labels), now) if tracks else {}
        )

        self.objects = []
        for row in range(count):
            if track := matched.get(row):
                track.follow(bounds[row], now, sensor_still)
            else:
                track = _Track(next(self._ids), bounds[row], now, math.dist(*bounds[row]))
                self._tracks[track.id] = track
            self.objects.append(
                TrackedObject(track.id, boxes[row].pose, boxes[row].size, track.velocity)
            )
        labels = np.array([0, *(found.id for found in self.objects)], np.uint32)[parts]
        nodes.labels = np.where(nodes.seen, labels, nodes.labels)
        moving = [track.id for track in matched.values() if track.strides >= UNDER_WAY]
        if moving:  # what is remembered of these is no longer where it was
            nodes.last_seen[~nodes.seen & np.isin(nodes.labels, moving)] = -math.inf
        self.objects.sort(key=lambda found: found.id)

    def _retire(self, labels: np.ndarray, cutoff: float) -> None:
        """Drop the tracks last seen before the cutoff, unless the graph still holds them."""
        shown = {found.id for found in self.objects}
        for track in list(self._tracks.values()):
            track.lost = track.last_seen < cutoff and track.id not in shown
            if track.lost and track.id not in labels:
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
    # A scrap of a thing may come out from behind an occluder, but not a far larger thing.
    nearness *= (diameters[:, None] < 2.5 * known) & [not track.lost for track in tracks]

    # An id that has stood for long outweighs one that a passing split has just made.
    standing = np.array([1 - 0.6 / math.sqrt(track.sightings) for track in tracks])
    scores = (2 * shares + nearness) * standing
    pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    return {row: tracks[column] for row, column in pairs if scores[row, column] > 0.02}
