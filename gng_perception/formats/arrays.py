"""Points as raw arrays: numpy's files, KITTI's scans, LAS and the bytes of a PointCloud2."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gng_perception.formats.checks import DAMAGED, check_complete, check_count
from gng_perception.formats.depth import Intrinsics
from gng_perception.formats.mesh import Mesh, as_bytes
from gng_perception.formats.optional import require
from gng_perception.formats.point_layout import COLOUR_FIELDS, colours_of, unpacked, xyz_of

# An array with more columns than this is an image, or a transposed cloud.
_MAX_COLUMNS = 16


def read_npy(path: Path) -> Mesh:
    with _loading():
        array = np.lib.format.open_memmap(path, mode='r')
    return _points_of(array)


def read_npz(path: Path) -> Mesh:
    with _loading(), path.open('rb') as file:
        arrays = dict(np.lib.npyio.NpzFile(file))
    if {'depth_mm', 'K'} <= arrays.keys():
        return Mesh(Intrinsics.from_matrix(arrays['K']).points(arrays['depth_mm'] / 1000))
    if {'data', 'meta'} <= arrays.keys():
        return _recorded_message(arrays)
    if 'points' in arrays or len(arrays) == 1:
        return _points_of(arrays.get('points', next(iter(arrays.values()))))
    raise ValueError(f'it needs an array called points, but has {", ".join(arrays) or "none"}')


def read_kitti(path: Path) -> Mesh:
    """Read rows of float32 x, y, z and intensity. nuScenes' .pcd.bin files add a ring column."""
    columns = 5 if path.name.lower().endswith('.pcd.bin') else 4
    count, left_over = divmod(path.stat().st_size, 4 * columns)
    if left_over:
        raise ValueError(f'{DAMAGED}: its size is not a multiple of {4 * columns} bytes')
    check_count(count)
    rows = np.fromfile(path, '<f4').reshape(count, columns)
    if (rows[:, 3] < 0).any():
        raise ValueError(
            "its rows are not KITTI's x, y, z, intensity: some intensities are negative"
        )
    return Mesh(rows[:, :3])


def read_las(path: Path) -> Mesh:
    """LAS or LAZ, with its scale and offset applied."""
    laspy = require('laspy', 'reading a LAS or LAZ file')
    with _reading_las(), path.open('rb') as file:
        header = laspy.LasHeader.read_from(file)
    check_count(header.point_count)
    if header.are_points_compressed:
        require('lazrs', 'reading a LAZ file')
    else:
        size = max(path.stat().st_size - header.offset_to_point_data, 0)
        check_complete(size // header.point_format.size, header.point_count)
    with _reading_las():
        cloud = laspy.read(path)
    colours = None
    if 'red' in header.point_format.dimension_names:
        channels = np.column_stack([cloud.red, cloud.green, cloud.blue])
        colours = as_bytes(channels) if channels.any() else None
    return Mesh(cloud.xyz, colours=colours)


def read_cdr(path: Path) -> Mesh:
    """One serialised PointCloud2."""
    typesys = require('rosbags.typesys', 'reading a serialised message')
    types = typesys.get_typestore(typesys.Stores.LATEST)
    try:
        message = types.deserialize_cdr(path.read_bytes(), 'sensor_msgs/msg/PointCloud2')
    except Exception:  # rosbags' generated code raises many kinds
        raise ValueError(f'{DAMAGED}, or not a PointCloud2') from None
    return Mesh(xyz_of(message), colours=colours_of(message))


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except Exception:  # zipfile, zlib and numpy each raise their own types
        raise ValueError(f'{DAMAGED}, or holds Python objects') from None


@contextmanager
def _reading_las() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # laspy, lazrs and numpy each raise their own types
        raise ValueError(f'{DAMAGED}: {error}') from None


def _points_of(array: np.ndarray) -> Mesh:
    if array.dtype.names:
        names = {name.lower(): name for name in array.dtype.names}
        if not {'x', 'y'} <= names.keys():
            raise ValueError(f'there are no fields x and y, only {", ".join(names)}')
        check_count(array.size)
        points = np.column_stack([array[names[axis]].ravel() for axis in 'xyz' if axis in names])
        packed = [array[names[name]] for name in COLOUR_FIELDS if name in names]
        is_packed = packed and packed[0].shape == array.shape
        return Mesh(points, colours=unpacked(packed[0].ravel()) if is_packed else None)
    if array.ndim not in (2, 3) or not 2 <= array.shape[-1] <= _MAX_COLUMNS:
        raise ValueError(
            f'it needs a row for each point, as in (n, 3), not the shape {array.shape}'
        )
    if array.dtype.kind not in 'fiu':
        raise ValueError(f'it needs real numbers, not {array.dtype.name}')
    check_count(array.size // array.shape[-1])
    return Mesh(np.array(array.reshape(-1, array.shape[-1])[:, :3]))


def _recorded_message(arrays: Mapping[str, np.ndarray]) -> Mesh:
    """A PointCloud2's bytes in `data`, and its other members as JSON in `meta`."""
    try:
        meta = json.loads(str(arrays['meta']))
        fields = [SimpleNamespace(**f, datatype=f['ros_datatype']) for f in meta.pop('fields')]
        message = SimpleNamespace(**meta, fields=fields, data=arrays['data'])
        return Mesh(xyz_of(message), colours=colours_of(message))
    except (LookupError, TypeError, AttributeError, json.JSONDecodeError):
        raise ValueError('its meta does not describe a PointCloud2') from None
