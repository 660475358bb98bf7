"""PCL's PCD files. The header describes an array, which numpy reads and liblzf decompresses.

Open3D crashes on some PCD files and reads float64 as zeros, and rosdep does not provide pypcd4.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gng_perception.formats.checks import DAMAGED, check_complete, check_count, reading
from gng_perception.formats.mesh import Mesh
from gng_perception.formats.optional import require
from gng_perception.formats.point_layout import COLOUR_FIELDS, unpacked

# x, y, z and the quaternion w, x, y, z. Writers that know no viewpoint write this one.
DEFAULT_VIEWPOINT = (0, 0, 0, 1, 0, 0, 0)

_MAX_HEADER_LINES = 1000
_Column = Callable[[int], np.ndarray]  # the values of the field with this index


@dataclass(frozen=True)
class _Header:
    points: int
    encoding: str
    names: list[str]
    types: list[np.dtype]
    counts: list[int]
    viewpoint: np.ndarray

    @property
    def axes(self) -> list[int]:
        """Which of the fields are x, y and, if there is one, z."""
        return [self.names.index(axis) for axis in 'xyz' if axis in self.names]

    @property
    def sizes(self) -> list[int]:
        return [kind.itemsize * count for kind, count in zip(self.types, self.counts, strict=True)]


def read_pcd(path: Path) -> Mesh:
    with path.open('rb') as file:
        header = _read_header(file)
        check_count(header.points)
        match header.encoding:
            case 'ascii':
                column = _read_text(file, header)
            case 'binary':
                column = _read_binary(file.read(), header)
            case 'binary_compressed':
                column = _read_compressed(file.read(), header)
            case other:
                raise ValueError(f'DATA must be ascii, binary or binary_compressed, not {other!r}')
    packed = [
        i for i, name in enumerate(header.names) if name in COLOUR_FIELDS and header.counts[i]
    ]
    colours = unpacked(column(packed[0])) if packed else None
    return Mesh(np.column_stack([column(axis) for axis in header.axes]), colours=colours)


def read_viewpoint(path: Path) -> np.ndarray | None:
    """The sensor's pose in the cloud's frame, as the header has it; None for the default."""
    with reading(path), path.open('rb') as file:
        viewpoint = _read_header(file).viewpoint
    is_unset = not viewpoint.any() or not np.isfinite(viewpoint).all()
    return None if is_unset or tuple(viewpoint) == DEFAULT_VIEWPOINT else viewpoint


def _read_header(file: BinaryIO) -> _Header:
    entries: dict[str, list[str]] = {}
    for _ in range(_MAX_HEADER_LINES):
        line = file.readline().decode('utf-8-sig', 'replace')
        key, *values = line.partition('#')[0].lower().split() or ['']
        entries[key] = values
        if key == 'data':
            break
    try:
        # As in PCL, older names and absent entries are accepted.
        names = entries.get('fields') or entries['columns']
        counts = [int(count) for count in entries.get('count', '1' * len(names))]
        kinds, sizes = entries.get('type', 'f' * len(names)), entries.get('size', '4' * len(names))
        fields = zip(kinds, sizes, counts, names, strict=True)
        types = [np.dtype(f'<{kind}{size}') for kind, size, _, _ in fields]
        if 'points' in entries:
            points = int(entries['points'][0])
        else:
            points = int(entries['width'][0]) * int(entries.get('height', '1')[0])
        viewpoint = np.array(entries.get('viewpoint', DEFAULT_VIEWPOINT), float).reshape(7)
        header = _Header(points, entries['data'][0], names, types, counts, viewpoint)
        if min(counts) < 0 or set(kinds) - set('fiu') or not all(counts[i] for i in header.axes):
            raise ValueError
    except (LookupError, TypeError, ValueError):
        raise ValueError('the PCD header is missing, truncated or damaged') from None
    if not {'x', 'y'} <= set(names):
        raise ValueError(f'there are no fields x and y, only {", ".join(names)}')
    return header


def _read_text(file: BinaryIO, header: _Header) -> _Column:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', UserWarning)  # numpy's warning about an empty file
            rows = np.loadtxt(file, ndmin=2, encoding='latin-1')
    except ValueError:
        raise ValueError(f'{DAMAGED}: its rows differ in length or are not numbers') from None
    check_complete(len(rows), header.points)
    if len(rows) > header.points:
        raise ValueError(f'it has {len(rows):,} rows, but its header says {header.points:,}')
    *columns, _ = 0, *accumulate(_without_padding(header, header.counts, rows.shape[1]))
    return lambda i: rows[:, columns[i]]


def _read_binary(data: bytes, header: _Header) -> _Column:
    *offsets, step = 0, *accumulate(header.sizes)
    check_complete(len(data) // step, header.points)
    return lambda i: np.ndarray(header.points, header.types[i], data, offsets[i], step)


def _read_compressed(data: bytes, header: _Header) -> _Column:
    """Two sizes, then one LZF block that holds each field's column in turn."""
    lzf = require('lzf', 'reading a compressed PCD file', package='python-lzf')
    packed_size, size = (int.from_bytes(data[at : at + 4], 'little') for at in (0, 4))
    check_complete(len(data), 8 + packed_size, 'bytes of data')
    sizes = _without_padding(header, header.sizes, size / header.points)
    try:
        columns = lzf.decompress(data[8 : 8 + packed_size], size) if packed_size else None
    except ValueError:
        columns = None
    if columns is None or len(columns) != size:
        raise ValueError(f'{DAMAGED}: its data does not decompress')
    starts = [header.points * offset for offset in (0, *accumulate(sizes))]
    return lambda i: np.ndarray(header.points, header.types[i], columns, starts[i], sizes[i])


def _without_padding(header: _Header, widths: list[int], total: float) -> list[int]:
    """Return field widths that add up to `total`. PCL may omit its padding fields, named "_"."""
    if sum(widths) != total:
        widths = [width * (name != '_') for name, width in zip(header.names, widths, strict=True)]
    if sum(widths) != total:
        raise ValueError(f'{DAMAGED}: its data does not have the fields that its header lists')
    return widths
