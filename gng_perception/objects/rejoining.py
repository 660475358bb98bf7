"""Joining the parts of one object that convexity leaves apart."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from gng_perception.geometry import dot, frame_around, length, unit
from gng_perception.geometry.planes import LEVEL
from gng_perception.objects import _pairs
from gng_perception.objects.parts import Parts
from gng_perception.sensing.scan import Scan

# Fewer nodes than this say too little about a shape.
LEAST_NODES = 6
# An appendage has at most this share of its body's nodes.
APPENDAGE = 0.17
# Metres. A small part on a longer body is a thing of its own, on a stool or in a bin.
LONGEST_BODY = 0.3
# An appendage is within this many spacings of its body: a sensor often misses the joint.
REACH = 3.0
# A part this small is a fragment of whatever it touches.
FRAGMENT = 10
# A waist has this many edges, which are on average less concave than this.
WAIST_EDGES, WAIST_CONCAVITY = 3, 0.28
# A part is rounded if no flat face, whose normals agree to this cosine, is this share of it.
ROUNDED, PARALLEL = 0.35, 0.98


@dataclass(frozen=True, eq=False)
class _Wall:
    """A part's upright nodes, seen from above."""

    positions: np.ndarray  # (n, 2)
    normals: np.ndarray  # (n, 2) unit
    rim: np.ndarray  # which of them are at the top


def join_vessels(parts: Parts, up: np.ndarray) -> None:
    """Join the inside of a mug or a bowl to its outside: both curve round one axis, to one rim."""
    axes, graph = frame_around(up), parts.graph
    positions, normals = graph.positions @ axes, graph.normals @ axes[:, :2]
    upright, normals = length(normals) > 0.45, unit(normals)

    numbers = [part for part, rows in parts.members.items() if len(rows) >= LEAST_NODES]
    if len(numbers) < 2:
        return

    # The normals of a concave wall lean toward its own middle.
    rows, starts = parts.stacked(numbers)
    weights, sizes = upright[rows], np.diff(starts, append=len(rows))
    counts = np.add.reduceat(weights, starts, dtype=int)
    flat = positions.take(rows, axis=0)[:, :2]
    middles = np.add.reduceat(flat * weights[:, None], starts) / np.maximum(counts, 1)[:, None]
    offsets = (flat - middles.repeat(sizes, axis=0)) * weights[:, None]
    spans = np.add.reduceat(length(offsets), starts)
    hollow = np.add.reduceat(dot(offsets, normals.take(rows, axis=0)), starts) < -0.25 * spans
    tops = np.maximum.reduceat(np.where(weights, positions[rows, 2], -1e30), starts)
    radii = spans / np.maximum(counts, 1)

    @cache
    def wall(index: int) -> _Wall:
        own = rows[starts[index] : starts[index] + sizes[index]]
        own = own[upright[own]]
        rim = positions[own, 2] > tops[index] - 2 * graph.spacings[own[0]]
        return _Wall(positions[own, :2], normals[own], rim)

    for i in np.flatnonzero(hollow & (counts >= LEAST_NODES)).tolist():
        near = (length(middles - middles[i]) < 5.5 * radii[i]) & (
            abs(tops - tops[i]) < 0.9 * radii[i]
        )
        for j in np.flatnonzero(near & (counts >= LEAST_NODES)).tolist():
            both = i != j and numbers[i] in parts.members and numbers[j] in parts.members
            if both and _share_a_rim(wall(i), wall(j)):
                parts.join(numbers[i], numbers[j])


def _share_a_rim(inside: _Wall, other: _Wall) -> bool:
    width = np.ptp(inside.positions, axis=0).max()
    rim = np.concatenate([inside.positions[inside.rim], other.positions[other.rim]])
    middle = rim.sum(axis=0) / len(rim)
    rim -= middle
    # The least-squares circle (Kåsa).
    (xx, xy), (_, yy) = (rim.T @ rim).tolist()
    centre = dot(rim, rim) @ rim @ [[yy, -xy], [-xy, xx]] / (2 * (xx * yy - xy * xy) + 1e-30)
    radii = length(rim - centre)
    radius = radii.sum() / len(rim)
    if radius > 1.2 * width or radii @ radii / len(rim) > (1 + 0.17**2) * radius**2:
        return False
    inward, radial = (
        dot(unit(wall.positions - middle - centre), wall.normals) for wall in (inside, other)
    )
    return bool(inward.mean() < -0.75 and np.abs(radial).mean() > 0.75)


