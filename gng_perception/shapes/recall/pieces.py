"""Objects that a segmenter cut into pieces, as it may a chair at every concave joint."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.geometry import length
from gng_perception.geometry.neighbours import nearest
from gng_perception.shapes.recall.cloud import LabelledCloud
from gng_perception.shapes.recall.detection import Detection

# Shares of the range. Segments this close are tried as one object. The first gap is for those that
# touch; the second bridges the step in depth where an object occludes itself.
GAPS = 0.015, 0.06
# A segment is a piece of a named object if this share of its points lie on that object's surface,
# to within this share of its diameter.
PIECE_SHARE, ON_SURFACE = 0.8, 0.03
# A segment is tried as two objects if a template leaves a share of it in this range unexplained.
# That rest gets the segment's id plus REST.
REST_SHARES, REST = (0.15, 0.75), 2**30
# The score that both then need, since a part of an unknown object fits many templates.
MIN_SPLIT_SCORE = 0.8
# Detects one id. The float says how its segment was made: 0 as given, a gap if joined, or CUT.
Detect = Callable[[LabelledCloud, int, float], Detection]
CUT = -1.0


def detect_all(cloud: LabelledCloud, detect: Detect) -> list[Detection]:
    """Detect each segment; then try close unknown segments as one, and each unknown one as two.

    A joined object gets the id of its largest piece.
    """
    detections = {object_id: detect(cloud, object_id, 0) for object_id in cloud.members}
    unknown = [key for key, found in detections.items() if not found.name]
    tried = [[key] for key in unknown]
    for gap in GAPS:
        for pieces in touching(cloud, unknown, gap):
            if pieces not in tried and (whole := detect(cloud.joined(pieces), pieces[0], gap)).name:
                detections |= {key: _part_of(whole, detections[key]) for key in pieces[1:]}
                detections[pieces[0]] = whole
                unknown = [key for key in unknown if key not in pieces]
            tried.append(pieces)

    for key in unknown:
        detections |= _as_two(cloud, detections[key], detect)

    # One piece may also be enough to recall the whole, which then accounts for the others.
    order = sorted(
        (key for key in cloud.members if key + REST not in detections),
        key=lambda key: -len(cloud.members[key]),
    )
    samples = {key: cloud.points_of(key, 60) for key in order}
    for whole in (detections[key] for key in order):
        for key in order if whole.name else ():
            if key != whole.object_id and _lies_on(whole, samples[key]):
                detections[key] = _part_of(whole, detections[key])
    return list(detections.values())


def _as_two(cloud: LabelledCloud, found: Detection, detect: Detect) -> dict[int, Detection]:
    """Detections for two halves, if both get a name: a can alone fits any bottle's base."""
    if not found.part:
        return {}
    key, margin = found.object_id, ON_SURFACE * found.part.surface.size
    distances = found.part.distances(cloud.points_of(key)) - 2 * found.part.observation.noise
    kept = distances < margin
    if not REST_SHARES[0] < 1 - kept.mean() < REST_SHARES[1]:
        return {}
    # Where the two touch, a point may be of either.
    halves = cloud.reduced(key, kept, key + REST).reduced(key, distances[kept] < margin / 4)
    named = {}
    for half in key, key + REST:
        named[half] = detect(halves, half, CUT)
        if not named[half].name or named[half].score < MIN_SPLIT_SCORE:
            return {}
    return named


def _lies_on(whole: Detection, points: np.ndarray) -> bool:
    if length(points[0] - whole.box.pose[:3, 3]) > length(whole.box.size):
        return False
    return bool(np.mean(whole.distances(points) < ON_SURFACE) > PIECE_SHARE)


def _part_of(whole: Detection, piece: Detection) -> Detection:
    key = whole.object_id
    reason = f'part of object {key}'
    return replace(piece, name=None, shape=None, pose=piece.box.pose, reason=reason, part_of=key)


def touching(cloud: LabelledCloud, ids: Sequence[int], gap: float = GAPS[0]) -> list[list[int]]:
    """The ids in connected groups, each with its largest segment first."""
    if len(ids) < 2:
        return [[key] for key in ids]
    ids = sorted(ids, key=lambda key: -len(cloud.members[key]))
    samples = [cloud.points_of(key, 200) for key in ids]
    low, high = (np.array([bound(each, axis=0) for each in samples]) for bound in (np.min, np.max))
    reach = gap * length((low + high) / 2 - cloud.origin)
    close = np.triu((low[:, None] - high).max(axis=2) < reach, 1)
    close &= (low - high[:, None]).max(axis=2) < reach
    for first, second in np.argwhere(close):  # of those whose bounds are close
        gaps = nearest(samples[first], samples[second], reach[second])[0]
        close[first, second] = np.isfinite(gaps).any()
    parts = connected_parts(len(ids), np.argwhere(close))
    return [[ids[index] for index in np.flatnonzero(parts == part)] for part in np.unique(parts)]
