"""All that is known of one object, and the views of that which users get."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from gng_perception.geometry import make_pose
from gng_perception.geometry.boxes import Box

# Log-odds that an object exists. From SURE on it no longer fades when unseen. CERTAIN is the cap.
SURE, CERTAIN = 2.5, 3.0
# (m/s)² that a velocity's variance gains in a second. More follows turns sooner, and is noisier.
ACCELERATION = 0.4
# χ² with three degrees of freedom: an object starts moving over STARTS, and stops under STOPS.
STARTS, STOPS = 14.0, 3.0
# (m/s)², of a velocity that has not been measured.
UNKNOWN_VARIANCE = 1.0


@dataclass(frozen=True, eq=False)
class TrackedObject:
    """An object in view, in the graph's frame."""

    id: int
    pose: np.ndarray  # 4×4, of the middle of an upright box around what is seen; x is along it
    size: np.ndarray  # length, width, height
    velocity: np.ndarray  # m/s; zero unless it is more than its own noise and the pose's
    _: KW_ONLY
    position_variance: float = 0.0  # along each axis
    velocity_variance: float = 0.0
    category: str | None = None  # the class that a 2-D detector gives it
    category_score: float = 0.0  # from 0.5 to 1, if it has one

    @property
    def centre(self) -> np.ndarray:
        return self.pose[:3, 3]

    @property
    def covariance(self) -> np.ndarray:
        """6×6, of the centre and the velocity."""
        return np.diag(np.repeat([self.position_variance, self.velocity_variance], 3))


@dataclass(frozen=True, eq=False)
class Recognition:
    """What recall took an object for."""

    name: str
    score: float
    pose: np.ndarray  # 4×4, of the template


@dataclass(frozen=True, eq=False)
class RememberedObject(TrackedObject):
    """An object in view or not. Its box holds all that was seen of it since it last moved."""

    last_seen: float  # the stamp of that cloud
    in_view: bool  # if not, its velocity is zero
    recognition: Recognition | None = None
    # (n, 7) points of its surface, where each was seen from, and how many samples were near it.
    surface: np.ndarray = field(default_factory=lambda: np.empty((0, 7)), repr=False)

    @property
    def name(self) -> str | None:
        return self.recognition.name if self.recognition else None


@dataclass(frozen=True)
class FrameInfo:
    """When, and by which sensor, the objects were seen."""

    sensor: int
    time: float  # on the scene's clock
    stamp: float
    timed: bool  # the stamps say how long ago the sensor's last cloud was
    key: bool  # the slower work is due
    since_key: int = 1  # frames since the previous key frame
    new_view: bool = False  # much of the scan is new, so no earlier segmentation applies


@dataclass(eq=False)
class Record:
    """Times are on the scene's clock. Its arrays are replaced, never written to."""

    id: int  # 0 until it has been seen for long enough
    seen: Box  # around its latest sighting
    box: Box  # around its `surface`
    steady_since: float
    last_seen: float = -math.inf
    stamp: float = 0.0  # of the cloud that last showed it
    sightings: int = 0
    diameter: float = 0.0  # the largest that it has lately had
    recognition: Recognition | None = None
    votes: dict[str, float] = field(default_factory=dict)  # for each of a detector's classes

    log_odds: float = 0.0  # that it is in its box; it is listed above 0
    confirmed: bool = False  # its log-odds have reached SURE
    absent_until: float = -math.inf  # the time of the last frame before it came into view
    shown: bool = False  # it has been seen for long enough since then
    merging: float = 0.0  # seconds for which the segmentation has asked to join it to another
    splitting: float = 0.0

    position_variance: float = 0.0
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    velocity_variance: float = UNKNOWN_VARIANCE
    measured: float = -math.inf  # when the velocity was last measured
    moving: bool = False  # otherwise the velocity is noise

    surface: np.ndarray = field(default_factory=lambda: np.empty((0, 7)))  # see RememberedObject
    extended: float = -math.inf  # when a sighting was last added to it
    count: int = 0  # how many points it had then
    outline: np.ndarray = field(default_factory=lambda: np.zeros(3))  # see `extent.outlines`
    agreed: int = 0  # sightings in a row that found it where it was
    doubted: float = math.inf  # since when it has looked like another thing

    def filter_velocity(self, velocity: np.ndarray, variance: float, time: float) -> None:
        """A Kalman step with a measured velocity, and the χ² test of whether it moves."""
        prior = min(
            self.velocity_variance + ACCELERATION * (time - self.measured), UNKNOWN_VARIANCE
        )
        innovation = velocity - self.velocity
        if (squared := math.hypot(*innovation.tolist()) ** 2) > STARTS * (prior + variance):
            prior += squared  # it has started, stopped or turned
        gain = prior / (prior + variance)
        self.velocity, self.measured = self.velocity + gain * innovation, time
        self.velocity_variance = gain * variance
        least = STOPS if self.moving else STARTS
        self.moving = bool(
            math.hypot(*self.velocity.tolist()) ** 2 > least * self.velocity_variance
        )

    def shift(self, shift: np.ndarray) -> None:
        """Move with the map, which is no motion of its own."""
        motion = make_pose(shift)
        self.seen, self.box = self.seen.moved(motion), self.box.moved(motion)
        self.surface = self.surface + np.r_[shift, shift, 0]
        if known := self.recognition:
            self.recognition = replace(known, pose=motion @ known.pose)

    def _category(self) -> tuple[str | None, float]:
        """The class with the most votes, once they are more than one box can give."""
        name, votes = max(self.votes.items(), key=lambda each: each[1], default=(None, 0))
        return (name, 1 - 0.5**votes) if votes > 1 else (None, 0.0)

    def tracked(self) -> TrackedObject:
        category, score = self._category()
        return TrackedObject(
            self.id,
            self.seen.pose,
            self.seen.size,
            self.velocity * self.moving,
            position_variance=self.position_variance,
            velocity_variance=self.velocity_variance,
            category=category,
            category_score=score,
        )

    def remembered(self, in_view: bool, now: float) -> RememberedObject:
        """Return the user's view of the record. A moving object's variance grows while unseen."""
        box = self.seen if self.moving or not self.count else self.box
        gone = self.velocity @ self.velocity * (now - self.last_seen) ** 2 if self.moving else 0
        category, score = self._category()
        return RememberedObject(
            self.id,
            box.pose,
            box.size,
            self.velocity * (self.moving and in_view),
            self.stamp,
            in_view,
            self.recognition,
            self.surface,
            position_variance=self.position_variance + float(gone),
            velocity_variance=self.velocity_variance if in_view else UNKNOWN_VARIANCE,
            category=category,
            category_score=score,
        )
