"""The graph, its objects and their names, from any point cloud topic."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction
from launch.substitutions import LaunchConfiguration
from rclpy.validate_topic_name import validate_topic_name

from gng_perception.ros.launching import Instance, declare, parse_bool


def start(context: LaunchContext) -> list[Action]:
    points = LaunchConfiguration('points').perform(context)
    validate_topic_name(points)
    sim_time = LaunchConfiguration('use_sim_time').perform(context)
    instance = Instance(
        context, {'points': points}, parse_bool('use_sim_time', sim_time) if sim_time else None
    )
    files = instance.parameter_files(instance.text('preset'))
    actions = instance.perception(files, instance.flag('respawn'))
    return actions + instance.rviz_on_first_graph() if instance.flag('rviz') else actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *declare('points', 'target_frame', 'preset', 'params_file', 'templates'),
            *declare('namespace', 'use_sim_time', 'respawn', 'rviz'),
            OpaqueFunction(function=start),
        ]
    )
