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

from gng_perception.formats.point_layout import xyz_of
from gng_perception.geometry import frame_around, inverse, length, unit
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.io.share import share_directory
from gng_perception.messages.cdr import Header
from gng_perception.ros.parameters.lifecycle import LifecycleParameters
from gng_perception.ros.runtime.node import ConfiguredNode, run
from gng_perception.ros.runtime.poses import PoseLookup
from gng_perception.scene import SceneGraph, Surface
from gng_perception.sensing.viewpoint import is_optical
from gng_perception.viz.markers import scene_radius

# A sensor is directional, as a camera is, if its mean unit ray is longer than this.
CAMERA_FIELD = 0.7
# The view is centred on this many percent of the points, the nearest.
NEAR_PERCENT = 70
# The viewpoint is BEHIND times as far from those points as the sensor. It pitches down FLATTER
# radians less than the sensor, which shows the sensor above them, but by at least LEAST_PITCH.
BEHIND, FLATTER, LEAST_PITCH = 1.65, 0.2, 0.55


def upright(graph: SceneGraph) -> np.ndarray:
    """The pose, in a sensor's frame, of a frame at the sensor whose z is up."""
    supports = graph.normals[graph.surfaces == Surface.SUPPORT]
    usual = np.array([0, -1.0, 0] if is_optical(graph.positions) else [0, 0, 1.0])
    pose = np.eye(4)
    pose[:3, :3] = frame_around(unit(np.median(supports, axis=0)) if len(supports) else usual)
    return pose


def rviz_config(frame: str, sensor_frame: str, pose: np.ndarray, points: np.ndarray) -> str:
    """A view of what is near, from behind the sensor, and following it.

    `pose` takes the points from the sensor's frame to the fixed one.
    """
    ranges, ahead = length(points), unit(points).mean(axis=0)
    ahead = pose[:3, :3] @ (unit(ahead) if length(ahead) > CAMERA_FIELD else (1, 0, 0))
    offsets, radius = points @ pose[:3, :3].T, scene_radius(points)
    near = offsets[ranges <= np.percentile(ranges, NEAR_PERCENT)]
    middle = np.percentile(near, [2, 98], axis=0).mean(axis=0)

    config = yaml.safe_load((share_directory() / 'rviz' / 'perception.rviz').read_text())
    manager = config['Visualization Manager']
    manager['Global Options']['Fixed Frame'] = frame
    manager['Views']['Current'] |= {
        'Target Frame': sensor_frame,
        'Focal Point': dict(zip('XYZ', middle.tolist(), strict=True)),
        'Distance': float(max(3 * radius, BEHIND * np.median(length(near)))),
        'Pitch': float(np.clip(np.arcsin(-ahead[2]) - FLATTER, LEAST_PITCH, np.pi / 2)),
        'Yaw': float(np.arctan2(-ahead[1], -ahead[0])),
    }
    cell, lowest = 10 ** np.round(np.log10(radius / 4)), np.percentile(offsets[:, 2], 2)
    grid = next(display for display in manager['Displays'] if display['Name'] == 'Grid')
    place = pose[:3, 3] + (middle[0], middle[1], lowest - 0.01 * radius)
    grid |= {'Cell Size': float(cell), 'Offset': dict(zip('XYZ', place.tolist(), strict=True))}
    return yaml.safe_dump(config, sort_keys=False)


class FirstView(ConfiguredNode[LifecycleParameters]):
    """Writes RViz's `config` and, if a new frame is needed, its parent, name and pose to `link`."""

    def __init__(self, config: Path, link: Path) -> None:
        super().__init__('first_view', LifecycleParameters())
        self._config, self._link = config, link
        self._segments: PointCloud2 | None = None
        self._poses: PoseLookup | None = None
        self.create_subscription(PointCloud2, 'gng/segments', self._on_segments, 1)
        self.create_subscription(PointCloud2, 'gng/graph', self._on_graph, 1)

    def _on_segments(self, segments: PointCloud2) -> None:
        self._segments = segments

    def _on_graph(self, message: PointCloud2) -> None:
        graph, frame = graph_from_message(message), message.header.frame_id
        if self._segments is None or not len(graph.ids) or not len(xyz_of(self._segments)):
            return
        sensor_frame, points = self._segments.header.frame_id, xyz_of(self._segments).astype(float)
        if frame == sensor_frame:
            # A new child frame cannot disturb the robot's TF tree.
            pose, leaf = upright(graph), f'{self.get_namespace()}/gng_view'.lstrip('/')
            self._link.write_text(json.dumps([frame, leaf, pose.tolist()]))
            frame, pose = leaf, inverse(pose)
        else:
            try:
                self._poses = self._poses or PoseLookup(self)
                pose = self._poses.pose(frame, Header(sensor_frame, 0), 0.2)
            except ValueError:  # the first transforms have yet to come
                return
        self._config.write_text(rviz_config(frame, sensor_frame, pose, points))
        signal.raise_signal(signal.SIGINT)


if __name__ == '__main__':
    run(lambda: FirstView(Path(sys.argv[1]), Path(sys.argv[2])))
