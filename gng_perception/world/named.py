"""The named object list: the scene says what is there, and recall what it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.geometry import inverse, length, make_pose
from gng_perception.geometry.boxes import Box
from gng_perception.mapping.view import MAX_SENSORS
from gng_perception.sensing.filters import as_pose
from gng_perception.shapes import Detection, ShapeMemory, SteadyRecall
from gng_perception.shapes.model import FOOT, UnknownShape
from gng_perception.shapes.recall.cloud import LabelledCloud
from gng_perception.shapes.recall.pieces import ON_SURFACE, PIECE_SHARE, REST
from gng_perception.shapes.recall.steady import HOLD
from gng_perception.shapes.support import Support
from gng_perception.world.objects import WorldObject, lies_in, overhang
from gng_perception.world.supports import UP

# A view with under this share of the points of the object's best view cannot change its name.
MIN_VIEW_SHARE = 0.7
# The expected distance of points from a known surface: pose error as a share of the range, and
# depth noise as a share of the squared range. No support plane is at hand to measure the noise on.
POSE_ERROR, NOISE = 0.003, 0.002
# How far the scene's box may stick out of the last recalled box, as a share of that box's longest
# side, for the name to be kept.
MAX_OVERHANG = 0.25


@dataclass(frozen=True, eq=False)
class _Sighting:
    detection: Detection  # in the list's frame
    nanoseconds: int
    sensor: str
    count: int  # the largest point count seen under this name


class NamedObjects:
    """Recall over the clouds of any sensors. Names and poses are kept while out of view."""

    def __init__(self, memory: ShapeMemory) -> None:
        self.memory = memory
        self._recalls: dict[str, SteadyRecall] = {}  # by sensor, the least recent first
        self._sightings: dict[int, _Sighting] = {}
        self._supports: dict[int, Support] = {}  # the last support plane of each unknown object
        self._in_view: list[int] = []

    def update(
        self,
        points: np.ndarray,
        labels: np.ndarray,
        nanoseconds: int = 0,
        sensor_pose: ArrayLike | None = None,
        *,
        sensor: str = '',
        sensor_origin: ArrayLike | None = None,
        colours: ArrayLike | None = None,
    ) -> list[Detection]:
        """As `SteadyRecall.update`, so the results are in the cloud's frame."""
        pose = np.eye(4) if sensor_pose is None else as_pose(sensor_pose)
        recall = self._recalls.get(sensor) or SteadyRecall(self.memory)
        cloud = recall.read(points, labels, sensor_origin, colours).moved(pose)
        others = [item for item in self._recalls.items() if item[0] != sensor]
        self._recalls = dict([*others, (sensor, recall)][-MAX_SENSORS:])

        detections = []
        for found in recall.detect(cloud):
            key, last = found.object_id, self._sightings.get(found.object_id)
            now = _Sighting(found, nanoseconds, sensor, len(cloud.members.get(key, ())))
            if last and found.name and found.name == last.detection.name:
                found = found.turned_like(last.detection.pose)
                count = max(now.count, last.count * (sensor == last.sensor))
                now = replace(now, detection=found, count=count)
            elif last and key < REST and self._keeps_name(last, now, cloud):
                now = replace(last, nanoseconds=nanoseconds)
            elif found.name and sensor_pose is not None:
                found = found.turned_like(np.eye(4))
                now = replace(now, detection=found)
            self._sightings[key] = now
            detections.append(found.moved(inverse(pose)))
        self._in_view = [found.object_id for found in detections]
        return detections

    def listed(self, remembered: Sequence[WorldObject] | None = None) -> list[WorldObject]:
        """The `remembered` objects with their names, or without that list the objects in view.

        Pieces of named objects are left out. The names of objects that are neither in the list nor
        in view are forgotten.
        """
        kept = {*self._in_view, *(each.id for each in remembered or ())}
        self._sightings = {key: each for key, each in self._sightings.items() if key in kept}
        self._supports = {key: each for key, each in self._supports.items() if key in kept}
        if remembered is None:
            seen = (self._sightings[key] for key in self._in_view)
            remembered = [WorldObject.of(each.detection, each.nanoseconds) for each in seen]
        else:
            known = {each.id for each in remembered}
            split_off = (self._sightings[key] for key in self._in_view if key - REST in known)
            remembered = [
                *remembered,
                *(WorldObject.of(e.detection, e.nanoseconds) for e in split_off),
            ]
        for each in remembered:
            if each.id not in self._sightings and (found := self.restored(each)):
                self._sightings[each.id] = _Sighting(found, each.nanoseconds, '', 0)
        objects = {each.id: self._named(each) for each in remembered}
        return [each for each in objects.values() if not self._is_piece(each, objects)]

    def _keeps_name(self, last: _Sighting, now: _Sighting, cloud: LabelledCloud) -> bool:
        """Whether to keep the earlier name, although this view gives none or another."""
        known, found, settings = last.detection, now.detection, self.memory.parameters
        if not self.memory.recalls(known) or found.part_of is not None:
            return False
        if not _points_match(cloud, known):
            return False
        if now.count < MIN_VIEW_SHARE * last.count:
            return True
        if not isinstance(found.shape, UnknownShape):
            return False
        # The search can miss the right pose, so verify the known pose directly.
        return (
            now.sensor != last.sensor
            or known.score_in(found.shape.observation, settings.tolerance)
            >= HOLD * settings.min_score
        )

    def restored(self, listed: WorldObject) -> Detection | None:
        """A detection rebuilt from the name and pose in the scene's list, as after a restart."""
        found = [
            Detection(listed.id, listed.name, listed.score, listed.pose, box, UP, shape=model)
            for model in self.memory.models_of(listed.name or '')
            for box in [model.box.moved(listed.pose)]
        ]
        return min(found, key=lambda each: overhang(listed.box, each.box), default=None)

    def _named(self, listed: WorldObject) -> WorldObject:
        unnamed = replace(listed, name=None, pose=listed.box.pose, score=1.0)
        if not (last := self._sightings.get(listed.id)):
            return unnamed
        found = last.detection
        if not self.memory.recalls(found):
            box = self._down_to_support(listed, found)
            return replace(
                unnamed, box=box, pose=box.pose, score=1 - (not found.name) * found.score
            )
        # Recall may have skipped the object's last clouds, in which it may have moved.
        current = listed.id in self._in_view or listed.nanoseconds == last.nanoseconds
        if current or lies_in(listed.box, found.box, MAX_OVERHANG * found.box.size.max()):
            return replace(
                listed,
                nanoseconds=last.nanoseconds,
                box=found.box,
                pose=found.pose,
                name=found.name,
                score=found.score,
            )
        return unnamed

    def _down_to_support(self, listed: WorldObject, found: Detection) -> Box:
        """The scene's box, extended down to the support, which takes an object's lowest points."""
        box = listed.box
        bottom = box.pose[:3, 3] - box.size[2] / 2 * box.pose[:3, 2]
        # A partial view may show no support, or mistake the object's top for one.
        for support in filter(None, (_support_of(found), self._supports.get(listed.id))):
            gap = float(support.plane.heights(bottom))
            if 0 < gap < support.thickness + FOOT:
                self._supports[listed.id] = support
                return Box(box.pose @ make_pose((0, 0, -gap / 2)), np.add(box.size, (0, 0, gap)))
        return box

    def _is_piece(self, listed: WorldObject, objects: dict[int, WorldObject]) -> bool:
        last = self._sightings.get(listed.id)
        whole = objects.get(last.detection.part_of or 0) if last else None
        margin = MAX_OVERHANG * whole.box.size.max() if whole else 0
        return bool(whole and whole.name and lies_in(listed.box, whole.box, margin))


def _support_of(found: Detection) -> Support | None:
    """The plane that an unknown object rests on, in the list's frame."""
    if not isinstance(found.shape, UnknownShape):
        return None
    seen = found.shape.observation
    return seen.resting_on.moved(seen.segment.pose) if seen.resting_on else None


def _points_match(cloud: LabelledCloud, found: Detection) -> bool:
    """Whether the object's current points lie on the detection's surface."""
    points = cloud.points_of(found.object_id, 100)
    distance = length(points - cloud.origin).mean()
    margin = ON_SURFACE + (POSE_ERROR + NOISE * distance) * distance / length(found.box.size)
    return bool(np.mean(found.distances(points) < margin) > PIECE_SHARE)
