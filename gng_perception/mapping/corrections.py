"""One sensor's pose corrections over time, and how the map gives way to those that last."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import length, transform
from gng_perception.mapping.alignment import motion_of

# A correction lasts if all scans of this many seconds, and at least so many scans, needed it.
LASTING_TIME, LASTING_SCANS = 0.5, 3
# Metres, and radians: a lasting correction that is larger is a jump.
JUMP_SHIFT, JUMP_TURN = 0.1, 0.035
# The share of a smaller one that is left out, so that learning draws the map to the given poses.
LEAK = 0.1
# The map moves as a whole within the sensor's view, and not at all beyond this many times as far.
TAPER = 1.6


class Corrections:
    """Twists along the sensor's own axes, where an error of calibration stays the same."""

    def __init__(self) -> None:
        self._twists: deque[tuple[float, np.ndarray]] = deque()

    def add(self, time: float, twist: np.ndarray, pose: np.ndarray) -> None:
        self._twists.append((time, (twist.reshape(2, 3) @ pose[:3, :3]).ravel()))
        while len(self._twists) > LASTING_SCANS and self._twists[1][0] <= time - LASTING_TIME:
            self._twists.popleft()

    def latest(self, pose: np.ndarray) -> np.ndarray:
        """Along the map's axes, for the sensor at this pose."""
        return along_map(self._twists[-1][1], pose) if self._twists else np.zeros(6)

    def lasting(self) -> np.ndarray:
        """The part that all recent corrections have in common."""
        twists = np.reshape([twist for _, twist in self._twists], (-1, 6))
        if len(twists) < LASTING_SCANS:
            return np.zeros(6)
        return np.clip(0, twists.min(axis=0), twists.max(axis=0))

    def subtract(self, twist: np.ndarray) -> None:
        self._twists = deque((time, each - twist) for time, each in self._twists)


def is_jump(twist: np.ndarray) -> bool:
    return bool(length(twist[:3]) > JUMP_SHIFT or length(twist[3:]) > JUMP_TURN)


def along_map(twist: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return (twist.reshape(2, 3) @ pose[:3, :3].T).ravel()


@dataclass(frozen=True, eq=False)
class Warp:
    """A rigid motion of the map around a sensor. It fades with distance, so it leaves no seam."""

    twist: np.ndarray
    centre: np.ndarray
    rigid_radius: float

    @property
    def radius(self) -> float:
        return TAPER * self.rigid_radius

    def points(self, points: np.ndarray) -> np.ndarray:
        moved = transform(motion_of(self.twist, self.centre), points)
        return points + self._shares(points) * (moved - points)

    def directions(self, points: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Of vectors at these points."""
        turned = vectors @ motion_of(self.twist, self.centre)[:3, :3].T
        return vectors + self._shares(points) * (turned - vectors)

    def _shares(self, points: np.ndarray) -> np.ndarray:
        distances = length(points - self.centre)
        return np.interp(distances, (self.rigid_radius, self.radius), (1, 0))[..., None]
