"""Names that hold steady from frame to frame, for objects that a tracker follows."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.geometry import length, make_pose, transform
from gng_perception.shapes.cloud import LabelledCloud, Viewpoint
from gng_perception.shapes.detection import Detection
from gng_perception.shapes.matching import CONVINCING, HELD_REACHES, Match
from gng_perception.shapes.memory import Findings, ShapeMemory
from gng_perception.shapes.pieces import detect_all
from gng_perception.shapes.sampling import centroid
from gng_perception.shapes.verification import HIDDEN

GAIN = 0.35  # of each frame in a belief: a name outlasts about three bad frames
HOLD = 0.5  # of the score that it takes to be given a name, to keep it
PATIENCE = 10  # frames for which an absent id is remembered

# Frames between examinations. Longer periods save time, and notice a change later.
SHORT_PERIOD = 5  # of a named object that is still, and of a stranger that moves
LONG_PERIOD = 30  # of a stranger that is still
REVIEW_PERIOD = 150  # between searches for a better name than one that still fits
# An object looks the same while its point count changes by less than this share. It is still while
# its centroid also stays within this share of its size, and a named one's points on its template.
SAME_COUNT, SAME_PLACE = 0.15, 0.015
SAME_DISTANCE = 0.0003  # metres by which their mean distance from it may grow
SAMPLE = 300


@dataclass(frozen=True, eq=False)
class _Result:
    """A detection that may stand for the next frames too, with what it was made from."""

    detection: Detection
    points: np.ndarray  # a sample
    count: int


@dataclass
class _Track:
    beliefs: dict[str, float] = field(default_factory=dict)  # running means of the scores
    frames: int = 0
    absent: int = 0
    name: str | None = None
    match: Match | None = None  # the last good one under that name
    settled: _Result | None = None  # unless its name is in doubt

    def reused(self, points: np.ndarray, count: int, turn: int) -> Detection | None:
        """The last detection, if it still holds for these points and no examination is due."""
        last = self.settled
        if not last or abs(count - last.count) > SAME_COUNT * last.count:
            return None
        shift = centroid(points) - centroid(last.points)
        still = length(shift) < SAME_PLACE * length(last.detection.box.size)
        if self.match:
            now, before = (self.match.distances(each).mean() for each in (points, last.points))
            holds = still and now < before + SAME_DISTANCE and turn % SHORT_PERIOD
            return last.detection if holds else None
        due = turn % (LONG_PERIOD if still else SHORT_PERIOD) == 0
        return None if due else last.detection.moved(make_pose(shift))


class SteadyRecall:
    """Recall over a stream of frames whose labels are a tracker's ids.

    A name needs support over several frames, unless the object is new, and outlasts a few bad
    ones and any partial occlusion. Poses continue from the last, so a round thing does not spin.
    """

    def __init__(self, memory: ShapeMemory) -> None:
        self.memory = memory
        # By the gap over which pieces are joined, which is 0 for none, and then by id.
        self._tracks: dict[float, dict[int, _Track]] = defaultdict(dict)
        self._viewpoint: Viewpoint | None = None
        self._frames = 0
        self._settings: object = None  # the templates and parameters of the last frame

    def update(
        self, points: np.ndarray, labels: np.ndarray, sensor_origin: ArrayLike | None = None
    ) -> list[Detection]:
        """As `ShapeMemory.recall`, for the next frame."""
        before, self._settings = self._settings, (self.memory.templates, self.memory.parameters)
        for tracks in self._tracks.values():
            for object_id, track in list(tracks.items()):
                track.absent += 1
                track.settled = track.settled if before == self._settings else None
                if track.absent > PATIENCE or (track.match and not self.memory.holds(track.match)):
                    del tracks[object_id]
        # Inferring the viewpoint takes as long as following ten objects, so it is seldom repeated.
        reuse = sensor_origin is None and self._frames % LONG_PERIOD
        cloud = LabelledCloud(points, labels, self._viewpoint if reuse else sensor_origin)
        self._viewpoint = cloud.viewpoint if sensor_origin is None and cloud.members else None
        self._frames += 1
        self._hand_over(cloud)
        return detect_all(cloud, self._detect)

    def reset(self) -> None:
        self._tracks.clear()
        self._viewpoint = None

    def _hand_over(self, cloud: LabelledCloud) -> None:
        """Pass the name of an id that has gone to the unnamed object that is now in its place."""
        tracks = self._tracks[0]
        for old_id, track in list(tracks.items()):
            if track.match and old_id not in cloud.members:
                near = HELD_REACHES[0] * track.match.surface.size
                counts = {
                    key: np.count_nonzero(track.match.distances(cloud.points_of(key)) < near)
                    for key in cloud.members
                    if key not in tracks or not tracks[key].name
                }
                enough = len(track.match.observation.segment.points) / 2
                if max(counts.values(), default=0) > enough:
                    tracks[max(counts, key=counts.__getitem__)] = tracks.pop(old_id)

    def _detect(self, cloud: LabelledCloud, object_id: int, gap: float) -> Detection:
        track = self._tracks[gap].setdefault(object_id, _Track())
        track.absent, track.frames = 0, track.frames + 1
        turn = track.frames + object_id  # so that objects are examined in different frames
        points, count = cloud.points_of(object_id, SAMPLE), len(cloud.members[object_id])
        if (reused := track.reused(points, count, turn)) and reused.object_id == object_id:
            return reused

        threshold = self.memory.parameters.min_score
        enough = -math.log2(threshold) if turn % REVIEW_PERIOD else CONVINCING
        findings = self.memory.examine(cloud, object_id, track.match, enough)
        detection = self._follow(track, findings)
        if track.match:
            settled = track.match in findings.matches.values() and detection.score >= threshold
        else:
            settled = max(track.beliefs.values(), default=0) < HOLD * threshold
        track.settled = _Result(detection, points, count) if settled else None
        return detection

    def _follow(self, track: _Track, findings: Findings) -> Detection:
        threshold = self.memory.parameters.min_score
        scores = {name: found.evidence.score for name, found in findings.matches.items()}
        if track.name in scores:
            # Being hidden is no reason to doubt what was seen before.
            scores[track.name] = findings.matches[track.name].evidence.without(HIDDEN).score
        gain = max(GAIN, 1 / track.frames)
        track.beliefs = {
            name: (1 - gain) * track.beliefs.get(name, 0) + gain * scores.get(name, 0)
            for name in track.beliefs.keys() | scores.keys()
        }

        now = self.memory.decide(findings)
        if (
            track.name
            and now.name not in (None, track.name)
            and scores.get(track.name, 0) < threshold
        ):
            track.name = track.match = None
        if not track.name and now.name and track.beliefs[now.name] >= threshold:
            track.name = now.name
        if track.name and scores.get(track.name, 0) >= HOLD * threshold:
            track.match = findings.matches[track.name]
        elif track.name and (
            track.beliefs[track.name] < HOLD * threshold or _moved(track, findings)
        ):
            track.name = track.match = None

        if track.name and track.match:
            return self.memory.detection(findings.object_id, track.match, track.beliefs[track.name])
        if now.name:
            return Detection.unknown(
                findings.object_id,
                findings.observation,
                track.beliefs[now.name],
                f'perhaps {now.name}, if that lasts',
            )
        return now


def _moved(track: _Track, findings: Findings) -> bool:
    """Whether the object has left the place of its last good match, whose pose is then wrong."""
    assert track.match
    before, now = track.match.observation.segment, findings.observation.segment
    shift = transform(now.pose, now.centre) - transform(before.pose, before.centre)
    return bool(length(shift) > before.radius / 2)
