"""What the launch files share: their arguments, and the processes that those start."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext
from launch.actions import DeclareLaunchArgument, LogInfo, Shutdown
from launch.events.process import ProcessExited
from launch.logging import launch_config
from launch_ros.actions import Node
from launch_ros.utilities import make_namespace_absolute, prefix_namespace
from rclpy.validate_namespace import validate_namespace
from rclpy.validate_topic_name import validate_topic_name

from gng_perception.geometry import quaternion_of
from gng_perception.io.parameter_file import read_sections
from gng_perception.io.share import share_directory
from gng_perception.ros.runtime.transport import large_cloud_environment

PACKAGE = 'gng_perception'
# The arguments that say where a robot's topics are.
INPUTS = 'points', 'depth', 'camera_info', 'colour', 'detections_2d', 'robot_description'
# The remappings of a simulation or a recording, which has its own time and frames.
OWN_TF = {'/tf': 'tf', '/tf_static': 'tf_static'}
OWN_CLOCK_AND_TF = {'/clock': 'clock', **OWN_TF}

_SCREEN = str(any(map(os.environ.get, ['DISPLAY', 'WAYLAND_DISPLAY']))).lower()
_RVIZ = _SCREEN if 'rviz2' in get_packages_with_prefixes() else 'false'

# An empty default means "not given": the parameter files decide.
_ARGUMENTS = {
    'points': ('points', 'The PointCloud2 topic.'),
    'depth': ('depth', 'Or a topic of depth images, raw or .../compressedDepth.'),
    'camera_info': ('', "Their CameraInfo, or a detector's. Empty: the one beside depth."),
    'colour': ('colour', 'The colour images that they are aligned to, raw or .../compressed.'),
    'detections_2d': ('detections_2d', "A 2-D detector's Detection2DArray, to class objects by."),
    'source': ('', 'A cloud file, a folder or a bag to play. Empty: the built-in scene.'),
    'topic': ('', "The bag's cloud topic, if it has several."),
    'target_frame': ('', 'A fixed frame with z up to learn in, for a sensor that moves.'),
    'preset': (
        '',
        'Parameters for a kind of sensor or job: depth_camera, lidar, map, or several: lidar,map.',
    ),
    'params_file': ('', 'A YAML file of your own parameters, which override the preset.'),
    'templates': ('', 'The folder of shapes to recall.'),
    'namespace': ('', 'The namespace of all nodes. Give each instance its own.'),
    'use_sim_time': ('', 'true to take the time from /clock.'),
    'autostart': ('', 'false to leave the nodes unconfigured, for a lifecycle manager.'),
    'namespaced_tf': ('false', 'true to read tf and tf_static in the namespace, as Nav2 does.'),
    'robot_description': ('robot_description', "The topic of the robot's URDF."),
    'respawn': ('false', 'true to restart a node that dies, instead of ending the launch.'),
    'planning_scene': ('false', "true to keep MoveIt's planning scene in step with the objects."),
    'grasps': ('false', 'true to start grasp_node, which says how to hold each object.'),
    'recall': ('true', 'false to leave out the node that names objects.'),
    'route': ('false', 'true to start route_node, for a grid and routes.'),
    'robot_radius': ('', 'The radius of a circle around the whole robot, in metres.'),
    'robot_frame': ('', "The robot's frame, if it is not base_link."),
    'nav2_params_file': ('', "A YAML file of your own for Nav2, which overrides this package's."),
    'paused': ('false', 'true to start the simulation paused.'),
    'gui': (_SCREEN, "Open Gazebo's window. The default is true where there is a screen."),
    'rviz': (_RVIZ, 'Open RViz. The default is true where there is a screen, and RViz.'),
}
_PRESETS = 'depth_camera', 'lidar', 'map'


def declare(*names: str, **defaults: str) -> list[Action]:
    return [
        DeclareLaunchArgument(
            name,
            default_value=defaults.get(name, _ARGUMENTS[name][0]),
            description=_ARGUMENTS[name][1],
        )
        for name in (*names, *defaults)
    ]


def on_robot(context: LaunchContext) -> Instance:
    """Return the `Instance` for a launch file that uses a running robot's topics and clock."""
    given = context.launch_configurations
    topics = {name: given[name] for name in INPUTS}
    image = re.sub('/compressed(Depth)?$', '', topics['depth'])
    topics['camera_info'] = topics['camera_info'] or re.sub('[^/]*$', 'camera_info', image, count=1)
    for topic in topics.values():
        validate_topic_name(topic)
    if parse_bool('namespaced_tf', given['namespaced_tf']):
        topics |= OWN_TF
    sim_time = parse_bool('use_sim_time', given['use_sim_time']) if given['use_sim_time'] else None
    return Instance(context, topics, sim_time)


