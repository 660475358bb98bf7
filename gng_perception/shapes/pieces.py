"""Objects that a segmenter cut into pieces, as it may a chair at every concave joint."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from gng_perception.geometry import inverse, length, make_pose
from gng_perception.shapes.cloud import LabelledCloud
from gng_perception.shapes.detection import Detection
from gng_perception.shapes.model import Model
from gng_perception.shapes.sampling import voxel_ids

TOUCH = 0.02  # of the range: objects with points in one cube of this size touch
# A segment is a piece of a named object if this share of it is this near, in that one's diameters.
PIECE_SHARE, ON_SURFACE = 0.8, 0.03
Detect = Callable[[LabelledCloud, int], Detection]


def detect_all(cloud: LabelledCloud, alone: Detect, together: Detect) -> list[Detection]:
    """Each object alone; then the unknown ones that touch as one, under the largest one's id."""
    detections = {object_id: alone(cloud, object_id) for object_id in cloud.members}
    for pieces in touching(cloud, [key for key, found in detections.items() if not found.name]):
        if len(pieces) > 1 and (whole := together(cloud.joined(pieces), pieces[0])).name:
            detections |= {key: _part_of(whole, detections[key]) for key in pieces[1:]}
            detections[pieces[0]] = whole

    # One piece may also be enough to recall the whole, which then accounts for the others.
    order = sorted(detections, key=lambda key: -len(cloud.members[key]))
    samples = {key: cloud.points_of(key, 60) for key in order}
    for whole in (detections[key] for key in order):
        for key in order if whole.name else ():
            if key != whole.object_id and _lies_on(whole, samples[key]):
                detections[key] = _part_of(whole, detections[key])
    return list(detections.values())


def _lies_on(whole: Detection, points: np.ndarray) -> bool:
    assert isinstance(whole.shape, Model)
    surface = whole.shape.surface
    if length(points[0] - whole.box.pose[:3, 3]) > surface.size:
        return False
    distances = surface.distances(points, make_pose(-surface.centre) @ inverse(whole.pose))
    return bool(np.mean(distances < ON_SURFACE * surface.size) > PIECE_SHARE)


def _part_of(whole: Detection, piece: Detection) -> Detection:
    reason = f'part of object {whole.object_id}'
    return replace(piece, name=None, shape=None, pose=piece.box.pose, reason=reason)


def touching(cloud: LabelledCloud, ids: Sequence[int]) -> list[list[int]]:
    """The ids in groups that hang together, each with its largest object first."""
    if len(ids) < 2:
        return [[key] for key in ids]
    ids = sorted(ids, key=lambda key: -len(cloud.members[key]))
    samples = [cloud.points_of(key, 1000) for key in ids]
    owners = np.repeat(np.arange(len(ids)), [len(sample) for sample in samples])
    points = np.vstack(samples)
    size = TOUCH * float(np.median(length(points - cloud.origin)))
    # Objects and cubes are the nodes of one graph. A second grid bridges the first one's borders.
    cubes = [voxel_ids(points + k * size / 2, size) + len(ids) + k * len(points) for k in (0, 1)]
    edges = np.tile(owners, 2), np.concatenate(cubes)
    graph = coo_matrix((np.ones(len(edges[0])), edges), (len(ids) + 2 * len(points),) * 2)
    parts = connected_components(graph, directed=False)[1][: len(ids)]
    return [[ids[index] for index in np.flatnonzero(parts == part)] for part in np.unique(parts)]
