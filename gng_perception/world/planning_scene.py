"""What to tell MoveIt, so that its planning scene follows the object list.

In MoveIt, ADD replaces a body of the same id, MOVE and REMOVE fail for one that is not in the
world, attaching takes a body out of the world, and detaching puts it back where it then is.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from gng_perception.geometry.boxes import Box
from gng_perception.scene import SceneGraph
from gng_perception.shapes import ShapeMemory
from gng_perception.world.collision import Body
from gng_perception.world.objects import WorldObject, lies_in
from gng_perception.world.supports import Supports

# MoveIt's subscription keeps only the last ten messages.
BURST = 8
# Metres around an attached body, within which an object is that body seen again.
HELD_MARGIN = 0.015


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


@dataclass(frozen=True, eq=False)
class _Released:
    """A body that the robot has put down. MoveIt knows better where it is, until it is seen."""

    nanoseconds: int | None  # its stamp in the list at that moment
    box: Box | None


class PlanningScene:
    """It touches only bodies whose ids start with `prefix`, and none that is attached."""

    def __init__(self, memory: ShapeMemory, prefix: str = 'gng_') -> None:
        self.memory, self.padding = memory, 0.0
        self._object_prefix, self._support_prefix = f'{prefix}object_', f'{prefix}support_'
        self._objects: dict[str, WorldObject] = {}
        self._supports = Supports()
        self._frames: dict[str, str] = {}  # by prefix, once such input has come
        # What MoveIt's world is taken to hold, the longest unchanged first. None: not known what.
        self._sent: dict[str, Change | None] = {}
        self._attached: dict[str, Box | None] = {}
        self._released: dict[str, _Released] = {}
        self._doubled: set[str] = set()  # attached, and in the world too
        self._disputed: set[str] = set()

    def set_objects(self, frame_id: str, objects: Sequence[WorldObject]) -> None:
        self._frames[self._object_prefix] = frame_id
        self._objects = {f'{self._object_prefix}{each.id}': each for each in objects}

    def set_graph(self, frame_id: str, graph: SceneGraph) -> None:
        self._frames[self._support_prefix] = frame_id
        self._supports.update(graph)

    def attach(self, key: str) -> None:
        self._attached.setdefault(key, None)
        self._sent.pop(key, None)
        self._released.pop(key, None)

    def detach(self, key: str) -> None:
        """An empty id stands for all, as in MoveIt."""
        for each in [each for each in self._attached if key in ('', each)]:
            box, listed = self._attached.pop(each), self._objects.get(each)
            if self._owns(each):
                self._released[each] = _Released(listed.nanoseconds if listed else None, box)

    def place_attached(self, boxes: Mapping[str, Box]) -> None:
        """Where the attached bodies are, in the frame and at the stamp of the list."""
        self._attached |= {key: box for key, box in boxes.items() if key in self._attached}

    def compare(self, world: Collection[str], attached: Collection[str]) -> None:
        """With the ids that MoveIt reports, to mend what was lost or is left from an earlier run.

        A report may be older than the last messages, so a difference counts when two have shown it.
        """
        for key in attached:
            self.attach(key)
        ours = set(filter(self._owns, world))
        differing = ours ^ {*self._sent, *self._released} | self._attached.keys() - set(attached)
        confirmed, self._disputed = differing & self._disputed, differing - self._disputed
        for key in confirmed:
            if key in attached:
                self._doubled.add(key)
            elif key in self._attached:
                self.detach(key)
            elif key in ours:
                self._sent[key] = None
            else:
                self._sent.pop(key, None)
                self._released.pop(key, None)

    def resend(self) -> None:
        """For a new subscriber."""
        self._sent = dict.fromkeys(self._sent)

    def changes(self) -> list[Change]:
        """The next few messages, which then count as sent."""
        changes = list(itertools.islice(self._differences(), BURST))
        for change in changes:
            sent = self._sent.pop(change.id, None)
            self._doubled.discard(change.id)
            if change.operation is Operation.ADD:
                self._sent[change.id] = change
            elif sent and sent.body and change.body:
                moved = sent.body.moved_to(change.body)
                self._sent[change.id] = Change(change.operation, change.id, change.frame_id, moved)
        return changes

    @property
    def figures(self) -> dict[str, int]:
        return {
            'objects': len(self._objects),
            'supports': len(self._supports.slabs),
            'attached': len(self._attached),
        }

    def _owns(self, key: str) -> bool:
        return key.startswith((self._object_prefix, self._support_prefix))

    def _differences(self) -> Iterator[Change]:
        self._take_back()
        for key in sorted(self._doubled & self._attached.keys()):
            yield Change(Operation.REMOVE, key)
        held = [box for box in self._attached.values() if box]
        wanted: dict[str, WorldObject | Box] = {
            f'{self._support_prefix}{key}': slab for key, slab in self._supports.slabs.items()
        }
        wanted |= {
            key: each
            for key, each in self._objects.items()
            if not any(lies_in(each.box, box, HELD_MARGIN) for box in held)
        }
        for key in [*(key for key in wanted if key not in self._sent), *self._sent]:
            prefix = next(filter(key.startswith, self._frames), None)
            if prefix is None or key in self._attached or key in self._released:
                continue
            if key not in wanted:
                yield Change(Operation.REMOVE, key)
            elif change := self._change(key, self._frames[prefix], wanted[key]):
                yield change

    def _change(self, key: str, frame_id: str, wanted: WorldObject | Box) -> Change | None:
        if isinstance(wanted, Box):
            body = Body(wanted.pose, wanted)
        else:
            body = Body.of(wanted, self.memory, self.padding)
        sent = self._sent.get(key)
        if not (sent and sent.body and sent.frame_id == frame_id and body.has_shape_of(sent.body)):
            return Change(Operation.ADD, key, frame_id, body)
        return None if body.has_place_of(sent.body) else Change(Operation.MOVE, key, frame_id, body)

    def _take_back(self) -> None:
        """A body that was put down is followed again once it is seen, under its id or another."""
        for key, released in list(self._released.items()):
            listed, box = self._objects.get(key), released.box
            if (listed and listed.nanoseconds != released.nanoseconds) or (
                box and any(lies_in(each.box, box, HELD_MARGIN) for each in self._objects.values())
            ):
                del self._released[key]
                self._sent[key] = None
