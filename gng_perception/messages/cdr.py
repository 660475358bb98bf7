"""Serialised messages, written straight from arrays and read in place.

rclpy needs a Python object for each point of a marker, but it publishes ready-made bytes as they
are, and a bag stores the same bytes. The tests check them against rclpy's own deserialiser.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gng_perception.formats.point_layout import DATATYPES
from gng_perception.geometry import FLOAT32_RANGE, quaternion_of

_DATATYPE_OF = {np.dtype(code): datatype for datatype, code in DATATYPES.items()}
_SIZES = {'?': 1, 'B': 1, 'H': 2, 'i': 4, 'I': 4, 'f': 4, 'd': 8}


@dataclass(frozen=True)
class Header:
    frame_id: str
    nanoseconds: int


class Writer:
    """Little-endian CDR, in which each value is aligned to its own size."""

    def __init__(self) -> None:
        self._chunks: list[bytes | memoryview] = [b'\0\1\0\0']
        self._size = 0

    def pack(self, code: str, *values: float) -> None:
        """Append values of the one `struct` type `code`."""
        self._append(struct.pack(f'<{len(values)}{code}', *values), _SIZES[code])

    def string(self, text: str) -> None:
        data = text.encode() + b'\0'
        self._append(len(data).to_bytes(4, 'little') + data, 4)

    def sequence(self, rows: np.ndarray, dtype: str) -> None:
        """Append a sequence with an element for each row, whose members are all of `dtype`."""
        self.pack('I', len(rows))
        if len(rows):
            values = np.ascontiguousarray(rows, '<' + dtype)
            self._append(values.data.cast('B'), values.itemsize)

    def header(self, header: Header) -> None:
        self.pack('i', *divmod(header.nanoseconds, 1_000_000_000))
        self.string(header.frame_id)

    def pose(self, pose: np.ndarray | None) -> None:
        if pose is None:
            self.pack('d', 0, 0, 0, 0, 0, 0, 1)
        else:
            self.pack('d', *pose[:3, 3].tolist(), *quaternion_of(pose).tolist())

    def finish(self) -> bytes:
        return b''.join([*self._chunks, bytes(-self._size % 4)])

    def _append(self, data: bytes | memoryview, alignment: int) -> None:
        padding = -self._size % alignment
        self._chunks += [bytes(padding), data]
        self._size += padding + len(data)


class Reader:
    """CDR of either byte order, read in place."""

    def __init__(self, serialised: bytes) -> None:
        self._order = '<' if serialised[1:2] == b'\1' else '>'
        self._body, self._at = memoryview(serialised)[4:], 0

    def take(self, size: int) -> memoryview:
        if self._at + size > len(self._body):
            raise ValueError('the message is cut short')
        self._at += size
        return self._body[self._at - size : self._at]

    def next(self, code: str) -> Any:
        """A value of the `struct` type `code`."""
        return self.values(code, 1)[0]

    def values(self, code: str, count: int) -> tuple[Any, ...]:
        """`count` values of the `struct` type `code`."""
        size = _SIZES[code]
        self._at += -self._at % size
        return struct.unpack(f'{self._order}{count}{code}', self.take(count * size))

    def doubles(self, count: int) -> np.ndarray:
        return np.array(self.values('d', count))

    def string(self) -> str:
        return str(self.take(self.next('I'))[:-1], 'utf-8', 'replace')

    def header(self) -> Header:
        nanoseconds = self.next('i') * 1_000_000_000 + self.next('I')
        # A leading slash, which ROS 1 allowed, is no part of a frame's name.
        return Header(self.string().lstrip('/'), nanoseconds)


def point_cloud(
    header: Header, points: np.ndarray, fields: Mapping[str, np.ndarray] | None = None
) -> bytes:
    """A PointCloud2 of (n, 3) points and further fields, each (n,) or (n, count).

    The points are float32, as RViz needs, unless that would cost them a millimetre.
    """
    finite = np.isfinite(points)
    precise = (
        points.dtype == np.float64 and np.abs(points).max(where=finite, initial=0) > FLOAT32_RANGE
    )
    xyz = points.astype('<f8' if precise else '<f4', copy=False)
    columns = {'x': xyz[:, 0], 'y': xyz[:, 1], 'z': xyz[:, 2], **(fields or {})}
    layout = np.dtype([(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    records = np.empty(len(points), layout)

    writer = Writer()
    writer.header(header)
    writer.pack('I', 1, len(points), len(columns))
    offset = 0
    for name, values in columns.items():
        records[name] = values
        writer.string(name)
        writer.pack('I', offset)
        writer.pack('B', _DATATYPE_OF[values.dtype])
        writer.pack('I', layout[name].itemsize // values.itemsize)
        offset += layout[name].itemsize
    writer.pack('?', False)  # is_bigendian
    writer.pack('I', layout.itemsize, records.nbytes)
    writer.sequence(records.view(np.uint8), 'u1')
    writer.pack('?', bool(finite.all()))  # is_dense
    return writer.finish()
