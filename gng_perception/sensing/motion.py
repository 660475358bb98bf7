"""Noticing that a sensor moves, when its clouds come without a pose."""

from __future__ import annotations

import numpy as np

from gng_perception.sensing.scan import Scan

# Every PERIOD scans, about PROBES samples of the earlier scan are sought in the later one.
PERIOD, PROBES = 5, 300
# The sensor is moving if CHANGED_SHARE of those samples are gone, CHECKS times in a row. What moves
# in front of a still sensor seldom takes as much of the view.
CHANGED_SHARE, CHECKS = 0.2, 2


class MotionCheck:
    def __init__(self) -> None:
        self._probes = np.empty((0, 3))
        self._scans = self._changes = 0

    @property
    def moving(self) -> bool:
        return self._changes >= CHECKS

    def update(self, scan: Scan) -> None:
        if scan.has_pose or not (scan.in_sensor_frame and len(scan.points)):
            self._probes, self._changes = np.empty((0, 3)), 0
        elif self._scans % PERIOD == 0:
            changed = len(self._probes) and _changed_share(scan, self._probes) > CHANGED_SHARE
            self._changes = (
                min(self._changes + 1, 2 * CHECKS) if changed else max(self._changes - 1, 0)
            )
            self._probes = scan.points[:: 1 + len(scan.points) // PROBES].copy()
        self._scans += 1


def _changed_share(scan: Scan, probes: np.ndarray) -> float:
    rays = scan.ray_test(probes)
    return float(np.mean(rays.absent | rays.hidden))
