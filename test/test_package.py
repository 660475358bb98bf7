"""package.xml declares what the code imports, and asks a robot for no more."""

import ast
import re
import sys
from pathlib import Path

import pytest
from catkin_pkg.package import parse_package

ROOT = Path(__file__).resolve().parents[1]
DESKTOP = {
    'moveit_msgs',
    'robot_state_publisher',
    'ros_gz_bridge',
    'ros_gz_sim',
    'rviz2',
    'trajectory_msgs',
}
# The modules whose rosdep key is neither their name nor python3-NAME.
KEYS = {
    'PIL': 'python3-pil',
    'lzf': 'python-lzf-pip',
    'mcap': 'mcap-ros2-support',
    'rosbags': 'python3-rosbags-pip',
    'trimesh': 'python3-trimesh-pip',
    'urdf_parser_py': 'urdfdom_py',
    'zstandard': 'python3-rosbags-pip',
}
# rosdep has no key for these, and the command says how to get them.
OPTIONAL = {'laspy', 'lazrs', 'open3d'}


def dependencies(**environment):
    warnings = []
    package = parse_package(str(ROOT), warnings)
    assert warnings == []
    package.evaluate_conditions({'ROS_DISTRO': 'jazzy'} | environment)
    listed = package.build_depends + package.exec_depends
    return {each.name for each in listed if each.evaluated_condition}


def imported(path):
    text = path.read_text()
    names = re.findall(r"\brequire\('(\w+)", text)
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append(node.module)
    return {name.partition('.')[0] for name in names}


def test_every_import_is_declared():
    paths = [*ROOT.glob('gng_perception/**/*.py'), *ROOT.glob('launch/*.py')]
    modules = set().union(*map(imported, paths)) - {'gng_perception', *sys.stdlib_module_names}
    declared = dependencies(GNG_DESKTOP='1', GNG_NAV2='1')
    assert {m for m in modules if not {m, f'python3-{m}', KEYS.get(m)} & declared} == OPTIONAL


def test_a_robot_needs_no_gazebo_rviz_or_moveit():
    assert dependencies(GNG_DESKTOP='1') - dependencies() == DESKTOP


@pytest.mark.parametrize(('distro', 'key'), [('humble', 'python-cython-pip'), ('jazzy', 'cython3')])
def test_each_distro_gets_one_cython(distro, key):
    assert [name for name in dependencies(ROS_DISTRO=distro) if 'cython' in name] == [key]


def test_the_version_is_the_same_everywhere():
    version = parse_package(str(ROOT)).version
    assert f"version='{version}'" in (ROOT / 'setup.py').read_text()
    assert re.findall(r'^(\d\S+) \(', (ROOT / 'CHANGELOG.rst').read_text(), re.M)[0] == version
