"""A recording as a stream of frames."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gng_perception.geometry import inverse, make_pose, transform
from gng_perception.io.clouds import has_return
from gng_perception.sensing.body import PlacedBody

# The topic that `gng_node` reads unless its sensors have others. Users remap it to their own.
POINTS = 'points'

_MAX_CAUSES = 5


@dataclass(frozen=True)
class Inputs:
    """The topics that a node reads, and the sensor_frame, if any, for a topic and a frame_id."""

    topics: Sequence[str] = (POINTS,)
    sensor_frame: Callable[[str, str], str] = lambda topic, frame_id: ''
    body_padding: float | None = None  # if set, frames get the robot's body from the bag's URDF
    frame_prefix: str = ''

    def named(self, topic: str) -> str:
        """Return the input that a recorded topic matches. A relative name matches any namespace."""
        full = '/' + topic.strip('/')
        fitting = [t for t in self.topics if full == t or full.endswith('/' + t)]
        return max(fitting, key=len, default=POINTS)


@dataclass(frozen=True, eq=False)
class Frame:
    points: np.ndarray  # (n, 3) in the frame `frame_id`, no-returns included
    stamp: float  # seconds
    frame_id: str
    pose: np.ndarray | None = None  # 4×4, from that frame to the source's `target_frame`
    stamp_ns: int | None = None  # from a bag: the stamp, which a float rounds
    received_ns: int | None = None  # from a bag: when it was recorded, on the recorder's clock
    origin: np.ndarray | None = None  # where the rays start, in the cloud's frame, if that is known
    orientation: np.ndarray | None = None  # with `origin`: the sensor's, as x, y, z, w
    sent_in: str | None = None  # the original frame_id, if `seen_from` has changed it
    topic: str = POINTS  # which of `Inputs.topics` the cloud came on
    body: PlacedBody | None = None  # the robot at that stamp, placed in the frame `frame_id`
    colours: np.ndarray | None = None  # (n, 3) uint8 RGB

    @property
    def nanoseconds(self) -> int:
        return round(self.stamp * 1e6) * 1000 if self.stamp_ns is None else self.stamp_ns

    @property
    def graph_frame_id(self) -> str:
        """The frame in which to learn the cloud when no target frame is given."""
        return self.frame_id if self.sent_in is None else self.sent_in

    def seen_from(self, sensor_frame: str, mount: np.ndarray) -> Frame:
        """Return the cloud in its sensor's frame, whose pose in the cloud's frame is `mount`."""
        points = np.where(has_return(self.points)[:, None], self.points, np.nan)
        return replace(
            self,
            points=transform(inverse(mount), points),
            frame_id=sensor_frame,
            pose=mount if self.pose is None else self.pose @ mount,
            origin=np.zeros(3),
            orientation=None,
            sent_in=self.frame_id,
            body=self.body and self.body.moved(inverse(mount)),
        )

    def centred_on_sensor(self) -> Frame:
        """Return a copy translated to put the sensor at the origin, as in a driver's cloud."""
        if self.origin is None:
            return self
        points = np.where(has_return(self.points)[:, None], self.points - self.origin, np.nan)
        pose = None if self.pose is None else self.pose @ make_pose(self.origin)
        return replace(self, points=points, pose=pose, origin=np.zeros(3))


class Source(ABC):
    """A recording that yields its frames one at a time, and can be iterated repeatedly."""

    def __init__(self, path: Path, target_frame: str) -> None:
        self.path = path
        self.target_frame = target_frame  # the frame of the poses; empty if there are no poses
        self.absent_topics: list[str] = []  # the input topics that have no clouds
        self.problems: list[str] = []  # problems with the robot's description
        self.unreadable = 0  # how many frames of the latest pass were damaged or missing
        self.skipped: Counter[str] = Counter()  # frames skipped in the latest pass, by cause
        self.notices: Counter[str] = Counter()  # frames that lost colour or a link, by cause

    @abstractmethod
    def __len__(self) -> int:
        """How many frames were recorded, skipped ones included."""

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...

    def __iter__(self) -> Iterator[Frame]:
        self.skipped.clear()
        self.notices.clear()
        usable, self.unreadable = False, 0
        for frame in self._frames():
            usable = True
            yield frame
        if not usable:
            raise self.nothing_usable()

    @property
    def shortfalls(self) -> list[str]:
        """A message for each topic that had fewer messages than the recording declares."""
        return []

    def skipped_lines(self) -> list[str]:
        """How many frames the latest pass left out or read without colour, and why."""
        causes = self.skipped.most_common(_MAX_CAUSES)
        if others := self.skipped.total() - sum(count for _, count in causes):
            causes.append(('other causes', others))
        lines = [f'skipped {n:,} cloud{"s" * (n > 1)}: {cause}' for cause, n in causes]
        notices = self.notices.most_common(_MAX_CAUSES)
        return (
            self.shortfalls
            + lines
            + [f'in {n:,} cloud{"s" * (n > 1)}, {text}' for text, n in notices]
        )

    def nothing_usable(self) -> ValueError:
        """The error for a pass that skipped every frame. It names the commonest cause."""
        reason = self.skipped.most_common(1)[0][0] if self.skipped else 'none was recorded'
        reason = next(iter(self.shortfalls), reason)
        if reason.startswith(f'{self.path}: '):
            return ValueError(reason)
        return ValueError(f'{self.path}: no usable cloud: {reason}')
