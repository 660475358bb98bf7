import os
from contextlib import closing

import pytest

# These need Gazebo and take minutes. `make test-gazebo` runs them.
collect_ignore_glob = [] if os.environ.get('GNG_TEST_GAZEBO') == '1' else ['*.py']


@pytest.fixture(scope='module')
def simulation(request):
    """The module's WORLD, running headless."""
    import live
    from gz_command import Gz
    from simulation import Simulation

    with live.bench() as bench:
        # The partition that gazebo.launch.py derives from a namespace.
        partition = os.environ['GZ_PARTITION'] + bench.namespace.replace('/', ':')
        with closing(Gz(partition)) as gz:
            yield Simulation(
                bench, gz, request.module.WORLD, getattr(request.module, 'ARGUMENTS', ())
            )
