"""Ids that fit the messages' 32 bits, however long a robot runs."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

LAST_ID = 2**32 - 1


class IdCounter:
    """Counts from 1. When the count wraps, it passes over the ids that are still in use."""

    def __init__(self, in_use: Callable[[], np.ndarray], first: int = 1) -> None:
        self.next = first
        self._in_use = in_use
        self._taken = np.empty(0, np.int64)  # sorted: those in use when the count last wrapped

    def take(self, count: int) -> np.ndarray:
        while True:
            ahead = self._taken[np.searchsorted(self._taken, self.next) :]
            # The k-th free id is beyond every taken one that has at most k free ids before it.
            free_before = ahead - self.next - np.arange(len(ahead))
            steps = np.arange(count)
            ids = self.next + steps + np.searchsorted(free_before, steps, 'right')
            if ids.max(initial=0) <= LAST_ID:
                self.next = int(ids.max(initial=self.next - 1)) + 1
                return ids.astype(np.uint32)
            self.next, self._taken = 1, np.unique(self._in_use()).astype(np.int64)


def distinct(ids: np.ndarray) -> np.ndarray:
    """As `numpy.unique`, in a fraction of its time."""
    ids = np.sort(ids)
    return np.append(ids[:1], ids[1:][ids[1:] != ids[:-1]])
