"""The nodes on the built-in scene or on a recording, with no sensor and no simulator."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from gng_perception.io.share import share_directory
from gng_perception.ros.launching.arguments import (
    OWN_CLOCK_AND_TF,
    PACKAGE,
    Instance,
    declare,
    end_launch,
)


def start(context: LaunchContext) -> list[Action]:
    instance = Instance(context, OWN_CLOCK_AND_TF)
    source, frame = instance.path('source'), instance.text('target_frame')
    files = instance.parameter_files(instance.text('preset'), scene_frame='' if source else 'world')
    played = {'source': source, 'topic': instance.text('topic'), 'target_frame': frame}
    actions = [
        instance.node(
            PACKAGE,
            'cloud_player',
            'cloud_player',
            files,
            played,
            publishes_clouds=True,
            on_exit=end_launch,
        ),
        *instance.perception(files),
    ]
    if not instance.flag('rviz'):
        return actions
    if source or frame:
        return actions + instance.rviz_on_first_graph()
    return [*actions, instance.rviz(share_directory() / 'rviz' / 'demo.rviz')]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *declare('source', 'topic', 'target_frame', 'preset', 'params_file', 'templates'),
            *declare('namespace', 'rviz'),
            OpaqueFunction(function=start),
        ]
    )
