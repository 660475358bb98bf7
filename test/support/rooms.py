"""A ray-cast room with three things in it, and sensors to see it with."""

import numpy as np
from scipy.spatial.transform import Rotation

from gng_perception.geometry import make_pose
from gng_perception.io.camera import Lidar, Solid

THINGS = (
    Solid('box', (0.5, 0.5, 0.7), (2.5, 1, 0), 0.5),
    Solid('box', (0.4, 0.5, 1.7), (-2, -2, 0), 0.2),
    Solid('box', (0.6, 0.4, 0.8), (1, -2.5, 0), 0.7),
)
SHELL = (
    Solid('box', (20, 20, 0.1), (0, 0, -0.1)),
    *(Solid('box', (0.1, 9, 2.8), (x, 0, 0)) for x in (-5, 5)),
    *(Solid('box', (11, 0.1, 2.8), (0, y, 0)) for y in (-4, 4)),
    Solid('box', (11, 9, 0.1), (0, 0, 2.8)),
)
ROOM = (*THINGS, *SHELL)
LIDAR = Lidar(32, 720, np.radians(45))


def mounted(x=0.0, y=0.0, z=0.8, roll=0.0, pitch=0.0, yaw=0.0):
    """Angles are in degrees."""
    return make_pose((x, y, z), Rotation.from_euler('xyz', (roll, pitch, yaw), True).as_quat())


def overlap(labels, solids, number):
    """The best intersection over union of one object with a solid's points."""
    true = solids == number
    ids = np.unique(labels[true & (labels > 0)])
    return max(
        (np.sum((labels == i) & true) / np.sum((labels == i) | true) for i in ids), default=0
    )
