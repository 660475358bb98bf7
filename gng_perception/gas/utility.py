"""Moving the least useful nodes to where the error is largest, as in Fritzke's LBG-U.

Both batch learners use this: the last stage of `fit`, and the live graph.
"""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import local_minima


def least_useful(edges: np.ndarray, utilities: np.ndarray) -> np.ndarray:
    """Return the rows of the nodes that can be moved together, the least useful first.

    A node of infinite utility stays. No two are neighbours, since a node's utility assumes that its
    neighbours take over its samples.
    """
    rows = np.flatnonzero(local_minima(edges, utilities))
    return rows[np.argsort(utilities[rows], kind='stable')]


def worthwhile_moves(utilities: np.ndarray, errors: np.ndarray, gain: float) -> int:
    """Count the pairs whose error exceeds `gain` times their utility.

    `utilities` must be in ascending order, and `errors` in descending order.
    """
    count = min(len(utilities), len(errors))
    return int(np.sum(errors[:count] > gain * utilities[:count]))
