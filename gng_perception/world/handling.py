"""The bodies that the robot holds, and those that it has put down and not yet seen again."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from gng_perception.geometry.boxes import Box, distances_outside
from gng_perception.world.collision import Body
from gng_perception.world.objects import WorldObject, lies_in
from gng_perception.world.overlap import crossing

# Metres. A listed object within this margin of a held or released body is that same body.
HELD_MARGIN = 0.015
# How many recent boxes of a held body are kept, about a second's: the graph may still have nodes
# there.
TRAIL = 8
# A box is in view if at least this many rays point at its core, and this share of them reach it.
MIN_RAYS, SEEN_SHARE = 3, 0.7


@dataclass
class Held:
    link: str
    picked: Body | None  # the body before it was picked; None if another node added it
    trail: deque[Box] = field(default_factory=lambda: deque(maxlen=TRAIL))  # the newest last


class Handling:
    def __init__(self) -> None:
        self.held: dict[str, Held] = {}
        self.unplaced: dict[str, Body | None] = {}  # released, but MoveIt has not reported where
        self.released: dict[str, Body] = {}
        # The stamps of list entries that still show a body at a pose from before its release. An
        # entry with a newer stamp is used again.
        self._outdated: dict[str, int] = {}

    def attach(self, key: str, link: str, picked: Body | None) -> None:
        self.held.setdefault(key, Held(link, picked or self.unplaced.get(key))).link = link
        self.unplaced.pop(key, None)
        self.released.pop(key, None)

    def release(self, key: str, listed: WorldObject | None) -> None:
        self.unplaced[key] = self.held.pop(key).picked
        if listed:
            self._outdated[key] = listed.nanoseconds

    def place(self, key: str, reported: Body | None) -> None:
        """Record where MoveIt put a released body. Its box is used if the shape is unknown."""
        picked = self.unplaced.pop(key)
        if reported and picked:
            self.released[key] = picked.put_at(reported.pose)
        elif reported:
            self.released[key] = reported
        else:  # fall back on the object list
            self._outdated.pop(key, None)

    def current(self, objects: Mapping[str, WorldObject]) -> dict[str, WorldObject]:
        """The listed objects, except held or released bodies, even if seen under a new id.

        A released body is dropped once the list has an object with about the same box.
        """
        self._outdated = {
            key: stamp
            for key, stamp in self._outdated.items()
            if key in objects and objects[key].nanoseconds == stamp
        }
        trails = self.trails
        for key, each in objects.items():
            if any(_is_part_of(each.box, box) for box in trails):
                self._outdated[key] = each.nanoseconds
        fresh = {
            key: each
            for key, each in objects.items()
            if not (key in self.held or key in self.unplaced or key in self._outdated)
        }
        self.released = {
            key: body
            for key, body in self.released.items()
            if not any(_are_alike(each.box, body.box) for each in fresh.values())
        }
        return {
            key: each
            for key, each in fresh.items()
            if not any(_is_part_of(each.box, body.box) for body in self.released.values())
        }

    def forget_seen(self, origin: np.ndarray, points: np.ndarray, labels: np.ndarray) -> None:
        """Drop the released bodies whose place is in view, whether empty or holding an object."""
        self.released = {
            key: body
            for key, body in self.released.items()
            if not _is_seen(body.box, origin, points, labels)
        }

    @property
    def trails(self) -> list[Box]:
        return [box for each in self.held.values() for box in each.trail]

    @property
    def occupied(self) -> list[Box]:
        """The boxes in which the graph may have nodes of held or released bodies."""
        picked = [*(each.picked for each in self.held.values()), *self.unplaced.values()]
        boxes = self.trails
        boxes += [body.box for body in [*picked, *self.released.values()] if body]
        return [Box(each.pose, each.size + 2 * HELD_MARGIN) for each in boxes]


def _is_part_of(listed: Box, body: Box) -> bool:
    """Whether `listed` lies in `body`. Motion smears boxes, so a centred one may overhang more."""
    is_central = distances_outside(body.pose, body.size, listed.pose[None, :3, 3])[0] < 0
    return lies_in(listed, body, HELD_MARGIN + is_central * body.size.min() / 2)


def _are_alike(first: Box, second: Box) -> bool:
    return lies_in(first, second, HELD_MARGIN) and lies_in(second, first, HELD_MARGIN)


def _is_seen(box: Box, origin: np.ndarray, points: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rays pass through the box or end on an object in it.

    A return in the box with no label may be a finger, so it counts as occlusion.
    """
    enter, leave = crossing(Box(box.pose, box.size / 2), origin[None], points - origin)
    aimed = (enter < leave) & (enter > 0)
    on_it = distances_outside(box.pose, box.size, points[aimed]) < HELD_MARGIN
    arrived = np.count_nonzero((leave[aimed] < 1) | (on_it & (labels[aimed] > 0)))
    return bool(arrived >= max(MIN_RAYS, SEEN_SHARE * len(on_it)))
