"""A simulated sensor in Gazebo, the nodes and RViz."""

import os
import shlex
from pathlib import Path

from ament_index_python import get_package_share_directory, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    AppendEnvironmentVariable,
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    SetEnvironmentVariable,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource

from gng_perception.io.share import share_directory
from gng_perception.ros.launching.arguments import (
    OWN_CLOCK_AND_TF,
    Instance,
    declare,
    end_launch,
    fail_launch,
)
from gng_perception.ros.launching.worlds import PRESETS, World, read_world


def own_partition(instance: Instance) -> list[Action]:
    """Gazebo's topics have no namespace, so two simulations would hear each other."""
    if instance.namespace == '/':
        return []
    partition = os.environ.get('GZ_PARTITION', 'gng') + instance.namespace.replace('/', ':')
    instance.environment |= {'GZ_PARTITION': partition, 'IGN_PARTITION': partition}
    return [LogInfo(msg=f'To reach this simulation with gz, export GZ_PARTITION={partition}')]


def gazebo(instance: Instance, world: World) -> Action:
    options = [] if instance.flag('gui') else ['-s', '--headless-rendering']
    options += [] if instance.flag('paused') else ['-r']
    gz_sim = Path(get_package_share_directory('ros_gz_sim'), 'launch', 'gz_sim.launch.py')
    arguments = {
        'gz_args': shlex.join([*options, str(world.path)]),
        'on_exit_shutdown': 'true',
        # ros_gz_sim runs Gazebo in a shell, which would not pass on the signal to stop.
        'launch-prefix': 'exec',
    }
    return GroupAction(
        [
            AppendEnvironmentVariable('GZ_SIM_RESOURCE_PATH', str(world.path.parent)),
            *(SetEnvironmentVariable(*variable) for variable in instance.environment.items()),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource(str(gz_sim)), launch_arguments=arguments.items()
            ),
        ]
    )


def start(context: LaunchContext) -> list[Action]:
    if missing := {'ros_gz_bridge', 'ros_gz_sim'} - get_packages_with_prefixes().keys():
        raise ValueError(f'{min(missing)} is not installed: run rosdep with GNG_DESKTOP=1 set')
    instance, share = Instance(context, OWN_CLOCK_AND_TF, use_sim_time=True), share_directory()
    world = read_world(instance.text('world'))
    files = instance.parameter_files(world.preset, world.fixed_frame, world.parameter_files)
    topics = {'config_file': str(share / 'config' / 'bridge.yaml')}
    actions = [
        *own_partition(instance),
        gazebo(instance, world),
        instance.node(
            'ros_gz_bridge',
            'parameter_bridge',
            'bridge',
            given=topics,
            publishes_clouds=True,
            on_exit=end_launch,
        ),
        *(
            instance.transform(world.base_frame, frame, mount, on_exit=fail_launch)
            for frame, mount in world.mounts.items()
        ),
        *instance.perception(files),
    ]
    if world.urdf:
        model = {'robot_description': world.urdf.read_text('utf-8'), 'publish_frequency': 100.0}
        program = 'robot_state_publisher'
        actions.append(instance.node(program, program, program, given=model, on_exit=fail_launch))
    if world.name == 'ramp':
        actions += instance.routes(files)
    if instance.flag('rviz'):
        actions.append(instance.rviz(share / 'rviz' / f'{world.name}.rviz'))
    return actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                'world',
                default_value='tabletop',
                choices=list(PRESETS),
                description='A depth camera over a table; a robot that maps a room; one that '
                'drives to your goal, up a ramp; or an arm with a wrist camera.',
            ),
            *declare('gui', 'rviz', 'paused', 'planning_scene', 'grasps'),
            *declare('params_file', 'templates', 'namespace'),
            OpaqueFunction(function=start),
        ]
    )
