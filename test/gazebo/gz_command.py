"""Talking to Gazebo through its `gz` command, which every install has, unlike Python bindings."""

import json
import os
import subprocess
import threading

import numpy as np

from gng_perception.geometry import make_pose
from gng_perception.io.share import share_directory


class Gz:
    def __init__(self, partition):
        worlds = share_directory() / 'worlds'
        self._environment = [f'GZ_PARTITION={partition}', f'GZ_SIM_RESOURCE_PATH={worlds}']
        if '_ROS_WHEELS_BOOTSTRAP_COMPLETE' in os.environ:
            self._environment.append('LD_LIBRARY_PATH=')  # the wheels' libraries abort Gazebo
        self._echoes = []

    def command(self, *arguments):
        return ['env', *self._environment, 'gz', *map(str, arguments)]

    def subscribe(self, topic, callback):
        """Call back, from another thread, with each message as parsed JSON."""

        def read(lines):
            with lines:
                for line in lines:
                    if line.startswith(b'{') and line.endswith(b'}\n'):
                        callback(json.loads(line))

        command = self.command('topic', '--echo', '--json-output', '--topic', topic)
        echo = subprocess.Popen(command, stdout=subprocess.PIPE)
        reader = threading.Thread(target=read, args=[echo.stdout])
        reader.start()
        self._echoes.append((echo, reader))

    def is_published(self, topic):
        command = self.command('topic', '--info', '--topic', topic)
        return 'Publishers [' in subprocess.run(command, capture_output=True, text=True).stdout

    def publish(self, topic, kind, text):
        subprocess.run(self.command('topic', '-t', topic, '-m', kind, '-p', text), check=True)

    def call(self, service, kind, text):
        """Whether the service answered that it succeeded."""
        types = '--reqtype', kind, '--reptype', 'gz.msgs.Boolean'
        command = self.command('service', '-s', service, *types, '--timeout', 10_000, '--req', text)
        return 'data: true' in subprocess.run(command, capture_output=True, text=True).stdout

    def close(self):
        for echo, reader in self._echoes:
            echo.kill()
            echo.wait()
            reader.join()


# Protobuf's JSON leaves out whatever is zero.
def nanoseconds_of(message):
    stamp = message.get('header', {}).get('stamp', {})
    return int(stamp.get('sec', 0)) * 10**9 + stamp.get('nsec', 0)


def pose_of(message):
    position, turn = message.get('position', {}), message['orientation']
    return make_pose(
        np.array([position.get(axis, 0.0) for axis in 'xyz']),
        np.array([turn.get(axis, 0.0) for axis in 'xyzw']),
    )
