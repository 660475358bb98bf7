"""Skipping tests for which a package is absent."""

import importlib
import os

import pytest


def ros_package(name):
    """Import a ROS package. If it is absent, skip, or fail under GNG_REQUIRE_ROS=1."""
    if os.environ.get('GNG_REQUIRE_ROS') == '1':
        return importlib.import_module(name)
    return pytest.importorskip(name, reason=f'{name} is not installed')


def ros_program(package, name):
    """The path of an installed ROS program. If it is absent, skip: not every install has it."""
    index = ros_package('ament_index_python')
    if package not in index.get_packages_with_prefixes():
        pytest.skip(f'{package} is not installed', allow_module_level=True)
    return os.path.join(index.get_package_prefix(package), 'lib', package, name)
