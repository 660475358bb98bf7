import numpy as np
from needs import ros_package
from sensor import PointCloud2

from gng_perception.formats.point_layout import xyz_of

ChangeState = ros_package('lifecycle_msgs.srv').ChangeState
Transition = ros_package('lifecycle_msgs.msg').Transition


def test_it_plays_a_folder_in_order_and_ends(bench, tmp_path):
    for number in range(40):
        np.save(tmp_path / f'{number}.npy', np.full((5, 3), number + 1.0))
    clouds = bench.collect(PointCloud2, 'points', depth=50)
    options = {'source': tmp_path, 'rate': 10, 'loop': False, 'frame_id': 'lidar'}
    # It starts once it has been discovered, which may take longer than the folder lasts.
    player = bench.start('cloud_player', autostart=False, **options)
    service = 'cloud_player/change_state'
    client = bench.node.create_client(ChangeState, service)
    bench.until(lambda: bench.node.count_publishers('points') and client.service_is_ready())
    bench.call(ChangeState, service, transition=Transition(label='configure'))
    activate = ChangeState.Request(transition=Transition(label='activate'))
    bench.until(lambda: player.popen.poll() is not None, lambda: client.call_async(activate), 10)
    numbers = [xyz_of(cloud)[0, 0] for cloud in clouds]
    assert len(numbers) > 5
    assert numbers == sorted(set(numbers))
    assert clouds[0].header.frame_id == 'lidar'
    assert player.popen.returncode == 0


def test_a_missing_source_ends_it_with_one_line(bench, tmp_path):
    player = bench.start('cloud_player', source=tmp_path / 'absent.pcd')
    assert player.popen.wait(60) == 1
    assert len(player.log.splitlines()) == 1
    assert 'absent.pcd' in player.log


def test_a_viewpoint_becomes_the_origin_and_a_bad_file_is_passed_over(bench, tmp_path):
    (tmp_path / '0.pcd').write_text('oops')
    (tmp_path / '1.pcd').write_text(
        'FIELDS x y z\nVIEWPOINT 1 2 3 1 0 0 0\nPOINTS 1\nDATA ascii\n5 5 5\n'
    )
    clouds = bench.collect(PointCloud2, 'points')
    player = bench.start('cloud_player', source=tmp_path)
    bench.until(lambda: len(clouds) > 1)
    assert xyz_of(clouds[0]).tolist() == [[4, 3, 2]]
    assert player.log.count('skipped 1 cloud') == 1
