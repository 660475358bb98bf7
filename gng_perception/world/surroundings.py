"""Collision geometry from the graph: supports, containers' walls and all other obstacles."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.geometry import dot, length
from gng_perception.geometry.boxes import Box, distances_outside
from gng_perception.scene import SceneGraph
from gng_perception.world.collision import Body
from gng_perception.world.handling import Handling
from gng_perception.world.objects import WorldObject
from gng_perception.world.overlap import crossing, distances_from, without
from gng_perception.world.plates import COVERED, GAP, Discs, Plates
from gng_perception.world.supports import Supports

# An object is hollow if this share of its surface faces a cavity this many metres deep. It stays
# hollow down to half that share. The corners of a round object's box are shallower than this.
HOLLOW_SHARE, CAVITY = 0.1, 0.05
# A hollow object's nodes must span this share of its box. A cavity is closed if the node at its far
# end has a normal within this cosine of the same direction.
MIN_SPAN, LID_COSINE = 0.6, 0.7
# Metres, for the box's second longest side. No gripper fits into a smaller object, so it stays a
# solid box, which also covers its unseen back.
SMALLEST_HOLLOW = 0.12
# Metres. If an object moves further between two graphs, its nodes lag behind its body.
MAX_STEP = 0.02
# Metres added around a slab, so that noisy nodes on it get no plates, which would block placing.
# More also leaves out pens and cards.
ROUGHNESS = 0.003
# Metres that a node must be from all bodies to confirm a plate. With less, a table's own nodes
# confirm the plate of a low object that has gone.
MIN_CLEARANCE = 0.0035
BASE_MARGIN = 0.01  # metres that are left free around the robot's base


class Surroundings:
    def __init__(self) -> None:
        self.slabs: dict[int, Body] = {}
        self.plates: list[Box] = []
        self._supports, self._rest = Supports(), Plates()
        self._hollows: dict[int, Plates] = {}
        self._centres: dict[int, np.ndarray] = {}  # of the objects, at the last graph
        self._listed: set[int] = set()  # their ids, and those of held or released objects
        self._base: list[Box] = []
        self._pieces: dict[Box, list[Box]] = {}  # each slab and plate, minus the base

    def set_base(self, boxes: Sequence[Box]) -> None:
        """Set the boxes around the robot's fixed links. They apply from the next graph."""
        grown = [Box(each.pose, each.size + 2 * BASE_MARGIN) for each in boxes]
        if len(grown) != len(self._base) or not all(
            Body(new.pose, new).has_pose_of(Body(old.pose, old))
            for new, old in zip(grown, self._base, strict=True)
        ):
            self._base, self._pieces = grown, {}

    def is_outdated(self, objects: Sequence[WorldObject]) -> bool:
        """Whether objects have come or gone since the last graph, or a hollow one has moved."""
        return {each.id for each in objects} != self._listed or any(
            self._has_moved(each.id, each.box) for each in objects if each.id in self._hollows
        )

    def walls_of(self, label: int, body: Body) -> list[Box]:
        """The plates that replace a hollow object's box; none if it is solid or has moved."""
        hollow = label in self._hollows and not body.model and not self._has_moved(label, body.box)
        return self._hollows[label].boxes if hollow else []

    def duplicates_carried(self, label: int, body: Body, carried: Sequence[Box]) -> bool:
        """Whether a solid body contains a carried box's centre, or the reverse.

        Such a body is the carried one seen badly, or merged with a neighbour. It is not sent, and
        its other nodes get plates.
        """
        return not self.walls_of(label, body) and any(
            distances_outside(outer.pose, outer.size, inner.pose[None, :3, 3])[0] < 0
            for box in carried
            for outer, inner in ((box, body.box), (body.box, box))
        )

    def update(
        self,
        graph: SceneGraph,
        objects: Sequence[tuple[int, Body]],
        taken: Collection[int],
        handling: Handling,
        within: tuple[np.ndarray, float] | None,
    ) -> None:
        """Refit the slabs and plates. `objects` are pairs of a graph label and a body.

        Plates are made only `within` a centre and a radius, if given. None is made for nodes with a
        `taken` label, or on a held or released body.
        """
        discs, positions = Discs(graph), graph.positions
        moving = {label for label, body in objects if label and self._has_moved(label, body.box)}
        self._centres = {label: body.box.pose[:3, 3] for label, body in objects}
        self._listed = {*self._centres, *taken}
        self._update_hollows(discs, {k: body for k, body in objects if k})
        self._supports.update(graph)

        solid = [Box(s.pose, s.size + 2 * ROUGHNESS) for s in self._supports.slabs.values()]
        solid += handling.occupied
        for label, body in objects:
            if not self.duplicates_carried(label, body, handling.trails):
                solid += self.walls_of(label, body) or [body.box]
        allowed = ~np.isin(graph.labels, [label for label in (*taken, *moving) if label])
        if within:
            allowed &= length(positions - within[0]) <= within[1]
        outside = distances_from(solid, positions, COVERED)
        self._rest.update(discs, allowed & (outside > COVERED), allowed & (outside > MIN_CLEARANCE))
        self._cut_around_base()

    def _has_moved(self, label: int, box: Box) -> bool:
        centre = box.pose[:3, 3]
        return bool(length(centre - self._centres.get(label, centre)) > MAX_STEP)

    def _update_hollows(self, discs: Discs, objects: Mapping[int, Body]) -> None:
        old, self._hollows = self._hollows, {}
        for label, body in objects.items():
            if body.model or np.sort(body.box.size)[1] < SMALLEST_HOLLOW:
                continue
            # Segmentation labels a tote's walls as object or as background by turns, so take both.
            graph, box = discs.graph, body.box
            within = distances_outside(box.pose, box.size, graph.positions) < 2 * COVERED
            shell = (graph.labels == label) | (within & (graph.labels == 0))
            if _hollowness(discs, box, shell & within) > HOLLOW_SHARE / (1 + (label in old)):
                self._hollows[label] = old.get(label) or Plates()
                self._hollows[label].update(discs, shell, shell)

    def _cut_around_base(self) -> None:
        slabs, plates = self._supports.slabs, self._rest.boxes
        self._pieces = pieces = {
            box: self._pieces[box] if box in self._pieces else without(box, self._base)
            for box in [*slabs.values(), *plates]
        }
        self.plates = [piece for box in plates for piece in pieces[box]]
        self.slabs = {
            key: Body(slab.pose, slab, parts=tuple(pieces[slab]))
            for key, slab in slabs.items()
            if pieces[slab]
        }


def _hollowness(discs: Discs, box: Box, shell: np.ndarray) -> float:
    """The share of the `shell` nodes' area that faces a cavity in the box."""
    positions, normals, radii = (
        each[shell] for each in (discs.graph.positions, discs.graph.normals, discs.radii)
    )
    if not len(radii) or (np.ptp(positions @ box.pose[:3, :3], axis=0) < MIN_SPAN * box.size).any():
        return 0.0  # the box is not of these nodes: say, a glass that another detector found
    enter, leave = crossing(box, positions, normals)
    inner = np.flatnonzero(leave - enter.clip(0) > CAVITY)
    # Leave out remembered nodes that are now enclosed, such as the table's under a carton.
    exits = positions[inner] + leave[inner, None] * normals[inner]
    distances, nearest = cKDTree(positions).query(exits)
    lids = (distances < GAP * radii[nearest]) & (dot(normals[inner], normals[nearest]) > LID_COSINE)
    # By area, since nodes are sparse on a tote's floor and dense on its rim.
    return float(np.sum(radii[inner[~lids]] ** 2) / np.sum(radii**2))
