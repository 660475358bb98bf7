"""How near to itself a sensor can see the ground."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import length, unit

# A sensor is directional, as a camera is, if all its rays are within this cosine of one axis.
CONE = 0.2
# The least ratio of height to width that a depth image is assumed to have.
FLATTEST = 9 / 16


@dataclass(frozen=True, eq=False)
class Sight:
    """A sensor's position and lowest ray, in the graph's frame."""

    origin: np.ndarray
    lowest_ray: np.ndarray  # a unit vector
    all_round: bool

    def blind_range(self, pose: np.ndarray) -> float:
        """Return the horizontal range at which the lowest ray meets the pose's xy-plane, or inf."""
        up = pose[:3, 2]
        height, sine = (self.origin - pose[:3, 3]) @ up, -self.lowest_ray @ up
        return float(height * np.sqrt(1 - sine**2) / sine) if min(height, sine) > 0 else np.inf


def blind_range(sights: Sequence[Sight], pose: np.ndarray) -> float:
    """How far from a robot at this pose a place must be for some sensor to see it."""
    ranges = (each.blind_range(pose) + length(each.origin[:2] - pose[:2, 3]) for each in sights)
    return float(min(ranges, default=np.inf))


def lowest_ray(
    points: np.ndarray, up: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, bool]:
    """The steepest downward ray that a sensor casts, and whether it looks all round.

    `points` and `up` are in the sensor's frame; `shape` is its cloud's height and width. Rays
    into a pit may not return, so a view along an axis is taken to be symmetric about it.
    """
    rays = unit(points.astype(float))
    axis = np.abs(rays.mean(axis=0)).argmax()
    ahead = np.sign(rays[0, axis]) * np.eye(3)[axis]
    if (rays @ ahead).min() < CONE:
        return rays[(rays @ up).argmin()], True
    across, upward = sorted({0, 1, 2} - {axis}, key=lambda other: abs(up[other]))
    tangents = np.abs(rays / rays[:, [axis]]).max(axis=0)
    # A cloud that leaves out the missing returns has no shape, but an optical frame is a camera's.
    aspect = FLATTEST if shape[0] == 1 and axis == 2 else min(shape) / max(shape)
    tangent = max(tangents[upward], aspect * tangents[across])
    return unit(ahead - np.copysign(tangent, up[upward]) * np.eye(3)[upward]), False
