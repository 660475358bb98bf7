"""What each node costs while it has no input, and while a camera watches a still scene."""

from __future__ import annotations

import time
from importlib.util import find_spec
from pathlib import Path

import live
import numpy as np

from benchmarks.driver import WORLD, Driver, shares_of_a_core
from benchmarks.following import KINECT
from benchmarks.report import table
from gng_perception.geometry import frame_around, make_pose
from gng_perception.geometry.planes import ransac_plane
from gng_perception.io.clouds import read_cloud
from gng_perception.io.frames import Frame

NODES = 'gng_node', 'shape_recall_node', 'route_node', 'grasp_node'
RATE, SECONDS = 10, 30  # nodes that start together take over 10 s to settle


def run(data: Path) -> None:
    names = [*NODES, *['planning_scene_node'] * bool(find_spec('moveit_msgs'))]
    others = ['grid_recall_node', *['path_follower'] * bool(find_spec('nav2_msgs'))]
    with live.bench() as bench:
        nodes = [bench.start(name) for name in names + others]
        idle = shares_of_a_core(nodes, time.sleep, SECONDS)
    still = still_scene(names, read_cloud(data / KINECT)) + ['-'] * len(others)
    header = ['node', 'no input', f'a still scene at {RATE} Hz']
    table('In shares of a core', header, list(zip(names + others, idle, still, strict=True)))


def still_scene(names: list[str], points: np.ndarray) -> list[str]:
    """With tf2, the camera and a robot under it have poses. Without it, z is not up."""
    pose = level_pose(points) if find_spec('tf2_ros') else None
    target = {} if pose is None else {'target_frame': WORLD}
    with live.bench() as bench:
        nodes = [bench.start(name, **(target if name in NODES[:2] else {})) for name in names]
        if 'planning_scene_node' in names:  # it makes no bodies unless they have a subscriber
            from moveit_msgs.msg import CollisionObject

            bench.collect(CollisionObject, 'collision_object', 100)
        driver = Driver(bench, [Frame(points, 0, '', pose)])
        driver.prepare('camera')
        bench.until(driver.publisher.get_subscription_count)

        def play(seconds: float) -> None:
            start = time.monotonic()
            for number in range(round(seconds * RATE)):
                if pose is not None:
                    driver.place('base_link', np.eye(4), time.time_ns())
                driver.publish('camera', 0, time.time_ns())
                time.sleep(max(start + (number + 1) / RATE - time.monotonic(), 0))

        return shares_of_a_core(nodes, play, SECONDS)


def level_pose(points: np.ndarray) -> np.ndarray:
    """The camera's pose over the cloud's largest plane."""
    seen = points[np.isfinite(points).all(axis=1)].astype(float)
    plane = ransac_plane(seen, 0.01, np.zeros(3), np.random.default_rng(0))
    pose = make_pose((0, 0, -plane.offset))
    pose[:3, :3] = frame_around(plane.normal).T
    return pose
