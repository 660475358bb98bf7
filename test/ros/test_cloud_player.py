import numpy as np
from sensor import PointCloud2

from gng_perception.formats.point_layout import xyz_of


def test_it_plays_a_folder_in_order_and_ends(bench, tmp_path):
    for number in range(40):
        np.save(tmp_path / f'{number}.npy', np.full((5, 3), number + 1.0))
    clouds = bench.collect(PointCloud2, 'points', depth=50)
    player = bench.start('cloud_player', source=tmp_path, rate=10, loop=False, frame_id='lidar')
    bench.until(lambda: player.popen.poll() is not None)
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
