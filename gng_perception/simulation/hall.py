"""The demo's second scene: a LiDAR that drives through a hall. Metres, z up."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gng_perception.geometry import make_pose
from gng_perception.io.camera import Lidar, Solid
from gng_perception.io.frames import Frame
from gng_perception.simulation.pose_errors import PoseErrors

START, GOAL = (-4.5, 0.5, 0.0), (4.5, 1.5, 0.0)
CORNERS = (-4.5, -2), (4.5, -2), (4.5, 2.5), (0.5, -0.5), (-0.5, 2.5), (-4.5, 2), (-3, -2)
HALL = (
    Solid('box', (12, 8, 0.1), (0, 0, -0.1), name='floor'),
    *(Solid('box', (0.1, 8, 1.5), (x, 0, 0), name='wall') for x in (-6, 6)),
    *(Solid('box', (12, 0.1, 1.5), (0, y, 0), name='wall') for y in (-4, 4)),
    Solid('box', (0.8, 1.2, 0.14), (-2, 0.4, 0), yaw=0.3, name='pallet'),
    Solid('box', (0.5, 3, 1.2), (1.5, 2.4, 0), name='shelf'),
    Solid('cylinder', (0.6, 0.6, 0.9), (3.5, -0.6, 0), name='barrel'),
)


def drive() -> Iterator[Frame]:
    """Yield the scans of one lap around the obstacles, with the pose errors of a real robot."""
    lidar, rng = Lidar(32, 720, np.radians(60)), np.random.default_rng(0)
    legs = [np.linspace(a, b, 10, endpoint=False) for a, b in pairwise(CORNERS)]
    for count, (x, y) in enumerate(np.concatenate(legs)):
        pose = make_pose((x, y, 0.9))
        told = PoseErrors().reported(pose, count, rng)
        yield Frame(lidar.view(HALL, pose, rng).points, count / 2, 'lidar', told)
