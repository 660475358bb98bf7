"""Which solids are background: the floor and walls of a bin, a shelf, a seat, a table's legs.

The background is large, has things before it and little behind it, and runs out of the view.
"""

from __future__ import annotations

import numpy as np

from gng_perception.gas.graph import at_ends
from gng_perception.geometry import dot, length, unit
from gng_perception.geometry.boxes import group_bounds
from gng_perception.objects.patches import Patches, squashed
from gng_perception.sensing.colour import opponent

# PROBES nodes represent the scene. A probe within about NEAR metres of a node counts as near.
PROBES, NEAR = 48, 0.3
# Every STRIDE-th node is compared with the probes, and so is one node of each part.
STRIDE = 4
# A node is on its part's outline if its neighbours there are off centre by this share of a spacing.
OUTLINE = 0.3
# How far outside an outline the rays are looked up, in spacings.
_OUTSIDE = np.array([1.5, 5.0])[:, None, None]


def background_cues(patches: Patches, parts: np.ndarray) -> np.ndarray:
    """Return a row of features for each part. Parts are numbered from 0, without gaps."""
    counts, areas = np.bincount(parts), patches.spacings**2
    sizes = np.bincount(parts, areas)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(parts, values * areas) / sizes

    def means(columns: np.ndarray) -> np.ndarray:
        return np.column_stack([mean(column) for column in columns.T])

    centres, normals, colours = map(means, (patches.positions, patches.normals, patches.colours))
    offsets = patches.positions - centres[parts]
    moments = means((offsets[:, :, None] * offsets[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    spreads = np.sqrt(np.linalg.eigvalsh(moments).clip(0) + mean(areas)[:, None] / 100)
    extents = np.diff(group_bounds(patches.positions, parts + 1, len(counts)), axis=1)[:, 0]
    some = np.union1d(np.unique(parts, return_index=True)[1], np.arange(0, len(parts), STRIDE))
    around = _surroundings(patches, some)
    ranges, seen = length(centres), patches.graph.seen
    return np.column_stack(
        [
            np.log(counts),
            np.log(spreads),
            np.log(ranges),
            np.log(sizes / (patches.graph.spacings**2 @ seen + 1e-9)),
            squashed(extents[:, 2] / 0.1),
            length(normals),
            normals[:, 2],
            dot(normals, centres) / ranges,
            mean(dot(offsets, patches.normals)) / spreads[:, 2],
            mean(squashed(patches.elevations / 0.03)),
            mean(np.isfinite(patches.beside)),
            mean(patches.beside < 0),
            np.full(len(counts), np.mean(patches.graph.planes[seen] > 0)),
            np.transpose(
                [np.bincount(parts[some], c) / np.bincount(parts[some]) for c in around.T]
            ),
            _outlines(patches, parts),
            _contacts(patches, parts, counts),
            mean(patches.coloured),
            np.sqrt(mean(length(patches.colours - colours[parts]) ** 2)),
        ]
    )


def _surroundings(patches: Patches, some: np.ndarray) -> np.ndarray:
    """Return features of `some` nodes: the shares of all probes, and of the near ones, in front of
    and behind the tangent plane; the share that is farther from the sensor; how far off centre the
    node is in the view; and how common its colour is."""
    graph = patches.graph
    rows = np.flatnonzero(graph.seen)
    rows = rows[np.argsort(patches.scan.bins_of(graph.positions[rows]) @ (1, 1000), kind='stable')]
    rows = rows[np.arange(PROBES) * len(rows) // PROBES]
    probes = ((graph.positions[rows] - patches.scan.origin) @ patches.axes).astype(np.float32)
    points, normals = (
        each[some].astype(np.float32) for each in (patches.positions, patches.normals)
    )
    squares = dot(points, points)[:, None] - 2 * points @ probes.T + dot(probes, probes)
    heights = normals @ probes.T - dot(normals, points)[:, None]
    margins, near = 0.01 + 0.15 * np.sqrt(squares.clip(0)), 1 / (1 + (squares / NEAR**2) ** 2)
    before, behind = heights > margins, heights < -margins
    rays = unit(points) @ unit(probes).T
    colours = opponent(graph.colours[rows]).astype(np.float32)
    own = patches.colours[some].astype(np.float32)
    contrasts = dot(own, own)[:, None] - 2 * own @ colours.T + dot(colours, colours)
    around = (1 - rays).mean(axis=1)
    return np.column_stack(
        [
            before.mean(axis=1),
            behind.mean(axis=1),
            (before * near).sum(axis=1) / (near.sum(axis=1) + 1),
            (behind * near).sum(axis=1) / (near.sum(axis=1) + 1),
            (length(probes) > length(points)[:, None]).mean(axis=1),
            np.log(around / around.mean() + 0.1),
            (contrasts < 0.2**2).mean(axis=1) * patches.coloured[some],
        ]
    )


def _outlines(patches: Patches, parts: np.ndarray) -> np.ndarray:
    """For each part, the shares of its outline beside which the rays end behind it, before it, or
    nowhere; close by and farther out."""
    edges = patches.edges.compress(np.equal(*at_ends(patches.edges, parts)), axis=0)
    steps = np.subtract(*at_ends(edges, patches.positions))
    both, ends = np.concatenate([steps, -steps]), edges.T.ravel()
    out = np.column_stack([np.bincount(ends, axis, len(parts)) for axis in both.T])
    out = out / np.bincount(ends, minlength=len(parts)).clip(1)[:, None]
    rows = np.flatnonzero(length(out) > OUTLINE * patches.spacings)
    spacings, count = patches.spacings[rows], parts.max() + 1
    probes = patches.positions[rows] + _OUTSIDE * unit(out[rows]) * spacings[:, None]
    beyond = patches.depths_beyond(probes) / spacings
    totals = np.bincount(parts[rows], minlength=count) + 1
    kinds = np.concatenate([beyond > 1, beyond < -1, np.isnan(beyond)])
    return np.transpose([np.bincount(parts[rows], kind, count) / totals for kind in kinds])


def _contacts(patches: Patches, parts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each part: how many edges lead to other parts, how they rise out of its surface, how
    large those parts are beside it, and how they differ in colour."""
    edges = patches.edges.compress(np.not_equal(*at_ends(patches.edges, parts)), axis=0)
    own, other = np.concatenate([edges, edges[:, ::-1]]).T
    rises = dot(unit(patches.positions[other] - patches.positions[own]), patches.normals[own])
    larger = squashed(np.log(counts[parts[other]] / counts[parts[own]]))
    contrasts = squashed(length(patches.colours[other] - patches.colours[own]) / 0.2)
    totals = np.bincount(parts[own], minlength=len(counts)) + 1
    sums = [np.bincount(parts[own], each, len(counts)) for each in (rises, larger, contrasts)]
    return np.transpose([np.log(totals), *(each / totals for each in sums)])
