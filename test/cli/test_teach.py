import json
import re
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from needs import ros_package
from staging import photograph, stairs

from gng_perception.cli.main import gng
from gng_perception.io.camera import Solid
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
    (can,) = re.findall(r'(\d+): about \d+ cm across, at \(-0\.2', asked.output)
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
