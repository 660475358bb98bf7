"""Serialised /tf messages, kept unread until a stamp is asked for.

An arm sends hundreds a second, and a cloud needs two of them.
"""

from __future__ import annotations

import struct
from bisect import bisect_left
from dataclasses import dataclass, field

from gng_perception.io.transforms import MAX_GAP, RESTART

# The most messages kept for one set of child frames, and the most such sets.
MAX_MESSAGES, MAX_SERIES = 20_000, 256


@dataclass
class _Series:
    """Messages with the same frames, by stamp."""

    stamps: list[int] = field(default_factory=list)
    unread: list[bytes | None] = field(default_factory=list)

    def add(self, stamp: int, message: bytes) -> None:
        if self.stamps and stamp < self.stamps[-1] - RESTART * 1e9:
            self.stamps, self.unread = [], []
        index = bisect_left(self.stamps, stamp + 1)
        self.stamps.insert(index, stamp)
        self.unread.insert(index, message)
        if self.stamps[0] < stamp - MAX_GAP * 1e9 or len(self.stamps) > MAX_MESSAGES:
            del self.stamps[0], self.unread[0]

    def take_around(self, stamp: int) -> list[bytes]:
        index = bisect_left(self.stamps, stamp) if stamp else len(self.stamps)
        taken = []
        for row in range(max(index - 1, 0), min(index + 1, len(self.stamps))):
            if message := self.unread[row]:
                taken.append(message)
                self.unread[row] = None
        return taken


class TfLog:
    """Holds the last ten seconds, as tf2 does."""

    def __init__(self) -> None:
        self._series: dict[tuple[bytes, ...], _Series] = {}  # least recently updated first

    def add(self, message: bytes) -> None:
        """Store a serialised tf2_msgs/TFMessage."""
        for stamp, frames in _frames_by_stamp(message).items():
            key = tuple(frames)
            self._series[key] = self._series.pop(key, _Series())
            self._series[key].add(stamp, message)
            if len(self._series) > MAX_SERIES:
                del self._series[next(iter(self._series))]

    def take_around(self, nanoseconds: int) -> list[bytes]:
        """Return each frame's unread messages just before and after a stamp, and mark them read.

        A stamp of zero means the latest.
        """
        taken = (m for series in self._series.values() for m in series.take_around(nanoseconds))
        return list(dict.fromkeys(taken))


def _frames_by_stamp(message: bytes) -> dict[int, list[bytes]]:
    """The child frames at each stamp. Raises ValueError for a damaged message."""
    order = '<' if message[1:2] == b'\1' else '>'
    frames: dict[int, list[bytes]] = {}
    header, count = (struct.Struct(order + code).unpack_from for code in ('iII', 'I'))
    try:
        at = 8
        for _ in range(count(message, 4)[0]):
            seconds, nanoseconds, parent_size = header(message, at)
            at = (at + 12 + parent_size + 3) & ~3
            end = at + 4 + count(message, at)[0]
            frames.setdefault(seconds * 1_000_000_000 + nanoseconds, []).append(
                message[at + 4 : end]
            )
            at = ((end + 3) & ~7) + 60  # seven doubles, aligned from the fourth byte
    except struct.error:
        raise ValueError('a /tf message is damaged') from None
    return frames
