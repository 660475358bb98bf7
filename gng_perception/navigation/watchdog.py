"""Tracks when each sensor last sent a cloud, and how it views the ground."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from gng_perception.navigation.sight import Sight, lowest_ray

# A sensor's lowest ray is the median of RAYS measurements, so that a jolt does not change it. It is
# measured in each of the first scans, and then in one of every RAY_PERIOD.
RAYS, RAY_PERIOD = 5, 10


@dataclass(eq=False)
class _SensorState:
    time: int = 0
    stamp: int = 0
    scans: int = 0
    rays: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=RAYS))  # sensor frame
    all_round: bool = True
    sight: Sight | None = None


class SensorWatch:
    """When each sensor's last cloud came, in nanoseconds, and where it looks."""

    def __init__(self, expected: Iterable[str] = ()) -> None:
        """An `expected` sensor counts as silent from the start; others only after a first cloud."""
        self._expected = set(expected)
        self._sensors: dict[tuple[str, str], _SensorState] = {}

    def hear(self, name: str, frame_id: str, stamp: int, time: int) -> None:
        """Record a cloud's arrival. A repeated stamp does not count: that driver has stalled."""
        heard = self._sensors.setdefault((name, frame_id), _SensorState())
        if not stamp or stamp != heard.stamp:
            heard.time, heard.stamp = time, stamp
        for other in self._sensors.values():
            other.time = other.time if other.time <= time + 10**9 else 0  # the clock was reset

    def wants_returns(self, name: str, frame_id: str) -> bool:
        heard = self._sensors[name, frame_id]
        return heard.scans < RAYS or heard.scans % RAY_PERIOD == 0

    def look(
        self,
        name: str,
        frame_id: str,
        pose: np.ndarray,
        returns: np.ndarray | None,
        shape: tuple[int, int],
    ) -> None:
        """Update the sensor's sight. `pose` is at the rays' origin, and `returns` are in it."""
        heard = self._sensors[name, frame_id]
        heard.scans += 1
        if returns is not None and len(returns):
            ray, heard.all_round = lowest_ray(returns, pose[2, :3], shape)
            heard.rays.append(ray)
        if heard.rays:
            rays = sorted((pose[:3, :3] @ ray for ray in heard.rays), key=lambda ray: ray[2])
            heard.sight = Sight(pose[:3, 3], rays[len(rays) // 2], heard.all_round)

    @property
    def sights(self) -> list[Sight]:
        return [heard.sight for heard in self._sensors.values() if heard.sight]

    @property
    def longest_silent(self) -> tuple[str, int]:
        """The sensor that has been silent longest, and its last cloud's time: 0 for never."""
        for name in sorted(self._expected - {name for name, _ in self._sensors}):
            return name, 0
        times = [
            (heard.time, name or frame_id) for (name, frame_id), heard in self._sensors.items()
        ]
        return min(times, default=(0, ''))[::-1]
