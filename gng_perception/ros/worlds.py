"""The shipped Gazebo worlds, and the frames that their SDF files define."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from gng_perception.geometry import make_pose
from gng_perception.io.share import share_directory

# Each world, and the preset for its sensor.
PRESETS = {'tabletop': 'depth_camera', 'room': 'lidar'}


@dataclass(frozen=True, eq=False)
class World:
    """Gazebo publishes the transform from the base to the fixed frame, but not the mount."""

    name: str
    path: Path
    preset: str
    fixed_frame: str
    base_frame: str
    sensor_frame: str
    mount: np.ndarray  # 4×4, from the sensor to the base


def read_world(name: str) -> World:
    path = share_directory() / 'worlds' / f'{name}.sdf'
    tree = ElementTree.parse(path)
    numbers = np.array(tree.findtext('.//sensor/pose', '').split(), float)
    return World(
        name,
        path,
        PRESETS[name],
        fixed_frame=tree.findtext('.//odom_frame', ''),
        base_frame=tree.findtext('.//robot_base_frame', ''),
        sensor_frame=tree.findtext('.//gz_frame_id', ''),
        mount=make_pose(numbers[:3], Rotation.from_euler('xyz', numbers[3:]).as_quat()),
    )
