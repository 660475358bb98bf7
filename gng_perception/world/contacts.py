"""Resting contacts between bodies, which MoveIt counts as collisions once one is attached."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from gng_perception.geometry import make_pose
from gng_perception.geometry.boxes import Box
from gng_perception.world.collision import MIN_CHANGE, Body
from gng_perception.world.overlap import meeting

SUPPORT_GAP = 0.01  # metres below an object within which another body counts as its support

Pair = tuple[str, str]  # sorted


def touching(objects: Mapping[str, Body], boxes: Sequence[Box]) -> dict[str, np.ndarray]:
    """For each object, a mask of the boxes that it overlaps or nearly touches."""
    lower = make_pose((0, 0, -SUPPORT_GAP / 2))
    owners = np.array([key for key, body in objects.items() for _ in body.parts or [body.box]])
    grown = [
        Box(lower @ box.pose, box.size + 2 * MIN_CHANGE + SUPPORT_GAP * np.abs(box.pose[2, :3]))
        for body in objects.values()
        for box in body.boxes
    ]
    met = meeting(grown, boxes)
    return {key: met[owners == key].any(axis=0) for key in objects}


def contacts(objects: Mapping[str, Body], others: Mapping[str, Body]) -> set[Pair]:
    """The pairs of ids that touch, of which at least one is in `objects`."""
    boxes = [(key, box) for key, body in {**others, **objects}.items() for box in body.boxes]
    return {
        (min(key, boxes[row][0]), max(key, boxes[row][0]))
        for key, met in touching(objects, [box for _, box in boxes]).items()
        for row in np.flatnonzero(met)
        if boxes[row][0] != key
    }


def allowing(
    names: Sequence[str],
    matrix: np.ndarray,
    defaults: Mapping[str, bool],
    allowed: Collection[Pair],
    revoked: Collection[Pair],
) -> tuple[list[str], np.ndarray] | None:
    """MoveIt's allowed-collision matrix with these pairs changed, or None if nothing changes.

    A new row is filled from `defaults`, because in MoveIt an explicit entry overrides a default.
    """
    grown = [*names, *sorted({name for pair in allowed for name in pair} - set(names))]
    rows, count = {name: row for row, name in enumerate(grown)}, len(names)
    by_default = np.array([defaults.get(name, False) for name in grown], bool)
    changed = by_default[:, None] | by_default
    changed[:count, :count] = matrix
    for pairs, value in (revoked, False), (allowed, True):
        for first, second in pairs:
            if first in rows and second in rows:
                changed[rows[first], rows[second]] = changed[rows[second], rows[first]] = value
    return None if np.array_equal(changed, matrix) else (grown, changed)
