import numpy as np
import pytest
from command import gng
from numpy.testing import assert_allclose, assert_array_equal

from gng_perception.gas import Graph
from gng_perception.io.clouds import read_cloud
from gng_perception.io.sources import open_source
from gng_perception.io.tabletop import film
from gng_perception.io.writers import LABELLED_SUFFIXES, write_graph_ply, write_labelled_cloud

POINTS = np.array([[500_000.123, 4_000_000.456, 1], [np.nan] * 3, [0.1, 0.2, 0.3]])
LABELS = np.array([7, 0, 70_000])


@pytest.fixture
def open3d():
    return pytest.importorskip('open3d', reason='Open3D is not installed')


@pytest.mark.parametrize('dimensions', [2, 3])
def test_open3d_reads_a_graph_back(tmp_path, open3d, dimensions):
    graph = Graph(POINTS[::2, :dimensions], np.array([[0, 1]]), np.arange(2))
    write_graph_ply(tmp_path / 'graph.ply', graph)
    lines = open3d.io.read_line_set(str(tmp_path / 'graph.ply'))
    assert_array_equal(lines.points, POINTS[::2] * (1, 1, dimensions == 3))
    assert_array_equal(lines.lines, graph.edges)


@pytest.mark.parametrize('suffix', LABELLED_SUFFIXES)
def test_a_labelled_cloud_keeps_every_point_exactly(tmp_path, suffix):
    write_labelled_cloud(tmp_path / f'a{suffix}', POINTS, LABELS, np.ones((3, 3)))
    assert_array_equal(read_cloud(tmp_path / f'a{suffix}'), POINTS)


@pytest.mark.parametrize('suffix', ['.ply', '.pcd'])
def test_open3d_reads_the_labels_back(tmp_path, open3d, suffix):
    write_labelled_cloud(tmp_path / f'a{suffix}', POINTS.astype(np.float32), LABELS)
    cloud = open3d.t.io.read_point_cloud(str(tmp_path / f'a{suffix}'))
    assert_array_equal(cloud.point['label'].numpy().ravel(), LABELS)


def test_a_csv_has_a_header_and_whole_labels(tmp_path):
    write_labelled_cloud(tmp_path / 'a.CSV', POINTS[2:].astype(np.float32), LABELS[2:])
    assert (tmp_path / 'a.CSV').read_text() == 'x,y,z,label\n0.1,0.2,0.3,70000\n'


@pytest.mark.parametrize('suffix', ['.ply', '.pcd'])
@pytest.mark.parametrize('points', [POINTS, POINTS % 100], ids=['map', 'sensor'])
def test_open3d_reads_float64_points_back(tmp_path, open3d, suffix, points):
    write_labelled_cloud(tmp_path / f'a{suffix}', points, LABELS)
    cloud = open3d.io.read_point_cloud(str(tmp_path / f'a{suffix}'))
    assert_allclose(cloud.points, points, rtol=0, atol=1e-5)


def test_a_pcd_keeps_the_viewpoint(tmp_path):
    origin, orientation = POINTS[0], np.array([0.6, 0, 0, 0.8])
    write_labelled_cloud(tmp_path / 'a.pcd', POINTS, LABELS, None, origin, orientation)
    assert b'VIEWPOINT 500000.123 4000000.456 1 0.8 0.6 0 0\n' in (tmp_path / 'a.pcd').read_bytes()
    (frame,) = open_source(tmp_path / 'a.pcd')
    assert_array_equal([*frame.origin, *frame.orientation], [*origin, *orientation])


def test_segment_passes_the_viewpoint_on(tmp_path):
    origin = np.array([1, 2, 0.5])
    points = next(iter(film(rate=30, frame_id='camera'))).points[::7] + origin
    write_labelled_cloud(tmp_path / 'in.pcd', points, np.zeros(len(points)), origin=origin)
    gng('segment', tmp_path / 'in.pcd', '--out', tmp_path / 'out.pcd')
    (frame,) = open_source(tmp_path / 'out.pcd')
    assert_array_equal(frame.origin, origin)
    assert_array_equal(frame.points, points.astype(np.float32))
