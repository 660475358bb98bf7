"""The errors that a real robot's poses have, for simulated ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.geometry.warp import motion_of


@dataclass(frozen=True)
class PoseErrors:
    """Metres and radians. The defaults are those of a small wheeled robot with good odometry."""

    shake: float = 0.003  # the standard deviation of roll and pitch, from scan to scan
    jitter: float = 0.004  # the standard deviation of the position
    jolt: float = 0.03  # the extra tilt of one scan in every `jolt_period`
    jolt_period: int = 17

    def reported(self, pose: np.ndarray, scan: int, rng: np.random.Generator) -> np.ndarray:
        """Return the pose that the robot would report for this true sensor pose, with z up."""
        twist = rng.normal(0, [self.jitter] * 3 + [self.shake] * 2 + [0])
        if scan % self.jolt_period == self.jolt_period - 1:
            heading = rng.uniform(0, 2 * np.pi)
            twist[3:5] += self.jolt * np.array([np.cos(heading), np.sin(heading)])
        return motion_of(twist, pose[:3, 3]) @ pose
