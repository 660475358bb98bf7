"""The scene's sensors, and what each of them saw last."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from gng_perception.mapping.corrections import MISALIGNED, Corrections
from gng_perception.mapping.nodes import rows_of
from gng_perception.mapping.view import MAX_SENSORS, Samples
from gng_perception.objects.record import FrameInfo
from gng_perception.scene.clock import LONGEST_GAP
from gng_perception.sensing.motion import MotionCheck
from gng_perception.sensing.scan import Scan
from gng_perception.sensing.sensor import SensorModel

# What a sensor saw is in view for this many of its periods, and for at least this many seconds.
FRESH_PERIODS, FRESH_TIME = 3, 1.0
# The most seconds between a sensor's key frames: every fourth frame at 30 Hz, each one at 10 Hz.
KEY_PERIOD = 0.15


@dataclass(frozen=True, eq=False)
class LastView:
    node_ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint32))
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # off the planes
    owner_ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint32))
    object_ids: frozenset[int] = frozenset()


@dataclass(eq=False)
class Sensor:
    number: int
    model: SensorModel = field(default_factory=SensorModel)
    motion: MotionCheck = field(default_factory=MotionCheck)
    view: LastView = field(default_factory=LastView)
    corrections: Corrections = field(default_factory=Corrections)
    scan: Scan | None = None  # the last one, corrected
    rays_known: bool = True
    links: frozenset[str] = frozenset()  # of the robot, that have been filtered from its clouds
    time: float = -math.inf
    key_time: float = -math.inf
    since_key: int = 0  # frames
    period: float = 0.0
    stamp: float | None = None
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))

    def take(self, scan: Scan, stamp: float | None, time: float, key: bool) -> FrameInfo:
        """Record a new scan, which is a key frame if one is due or asked for."""
        timed = stamp is None or (self.stamp is not None and 0 < stamp - self.stamp <= LONGEST_GAP)
        pose = np.column_stack([scan.pose[:, :3], np.append(scan.origin, 1)])
        self.period = min(time - self.time, LONGEST_GAP) if math.isfinite(self.time) else 0.0
        key |= time + self.period - self.key_time > KEY_PERIOD
        shown = time if stamp is None or not math.isfinite(stamp) else stamp
        info = FrameInfo(self.number, time, shown, timed, key, self.since_key + 1)
        self.key_time, self.since_key = (time, 0) if key else (self.key_time, info.since_key)
        self.time, self.stamp, self.pose = time, stamp, pose
        self.view, self.rays_known = LastView(), scan.rays_known
        self.motion.update(scan)
        return info

    def is_fresh(self, now: float) -> bool:
        return now - self.time < max(FRESH_PERIODS * self.period, FRESH_TIME)


class Sensors(dict[str, Sensor]):
    _leader: str | None = None

    def named(self, name: str) -> Sensor:
        """The sensor of this name, or a new one that `register` has yet to add."""
        used = {sensor.number for sensor in self.values()}
        return self.get(name) or Sensor(min(set(range(1, MAX_SENSORS + 2)) - used))

    def register(self, name: str, sensor: Sensor) -> None:
        self[name] = sensor
        if len(self) > MAX_SENSORS:
            del self[min(self, key=lambda each: self[each].time)]

    def fresh(self, now: float) -> dict[str, Sensor]:
        return {name: sensor for name, sensor in self.items() if sensor.is_fresh(now)}

    def leader(self, now: float) -> str | None:
        """The sensor that the map follows: the first, unless it sees a tilted floor."""
        tilts = {name: each.corrections.floor_tilt for name, each in self.fresh(now).items()}
        if self._leader not in tilts:
            self._leader = next(iter(tilts), None)
        if self._leader is not None and 1.5 * MISALIGNED < tilts[self._leader] < np.inf:
            self._leader = next((n for n in tilts if tilts[n] < MISALIGNED / 2), self._leader)
        return self._leader

    def views(self, now: float) -> list[LastView]:
        return [sensor.view for sensor in self.fresh(now).values()]


def with_others(own: Samples, views: list[LastView], node_ids: np.ndarray) -> Samples:
    """A scan's samples, and those of the other views whose nodes are still there."""
    points, owners = [own.points], [own.owners]
    for view in views:
        if len(view.points):
            rows = rows_of(node_ids, view.owner_ids)
            points.append(view.points[rows >= 0])
            owners.append(rows[rows >= 0])
    return Samples(np.concatenate(points), np.concatenate(owners)) if len(points) > 1 else own
