"""Installing with pip, away from the checkout. It compiles and downloads, so it runs on request."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    os.environ.get('GNG_TEST_INSTALL') != '1', reason='set GNG_TEST_INSTALL=1 to test installation'
)

ROOT = Path(__file__).resolve().parents[1]
ROUTES = ['wheel', 'sdist', 'git']
# Nothing of the environment that runs the tests may help the one under test. Without Cython's
# cache, this is the build that a user gets.
INHERITED = re.compile(
    r'(PYTHON|AMENT|COLCON|GIT_|_ROS_WHEELS).*|LD_LIBRARY_PATH|ROS_DISTRO|DISPLAY|GNG_CYTHON_CACHE'
)

API = """
import importlib.util, sys
import numpy as np
import gng_perception
from gng_perception import GrowingNeuralGas, SceneModel, ShapeMemory
from gng_perception.io.camera import DepthCamera
from gng_perception.io.share import share_directory
from gng_perception.io.tabletop import CAMERA_POSE, tabletop

assert not importlib.util.find_spec('rclpy')
assert gng_perception.__file__.startswith(sys.prefix)
assert any((share_directory() / 'config').glob('*.yaml'))

rng = np.random.default_rng(0)
assert len(GrowingNeuralGas(max_nodes=50).fit(rng.random((2000, 3))).graph.positions) == 50

points = DepthCamera().view(tabletop(), CAMERA_POSE, rng).points
scene = SceneModel()
for frame in range(10):
    scene.update(points, stamp=frame / 30)
found = ShapeMemory().recall(points, scene.labels(points))
assert found and all(each.name is None for each in found)
"""

PLAIN_FILES = """
import importlib.util, struct
import lzf, numpy as np, trimesh
from gng_perception.io.clouds import read_cloud

assert not importlib.util.find_spec('open3d')
corners = np.array([[0, 0, 1], [2, 0, 1], [0, 3, 1]], '<f4')
for name in ('a.ply', 'a.stl'):
    trimesh.Trimesh(corners, [[0, 1, 2]]).export(name)
packed = lzf.compress(corners.T.tobytes(), 100)
with open('a.pcd', 'wb') as file:
    file.write(b'FIELDS x y z\\nPOINTS 3\\nDATA binary_compressed\\n')
    file.write(struct.pack('<2I', len(packed), corners.nbytes) + packed)
for name in ('a.ply', 'a.stl', 'a.pcd'):
    assert np.array_equal(read_cloud(name), corners), name
"""

WRITE_LAZ = """
import laspy
tile = laspy.create()
tile.x, tile.y, tile.z = [1, 2, 3], [1, 4, 9], [0, 1, 0]
tile.write('tile.laz')
"""


def run(*command, cwd):
    variables = {name: value for name, value in os.environ.items() if not INHERITED.fullmatch(name)}
    result = subprocess.run(
        command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=1200
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Environment:
    """A virtual environment that starts with nothing in it, not even pip."""

    def __init__(self, folder, pins):
        self.folder = folder
        self._pins = pins
        run(sys.executable, '-m', 'venv', '--without-pip', folder, cwd=folder.parent)

    def install(self, *requirements):
        pip = (sys.executable, '-m', 'pip', '--python', self.folder / 'bin' / 'python')
        run(*pip, 'install', '--no-compile', '-c', self._pins, *requirements, cwd=self.folder)
        return self

    def run(self, program, *arguments):
        return run(self.folder / 'bin' / program, *arguments, cwd=self.folder)


@pytest.fixture(scope='module')
def scratch():
    """A path that no run has had, since pip remembers by its path the wheel that an sdist gave."""
    with tempfile.TemporaryDirectory(prefix='gng-install-') as folder:
        yield Path(folder)


@pytest.fixture(scope='module')
def environments(scratch):
    """One for each way to install."""
    repository, dist, pins = scratch / 'repository', scratch / 'dist', scratch / 'pins.txt'
    # The versions that `make setup` installed, which pip then has in its cache.
    locked = (ROOT / 'requirements' / 'dev.txt').read_text()
    pins.write_text('\n'.join(re.findall(r'^[\w.-]+==\S+', locked, re.MULTILINE)))

    products = shutil.ignore_patterns('.*', '*.so', '*.egg-info', '__pycache__', 'build', 'install')
    shutil.copytree(ROOT, repository, ignore=products)
    git = ('git', '-c', 'user.name=test', '-c', 'user.email=test@example.org')
    for step in (['init'], ['add', '.'], ['commit', '--no-gpg-sign', '-m', 'Snapshot']):
        run(*git, *step, cwd=repository)
    build = 'import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])'
    run(sys.executable, '-c', build, dist, cwd=repository)
    (sdist,) = dist.glob('*.tar.gz')

    made = {route: Environment(scratch / route, pins) for route in ROUTES}
    url = repository.as_uri().replace('file://', 'git+file://localhost')
    with ThreadPoolExecutor() as pool:
        from_git = pool.submit(made['git'].install, f'gng_perception[files] @ {url}')
        made['sdist'].install(sdist)
        run(sys.executable, '-m', 'pip', 'wheel', '--no-deps', sdist, cwd=dist)  # from pip's cache
        made['wheel'].install(*dist.glob('*.whl'))
        from_git.result()
    return made


@pytest.mark.parametrize('route', ROUTES)
def test_the_command_and_the_api_work_without_ros(environments, route):
    environment = environments[route]
    printed = environment.run('gng', 'fit', 'ring', '--nodes', '50', '--out', 'ring.ply')
    assert '50 nodes' in printed
    assert b'element vertex 50\n' in (environment.folder / 'ring.ply').read_bytes()
    environment.run('python', '-c', API)


def test_a_plain_install_reads_ply_stl_and_compressed_pcd(environments):
    environments['sdist'].run('python', '-c', PLAIN_FILES)


def test_the_files_extra_reads_laz_and_bags(environments):
    environment = environments['git']
    environment.run('python', '-c', WRITE_LAZ)
    assert '3 points' in environment.run('gng', 'fit', 'tile.laz')
    environment.run('gng', 'fit', 'disc', '--nodes', '500', '--out', 'disc.ply')
    assert '20 nodes' in environment.run('gng', 'fit', 'disc.ply', '--nodes', '20')
    environment.run('gng', 'replay', 'disc.ply', '--out', 'results')
    assert '1 cloud' in environment.run('gng', 'replay', 'results', '--topic', '/gng/ground')


def test_with_the_ros_wheels_added_the_demo_runs(environments):
    wheels = re.findall(r'^ros-\S+', (ROOT / 'requirements' / 'demo.in').read_text(), re.MULTILINE)
    environment = environments['wheel'].install(*wheels)
    assert 'cone' in environment.run('gng', 'demo')
