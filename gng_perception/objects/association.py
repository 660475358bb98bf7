"""Which segment is which object."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gng_perception.geometry import length, transform
from gng_perception.geometry.boxes import CORNERS, Box, distances_outside
from gng_perception.objects.record import Record

# A segment matches a remembered object if its centre is in the object's box, and it is at most this
# many times as large. It may be smaller: an object can come into view edge first.
LARGEST = 1.6
# A new segment within THIN metres of the faces of an object's box is a piece of that object, if it
# is thinner than THIN or under SMALL of the object's size.
THIN, SMALL = 0.015, 0.4


def shared_nodes(records: list[Record], parts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the intersection over union of the nodes of each segment and each record.

    The records are by id, and `labels` has the id that each node had.
    """
    ids = np.array([record.id for record in records])
    rows = np.flatnonzero(parts)
    columns = np.searchsorted(ids, labels[rows])
    columns[np.append(ids, 0)[columns] != labels[rows]] = len(ids)
    columns[labels[rows] == 0] = len(ids)
    shape = parts.max(initial=0), len(ids) + 1
    cells = (parts[rows] - 1) * shape[1] + columns
    common = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    either = common.sum(axis=1, keepdims=True) + common.sum(axis=0) - common
    return (common / np.maximum(either, 1))[:, :-1]


def match(
    records: list[Record], bounds: np.ndarray, shares: np.ndarray, now: float, cutoff: float
) -> dict[int, Record]:
    """Pair segments with records, by the nodes that they share and by where each should now be.

    For a record that was last seen before the cutoff, only the nodes count.
    """
    scores = 2 * shares
    if recent := [column for column, each in enumerate(records) if each.last_seen >= cutoff]:
        scores[:, recent] += _nearness([records[column] for column in recent], bounds, now)
    columns = np.flatnonzero(scores.any(axis=0)).tolist()
    # An old id outweighs one that a brief split has just made.
    standing = [1 - 0.6 / math.sqrt(records[column].sightings or 1) for column in columns]
    scores = scores.take(columns, axis=1) * standing
    rows, places = linear_sum_assignment(scores, maximize=True)
    good = scores[rows, places] > 0.02
    pairs = zip(rows[good].tolist(), places[good].tolist(), strict=True)
    return {row: records[columns[place]] for row, place in pairs}


def _nearness(records: list[Record], bounds: np.ndarray, now: float) -> np.ndarray:
    """For each segment and record, how well the segment's place and size suit the record."""
    centres, diameters = (bounds[:, 0] + bounds[:, 1]) / 2, length(bounds[:, 1] - bounds[:, 0])
    absent, known = np.array([(now - each.last_seen, each.diameter) for each in records]).T
    last = np.array([record.seen.pose for record in records])[:, :3, 3]
    travel = np.array([record.velocity for record in records]) * absent[:, None]
    reach, way = known + 0.5 * np.minimum(absent, 0.1) + 1e-9, length(travel)
    rows, columns = np.nonzero(cdist(centres, last, 'sqeuclidean') < (reach + 1.5 * way) ** 2)
    offsets, travel = centres[rows] - last[columns], travel[columns]
    # While out of sight, the object may have kept moving or stopped.
    misses = np.min([length(offsets - share * travel) for share in (0, 0.5, 1)], axis=0)
    new, old = diameters[rows], known[columns]
    likeness = np.minimum(new, old) / np.maximum(np.maximum(new, old), 1e-9)
    nearness = np.zeros((len(bounds), len(records)))
    # A fragment of a thing may come out from behind an occluder, but not a far larger thing.
    nearness[rows, columns] = (
        np.maximum(1 - misses / (reach + 0.5 * way)[columns], 0)
        * (0.3 + likeness)
        * (new < 2.5 * old)
    )
    return nearness


def returning(records: list[Record], bounds: np.ndarray, rows: list[int]) -> dict[int, Record]:
    """Match these segments to the objects whose nodes are forgotten, by the objects' boxes."""
    if not (records and rows):
        return {}
    boxes: list[Box] = [record.box for record in records]
    centres, sizes = bounds[rows].mean(axis=1), length(bounds[rows, 1] - bounds[rows, 0])[:, None]
    diameters = length(np.array([box.size for box in boxes]))
    near = cdist(centres, [box.pose[:3, 3] for box in boxes]) < diameters / 2
    near &= sizes < LARGEST * diameters
    found: dict[int, Record] = {}
    for row, column in np.argwhere(near).tolist():
        record, box = records[column], boxes[column]
        inside = distances_outside(box.pose, box.size, centres[[row]])[0] < 0.1 * diameters[column]
        if inside and record not in found.values():
            found.setdefault(rows[row], record)
    return found


def strips(records: list[Record], boxes: list[Box]) -> set[Record]:
    """Return the records without an id whose segment is a fragment of a known object's side."""
    solids = [each.box for each in records if each.confirmed and min(each.box.size.tolist()) > THIN]
    new = [(record, box) for record, box in zip(records, boxes, strict=True) if not record.id]
    if not (solids and new):
        return set()
    radii = length(np.array([box.size for box in solids])) / 2
    sizes, found = np.array([box.size for _, box in new]), set()
    slight = (sizes.min(axis=1, keepdims=True) < THIN) | (
        length(sizes)[:, None] < 2 * SMALL * radii
    )
    apart = cdist([box.pose[:3, 3] for _, box in new], [box.pose[:3, 3] for box in solids])
    for row, column in np.argwhere(slight & (apart < radii)).tolist():
        (record, box), other = new[row], solids[column]
        points = transform(box.pose, CORNERS * box.size / 2)
        if np.abs(distances_outside(other.pose, other.size, points)).max() < THIN:
            found.add(record)
    return found
