"""The scene as one living graph."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.formats.images import Camera
from gng_perception.geometry import inverse, transform
from gng_perception.mapping.covering import cover
from gng_perception.mapping.evidence import weigh_hits, weigh_misses
from gng_perception.mapping.graph_map import GraphMap, Snapshot
from gng_perception.mapping.learning import learn
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches
from gng_perception.mapping.nodes import Nodes, rows_of
from gng_perception.mapping.observation import ScanObservation
from gng_perception.objects.categories import Classifier, ImageBox
from gng_perception.objects.record import (
    FrameInfo,
    Recognition,
    Record,
    RememberedObject,
    TrackedObject,
)
from gng_perception.objects.tracking import Tracker
from gng_perception.scene.classes import SampleClasses, Segments
from gng_perception.scene.clock import Clock
from gng_perception.scene.graph import SceneGraph
from gng_perception.scene.parameters import SceneParameters
from gng_perception.scene.reading import SceneReader
from gng_perception.scene.sensors import LastView, Sensor, Sensors
from gng_perception.sensing.body import PlacedBody
from gng_perception.sensing.filters import (
    FilterParameters,
    PointCounts,
    as_colours,
    as_origin,
    as_points,
    as_pose,
)
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces.finder import Surfaces

# A scan is learned up to ROUNDS times, for as long as a round adds UNSETTLED of the view's nodes.
# Planes and resolution depend on each other, and a round at most doubles the nodes.
ROUNDS, UNSETTLED = 8, 0.2
# If this share of a scan's nodes was not in the last, its objects do not wait to be confirmed.
NEW_VIEW = 0.5


class SceneModel:
    """Follows a changing scene, cloud by cloud, and finds the objects in it.

    The keyword arguments are the fields of `SceneParameters`. `parameters` may be replaced between
    frames. A sensor whose name is in `filters` has those in place of the ones in `parameters`.
    """

    def __init__(self, **parameters: Any) -> None:
        self.parameters = SceneParameters().changed(parameters)
        self.filters: dict[str, FilterParameters] = {}
        self._clock, self._tracker = Clock(), Tracker()
        self.reset()

    def reset(self) -> None:
        """Forget everything, except which object ids have been used."""
        self._map, self._sensors = GraphMap(), Sensors()
        self._reader = SceneReader(self._tracker, self.parameters.seed)
        self._tracker.load([])
        self._last: SampleClasses | None = None
        self._cloud: np.ndarray | None = None  # see `_none_if_last`
        self._keep_cloud = False
        self._classifier = Classifier()
        self.error = math.nan  # RMS distance from the last cloud's samples to their nearest nodes

    def load(self, graph: SceneGraph) -> None:
        """Carry on from a stored graph, and its objects."""
        if 0 < self.parameters.max_nodes < len(graph.ids):
            raise ValueError(
                f'the graph has {len(graph.ids)} nodes; raise max_nodes from '
                f'{self.parameters.max_nodes} to load it'
            )
        if graph.edges.size and not 0 <= graph.edges.min() <= graph.edges.max() < len(graph.ids):
            raise ValueError('an edge ends at a node that does not exist')
        names = 'ids', 'positions', 'normals', 'surfaces', 'ground', 'log_odds', 'weights', 'steps'
        self.reset()
        nodes = Nodes.of(**{name: getattr(graph, name) for name in names})
        nodes.labels[:] = graph.labels * np.isin(graph.labels, [each.id for each in graph.objects])
        if graph.colours is not None:
            nodes.colours[:, :3], nodes.colours[:, 3] = graph.colours, 255
        self._map.load(nodes, graph.edges, graph.holes)
        self._tracker.load(graph.objects)

    def update(
        self,
        points: ArrayLike,
        stamp: float | None = None,
        sensor_pose: ArrayLike | None = None,
        *,
        sensor: str = '',
        sensor_origin: ArrayLike | None = None,
        body: PlacedBody | None = None,
        colours: ArrayLike | None = None,
    ) -> None:
        """Learn one cloud: metres, with NaN, inf or zero for no return.

        `stamp` is in seconds. `sensor_pose` is 4×4, from the cloud's frame to a world whose z is
        up. `sensor` tells several sensors apart. `sensor_origin` is where the rays start, in the
        cloud's frame; without it, they start at that frame's origin if the cloud bears that out.
        `body`, from `RobotBody.at`, marks the robot's own points, which are not learned.
        `colours` are RGB from 0 to 255, in the order of the points.
        """
        stamp, source = None if stamp is None else float(stamp), self._sensors.named(sensor)
        scan = source.model.measure(
            cloud := as_points(points),
            None if sensor_pose is None else as_pose(sensor_pose),
            None if sensor_origin is None else as_origin(sensor_origin),
            self.filters.get(sensor, self.parameters).within(self.parameters),
            self.parameters.least_samples,
            body,
            as_colours(colours, len(cloud)),
        )
        time = self._clock.advance(stamp)
        info = source.take(scan, stamp, time, self._reader.needs_key_frame(time))
        self._sensors.register(sensor, source)
        previous, source.scan = source.scan, None
        self._last = SampleClasses(scan, np.zeros(len(scan.points), np.uint32))
        self._cloud, self._keep_cloud = _bits(cloud).copy('K') if self._keep_cloud else None, False
        if scan.counts.returned:
            if body and not body.links <= source.links:
                source.links |= body.links
                self._forget_body(scan, body)
            local = self._map.extract(scan, time, self.parameters)
            source.scan = scan = self._corrected(scan, source, local, info.key)
            self._process(local, scan, previous, source, info)
            in_view = self._in_view()
            for record in in_view:
                record.stamp = info.stamp if record.id in source.view.object_ids else record.stamp
            self._tracker.weigh(scan, self._last.labels, in_view, info, self.parameters)
            self._classifier.keep(sensor, info.stamp, scan.pose, scan.points, self._last.labels)

    def classify(
        self,
        boxes: Sequence[ImageBox],
        camera: Camera,
        stamp: float | None = None,
        camera_pose: ArrayLike | None = None,
    ) -> None:
        """Weigh a 2-D detector's boxes in the image of this stamp, or of the last cloud.

        `camera_pose` leads from its optical frame to the graph's. Without, that is the cloud's.
        """
        pose = None if camera_pose is None else as_pose(camera_pose, 'camera_pose')
        self._classifier.vote(self._tracker.records, boxes, camera, stamp, pose)

    def recognise(self, recognitions: Mapping[int, Recognition | None]) -> None:
        """Store recall's result for each of these object ids; None if it could not name one.

        Objects that have not been seen since they were loaded stay as they are.
        """
        for key, recognition in recognitions.items():
            if (record := self._tracker.records.get(key)) and record.sightings:
                record.recognition = recognition

    def _forget_body(self, scan: Scan, body: PlacedBody) -> None:
        """Remove what was learned of the robot before its description or its transforms came."""

        def on_body(points: np.ndarray) -> np.ndarray:
            return body(transform(inverse(scan.pose), points))

        self._map.erase(on_body)
        self._tracker.drop(on_body)

    def _corrected(self, scan: Scan, source: Sensor, local: LocalGraph, key: bool) -> Scan:
        """Align the scan with the map. If that has long been needed, move the map instead."""
        if not scan.in_world:
            return scan
        leads = source is self._sensors.get(self._sensors.leader(source.time) or '')
        if warp := source.corrections.update(scan, local, key, leads and not local.stored.any()):
            self._map.warp(warp)
            self._reader.warp(warp)
        return scan.moved(source.corrections.latest)

    def _process(
        self, local: LocalGraph, scan: Scan, previous: Scan | None, source: Sensor, info: FrameInfo
    ) -> None:
        """Update the map, the surfaces and the objects with one corrected scan."""
        others = self._sensors.views(info.time)
        others_saw = np.concatenate([view.node_ids for view in others])
        seen = ScanObservation(
            scan,
            previous,
            info.time - 1.01 * source.period,
            source.number,
            info.time,
            others_saw,
            self.parameters,
        )
        doubted = weigh_misses(local, seen)
        if not len(scan.points):  # what was filtered away still shows free space
            return

        just_seen = local.ids[local.last_seen >= info.time - 1.01 * source.period]
        matches, surfaces = self._learn(local, seen, info)
        self.error = float(np.sqrt(matches.distances @ matches.distances / len(scan.points)))

        node_ids = local.ids[local.last_seen == info.time]
        if surfaces:
            if self._reader.is_segmenting(info.time):
                known = np.count_nonzero(rows_of(just_seen, node_ids) >= 0)
                info = replace(info, new_view=bool(known < (1 - NEW_VIEW) * len(node_ids)))
            patience = self.parameters.occlusion_time
            self._last, source.view = self._reader.objects(
                local, seen, matches, surfaces, others, info, patience
            )
            if info.key and scan.rays_known:
                ground = matches.ownership.on_plane & local.ground[matches.ownership.nearest]
                self._map.holes = self._map.holes.updated(scan, ground, surfaces.up, info.time)
        else:
            local.clear_classes()
            source.view = LastView(node_ids)
        moving = [each.id for each in self._tracker.shown() if each.moving]
        weigh_hits(local, seen, matches.ownership, moving)
        self._map.commit(seen, doubted)

    def _learn(
        self, local: LocalGraph, seen: ScanObservation, info: FrameInfo
    ) -> tuple[Matches, Surfaces | None]:
        """Cover, learn and find the surfaces; and again while that adds many nodes."""
        matches, surfaces, size = Matches(local, seen), None, self.parameters.min_plane_size
        for rounds in range(1, ROUNDS + 1):
            born = local.born
            cover(local, seen, matches)
            if info.key and self.parameters.find_objects:
                self._reader.seek_flat_things(local, seen, matches)
            learn(local, seen, matches, info.key, info.since_key)
            added = (local.born - born) / max(int(np.sum(local.last_seen == seen.time)), 1)
            if self.parameters.find_objects:
                surfaces = self._reader.surfaces(local, seen, size, added, info.key)
            if added < UNSETTLED or rounds == ROUNDS:
                break
            matches.refresh()
            info = replace(info, key=True, since_key=1)
        return matches, surfaces

    def __len__(self) -> int:
        """How many nodes the graph has."""
        return len(self._map)

    @property
    def graph(self) -> SceneGraph:
        """In the world's frame if the clouds came with poses, else in their own."""
        return SceneGraph.of(self.snapshot(), self.remembered_objects)

    def snapshot(self) -> Snapshot:
        """A copy of the map for `SceneGraph.of`, on any thread. It is quick for any map size."""
        return self._map.snapshot()

    @property
    def objects(self) -> list[TrackedObject]:
        """The objects in the latest cloud of one sensor or another, by id."""
        return [record.tracked() for record in self._in_view()]

    @property
    def remembered_objects(self) -> list[RememberedObject]:
        """The objects in view, and the others until their place is seen to be empty, by id."""
        in_view, now = set(self._in_view()), self._clock.now
        return [
            record.remembered(record in in_view, now)
            for _, record in sorted(self._tracker.records.items())
            if record.log_odds > 0 or record in in_view
        ]

    def _in_view(self) -> list[Record]:
        ids = set().union(*(view.object_ids for view in self._sensors.views(self._clock.now)))
        return [record for record in self._tracker.shown() if record.id in ids]

    @property
    def pose_corrections(self) -> dict[str, np.ndarray]:
        """By sensor, the 4×4 matrix for its last scan: `corrected = matrix @ sensor_pose`."""
        return {name: sensor.corrections.latest.copy() for name, sensor in self._sensors.items()}

    @property
    def calibration_advice(self) -> list[str]:
        """A sentence for each sensor that keeps disagreeing with another, or with a loaded map."""
        loaded, leader = self._map.local.stored.any(), self._sensors.leader(self._clock.now)
        reference = 'the loaded map' if loaded else repr(leader)
        remedy = 'check the localisation, or recalibrate' if loaded else 'recalibrate'
        return [
            f'{name!r} keeps disagreeing with {reference}, and is corrected by {moves}: '
            f'{remedy} the transform of its mounting'
            for name, sensor in self._sensors.fresh(self._clock.now).items()
            if (loaded or name != leader) and (moves := sensor.corrections.describe())
        ]

    @property
    def moving_sensors(self) -> list[str]:
        """The sensors whose clouds come without a pose, though their view keeps changing."""
        sensors = self._sensors.fresh(self._clock.now)
        return [name for name, sensor in sensors.items() if sensor.motion.moving]

    @property
    def sensors_without_origin(self) -> list[str]:
        """The sensors whose rays start at an unknown place, so that they clear no ghosts."""
        return [name for name, sensor in self._sensors.items() if not sensor.rays_known]

    @property
    def evicted(self) -> int:
        """How many nodes have been removed to keep to `max_nodes`."""
        return self._map.evicted

    @property
    def evicted_loaded(self) -> int:
        """How many of the evicted nodes were part of a loaded map."""
        return self._map.evicted_stored

    @property
    def counts(self) -> PointCounts:
        """How many of the last cloud's points passed each filter."""
        return self._last.scan.counts if self._last else PointCounts()

    @property
    def segments(self) -> Segments:
        """The last cloud, thinned and labelled."""
        if self._last:
            return self._last.segments
        none = np.empty(0, bool)
        return Segments(np.empty((0, 3), np.float32), np.empty(0, np.uint32), none, none)

    @property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """Only the points and labels of `segments`, to be read only. That takes less time."""
        return self._last.samples if self._last else (self.segments.points, self.segments.labels)

    @property
    def sample_colours(self) -> np.ndarray | None:
        """The colours of `samples`, to be read only."""
        return self._last.scan.colours if self._last else None

    @property
    def sensor_positions(self) -> dict[str, np.ndarray]:
        """The ray origin of each sensor that is sending, in the graph's frame."""
        sensors = self._sensors.fresh(self._clock.now)
        return {name: sensor.pose[:3, 3] for name, sensor in sensors.items() if sensor.rays_known}

    def labels(self, points: ArrayLike) -> np.ndarray:
        """An object id for each point of the last cloud, in input order; 0 for none."""
        cloud, last = as_points(points), self._last
        labels = (
            last.labels_of(self._none_if_last(cloud)) if last else np.zeros(len(cloud), np.uint32)
        )
        return labels.reshape(np.shape(points)[:-1])

    def ground(self, points: ArrayLike) -> np.ndarray:
        """Whether each point of the last cloud is ground, in input order."""
        cloud, last = as_points(points), self._last
        ground = last.ground_of(self._none_if_last(cloud)) if last else np.zeros(len(cloud), bool)
        return ground.reshape(np.shape(points)[:-1])

    def _none_if_last(self, cloud: np.ndarray) -> np.ndarray | None:
        """Return the cloud, or None if it equals the last one, whose voxels are known.

        The copy to compare with is made only for a caller who asked about the cloud before.
        """
        self._keep_cloud = True
        same = self._cloud is not None and np.array_equal(_bits(cloud), self._cloud)
        return None if same else cloud


def _bits(cloud: np.ndarray) -> np.ndarray:
    """The coordinates as integers, so that NaN equals NaN."""
    return cloud.view(f'u{cloud.itemsize}')
