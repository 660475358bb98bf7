"""Segmenting the fine nodes into solids, by merging the parts that most likely belong together.

Things that touch meet in a concave crease, a step or a change of colour, while one thing's own
faces meet in convex edges. A single edge is too noisy to tell, so borders and parts are scored.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from gng_perception.gas.graph import at_ends, edges_among, mostly
from gng_perception.geometry import dot, length, unit
from gng_perception.objects._merging import Merger
from gng_perception.objects.appendages import with_appendages
from gng_perception.objects.background import background_cues
from gng_perception.objects.patches import Patches, squashed
from gng_perception.objects.scores import Scores
from gng_perception.sensing.colour import palette_shares

# Log-odds. Parts whose border's edges average SAME_FACE merge without the merge network: less is
# quicker, and leaks across more creases. Other parts merge from SURELY_SAME on, and then, once the
# background is set aside, from SAME_THING.
SAME_FACE, SURELY_SAME, SAME_THING = 5.0, 2.0, 0.0
# Parts are also tried across a gap of up to about this many of the larger one's RMS radii.
REACH = 3.5
# A sliver has more edges to one larger solid than of its own, and enough nodes to pass for a thing.
SLIVER_NODES = 6
# A part of one or two nodes joins a face at this much less. That halves the pairs that are scored.
FRAGMENT_LENIENCY = 1.5


def find_solids(
    patches: Patches, scores: Scores, trace: list | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each node: the row of one node of its solid, and whether that is background.

    `trace` is as for `Merger.merge`.
    """
    merger = start_merging(patches, scores, trace)
    layers = scores.merge.hidden, scores.merge.output
    roots, parts = np.unique(merger.merge(SURELY_SAME, *layers, trace), return_inverse=True)
    chances = np.zeros(len(roots))
    if patches.scan.is_close_up:
        chances[:] = expit(scores.background(background_cues(patches, parts)))
    # A flat thing looks like its support in all but colour.
    chances[parts[mostly(parts, patches.graph.flat[patches.rows])]] = 0
    background = chances > 0.5
    merger.set_aside(roots, chances, background)
    merger.merge(SAME_THING, *layers, trace)
    merger.bridge(REACH)
    solids = merger.merge(SAME_THING, *layers, trace)
    edges = edges_among(patches.edges, ~background[parts])
    solids = _without_slivers(solids, edges)
    return with_appendages(patches, solids, background[parts]), background[parts]


def _without_slivers(solids: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Join each sliver, such as the bottom of a crease, to the solid that it borders most."""
    count, sizes, (first, second) = len(solids), np.bincount(solids), at_ends(edges, solids)
    inner = np.bincount(first[first == second], minlength=count)
    small, large = np.where(sizes[first] < sizes[second], (first, second), (second, first))
    pairs = (small * count + large)[(sizes[small] < sizes[large]) & (sizes[small] >= SLIVER_NODES)]
    pairs, borders = np.unique(pairs, return_counts=True)
    order = np.argsort(borders)
    pairs = pairs[order][(borders > inner[pairs // count])[order]]
    targets = np.arange(count)
    targets[pairs // count] = pairs % count  # the longest border is the last
    return targets[targets[solids]]


def start_merging(patches: Patches, scores: Scores, trace: list | None = None) -> Merger:
    """Return a `Merger` in which the nodes have been merged into faces."""
    merger = Merger(
        _node_table(patches), patches.graph.ids[patches.rows], patches.scan.image, patches.to_image
    )
    cues = edge_cues(patches)
    odds = scores.edge(cues).clip(-6, 6)
    merger.connect(patches.edges, np.column_stack([odds, cues[:, :2]]))
    for leniency in 0, FRAGMENT_LENIENCY:
        merger.merge_by_edges(SAME_FACE, leniency, trace)
    return merger


def edge_cues(patches: Patches) -> np.ndarray:
    """A row for each edge, which starts with its convexity and its contrast in colour."""
    edges, graph = patches.edges, patches.graph
    (start, end), (first, second) = (
        at_ends(edges, v) for v in (patches.positions, patches.normals)
    )
    lengths, middles = length(end - start) + 1e-9, (start + end) / 2
    along, rays = (end - start) / lengths[:, None], unit(middles)
    rise, fall, bend = dot(along, first), dot(along, second), length(second - first)
    thicknesses = np.add(*at_ends(edges, graph.thicknesses[patches.rows])) / 2 + 1e-4
    step, groove = np.abs(rise + fall) / 2, patches.depths_beyond(middles) / thicknesses
    coloured = np.logical_and(*at_ends(edges, patches.coloured))
    change = np.subtract(*at_ends(edges, patches.colours)) * coloured[:, None]
    own = [
        fall - rise,
        squashed(length(change) / 0.2),
        bend,
        step,
        squashed(np.nan_to_num(groove)),
    ]
    degrees = np.bincount(edges.ravel(), minlength=len(patches.rows))
    means = [
        np.bincount(edges.ravel(), cue.repeat(2), len(degrees)) / degrees.clip(1) for cue in own
    ]
    around = [np.add(*at_ends(edges, mean)) for mean in (*means, degrees / 6)]
    return np.transpose(
        [
            *own,
            *around,
            np.isnan(groove),
            squashed(step * lengths / thicknesses),
            np.log(lengths / thicknesses),
            np.log(lengths / np.add(*at_ends(edges, patches.spacings))),
            np.abs(dot(along, rays)),
            np.maximum(dot(first, rays), dot(second, rays)),
            np.minimum(length(first), length(second)),
            coloured,
            squashed(np.hypot(change[:, 0], change[:, 1]) / 0.2),
        ]
    )


def _node_table(patches: Patches) -> np.ndarray:
    """Return a row for each node, in the layout of `_merging.Node`."""
    return np.column_stack(
        [
            patches.positions,
            patches.normals,
            patches.colours,
            patches.spacings,
            patches.elevations,
            np.isfinite(patches.beside),
            patches.coloured,
            palette_shares(patches.colours),
        ]
    )
