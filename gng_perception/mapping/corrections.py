"""One sensor's pose corrections over time, and how the map gives way to those that last."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import length
from gng_perception.geometry.warp import Warp, motion_of
from gng_perception.mapping.alignment import align
from gng_perception.mapping.nodes import Nodes
from gng_perception.sensing.scan import Scan

# A correction lasts if this many scans in a row needed it.
LASTING_SCANS = 3
# Metres, and radians. A lasting correction that is larger is a jump, and the map moves at once.
JUMP_SHIFT, JUMP_TURN = 0.1, 0.035
# The share of a smaller one that is left out, so that learning draws the map to the given poses.
# More bends a floor whose poses wander, and less lets the map drift from them.
LEAK = 0.1
LEAK2 = 0.7
LEVELLING = np.array([0, 0, 1, 1, 1, 0], bool)
# Metres. A jump moves the map as far as the sensor sees, and at least this far around it.
LEAST_RADIUS = 3.0
# The share of `mean` that each scan replaces.
SMOOTHING = 0.05


class Corrections:
    """Its twists are along the sensor's own axes, where an error of calibration stays the same."""

    def __init__(self) -> None:
        self.latest = np.eye(4)  # from the last scan's given pose to its corrected one
        self.mean = np.zeros(6)  # of the twists
        self._twists = np.zeros((LASTING_SCANS, 6))  # the last first
        self._overlap = 0.0  # the share of the last scan's samples that were on the map's planes

    def update(self, scan: Scan, nodes: Nodes, leads: bool) -> Warp | None:
        """Align a scan. The map follows a sensor that `leads`: return how it must move, if so."""
        axes, warp = scan.pose[:3, :3], None
        twist, self._overlap = align(scan, nodes, _turned(self._twists[0], axes), self._overlap)
        self._twists = np.vstack([_turned(twist, axes.T), self._twists[:-1]])
        lasting = _turned(np.clip(0, self._twists.min(axis=0), self._twists.max(axis=0)), axes) * leads
        jump = sum(part * _is_jump(part) for part in (lasting * LEVELLING, lasting * ~LEVELLING))
        if jump.any():
            self._twists -= _turned(jump, axes.T)
            warp = Warp(-jump, scan.origin, max(np.percentile(scan.ranges, 98), LEAST_RADIUS))
        applied = twist - jump - np.where(LEVELLING, LEAK, LEAK2) * (lasting - jump)
        self.latest = motion_of(applied, scan.origin)
        self.mean += SMOOTHING * (_turned(applied, axes.T) - self.mean)
        return warp


def _is_jump(twist: np.ndarray) -> bool:
    return bool(length(twist[:3]) > JUMP_SHIFT or length(twist[3:]) > JUMP_TURN)


def _turned(twist: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    return (twist.reshape(2, 3) @ rotation.T).ravel()
