"""A mobile robot that Nav2 drives on the graph, from any point cloud topic."""

from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction
from launch.logging import launch_config

from gng_perception.io.share import share_directory
from gng_perception.ros.launching.arguments import (
    INPUTS,
    PACKAGE,
    declare,
    on_robot,
    parameter_file,
)
from gng_perception.ros.launching.nav2 import SERVERS, nav2_parameters, robot_of


def start(context: LaunchContext) -> list[Action]:
    instance = on_robot(context)
    packages = {*SERVERS.values(), 'nav2_lifecycle_manager'}
    if missing := packages - get_packages_with_prefixes().keys():
        raise ValueError(f'{min(missing)} is not installed: run rosdep with GNG_NAV2=1 set')
    files = instance.parameter_files(instance.text('preset'), 'odom', first=['mobile'])
    names = 'target_frame', 'robot_frame', 'robot_radius'
    robot = robot_of(files, instance.namespace, {name: instance.text(name) for name in names})
    sections = nav2_parameters(robot, instance.namespace, launch_config.log_dir)
    nav2_files = [parameter_file(sections), *instance.file('nav2_params_file')]

    options = instance.on_death
    # bt_navigator takes the goals.
    route = {'goal_pose': 'route/goal_pose'}
    actions: list[Action] = [
        instance.node(
            PACKAGE, 'gng_node', 'gng', files, {'target_frame': robot.target_frame}, **options
        ),
        instance.node(
            PACKAGE, 'route_node', 'route', files, robot.of_route_node, remappings=route, **options
        ),
    ]
    for name, package in SERVERS.items():
        # Only the collision monitor commands the robot.
        commands = {} if name == 'collision_monitor' else {'cmd_vel': 'cmd_vel_nav'}
        actions.append(
            instance.node(package, name, name, nav2_files, remappings=commands, **options)
        )
    managed = {'autostart': True, 'node_names': list(SERVERS)}
    actions.append(
        instance.node(
            'nav2_lifecycle_manager',
            'lifecycle_manager',
            'lifecycle_manager',
            nav2_files,
            managed,
            remappings={'lifecycle_manager:__node': 'lifecycle_manager_navigation'},
            **options,
        )
    )
    if instance.flag('rviz'):
        view = share_directory() / 'rviz' / 'ramp.rviz'
        actions.append(instance.rviz(view, '-f', robot.target_frame))
    return actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *declare(*INPUTS, 'target_frame', 'robot_radius', 'robot_frame', 'preset'),
            *declare('params_file', 'nav2_params_file', 'namespace', 'namespaced_tf'),
            *declare('use_sim_time', 'rviz'),
            # If the launch ended with a node, nothing would be left to stop the robot.
            *declare(respawn='true'),
            OpaqueFunction(function=start),
        ]
    )
