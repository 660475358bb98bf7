import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gng_perception.formats.meshes import read_mesh

# A unit square and a triangle on top. The first byte of the binary data is a line feed.
X = np.frombuffer(b'\n\0\0\0', '<f4')[0]
VERTICES = np.array([[X, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0.5, 2, 0]], 'f4')
TRIANGLES = [[0, 1, 2], [0, 2, 3], [3, 2, 4]]
ENCODINGS = {'ascii': None, 'binary_little_endian': '<', 'binary_big_endian': '>'}
XYZ = [f'property float {axis}' for axis in 'xyz']
CORNERS = 'property list uchar int vertex_indices'
VERTEX = (['element vertex 5', *XYZ], [('3f', *row) for row in VERTICES.tolist()])


def faces(polygons=TRIANGLES, before=(), after=(), corners=CORNERS, codes='B{}i', extra=('',)):
    layout, *values = extra
    rows = [(codes.format(len(face)) + layout, len(face), *face, *values) for face in polygons]
    return [f'element face {len(rows)}', *before, corners, *after], rows


def ply(encoding, *elements):
    """Each element is its header lines, and its rows as a struct layout and values."""
    lines = [line for header, _ in elements for line in header]
    data = '\n'.join(['ply', f'format {encoding} 1.0', *lines, 'end_header\n']).encode()
    for layout, *values in (row for _, rows in elements for row in rows):
        if order := ENCODINGS[encoding]:
            data += struct.pack(order + layout, *values)
        else:
            data += ' '.join(map(repr, values)).encode() + b' \n'
    return data


LAYOUTS = {
    'plain': [VERTEX, faces()],
    'quads and triangles': [VERTEX, faces([[0, 1, 2, 3], [3, 2, 4]])],
    'as long as if all were quads': [VERTEX, faces([[0, 1, 2, 3], [3, 2, 4], [4, 4, 4, 4, 4]])],
    'collapsed quads': [VERTEX, faces([[0, 1, 2, 3], [3, 2, 4, 4], [1, 1, 1, 1]])],
    'one pentagon': [VERTEX, faces([[0, 1, 2, 4, 3]])],
    'loose edges and empty faces': [VERTEX, faces([[], [0, 1], *TRIANGLES])],
    'faces first': [faces(), VERTEX],
    'other names and types': [
        (['element Vertex 5', 'property float32 X', 'property float Y', XYZ[2]], VERTEX[1]),
        faces(corners='property list int uint16 vertex_index', codes='i{}H'),
    ],
    'textures and face colours': [
        VERTEX,
        faces(
            [[0, 1, 2, 3], [3, 2, 4]],
            after=['property list uchar float texcoord', 'property uchar red'],
            extra=('B2fB', 2, 0.5, 0.5, 255),
        ),
    ],
    'repeated and spaced names': [
        (
            [*VERTEX[0], 'property short scalar_Scan Angle', 'property uchar x'],
            [('3fhB', *row, -3, 7) for row in VERTICES.tolist()],
        ),
        faces(),
    ],
    'a camera, edges and a range grid': [
        (['element camera 1', 'property float view_px'], [('f', 1.0)]),
        VERTEX,
        (['element edge 1', 'property int vertex1', 'property int vertex2'], [('2i', 0, 1)]),
        faces(),
        (['element range_grid 2', CORNERS], [('B', 0), ('Bi', 1, 4)]),
    ],
    'empty and unwritten elements': [
        (['element material 0'], []),
        VERTEX,
        faces(),
        (['element camera 1', 'property float view_px'], []),
    ],
}
QUIRKS = {
    'crlf after end_header': lambda header, body: header[:-1] + b'\r\n' + body,
    'crlf header': lambda header, body: header.replace(b'\n', b'\r\n') + body,
    'blank lines and tabs': lambda h, body: (
        h.replace(b'\np', b'\n\n p').replace(b' ', b'\t') + body
    ),
    'byte order mark': lambda header, body: b'\xef\xbb\xbf' + header + body,
    'padding': lambda header, body: header + body + bytes(5),
    'trailing newline': lambda header, body: header + body + b'\r\n',
    'comments': lambda header, body: (
        b'ply\ncomment M\xfcller, see end_header\nobj_info element vertex 9\nCreated by a scanner\n'
        b'comment TextureFile absent.png\n' + header[4:] + body
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / 'mesh.ply').write_bytes(content)
        return read_mesh(tmp_path / 'mesh.ply')

    return read


def check_house(mesh):
    assert_array_equal(mesh.vertices, VERTICES)
    first, second, third = mesh.vertices[mesh.triangles.T]
    assert np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2 == 1.5


@pytest.mark.parametrize('encoding', ENCODINGS)
@pytest.mark.parametrize('layout', LAYOUTS)
def test_every_layout_gives_the_same_surface(read, encoding, layout):
    check_house(read(ply(encoding, *LAYOUTS[layout])))


@pytest.mark.parametrize('encoding', ENCODINGS)
@pytest.mark.parametrize('quirk', QUIRKS)
def test_an_exporters_quirk_changes_nothing(read, encoding, quirk):
    header, end, body = ply(encoding, *LAYOUTS['plain']).partition(b'end_header\n')
    check_house(read(QUIRKS[quirk](header + end, body)))


@pytest.mark.parametrize(('old', 'new'), [(b'.', b','), (b'\n', b'\r'), (b'\n', b'\r\n\r\n')])
def test_text_may_have_decimal_commas_and_any_line_ends(read, old, new):
    check_house(read(ply('ascii', *LAYOUTS['plain']).replace(old, new)))


def test_pcls_one_number_for_three_colours_is_harmless_only_after_the_coordinates(read):
    colours = [f'property uchar {name}' for name in ('red', 'green', 'blue')]
    rows = [('', *row, 16777215) for row in VERTICES.tolist()]
    check_house(read(ply('ascii', ([*VERTEX[0], *colours], rows), faces())))
    with pytest.raises(ValueError, match='a vertex has 4 of 6 values'):
        read(ply('ascii', (['element vertex 5', *colours, *XYZ], rows)))


def test_binary_data_whose_line_ends_were_converted_is_refused(read):
    with pytest.raises(ValueError, match='damaged'):
        read(ply('binary_little_endian', faces(), VERTEX).replace(b'\n', b'\r\n')[:-1] + b'?')


@pytest.mark.parametrize('encoding', ENCODINGS)
@pytest.mark.parametrize('layout', ['plain', 'quads and triangles', 'faces first'])
def test_a_file_cut_anywhere_is_refused(read, encoding, layout):
    data = ply(encoding, *LAYOUTS[layout])
    last_number = data.rstrip().rfind(b' ') + 1 if encoding == 'ascii' else len(data)
    for size in range(1, last_number):
        with pytest.raises(ValueError, match=r'truncated|damaged'):
            read(data[:size])


@pytest.mark.parametrize('encoding', ENCODINGS)
@pytest.mark.parametrize('corner', [5, -1, 2**31 - 1])
def test_a_face_without_its_vertex_is_refused(read, encoding, corner):
    with pytest.raises(ValueError, match='vertex that is not there'):
        read(ply(encoding, VERTEX, faces([[0, 1, 2, corner]])))
