"""What recall says about one object."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from gng_perception.geometry import inverse, make_pose, transform
from gng_perception.geometry.boxes import Box
from gng_perception.shapes.model import Model, UnknownShape, cell_size
from gng_perception.shapes.recall.matching import Match, fitted
from gng_perception.shapes.recall.verification import HIDDEN, TOO_SMALL
from gng_perception.shapes.support import MIN_POINTS, Observation
from gng_perception.shapes.templates import UNKNOWN


@dataclass(frozen=True, eq=False)
class Detection:
    """Poses and points are in the cloud's frame."""

    object_id: int
    name: str | None  # None: unknown
    score: float  # from 0 to 1, of the best template even if that was not good enough
    pose: np.ndarray  # from the template's frame to the cloud's; if unknown, that of the box
    box: Box  # around the completed shape; if unknown, around what was seen
    up: np.ndarray  # the normal of the plane under it; if none is in view, the way to the sensor
    reason: str = ''  # why it is unknown
    shape: Model | UnknownShape | None = field(default=None, repr=False)
    part_of: int | None = None  # the id of the named object that it is a piece of
    part: Match | None = field(default=None, repr=False)  # if unknown, a match to a part of it

    @classmethod
    def unknown(
        cls,
        object_id: int,
        observation: Observation,
        score: float,
        reason: str,
        like: np.ndarray | None = None,
    ) -> Detection:
        """With an earlier pose as `like`, its box is turned as near to that as fits."""
        to_cloud = observation.segment.pose
        shape = UnknownShape(observation, None if like is None else like[:3, 0] @ to_cloud[:3, :3])
        box = shape.box.moved(to_cloud)
        return cls(
            object_id, None, score, box.pose, box, to_cloud[:3, :3] @ observation.up, reason, shape
        )

    @property
    def label(self) -> str:
        return self.name or UNKNOWN

    def moved(self, motion: np.ndarray) -> Detection:
        """The detection transformed by the 4×4 `motion`."""
        up = motion[:3, :3] @ self.up
        return replace(self, pose=motion @ self.pose, box=self.box.moved(motion), up=up)

    def turned_like(self, wanted: np.ndarray) -> Detection:
        """A named object in the equivalent pose whose rotation is nearest to `wanted`."""
        assert isinstance(self.shape, Model)
        pose = self.shape.symmetry.nearest(self.pose, wanted)
        return replace(self, pose=pose, box=self.shape.box.moved(pose))

    def distances(self, points: np.ndarray) -> np.ndarray:
        """The points' distances from a named object's surface, as shares of its diameter."""
        assert isinstance(self.shape, Model)
        surface = self.shape.surface
        to_surface = make_pose(-surface.centre) @ inverse(self.pose)
        return surface.distances(points, to_surface) / surface.size

    def score_in(self, observation: Observation, tolerance: float) -> float:
        """How well this name and pose explain another view, however partial or distant."""
        assert isinstance(self.shape, Model)
        if len(observation.segment.points) < MIN_POINTS:
            return self.score
        surface = self.shape.surface
        start = make_pose(-surface.centre) @ inverse(self.pose) @ observation.segment.pose
        evidence = fitted(observation, surface, start, tolerance).evidence
        return evidence.without(HIDDEN, TOO_SMALL).score

    @property
    def surface(self) -> np.ndarray:
        """Points all over the completed shape, a few millimetres apart; none if unknown."""
        return (
            transform(self.pose, self.shape.points)
            if isinstance(self.shape, Model)
            else np.empty((0, 3))
        )

    @property
    def cells(self) -> np.ndarray:
        """The centres of the completed shape's cubes, which are in line with the box."""
        return transform(self.box.pose, self.shape.cells) if self.shape else np.empty((0, 3))

    @property
    def cell_size(self) -> float:
        return cell_size(self.box) if self.shape else 0.0
