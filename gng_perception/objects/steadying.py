"""Objects split, merge and vanish only if frame after frame says so. One cut is partly noise."""

from __future__ import annotations

import numpy as np

from gng_perception.mapping.view import GraphView

# Seconds by which the frames that ask for a change must outlast those that do not: at least, at
# most, and as a share of the object's age. Longer is steadier, and slower to tell a lifted thing.
LEAST_PATIENCE, PATIENCE, AGE_SHARE = 0.05, 0.4, 0.5
# An object with fewer nodes in view does not resist.
LEAST_NODES = 3
# A part has split from an object that had this share of its nodes.
SPLIT_SHARE = 0.5


class Steadier:
    def __init__(self) -> None:
        # By object id: for how many seconds the change has been asked for.
        self._merging: dict[int, float] = {}
        self._splitting: dict[int, float] = {}

    def update(
        self,
        graph: GraphView,
        parts: np.ndarray,
        labels: np.ndarray,
        ages: dict[int, float],
        elapsed: float,
    ) -> np.ndarray:
        """The parts, numbered from 1, with the changes undone that have not lasted.

        `labels` has the id that each node had in the last frame; 0 for none, or to leave it out.
        `ages` are those objects', in seconds.
        """
        rows = np.flatnonzero(labels)
        if not len(rows) or elapsed >= PATIENCE:
            self._merging, self._splitting = {}, {}
            return parts
        ids, columns = np.unique(labels[rows], return_inverse=True)
        count, each = int(parts.max()) + 1, np.arange(len(ids))
        common = np.bincount(parts[rows] * len(ids) + columns, minlength=count * len(ids))
        common = common.reshape(count, len(ids))
        # Each object's main part, which is 0 only if it is in no other. Each part's main object.
        homes = (common * np.arange(count).clip(1e-9, 1)[:, None]).argmax(axis=0)
        owners = common.argmax(axis=1)

        merged = ((owners[homes] != each) | (homes == 0)) & (common[homes, each] >= LEAST_NODES)
        split = common.max(axis=1) > SPLIT_SHARE * np.bincount(parts)
        split = np.flatnonzero((split & (homes[owners] != np.arange(count)))[1:]) + 1
        self._merging = _waiting(self._merging, ids[merged], ages, elapsed)
        self._splitting = _waiting(self._splitting, ids[owners[split]], ages, elapsed)

        numbers, places = np.arange(count), homes.copy()
        kept_apart = [c for c in np.flatnonzero(merged) if ids[c] in self._merging]
        places[kept_apart] = count + np.arange(len(kept_apart))
        for part in split:
            if ids[owners[part]] in self._splitting:
                numbers[part] = places[owners[part]]
        steadied = numbers.take(parts)
        if kept_apart:
            labels = _with_new_nodes(graph.edges, labels, (labels == 0) & (parts > 0))
            for column in kept_apart:
                steadied[(parts == homes[column]) & (labels == ids[column])] = places[column]
        return renumbered(steadied)


def _waiting(
    before: dict[int, float], asking: np.ndarray, ages: dict[int, float], elapsed: float
) -> dict[int, float]:
    """Time counts up for the ids that ask, and down for the others, until either runs out."""
    times = {key: time - elapsed for key, time in before.items()}
    times |= {key: before.get(key, 0) + elapsed for key in asking.tolist()}
    return {
        key: time
        for key, time in times.items()
        if 0 < time < min(PATIENCE, max(LEAST_PATIENCE, AGE_SHARE * ages.get(key, 0)))
    }


def _with_new_nodes(edges: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The labels, with a neighbour's for the new nodes."""
    spread = labels.copy()
    for node, other in edges.T, edges.T[::-1]:
        adopting = new[node] & (labels[other] > 0)
        spread[node[adopting]] = labels[other[adopting]]
    return spread


def renumbered(numbers: np.ndarray) -> np.ndarray:
    """Without gaps. 0 stays 0."""
    used = np.bincount(numbers, minlength=1) > 0
    used[0] = False
    return np.cumsum(used).take(numbers)
