import numpy as np
import pytest
from numpy.testing import assert_allclose
from recordings import write_depth
from scipy.spatial import cKDTree

from gng_perception.geometry import transform, upright_pose
from gng_perception.io.clouds import returns_only
from gng_perception.io.sources import open_source


def folder_of(tmp_path, *names):
    for index, name in enumerate(names):
        (tmp_path / name).write_text(f'{index} 0 1\n')
    return tmp_path


def order(source):
    return [frame.points[0, 0] for frame in source]


@pytest.fixture
def tum(tmp_path):
    """A camera that moves 1 m and turns 90° between 10.0 s and 10.4 s."""
    for name in 'abc':
        write_depth(tmp_path / 'depth' / f'{name}.png', np.full((480, 640), 10_000))
    (tmp_path / 'depth.txt').write_text(
        '# depth maps\n10.0 depth/a.png\n\n10.1 depth/b.png\r\n11.0 depth/c.png\n'
    )
    (tmp_path / 'groundtruth.txt').write_text('10.0 0 0 0 0 0 0 1\n10.4 1 0 0 0 0 0.7071 0.7071\n')
    return tmp_path


def test_a_file_is_one_frame(tmp_path):
    (frame,) = open_source(folder_of(tmp_path, 'a.xyz') / 'a.xyz', frame_id='lidar')
    assert (frame.points.tolist(), frame.frame_id, frame.pose) == ([[0, 0, 1]], 'lidar', None)


def test_a_folder_plays_in_natural_order_and_again(tmp_path):
    source = open_source(folder_of(tmp_path, 'scan2.xyz', 'Scan9.XYZ', 'scan10.xyz'), rate=4)
    assert order(source) == order(source) == [0, 1, 2]
    assert [frame.stamp for frame in source] == [0, 0.25, 0.5]


def test_names_that_are_times_give_the_stamps(tmp_path):
    source = open_source(folder_of(tmp_path, '7.25.xyz', '7.5.xyz'))
    assert [frame.stamp for frame in source] == [7.25, 7.5]


def test_notes_and_hidden_files_are_not_frames(tmp_path):
    folder_of(tmp_path, '0.xyz', '1.xyz', 'times.txt', '._0.xyz', 'README.md')
    assert order(open_source(tmp_path)) == [0, 1]


@pytest.mark.parametrize(
    ('names', 'cause'), [((), 'holds no clouds'), (('a.xyz', 'a.pcd'), r'1 \.pcd, 1 \.xyz')]
)
def test_a_folder_without_one_kind_of_frame_is_refused(tmp_path, names, cause):
    with pytest.raises(ValueError, match=cause):
        open_source(folder_of(tmp_path, *names))


def test_a_frame_cannot_be_asked_of_files_without_poses(tmp_path):
    with pytest.raises(ValueError, match='records no poses'):
        open_source(folder_of(tmp_path, 'a.xyz'), target_frame='odom')


def test_the_tum_layout_gives_metres_stamps_and_interpolated_poses(tum):
    source = open_source(tum)
    first, second = source
    assert (source.target_frame, first.stamp, second.stamp) == ('world', 10.0, 10.1)
    assert_allclose(first.points[:, 2], 2)
    assert_allclose(second.pose, upright_pose((0.25, 0, 0), np.pi / 8), atol=1e-6)
    assert source.skipped.total() == 1


def test_asking_for_the_sensors_own_frame_leaves_the_poses_out(tum):
    assert [frame.pose for frame in open_source(tum, target_frame='sensor')] == [None] * 3


def test_recorded_depth_frames_agree_in_the_world(data):
    source = open_source(data / 'tum_desk')
    first, *_, last = (transform(f.pose, returns_only(f.points[::20])) for f in source)
    assert len(source) == 150
    assert np.median(cKDTree(first).query(last)[0]) < 0.03


def test_an_unreadable_file_is_skipped_and_counted(tmp_path):
    folder_of(tmp_path, *(f'{index}.xyz' for index in range(10)))
    for index, text in enumerate(['', '1 2\n', *['oops'] * 5], start=1):
        (tmp_path / f'{index}.xyz').write_text(text)
    source = open_source(tmp_path, rate=1)
    assert order(source) == [frame.stamp for frame in source] == [0, 8, 9]
    first, *_, last = source.skipped_lines()
    assert first == f'skipped 1 cloud: {tmp_path}/1.xyz: the file is empty'
    assert last == 'skipped 2 clouds: other causes'


def test_a_depth_image_that_the_index_lists_may_be_missing(tum):
    (tum / 'depth' / 'a.png').unlink()
    assert [frame.stamp for frame in open_source(tum)] == [10.1]


def scan(path, viewpoint):
    path.write_text(
        f'FIELDS x y z\nVIEWPOINT {viewpoint}\nPOINTS 3\nDATA ascii\n5 5 5\n' + 2 * '0 0 0\n'
    )
    return path


def test_a_viewpoint_is_the_origin_and_moves_no_point(tmp_path):
    scan(tmp_path / '0.pcd', '0 0 0 1 0 0 0')
    scan(tmp_path / '1.pcd', '1 2 3 0 1 0 0')
    default, given = open_source(tmp_path)
    assert (default.origin, default.pose, given.pose) == (None, None, None)
    assert (given.origin.tolist(), given.orientation.tolist()) == ([1, 2, 3], [1, 0, 0, 0])
    assert given.points.tolist() == default.points.tolist() == [[5, 5, 5], [0, 0, 0], [0, 0, 0]]


def test_a_frame_centred_on_its_sensor_has_the_pose_that_puts_it_back(tmp_path):
    (frame,) = open_source(scan(tmp_path / 'a.pcd', '1 2 3 0 1 0 0'), target_frame='map')
    centred = frame.centred_on_sensor()
    assert returns_only(centred.points).tolist() == [[4, 3, 2]]
    assert transform(centred.pose, centred.points)[0].tolist() == [5, 5, 5]
