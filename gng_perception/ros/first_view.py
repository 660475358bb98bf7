"""Waits for the first graph, and writes an RViz config that looks at it.

A cloud's frame and size are not known when a launch file starts. Nor is which way is up, and RViz
shows a fixed frame whose z is not up, such as a camera's optical frame, on its side.
"""

from __future__ import annotations

import json
import signal
import sys
from pathlib import Path

import numpy as np
import yaml
from sensor_msgs.msg import PointCloud2

from gng_perception.geometry import frame_around, inverse, transform, unit
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.io.share import share_directory
from gng_perception.ros.lifecycle_parameters import LifecycleParameters
from gng_perception.ros.node import ConfiguredNode, run
from gng_perception.scene import SceneGraph, Surface


def upright(graph: SceneGraph) -> np.ndarray:
    """The pose, in a sensor's frame, of a frame at the sensor whose z is up."""
    supports = graph.normals[graph.surfaces == Surface.SUPPORT]
    is_optical = unit(graph.positions).mean(axis=0)[2] > 0.7
    usual = np.array([0, -1.0, 0] if is_optical else [0, 0, 1.0])
    pose = np.eye(4)
    pose[:3, :3] = frame_around(unit(np.median(supports, axis=0)) if len(supports) else usual)
    return pose


def rviz_config(frame: str, points: np.ndarray) -> str:
    """A view of the points from above, and from the side of the origin."""
    config = yaml.safe_load((share_directory() / 'rviz' / 'perception.rviz').read_text())
    middle = np.median(points, axis=0)
    radius = np.percentile(np.linalg.norm(points - middle, axis=1), 75)
    manager = config['Visualization Manager']
    manager['Global Options']['Fixed Frame'] = frame
    manager['Views']['Current'] |= {
        'Focal Point': dict(zip('XYZ', middle.tolist(), strict=True)),
        'Distance': float(max(2.5 * radius, 0.1)),
        'Yaw': float(np.arctan2(-middle[1], -middle[0])),
    }
    return yaml.safe_dump(config, sort_keys=False)


class FirstView(ConfiguredNode[LifecycleParameters]):
    """Writes `config`, and `link` if that needs a transform: parent, child and pose, in JSON."""

    def __init__(self, config: Path, link: Path) -> None:
        super().__init__('first_view', LifecycleParameters())
        self._config, self._link = config, link
        self._sensor_frame: str | None = None
        self.create_subscription(PointCloud2, 'gng/segments', self._on_segments, 1)
        self.create_subscription(PointCloud2, 'gng/graph', self._on_graph, 1)

    def _on_segments(self, segments: PointCloud2) -> None:
        self._sensor_frame = segments.header.frame_id

    def _on_graph(self, message: PointCloud2) -> None:
        graph, frame = graph_from_message(message), message.header.frame_id
        if self._sensor_frame is None or not len(graph.ids):
            return
        points = graph.positions
        if frame == self._sensor_frame:
            # A new child frame cannot disturb the robot's TF tree.
            pose, leaf = upright(graph), f'{self.get_namespace()}/gng_view'.lstrip('/')
            self._link.write_text(json.dumps([frame, leaf, pose.tolist()]))
            frame, points = leaf, transform(inverse(pose), points)
        self._config.write_text(rviz_config(frame, points))
        signal.raise_signal(signal.SIGINT)


if __name__ == '__main__':
    run(lambda: FirstView(Path(sys.argv[1]), Path(sys.argv[2])))
