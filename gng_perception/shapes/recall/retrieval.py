"""A dense Hopfield memory of views: a segment's occupancy grid recalls templates and poses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from gng_perception.geometry import make_pose
from gng_perception.memory import boltzmann_weights
from gng_perception.shapes.colours import NEUTRAL_SIMILARITY, similarity
from gng_perception.shapes.model import Model
from gng_perception.shapes.sampling import subsample
from gng_perception.shapes.segment import Segment
from gng_perception.shapes.support import UPRIGHT, Observation
from gng_perception.shapes.surface import TemplateSurface
from gng_perception.shapes.view_patterns import ROLLS, SIDE, occupancy

# The cue. Occlusion moves a segment's centroid, so it is tried at shifts of up to two cells.
MAX_SHIFT = 2
FREE_WEIGHT = 0.15  # of a cell seen to be free, against an occupied one
SIZE_RATIOS = 0.3, 1.7  # the range of the segment's diameter over a candidate template's
COLOUR_ENERGY = 1.0  # for each unit of colour similarity

# The prior against a tilted pose on a support, for a whole and for a taught template.
TILT_ENERGY, TAUGHT_TILT_ENERGY = 0.02, 0.15

# How many guesses go on to ICP. More misses fewer objects and takes longer.
MAX_GUESSES, MAX_GUESSES_A_TEMPLATE = 160, 24
MIN_WEIGHT = 1e-3  # Boltzmann weight, as a share of the greatest

_STEPS = np.indices((2 * MAX_SHIFT + 1,) * 3).reshape(3, -1).T - MAX_SHIFT
SHIFTS = _STEPS[_STEPS**2 @ (1, 1, 3) <= 4]
CUE_SIDE = SIDE + 2 * MAX_SHIFT
CUE_CELLS = np.indices((CUE_SIDE,) * 3).reshape(3, -1).T - (CUE_SIDE - 1) / 2
# For each cell of a pattern and each shift, the flat index of the cue's cell.
SHIFTED_CELLS = (np.indices((SIDE,) * 3).reshape(3, -1).T[:, None] + SHIFTS + MAX_SHIFT) @ (
    CUE_SIDE ** np.arange(2, -1, -1)
)


@dataclass(frozen=True, eq=False)
class Guesses:
    """Poses of one surface, each with an energy: the lower, the likelier."""

    surface: TemplateSurface
    poses: np.ndarray  # (n, 4, 4), from the view frame to the surface's
    energies: np.ndarray


def retrieve(
    observation: Observation,
    models: Sequence[Model],
    temperature: float,
    limit: int = MAX_GUESSES_A_TEMPLATE,
) -> list[Guesses]:
    """The templates and poses that get a significant Boltzmann weight at this temperature."""
    segment, up = observation.segment, observation.ground[:3]
    cues, found, all_energies = cache(partial(_cues, segment)), [], []
    for model in models:
        surface, stored = model.surface, model.patterns
        if not SIZE_RATIOS[0] < 2 * segment.radius / surface.size < SIZE_RATIOS[1]:
            continue
        reduced = cues(stored.cell).take(stored.used, axis=0).T @ stored.basis
        overlaps = reduced @ stored.patterns.T
        energies = 1 - overlaps.max(axis=0)
        if len(stored.colour_grids) and segment.colour_cues is not None:
            similarities = similarity(segment.colour_cues, stored.colour_grids)
            energies += COLOUR_ENERGY * (NEUTRAL_SIMILARITY - similarities).repeat(ROLLS)
        if observation.resting_on:
            tilted = stored.uprightness(up) < UPRIGHT
            energies += tilted * (TILT_ENERGY if surface.is_whole else TAUGHT_TILT_ENERGY)
        rows = np.argpartition(energies, min(limit, len(energies) - 1))[:limit]
        found.append((model, rows, overlaps[:, rows]))
        all_energies.append(energies[rows])
    if not found:
        return []
    weights = boltzmann_weights(np.concatenate(all_energies), temperature)
    count = min(int(np.count_nonzero(weights >= MIN_WEIGHT * weights.max())), MAX_GUESSES)
    guesses, masks = [], lowest(all_energies, count)
    for (model, rows, overlaps), energies, kept in zip(found, all_energies, masks, strict=True):
        if kept.any():
            shifts = model.patterns.cell * SHIFTS[overlaps[:, kept].argmax(axis=0)]
            poses = model.patterns.poses(rows[kept], segment.centre + shifts)
            guesses.append(Guesses(model.surface, poses, energies[kept]))
    return guesses


def lowest(energies: Sequence[np.ndarray], count: int, crowding: float = 0) -> list[np.ndarray]:
    """For each template's energies, a mask of those among the `count` lowest overall.

    A guess is penalised by `crowding` for each better guess at the same template. Otherwise the
    equal poses of one round shape would take every place.
    """
    ranks = [each + crowding * each.argsort().argsort() for each in energies]
    limit = np.sort(np.concatenate(ranks))[:count][-1]
    return [rank <= limit for rank in ranks]


def _cues(segment: Segment, cell: float) -> np.ndarray:
    """A column of cells for each shift: positive if occupied, negative if free, else zero."""
    points = subsample(segment.points, 600) - segment.centre
    grid = occupancy(np.ascontiguousarray(points.T[None] / cell), CUE_SIDE).ravel()
    to_view = make_pose(segment.centre) * (cell, cell, cell, 1)
    grid[(grid == 0) & segment.sees_through(CUE_CELLS, cell, to_view)] = -FREE_WEIGHT * grid.max()
    return grid.take(SHIFTED_CELLS, mode='clip')  # this mode is the quickest
