"""PLY clouds and meshes, through trimesh.

trimesh refuses many exporters' headers and accepts a text file that is cut short. So it gets a
clean header, and the rows are counted here.
"""

from __future__ import annotations

import io
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gng_perception.formats.checks import DAMAGED, check_complete, check_count
from gng_perception.formats.mesh import Mesh, as_bytes
from gng_perception.formats.optional import require
from gng_perception.formats.point_layout import COLOUR_FIELDS, unpacked
from gng_perception.formats.polygons import triangulate

_HEADER = re.compile(rb'(.*?)[\r\n]\s*end_header[ \t]*(?:\r*\n|\r|\Z)', re.S | re.I)
_BYTE_ORDERS = {'binary_little_endian': '<', 'binary_big_endian': '>'}
_STRUCT_CODES = {
    'char': 'b',
    'uchar': 'B',
    'short': 'h',
    'ushort': 'H',
    'int': 'i',
    'uint': 'I',
    'int8': 'b',
    'uint8': 'B',
    'int16': 'h',
    'uint16': 'H',
    'int32': 'i',
    'uint32': 'I',
    'int64': 'q',
    'uint64': 'Q',
    'float': 'f',
    'float32': 'f',
    'double': 'd',
    'float64': 'd',
}
_FACE_LISTS = ('vertex_indices', 'vertex_index')


@dataclass
class _Element:
    name: str
    count: int
    names: list[str] = field(default_factory=list)
    # One type, or for a list the types of its length and its items.
    types: list[list[str]] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(len(kinds) == 2 for kinds in self.types)

    def column(self, *names: str) -> int | None:
        return next((index for index, name in enumerate(self.names) if name in names), None)


def read_ply(path: Path) -> Mesh:
    data = path.read_bytes()
    header = _HEADER.match(data)
    encoding, elements = _parse_header(header[1] if header else b'')
    body = data[header.end() :] if header else b''
    vertex, face = (next((e for e in elements if e.name == n), None) for n in ('vertex', 'face'))
    check_count(vertex.count if vertex else 0)
    if vertex is None or not {'x', 'y', 'z'} <= set(vertex.names):
        raise ValueError('its vertices need the properties x, y and z')
    needed = elements[: max(elements.index(each) for each in (vertex, face) if each) + 1]

    if encoding == 'ascii':
        # Exporters that follow the user's locale write decimal commas.
        rows = [row for row in body.replace(b',', b'.').splitlines() if row.strip()]
        _match_vertex_width(vertex, rows[sum(e.count for e in needed[: needed.index(vertex)]) :])
        columns = _load_text(needed, rows)
    else:
        columns = _load_binary(encoding, elements, body) or _load_text(
            needed, list(_binary_rows(_BYTE_ORDERS[encoding], elements, len(needed), body))
        )
    vertices = np.column_stack([columns['vertex'][vertex.names.index(axis)] for axis in 'xyz'])
    corners = face.column(*_FACE_LISTS) if face else None
    triangles = triangulate([] if corners is None else columns['face'][corners], vertices)
    return Mesh(vertices, triangles, _colours(vertex, columns['vertex']))


def _colours(vertex: _Element, columns: list[Any]) -> np.ndarray | None:
    found = [vertex.column(name, f'diffuse_{name}', name[0]) for name in ('red', 'green', 'blue')]
    channels = [columns[index] for index in found if index is not None]
    if len(channels) == 3 and not vertex.has_lists:
        return as_bytes(np.column_stack(channels))
    packed = vertex.column(*COLOUR_FIELDS)
    return None if packed is None or vertex.has_lists else unpacked(columns[packed].ravel())


def _parse_header(header: bytes) -> tuple[str, list[_Element]]:
    """The encoding, and the elements that have rows."""
    encoding, elements = '', []
    for line in header.lower().splitlines():
        match line.decode('ascii', 'replace').split():
            case ['format', name, *_]:
                encoding = name
            case ['element', name, count] if count.isdigit():
                elements.append(_Element(name, int(count)))
            case ['property', 'list', length, item, *name_words] if elements:
                elements[-1].names.append(' '.join(name_words))
                elements[-1].types.append([length, item])
            case ['property', kind, *name_words] if elements:
                elements[-1].names.append(' '.join(name_words))
                elements[-1].types.append([kind])
            case ['element' | 'property', *_]:
                raise ValueError(f'the PLY header is damaged at {line.decode("latin-1")!r}')
    if encoding not in ('ascii', *_BYTE_ORDERS):
        raise ValueError('the PLY header is missing, truncated or damaged')
    elements = [element for element in elements if element.count and element.names]
    used = {kind for element in elements for kinds in element.types for kind in kinds}
    if unknown := used - _STRUCT_CODES.keys():
        raise ValueError(f'the PLY header has the unknown type {min(unknown)!r}')
    return encoding, elements


