"""MarkerArrays, serialised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache

import numpy as np

from gng_perception.messages.cdr import Header, Writer

ADD, DELETE = 0, 2
# As 32-bit words: an empty string, with its padding, and an empty sequence.
_NO_TEXT, _NO_ROWS = (1, 0), (0,)
# texture_resource; texture, with its stamp, frame, format and data; uv_coordinates.
_NO_TEXTURE = *_NO_TEXT, 0, 0, *_NO_TEXT, *_NO_TEXT, *_NO_ROWS, *_NO_ROWS
# mesh_resource; mesh_file, with its name and data; mesh_use_embedded_materials, with its padding.
_NO_MESH = *_NO_TEXT, *_NO_TEXT, *_NO_ROWS, 0


class Shape(IntEnum):
    """Marker.type"""

    ARROW = 0
    LINE_LIST = 5
    CUBE_LIST = 6
    SPHERE_LIST = 7
    TEXT = 9


@dataclass(frozen=True, eq=False)
class Marker:
    namespace: str
    id: int
    shape: Shape
    scale: tuple[float, float, float]
    colour: tuple[float, float, float, float] = (1, 1, 1, 1)
    pose: np.ndarray | None = None
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    colours: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))  # one a point, or none
    text: str = ''


def marker_array(
    header: Header, markers: Sequence[Marker], deleted: Sequence[Marker] = ()
) -> bytes:
    """A MarkerArray that shows `markers` and removes `deleted`."""
    writer = Writer()
    writer.pack('I', len(markers) + len(deleted))
    for action, chosen in (ADD, markers), (DELETE, deleted):
        for marker in chosen:
            _write_marker(writer, header, marker, action)
    return writer.finish()


class MarkerStream:
    """Successive MarkerArrays, each of which also removes the markers that have lately gone."""

    # A removal is repeated this often, because a busy viewer drops messages.
    REPEATS = 30

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], int] = {}  # how many more messages mention each marker

    def next(self, header: Header, markers: Sequence[Marker]) -> bytes:
        self._known = {key: left - 1 for key, left in self._known.items() if left}
        self._known |= {(marker.namespace, marker.id): self.REPEATS for marker in markers}
        gone = [_removal(*key) for key, left in self._known.items() if left < self.REPEATS]
        return marker_array(header, markers, gone)


@lru_cache(1024)
def _removal(namespace: str, number: int) -> Marker:
    return Marker(namespace, number, Shape.ARROW, (1, 1, 1))


def _write_marker(writer: Writer, header: Header, marker: Marker, action: int) -> None:
    writer.header(header)
    writer.string(marker.namespace)
    writer.pack('i', marker.id, marker.shape, action)
    writer.pose(marker.pose)
    writer.pack('d', *marker.scale)
    writer.pack('f', *marker.colour)
    writer.pack('i', 0, 0, False)  # lifetime: for ever; frame_locked, with its padding
    writer.sequence(marker.points, 'f8')
    writer.sequence(marker.colours, 'f4')
    writer.pack('I', *_NO_TEXTURE)
    writer.string(marker.text)
    writer.pack('I', *_NO_MESH)
