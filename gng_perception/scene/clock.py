"""The scene's own time, which runs forwards at the pace of the stamps, whatever they do."""

from __future__ import annotations

import math
from dataclasses import dataclass

# Seconds. What a frame is taken to last when the stamps do not say.
NOMINAL_PERIOD = 1 / 30
# A longer gap is a step of the stamps' clock, unless the gap before was as long.
LONGEST_GAP = 10.0
# Seconds by which the clouds of two sensors may arrive out of order.
LATENESS = 0.25
# The most clocks that are followed. Each sensor may have its own, and a stray stamp starts one.
CLOCKS = 8


@dataclass
class _Stamps:
    """A run of stamps from one clock."""

    latest: float
    offset: float  # from them to the scene's time


class Clock:
    def __init__(self) -> None:
        self.now = 1.0  # 0 is "never"
        self._runs: list[_Stamps] = []  # the last used first
        self._gap = 0.0

    def advance(self, stamp: float | None) -> float:
        """Return the scene's time for a cloud. It is always later than that of the last."""
        time = self.now + NOMINAL_PERIOD
        if stamp is not None and math.isfinite(stamp):
            longest = max(LONGEST_GAP, 3 * self._gap)
            self._gap = stamp - self._runs[0].latest if self._runs else 0.0
            near = [run for run in self._runs if -LATENESS < stamp - run.latest <= longest]
            run = min(near, key=lambda run: abs(stamp - run.latest), default=None)
            if run and stamp + run.offset > self.now - LATENESS:
                time = max(stamp + run.offset, self.now + 1e-6)
            others = [each for each in self._runs if each is not run]
            behind = run and time - stamp - run.offset < LATENESS
            offset = run.offset if run and behind else time - stamp
            self._runs = [_Stamps(stamp, offset), *others][:CLOCKS]
        self.now = time
        return time
