import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from click.testing import CliRunner
from needs import ros_package
from staging import SENSOR, photograph, stairs

from gng_perception.cli.main import gng
from gng_perception.geometry import transform
from gng_perception.io.camera import Solid
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.shapes import Primitive, TemplateStore

CAN = Solid('cylinder', (0.07, 0.07, 0.12), (0, 0.25, 0))


@pytest.fixture
def store(tmp_path):
    return TemplateStore(tmp_path / 'store')


@pytest.fixture
def run(store, tmp_path):
    def run(*words, things=None):
        if things is not None:
            np.save(tmp_path / 'cloud.npy', photograph(things)[0])
            words = (*words, tmp_path / 'cloud.npy')
        return CliRunner().invoke(gng, [*map(str, words), '--templates', str(store.folder)])

    return run


def test_views_from_files_add_up_and_a_wrong_one_can_be_taken_back(run, store):
    assert 'taught from 1 view,' in run('teach', 'stairs', things=stairs(0.4)).output
    assert 'taught from 2 views' in run('teach', 'stairs', things=stairs(1.8)).output
    assert '--new-pose' in run('teach', 'stairs', things=[CAN]).output
    assert 'taught from 3 views' in run('teach', 'stairs', '--new-pose', things=[CAN]).output
    assert 'taught from 2 views' in run('teach', 'stairs', '--undo').output
    found = json.loads(run('recall', '--json', things=[*stairs(1.0), CAN]).output)['objects']
    assert [each['name'] for each in found if each['name']] == ['stairs']


def test_commands_that_run_at_once_lose_no_view(run, store, tmp_path):
    run('teach', 'can', things=[CAN])
    command = [sys.executable, '-c', 'from gng_perception.cli.main import main; main()']
    command += ['teach', 'can', tmp_path / 'cloud.npy', '--templates', store.folder]
    processes = [subprocess.Popen(command, cwd='/') for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(store.entry('can').template.views) == 4


def test_among_several_objects_it_asks_which(run, store):
    things = [*stairs(0.4), CAN]
    asked = run('teach', 'can', things=things)
    assert (asked.exit_code, store.read()) == (1, {})
    (can,) = re.findall(r'(\d+): about 7 × 7 × 12 cm, at \(-0\.2', asked.output)
    assert run('teach', 'can', '--object', can, things=things).exit_code == 0
    assert store.entry('can').template.views[0].placed[:, 2].max() == pytest.approx(0.12, abs=0.005)


def test_a_stored_shape_is_not_overwritten_unasked(run, store):
    ball = Primitive('sphere', (0.1,))
    store.save('thing', ball)
    assert '--replace' in run('teach', 'thing', things=[CAN]).output
    assert 'no view to take back' in run('teach', 'thing', '--undo').output
    assert 'no object is in view' in run('teach', 'thing', '--replace', things=[]).output
    assert store.entry('thing').template == ball


def test_without_nodes_it_says_what_to_start(run):
    ros_package('rclpy')
    result = run('teach', 'mug', '--timeout', 0.2, '--namespace', 'nobody')
    assert result.exit_code == 1
    assert 'nothing came on /nobody/gng/segments' in result.output


@pytest.mark.parametrize('yaw', [0.3, 0.8, 2.0])
def test_it_prints_the_objects_own_size_however_it_is_turned(run, yaw):
    printed = run('teach', 'brick', things=[Solid('box', (0.2, 0.06, 0.1), (0, 0, 0), yaw)]).output
    size = re.search(r'([\d.]+) × ([\d.]+) × ([\d.]+) cm', printed).groups()
    assert list(map(float, size)) == pytest.approx([20, 6, 10], abs=0.6)


def test_a_taught_shape_comes_before_a_built_in_one_and_the_others_stay_known(run):
    box = Solid('box', (0.1, 0.06, 0.16), (0, -0.1, 0), 0.6)
    run('teach', 'mug', things=[CAN])
    found = json.loads(run('recall', '--json', '-p', 'builtin:=always', things=[CAN, box]).output)
    assert sorted(each['name'] for each in found['objects']) == ['box', 'mug']


@contextmanager
def at_a_terminal(*words):
    """The command, and a function that types a line."""
    keyboard, terminal = os.openpty()
    command = [sys.executable, '-c', 'from gng_perception.cli.main import main; main()']
    process = subprocess.Popen([*command, *map(str, words)], cwd='/', stdin=terminal)
    try:
        yield process, lambda line: os.write(keyboard, f'{line}\n'.encode())
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)


def height_of(store, name):
    return store.entry(name).template.views[0].placed[:, 2].max()


@pytest.mark.parametrize('way', ['id', 'click', 'click in another frame'])
def test_at_a_terminal_it_takes_an_id_or_a_click(bench, store, way):
    from geometry_msgs.msg import PointStamped
    from sensor_msgs.msg import PointCloud2
    from transforms import transform_of

    points, labels = photograph([*stairs(0.4), CAN])
    cloud = point_cloud(Header('camera', 1), points, {'label': labels.astype(np.uint32)})
    clouds = bench.node.create_publisher(PointCloud2, 'gng/segments', 1)
    clicks, click = bench.node.create_publisher(PointStamped, 'clicked_point', 1), PointStamped()
    point, click.header.frame_id = points[labels == 3][0].astype(float), 'camera'
    if way == 'click in another frame':
        broadcaster = ros_package('tf2_ros').StaticTransformBroadcaster(bench.node)
        broadcaster.sendTransform(transform_of(SENSOR, 'world', 'camera'))
        point, click.header.frame_id = transform(SENSOR, point), 'world'
    click.point.x, click.point.y, click.point.z = point.tolist()

    def act():
        clouds.publish(cloud)
        if way != 'id':
            clicks.publish(click)

    options = '--namespace', bench.namespace, '--templates', store.folder, '--timeout', 50
    with at_a_terminal('teach', 'mug', *options) as (process, type_line):
        if way == 'id':
            type_line(3)
        bench.until(lambda: process.poll() is not None, act, period=0.3)
    assert height_of(store, 'mug') == pytest.approx(0.12, abs=0.005)
