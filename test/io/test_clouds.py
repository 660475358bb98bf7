import io
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gng_perception.formats.checks import MAX_BYTES
from gng_perception.formats.meshes import SUFFIXES, read_mesh
from gng_perception.io.clouds import read_cloud, returns_only

POINTS = np.array([[0.5, -1.25, 2], [np.nan] * 3, [3, 4.5, -6], [7, 8, 9.75]])
# float32 would be out by up to 25 cm here.
MAP_POINTS = POINTS + np.array([500_000.123, 4_000_000.456, 10.789])


def rows(points, separator=' '):
    return ''.join(separator.join(map(repr, row)) + '\n' for row in points.tolist()).encode()


def pcd(body, encoding, size=8, count=4, fields='x y z'):
    width = len(fields.split())
    header = (
        f'# made for a test\nVERSION 0.7\nFIELDS {fields}\nSIZE{f" {size}" * width}\n'
        f'TYPE{" F" * width}\nWIDTH {count}\nHEIGHT 1\nPOINTS {count}\nDATA {encoding}\n'
    )
    return header.encode() + body


def compressed_pcd(points):
    """LZF allows a stream of nothing but literal runs."""
    raw = points.T.tobytes()
    packed = b''.join(b'\7' + raw[start : start + 8] for start in range(0, len(raw), 8))
    return pcd(np.array([len(packed), len(raw)], '<u4').tobytes() + packed, 'binary_compressed')


def ply(body, encoding, count=4, axes='xyz'):
    properties = ''.join(f'property double {axis}\n' for axis in axes)
    header = f'ply\nformat {encoding} 1.0\nelement vertex {count}\n{properties}end_header\n'
    return header.encode() + body


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


FILES = {
    'text.pcd': pcd(rows(MAP_POINTS), 'ascii', size=4),
    'binary.pcd': pcd(MAP_POINTS.tobytes(), 'binary'),
    'z_first.pcd': pcd(MAP_POINTS[:, ::-1].tobytes(), 'binary', fields='z y x'),
    'compressed.pcd': compressed_pcd(MAP_POINTS),
    'text.ply': ply(rows(MAP_POINTS), 'ascii'),
    'little.ply': ply(MAP_POINTS.tobytes(), 'binary_little_endian'),
    'big.ply': ply(MAP_POINTS.astype('>f8').tobytes(), 'binary_big_endian'),
    'points.xyz': rows(MAP_POINTS),
    'points.asc': rows(MAP_POINTS, ';'),
    'points.xyzrgb': rows(np.hstack([MAP_POINTS, np.ones((4, 3))])),
    'points.pts': b'4\r\n' + rows(np.hstack([MAP_POINTS, np.ones((4, 4))])),
    'points.csv': rows(MAP_POINTS, ','),
    'points.obj': b''.join(b'v ' + line for line in rows(MAP_POINTS).splitlines(keepends=True)),
    'points.npy': saved(MAP_POINTS),
    'organised.npy': saved(MAP_POINTS.reshape(2, 2, 3)),
    'records.npy': saved(np.rec.fromarrays(MAP_POINTS.T[::-1], names='Z,Y,X')),
    'points.npz': saved(MAP_POINTS, np.savez_compressed),
}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        if name.lower().endswith(('.las', '.laz')):
            pytest.importorskip('laspy', reason='laspy is not installed')
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize('name', FILES)
@pytest.mark.parametrize('case', [str.lower, str.upper])
def test_every_format_keeps_order_no_returns_and_map_precision(write, name, case):
    assert_array_equal(read_cloud(write(case(name), FILES[name])), MAP_POINTS)


@pytest.mark.parametrize('name', FILES)
def test_a_truncated_file_is_refused_and_nothing_is_printed(write, name, capfd):
    with pytest.raises(ValueError, match=f'{name}: .*truncated'):
        read_cloud(write(name, FILES[name][:-20]))
    assert capfd.readouterr() == ('', '')


def test_a_text_pcd_that_ends_after_a_whole_row_is_truncated_too(write):
    with pytest.raises(ValueError, match='it has 3 of 4 points'):
        read_cloud(write('short.pcd', pcd(rows(POINTS[:3]), 'ascii')))


@pytest.mark.parametrize('suffix', SUFFIXES)
def test_an_empty_file_is_called_empty(write, suffix):
    with pytest.raises(ValueError, match='the file is empty'):
        read_cloud(write(f'cloud{suffix}', b''))


@pytest.mark.parametrize('suffix', sorted(set(SUFFIXES) - {'.cdr'}))
def test_a_file_of_another_kind_is_refused(write, suffix):
    with pytest.raises(ValueError, match=f'cloud{suffix}: '):
        read_cloud(write(f'cloud{suffix}', b'<html>404 Not Found</html>\n'))


