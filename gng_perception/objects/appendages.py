"""Handles, spouts and fins: a crease or a gap parts them from an object, but they cannot float."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import length
from gng_perception.geometry.neighbours import nearest
from gng_perception.objects.patches import Patches

# An appendage has at least this many nodes, and under this share of those of its host.
LEAST_NODES, LARGEST_SHARE = 6, 0.1
# The most that its normals point up, on average. What faces up more may be lying on the host.
UPRIGHT = 0.5
# An appendage has CONTACTS nodes within REACH spacings of its host, and none as near another solid.
CONTACTS, REACH = 3, 4.0
# The most by which the two mean opponent colours differ.
SAME_COLOUR = 0.3


def with_appendages(patches: Patches, solids: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return the solids, after joining each small upright one that touches no plane to its host."""
    count = len(solids)
    sizes = np.bincount(solids, ~background, count)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(solids, values, count) / np.maximum(sizes, 1)

    small = (sizes >= LEAST_NODES) & (sizes < LARGEST_SHARE * sizes.max())
    small &= (mean(np.isfinite(patches.beside)) == 0) & (mean(patches.normals[:, 2]) < UPRIGHT)
    if not len(rows := np.flatnonzero(small[solids])):
        return solids
    others, reaches = (
        np.flatnonzero((~small & (sizes >= LEAST_NODES))[solids]),
        REACH * patches.spacings[rows],
    )
    gaps, found = nearest(patches.positions[others], patches.positions[rows], reaches.max())
    pairs = (solids[rows] * count + solids[others[found]])[gaps < reaches]
    pairs, contacts = np.unique(pairs, return_counts=True)
    own, host = np.divmod(pairs, count)
    colours = np.column_stack([mean(channel) for channel in patches.colours.T])
    joins = (contacts >= CONTACTS) & (np.bincount(own)[own] == 1)
    joins &= (sizes[own] < LARGEST_SHARE * sizes[host]) & (
        length(colours[own] - colours[host]) < SAME_COLOUR
    )
    targets = np.arange(count)
    targets[own[joins]] = host[joins]
    return targets[solids]
