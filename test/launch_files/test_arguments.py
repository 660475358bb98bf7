"""What `ros2 launch` says of the launch files' arguments."""

import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from needs import ros_package

DOCS = Path(__file__).resolve().parents[2] / 'docs' / 'launch.md'


def ros2_launch(name, *arguments):
    ros_package('ros2launch')
    command = ['ros2', 'launch', 'gng_perception', f'{name}.launch.py', *arguments]
    result = subprocess.run(
        command, cwd=tempfile.gettempdir(), capture_output=True, text=True, timeout=120
    )
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize('name', ['perception', 'navigation', 'gazebo', 'demo'])
def test_the_arguments_are_described_and_are_those_in_the_docs(name):
    _, printed = ros2_launch(name, '--show-args')
    section = DOCS.read_text().partition(f'\n## {name}.launch.py')[2]
    table = section.partition('| argument |')[2].partition('\n\n')[0]
    rows = re.findall(r'^\| (`.+?) \|', table, re.MULTILINE)
    assert rows
    assert set(re.findall(r"^    '(\w+)':$", printed, re.MULTILINE)) == set(
        re.findall(r'\w+', ' '.join(rows))
    )
    assert 'no description given' not in printed


@pytest.mark.parametrize(
    ('name', 'argument', 'complaint'),
    [
        ('perception', 'preset:=sonar', "preset must be depth_camera or lidar or map, not 'sonar'"),
        ('perception', 'preset:=lidar,sonar', "not 'sonar'"),
        ('perception', 'recall:=never', "recall must be true or false, not 'never'"),
        ('perception', 'params_file:=/no/such.yaml', 'there is no file /no/such.yaml'),
        ('perception', 'use_sim_time:=maybe', "use_sim_time must be true or false, not 'maybe'"),
        ('perception', 'namespace:=left camera', 'Invalid namespace'),
        ('perception', 'points:=my cloud', 'Invalid topic name'),
        ('demo', 'rviz:=please', "rviz must be true or false, not 'please'"),
        ('gazebo', 'world:=moon', "['tabletop', 'room', 'ramp', 'arm']"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_starts(name, argument, complaint):
    code, printed = ros2_launch(name, argument)
    assert code != 0
    assert complaint in printed
    assert 'process started' not in printed


def test_routes_start_and_recall_does_not_on_several_presets(bench):
    ros_package('ros2launch')
    from live import Process
    from rcl_interfaces.srv import GetParameters

    line = ['ros2', 'launch', 'gng_perception', 'perception.launch.py', 'rviz:=false']
    line += [f'namespace:={bench.namespace}', 'route:=true', 'recall:=false', 'preset:=lidar,map']
    bench.processes.append(launch := Process(['env', '-C', tempfile.gettempdir(), *line]))
    values = bench.call(GetParameters, 'gng/get_parameters', names=['min_range', 'memory_time'])
    assert [each.double_value for each in values.values] == [0.5, float('inf')]
    assert bench.call(GetParameters, 'route/get_parameters', names=['map_size']).values
    assert re.findall(r'\[(\w+)-\d\]: process started', launch.log) == ['gng', 'route']


def test_the_demo_ends_and_says_why_when_its_source_cannot_be_read():
    code, printed = ros2_launch('demo', 'source:=/no/such cloud.pcd', 'rviz:=false', 'namespace:=x')
    assert code == 1
    assert "No such file or directory: '/no/such cloud.pcd'" in printed
