"""PCL's PCD files.

Of Open3D's two readers one turns float64 into zeros and the other rounds text to float32, and both
invent the rows that a short text file lacks. So it only gets the compressed files.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gng_perception.formats.checks import DAMAGED, check_count, strict_open3d

_MAX_HEADER_LINES = 100


@dataclass(frozen=True)
class _Header:
    points: int
    encoding: str
    axes: list[int]  # which of the fields are x, y and, if there is one, z
    types: list[np.dtype]
    counts: list[int]


def read_pcd(path: Path) -> np.ndarray:
    with path.open('rb') as file:
        header = _read_header(file)
        check_count(header.points)
        match header.encoding:
            case 'ascii':
                return _read_text(file, header)
            case 'binary':
                return _read_binary(file.read(), header)
            case 'binary_compressed':
                return _read_compressed(path)
    raise ValueError(f'DATA must be ascii, binary or binary_compressed, not {header.encoding!r}')


def _read_header(file: BinaryIO) -> _Header:
    entries: dict[str, list[str]] = {}
    for line in islice(file, _MAX_HEADER_LINES):
        key, *values = line.decode('utf-8-sig', 'replace').lower().split() or ['']
        entries[key] = values
        if key == 'data':
            break
    try:
        names = entries['fields']
        counts = [int(count) for count in entries.get('count', ['1'] * len(names))]
        fields = zip(entries['type'], entries['size'], names, counts, strict=True)
        types = [np.dtype(f'<{kind}{size}') for kind, size, _, _ in fields]
        points = int(entries['width'][0]) * int(entries['height'][0])
        points = int(entries['points'][0]) if 'points' in entries else points
        encoding = entries['data'][0]
    except (LookupError, TypeError, ValueError):
        raise ValueError('the PCD header is missing, truncated or damaged') from None
    if not {'x', 'y'} <= set(names):
        raise ValueError(f'there are no fields x and y, only {", ".join(names)}')
    axes = [names.index(axis) for axis in 'xyz' if axis in names]
    return _Header(points, encoding, axes, types, counts)


def _read_text(file: BinaryIO, header: _Header) -> np.ndarray:
    columns = [0, *accumulate(header.counts)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', UserWarning)  # that there are no rows
            rows = np.loadtxt(file, ndmin=2)
    except ValueError:
        raise ValueError(DAMAGED) from None
    if rows.shape != (header.points, columns[-1]):
        raise ValueError(f'{DAMAGED}: it has {len(rows):,} of {header.points:,} points')
    return rows[:, [columns[axis] for axis in header.axes]]


def _read_binary(data: bytes, header: _Header) -> np.ndarray:
    sizes = (kind.itemsize * count for kind, count in zip(header.types, header.counts, strict=True))
    *offsets, step = 0, *accumulate(sizes)
    if len(data) < header.points * step:
        raise ValueError(f'{DAMAGED}: it has {len(data) // step:,} of {header.points:,} points')
    return np.column_stack(
        [np.ndarray(header.points, header.types[i], data, offsets[i], step) for i in header.axes]
    )


def _read_compressed(path: Path) -> np.ndarray:
    with strict_open3d('reading a compressed PCD file') as open3d:
        cloud = open3d.t.io.read_point_cloud(str(path), format='pcd')
    if 'positions' not in cloud.point:
        raise ValueError(DAMAGED)
    return cloud.point.positions.numpy().copy()
