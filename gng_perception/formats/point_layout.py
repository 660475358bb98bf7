"""Viewing a PointCloud2's bytes as arrays, whichever driver laid them out.

Any object with that message's attributes serves: rclpy's, or one read from a bag.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gng_perception.formats.errors import Unreadable

MAX_POINTS = 20_000_000

# PointField.datatype
DATATYPES = dict(enumerate(['i1', 'u1', 'i2', 'u2', 'i4', 'u4', 'f4', 'f8', 'i8', 'u8'], start=1))
COLOUR_FIELDS = 'rgb', 'rgba'


def xyz_of(message: Any) -> np.ndarray:
    """Every point as a row of x, y, z, those with no return too. Usually a view, not a copy."""
    x, y, z = (_field(message, name) for name in 'xyz')
    if x.datatype == y.datatype == z.datatype:
        size = _dtype(message, x).itemsize
        if (y.offset, z.offset) == (x.offset + size, x.offset + 2 * size):
            return _floats(_view(message, x, 3))
    return _floats(np.hstack([_view(message, field, 1) for field in (x, y, z)]))


def field_of(message: Any, name: str) -> np.ndarray:
    """One field of every point: (n,), or (n, count) for an array field."""
    field = _field(message, name)
    values = _view(message, field, max(field.count, 1))
    return values if field.count > 1 else values[:, 0]


def colours_of(message: Any) -> np.ndarray | None:
    """Every point's red, green and blue, if the cloud has a field for them. Usually a view."""
    for field in message.fields:
        if field.name.lower() in COLOUR_FIELDS and _dtype(message, field).itemsize == 4:
            return unpacked(_view(message, field, 1)[:, 0])
    return None


def unpacked(values: np.ndarray) -> np.ndarray:
    """Return (n, 3) uint8 RGB from packed values, whose bytes are blue, green, red and alpha.

    A text file holds either the integer or the float32 with those bytes.
    """
    if values.itemsize != 4:
        with np.errstate(invalid='ignore', over='ignore'):
            whole = (values == np.round(values)) & (np.abs(values) < 2**32)
            values = np.where(
                whole, values.astype('i8').astype('u4'), values.astype('f4').view('u4')
            )
    return values.view((np.uint8, 4))[:, 2::-1]


def packed(colours: np.ndarray) -> np.ndarray:
    """Pack (n, 3) RGB into the float32 `rgb` field that PCL and RViz expect."""
    red, green, blue = colours.T.astype(np.uint32)
    return (red << 16 | green << 8 | blue).view(np.float32)


def _floats(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != 'f':
        raise ValueError(f'x, y and z must be floats in metres, not {values.dtype.name}')
    return values


def _field(message: Any, name: str) -> Any:
    for field in message.fields:
        if field.name.lower() == name:
            return field
    names = ', '.join(field.name for field in message.fields) or 'none'
    raise ValueError(f'the cloud has no field {name!r}; its fields are: {names}')


def _dtype(message: Any, field: Any) -> np.dtype:
    if field.datatype not in DATATYPES:
        raise ValueError(f'field {field.name!r} has the unknown datatype {field.datatype}')
    return np.dtype(('>' if message.is_bigendian else '<') + DATATYPES[field.datatype])


def _view(message: Any, field: Any, count: int) -> np.ndarray:
    height, width, step = int(message.height), int(message.width), int(message.point_step)
    dtype, data = _dtype(message, field), memoryview(message.data).cast('B')
    if height * width > MAX_POINTS:
        raise ValueError(f'the cloud has {height * width:,} points; the limit is {MAX_POINTS:,}')
    if not height * width:
        return np.empty((0, count), dtype.newbyteorder('='))
    if field.offset + count * dtype.itemsize > step:
        raise ValueError(f'field {field.name!r} does not fit in a point_step of {step}')
    if height * width * step > len(data):
        raise Unreadable(f'{width}×{height} points of {step} bytes do not fit in {len(data)} bytes')

    # Drivers send 0, the width or the whole cloud's size as row_step, but rows may be padded too.
    row_step = int(message.row_step)
    if row_step < width * step or (height - 1) * row_step + width * step > len(data):
        row_step = width * step
    values = np.ndarray(
        (height, width, count), dtype, data, field.offset, (row_step, step, dtype.itemsize)
    )
    return values.reshape(-1, count).astype(dtype.newbyteorder('='), copy=False)
