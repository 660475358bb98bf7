"""Classes from a 2-D detector, for the objects that its boxes cover."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from gng_perception.formats.images import Camera
from gng_perception.geometry import inverse, transform
from gng_perception.geometry.boxes import group_bounds
from gng_perception.objects.record import Record

# Seconds: how late a detector may be, and the most between an image and its cloud.
LONGEST_DELAY, MAX_SKEW = 1.0, 0.15
# The intersection over union from which a box is an object's. Less lets a hand or a chair take the
# class of the person.
OVERLAP = 0.35
# Each image that shows an object takes DOUBT votes from each of its classes. A box adds its score.
# A class has at most MOST_VOTES: more keep a wrong class for longer.
DOUBT, MOST_VOTES = 0.12, 4.0
# An object is in the image if so many of its samples are.
LEAST_SAMPLES = 4


@dataclass(frozen=True)
class ImageBox:
    """One detection, in pixels."""

    category: str
    score: float  # from 0 to 1
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, eq=False)
class _Cloud:
    sensor: str
    stamp: float
    pose: np.ndarray
    points: np.ndarray  # of the objects
    labels: np.ndarray


class Classifier:
    """Matches each image's boxes with the objects in the clouds of the same time."""

    def __init__(self) -> None:
        self._clouds: deque[_Cloud] = deque(maxlen=200)

    def keep(
        self, sensor: str, stamp: float, pose: np.ndarray, points: np.ndarray, labels: np.ndarray
    ) -> None:
        while self._clouds and abs(stamp - self._clouds[0].stamp) > LONGEST_DELAY:
            self._clouds.popleft()
        rows = np.flatnonzero(labels)
        self._clouds.append(_Cloud(sensor, stamp, pose, points.take(rows, axis=0), labels[rows]))

    def vote(
        self,
        records: Mapping[int, Record],
        boxes: Sequence[ImageBox],
        camera: Camera,
        stamp: float | None,
        camera_pose: np.ndarray | None,
    ) -> None:
        if not self._clouds:
            return
        clouds = self._clouds_at(self._clouds[-1].stamp if stamp is None else stamp)
        points = np.concatenate([cloud.points for cloud in clouds])
        to_camera = inverse(clouds[0].pose if camera_pose is None else camera_pose)
        labels = np.concatenate([cloud.labels for cloud in clouds])
        ids, outlines = _outlines(transform(to_camera, points), labels, camera)
        corners = np.reshape([(b.left, b.top, b.right, b.bottom) for b in boxes], (-1, 2, 2))
        overlaps = _overlaps(outlines, corners.clip(0, (camera.width, camera.height)))
        pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
        found = {row: boxes[column] for row, column in pairs if overlaps[row, column] > OVERLAP}
        for row, key in enumerate(ids.tolist()):
            if record := records.get(key):
                votes = {name: count - DOUBT for name, count in record.votes.items()}
                if (box := found.get(row)) and box.score > 0:
                    count = votes.get(box.category, 0) + min(box.score, 1)
                    votes[box.category] = min(count, MOST_VOTES)
                record.votes = {name: count for name, count in votes.items() if count > 0}

    def _clouds_at(self, stamp: float) -> list[_Cloud]:
        """Return each sensor's cloud that is nearest to the stamp, the nearest first."""
        nearest: dict[str, _Cloud] = {}
        for cloud in sorted(self._clouds, key=lambda each: -abs(each.stamp - stamp)):
            if abs(cloud.stamp - stamp) <= MAX_SKEW:
                nearest.pop(cloud.sensor, None)
                nearest[cloud.sensor] = cloud
        if not nearest:
            raise ValueError(
                f'the detections are stamped {stamp - self._clouds[-1].stamp:+.2f} s from the last '
                f"cloud: they need their image's stamp, and may be up to {LONGEST_DELAY:g} s late"
            )
        return list(nearest.values())[::-1]


def _outlines(
    points: np.ndarray, labels: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the objects in the image, and the (n, 2, 2) corners of the pixels around each."""
    k, depths = camera.intrinsics, np.maximum(points[:, 2:], 1e-9)
    pixels = points / depths * (k.fx, k.fy, 0) + (k.cx, k.cy, 0)
    inside = ((pixels >= 0) & (pixels < (camera.width, camera.height, 1))).all(axis=1)
    inside &= points[:, 2] > 0
    ids, groups, counts = np.unique(labels[inside], return_inverse=True, return_counts=True)
    bounds = group_bounds(pixels[inside], groups + 1, len(ids))[..., :2]
    return ids[counts >= LEAST_SAMPLES], bounds[counts >= LEAST_SAMPLES]


def _overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The intersection over union of each rectangle with each of the others."""
    sides = np.minimum(first[:, None, 1], second[:, 1]) - np.maximum(
        first[:, None, 0], second[:, 0]
    )
    shared = sides.clip(0).prod(axis=2)
    areas = [np.diff(each, axis=1)[:, 0].prod(axis=1) for each in (first, second)]
    return np.nan_to_num(shared / np.maximum(np.add.outer(*areas) - shared, 1e-9))
