"""A driver for the nodes under test, and what those cost."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from pathlib import Path

import live
import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2

from gng_perception.geometry import quaternion_of
from gng_perception.io.frames import Frame
from gng_perception.messages.cdr import Header, point_cloud

WORLD = 'world'
SECONDS = 10


class Driver:
    """Plays frames to and fro on `points`. Their poses, if they have any, go on /tf."""

    def __init__(self, bench: live.Bench, frames: Sequence[Frame]) -> None:
        self.publisher = bench.node.create_publisher(PointCloud2, 'points', 2)
        self._frames, self._clouds = [*frames, *frames[-2:0:-1]], {}
        if frames[0].pose is not None:
            from tf2_ros import TransformBroadcaster

            self._tf = TransformBroadcaster(bench.node)

    def prepare(self, frame_id: str) -> None:
        """Serialise the clouds, at 16 bytes a point as a camera's driver does."""
        for frame in self._frames:
            if (frame_id, id(frame)) not in self._clouds:
                points = frame.points.astype('f4')
                cloud = point_cloud(Header(frame_id, 0), points, {'rgb': points[:, 0]})
                self._clouds[frame_id, id(frame)] = memoryview(cloud)

    def frame(self, number: int) -> Frame:
        return self._frames[number % len(self._frames)]

    def publish(self, frame_id: str, number: int, nanoseconds: int) -> None:
        frame = self.frame(number)
        if frame.pose is not None:
            self.place(frame_id, frame.pose, nanoseconds)
        cloud, stamp = self._clouds[frame_id, id(frame)], divmod(nanoseconds, 10**9)
        self.publisher.publish(b''.join([cloud[:4], struct.pack('<ii', *stamp), cloud[12:]]))

    def place(self, frame_id: str, pose: np.ndarray, nanoseconds: int) -> None:
        link = TransformStamped(child_frame_id=frame_id)
        link.header.frame_id, link.header.stamp = WORLD, Time(nanoseconds=nanoseconds).to_msg()
        shift, turn = link.transform.translation, link.transform.rotation
        shift.x, shift.y, shift.z = pose[:3, 3].tolist()
        turn.x, turn.y, turn.z, turn.w = quaternion_of(pose).tolist()
        self._tf.sendTransform(link)


def cpu_seconds_of(process: live.Process) -> float:
    threads = Path(f'/proc/{process.popen.pid}/task').glob('*/schedstat')
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


def shares_of_a_core(
    processes: Sequence[live.Process], wait: Callable[[float], None], seconds: float = SECONDS
) -> list[str]:
    """Over some seconds, after as many to settle."""
    wait(seconds)
    before = np.array([cpu_seconds_of(each) for each in processes])
    wait(seconds)
    after = np.array([cpu_seconds_of(each) for each in processes])
    return [f'{used / seconds:.1%}' for used in after - before]


def share_of_a_core(process: live.Process, wait: Callable[[float], None]) -> str:
    return shares_of_a_core([process], wait)[0]
