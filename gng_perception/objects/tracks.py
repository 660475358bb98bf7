"""What is known of one object over time, and how it moves."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from gng_perception.geometry import length

# Seconds that the velocity takes to follow a change. Shorter is noisier.
VELOCITY_LAG = 0.15
# An object moves if, over this many seconds, both its sides have shifted by more than this many
# times the resolution, plus this share of its change in size. Otherwise its velocity is zero.
BASELINE, MARGIN, RIGID = 0.4, 1.5, 0.5
# The margin is this many times wider while the sensor moves: poses err, and other sides show.
MOVING_SENSOR = 2.0
# Without its largest step, this share of the shift must remain. One jump is an id that has passed
# to another piece.
LASTING = 0.25


@dataclass(frozen=True)
class FrameInfo:
    """When, and by which sensor, the objects were seen."""

    sensor: int
    time: float
    timed: bool  # the stamps say how long ago the sensor's last cloud was
    still: bool  # the sensor has not moved since
    key: bool  # the slower work is due
    since_key: int = 1  # frames since the previous key frame
    new_view: bool = False  # much of the scan is new, so there is no earlier cut to keep to


@dataclass(eq=False)
class Track:
    id: int  # 0 until it is confirmed
    bounds: np.ndarray  # (2, 3) low and high corner, along the graph's axes
    first_seen: float
    last_seen: float = -math.inf
    diameter: float = 0.0
    heading: np.ndarray = field(default_factory=lambda: np.full(3, np.nan))
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    moving: bool = False  # otherwise the velocity is noise
    # Each sensor sees its own side of it, so only one sensor's bounds can be compared over time.
    history: dict[int, list[tuple[float, np.ndarray]]] = field(default_factory=dict)
    sightings: int = 0
    absent_until: float = -math.inf  # the time of the last frame before it came into view
    confirmed: bool = False  # it has lasted since, so it is an object
    lost: bool = False  # gone for so long that only its remembered nodes can bring it back


def measure_motion(
    tracks: list[Track], bounds: np.ndarray, resolutions: np.ndarray, info: FrameInfo
) -> None:
    """`bounds` are of what this sensor sees of each track, and infinite if that is nothing."""
    margins = resolutions * MARGIN * (1 if info.still else MOVING_SENSOR)
    rows = np.flatnonzero(np.isfinite(bounds[:, 0, 0]))
    _measure([tracks[row] for row in rows], bounds[rows], margins[rows], info)


def _measure(tracks: list[Track], bounds: np.ndarray, margins: np.ndarray, info: FrameInfo) -> None:
    """Update the tracks from the bounds that one sensor sees. Shifts within `margins` are noise."""
    histories = [track.history.setdefault(info.sensor, []) for track in tracks]
    for history in histories:
        while history and (
            not info.timed or (len(history) > 1 and history[1][0] < info.time - BASELINE)
        ):
            del history[0]
    rows = [row for row, history in enumerate(histories) if history]
    if rows:
        times, before = map(np.array, zip(*(histories[row][-1] for row in rows), strict=True))
        earliest = np.array([histories[row][0][1] for row in rows])
        velocities = np.array([tracks[row].velocity for row in rows])
        elapsed = (info.time - times)[:, None]
        jumps = _jumps(before, bounds[rows], elapsed * velocities, margins[rows])
        # An occluder moves one side of what is seen. Only a motion of both sides is the object's.
        slower, faster = np.sort(bounds[rows] - before, axis=1).transpose(1, 0, 2) / elapsed
        firsts = np.array([[1 / tracks[row].sightings] for row in rows])
        gains = np.maximum(1 - np.exp(-elapsed / VELOCITY_LAG), firsts)
        velocities += gains * (velocities.clip(slower, faster) - velocities)
        less, more = np.sort(bounds[rows] - earliest, axis=1).transpose(1, 0, 2)
        agreed = np.abs(np.clip(0, less, more))
        moving = agreed.max(axis=1) > margins[rows] + RIGID * (more - less).max(axis=1)
        for row, velocity, moves, jumped in zip(rows, velocities, moving, jumps, strict=True):
            track, history = tracks[row], histories[row]
            if jumped:
                history.clear()
            else:
                track.velocity = velocity
                track.moving = moves and _lasts([*(b for _, b in history), bounds[row]])
    for track, history, own in zip(tracks, histories, bounds, strict=True):
        history.append((info.time, own))
        track.sightings += 1


def _jumps(
    before: np.ndarray, now: np.ndarray, travel: np.ndarray, margins: np.ndarray
) -> np.ndarray:
    """Which ids have passed to another segment.

    A corner is then over the object's size from where it would be, had it gone on or stopped.
    """
    sizes = np.minimum(*(length(each[:, 1] - each[:, 0]) for each in (before, now)))
    misses = (length(now - before - way).max(axis=1) for way in (0, travel[:, None]))
    return np.minimum(*misses) > sizes + margins


def _lasts(bounds: list[np.ndarray]) -> bool:
    """Whether these successive bounds shift in more than one step, if they have more."""
    steps = np.diff(np.mean(bounds, axis=1), axis=0)
    along = steps @ steps.sum(axis=0)
    return len(steps) == 1 or along.max() < (1 - LASTING) * along.sum()
