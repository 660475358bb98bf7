"""All that was seen of an object: points of its surface, and the box around them."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from gng_perception.geometry import dot
from gng_perception.geometry.boxes import Box, fit_boxes, thin_groups
from gng_perception.objects.record import Record
from gng_perception.sensing.scan import Scan

# An object keeps a point in each voxel of about this share of its size. Finer is slower, and keeps
# more of the noise.
CELL = 1 / 16
# A voxel counts up to MOST_SAMPLES samples. With under STRAY of the object's mean count it is
# noise, and the box leaves it out.
MOST_SAMPLES, STRAY = 12, 0.3


def outlines(boxes: list[Box], samples: list[np.ndarray]) -> np.ndarray:
    """Return each sighting's horizontal diagonal, its height, and the height of its centroid over
    the box's centre. No rotation about up changes these."""
    poses, sizes = np.array([box.pose for box in boxes]), np.array([box.size for box in boxes])
    counts = np.array([len(each) for each in samples])
    means = np.add.reduceat(np.concatenate(samples), np.cumsum(counts) - counts) / counts[:, None]
    bulks = dot(means - poses[:, :3, 3], poses[:, :3, 2])
    return np.column_stack([np.hypot(sizes[:, 0], sizes[:, 1]), sizes[:, 2], bulks])


def carry_along(record: Record, scan: Scan, time: float) -> None:
    """Move a moving object's surface to where it is now, and keep what something else hides."""
    travel = record.velocity * (time - record.extended) if record.count else np.zeros(3)
    surface = record.surface + np.concatenate([travel, travel, [0]])
    rays = scan.ray_test(np.ascontiguousarray(surface[:, :3]))
    hidden = rays.closest < rays.ranges - record.box.size[0] - scan.tolerances(rays.ranges)
    record.surface, record.agreed, record.doubted = surface[hidden], 0, math.inf


def extend(
    records: list[Record], samples: dict[int, np.ndarray], origin: np.ndarray, time: float
) -> None:
    """Add each object's samples to its surface. Each voxel keeps its newest point."""
    if not records:
        return
    lengths = [(len(samples[each.id]), len(each.surface)) for each in records]
    groups = np.arange(1, len(records) + 1).repeat(np.sum(lengths, axis=1))
    rows, start = np.empty((len(groups), 7)), 0
    rows[:, 3:] = *origin, 1
    for record, (new, old) in zip(records, lengths, strict=True):
        rows[start : start + new, :3] = samples[record.id]
        rows[start + new : start + new + old] = record.surface
        start += new + old

    # Voxel sizes are powers of two, so that their borders stay put as an object grows.
    before = [each.box if len(each.surface) else each.seen for each in records]
    sizes = np.maximum([box.size for box in before], [each.seen.size for each in records])
    sides = 2 ** np.round(np.log2(CELL * sizes.max(axis=1).clip(0.01)))
    positions = np.ascontiguousarray(rows[:, :3])
    kept, cubes = thin_groups(positions, groups, sides)
    counts, owners = np.minimum(np.bincount(cubes, rows[:, 6]), MOST_SAMPLES), groups.take(kept)
    totals = np.bincount(owners)
    solid = counts >= STRAY * np.bincount(owners, counts).take(owners) / totals.take(owners)

    up, headings = records[0].seen.pose[:3, 2].copy(), np.array([b.pose[:3, 0] for b in before])
    boxes = fit_boxes(positions, groups * solid.take(cubes), len(records), up, headings)
    rows = rows.take(kept, axis=0)
    rows[:, 6] = counts
    spans = pairwise(np.cumsum(totals).tolist())
    shapes = outlines([each.seen for each in records], [samples[each.id] for each in records])
    for record, box, outline, (start, end) in zip(records, boxes, shapes, spans, strict=True):
        record.box, record.surface, record.count = box, rows[start:end].copy(), end - start
        record.outline, record.extended = outline, time
