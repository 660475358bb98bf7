"""What navigation.launch.py makes of config/nav2.yaml. This needs no ROS."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from gng_perception.io.parameter_file import read_sections
from gng_perception.io.share import share_directory
from gng_perception.ros.launching.nav2 import nav2_parameters, robot_of

CONFIG = share_directory() / 'config'


def parameters(folder, files=(), namespace='/', **arguments):
    robot = robot_of(files, namespace, {'target_frame': 'odom', **arguments})
    sections = nav2_parameters(robot, namespace, str(folder))
    return {(node, key): value for node in sections for key, value in sections[node].items()}


def test_the_shipped_file_is_right_for_the_default_robot_in_odom(tmp_path, monkeypatch):
    monkeypatch.setenv('ROS_DISTRO', 'jazzy')
    shipped = {
        (section.rpartition('/')[2], key): value
        for section, values in read_sections(CONFIG / 'nav2.yaml').items()
        for key, value in values.items()
    }
    made = parameters(tmp_path)
    assert [key for _, key in made if made[_, key] != shipped[_, key]] == [
        'default_nav_to_pose_bt_xml'
    ]
    for (_, key), value in made.items():  # none may free what the grid has barred
        assert not (key.endswith(('clearing', 'clearing_enabled', 'allow_unknown')) and value)


def test_the_lines_marked_for_a_map_frame_are_those_that_change(tmp_path, monkeypatch):
    monkeypatch.setenv('ROS_DISTRO', 'jazzy')
    odom, in_map = parameters(tmp_path), parameters(tmp_path, target_frame='map')
    changed = [key for key in odom if odom[key] != in_map[key]]
    assert len(changed) == (CONFIG / 'nav2.yaml').read_text().count('  # map\n') == 3
    assert in_map['local_costmap', 'global_frame'] == 'odom'


def test_every_node_gets_the_robot_of_route_node_and_the_namespace(tmp_path):
    own = tmp_path / 'robot.yaml'
    own.write_text('/one/route:\n  ros__parameters: {robot_radius: 1, robot_frame: chassis}\n')
    made = parameters(tmp_path, [own], '/one', robot_frame='base_footprint')
    assert {v for (_, k), v in made.items() if k.endswith(('robot_radius', '.radius'))} == {1.0}
    assert not {'base_link', 'chassis'} & {v for v in made.values() if isinstance(v, str)}
    assert made['global_costmap', 'static_layer.map_topic'] == '/one/route/map'
    assert made['collision_monitor', 'hazards.topic'] == '/one/route/hazards'


def test_a_bad_radius_is_refused(tmp_path):
    with pytest.raises(ValueError, match='robot_radius must be a number'):
        parameters(tmp_path, robot_radius='wide')


def test_humble_gets_a_tree_without_error_codes(tmp_path, monkeypatch):
    monkeypatch.setenv('ROS_DISTRO', 'humble')
    tree = Path(parameters(tmp_path)['bt_navigator', 'default_nav_to_pose_bt_xml'])
    nodes = list(ElementTree.parse(tree).iter())
    assert {each.get('server_name') for each in nodes} == {None, 'route/compute_path_to_pose'}
    assert not any('error_code_id' in each.attrib for each in nodes)
