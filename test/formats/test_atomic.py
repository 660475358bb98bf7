import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gng_perception.formats.atomic import replacing

WRITER = """
import sys
from gng_perception.formats.atomic import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text('theirs')
    print(flush=True)
    input()
"""


def save(path, text):
    with replacing(path) as scratch:
        scratch.write_text(text)


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


@pytest.fixture
def writer(tmp_path):
    """Another process, half way through a save."""
    command = [sys.executable, '-c', WRITER, tmp_path / 'theirs']
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd='/') as process:
        process.stdout.readline()
        yield process
        process.kill()


def test_the_next_save_removes_what_a_killed_one_left(tmp_path, writer):
    writer.kill()
    writer.wait()
    assert any(tmp_path.iterdir())
    save(tmp_path / 'ours', 'ours')
    assert contents(tmp_path) == {'ours': 'ours'}


def test_a_live_writer_keeps_its_scratch(tmp_path, writer):
    save(tmp_path / 'ours', 'ours')
    writer.communicate(b'\n')
    assert contents(tmp_path) == {'ours': 'ours', 'theirs': 'theirs'}


def test_saves_from_many_threads_all_arrive(tmp_path):
    names = [str(number) for number in range(100)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: save(tmp_path / name, name), names))
    assert contents(tmp_path) == {name: name for name in names}


def test_a_failed_save_keeps_the_old_file_and_leaves_nothing(tmp_path):
    save(tmp_path / 'map', 'old')
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / 'map') as scratch:
        scratch.write_text('new')
        raise KeyboardInterrupt
    assert contents(tmp_path) == {'map': 'old'}
