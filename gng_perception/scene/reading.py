"""Reading surfaces and objects from the graph.

In key frames, and whenever something new appears, the graph is segmented anew. In the frames
between, its nodes keep their classes, and only the planes and the objects' boxes are fitted.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from gng_perception.gas.graph import parts_among, with_neighbours
from gng_perception.gas.ids import distinct
from gng_perception.geometry.warp import Warp
from gng_perception.mapping.evidence import flying_nodes
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.matching import Matches
from gng_perception.mapping.observation import ScanObservation
from gng_perception.mapping.view import GraphView, Samples
from gng_perception.objects.record import FrameInfo
from gng_perception.objects.segmentation import segment
from gng_perception.objects.tracking import Tracker
from gng_perception.scene.classes import SampleClasses
from gng_perception.scene.graph import Surface
from gng_perception.scene.sensors import LastView, with_others
from gng_perception.surfaces.finder import SurfaceFinder, Surfaces
from gng_perception.surfaces.flat_things import mark_flat_things

# Seconds after a largely new view for which every frame is segmented, as its nodes still move.
SETTLING = 0.25
# Seconds between searches for flat things. Each takes half as long as a frame.
FLAT_PERIOD = 0.35
# This many connected new nodes off the planes start a segmentation at once.
NEW_THING = 10
# A round of learning that adds this share of the nodes needs a thorough search for planes.
LARGELY_NEW = 0.3
# The cosine of incidence under which sparse nodes may be a blended edge, and are in no object.
BLENDED = 0.13


class SceneReader:
    def __init__(self, tracker: Tracker, seed: int) -> None:
        self._finder, self._tracker = SurfaceFinder(np.random.default_rng(seed)), tracker
        self._segmented_at = self._settled = self._sought_flat = -math.inf

    def warp(self, warp: Warp) -> None:
        """Follow a warp of the map."""
        self._finder.forget_planes()
        self._tracker.warp(warp)

    def needs_key_frame(self, time: float) -> bool:
        """Whether a new view is still settling, or a new object is due to get its id."""
        return time < self._settled or self._tracker.would_confirm(time)

    def is_segmenting(self, time: float) -> bool:
        """Whether `surfaces` has started a new segmentation in the frame of this time."""
        return self._segmented_at == time

    def seek_flat_things(self, local: LocalGraph, seen: ScanObservation, matches: Matches) -> None:
        due = seen.time > self._sought_flat + FLAT_PERIOD and self._finder.supports
        if due and seen.scan.colours is not None and seen.scan.is_close_up:
            self._sought_flat = seen.time
            mark_flat_things(local, seen, matches, self._finder.supports)

    def surfaces(
        self, local: LocalGraph, seen: ScanObservation, size: float, added: float, key: bool
    ) -> Surfaces:
        """Put the nodes on their planes. `added` is the share of those in view that are new."""
        graph, thorough = seen.view(local), added > LARGELY_NEW
        if thorough:
            self._settled = seen.time + SETTLING
        if (
            key
            or thorough
            or self._segmented_at == -math.inf
            or _has_new_thing(graph, local.classed)
        ):
            surfaces = self._finder.update(graph, seen.scan, size, thorough)
            self._segmented_at = seen.time
        else:
            surfaces = self._finder.follow(graph, seen.scan, size)
        # A loaded graph has no planes until they are sought, though few of its nodes are new.
        waiting = graph.seen & local.stored & ~local.classed & (local.surfaces > 0)
        if not thorough and np.count_nonzero(waiting & (surfaces.ids == 0)) >= NEW_THING:
            surfaces, self._segmented_at = (
                self._finder.update(graph, seen.scan, size, True),
                seen.time,
            )
        local.set_planes(surfaces.ids, surfaces.local_planes)
        return surfaces

    def objects(
        self,
        local: LocalGraph,
        seen: ScanObservation,
        matches: Matches,
        surfaces: Surfaces,
        others: list[LastView],
        info: FrameInfo,
        occlusion_time: float,
    ) -> tuple[SampleClasses, LastView]:
        """Give the nodes and the samples their classes. `others` are the other sensors' views."""
        graph, scan, segmenting = seen.view(local), seen.scan, self.is_segmenting(seen.time)
        # A new segmentation may have found other planes than the scan was learned with.
        ownership = matches.assign() if segmenting else matches.ownership
        rows = np.flatnonzero(~ownership.on_plane)
        own = Samples(scan.points.take(rows, axis=0), ownership.owners[rows])
        samples = with_others(own, others, local.ids)
        # From a viewpoint that is a guess, a real face may be edge on too.
        blended = flying_nodes(local, seen, ownership, BLENDED) & scan.rays_known
        solid = replace(graph, visible=graph.visible & ~blended)
        if segmenting:
            found = segment(solid, surfaces, scan, samples, ownership)
            ids = self._tracker.update(
                graph, found.objects, samples, surfaces.up, info, occlusion_time
            )
            classes = Surface.SUPPORT * found.supports + Surface.WALL * found.walls
            classes *= ids == 0
            ground, chosen = surfaces.ground().nodes, graph.visible
            if not seen.has_moved:
                # An unseen node stops being ground once a visible neighbour is not ground.
                beside_others = with_neighbours(graph.edges, chosen & ~ground)
                chosen = chosen | (local.ground & ~ground & beside_others)
            local.set_classes(chosen, classes, ground, ids)
        else:
            local.spread_classes()
            ids = self._tracker.follow(solid, samples, surfaces.up, info)

        labels = np.zeros(len(scan.points), np.uint32)
        labels[rows] = ids[own.owners]
        object_ids = frozenset(distinct(ids * graph.seen).tolist())
        return (
            SampleClasses(scan, labels, surfaces.ground, ownership),
            LastView(local.ids[graph.seen], own.points, local.ids[own.owners], object_ids),
        )


def _has_new_thing(graph: GraphView, classed: np.ndarray) -> bool:
    new = graph.seen & ~classed & (graph.planes == 0)
    return bool(np.bincount(parts_among(graph.edges, new)).max() >= NEW_THING)
