"""The three scores, from graphs whose nodes have true labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gng_perception.objects.background import background_cues
from gng_perception.objects.merging import SURELY_SAME, edge_cues, find_solids, start_merging
from gng_perception.objects.scores import Score, Scores
from training.examples import Example
from training.network import fit_score

# For each score: the units of a network, and how many networks are averaged.
EDGE_UNITS, MERGE_UNITS, BACKGROUND_UNITS = (16, 1), (24, 4), (12, 4)
# The merging score is fitted to the pairs that it meets itself, so many times over.
ROUNDS = 3
# What two pieces of one panel of the background count for. More teaches it to merge into corners.
PANELS = 0.03
# A pair counts by this power of its smaller part's nodes, up to so many.
POWER, LARGEST = 0.8, 100
# Two parts of one thing with a gap between them are rare, so they count this many times.
ACROSS_GAPS = 2.0
# Of `_merging.pyx`: how many cues a pair has, and which of them are read here.
CUES, LOG_NODES, HAS_EDGES, MEAN_ODDS = 58, 12, 25, 26


def fit_scores(examples: Sequence[Example]) -> Scores:
    edge = _fit([_edges(each) for each in examples], EDGE_UNITS)
    # At first, parts merge by the mean odds of their border alone.
    hidden = np.zeros((CUES + 1, 1), np.float32)
    hidden[MEAN_ODDS] = 1
    scores, pairs = Scores(edge, Score(hidden, np.array([1, -1], np.float32)), edge), []
    for number in range(ROUNDS):
        some = examples if number == ROUNDS - 1 else examples[number::3]
        solids = [_solids(each, scores) for each in some]
        scores = replace(scores, background=_fit(solids, BACKGROUND_UNITS))
        pairs += [_pairs(each, scores) for each in some]
        pairs += [_pairs(_without_colour(each), scores) for each in examples[number::3]]
        scores = replace(scores, merge=_fit(pairs, MERGE_UNITS))
    return scores


def _without_colour(example: Example) -> Example:
    patches = example.patches
    graph = replace(patches.graph, colours=0 * patches.graph.colours)
    plain = replace(
        patches, graph=graph, coloured=patches.coloured & False, colours=0 * patches.colours
    )
    return replace(example, patches=plain)


def _fit(tables: list[tuple[np.ndarray, ...]], size: tuple[int, int]) -> Score:
    cues, truth, weights = (np.concatenate(column) for column in zip(*tables, strict=True))
    return fit_score(cues, truth, weights, *size)


def _agreement(example: Example, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """From pairs of rows of pixel counts: the chance that they are of one thing, and its weight.

    Two panels of the background may merge or not, and one panel's pieces count little.
    """
    first, second = (
        each**2 / (each**2).sum(axis=1, keepdims=True).clip(1) for each in (first, second)
    )
    panels, same = example.labels < 0, first * second
    both = (first @ panels) * (second @ panels)
    agreeing = same @ np.where(panels, PANELS, 1)
    weights = (first.sum(axis=1) * second.sum(axis=1) - both + PANELS * (same @ panels)).clip(0)
    return (agreeing / weights.clip(1e-6)).clip(0, 1), weights


def _edges(example: Example) -> tuple[np.ndarray, ...]:
    cues = edge_cues(example.patches)[::5].astype(np.float32)
    return cues, *_agreement(example, *example.counts[example.patches.edges[::5].T])


def _pairs(example: Example, scores: Scores) -> tuple[np.ndarray, ...]:
    trace: list[tuple[int, int, np.ndarray | None]] = []
    find_solids(example.patches, scores, trace)
    counts, scored = list(example.counts), [(np.zeros(CUES), *0 * example.counts[:2])]
    for number, (a, b, cues) in enumerate(trace):
        if cues is None:
            counts[a] = counts[a] + counts[b]
        elif cues[LOG_NODES] > 1.5 or number % 4 == 0:
            scored.append((cues, counts[a], counts[b]))
    cues, first, second = (np.array(column, np.float32) for column in zip(*scored, strict=True))
    truth, weights = _agreement(example, first, second)
    # A wrong answer costs as much as the smaller part is large.
    weights *= np.where(cues[:, HAS_EDGES] + (truth < 0.5) > 0, 1, ACROSS_GAPS)
    return cues, truth, weights * np.exp(cues[:, LOG_NODES]).clip(4, LARGEST) ** POWER


def _solids(example: Example, scores: Scores) -> tuple[np.ndarray, ...]:
    merger, layers = start_merging(example.patches, scores), scores.merge
    roots = merger.merge(SURELY_SAME, layers.hidden, layers.output)
    parts = np.unique(roots, return_inverse=True)[1]
    pixels = np.bincount(parts, example.counts.sum(axis=1))
    behind = np.bincount(parts, example.counts @ (example.labels < 0))
    weights = np.sqrt(pixels / pixels.sum())
    return background_cues(example.patches, parts), behind / pixels.clip(1), weights
