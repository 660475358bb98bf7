"""What a launch does when one of its nodes dies."""

import os
import re
import signal
import tempfile

import pytest
from needs import ros_package

ros_package('ros2launch')

import live  # noqa: E402


def launch(bench, name, *arguments):
    command = ['ros2', 'launch', 'gng_perception', f'{name}.launch.py', 'rviz:=false', *arguments]
    command = ['env', '-C', tempfile.gettempdir(), *command, f'namespace:={bench.namespace}']
    statuses = [bench.statuses(node) for node in ('gng', 'shape_recall')]
    bench.processes.append(live.Process(command))
    bench.until(lambda: all(statuses))
    return bench.processes[-1]


def pids(process, name=r'\w+'):
    found = re.findall(rf'\[{name}-\d+\]: process started with pid \[(\d+)\]', process.log)
    return [int(pid) for pid in found]


@pytest.mark.parametrize(
    ('name', 'node', 'number'),
    [
        ('perception', 'gng', signal.SIGKILL),
        ('perception', 'shape_recall', signal.SIGTERM),
        ('demo', 'gng', signal.SIGKILL),
        ('demo', 'cloud_player', signal.SIGKILL),
    ],
)
def test_a_dead_node_ends_the_others_and_fails_the_launch(bench, name, node, number):
    process = launch(bench, name)
    os.kill(pids(process, node)[0], number)
    assert process.popen.wait(live.TIMEOUT) == 1
    assert re.search(rf'{node}-\d+ ended with code', process.log)
    assert not [pid for pid in pids(process) if os.path.exists(f'/proc/{pid}')]


def test_with_respawn_a_dead_node_is_restarted_and_ctrl_c_is_no_failure(bench):
    process = launch(bench, 'perception', 'respawn:=true')
    os.kill(pids(process, 'gng')[0], signal.SIGKILL)
    bench.until(lambda: len(pids(process, 'gng')) == 2)
    statuses = bench.statuses('gng')
    bench.until(lambda: len(statuses) > 1)
    assert process.stop() == 0
