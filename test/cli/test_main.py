import signal
import subprocess
import sys

import pytest
from command import gng, refusal

from gng_perception.cli.main import COMMANDS

MAIN = 'from gng_perception.cli.main import main\n'


def test_help_loads_no_heavy_library():
    script = MAIN + 'import atexit, sys\natexit.register(lambda: print(*sys.modules))\nmain()'
    words = subprocess.check_output(
        [sys.executable, '-c', script, '--help'], text=True, cwd='/'
    ).split()
    assert 'replay' in words
    assert not {'numpy', 'scipy', 'matplotlib', 'open3d', 'rosbags', 'rclpy'} & set(words)


@pytest.mark.parametrize('name', ['fit', 'segment', 'recall', 'replay'])
def test_help_gives_examples(name):
    assert name in COMMANDS
    assert f'gng {name} ' in gng(name, '--help').partition('Examples:')[2]


@pytest.mark.parametrize('name', ['fit', 'segment', 'recall', 'replay'])
@pytest.mark.parametrize(
    ('content', 'cause'),
    [(None, 'No such file'), (b'', 'is empty'), (b'VERSION 0.7\nFIELDS x y', 'truncated')],
)
def test_a_bad_file_gets_one_line_and_no_output(tmp_path, name, content, cause):
    cloud = tmp_path / 'cloud.pcd'
    if content is not None:
        cloud.write_bytes(content)
    line = refusal(name, cloud, '--plot', tmp_path / 'picture.png')
    assert str(cloud) in line
    assert cause in line
    assert set(tmp_path.iterdir()) <= {cloud}


def test_a_missing_library_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, 'mcap.reader', None)
    (tmp_path / 'drive.mcap').write_bytes(b'\x89MCAP0\r\n')
    assert 'pip install mcap' in refusal('replay', tmp_path / 'drive.mcap')


def test_ctrl_c_is_quiet_and_leaves_nothing_half_written(tmp_path):
    (tmp_path / 'cloud.xyz').write_text('0 0 1\n1 0 1\n0 1 1\n')
    interrupt = (
        'import signal\n'
        'from gng_perception import SceneModel\n'
        f'SceneModel.update = lambda *_, **__: signal.raise_signal({signal.SIGINT:d})\n'
        'signal.signal(signal.SIGINT, signal.default_int_handler)\n'
    )
    arguments = ['replay', 'cloud.xyz', '--detections', 'found.csv']
    command = [sys.executable, '-c', MAIN + interrupt + 'main()', *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, b'', b'')
    assert [file.name for file in tmp_path.iterdir()] == ['cloud.xyz']