class Instance:
    """Makes the nodes of one namespace, from the launch arguments."""

    def __init__(
        self,
        context: LaunchContext,
        remappings: Mapping[str, str],
        use_sim_time: bool | None = None,
    ) -> None:
        self._arguments = dict(context.launch_configurations)
        self._remappings, self._use_sim_time = remappings, use_sim_time
        # Absolute, since a node that starts later is outside an including file's namespace.
        outer = self._arguments.get('ros_namespace')
        self.namespace = make_namespace_absolute(prefix_namespace(outer, self.text('namespace')))
        self.namespace = self.namespace or '/'
        validate_namespace(self.namespace)
        self.environment: dict[str, str] = {}  # added to that of every process

    def text(self, argument: str) -> str:
        return str(self._arguments.get(argument, ''))

    def path(self, argument: str) -> str:
        return str(Path(given).expanduser().absolute()) if (given := self.text(argument)) else ''

    def flag(self, argument: str, default: bool = False) -> bool:
        return parse_bool(argument, self.text(argument)) if argument in self._arguments else default

    def file(self, argument: str) -> list[Path]:
        """The user's parameter file, if one is given."""
        if not (own := self.path(argument)):
            return []
        if not os.path.isfile(own):  # launch would only warn, and carry on without it
            raise ValueError(f'{argument}: there is no file {own}')
        read_sections(own)  # refuses what is not a parameter file
        return [Path(own)]

    def node(
        self,
        package: str | None,
        executable: str,
        name: str,
        files: Sequence[Path] = (),
        given: Mapping[str, object] = {},
        publishes_clouds: bool = False,
        remappings: Mapping[str, str] = {},
        **options: Any,
    ) -> Node:
        """Return a node action. The values in `given` override the files, unless they are empty."""
        values = {'use_sim_time': self._use_sim_time, **given}
        values = {key: value for key, value in values.items() if value not in ('', None)}
        return Node(
            package=package,
            executable=executable,
            namespace=self.namespace,
            # Renaming by `name=` would also rename the hidden nodes that RViz and tf2 make.
            exec_name=name,
            parameters=[*files, parameter_file({'*': values})] if values else list(files),
            remappings=list({**self._remappings, **remappings}.items()),
            additional_env=self.environment | large_cloud_environment(publishes_clouds),
            output='screen',
            **options,
        )

    def parameter_files(
        self,
        preset: str,
        scene_frame: str = '',
        scene_files: Sequence[Path] = (),
        first: Sequence[str] = (),
    ) -> list[Path]:
        """Return the parameter files: defaults, presets and the user's, each overriding the last.

        `first` names files in config/ that go before the presets, and `scene_files` go after them.
        `scene_frame` is the fixed frame of a shipped scene.
        """
        names = preset.replace(',', ' ').split()
        for name in set(names) - set(_PRESETS):
            raise ValueError(f'preset must be {" or ".join(_PRESETS)}, not {name!r}')
        shipped: dict[str, dict[str, object]] = defaultdict(dict)
        presets = [share_directory() / 'config' / f'{n}.yaml' for n in ('default', *first, *names)]
        for path in *presets, *scene_files:
            for section, values in read_sections(path).items():
                shipped[section.rpartition('/')[2]].update(values)
        if scene_frame:
            for node in 'cloud_player', 'gng', 'shape_recall':
                shipped[node]['target_frame'] = scene_frame
        return [parameter_file(shipped), *self.file('params_file')]

    def routes(self, files: Sequence[Path]) -> list[Action]:
        """`route_node`, and the follower that drives a simulated robot along its path."""
        return [
            self.node(PACKAGE, 'route_node', 'route', files, on_exit=fail_launch),
            self.node(PACKAGE, 'path_follower', 'path_follower', files, on_exit=fail_launch),
        ]

    def perception(self, files: Sequence[Path]) -> list[Action]:
        """The nodes from clouds to objects. If one ends, it is restarted or the launch fails."""
        frame = {'target_frame': self.text('target_frame')}
        templates = {'templates': self.path('templates')}
        nodes: dict[str, Mapping[str, object]] = {'gng': frame}
        if self.flag('recall', default=True):
            nodes['shape_recall'] = frame | templates
        if self.flag('planning_scene'):
            nodes['planning_scene'] = templates
        if self.flag('grasps'):
            nodes['grasp'] = templates
        if self.flag('route'):
            nodes['route'] = {}
        unnamed = {} if 'shape_recall' in nodes else {'shape_recall/objects': 'gng/objects'}
        options = {'remappings': unnamed, **self.on_death}
        start = {'autostart': self.flag('autostart') if self.text('autostart') else None}
        return [
            self.node(PACKAGE, f'{name}_node', name, files, {**given, **start}, **options)
            for name, given in nodes.items()
        ]

    @property
    def on_death(self) -> dict[str, Any]:
        if self.flag('respawn'):
            return {'respawn': True, 'respawn_delay': 2.0}
        return {'on_exit': fail_launch}

    def transform(self, parent: str, child: str, pose: np.ndarray, **options: Any) -> Node:
        names = 'x', 'y', 'z', 'qx', 'qy', 'qz', 'qw', 'frame-id', 'child-frame-id'
        values = *pose[:3, 3], *quaternion_of(pose), parent, child
        pairs = zip(names, values, strict=True)
        arguments = [word for name, value in pairs for word in (f'--{name}', str(value))]
        return self.node(
            'tf2_ros', 'static_transform_publisher', 'transform', arguments=arguments, **options
        )

    def rviz(self, config: Path, *options: str) -> Node:
        return self.node('rviz2', 'rviz2', 'rviz', arguments=['-d', str(config), *options])

    def rviz_on_first_graph(self) -> list[Action]:
        """RViz, once a graph has shown which frame to look at, and from where."""
        folder = Path(tempfile.mkdtemp(prefix='view-', dir=launch_config.log_dir))
        config, link = folder / 'perception.rviz', folder / 'link.json'

        def open_rviz(_: object, context: LaunchContext) -> list[Action]:
            if context.is_shutdown or not config.exists():
                return []
            if not link.exists():
                return [self.rviz(config)]
            parent, child, pose = json.loads(link.read_text())
            return [self.transform(parent, child, np.array(pose)), self.rviz(config)]

        arguments = ['-m', f'{PACKAGE}.ros.launching.first_view', str(config), str(link)]
        return [
            LogInfo(msg='RViz opens when the first graph arrives.'),
            self.node(
                None,
                sys.executable,
                'view',
                arguments=arguments,
                cwd=str(folder),
                on_exit=open_rviz,
            ),
        ]