def _match_vertex_width(vertex: _Element, rows: list[bytes]) -> None:
    """Drop the declared vertex properties that the rows lack, if x, y and z come first.

    PCL may declare red, green and blue, but write one packed number.
    """
    width = len(rows[0].split()) if rows and not vertex.has_lists else len(vertex.names)
    if width != len(vertex.names) and (vertex.names[:3] != ['x', 'y', 'z'] or width < 3):
        raise ValueError(f'{DAMAGED}: a vertex has {width} of {len(vertex.names)} values')
    del vertex.names[width:], vertex.types[width:]


def _load(encoding: str, elements: list[_Element], body: bytes) -> dict[str, list[Any]]:
    """Return each element's columns. Neutral names stop trimesh from interpreting colours."""
    header = ['ply', f'format {encoding} 1.0']
    for number, element in enumerate(elements):
        header.append(f'element e{number} {element.count}')
        for index, kinds in enumerate(element.types):
            # Text may have more digits than its type holds, as map coordinates do.
            declared = ['double'] * len(kinds) if encoding == 'ascii' else kinds
            header.append(f'property {"list " * (len(kinds) - 1)}{" ".join(declared)} p{index}')
    file = io.BytesIO('\n'.join([*header, 'end_header\n']).encode() + body)
    ply = require('trimesh.exchange.ply', 'reading a PLY file')
    loaded = ply.load_ply(file, skip_materials=True)['metadata']['_ply_raw']
    return {
        element.name: [loaded[f'e{number}']['data'][f'p{i}'] for i in range(len(element.names))]
        for number, element in enumerate(elements)
    }


def _load_text(elements: list[_Element], rows: list[bytes]) -> dict[str, list[Any]]:
    end = 0
    for element in elements:
        check_complete(len(rows) - end, element.count, f'rows of {element.name}')
        end += element.count
    with suppress(ValueError, LookupError, DeprecationWarning), warnings.catch_warnings():
        warnings.simplefilter('error', DeprecationWarning)  # older numpy only warns of non-numbers
        columns = _load('ascii', elements, b'\n'.join(rows[:end]))
        values = iter(rows[end - 1].split())
        for kinds in elements[-1].types:  # the last row must be whole
            for _ in range(int(next(values, b'')) if len(kinds) == 2 else 1):
                float(next(values, b''))
        for element in elements:
            columns[element.name] = [
                c if len(kinds) == 2 and c.dtype == object else _table(c, element.count)
                for c, kinds in zip(columns[element.name], element.types, strict=True)
            ]
        return columns
    raise ValueError(f'{DAMAGED}: a row does not hold the numbers that the header lists')


def _table(column: np.ndarray, rows: int) -> np.ndarray:
    return column.astype(float).reshape(rows, -1)


def _load_binary(encoding: str, elements: list[_Element], body: bytes) -> dict[str, list[Any]]:
    """Return the columns, or {} if the body's size is not as declared or lists vary in length."""
    columns: dict[str, list[Any]] = {}
    for ending in (b'', b'\n', b'\r\n'):  # which some exporters add
        with suppress(ValueError, LookupError, TypeError):
            columns = columns or _load(encoding, elements, body.removesuffix(ending))
    for element_columns in columns.values():
        for index, column in enumerate(element_columns):
            if column.dtype.names:  # a list, as its length and its items
                element_columns[index] = column['f1'].reshape(len(column), -1)
                if (column['f0'] != column['f0'][0]).any():
                    return {}
    return columns


def _binary_rows(order: str, elements: list[_Element], needed: int, body: bytes) -> Iterator[bytes]:
    """Yield the binary rows as text, since trimesh reads mixed triangles and quads only as text."""
    offset = 0

    def take(kind: str, count: int = 1) -> tuple[Any, ...]:
        nonlocal offset
        layout = f'{order}{count}{_STRUCT_CODES[kind]}'
        values = struct.unpack_from(layout, body, offset)
        offset += struct.calcsize(layout)
        return values

    for number, element in enumerate(elements):
        if number >= needed and offset == len(body):
            return  # an element that was declared but never written
        if not element.has_lists:
            size = struct.calcsize(
                order + ''.join(_STRUCT_CODES[kind] for (kind,) in element.types)
            )
            check_complete((len(body) - offset) // size, element.count, f'rows of {element.name}')
        for row in range(element.count):
            values: list[Any] = []
            try:
                for kinds in element.types:
                    values += take(kinds[0])
                    values += take(kinds[1], values[-1]) if len(kinds) == 2 else ()
            except struct.error:
                check_complete(row, element.count, f'rows of {element.name}')
            yield ' '.join(map(repr, values)).encode()
    # More than padding means shifted rows, as after a transfer that changed the line ends.
    if body[offset:].strip(b'\0\r\n '):
        raise ValueError(
            f'{DAMAGED}: it has {len(body) - offset:,} bytes more than its header says'
        )
