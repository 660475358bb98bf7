"""Recorded poses over time, and the tree of frames that they form: tf2's job, without ROS."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from gng_perception.geometry import inverse, make_pose

# The longest gap to interpolate across, in seconds. It equals the length of tf2's buffer.
MAX_GAP = 10.0
# A stamp this many seconds before the newest is a restarted clock, not a late message.
RESTART = 1.0


class NoTransformError(LookupError):
    pass


@dataclass
class Trajectory:
    """One frame's poses in another, each as x, y, z and a quaternion."""

    stamps: list[float] = field(default_factory=list)
    rows: list[np.ndarray] = field(default_factory=list)

    def add(self, stamp: float, row: np.ndarray) -> None:
        if np.isfinite(row).all() and row[3:].any():
            index = bisect_left(self.stamps, stamp)
            self.stamps.insert(index, stamp)
            self.rows.insert(index, row)

    def forget_before(self, stamp: float) -> None:
        count = bisect_left(self.stamps, stamp)
        del self.stamps[:count], self.rows[:count]

    def at(self, stamp: float, max_gap: float = MAX_GAP) -> np.ndarray | None:
        """The interpolated pose; None outside the recording or in a gap of it."""
        index = bisect_left(self.stamps, stamp)
        if index < len(self.stamps) and self.stamps[index] == stamp:
            return make_pose(self.rows[index][:3], self.rows[index][3:])
        if not 0 < index < len(self.stamps):
            return None
        start, end = self.stamps[index - 1 : index + 1]
        if end - start > max_gap:
            return None
        fraction = (stamp - start) / (end - start)
        rows = np.array(self.rows[index - 1 : index + 1])
        rotation = Slerp([0, 1], Rotation.from_quat(rows[:, 3:]))(fraction)
        return make_pose(np.array([1 - fraction, fraction]) @ rows[:, :3], rotation.as_quat())


@dataclass
class _Link:
    parent: str
    static: bool
    track: Trajectory = field(default_factory=Trajectory)


class TransformTree:
    """Holds only the last seconds of each link, so a recording of any length fits."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, parent: str, child: str, stamp: float | None, row: np.ndarray) -> None:
        """Record `child`'s pose in `parent`: at `stamp`, or for all time if that is None."""
        link = self._links.get(child)
        if stamp is None:
            link, stamp = _Link(parent, static=True), 0.0
        elif (
            link is None
            or (link.parent, link.static) != (parent, False)
            or stamp < max(link.track.stamps[-1:], default=stamp) - RESTART
        ):
            link = _Link(parent, static=False)
        link.track.add(stamp, row)
        link.track.forget_before(stamp - 2 * MAX_GAP)
        self._links[child] = link

    @property
    def frames(self) -> set[str]:
        return {*self._links, *(link.parent for link in self._links.values())}

    def pose(self, frame: str, target: str, stamp: float) -> np.ndarray:
        """Return the pose of `frame` in `target`. As in tf2, a stamp of zero means the latest."""
        up, down = self._ancestry(frame), self._ancestry(target)
        common = next((name for name in up if name in down), None)
        if common is None:
            known = sorted(self.frames)
            raise NoTransformError(
                f'no transform leads from {frame!r} to {target!r}; '
                f'the recorded frames are: {", ".join(known) or "none"}'
            )
        frame_pose, target_pose = (
            self._compose(way[: way.index(common)], stamp) for way in (up, down)
        )
        return inverse(target_pose) @ frame_pose

    def _ancestry(self, frame: str) -> list[str]:
        names = [frame]
        while (link := self._links.get(names[-1])) and link.parent not in names:
            names.append(link.parent)
        return names

    def _compose(self, children: list[str], stamp: float) -> np.ndarray:
        pose = np.eye(4)
        for child in children:
            link = self._links[child]
            latest = max(link.track.stamps[-1:], default=0.0)
            step = link.track.at(latest if link.static or not stamp else stamp)
            if step is None:
                raise NoTransformError(
                    f"no transform from {child!r} to {link.parent!r} at the cloud's stamp"
                )
            pose = step @ pose
        return pose
