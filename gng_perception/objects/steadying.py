"""Delaying splits and merges until several frames agree. One segmentation is partly noise."""

from __future__ import annotations

import numpy as np

from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects.record import Record

# Seconds by which the frames that ask for a change must outlast those that do not: at least, at
# most, and as a share of the object's age. Longer is steadier, and slower to tell a lifted thing.
LEAST_PATIENCE, PATIENCE, AGE_SHARE = 0.05, 0.4, 0.5
# An object with fewer nodes in view is merged without delay.
LEAST_NODES = 3
# A part has split from an object that had this share of its nodes.
SPLIT_SHARE = 0.5


def steadied(
    graph: GraphView, parts: np.ndarray, samples: Samples, records: list[Record], elapsed: float
) -> np.ndarray:
    """Return the parts, numbered from 1, without the splits and merges that have not yet lasted.

    `records` are from the last segmentation, `elapsed` seconds ago. Only fine nodes count.
    """
    by_id = {record.id: record for record in records}
    chosen = (graph.planes == 0) & ~graph.coarse & (graph.labels > 0)
    if chosen.any():
        chosen &= np.bincount(samples.owners, minlength=len(graph)) > 0
        chosen[chosen] = np.isin(graph.labels[chosen], list(by_id))
    labels, rows = graph.labels * chosen, np.flatnonzero(chosen)
    if not len(rows) or elapsed >= PATIENCE:
        for record in records:
            record.merging = record.splitting = 0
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
    merging, splitting = set(ids[merged].tolist()), set(ids[owners[split]].tolist())
    for key, record in by_id.items():
        record.merging = _updated_timer(record, record.merging, elapsed, key in merging)
        record.splitting = _updated_timer(record, record.splitting, elapsed, key in splitting)

    numbers, places = np.arange(count), homes.copy()
    kept_apart = [c for c in np.flatnonzero(merged) if by_id[ids[c]].merging]
    places[kept_apart] = count + np.arange(len(kept_apart))
    for part in split:
        if by_id[ids[owners[part]]].splitting:
            numbers[part] = places[owners[part]]
    numbers = numbers.take(parts)
    if kept_apart:
        labels = _with_new_nodes(graph.edges, labels, (labels == 0) & (parts > 0))
        for column in kept_apart:
            numbers[(parts == homes[column]) & (labels == ids[column])] = places[column]
    return renumbered(numbers)


def _updated_timer(record: Record, before: float, elapsed: float, asked: bool) -> float:
    """Update a change's timer: up while it is asked for, else down. Return 0 once it expires."""
    time, age = before + (elapsed if asked else -elapsed), record.last_seen - record.steady_since
    return time if 0 < time < min(PATIENCE, max(LEAST_PATIENCE, AGE_SHARE * age)) else 0


def _with_new_nodes(edges: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The labels, with a neighbour's for the new nodes."""
    spread = labels.copy()
    for node, other in edges.T, edges.T[::-1]:
        adopting = new[node] & (labels[other] > 0)
        spread[node[adopting]] = labels[other[adopting]]
    return spread


def renumbered(numbers: np.ndarray) -> np.ndarray:
    """Renumber without gaps. 0 stays 0."""
    used = np.bincount(numbers, minlength=1) > 0
    used[0] = False
    return np.cumsum(used).take(numbers)
