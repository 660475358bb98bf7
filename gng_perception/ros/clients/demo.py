"""The demo: the nodes as separate processes, watched over DDS as any other program would."""

from __future__ import annotations

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import deserialize_message
from rclpy.signals import SignalHandlerOptions
from visualization_msgs.msg import MarkerArray

from gng_perception.io.share import share_directory
from gng_perception.ros.runtime.transport import PROFILE_VARIABLES, large_cloud_environment
from gng_perception.viz.demo_picture import draw_demo

TOPICS = '/gng/markers', '/shape_recall/markers'
START_TIMEOUT = 90.0
# Settings that could make the demo wait for a discovery server or a router, or reach a robot.
NETWORK_VARIABLES = (
    *PROFILE_VARIABLES,
    'CYCLONEDDS_URI',
    'FASTDDS_BUILTIN_TRANSPORTS',
    'FASTDDS_ENVIRONMENT_FILE',
    'RMW_FASTRTPS_USE_QOS_FROM_XML',
    'RMW_IMPLEMENTATION',
    'ROS2_EASY_MODE',
    'ROS_DISCOVERY_SERVER',
    'ROS_LOCALHOST_ONLY',
    'ROS_STATIC_PEERS',
    'ROS_SUPER_CLIENT',
)


def run_demo(picture: Path, seconds: float, rviz: bool, say: Callable[[str], None]) -> None:
    """Run for `seconds` after the first results, and with RViz until its window is closed."""
    _isolate_from_network()
    screen = os.environ.get('DISPLAY') or os.environ.get('WAYLAND_DISPLAY')
    rviz = bool(rviz and screen and shutil.which('rviz2') and importlib.util.find_spec('tf2_ros'))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    with ExitStack() as stack:
        stack.callback(rclpy.shutdown)
        monitor = _Monitor(say)
        stack.callback(monitor.node.destroy_node)
        world = ['target_frame:=world'] if rviz else []
        commands = {
            'gng_node': [],
            'shape_recall_node': [],
            'cloud_player': world,
        }
        say('Starting a ray-cast depth camera, gng_node and shape_recall_node.')
        nodes = {
            name: stack.enter_context(
                _process(_node_command(name, parameters), name == 'cloud_player')
            )
            for name, parameters in commands.items()
        }

        def watch(until: Callable[[], object]) -> None:
            while not until():
                rclpy.spin_once(monitor.node, timeout_sec=0.1)
                for name, process in nodes.items():
                    if process.poll() is not None:
                        raise ChildProcessError(f'{name} ended with code {process.returncode}')

        if rviz:
            config = str(share_directory() / 'rviz' / 'demo.rviz')
            viewer = stack.enter_context(_process(['rviz2', '-d', config]))
        deadline = time.monotonic() + START_TIMEOUT
        watch(lambda: monitor.ready or time.monotonic() > deadline)
        if not monitor.ready:
            raise TimeoutError(f'no markers came from the nodes in {START_TIMEOUT:.0f} s')
        end = time.monotonic() + seconds
        watch(lambda: time.monotonic() > end)
        draw_demo([marker for topic in TOPICS for marker in monitor.markers(topic)], picture)
        say(f'A picture of their markers, and of a route through a hall: {picture.resolve()}')
        if rviz:
            say('Close RViz, or press Ctrl-C, to end.')
            monitor.say = lambda _: None
            watch(lambda: viewer.poll() is not None)


class _Monitor:
    """Keeps the newest markers, and prints what the nodes report."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.node, self.say = rclpy.create_node('gng_demo'), say
        self._newest: dict[str, bytes] = {}
        self.ready = False
        for topic in TOPICS:
            self.node.create_subscription(
                MarkerArray, topic, lambda raw, t=topic: self._newest.update({t: raw}), 1, raw=True
            )
        self.node.create_subscription(DiagnosticArray, '/diagnostics', self._report, 10)

    def markers(self, topic: str) -> list[Any]:
        """The visible markers, without the ids, which would cover the names, and the sensor."""
        markers = deserialize_message(self._newest[topic], MarkerArray).markers
        return [m for m in markers if m.action == m.ADD and m.ns not in ('ids', 'sensors')]

    def _report(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if status.name == '/gng' and len(self._newest) == len(TOPICS):
                values = {pair.key: pair.value for pair in status.values}
                labels = [marker for marker in self.markers(TOPICS[1]) if marker.ns == 'names']
                names = ['unknown' if each.text == str(each.id) else each.text for each in labels]
                self.ready = True
                self.say(
                    f'{values["nodes"]} nodes, {values["processing time (ms)"]} ms a frame, '
                    f'{len(names)} objects: {", ".join(sorted(names))}'
                )


def _isolate_from_network() -> None:
    """Move to a separate ROS domain on localhost, so that the demo and a robot never meet."""
    for name in NETWORK_VARIABLES:
        os.environ.pop(name, None)
    os.environ['SKIP_DEFAULT_XML_FILE'] = '1'  # a Fast DDS profile in the current folder
    os.environ['ROS_DOMAIN_ID'] = str(50 + os.getpid() % 50)
    os.environ['ROS_AUTOMATIC_DISCOVERY_RANGE'] = 'LOCALHOST'
    if os.environ.get('ROS_DISTRO') == 'humble':
        os.environ['ROS_LOCALHOST_ONLY'] = '1'


def _node_command(name: str, parameters: list[str]) -> list[str]:
    code = f'from gng_perception.ros.nodes.{name} import main; main()'
    arguments = [word for parameter in parameters for word in ('-p', parameter)]
    return [sys.executable, '-c', code, '--ros-args', '--log-level', 'error', *arguments]


@contextmanager
def _process(
    command: list[str], publishes_clouds: bool = False
) -> Iterator[subprocess.Popen[bytes]]:
    environment = os.environ | large_cloud_environment(publishes_clouds)
    # Not in the current folder, where a checkout's uncompiled package would hide this one.
    process = subprocess.Popen(command, cwd='/', env=environment)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