def fail_launch(event: ProcessExited, context: LaunchContext) -> None:
    """An `on_exit` for a process that must keep running."""
    if not context.is_shutdown:
        # Only an exception gives launch an exit code other than 0. It stops the other processes.
        raise ChildProcessError(f'{event.process_name} ended with code {event.returncode}')


def end_launch(event: ProcessExited, context: LaunchContext) -> list[Action]:
    """An `on_exit` for the source of the clouds, which may also come to a clean end."""
    if event.returncode:
        fail_launch(event, context)
    return [] if context.is_shutdown else [Shutdown(reason=f'{event.process_name} has ended')]


def parse_bool(argument: str, text: str) -> bool:
    if text.lower() not in ('true', 'false', '1', '0'):
        raise ValueError(f'{argument} must be true or false, not {text!r}')
    return text.lower() in ('true', '1')


def parameter_file(values_by_node: Mapping[str, Mapping[str, object]]) -> Path:
    """Write a parameter file to the launch's log folder, and return its path.

    It is JSON, since launch's YAML leaves `1e3` or `y` unquoted, which ROS then reads as a number
    or a boolean.
    """
    # ROS merges sections of the same name across files, which reorders the user's sections and lets
    # an integer default override a float. The doubled wildcard is a name that no user writes.
    sections = {f'/**/**/{n}': {'ros__parameters': values} for n, values in values_by_node.items()}
    with tempfile.NamedTemporaryFile(
        'w', encoding='utf-8', suffix='.yaml', dir=launch_config.log_dir, delete=False
    ) as file:
        json.dump(sections, file, ensure_ascii=False)
    return Path(file.name)
