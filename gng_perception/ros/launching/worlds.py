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
PRESETS = {'tabletop': 'depth_camera', 'room': 'lidar', 'ramp': 'lidar', 'arm': 'depth_camera'}


@dataclass(frozen=True, eq=False)
class World:
    """A shipped world. Gazebo publishes the base's pose in the fixed frame, but not the mounts."""

    name: str
    path: Path
    preset: str
    parameter_files: tuple[Path, ...]  # which override the preset
    fixed_frame: str
    base_frame: str
    mounts: dict[str, np.ndarray]  # 4×4, from each sensor's frame to the base
    urdf: Path | None  # for an arm; robot_state_publisher then publishes its frames and mounts


def read_world(name: str) -> World:
    path = share_directory() / 'worlds' / f'{name}.sdf'
    root = ElementTree.parse(path).getroot()
    has_robot = root.find('.//model[@name="robot"]') is not None
    included = root.findtext('.//include/uri')
    overrides = path.with_name('robot.yaml') if has_robot else path.with_suffix('.yaml')
    return World(
        name,
        path,
        PRESETS[name],
        (overrides,) if overrides.exists() else (),
        fixed_frame=root.findtext('.//odom_frame', 'world'),
        urdf=path.with_name(included) if included else None,
        base_frame=root.findtext('.//robot_base_frame', ''),
        mounts={each.findtext('gz_frame_id', ''): _pose_of(each) for each in root.iter('sensor')},
    )


def _pose_of(element: ElementTree.Element) -> np.ndarray:
    numbers = np.array(element.findtext('pose', '').split(), float)
    return make_pose(numbers[:3], Rotation.from_euler('xyz', numbers[3:]).as_quat())
