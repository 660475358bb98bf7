import os
import select
import socket
import subprocess
import sys

from needs import ros_package
from PIL import Image


def test_the_demo_names_the_shapes_draws_them_and_ends_cleanly(tmp_path):
    ros_package('rclpy')
    code = 'from gng_perception.cli.main import main; main()'
    command = [sys.executable, '-c', code, 'demo', '--no-rviz', '--seconds', '3']
    # The user's discovery server, which never answers, and which the demo must not contact.
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(('127.0.0.1', 0))
        environment = os.environ | {'ROS_DISCOVERY_SERVER': '{}:{}'.format(*server.getsockname())}
        # The nodes share its output, so this also waits until the last of them has ended.
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=180
        )
        assert not select.select([server], [], [], 0)[0]
    assert (result.returncode, result.stderr) == (0, '')

    *_, report, where = result.stdout.splitlines()
    assert sorted(report.split('objects: ')[1].split(', ')) == [
        'ball',
        'box',
        'can',
        'cone',
        'unknown',
    ]
    assert where.endswith(str(tmp_path / 'gng_demo.png'))
    with Image.open(tmp_path / 'gng_demo.png') as picture:
        assert len(picture.getcolors(1 << 24)) > 1000