@pytest.mark.parametrize(
    ('name', 'content', 'cause'),
    [
        ('none.pcd', pcd(b'', 'ascii', count=0), 'holds no points'),
        ('huge.pcd', pcd(b'', 'binary', count=10**9), 'limit of 20,000,000'),
        ('huge.ply', ply(b'', 'ascii', count=10**9), 'limit of 20,000,000'),
        ('normals.pcd', pcd(rows(POINTS), 'ascii', fields='a b c'), 'no fields x and y'),
        ('flat.ply', ply(rows(POINTS[:, :2]), 'ascii', axes='xy'), 'x, y and z'),
        ('columns.npy', saved(np.zeros((3, 100))), r'not the shape \(3, 100\)'),
        ('objects.npy', saved(np.array([[{}, {}]])), 'Python objects'),
        ('odd.bin', bytes(20), 'multiple of 16'),
        ('xyz_only.bin', np.full((4, 3), -1, '<f4').tobytes(), "not KITTI's"),
        ('cloud.e57', b'ASTM-E57', 'unknown file type'),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_the_cause_of_a_refusal_is_named(write, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        read_cloud(write(name, content))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / 'big.csv').open('wb') as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ValueError, match='limit of 2 GiB'):
        read_cloud(tmp_path / 'big.csv')


@pytest.mark.parametrize(('name', 'extra'), [('000000.bin', 1), ('sweep.pcd.bin', 2)])
def test_kitti_and_nuscenes_scans(write, name, extra):
    scan = np.hstack([POINTS, np.ones((4, extra))]).astype('<f4')
    assert_array_equal(read_cloud(write(name, scan.tobytes())), POINTS)


def test_a_name_is_only_text(write):
    name = '点群 $(x) %s [1]*.ply'
    assert_array_equal(read_cloud(write(name, FILES['text.ply'])), MAP_POINTS)


def test_the_origin_is_a_no_return_only_when_it_repeats():
    cube = np.array([[0, 0, 0], [1, 1, 1], [np.inf, 0, 0]])
    assert_array_equal(returns_only(cube), cube[:2])
    assert_array_equal(returns_only(cube[[0, 1, 0]]), cube[1:2])


def test_no_file_needs_open3d(write, monkeypatch):
    monkeypatch.setitem(sys.modules, 'open3d', None)
    for name, content in FILES.items():
        assert_array_equal(read_cloud(write(name, content)), MAP_POINTS)


def test_without_a_library_one_line_says_how_to_get_it_and_keep_numpy(write, monkeypatch):
    monkeypatch.setitem(sys.modules, 'lzf', None)
    with pytest.raises(ImportError, match=f'pip install python-lzf numpy=={np.__version__}$'):
        read_cloud(write('compressed.pcd', FILES['compressed.pcd']))


@pytest.mark.parametrize('suffix', ['.las', '.LAZ'])
@pytest.mark.parametrize(('version', 'point_format'), [('1.2', 3), ('1.4', 6)])
def test_las_gives_map_coordinates_and_is_refused_if_cut(tmp_path, suffix, version, point_format):
    laspy = pytest.importorskip('laspy', reason='laspy is not installed')
    points, path = returns_only(MAP_POINTS), tmp_path / f'tile{suffix}'
    tile = laspy.create(point_format=point_format, file_version=version)
    tile.header.offsets, tile.header.scales = [500_000, 4_000_000, 0], [0.001] * 3
    tile.x, tile.y, tile.z = points.T
    tile.write(path)
    assert_allclose(read_cloud(path), points, rtol=0, atol=1e-6)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match='truncated'):
        read_cloud(path)


@pytest.mark.parametrize('name', [name for name in FILES if name.endswith(('.pcd', '.ply'))])
def test_a_damaged_byte_gives_a_cloud_or_a_refusal(write, name):
    rng = np.random.default_rng(0)
    for at in range(len(FILES[name])):
        data = bytearray(FILES[name])
        data[at] = rng.choice([*b'019 \n-', 0, 255])
        try:
            assert read_cloud(write(name, data)).shape[1] in (2, 3)
        except ValueError as error:
            assert name in str(error)


def test_importing_the_readers_loads_no_optional_library():
    script = (
        'import sys, gng_perception.formats.meshes, gng_perception.io.sources;'
        'print(sorted({"open3d", "rosbags", "rclpy", "trimesh", "mcap"} & set(sys.modules)))'
    )
    assert subprocess.check_output([sys.executable, '-c', script], text=True, cwd='/') == '[]\n'


def test_recorded_pcd_files_read_as_they_do_in_open3d(data):
    open3d = pytest.importorskip('open3d', reason='Open3D is not installed')
    files = sorted(data.glob('*/*.pcd'))
    assert files
    for file in files:
        assert_array_equal(read_cloud(file), open3d.io.read_point_cloud(str(file)).points)


@pytest.mark.parametrize('pattern', ['*/*.ply', 'osd/*.npz', 'gazebo/*.npz', 'bags/*.cdr'])
def test_every_other_recorded_file_opens(data, pattern):
    pytest.importorskip('rosbags', reason='rosbags is not installed')
    sizes = [np.ptp(returns_only(read_mesh(file).vertices), axis=0) for file in data.glob(pattern)]
    assert 0.005 < np.min(sizes) < np.max(sizes) < 500