def join_across_gaps(parts: Parts, scan: Scan) -> None:
    """Join parts that continue each other behind an occluder."""
    numbers = [part for part, rows in parts.members.items() if len(rows) >= LEAST_NODES]
    if len(numbers) < 2:
        return
    rows, starts = parts.stacked(numbers)
    table, sizes = parts.graph.table.take(rows, axis=0), np.diff(starts, append=len(rows))
    low, high = (f.reduceat(table[:, :3], starts) for f in (np.minimum, np.maximum))
    centres, diameters = (low + high) / 2, length(high - low)
    apart = length(np.maximum(low[:, None] - high, low - high[:, None]).clip(0))
    shaped = np.add.reduceat(length(table[:, 3:6]), starts) > 0.6 * sizes
    occluded = shaped[:, None] & shaped & (apart < 1.5 * np.maximum.outer(diameters, diameters))
    # Two pieces of one face lie in each other's mean plane, roughly.
    facings = unit(np.add.reduceat(table[:, 3:6], starts))
    ways = unit(centres[:, None] - centres)
    occluded &= (facings @ facings.T > 0.5) & (
        np.abs(dot(ways, unit(facings[:, None] + facings))) < 0.6
    )
    pairs = np.argwhere(np.triu(occluded, 1))

    homes = np.array(numbers)
    for i, j in pairs[np.argsort(apart[tuple(pairs.T)], kind='stable')].tolist():
        a, b = int(homes[i]), int(homes[j])
        if a == b:
            continue
        both = parts.compare(a, b)
        if both.concavity < 0.08 and both.continuation > 0.4 and _hidden(parts, a, b, scan):
            parts.join(a, b)
            homes[homes == b] = a


def _hidden(parts: Parts, a: int, b: int, scan: Scan) -> bool:
    """Whether something nearer hides the way from one part to the other."""
    first, second = (
        parts.graph.positions[rows[:: 1 + len(rows) // 24]]
        for rows in (parts.members[a], parts.members[b])
    )
    distances = length(first[:, None] - second)
    starts = np.concatenate([first, first[distances.argmin(axis=0)]])
    ends = np.concatenate([second[distances.argmin(axis=1)], second])
    shares = np.linspace(0.1, 0.9, 9)[:, None, None]
    rays = scan.ray_test((starts + shares * (ends - starts)).reshape(-1, 3))
    behind = (rays.ranges - rays.closest) / parts.graph.spacings[parts.members[a][0]]
    through = rays.absent & np.isfinite(rays.closest)
    return bool(through.mean() < 0.02 and (behind > 1.5).mean() > 0.2)


def join_appendages(parts: Parts, up: np.ndarray, standing: np.ndarray) -> None:
    """Give fragments to what they touch, and handles and spouts too: they rest on nothing."""
    for part in sorted(parts.members, key=parts.size):
        borders = parts.borders[part]
        if borders and parts.size(part) < FRAGMENT:
            body = max(borders, key=lambda b: borders[b].convexity + 0.6 * borders[b].edges)
            parts.join(body, part)

    graph = parts.graph
    numbers = np.empty(len(graph.rows), int)
    for part, rows in parts.members.items():
        numbers[rows] = part
    positions, level = graph.positions.copy(), graph.normals @ up > LEVEL
    largest = APPENDAGE * max(map(parts.size, parts.members))
    for part in sorted(parts.members, key=parts.size):
        rows = parts.members[part]
        if not LEAST_NODES <= len(rows) < largest or standing[rows].any():
            continue
        near = _pairs.near(positions, rows, REACH * graph.spacings[rows].mean())
        near = near[numbers[near] != part]
        if len(near):
            counts = np.bincount(numbers[near])
            body = int(counts.argmax())
            under = level[near] & (positions[near] @ up < (positions[rows] @ up).min())
            alone = counts[body] > 0.6 * len(near)
            small = np.ptp(positions[parts.members[body]], axis=0).max() < LONGEST_BODY
            if alone and small and under.sum() < 3 and len(rows) < APPENDAGE * parts.size(body):
                numbers[rows] = body
                parts.join(body, part)


def join_waists(parts: Parts) -> None:
    """Join the rounded parts of a tool or a toy. Between two things, the crease is sharper.

    Nothing so joined gets longer than a tool, or an arm would be one with all that it holds.
    """

    def is_short(a: int, b: int) -> bool:
        positions = parts.graph.positions[np.concatenate([parts.members[a], parts.members[b]])]
        return bool(np.ptp(positions, axis=0).max() < LONGEST_BODY)

    def is_rounded(part: int) -> bool:
        rows = parts.members[part]
        normals = parts.graph.normals[rows[:: 1 + len(rows) // 40]]
        return bool(np.mean(normals @ normals.T > PARALLEL, axis=0).max() < ROUNDED)

    for part in sorted(parts.members, key=parts.size):
        waists = {
            other: border.convexity / border.edges
            for other, border in parts.borders[part].items()
            if border.edges >= WAIST_EDGES and border.convexity > -WAIST_CONCAVITY * border.edges
        }
        bodies = [other for other in waists if is_short(part, other) and is_rounded(other)]
        if bodies and is_rounded(part):
            parts.join(max(bodies, key=waists.__getitem__), part)
