"""The graph, its objects and their names, and routes, from any point cloud or depth topic."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from gng_perception.ros.launching.arguments import INPUTS, declare, on_robot


def start(context: LaunchContext) -> list[Action]:
    instance = on_robot(context)
    actions = instance.perception(instance.parameter_files(instance.text('preset')))
    return actions + instance.rviz_on_first_graph() if instance.flag('rviz') else actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *declare(*INPUTS, 'target_frame', 'preset', 'params_file', 'templates'),
            *declare('namespace', 'namespaced_tf', 'use_sim_time'),
            *declare('recall', 'route', 'planning_scene', 'grasps'),
            *declare('autostart', 'respawn', 'rviz'),
            OpaqueFunction(function=start),
        ]
    )
