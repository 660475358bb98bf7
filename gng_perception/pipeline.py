"""The scene and recall together, with the rules for frames and stamps. It needs no ROS."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gng_perception.geometry import transform
from gng_perception.geometry.boxes import Box
from gng_perception.io.frames import Frame
from gng_perception.io.graph_file import SavedGraph
from gng_perception.mapping.view import MAX_SENSORS
from gng_perception.scene import SceneModel, TrackedObject
from gng_perception.shapes import Detection, ShapeMemory
from gng_perception.world import NamedObjects, WorldObject

# Clouds in another frame are rejected until STRAY_CLOUDS have come in a row, and they have either
# lasted STRAY_TIME seconds or outnumbered the clouds in the graph. Then the sensor is taken to have
# changed, and a new graph starts.
STRAY_CLOUDS, STRAY_TIME = 5, 3.0
# Seconds for which it is reported that `max_nodes` has evicted nodes.
EVICTION_NOTICE = 10.0


class Pipeline:
    """One graph, in one frame. With a `memory`, its objects are named too."""

    def __init__(self, scene: SceneModel, memory: ShapeMemory | None = None) -> None:
        self.scene, self._memory = scene, memory
        self.frame_id = ''  # the graph's
        self._any_frame = True  # until a cloud or a loaded graph has named one
        self.frame = Frame(np.empty((0, 3)), 0.0, '')  # the last one learned
        self.detections: list[Detection] = []  # in the frame of `self.frame`
        self.graphs = 0  # how often the graph has been replaced
        self._begin(loaded=False)

    def reset(self) -> None:
        self.scene.reset()
        self._begin(loaded=False)

    def load(self, saved: SavedGraph, target_frame: str = '') -> None:
        frame_id = target_frame or self.frame.graph_frame_id or saved.frame_id
        if saved.frame_id not in ('', frame_id):
            raise ValueError(
                f'the graph is in frame {saved.frame_id!r}, but the node learns in {frame_id!r}: '
                f'set target_frame to {saved.frame_id!r}'
            )
        self.scene.load(saved.graph)
        self.frame_id, self._any_frame = frame_id, not frame_id
        self._begin(loaded=True)

    def _begin(self, loaded: bool) -> None:
        self.graphs += 1
        self._loaded, self._clouds = loaded, 0
        self._stray_frame, self._strays, self._stray_since = '', 0, math.inf
        self._evicted, self._evicted_at = 0, -math.inf
        self._stamps: dict[str, float] = {}
        # Maps each object's last stamp in seconds to that cloud's exact stamp in nanoseconds.
        self._nanoseconds = {
            each.last_seen: round(each.last_seen * 1e9) for each in self.scene.remembered_objects
        }
        self._named = NamedObjects(self._memory) if self._memory else None
        self._list_objects(0)
        # `objects` with the templates' boxes, as of the last `recall`.
        self.named_objects = self._named.listed(self.objects) if self._named else []

    @property
    def lineage(self) -> tuple[int, int]:
        """A value that changes whenever the graph loses some of what was loaded or saved."""
        return self.graphs, self.scene.evicted_loaded

    def learn(self, frame: Frame, target_frame: str = '', sensor: str = '') -> None:
        """Learn a cloud, or raise a ValueError that says why not.

        `frame.pose` is the pose of the cloud's frame in `target_frame`.
        """
        frame_id, sensor = target_frame or frame.graph_frame_id, sensor or frame.frame_id
        if frame_id != self.frame_id and not self._any_frame and len(self.scene):
            self._change_frame(frame_id, frame, asked_for=bool(target_frame))
        stamp = frame.stamp
        if frame.received_ns and stamp in (0, self._stamps.get(sensor)):
            stamp = frame.received_ns / 1e9
        self.scene.update(
            frame.points,
            stamp,
            frame.pose,
            sensor=sensor,
            sensor_origin=frame.origin,
            body=frame.body,
            colours=frame.colours,
        )

        self._stamps = {**dict(list(self._stamps.items())[-MAX_SENSORS:]), sensor: frame.stamp}
        self.frame_id, self.frame, self.detections = frame_id, frame, []
        self._clouds, self._strays, self._any_frame = self._clouds + 1, 0, False
        self._list_objects(frame.nanoseconds)
        if self.scene.evicted > self._evicted:
            self._evicted, self._evicted_at = self.scene.evicted, time.monotonic()

    def _list_objects(self, nanoseconds: int) -> None:
        """Rebuild `objects` with the clouds' exact stamps, which tf2 needs and seconds round."""
        remembered, known = self.scene.remembered_objects, self._nanoseconds
        exact = {each.last_seen: known.get(each.last_seen, nanoseconds) for each in remembered}
        self._nanoseconds = exact
        self.objects = [WorldObject.remembered(each, exact[each.last_seen]) for each in remembered]

    def _change_frame(self, frame_id: str, frame: Frame, asked_for: bool) -> None:
        """Start a new graph, or raise to keep this one."""
        mismatch = f'the cloud is in frame {frame_id!r}, but the graph is in {self.frame_id!r}'
        if self._loaded:
            raise ValueError(
                f'{mismatch}, and a loaded map is kept: set target_frame to {self.frame_id!r}, '
                'or reset the graph'
            )
        now = frame.received_ns / 1e9 if frame.received_ns else frame.stamp
        if not self._strays or frame_id != self._stray_frame:
            self._stray_frame, self._strays, self._stray_since = frame_id, 0, now
        self._strays += 1
        lasting = self._strays > self._clouds or now - self._stray_since >= STRAY_TIME
        if not asked_for and not (self._strays >= STRAY_CLOUDS and lasting):
            raise ValueError(f'{mismatch}; several frames need a target_frame')
        self.reset()

    def recall(self) -> None:
        """Name the objects of the last cloud."""
        if self._named:
            frame = self.frame
            self.detections = self._named.update(
                *self.scene.samples,
                frame.nanoseconds,
                frame.pose,
                sensor=frame.frame_id,
                sensor_origin=frame.origin,
                colours=self.scene.sample_colours,
            )
            self.named_objects = self._named.listed(self.objects)
            self.keep_names(self.named_objects)

    def keep_names(self, named: Sequence[WorldObject]) -> None:
        """Put recall's names in the scene's records, so that they are saved with the graph."""
        self.scene.recognise({each.id: each.recognition for each in named})

    @property
    def reports(self) -> list[ObjectReport]:
        """The objects in view, all in the graph's frame."""
        by_id = {detection.object_id: detection for detection in self.detections}
        to_graph = np.eye(4) if self.frame.pose is None else self.frame.pose
        return [
            ObjectReport.of(tracked, by_id.get(tracked.id), to_graph, recalled=bool(self._memory))
            for tracked in self.scene.objects
        ]

    @property
    def problems(self) -> list[str]:
        """Warnings about wrong or incomplete results, each with its remedy."""
        problems = [
            f'the sensor {name!r} seems to move, so velocities and the memory are wrong: '
            'set target_frame'
            for name in self.scene.moving_sensors
        ]
        problems += [f'the sensor {advice}' for advice in self.scene.calibration_advice]
        if time.monotonic() - self._evicted_at < EVICTION_NOTICE:
            problems.append(
                f'the map is full, and has evicted {self._evicted} nodes: raise max_nodes'
            )
        return problems

    @property
    def notices(self) -> list[str]:
        """Warnings that need to be shown only once."""
        return [
            f"the clouds of {name!r} were not seen from their frame's origin, so what has moved "
            'away cannot be cleared: set sensor_frame'
            for name in self.scene.sensors_without_origin
        ]


@dataclass(frozen=True, eq=False)
class ObjectReport:
    """What tracking and recall together say of one object, in the graph's frame."""

    id: int
    box: Box  # around the completed shape if it has a name, else around what is seen
    velocity: np.ndarray
    score: float | None = None  # None if recall was not asked
    name: str | None = None
    reason: str = ''  # why it has no name
    pose: np.ndarray | None = None  # the pose of the matched template
    surface: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))

    @classmethod
    def of(
        cls, tracked: TrackedObject, found: Detection | None, to_graph: np.ndarray, recalled: bool
    ) -> ObjectReport:
        seen = tracked.id, Box(tracked.pose, tracked.size), tracked.velocity
        if found is None:
            return (
                cls(*seen, 0.0, reason='too few points in this cloud') if recalled else cls(*seen)
            )
        if found.name is None:
            return cls(*seen, found.score, reason=found.reason)
        return cls(
            tracked.id,
            Box(to_graph @ found.box.pose, found.box.size),
            tracked.velocity,
            found.score,
            found.name,
            pose=to_graph @ found.pose,
            surface=transform(to_graph, found.surface),
        )
