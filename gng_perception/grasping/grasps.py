"""The best grasps of each object in view."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from gng_perception.geometry import inverse, length
from gng_perception.grasping.candidates import Candidates, find_candidates
from gng_perception.grasping.gripper import Gripper
from gng_perception.grasping.target import Target, explains, recalled_target, unknown_target
from gng_perception.grasping.view import View
from gng_perception.objects.scores import read_scores
from gng_perception.scene import SceneModel
from gng_perception.shapes import Detection
from gng_perception.shapes.segment import Segment
from gng_perception.shapes.support import CONTACT, MIN_POINTS, Observation

WEIGHTS = Path(__file__).with_name('weights.json')
# In ray-cast scenes, over 80% of objects' best grasps hold if they score at least this.
MIN_SCORE = 0.75
# The most grasps for one object. Each differs from the better ones by this many metres, or by a
# rotation with this cosine.
MAX_GRASPS, MIN_DISTANCE, SAME_DIRECTION = 8, 0.025, 0.9
# Metres. A grasp this far from the object's centre gets half the score.
LEVER = 0.25
# Metres. Longer objects are furniture or people, and get no grasps.
MAX_OBJECT_SIZE = 0.6
PROBES = 100  # points of a segment that are checked against its recalled shape


@dataclass(frozen=True, eq=False)
class Grasp:
    object_id: int
    pose: np.ndarray  # in the graph's frame, between the fingertips: z advances and y closes
    opening: float  # of the fingers while the hand advances
    score: float  # how likely it is to hold
    retreat: np.ndarray  # the way to lift the object: up from the supports, or else back


def find_grasps(
    scene: SceneModel,
    detections: Iterable[Detection] | None = None,
    gripper: Gripper | None = None,
    min_score: float = MIN_SCORE,
) -> list[Grasp]:
    """A few grasps of each object in the last cloud, the best first.

    `detections` are recall's for that cloud. Named objects are grasped by their stored shapes.
    """
    segments = scene.segments
    named = [each.moved(segments.pose) for each in detections or ()]
    return grasps_in(View.of(scene.graph, segments), named, gripper or Gripper(), min_score)


def grasps_in(
    view: View,
    detections: Iterable[Detection],
    gripper: Gripper,
    min_score: float = MIN_SCORE,
    ids: Collection[int] | None = None,
) -> list[Grasp]:
    """As `find_grasps`, with detections in the graph's frame, and only for `ids` if given."""
    score, grasps = read_scores(WEIGHTS)['holds'], []
    for object_id, target in targets(view, detections, gripper, ids):
        found = find_candidates(view, target, gripper)
        scores = expit(score(found.cues)) / (1 + (found.levers / LEVER) ** 2)
        for row in _best_distinct(found, scores, min_score):
            pose, up = found.poses[row], view.up
            hand = pose, float(found.openings[row]), float(scores[row])
            grasps.append(Grasp(object_id, *hand, up if up.any() else -pose[:3, 2]))
    return sorted(grasps, key=lambda each: -each.score)


def best_of_each(grasps: Sequence[Grasp]) -> list[Grasp]:
    """Each object's first grasp, which in a sorted list is its best."""
    firsts = {each.object_id: each for each in reversed(grasps)}
    return [each for each in grasps if firsts[each.object_id] is each]


def targets(
    view: View, detections: Iterable[Detection], gripper: Gripper, ids: Collection[int] | None
) -> Iterator[tuple[int, Target]]:
    observation: Observation | None = None
    known = {each.object_id: each for each in detections}
    reach = float(length(np.abs(gripper.boxes(gripper.opening, swept=True)).max(axis=(0, 1))))
    for object_id, rows in view.cloud.members.items():
        found = known.get(object_id)
        if (ids is not None and object_id not in ids) or (found and found.part_of is not None):
            continue
        if (
            len(rows) < MIN_POINTS
            or np.ptp(view.cloud.points_of(object_id), 0).max() > MAX_OBJECT_SIZE
        ):
            continue
        observation = _observed(view.cloud.segments(object_id)[0], observation)
        if found and explains(found, view.cloud.points_of(object_id, PROBES)):
            yield object_id, recalled_target(view, observation, found, reach)
        else:
            yield object_id, unknown_target(view, object_id, observation, reach)


def _observed(segment: Segment, last: Observation | None) -> Observation:
    """The segment with its support. The last object's plane is tried first, to save a RANSAC."""
    if last and last.resting_on:
        support = last.resting_on.moved(inverse(segment.pose) @ last.segment.pose)
        heights = support.plane.heights(segment.points)
        if abs(heights.min()) < support.thickness + CONTACT < heights.mean():
            return Observation.of(segment, (support,))
    return Observation.of(segment)


def _best_distinct(found: Candidates, scores: np.ndarray, min_score: float) -> Iterator[int]:
    rows = np.argsort(-scores)[: np.count_nonzero(scores >= min_score)]
    for _ in range(MAX_GRASPS):
        if not len(rows):
            return
        yield rows[0]
        poses = found.poses[rows, :3]
        alike = (
            np.abs((poses[:, :, 1:3] * poses[0, :, 1:3]).sum(axis=1)).min(axis=1) > SAME_DIRECTION
        )
        rows = rows[~alike | (length(poses[:, :, 3] - poses[0, :, 3]) > MIN_DISTANCE)]
