"""Moving the least useful nodes to where the error is largest, as in Fritzke's LBG-U.

Both learners that take all their samples at once do so: the end of `fit`, and the live graph.
"""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import local_minima


def least_useful(edges: np.ndarray, utilities: np.ndarray) -> np.ndarray:
    """The rows of the nodes that can leave together, the least useful first. One with inf cannot.

    No two are neighbours, for each counts on the other to take over its samples.
    """
    rows = np.flatnonzero(local_minima(edges, utilities))
    return rows[np.argsort(utilities[rows], kind='stable')]


def worthwhile_moves(utilities: np.ndarray, errors: np.ndarray, gain: float) -> int:
    """How many of the rising utilities are outweighed `gain` times by one of the falling errors."""
    count = min(len(utilities), len(errors))
    return int(np.sum(errors[:count] > gain * utilities[:count]))
