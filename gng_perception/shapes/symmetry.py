"""A shape's rotational symmetries, which no measurement can resolve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gng_perception.geometry import inverse, make_pose
from gng_perception.geometry.boxes import Box
from gng_perception.shapes.sampling import subsample
from gng_perception.shapes.surface import TemplateSurface

# A rotation is a symmetry if it takes no point farther from the surface than this share of the
# diameter. More accepts rougher scans, but overlooks small features such as a spout.
SAME_SURFACE = 0.015
PROBES = 500
CUBE_TURNS = Rotation.create_group('O').as_matrix()
ODD_ANGLES = np.array([0.4, 1.1, 2.3])  # radians; only a round shape is invariant under all


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The symmetries about the axes of a shape's box."""

    frame: np.ndarray  # the box's pose in the template's frame
    turns: np.ndarray  # those of a cube's 24 rotations that are symmetries
    round_axes: np.ndarray  # the axes about which every rotation is one

    @classmethod
    def of(cls, surface: TemplateSurface, box: Box) -> Symmetry:
        probes, frame = subsample(surface.points, PROBES), make_pose(-surface.centre) @ box.pose

        def holds(turn: np.ndarray) -> bool:
            distances = surface.distances(probes, frame @ _as_pose(turn) @ inverse(frame))
            return bool(distances.max() < SAME_SURFACE * surface.size)

        turns = [turn for turn in CUBE_TURNS if turn.trace() > 2.9 or holds(turn)]
        round_axes = [
            all(map(holds, Rotation.from_rotvec(np.outer(ODD_ANGLES, axis)).as_matrix()))
            for axis in np.eye(3)
        ]
        return cls(box.pose, np.array(turns), np.eye(3)[round_axes])

    def nearest(self, pose: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Among the poses equivalent to `pose`, the one whose rotation is nearest to `wanted`."""
        placed = pose @ self.frame
        ideal = placed[:3, :3].T @ (wanted @ self.frame)[:3, :3]
        if len(self.round_axes) > 1:
            turns = ideal[None]
        elif len(self.round_axes):
            turns = np.array(
                [turn @ _spin(turn.T @ ideal, *self.round_axes) for turn in self.turns]
            )
        else:
            turns = self.turns
        best = turns[np.argmax((turns * ideal).sum(axis=(1, 2)))]
        return placed @ _as_pose(best) @ inverse(self.frame)


def _spin(turn: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """The rotation about a coordinate axis that is nearest to `turn`."""
    first, second = (axis.argmax() + 1) % 3, (axis.argmax() + 2) % 3
    sine, cosine = turn[second, first] - turn[first, second], turn.trace() - axis @ turn @ axis
    angle, spin = np.arctan2(sine, cosine), np.diag(axis)
    spin[first, first] = spin[second, second] = np.cos(angle)
    spin[second, first], spin[first, second] = np.sin(angle), -np.sin(angle)
    return spin


def _as_pose(turn: np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3] = turn
    return pose
