"""A recording as a stream of frames."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Frame:
    points: np.ndarray  # (n, 3) in the frame `frame_id`, no-returns included
    stamp: float  # seconds
    frame_id: str
    pose: np.ndarray | None = None  # 4×4, from that frame to the source's `target_frame`
    stamp_ns: int | None = None  # from a bag: the stamp, which a float rounds
    received_ns: int | None = None  # from a bag: when it was recorded, on the recorder's clock
    origin: np.ndarray | None = None  # where the rays start, in the cloud's frame, if the file says

    @property
    def nanoseconds(self) -> int:
        return round(self.stamp * 1e6) * 1000 if self.stamp_ns is None else self.stamp_ns


class Source(ABC):
    """Frames, read one at a time and as often as asked."""

    def __init__(self, path: Path, target_frame: str) -> None:
        self.path = path
        self.target_frame = target_frame  # where the poses lead; empty if frames have none
        self.skipped: Counter[str] = Counter()  # how many the latest pass left out, and why

    @abstractmethod
    def __len__(self) -> int:
        """How many frames were recorded, skipped ones included."""

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...

    def __iter__(self) -> Iterator[Frame]:
        self.skipped.clear()
        usable = False
        for frame in self._frames():
            usable = True
            yield frame
        if not usable:
            reason = self.skipped.most_common(1)[0][0] if self.skipped else 'none was recorded'
            raise ValueError(f'{self.path}: no usable cloud: {reason}')
