"""The graph, its objects and their names, from any point cloud topic."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction
from rclpy.validate_topic_name import validate_topic_name

from gng_perception.ros.launching.arguments import OWN_TF, Instance, declare, parse_bool


def start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    topics = {name: given[name] for name in ('points', 'robot_description')}
    for topic in topics.values():
        validate_topic_name(topic)
    if parse_bool('namespaced_tf', given['namespaced_tf']):
        topics |= OWN_TF
    sim_time = parse_bool('use_sim_time', given['use_sim_time']) if given['use_sim_time'] else None
    instance = Instance(context, topics, sim_time)
    files = instance.parameter_files(instance.text('preset'))
    actions = instance.perception(files, instance.flag('respawn'))
    return actions + instance.rviz_on_first_graph() if instance.flag('rviz') else actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *declare('points', 'target_frame', 'preset', 'params_file', 'templates'),
            *declare('namespace', 'namespaced_tf', 'robot_description', 'use_sim_time'),
            *declare('planning_scene', 'autostart', 'respawn', 'rviz'),
            OpaqueFunction(function=start),
        ]
    )
