"""From the memory's guesses to fitted poses: many are fitted cheaply, and few with care."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gng_perception.shapes.recall.retrieval import Guesses, lowest
from gng_perception.shapes.sampling import subsample
from gng_perception.shapes.support import Observation
from gng_perception.shapes.surface import TemplateSurface

# For each round: the number of points, the robust loss's scale at each ICP step as a share of the
# segment's diameter, and the number of guesses kept.
ROUNDS = (
    (40, np.array([0.15, 0.1, 0.07, 0.05]), 48),
    (96, np.array([0.06, 0.04, 0.03, 0.03, 0.03]), 16),
)
FINE_POINTS = 400
FINE_SCALES = np.array([4.0, 3, 2.5, 2.5])  # of the error that is expected
# ICP's loss alone is as low on a corner of a far larger template. These terms are added to it.
PRIOR_WEIGHT = 0.5  # of the memory's energy
CONFLICT_WEIGHT = 1.5  # of the share of the surface in free space or under a support
LIFT_WEIGHT, MAX_LIFT = 10.0, 0.02  # for each metre that a taught shape is off its support; metres
CROWDING = 0.02  # see `lowest`


def coarse_fit(observation: Observation, guesses: Sequence[Guesses]) -> list[Guesses]:
    """The best guesses, after ICP on a few of the points."""
    segment = observation.segment
    for count, shares, survivors in ROUNDS if guesses else ():
        points = subsample(segment.points, count)
        scales = np.maximum(2 * segment.radius * shares, 3 * observation.noise)
        fitted = []
        for each in guesses:
            surface, poses = each.surface, each.poses.copy()
            losses = surface.grid.align(
                points, poses, scales, observation.ground, segment.has_rays, False
            )
            energies = PRIOR_WEIGHT * each.energies + losses
            energies += _conflicts(observation, surface, poses, scales[-1])
            fitted.append(_distinct(Guesses(surface, poses, energies)))
        masks = lowest([each.energies for each in fitted], survivors, CROWDING)
        guesses = [
            Guesses(each.surface, each.poses[kept], each.energies[kept])
            for each, kept in zip(fitted, masks, strict=True)
            if kept.any()
        ]
    return list(guesses)


def ranked(guesses: Sequence[Guesses]) -> list[tuple[TemplateSurface, np.ndarray, float]]:
    """Each guess's surface, pose and energy, the likeliest first."""
    singles = [
        (each.surface, pose, float(energy))
        for each in guesses
        for pose, energy in zip(each.poses, each.energies, strict=True)
    ]
    return sorted(singles, key=lambda single: single[2])


def fine_fit(
    observation: Observation, surface: TemplateSurface, pose: np.ndarray, error: float
) -> np.ndarray:
    poses, points = pose[None].copy(), subsample(observation.segment.points, FINE_POINTS)
    scales = FINE_SCALES * np.hypot(error, observation.noise)
    surface.grid.align(
        points, poses, scales, observation.ground, observation.segment.has_rays, True
    )
    return poses[0]


def _conflicts(
    observation: Observation, surface: TemplateSurface, poses: np.ndarray, margin: float
) -> np.ndarray:
    """Each pose's energy for lying in free space, under a support, or off its taught height."""
    turns, shifts = poses[:, :3, :3], poses[:, None, :3, 3]
    points = ((surface.probes - shifts) @ turns).reshape(-1, 3)
    conflicts = observation.segment.sees_through(points, 2 * margin)
    for support in observation.supports:
        conflicts |= support.plane.heights(points) < -margin - support.thickness
    energies = CONFLICT_WEIGHT * conflicts.reshape(len(poses), -1).mean(axis=1)
    if observation.resting_on and not surface.is_whole:
        lifts = observation.resting_on.plane.heights((surface.corners - shifts) @ turns)[:, 0]
        energies += LIFT_WEIGHT * np.minimum(np.abs(lifts), MAX_LIFT)
    return energies


def _distinct(guesses: Guesses) -> Guesses:
    """The guesses, without those that converged to the same pose as a better one."""
    order = np.argsort(guesses.energies)
    poses = guesses.poses[order]
    turns = poses[:, :3, :3].reshape(-1, 9)
    places = np.einsum('ni,nij->nj', poses[:, :3, 3], poses[:, :3, :3]) / guesses.surface.size
    near = (turns @ turns.T > 1 + 2 * np.cos(0.12)) & (
        np.abs(places - places[:, None]).max(axis=2) < 0.03
    )
    kept = near.argmax(axis=0) == np.arange(len(poses))
    return Guesses(guesses.surface, poses[kept], guesses.energies[order][kept])
