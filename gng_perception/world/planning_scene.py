"""What to tell MoveIt, so that its planning scene follows the object list and the graph.

In MoveIt, ADD replaces a body of the same id, MOVE and REMOVE fail for one that is not in the
world, attaching takes a body out of the world, and detaching puts it back where it then is.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from gng_perception.geometry.boxes import Box
from gng_perception.scene import SceneGraph
from gng_perception.shapes import ShapeMemory
from gng_perception.world.collision import Body
from gng_perception.world.contacts import Pair, contacts, touching
from gng_perception.world.handling import Handling
from gng_perception.world.objects import WorldObject
from gng_perception.world.surroundings import Surroundings

# MoveIt's subscription keeps only the last ten messages.
BURST = 8


class Operation(Enum):
    ADD = 'ADD'
    MOVE = 'MOVE'
    REMOVE = 'REMOVE'


@dataclass(frozen=True, eq=False)
class Change:
    operation: Operation
    id: str
    frame_id: str = ''
    body: Body | None = None  # unless it is removed


class PlanningScene:
    """It touches only bodies whose ids start with `prefix`, and none that is attached.

    The list, the graph and all boxes and points are in one frame, whose z is up.
    """

    def __init__(self, memory: ShapeMemory, prefix: str = 'gng_') -> None:
        self.memory, self.padding, self.reach = memory, 0.0, math.inf
        self.frame_id = ''
        self._object, self._support, self._obstacles = (
            prefix + kind for kind in ('object_', 'support_', 'obstacles')
        )
        self._heard: set[str] = set()  # of these prefixes, those whose input has come
        self._objects: dict[str, WorldObject] = {}
        self._graph: SceneGraph | None = None
        self._graph_is_new = False
        self._centre: np.ndarray | None = None  # of the reach
        self._surroundings, self._handling = Surroundings(), Handling()
        self._copies = itertools.count(1)
        # What MoveIt's world is taken to hold, the longest unchanged first. None: not known what.
        self._sent: dict[str, Change | None] = {}
        self._contacts: set[Pair] | None = None
        self._touched: tuple[object, dict[str, np.ndarray]] = None, {}
        self._doubled: set[str] = set()  # attached, and in the world too
        self._disputed: set[str] = set()

    def set_objects(self, frame_id: str, objects: Sequence[WorldObject]) -> None:
        self._graph_is_new |= self._object not in self._heard
        self._heard.add(self._object)
        self.frame_id = frame_id
        self._objects = {f'{self._object}{each.text_id or each.id}': each for each in objects}

    def set_graph(self, frame_id: str, graph: SceneGraph) -> None:
        self._heard |= {self._support, self._obstacles}
        self.frame_id, self._graph, self._graph_is_new = frame_id, graph, True

    def set_base(self, origin: np.ndarray, boxes: Sequence[Box]) -> None:
        """Where `reach` is measured from, and boxes around the parts that no joint moves."""
        self._centre = origin
        self._surroundings.set_base(boxes)

    def set_view(self, origin: np.ndarray, points: np.ndarray, labels: np.ndarray) -> None:
        """A cloud's samples, which may show the place of a released body."""
        self._handling.forget_seen(origin, points, labels)

    def forget_released(self) -> None:
        self._handling.released.clear()

    def attach(self, key: str, link: str = '') -> None:
        sent = self._sent.pop(key, None)
        self._handling.attach(key, link, sent.body if sent else None)

    def detach(self, key: str, link: str = '') -> None:
        """As in MoveIt, an empty id stands for all bodies, and an empty link for all links."""
        for each, held in list(self._handling.held.items()):
            if key in ('', each) and link in ('', held.link):
                if self._owns(each):
                    self._handling.release(each, self._objects.get(each))
                    self._sent[each] = None
                else:
                    del self._handling.held[each]

    def place_attached(self, boxes: Mapping[str, Box]) -> None:
        """Where the attached bodies are at the stamp of the newest list or graph."""
        for key in boxes.keys() & self._handling.held.keys():
            self._handling.held[key].trail.append(boxes[key])

    def place_released(self, bodies: Mapping[str, Body | None]) -> None:
        """Where MoveIt has put the `unplaced` bodies; None for one that it does not have."""
        for key in bodies.keys() & self._handling.unplaced.keys():
            self._handling.place(key, bodies[key])

    def compare(self, world: Collection[str], attached: Mapping[str, str]) -> None:
        """With MoveIt's ids and their links, to mend what was lost or is left from an earlier run.

        A report may be older than the last messages, so a difference counts when two have shown it.
        """
        for key, link in attached.items():
            self.attach(key, link)
        ours, held = set(filter(self._owns, world)), self._handling.held
        differing = ours ^ self._sent.keys() | held.keys() - attached.keys()
        confirmed, self._disputed = differing & self._disputed, differing - self._disputed
        for key in confirmed:
            if key in attached:
                self._doubled.add(key)
            elif key in held:
                self.detach(key)
            elif key in ours:
                self._sent[key] = None
            else:
                del self._sent[key]

    def resend(self) -> None:
        """For a new subscriber, or after a message that may not have arrived."""
        self._sent = dict.fromkeys(self._sent)

    def changes(self, limit: int | None = BURST) -> list[Change]:
        """The next few messages, which then count as sent."""
        changes = list(itertools.islice(self._differences(), limit))
        for change in changes:
            sent, self._contacts = self._sent.pop(change.id, None), None
            self._doubled.discard(change.id)
            if change.operation is Operation.ADD:
                self._sent[change.id] = change
            elif sent and sent.body and change.body:
                self._sent[change.id] = replace(change, body=sent.body.moved_to(change.body))
        return changes

    @property
    def contacts(self) -> set[Pair]:
        """The ids that are to be allowed to touch. A held body keeps those of its old place."""
        if self._contacts is None:
            bodies = {key: each.body for key, each in self._sent.items() if each and each.body}
            objects = {key: body for key, body in bodies.items() if key.startswith(self._object)}
            self._contacts = contacts(objects | self._picked, bodies)
        return self._contacts

    @property
    def unplaced(self) -> list[str]:
        return list(self._handling.unplaced)

    @property
    def unlocated(self) -> list[str]:
        """The held bodies for which `place_attached` is yet to be called."""
        return [key for key, each in self._handling.held.items() if not each.trail]

    @property
    def needs_report(self) -> bool:
        """Whether there is something to tell or to find out."""
        return bool(self._disputed or self._handling.unplaced or next(self._differences(), None))

    @property
    def needs_graph(self) -> bool:
        """Whether the last graph may leave a gap beside the list."""
        return self._surroundings.is_outdated(list(self._objects.values()))

    @property
    def figures(self) -> dict[str, int]:
        return {
            'objects': len(self._objects),
            'supports': len(self._surroundings.slabs),
            'obstacle boxes': len(self._surroundings.plates),
            'attached': len(self._handling.held),
            'released': len(self._handling.released),
        }

    @property
    def _picked(self) -> dict[str, Body]:
        return {key: each.picked for key, each in self._handling.held.items() if each.picked}

    def _owns(self, key: str) -> bool:
        return key.startswith((self._object, self._support, self._obstacles))

    def _differences(self) -> Iterator[Change]:
        held, wanted, heard = self._handling.held, self._wanted(), tuple(self._heard)
        for key in sorted(self._doubled & held.keys()):
            yield Change(Operation.REMOVE, key)
        for key in [*(key for key in wanted if key not in self._sent), *self._sent]:
            if not key.startswith(heard) or key in held or key in self._handling.unplaced:
                continue
            body, sent = wanted.get(key), self._sent.get(key)
            if not body:
                yield Change(Operation.REMOVE, key)
            elif not (
                sent
                and sent.body
                and sent.frame_id == self.frame_id
                and body.has_shape_of(sent.body)
            ):
                yield Change(Operation.ADD, key, self.frame_id, body)
            elif not body.has_place_of(sent.body):
                yield Change(Operation.MOVE, key, self.frame_id, body)

    def _wanted(self) -> dict[str, Body]:
        handling, surroundings = self._handling, self._surroundings
        current = handling.current(self._objects)
        for key in handling.released.keys() & current.keys():  # the id is another thing's now
            handling.released[f'{key}_released_{next(self._copies)}'] = handling.released.pop(key)
        bodies = {key: Body.of(each, self.memory, self.padding) for key, each in current.items()}
        if self._graph and self._graph_is_new:
            self._graph_is_new = False
            surroundings.update(
                self._graph,
                [(current[key].id, body) for key, body in bodies.items()],
                [each.id for key, each in self._objects.items() if key not in current],
                handling,
                None if self._centre is None else (self._centre, self.reach),
            )
        bodies = {
            key: body
            for key, body in bodies.items()
            if not surroundings.is_false(current[key].id, body, handling.trails)
        }
        walls = {key: surroundings.walls_of(current[key].id, body) for key, body in bodies.items()}
        supports = {f'{self._support}{key}': slab for key, slab in surroundings.slabs.items()}
        return supports | self._with_plates(bodies | handling.released, walls)

    def _with_plates(self, bodies: dict[str, Body], walls: dict[str, list[Box]]) -> dict[str, Body]:
        """The plates that an object touches are a body apart, so that it may touch only those."""
        owned = [(self._obstacles, plate) for plate in self._surroundings.plates]
        owned += [(key, plate) for key, plates in walls.items() for plate in plates]
        solid = {k: self._as_sent(k, body) for k, body in bodies.items() if not walls.get(k)}
        solid |= self._picked
        if self._touched[0] != (inputs := (owned, solid)):
            self._touched = inputs, touching(solid, [plate for _, plate in owned])
        owners = [owner for owner, _ in owned]
        for key in sorted(solid, reverse=True):
            for row in np.flatnonzero(self._touched[1][key]):
                owners[row] = f'{self._obstacles}_at_{key.removeprefix(self._object)}'
        groups: dict[str, list[Box]] = {}
        for owner, (_, plate) in zip(owners, owned, strict=True):
            groups.setdefault(owner, []).append(plate)
        return bodies | {
            key: replace(bodies[key], parts=tuple(parts)) if key in bodies else Body.of_parts(parts)
            for key, parts in groups.items()
        }

    def _as_sent(self, key: str, body: Body) -> Body:
        """The body that MoveIt has, if that is near enough to stay."""
        known = sent.body if (sent := self._sent.get(key)) else None
        return known if known and body.has_shape_of(known) and body.has_place_of(known) else body
