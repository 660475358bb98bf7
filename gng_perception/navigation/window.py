"""A rectangle of the map, seen from above."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Window:
    low: np.ndarray  # the least x and y
    high: np.ndarray

    @classmethod
    def around(cls, points: np.ndarray, margin: float = 0) -> Window:
        """Return the bounding rectangle of one or more points, grown by `margin`."""
        x, y = np.atleast_2d(points).T[:2]
        return cls(np.array([x.min(), y.min()]) - margin, np.array([x.max(), y.max()]) + margin)

    @property
    def size(self) -> np.ndarray:
        return self.high - self.low

    def grown(self, margin: float) -> Window:
        return Window(self.low - margin, self.high + margin)

    def snapped(self, stride: float) -> Window:
        """Return the window grown until its borders are at multiples of `stride`."""
        low, high = np.floor(self.low / stride + 1e-6), np.ceil(self.high / stride - 1e-6)
        return Window(low * stride, np.maximum(high, low + 1) * stride)

    def holds(self, points: np.ndarray) -> np.ndarray:
        x, y = points[..., 0], points[..., 1]
        return (x >= self.low[0]) & (x <= self.high[0]) & (y >= self.low[1]) & (y <= self.high[1])

    def meets(self, other: Window) -> bool:
        (left, bottom), (right, top) = self.low, self.high
        return bool(
            other.low[0] < right
            and other.high[0] > left
            and other.low[1] < top
            and other.high[1] > bottom
        )

    def __contains__(self, other: Window) -> bool:
        return bool(self.grown(1e-6).holds(np.array([other.low, other.high])).all())

    def __and__(self, other: Window) -> Window:
        """Return the intersection; without overlap, a line or a point on this window's border."""
        return Window(*np.clip([other.low, other.high], self.low, self.high))

    def __or__(self, other: Window) -> Window:
        return Window(np.minimum(self.low, other.low), np.maximum(self.high, other.high))
