import math
import os
import re
import shutil
from types import SimpleNamespace

import pytest

from gng_perception.io.parameter_file import read_parameters
from gng_perception.io.share import share_directory
from gng_perception.ros.parameters.reference import GENERATED, NODES
from gng_perception.ros.runtime.transport import large_cloud_environment


@pytest.mark.parametrize('path', GENERATED)
def test_the_generated_files_are_up_to_date(path, request):
    assert (request.config.rootpath / path).read_text('utf-8') == GENERATED[path](), (
        'run `make config`'
    )


@pytest.mark.parametrize('node', NODES)
def test_the_default_yaml_holds_the_defaults(node):
    values = read_parameters(share_directory() / 'config/default.yaml', node)
    assert list(values) == list(NODES[node].specs())
    assert NODES[node](**values) == NODES[node]()


@pytest.mark.parametrize('preset', ['depth_camera', 'lidar', 'map'])
def test_the_presets_are_valid(preset):
    values = read_parameters(share_directory() / f'config/{preset}.yaml', 'gng')
    assert NODES['gng']().changed(values) != NODES['gng']()


def test_the_node_takes_the_references_examples_and_the_files_that_launch_writes(bench, tmp_path):
    from rcl_interfaces.srv import GetParameters
    from rclpy.parameter import parameter_value_to_python

    examples = re.findall(r'^\| `(\w+: [^\']+?)`', GENERATED['docs/parameters.md'](), re.MULTILINE)
    lines = [*(f'{example}\t# a tab' for example in examples), 'of_another_node: []']
    first, second = tmp_path / 'first.yaml', tmp_path / 'second.yaml'
    first.write_text('/**:\n  ros__parameters:\n    ' + '\n    '.join(lines))
    second.write_text('/**/gng: {ros__parameters: {crop_max: !!python/tuple [3.0, .inf, 1.0]}}')
    bench.start('gng_node', '--params-file', first, '--params-file', second)
    reply = bench.call(GetParameters, 'gng/get_parameters', names=['crop_min', 'crop_max'])
    low, high = map(parameter_value_to_python, reply.values)
    assert (list(low), list(high)) == ([-math.inf, -math.inf, 0], [3, math.inf, 1])


def test_the_node_says_what_to_write_for_a_mixed_list(bench):
    node = bench.start('gng_node', crop_min='[-.inf, -.inf, 0]')
    bench.until(lambda: node.popen.poll())
    assert 'write [-.inf, -.inf, 0.0]' in node.log


@pytest.fixture
def free_megabytes(monkeypatch):
    """Starts without a DDS profile, and sets the free space of /dev/shm."""
    for name in [name for name in os.environ if name.startswith('FAST')]:
        monkeypatch.delenv(name)

    def choose(size):
        monkeypatch.setattr(shutil, 'disk_usage', lambda _: SimpleNamespace(free=size * 2**20))

    choose(4096)
    return choose


@pytest.mark.parametrize(('distro', 'prefix'), [('jazzy', 'FASTRTPS'), ('kilted', 'FASTDDS')])
def test_the_dds_profile_has_the_distros_variable_and_gives_way_to_the_users_own(
    monkeypatch, free_megabytes, distro, prefix
):
    monkeypatch.setenv('ROS_DISTRO', distro)
    ((name, path),) = large_cloud_environment().items()
    assert name == f'{prefix}_DEFAULT_PROFILES_FILE'
    assert os.path.isfile(path)
    monkeypatch.setenv('FASTDDS_DEFAULT_PROFILES_FILE', 'mine.xml')
    assert large_cloud_environment() == {}


def test_in_a_container_only_the_clouds_publisher_gets_the_dds_profile(free_megabytes):
    free_megabytes(64)
    assert large_cloud_environment(publishes_clouds=True)
    assert not large_cloud_environment()
    free_megabytes(30)
    assert not large_cloud_environment(publishes_clouds=True)
