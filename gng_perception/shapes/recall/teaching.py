"""Teaching by showing: taking a view of an object, and joining it to the earlier ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gng_perception.geometry import inverse, length, make_pose, transform, upright_pose
from gng_perception.geometry.planes import Plane
from gng_perception.shapes.recall.cloud import LabelledCloud
from gng_perception.shapes.recall.registration import coarse_fit, fine_fit, ranked
from gng_perception.shapes.recall.retrieval import Guesses
from gng_perception.shapes.recall.verification import TAUGHT, blur, expected_error
from gng_perception.shapes.sampling import quantile, subsample
from gng_perception.shapes.support import UPRIGHT, Observation, Support, find_supports, split_error
from gng_perception.shapes.surface import TemplateSurface
from gng_perception.shapes.templates import Taught, Template
from gng_perception.shapes.views import View, surface_of

MIN_POINTS = 120
MAX_BLUR = 0.85  # the largest `blur` of an object that can be taught

# Limits for joining views. Stricter keeps more apart; looser lets in views of other objects.
MIN_OVERLAP = 0.3  # of a view, with those that it joins
MAX_CONFLICT = 0.03  # of the points of either, in space that the other saw to be free
MAX_LIFT = 1.5  # the difference in height, in expected errors
TOLERANCE = 0.001  # metres
YAWS = 24


def taught(
    known: Template | None, cloud: LabelledCloud, *ids: int, new_pose: bool = False
) -> Taught:
    """The taught template `known`, if there is one, with a view of the object with these ids."""
    if known is not None and not isinstance(known, Taught):
        raise ValueError('that name belongs to a template that was not taught; replace it first')
    if not ids:
        raise ValueError(f'give the id of the object to teach, one of {list(cloud.members)}')
    view = _take_view(cloud.joined(ids), ids[0])
    template = Taught(tuple(_joined(known.views if known else (), view)))
    if known and template.parts > known.parts and not new_pose:
        raise ValueError(
            'this view matches none of the earlier ones, so it may show another object. Turn the '
            'object less far, or if it is the right one give --new-pose (new_pose=True in Python)'
        )
    return template


def _take_view(cloud: LabelledCloud, object_id: int) -> View:
    segments = cloud.segments(object_id, limit=30_000)
    if (count := len(segments[0].points)) < MIN_POINTS:
        raise ValueError(
            f'object {object_id} has {count} points and teaching needs {MIN_POINTS}; '
            'bring it nearer to the sensor'
        )
    for segment in segments:
        supports = find_supports(segment.thinned())
        if supports and supports[0].plane.offset < 0:  # the viewpoint is above it
            break
    else:
        behind = segment.backdrop[:, 2] > segment.distance + segment.radius
        if not cloud.has_rays or 2 * behind.sum() <= len(behind):
            raise ValueError(f'object {object_id} must be seen with the surface that it stands on')
        supports = ()  # it is held, far from any plane
    observation = Observation.of(segment, supports)
    error = np.hypot(TAUGHT.waviness_gain * observation.waviness, TOLERANCE)
    # Use the radius of a disc of the same area: a pen is long, but shows little shape.
    radius = segment.distance * np.sqrt(observation.segment.solid_angle / np.pi)
    if max(blur(observation, error, TAUGHT), error / radius / TAUGHT.blur) > MAX_BLUR:
        raise ValueError(
            f'object {object_id} is too small or flat for the noise at that range, and other '
            'things would pass for it; bring it nearer to the sensor'
        )
    support = observation.resting_on
    if not support:  # the support is hidden or far, so put one at its lowest points
        lowest = quantile(observation.segment.points @ observation.up, 0.01)
        support = Support(Plane(observation.up, lowest), observation.noise, observation.waviness)
    return View.of(observation.segment, support)


def _joined(views: Sequence[View], new: View) -> list[View]:
    """The views with `new` added, which may also link parts that were separate."""
    parts = sorted({view.part for view in views})
    for part in parts:
        if (placed := _placed(new, views, part)) is not None:
            break
    else:
        return [*views, replace(new, part=max(parts, default=-1) + 1)]
    result = [*views, placed]
    for index, view in enumerate(result):
        if view.part > part:
            result[index] = _placed(view, result, part) or view
    return result


def _placed(view: View, views: Sequence[View], part: int) -> View | None:
    """The view registered to that part, or None if no pose overlaps it without contradiction."""
    members = [other for other in views if other.part == part]
    surface, observation = surface_of(members), view.observation
    error = expected_error(observation, surface, TOLERANCE)
    steps = np.indices((3, 3, 1)).reshape(3, -1).T - (1, 1, 0)
    places = steps * surface.size / 8 - (0, 0, surface.centre[2])
    centred = make_pose(-view.placed.mean(axis=0) * (1, 1, 0)) @ view.to_part
    fits = []
    for yaw in np.arange(YAWS) * 2 * np.pi / YAWS:
        starts = np.array([upright_pose(place, yaw) @ centred for place in places])
        fits += ranked(coarse_fit(observation, [Guesses(surface, starts, length(steps) / 100)]))[:2]

    best, least = None, np.inf
    for _, pose, _ in fits:
        for _ in range(2):
            pose = fine_fit(observation, surface, pose, error)
        to_part = make_pose(surface.centre) @ pose
        placed = replace(view, pose=to_part @ inverse(view.segment.pose), part=part)
        contradiction, overlap = _agreement(observation, surface, pose, members, error)
        if contradiction < 1 and overlap > MIN_OVERLAP and contradiction - overlap < least:
            best, least = placed, contradiction - overlap
    return best


def _agreement(
    observation: Observation,
    surface: TemplateSurface,
    pose: np.ndarray,
    views: Sequence[View],
    error: float,
) -> tuple[float, float]:
    """How much the segment at `pose` contradicts the views (1 is too much), and their overlap."""
    segment, margin = observation.segment, 2 * error + 3 * observation.noise
    offsets, overhangs, guessed = surface.grid.measure(segment.points, pose)
    shared = (np.hypot(offsets, overhangs) < margin) & (guessed == 0)
    misfit = split_error(offsets[shared], segment.patches[shared])[0] / error

    to_view, to_part = inverse(pose), make_pose(surface.centre) @ pose
    known = subsample(surface.points[: surface.observed], 1000)
    conflicts = [segment.sees_through(known, margin, to_view).mean()]
    for view in views:
        to_earlier = inverse(view.to_part) @ to_part
        conflicts.append(view.segment.sees_through(segment.points, margin, to_earlier).mean())

    plane = observation.supports[0].plane
    lift = float(plane.heights(transform(to_view, surface.corners))[0]) / error / MAX_LIFT
    tilted = plane.normal @ to_view[:3, 2] < UPRIGHT
    return (max(conflicts) / MAX_CONFLICT) ** 2 + misfit**2 + lift**2 + tilted, shared.mean()
