"""Colours in files and messages."""

import numpy as np
import pytest
from layouts import XYZ, laid_out
from numpy.testing import assert_array_equal

from gng_perception.formats.meshes import read_mesh
from gng_perception.formats.point_layout import colours_of, packed

POINTS = np.array([[1, 2, 3], [4.5, 5, 6], [7, 8, 9.5]], np.float32)
# With an alpha of 255, the first is the bytes of a NaN.
RGB = np.array([[255, 1, 2], [0, 128, 0], [10, 20, 250]], np.uint8)
WORDS = packed(RGB).view(np.uint32)


def rows(values, separator=' '):
    return ''.join(
        separator.join(map(str, [*p, *np.ravel(v)])) + '\n'
        for p, v in zip(POINTS, values, strict=True)
    )


def pcd(name, kind, encoding):
    return f'FIELDS x y z {name}\nSIZE 4 4 4 4\nTYPE F F F {kind}\nPOINTS 3\nDATA {encoding}\n'


def ply(*properties):
    lines = ['float x', 'float y', 'float z', *properties]
    return 'ply\nformat ascii 1.0\nelement vertex 3\n' + ''.join(f'property {p}\n' for p in lines)


FILES = {
    'whole.pcd': pcd('rgb', 'U', 'ascii') + rows(WORDS),
    'opaque.pcd': pcd('RGBA', 'U', 'ascii') + rows(WORDS | 0xFF000000),
    'float.pcd': pcd('rgb', 'F', 'ascii') + rows(packed(RGB)),
    'bytes.ply': ply('uchar red', 'uchar green', 'uchar blue') + 'end_header\n' + rows(RGB),
    'unit.ply': ply('float r', 'float g', 'float b') + 'end_header\n' + rows(RGB / 255),
    'named.csv': 'X;Y;Z;R;G;B\n' + rows(RGB, ';'),
    'open3d.xyzrgb': rows(RGB / 255),
    'scan.obj': ''.join(f'v {line}\n' for line in rows(RGB / 255).splitlines()) + 'f 1 2 3\n',
}


@pytest.mark.parametrize('name', FILES)
def test_a_text_file_gives_its_colours(tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    mesh = read_mesh(tmp_path / name)
    assert_array_equal(mesh.vertices, POINTS)
    assert_array_equal(mesh.colours, RGB)


def test_a_binary_pcd_gives_its_colours_though_they_are_nan(tmp_path):
    data = np.column_stack([POINTS.view(np.uint32), WORDS | 0xFF000000]).tobytes()
    (tmp_path / 'a.pcd').write_bytes(pcd('rgb', 'F', 'binary').encode() + data)
    assert_array_equal(read_mesh(tmp_path / 'a.pcd').colours, RGB)


def test_a_las_file_without_red_has_its_colours(tmp_path):
    tile = pytest.importorskip('laspy').create(point_format=2)
    tile.x, tile.y, tile.z = POINTS.T
    tile.green = 257 * RGB[:, 1].astype(np.uint16)
    tile.write(tmp_path / 'green.las')
    assert_array_equal(read_mesh(tmp_path / 'green.las').colours, RGB * (0, 1, 0))


def test_a_message_gives_its_colours_if_it_has_any():
    assert colours_of(laid_out(POINTS[None], XYZ, 12)) is None
    message = laid_out(POINTS[None], [*XYZ, ('rgb', 'f4', 16)], 20)
    np.frombuffer(message.data, np.uint32)[4::5] = WORDS | 0xFF000000
    assert_array_equal(colours_of(message), RGB)


def test_the_real_kinect_frame_has_its_colours(data):
    colours = read_mesh(data / 'formats' / 'milk_cartoon_all_small_clorox.pcd').colours
    assert colours.shape == (640 * 480, 3)
    assert len(np.unique(colours, axis=0)) > 1000
