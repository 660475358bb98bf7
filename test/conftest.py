import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parents[1]

# colcon runs pytest in the checkout, whose uncompiled package would hide the installed one and
# whose launch/ folder would pass for ROS's package of that name.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != ROOT]

# Tests talk only to each other, and leave the user's ~/.ros alone.
_ros_home = tempfile.TemporaryDirectory(prefix='gng-test-')
# Each of xdist's workers has its own domain. The demo takes one from 50 up.
_worker = os.environ.get('PYTEST_XDIST_WORKER')
_number = os.getppid() + int(_worker.removeprefix('gw')) if _worker else os.getpid()
os.environ.update(
    ROS_AUTOMATIC_DISCOVERY_RANGE='LOCALHOST',
    ROS_DOMAIN_ID=str(20 + _number % 30),
    ROS_HOME=_ros_home.name,
    ROS_PYTHON_CHECK_FIELDS='1',
    GZ_IP='127.0.0.1',
    GZ_PARTITION=f'gng-test-{os.getpid()}',
)
if os.environ.get('ROS_DISTRO') == 'humble':
    os.environ['ROS_LOCALHOST_ONLY'] = '1'

settings.register_profile(
    'seeded',
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile('seeded')


@pytest.fixture(scope='session')
def data():
    """The folder of real recordings, which is not part of the repository."""
    folder = Path(os.environ.get('GNG_DATA', ROOT.parent / 'shared' / 'data'))
    if not folder.is_dir():
        pytest.skip(f'no recordings in {folder}; set GNG_DATA')
    return folder


@pytest.fixture
def bench():
    """A place to start real nodes and talk to them."""
    import live

    with live.bench() as made:
        yield made


@pytest.fixture
def node(bench):
    """An active node named `probe`, in this process."""
    from gng_perception.ros.parameters.lifecycle import LifecycleParameters
    from gng_perception.ros.runtime.node import ConfiguredNode

    options = {'namespace': bench.namespace, 'context': bench.node.context}
    made = ConfiguredNode('probe', LifecycleParameters(), **options)
    bench.executor.add_node(made)
    made.start()
    yield made
    made.stop_activities()
    bench.executor.remove_node(made)
    made.destroy_node()
