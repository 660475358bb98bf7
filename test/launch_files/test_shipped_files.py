"""The RViz configs and the files in config/ name only what the running nodes have."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from gng_perception.io.parameter_file import read_sections
from gng_perception.ros.parameters.planning_scene import PlanningSceneNodeParameters

ROOT = Path(__file__).resolve().parents[2]
EXECUTABLES = {
    'gng': 'gng_node',
    'shape_recall': 'shape_recall_node',
    'grasp': 'grasp_node',
    'grid_recall': 'grid_recall_node',
    'route': 'route_node',
    'path_follower': 'path_follower',
    'cloud_player': 'cloud_player',
}
DISPLAYED_TYPES = {
    'rviz_default_plugins/PointCloud2': 'sensor_msgs/msg/PointCloud2',
    'rviz_default_plugins/MarkerArray': 'visualization_msgs/msg/MarkerArray',
    'rviz_default_plugins/Map': 'nav_msgs/msg/OccupancyGrid',
    'rviz_default_plugins/Path': 'nav_msgs/msg/Path',
}
RVIZ_CONFIGS = sorted(ROOT.glob('rviz/*.rviz'))
FOR_OTHERS = 'bridge.yaml', 'nav2.yaml'
PARAMETER_FILES = sorted(p for p in ROOT.glob('config/*.yaml') if p.name not in FOR_OTHERS)
BRIDGED = yaml.safe_load((ROOT / 'config' / 'bridge.yaml').read_text())


@pytest.fixture(scope='module')
def running():
    import live

    with live.bench() as bench:
        for executable in EXECUTABLES.values():
            bench.start(executable, **({'rate': 3} if executable == 'cloud_player' else {}))
        yield bench


def displays_of(path):
    displays = yaml.safe_load(path.read_text())['Visualization Manager']['Displays']
    return [display for display in displays if 'Topic' in display]


@pytest.mark.parametrize('path', RVIZ_CONFIGS, ids=lambda path: path.name)
def test_each_topic_in_an_rviz_config_is_published_with_the_displays_type(running, path):
    assert len(displays_of(path)) >= 3
    for display in displays_of(path):
        if display['Topic']['Value'] == 'camera/points':
            assert 'camera/points' in [entry['ros_topic_name'] for entry in BRIDGED]
            continue
        topic = f'{running.namespace}/{display["Topic"]["Value"]}'
        (publisher,) = running.until(lambda t=topic: running.node.get_publishers_info_by_topic(t))
        assert publisher.topic_type == DISPLAYED_TYPES[display['Class']]


@pytest.mark.parametrize('topic', ['gng/markers', 'shape_recall/markers', 'route/markers'])
def test_the_rviz_configs_list_the_marker_namespaces_that_are_published(running, topic):
    from visualization_msgs.msg import MarkerArray

    listed = [
        set(display['Namespaces'])
        for path in RVIZ_CONFIGS
        for display in displays_of(path)
        if display['Topic']['Value'] == topic
    ]
    arrays = running.collect(MarkerArray, topic)

    def published():
        return {m.ns for array in arrays for m in array.markers if m.action == m.ADD}

    running.until(lambda: published() >= listed[0])
    running.node.destroy_subscription(list(running.node.subscriptions)[-1])
    assert listed == [published()] * len(listed)


@pytest.mark.parametrize('path', PARAMETER_FILES, ids=lambda path: path.name)
def test_each_key_in_a_parameter_file_is_declared_by_its_node(running, path):
    from rcl_interfaces.srv import ListParameters

    for section, content in yaml.safe_load(path.read_text()).items():
        node = section.removeprefix('/**/')
        if node == 'planning_scene':  # which runs only where there is moveit_msgs
            declared = PlanningSceneNodeParameters.specs()
        else:
            assert node in EXECUTABLES
            declared = running.call(ListParameters, f'{node}/list_parameters').result.names
        assert set(content['ros__parameters']) <= set(declared)


def test_the_bridge_carries_the_robots_clouds_to_where_gng_node_listens(bench):
    clouds = [entry for entry in BRIDGED if entry['ros_type_name'].endswith('/PointCloud2')]
    bench.start('gng_node', '--params-file', ROOT / 'worlds' / 'robot.yaml')
    assert len(clouds) == 2
    for entry in clouds:
        topic = f'{bench.namespace}/{entry["ros_topic_name"]}'
        listeners = bench.until(lambda t=topic: bench.node.get_subscriptions_info_by_topic(t))
        assert {listener.topic_type for listener in listeners} == {entry['ros_type_name']}


def test_the_room_and_the_ramp_have_the_same_robot():
    room, ramp = (
        ElementTree.parse(ROOT / 'worlds' / name).find('.//model[@name="robot"]/link')
        for name in ('room.sdf', 'ramp.sdf')
    )
    assert ElementTree.tostring(room) == ElementTree.tostring(ramp)


def test_nav2_reads_what_route_node_publishes(running):
    from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

    topics = {
        (key.rpartition('.')[2], value)
        for values in read_sections(ROOT / 'config' / 'nav2.yaml').values()
        for key, value in values.items()
        if str(value).startswith('/')
    }
    assert len(topics) == 2
    for key, name in topics:
        topic = running.namespace + name
        (publisher,) = running.until(lambda t=topic: running.node.get_publishers_info_by_topic(t))
        assert publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
        if key == 'map_topic':
            assert publisher.topic_type == 'nav_msgs/msg/OccupancyGrid'
            assert publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        else:
            assert publisher.topic_type == 'sensor_msgs/msg/PointCloud2'
