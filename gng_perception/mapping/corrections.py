"""One sensor's pose corrections over time, and how lasting corrections move the map."""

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
# A part's size is how far it moves a point at this many metres from the sensor.
LEVER = 4.0
# A lasting part is a jump, which moves the map, if it is over STEADY times its variation: poses
# that only wander vary more. That threshold is clipped to the two rows of JUMPS, in metres.
STEADY, JUMPS = 4, np.array([[0.15, 0.04, 0.04], [0.5, 0.12, 0.22]])
# LEAK of a lasting part that is no jump is left uncorrected, so that learning draws the map to the
# given poses; but at most MOST_LEAKS times the noise. More bends a floor; less lets the map drift.
LEAK, MOST_LEAKS = 0.5, np.array([1000, 1.5, 1.5])
# Metres. A jump moves the map as far as the sensor sees, and at least this far around it.
LEAST_RADIUS = 3.0
# Between key frames, a scan is aligned only if it disagrees with over OFF of about PROBES nodes. A
# correction is refused if it raises that share by WORSE.
PROBES, OFF, WORSE = 300, 0.15, 0.05
# The share of `mean` and `floor_tilt` that each scan replaces.
SMOOTHING = 0.07
# Metres, and radians: the least mean correction that is worth recalibrating for.
MISPLACED, MISALIGNED = 0.03, 0.006


class Corrections:
    """Keeps twists in the sensor's own axes, where a calibration error stays constant."""

    def __init__(self) -> None:
        self.latest = np.eye(4)  # from the last scan's given pose to its corrected one
        self.mean = np.zeros(6)  # of the twists
        self.floor_tilt = np.inf  # radians by which the given poses tilt the floor
        self._twists = np.zeros((LASTING_SCANS, 6))  # the last first
        self._overlap = 0.0  # the share of the last scan's samples that were on the map's planes

    def update(self, scan: Scan, nodes: Nodes, key: bool, leads: bool) -> Warp | None:
        """Align a scan. If the sensor `leads` and its pose has jumped, return the map's warp."""
        axes = scan.pose[:3, :3]
        twist = _rotated(self._twists[0], axes)
        if key or _mismatch_share(scan, nodes, twist) > OFF:
            twist, self._overlap = align(scan, nodes, twist, self._overlap)
            # In clutter, some twist may suit the planes and nothing else.
            if twist.any():
                twist *= (
                    _mismatch_share(scan, nodes, twist)
                    < _mismatch_share(scan, nodes, 0 * twist) + WORSE
                )
            self._measure_tilt(nodes, twist)
        self._twists = np.vstack([_rotated(twist, axes.T), self._twists[:-1]])

        common = np.clip(0, self._twists.min(axis=0), self._twists.max(axis=0))
        parts = PARTS * _rotated(common, axes) * leads
        sizes, spreads = _sizes(parts), _sizes(PARTS * _rotated(np.ptp(self._twists, axis=0), axes))
        jumps = sizes > np.clip(STEADY * spreads, *JUMPS)
        jumps |= jumps[2]  # a tilt about any point but the sensor also shifts the sensor
        jump = jumps @ parts
        self._twists -= _rotated(jump, axes.T)

        leaks = np.minimum(LEAK, MOST_LEAKS * scan.noise.at(np.array([LEVER])) / (sizes + 1e-9))
        twist = twist - np.where(jumps, 1, leaks) @ parts
        self.latest = motion_of(twist, scan.origin)
        self.mean += SMOOTHING * (_rotated(twist, axes.T) - self.mean)
        if not jump.any():
            return None
        return Warp(-jump, scan.origin, max(np.percentile(scan.ranges, 98), LEAST_RADIUS))

    def describe(self) -> str:
        """The mean correction in words, or nothing if it is small."""
        shift, turn = self.mean.reshape(2, 3)
        moves = [
            f'{100 * m:+.0f} cm along its {a} axis'
            for a, m in zip('xyz', shift, strict=True)
            if abs(m) > MISPLACED
        ]
        moves += [
            f'{np.degrees(r):+.1f}° about its {a} axis'
            for a, r in zip('xyz', turn, strict=True)
            if abs(r) > MISALIGNED
        ]
        return ' and '.join(moves)

    def _measure_tilt(self, nodes: Nodes, twist: np.ndarray) -> None:
        x, y, z, _ = nodes.ground @ nodes.local_planes
        if z > 0:
            tilt = np.hypot(x / z - twist[4], y / z + twist[3])
            before = self.floor_tilt if np.isfinite(self.floor_tilt) else tilt
            self.floor_tilt = before + SMOOTHING * (tilt - before)


def _sizes(twists: np.ndarray) -> np.ndarray:
    return np.hypot(length(twists[:, :3]), LEVER * length(twists[:, 3:]))


def _mismatch_share(scan: Scan, nodes: Nodes, twist: np.ndarray) -> float:
    """The share of the last scan's nodes that are seen through or hidden after this twist."""
    rows = np.flatnonzero(nodes.last_seen == nodes.last_seen.max(initial=0))
    points = nodes.positions[rows[:: 1 + len(rows) // PROBES]]
    rays = scan.ray_test(transform(motion_of(-twist, scan.origin), points))
    return np.count_nonzero(rays.through | rays.hidden) / max(len(points), 1)


def _rotated(twist: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    return (twist.reshape(2, 3) @ rotation.T).ravel()
