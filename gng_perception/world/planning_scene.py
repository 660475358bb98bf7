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
    """The changes to send. Only unattached bodies whose ids start with `prefix` are changed.

    The list, the graph and all boxes and points are in one frame, whose z is up.
    """

    def __init__(self, memory: ShapeMemory, prefix: str = 'gng_') -> None:
        self.memory, self.padding, self.reach = memory, 0.0, math.inf
        self.frame_id = ''
        self._object, self._support, self._obstacles = (
            prefix + kind for kind in ('object_', 'support_', 'obstacles')
        )
        self._received: set[str] = set()  # the prefixes above whose input has arrived
        self._objects: dict[str, WorldObject] = {}
        self._graph: SceneGraph | None = None
        self._graph_is_new = False
        self._centre: np.ndarray | None = None  # from which `reach` is measured
        self._surroundings, self._handling = Surroundings(), Handling()
        self._copies = itertools.count(1)
        # What MoveIt's world should now hold, oldest change first. None: its geometry is unknown.
        self._sent: dict[str, Change | None] = {}
        self._contacts: set[Pair] | None = None
        self._touched: tuple[object, dict[str, np.ndarray]] = None, {}
        self._duplicated: set[str] = set()  # ids that MoveIt has both attached and in its world
        self._mismatched_once: set[str] = set()

    def set_objects(self, frame_id: str, objects: Sequence[WorldObject]) -> None:
        self._graph_is_new |= self._object not in self._received
        self._received.add(self._object)
        self.frame_id = frame_id
        self._objects = {f'{self._object}{each.text_id or each.id}': each for each in objects}

    def set_graph(self, frame_id: str, graph: SceneGraph) -> None:
        self._received |= {self._support, self._obstacles}
        self.frame_id, self._graph, self._graph_is_new = frame_id, graph, True

    def set_base(self, origin: np.ndarray, boxes: Sequence[Box]) -> None:
        """Set the origin of `reach`, and the boxes around the robot's fixed links."""
        self._centre = origin
        self._surroundings.set_base(boxes)

    def set_view(self, origin: np.ndarray, points: np.ndarray, labels: np.ndarray) -> None:
        """Drop the released bodies whose place these labelled samples show."""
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
        """Set the attached bodies' boxes, at the stamp of the newest list or graph."""
        for key in boxes.keys() & self._handling.held.keys():
            self._handling.held[key].trail.append(boxes[key])

    def place_released(self, bodies: Mapping[str, Body | None]) -> None:
        """Set where MoveIt has put the `unplaced` bodies; None for one that it does not have."""
        for key in bodies.keys() & self._handling.unplaced.keys():
            self._handling.place(key, bodies[key])

    def compare(self, world: Collection[str], attached: Mapping[str, str]) -> None:
        """Compare with MoveIt's ids, to repair lost messages and clear an earlier run's bodies.

        `attached` maps ids to links. MoveIt's report may predate the last messages, so a difference
        counts only when two reports in a row show it.
        """
        for key, link in attached.items():
            self.attach(key, link)
        ours, held = set(filter(self._owns, world)), self._handling.held
        differing = ours ^ self._sent.keys() | held.keys() - attached.keys()
        confirmed, self._mismatched_once = (
            differing & self._mismatched_once,
            differing - self._mismatched_once,
        )
        for key in confirmed:
            if key in attached:
                self._duplicated.add(key)
            elif key in held:
                self.detach(key)
            elif key in ours:
                self._sent[key] = None
            else:
                del self._sent[key]

    def resend(self) -> None:
        """Send all bodies again: for a new subscriber, or if a message may have been lost."""
        self._sent = dict.fromkeys(self._sent)

    def changes(self, limit: int | None = BURST) -> list[Change]:
        """The next few messages, which then count as sent."""
        changes = list(itertools.islice(self._differences(), limit))
        for change in changes:
            sent, self._contacts = self._sent.pop(change.id, None), None
            self._duplicated.discard(change.id)
            if change.operation is Operation.ADD:
                self._sent[change.id] = change
            elif sent and sent.body and change.body:
                self._sent[change.id] = replace(change, body=sent.body.moved_to(change.body))
        return changes

    @property
    def contacts(self) -> set[Pair]:
        """The pairs of ids allowed to touch. A held body keeps those from before the pick."""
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
        """Whether changes are waiting, or MoveIt's state must be checked."""
        return bool(
            self._mismatched_once or self._handling.unplaced or next(self._differences(), None)
        )

    @property
    def needs_graph(self) -> bool:
        """Whether the object list has changed so that the last graph may leave space uncovered."""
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
        held, wanted, received = self._handling.held, self._wanted(), tuple(self._received)
        for key in sorted(self._duplicated & held.keys()):
            yield Change(Operation.REMOVE, key)
        for key in [*(key for key in wanted if key not in self._sent), *self._sent]:
            if not key.startswith(received) or key in held or key in self._handling.unplaced:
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
            elif not body.has_pose_of(sent.body):
                yield Change(Operation.MOVE, key, self.frame_id, body)

    def _wanted(self) -> dict[str, Body]:
        handling, surroundings = self._handling, self._surroundings
        current = handling.current(self._objects)
        for key in handling.released.keys() & current.keys():  # another object has taken the id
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
            if not surroundings.duplicates_carried(current[key].id, body, handling.trails)
        }
        walls = {key: surroundings.walls_of(current[key].id, body) for key, body in bodies.items()}
        supports = {f'{self._support}{key}': slab for key, slab in surroundings.slabs.items()}
        return supports | self._with_plates(bodies | handling.released, walls)

    def _with_plates(self, bodies: dict[str, Body], walls: dict[str, list[Box]]) -> dict[str, Body]:
        """The bodies, plus the obstacle plates grouped into bodies.

        Plates that touch an object form their own body, so that only that contact is allowed.
        """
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
        """The body as last sent if it needs no update, and otherwise `body`."""
        known = sent.body if (sent := self._sent.get(key)) else None
        return known if known and body.has_shape_of(known) and body.has_pose_of(known) else body
