"""Parting boxes that are packed flush. Only a thin dark line shows where one ends.

The line is a pixel or two wide, so it is sought among the samples' darkest pixels.
"""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import frame_around, length, unit
from gng_perception.mapping.view import GraphView
from gng_perception.objects._seams import darkest_line
from gng_perception.sensing.colour import DARK
from gng_perception.sensing.scan import Scan

# A face has at least so many samples, whose nodes' normals agree to this cosine.
LEAST_SAMPLES, FLAT = 200, 0.95
# Log ratios of brightness. A dark pixel is DIP under its sample's mean. A seam is VALLEY under both
# its sides, which the border of a printed panel is not.
DIP, VALLEY = 0.04, 0.1
# A seam has dark pixels for this share of its length, and stands out by this many deviations. Less
# finds fainter ones, and cuts more boxes along their print.
FILL, DEVIATIONS = 0.5, 3.2
# Metres. What is narrower is a box's printed margin.
NARROWEST = 0.035


def part_at_seams(graph: GraphView, numbers: np.ndarray, scan: Scan, owners: np.ndarray) -> None:
    """Give new numbers to the nodes beyond a seam. `owners` has each sample's node, or -1."""
    parts = np.append(numbers, 0).take(owners)
    waiting = (1 + np.flatnonzero(np.bincount(parts)[1:] >= LEAST_SAMPLES)).tolist()
    while waiting:
        nodes = np.flatnonzero(numbers == (number := waiting.pop()))
        normals, on_face = graph.normals[nodes], np.zeros(len(graph) + 1, bool)
        alike = normals @ normals[:: 1 + len(nodes) // 24].T > FLAT
        on_face[nodes] = alike[:, alike.sum(axis=0).argmax()]
        rows = np.flatnonzero(on_face.take(owners))
        if len(rows) >= LEAST_SAMPLES and (normal := _seam(scan, rows)) is not None:
            beyond = nodes[(graph.positions[nodes] - scan.origin) @ normal > 0]
            if 0 < len(beyond) < len(nodes):
                numbers[beyond] = numbers.max() + 1
                waiting += [number, numbers.max()]


def _seam(scan: Scan, rows: np.ndarray) -> np.ndarray | None:
    """The normal of the plane through the sensor and a seam among these samples, or None."""
    assert scan.colours is not None
    assert scan.darkest is not None
    rays, darkest = scan.points.take(rows, axis=0) - scan.origin, scan.darkest.take(rows, axis=0)
    axes, step = frame_around(unit(rays.sum(axis=0))), scan.sample_angle / 3
    lows = np.log(darkest[:, 3] + 3 * DARK)
    means = np.log(scan.colours.take(rows, axis=0) @ np.ones(3) + 3 * DARK)
    is_dark = means - lows > DIP
    dark = (rays + darkest[:, :3] @ scan.pose[:3, :3].T).compress(is_dark, axis=0)
    face, dark = (
        each @ axes[:, :2] / (each @ axes[:, 2:]).clip(0.3 * length(each)[:, None]) / step
        for each in (rays, dark)
    )
    stride, narrowest = 1 + len(face) // 1000, NARROWEST / length(rays.mean(axis=0)) / step
    x, y, offset, score = darkest_line(face[::stride].copy(), 1 / stride, dark, FILL, narrowest)
    if score < DEVIATIONS:
        return None
    across, on_line = face @ (x, y) - offset, np.abs(dark @ (x, y) - offset) <= 0.5
    sides = [means[np.abs(across - middle) < 2] for middle in (-4, 4)]
    darker = min(side.sum() / max(len(side), 1) for side in sides)
    is_valley = darker - lows[is_dark][on_line].mean() > VALLEY
    return axes @ (x, y, -offset * step) if is_valley else None
