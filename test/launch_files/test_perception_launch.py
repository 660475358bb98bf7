"""Two instances of perception.launch.py side by side, under launch_testing."""

import os
import tempfile
import unittest
from pathlib import Path

import pytest
from needs import ros_package

ros_package('launch_ros')
launch_testing = ros_package('launch_testing')

import live  # noqa: E402
from launch import LaunchDescription  # noqa: E402
from launch.actions import GroupAction, IncludeLaunchDescription  # noqa: E402
from launch_ros.actions import Node, PushRosNamespace  # noqa: E402
from launch_testing.actions import ReadyToTest  # noqa: E402
from launch_testing.asserts import assertExitCodes  # noqa: E402
from rcl_interfaces.srv import GetParameters  # noqa: E402
from rclpy.parameter import parameter_value_to_python  # noqa: E402
from sensor_msgs.msg import PointCloud2  # noqa: E402

from gng_perception.io.share import share_directory  # noqa: E402

ROBOT = f'/robot_{os.getpid()}'
OWN_PARAMETERS = f"""
/**:
  ros__parameters:
    use_sim_time: true
    max_range: 7.0
/**/gng:
  ros__parameters:
    max_range: 6.0
    max_nodes: 1e3
{ROBOT}/right/gng:
  ros__parameters:
    max_nodes: 900
    target_frame: from_the_file
/**/shape_recall:
  ros__parameters:
    templates: /from/the/file
"""


def instance(**arguments):
    path = share_directory() / 'launch' / 'perception.launch.py'
    arguments = {'rviz': 'false', 'points': f'{ROBOT}/points', **arguments}
    include = IncludeLaunchDescription(str(path), launch_arguments=arguments.items())
    return GroupAction([PushRosNamespace(ROBOT), include])


@pytest.mark.launch_test
def generate_test_description():
    folder = Path(tempfile.mkdtemp(prefix='with spaces: ', dir=os.environ['ROS_HOME']))
    own = folder / 'my parameters.yaml'
    own.write_text(OWN_PARAMETERS)
    camera = Node(
        package='gng_perception',
        executable='cloud_player',
        namespace=ROBOT,
        ros_arguments=['-p', 'rate:=3', '-p', 'frame_id:="1e3"'],
    )
    left = instance(namespace='left', params_file=str(own))
    right = instance(
        namespace='right',
        preset='lidar',
        params_file=str(own),
        target_frame='1e3',
        templates=str(folder / '形'),
        use_sim_time='False',
    )
    return LaunchDescription([camera, left, right, ReadyToTest()]), {'folder': folder}


def parameters(node, *names):
    with live.bench() as bench:
        reply = bench.call(GetParameters, f'{ROBOT}/{node}/get_parameters', names=names)
    return [parameter_value_to_python(value) for value in reply.values]


class TestRunning(unittest.TestCase):
    def test_both_learn_from_the_topic_that_was_named(self):
        with live.bench() as bench:
            for side in 'left', 'right':
                graphs = bench.collect(PointCloud2, f'{ROBOT}/{side}/gng/graph')
                bench.until(lambda graphs=graphs: graphs and graphs[-1].width > 100)
                assert graphs[-1].header.frame_id == '1e3'

    def test_an_argument_that_is_not_given_leaves_the_files_value(self):
        values = parameters('left/shape_recall', 'templates', 'use_sim_time')
        assert values == ['/from/the/file', True]

    def test_the_preset_overrides_the_defaults_and_the_users_file_the_preset(self):
        assert parameters('left/gng', 'min_range') == [0.0]
        assert parameters('right/gng', 'min_range', 'max_nodes') == [0.5, 900]

    def test_the_users_file_means_what_it_means_without_the_defaults(self):
        assert parameters('left/gng', 'max_range', 'max_nodes') == [6.0, 1000]

    def test_an_argument_overrides_every_file_and_stays_text(self, folder):
        assert parameters('right/gng', 'target_frame', 'use_sim_time') == ['1e3', False]
        assert parameters('right/shape_recall', 'templates') == [str(folder / '形')]


@launch_testing.post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_every_process_ends_cleanly(self, proc_info):
        assertExitCodes(proc_info)
