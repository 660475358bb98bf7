"""Small rigid motions, and one that fades with distance."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import length, transform, unit

# A warp has faded out at this many times its rigid radius.
TAPER = 1.6


def motion_of(twist: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The 4×4 matrix of a twist: a shift in metres, and a rotation vector about `centre`."""
    x, y, z = twist[3:].tolist()
    angle = math.hypot(x, y, z) or 1e-30
    skew, motion = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) / angle, np.eye(4)
    turn = math.sin(angle) * skew + (1 - math.cos(angle)) * skew @ skew  # Rodrigues' formula
    motion[:3, :3] += turn
    motion[:3, 3] = twist[:3] - turn @ centre
    return motion


@dataclass(frozen=True, eq=False)
class Warp:
    """A motion that is rigid around its centre and fades beyond, so that it tears nothing."""

    twist: np.ndarray
    centre: np.ndarray
    rigid_radius: float

    @property
    def radius(self) -> float:
        return TAPER * self.rigid_radius

    def shifts(self, points: np.ndarray) -> np.ndarray:
        return self._shares(points) * (
            transform(motion_of(self.twist, self.centre), points) - points
        )

    def directions(self, points: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Return unit or zero vectors at these points, as the warp rotates them."""
        turned = vectors @ motion_of(self.twist, self.centre)[:3, :3].T
        return unit(vectors + self._shares(points) * (turned - vectors))

    def _shares(self, points: np.ndarray) -> np.ndarray:
        distances = length(points - self.centre)
        return np.interp(distances, (self.rigid_radius, self.radius), (1, 0))[..., None]
