"""Names that hold steady from frame to frame, for objects that a tracker follows."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.geometry import inverse, length, make_pose, transform
from gng_perception.sensing.filters import as_pose
from gng_perception.shapes.recall.cloud import LabelledCloud, Viewpoint
from gng_perception.shapes.recall.detection import Detection
from gng_perception.shapes.recall.matching import CONVINCING, HELD_REACHES, Match
from gng_perception.shapes.recall.memory import Findings, ShapeMemory
from gng_perception.shapes.recall.pieces import detect_all
from gng_perception.shapes.recall.verification import HIDDEN, TOO_SMALL
from gng_perception.shapes.sampling import centroid

GAIN = 0.35  # each frame's weight in a belief; a name survives about three bad frames
HOLD = 0.5  # hysteresis: a name is kept down to this share of `min_score`
# The belief needed to give a taught name to a second object, if it is on no support.
UNSUPPORTED_DUPLICATE = 0.8
MAX_ABSENCE = 10  # frames for which an absent id is remembered

# Frames between examinations. Longer periods save time, and notice a change later.
SHORT_PERIOD = 5  # of a named object that is still, and of a stranger that moves or changes
LONG_PERIOD = 30  # of a stranger that is still
REVIEW_PERIOD = 150  # between searches for a better name than one that still fits
# An object is unchanged while its point count varies by less than this share. It is still while its
# centroid also moves by less than this share of its size.
SAME_COUNT, SAME_PLACE = 0.15, 0.015
SAME_DISTANCE = 0.0003  # metres by which a still object's mean distance from its template may grow
SAMPLE = 300


@dataclass(frozen=True, eq=False)
class _Result:
    """A detection that later frames may reuse, with the points that it was made from."""

    detection: Detection
    points: np.ndarray  # a sample
    count: int


@dataclass
class _Track:
    beliefs: dict[str, float] = field(default_factory=dict)  # running means of the scores
    frames: int = 0
    absent: int = 0
    name: str | None = None
    score: float = 0.0  # the belief in that name, when it was last enough to give it
    match: Match | None = None  # the last good one under that name
    searched: Findings | None = None  # from the last search, if its matches gave no name
    most_points: int = 0  # in any search
    settled: _Result | None = None  # None while its name is in doubt
    poses: dict[str | None, np.ndarray] = field(default_factory=dict)  # the last under each name

    def reused(self, points: np.ndarray, count: int, turn: int, boxed: bool) -> Detection | None:
        """The last detection, updated, if the object is unchanged and no search is due.

        An unknown object's box must still fit only if it is `boxed`.
        """
        last = self.settled
        if not last or abs(count - last.count) > SAME_COUNT * last.count:
            return None
        found, shift = last.detection, centroid(points) - centroid(last.points)
        margin = SAME_PLACE * length(found.box.size)
        still = length(shift) < margin
        if self.match:
            now, before = (self.match.distances(each).mean() for each in (points, last.points))
            return found if still and now < before + SAME_DISTANCE and turn % SHORT_PERIOD else None
        if turn % (LONG_PERIOD if still else SHORT_PERIOD) == 0:
            return None
        axes = found.box.pose[:3, :3]
        now, before = (_bounds(each @ axes) for each in (points - shift, last.points))
        same_box = not boxed or np.abs(now - before).max() < margin
        return found.moved(make_pose(shift)) if same_box else None

    def continued(self, found: Detection) -> Detection:
        """The detection in the equivalent pose that is nearest to the last one."""
        if found.name and found.name in self.poses:
            found = found.turned_like(self.poses[found.name])
        self.poses[found.name] = found.pose
        return found


class SteadyRecall:
    """Recall over a stream of frames whose labels are a tracker's ids.

    A name needs support over several frames, unless the object is new, and outlasts any partial
    occlusion. It is withheld in a frame that gives no pose for it. Poses continue from the last,
    so a symmetric thing does not spin.
    """

    def __init__(self, memory: ShapeMemory) -> None:
        self.memory = memory
        # Keyed by how the segment was made (see `pieces.Detect`), and then by id.
        self._tracks: dict[float, dict[int, _Track]] = defaultdict(dict)
        self._viewpoint: Viewpoint | None = None
        self._frames = 0
        self._settings: object = None  # the templates and parameters of the last frame

    def update(
        self,
        points: np.ndarray,
        labels: np.ndarray,
        sensor_origin: ArrayLike | None = None,
        sensor_pose: ArrayLike | None = None,
        *,
        colours: ArrayLike | None = None,
    ) -> list[Detection]:
        """As `ShapeMemory.recall`, for the next frame.

        A sensor that moves should give `sensor_pose`, from the cloud's frame to a fixed one. The
        results are still in the cloud's frame.
        """
        cloud = self.read(points, labels, sensor_origin, colours)
        if sensor_pose is None:
            return self.detect(cloud)
        pose = as_pose(sensor_pose)
        detections = self.detect(cloud.moved(pose))
        return [found.moved(inverse(pose)) for found in detections]

    def read(
        self,
        points: np.ndarray,
        labels: np.ndarray,
        sensor_origin: ArrayLike | None,
        colours: ArrayLike | None,
    ) -> LabelledCloud:
        # Inferring the viewpoint takes as long as following ten objects, so it is seldom repeated.
        reuse = sensor_origin is None and self._frames % LONG_PERIOD
        cloud = LabelledCloud(points, labels, self._viewpoint if reuse else sensor_origin, colours)
        self._viewpoint = cloud.viewpoint if sensor_origin is None and cloud.members else None
        self._frames += 1
        return cloud

    def detect(self, cloud: LabelledCloud) -> list[Detection]:
        before, self._settings = self._settings, (self.memory.templates, self.memory.parameters)
        for tracks in self._tracks.values():
            for object_id, track in list(tracks.items()):
                track.absent += 1
                if before != self._settings:
                    track.settled = track.searched = None
                if track.absent > MAX_ABSENCE or (
                    track.match and not self.memory.holds(track.match)
                ):
                    del tracks[object_id]
        self._hand_over(cloud)
        return detect_all(cloud, self._detect)

    def _hand_over(self, cloud: LabelledCloud) -> None:
        """Pass the track of a vanished id to the unnamed object that is now in its place."""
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
        # Joined or cut segments are reported only if they get a name.
        reused = track.reused(points, count, turn, boxed=not gap)
        if reused and reused.object_id == object_id:
            return reused
        shows_more = count > (1 + SAME_COUNT) * track.most_points
        earlier = track.searched if turn % SHORT_PERIOD and not shows_more else None
        if earlier and (findings := self.memory.still_unknown(cloud, object_id, earlier)):
            return track.continued(self._follow(track, findings))

        threshold = self.memory.parameters.min_score
        enough = -math.log2(threshold) if turn % REVIEW_PERIOD else CONVINCING
        findings = self.memory.examine(cloud, object_id, track.match, enough)
        detection = track.continued(self._follow(track, findings))
        if track.match:
            fresh = track.match in findings.matches.values()
            settled = fresh and track.beliefs[detection.label] >= threshold
        else:
            settled = max(track.beliefs.values(), default=0) < HOLD * threshold
        track.searched = findings if findings.matches and not track.match else None
        track.most_points = max(track.most_points, count)
        track.settled = _Result(detection, points, count) if settled else None
        return detection

    def _follow(self, track: _Track, findings: Findings) -> Detection:
        threshold = self.memory.parameters.min_score
        scores = {name: found.evidence.score for name, found in findings.matches.items()}
        stays = bool(track.match and track.match.agrees_with(findings.observation))
        certain = scores.get(track.name or '', 0) >= threshold
        # Being hidden or far away is no reason to doubt what was seen before.
        if track.name in scores:
            excused = (HIDDEN, TOO_SMALL) if stays else (HIDDEN,)
            scores[track.name] = findings.matches[track.name].evidence.without(*excused).score
        gain = max(GAIN, 1 / track.frames)
        track.beliefs = {
            name: (1 - gain) * track.beliefs.get(name, 0) + gain * scores.get(name, 0)
            for name in track.beliefs.keys() | scores.keys()
        }

        now = self.memory.decide(findings, like := track.poses.get(None))
        if (
            track.name
            and now.name not in (None, track.name)
            and scores.get(track.name, 0) < threshold
        ):
            track.name = track.match = None
        if not track.name and now.name and track.beliefs[now.name] >= self._needed(now, findings):
            track.name = now.name
        placed = stays
        if track.name and scores.get(track.name, 0) >= HOLD * threshold:
            # A small visible part fits in many poses, so it does not replace one that still agrees.
            if certain or not stays or not track.match:
                track.match, placed = findings.matches[track.name], True
        elif track.name and (
            track.beliefs[track.name] < HOLD * threshold or _moved(track, findings)
        ):
            track.name = track.match = None

        if track.name and track.match and placed:
            if track.beliefs[track.name] >= threshold:
                track.score = track.beliefs[track.name]
            return self.memory.detection(findings.object_id, track.match, track.score)
        if now.name:
            reason = f'perhaps {now.name}, if that lasts'
            score = track.beliefs[now.name]
            return Detection.unknown(findings.object_id, findings.observation, score, reason, like)
        return now

    def _needed(self, found: Detection, findings: Findings) -> float:
        """The belief that it takes to give a name."""
        match, threshold = findings.matches[found.label], self.memory.parameters.min_score
        if match.surface.is_whole or match.observation.resting_on:
            return threshold
        # A piece of the arm that holds a taught thing can fit as well as the thing does.
        others = (t for key, t in self._tracks[0].items() if key != found.object_id)
        is_second = any(each.name == found.name and each.absent <= 1 for each in others)
        return max(threshold, UNSUPPORTED_DUPLICATE * is_second)


def _bounds(points: np.ndarray) -> np.ndarray:
    """The low and high corner, without the outermost 2% of the points."""
    rank = len(points) // 50
    return np.sort(points, axis=0)[[rank, -1 - rank]]


def _moved(track: _Track, findings: Findings) -> bool:
    """Whether the object has left the place of its last good match, whose pose is then wrong."""
    assert track.match
    before, now = track.match.observation.segment, findings.observation.segment
    shift = transform(now.pose, now.centre) - transform(before.pose, before.centre)
    return bool(length(shift) > before.radius / 2)
