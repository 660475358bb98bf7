import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gng_perception.formats.meshes import Mesh, read_mesh

CORNERS = np.array([[0, 0, 0], [2, 0, 0], [0, 1, 0]], '<f4')
TEXT_STL = (
    b'solid a\nfacet normal 0 0 1\nouter loop\n'
    b'vertex 0 0 0\nvertex 2 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid a\n'
)
BINARY_STL = b'solid'.ljust(80) + b'\1\0\0\0' + bytes(12) + CORNERS.tobytes() + bytes(2)
PLY = (
    b'ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n'
    b'property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n'
    b'0 0 0\n2 0 0\n0 1 0\n3 0 1 2\n'
)
OBJ = b'mtllib absent.mtl\nv 0 0 0\nv 2 0 0\nv 0 1 0\nvn 0 0 1\nf 1//1 2//1 -1//1\n'
FILES = {'text.stl': TEXT_STL, 'BINARY.STL': BINARY_STL, 'mesh.ply': PLY, 'mesh.Obj': OBJ}


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content)
        return read_mesh(tmp_path / name)

    return read


@pytest.mark.parametrize('name', FILES)
def test_every_format_gives_the_same_triangle(read, name):
    mesh = read(name, FILES[name])
    assert_array_equal(mesh.vertices[mesh.triangles], [CORNERS])


STL_QUIRKS = {
    'upper case': TEXT_STL.upper(),
    'windows': b'\xef\xbb\xbf' + TEXT_STL.replace(b'\n', b'\r\n').replace(b' ', b'\t'),
    'keywords in two words': TEXT_STL.replace(b'end', b'end '),
    'classic mac': TEXT_STL.replace(b'\n', b'\r'),
    'latin-1 name': TEXT_STL.replace(b'solid a', b'solid Geh\xe4use'),
    'keywords in the name': TEXT_STL.replace(b'solid a', b'solid faceted vertex solid'),
    'decimal commas': TEXT_STL.replace(b' 2 ', b' 2,0e+00 '),
    'an empty solid first': b'solid b\nendsolid b\n' + TEXT_STL,
    'padded': BINARY_STL + bytes(7),
    'no facet count': BINARY_STL[:80] + bytes(4) + BINARY_STL[84:],
}


@pytest.mark.parametrize('quirk', STL_QUIRKS)
def test_an_stl_exporters_quirk_changes_nothing(read, quirk):
    mesh = read('part.stl', STL_QUIRKS[quirk])
    assert_array_equal(mesh.vertices[mesh.triangles], [CORNERS])


def test_every_solid_of_an_stl_file_is_read_and_must_be_whole(read):
    assert len(read('parts.stl', 2 * TEXT_STL).triangles) == 2
    with pytest.raises(ValueError, match='truncated'):
        read('parts.stl', TEXT_STL + TEXT_STL[:50])
    with pytest.raises(ValueError, match='three corners'):
        read('parts.stl', TEXT_STL + TEXT_STL.replace(b'vertex 0 1 0', b''))


@pytest.mark.parametrize('name', FILES)
def test_a_mesh_cut_short_in_its_faces_is_refused(read, name):
    with pytest.raises(ValueError, match='truncated'):
        read(name, FILES[name][: -6 if name.startswith('mesh') else -11])


def test_a_face_without_its_vertex_is_refused(read):
    with pytest.raises(ValueError, match='vertex that is not there'):
        read('mesh.obj', OBJ + b'f 1 2 4\n')


@pytest.mark.parametrize('first', range(6))
def test_a_concave_face_keeps_its_notch(read, first):
    outline = np.roll([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], first, axis=0)
    text = ''.join(f'v {x} {y} 0\n' for x, y in outline) + 'f 1 2 3 4 5 6\n'
    points = read('l.obj', text.encode()).sample(3000, np.random.default_rng(0))
    squares, _, _ = np.histogram2d(*points.T[:2], bins=[0, 1, 2])
    assert_allclose(squares, [[1000, 1000], [1000, 0]], rtol=0.1)


@pytest.mark.parametrize('face', ['1 2 3 4', '2 3 4 1'])
def test_a_concave_quad_is_split_inside(read, face):
    mesh = read('dart.obj', f'v 0 0 0\nv 4 0 0\nv 1 1 0\nv 0 4 0\nf {face}\n'.encode())
    assert sorted(map(sorted, mesh.triangles.tolist())) == [[0, 1, 2], [0, 2, 3]]


def test_a_cloud_is_a_mesh_without_triangles(read):
    mesh = read('cloud.xyz', b'1 2 3\n4 5 6\n')
    assert (mesh.vertices.shape, mesh.triangles.shape) == ((2, 3), (0, 3))
    with pytest.raises(ValueError, match='no surface'):
        mesh.sample(10, np.random.default_rng(0))


def test_samples_follow_area_not_the_number_of_triangles():
    mesh = Mesh(np.vstack([CORNERS, 3 * CORNERS + (0, 0, 1)]), np.arange(6).reshape(2, 3))
    points = mesh.sample(20_000, np.random.default_rng(0))
    large = points[points[:, 2] == 1]
    assert len(large) == pytest.approx(18_000, rel=0.02)
    assert_allclose(large.mean(axis=0), (2, 1, 1), atol=0.03)
