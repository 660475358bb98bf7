"""The route from a segment to verified poses: retrieve, fit, verify."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gng_perception.geometry import inverse, make_pose, transform
from gng_perception.shapes.model import Model
from gng_perception.shapes.recall.cloud import LabelledCloud
from gng_perception.shapes.recall.registration import coarse_fit, fine_fit, ranked
from gng_perception.shapes.recall.retrieval import Guesses, retrieve
from gng_perception.shapes.recall.verification import (
    EMBEDDED,
    EXTRA_PARTS,
    HEIGHT,
    Evidence,
    expected_error,
    verify,
)
from gng_perception.shapes.support import MIN_POINTS, UPRIGHT, Observation
from gng_perception.shapes.surface import TemplateSurface

# Raising any of these misses fewer objects and takes longer.
MAX_VERIFIED = 8
ENERGY_MARGIN = 0.3  # fits within this energy of the best one are verified
CONVINCING = 0.3  # a match with a lower cost ends the search
PROMISING = 4.0  # a match with a higher cost gets no second search
SECOND_SEARCH = 120  # guesses in the second search, all at the leading template
HEAD_START = 0.15  # in cost, for an upright pose and for the last frame's, over their mirror twins
HELD_REACHES = 0.2, 0.05  # of the diameter: the inlier distance before and after a first fit
# An object has not moved if under this share of it is off by this share of its diameter.
MAX_OUT_OF_PLACE, IN_PLACE = 0.1, 0.025


@dataclass(frozen=True, eq=False)
class Match:
    """A surface, fitted to an object and verified."""

    surface: TemplateSurface
    observation: Observation
    pose: np.ndarray  # from the view frame to the surface's
    evidence: Evidence
    preference: float  # the cost less any head start

    @property
    def template_pose(self) -> np.ndarray:
        """From the template's frame to the cloud's."""
        return self.observation.segment.pose @ inverse(self.pose) @ make_pose(-self.surface.centre)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """The distances from the surface of points in the cloud's frame."""
        return self.surface.distances(points, self.pose @ inverse(self.observation.segment.pose))

    def agrees_with(self, observation: Observation) -> bool:
        """Whether a later, perhaps very partial, view agrees with this pose."""
        segment, surface = observation.segment, self.surface
        margin = IN_PLACE * surface.size + 2 * observation.noise
        pose = self.pose @ inverse(self.observation.segment.pose) @ segment.pose
        astray = surface.distances(segment.points, pose) > margin
        vacated = segment.sees_through(surface.probes, margin, inverse(pose))
        return bool(max(astray.mean(), vacated.mean()) < MAX_OUT_OF_PLACE)


def search(
    observation: Observation, models: Sequence[Model], temperature: float, tolerance: float
) -> list[Match]:
    matches = _verified(observation, retrieve(observation, models, temperature), tolerance)
    lead = min(matches, key=lambda match: match.evidence.cost, default=None)
    if lead and CONVINCING < lead.evidence.cost < PROMISING:
        # The coarse grids hardly resolve the yaw of a nearly symmetric object, such as a mug.
        leading = [model for model in models if model.surface is lead.surface]
        guesses = retrieve(observation, leading, temperature, SECOND_SEARCH)
        matches += _verified(observation, guesses, tolerance, MAX_VERIFIED // 2)
    return matches


def follow(observation: Observation, earlier: Match, tolerance: float) -> Match:
    """Refit an earlier frame's match, shifted with the centroid or else from its old pose."""
    now, before, surface = observation.segment, earlier.observation.segment, earlier.surface
    stayed = earlier.pose @ inverse(before.pose) @ now.pose
    shift = transform(earlier.pose, before.centre) - transform(stayed, now.centre)
    moved = make_pose(shift) @ stayed
    match = fitted(observation, surface, moved, tolerance, 2 * HEAD_START)
    # A match that was already poor is not worth a second try.
    if earlier.evidence.cost > 1 or match.evidence.cost < earlier.evidence.cost + CONVINCING:
        return match
    starts = Guesses(surface, np.array([stayed, moved]), np.zeros(2))
    (fits,) = coarse_fit(observation, [starts])
    pose = fits.poses[np.argmin(fits.energies)]
    return fitted(observation, surface, pose, tolerance, 2 * HEAD_START)


def follow_held(
    cloud: LabelledCloud, object_id: int, earlier: Match, tolerance: float
) -> Match | None:
    """As `follow`, for an object that has become one segment with the hand that holds it."""
    points, match = cloud.points_of(object_id), earlier
    for reach in HELD_REACHES:
        kept = match.distances(points) < reach * match.surface.size
        # The first distance may include the whole hand. If the last includes all, there is no hand.
        if np.count_nonzero(kept) < MIN_POINTS or (kept.all() and reach == HELD_REACHES[-1]):
            return None
        segment = cloud.reduced(object_id, kept).segments(object_id)[0].thinned()
        match = follow(match.observation.followed_by(segment), match, tolerance)
    return replace(match, evidence=match.evidence.without(EXTRA_PARTS, EMBEDDED, HEIGHT))


def match_part(
    cloud: LabelledCloud, object_id: int, matches: Sequence[Match], tolerance: float
) -> Match | None:
    """A match to a part of the segment, if one is good once the other points are left out."""
    lead = min(matches, key=lambda match: match.evidence.part_only.cost)
    if lead.evidence.part_only.cost > PROMISING:
        return None
    part = follow_held(cloud, object_id, lead, tolerance)
    return part if part and part.evidence.cost < 1 else None


def _verified(
    observation: Observation, guesses: list[Guesses], tolerance: float, limit: int = MAX_VERIFIED
) -> list[Match]:
    """Verify the best fits, and enough others to see whether another template does as well."""
    fits = ranked(coarse_fit(observation, guesses))
    matches: list[Match] = []
    # The (surface, upright) pairs that need no further fit, since one was convincing.
    settled: set[tuple[TemplateSurface, bool]] = set()
    for surface, pose, energy in fits:
        if len(matches) == limit or energy > fits[0][2] + ENERGY_MARGIN:
            break
        upright = bool(pose[2, :3] @ observation.ground[:3] > UPRIGHT)
        if (surface, upright) not in settled:
            matches.append(fitted(observation, surface, pose, tolerance, HEAD_START * upright))
            if matches[-1].evidence.cost < CONVINCING:
                settled |= {(surface, upright), (surface, False)}
    return matches


def fitted(
    observation: Observation,
    surface: TemplateSurface,
    pose: np.ndarray,
    tolerance: float,
    head_start: float = 0.0,
) -> Match:
    """The surface, registered from a pose that is nearly right, and verified."""
    pose = fine_fit(observation, surface, pose, expected_error(observation, surface, tolerance))
    evidence = verify(observation, surface, pose, tolerance)
    return Match(surface, observation, pose, evidence, evidence.cost - head_start)
