"""One sensor's pose corrections over time, and how the map gives way to those that last."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import length, transform
from gng_perception.geometry.warp import Warp, motion_of
from gng_perception.mapping.alignment import align
from gng_perception.mapping.nodes import Nodes
from gng_perception.sensing.scan import Scan

# A correction lasts if this many scans in a row needed it.
LASTING_SCANS = 3
# A twist's three parts: the motion over the floor, the height, and the tilt.
PARTS = np.array([[1, 1, 0, 0, 0, 1], [0, 0, 1, 0, 0, 0], [0, 0, 0, 1, 1, 0]])
# Metres for each part, and radians. One that lasts and is larger is a jump: the map moves with it.
JUMP_SHIFT, JUMP_TURN = np.array([0.15, 0.06, 0.06]), 0.035
# Seconds for which each part's jump must last. A tilt mostly passes, and misleads no robot.
PATIENCE = np.array([0, 0, 3.0])
# The share of each part that is left out while it lasts, so that learning draws the map to the given
# poses. More bends a floor whose poses wander, and less lets the map drift from them.
LEAKS = np.array([0.7, 0.1, 0.1])
# Metres. A jump moves the map as far as the sensor sees, and at least this far around it.
LEAST_RADIUS = 3.0
# Between key frames, a scan is aligned only if this share of so many nodes of planes is off it.
PROBES, OFF = 100, 0.15
# The share of `mean` that each scan replaces.
SMOOTHING = 0.05


class Corrections:
    """Its twists are along the sensor's own axes, where an error of calibration stays the same."""

    def __init__(self) -> None:
        self.latest = np.eye(4)  # from the last scan's given pose to its corrected one
        self.mean = np.zeros(6)  # of the twists
        self._twists = np.zeros((LASTING_SCANS, 6))  # the last first
        self._overlap = 0.0  # the share of the last scan's samples that were on the map's planes
        self._calm = np.zeros(len(PARTS))  # when each part was last no jump

    def update(self, scan: Scan, nodes: Nodes, time: float, key: bool, leads: bool) -> Warp | None:
        """Align a scan. The map follows a sensor that `leads`: return how it must move, if so."""
        axes = scan.pose[:3, :3]
        twist = _turned(self._twists[0], axes)
        if key or _is_off(scan, nodes, twist):
            twist, self._overlap = align(scan, nodes, twist, self._overlap)
        self._twists = np.vstack([_turned(twist, axes.T), self._twists[:-1]])

        common = np.clip(0, self._twists.min(axis=0), self._twists.max(axis=0))
        parts = PARTS * _turned(common, axes) * leads
        large = (length(parts[:, :3]) > JUMP_SHIFT) | (length(parts[:, 3:]) > JUMP_TURN)
        self._calm[~large] = time
        jump = (large & (time - self._calm >= PATIENCE)) @ parts
        self._twists -= _turned(jump, axes.T)

        twist = twist - jump - (LEAKS * ~large) @ parts
        self.latest = motion_of(twist, scan.origin)
        self.mean += SMOOTHING * (_turned(twist, axes.T) - self.mean)
        if not jump.any():
            return None
        return Warp(-jump, scan.origin, max(np.percentile(scan.ranges, 98), LEAST_RADIUS))


def _is_off(scan: Scan, nodes: Nodes, twist: np.ndarray) -> bool:
    rows = np.flatnonzero((nodes.planes > 0) & (nodes.last_seen == nodes.last_seen.max(initial=0)))
    points = nodes.positions[rows[:: 1 + len(rows) // PROBES]]
    rays = scan.ray_test(transform(motion_of(-twist, scan.origin), points))
    return bool(np.count_nonzero(rays.through | rays.hidden) > OFF * len(points))


def _turned(twist: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    return (twist.reshape(2, 3) @ rotation.T).ravel()
