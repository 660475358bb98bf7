"""A robot that drives along x through a ray-cast hall, for tests of poses and of hazards."""

import numpy as np
from courses import block, length_of

from gng_perception import SceneModel
from gng_perception.geometry import look_at, make_pose
from gng_perception.geometry.warp import motion_of
from gng_perception.io.camera import DepthCamera, Lidar
from gng_perception.navigation import plan_route

RINGS_32, RINGS_16 = Lidar(32, 720, np.radians(45)), Lidar(16, 900, np.radians(30))
CAMERA = DepthCamera(240, 180)
FLOOR = block((-10, 10), (-7, 7), (-1, 0))
WALLS = (
    *(block((x - 0.1, x + 0.1), (-7, 7), (-1, 3)) for x in (-10, 10)),
    *(block((-10, 10), (y - 0.1, y + 0.1), (-1, 3)) for y in (-7, 7)),
)
CRATE = block((-0.3, 0.3), (-2.3, -1.7), (0, 0.15))
HALL = (FLOOR, CRATE, *WALLS)


def mount(sensor, x, y=0.0):
    if isinstance(sensor, DepthCamera):
        return look_at((x, y, 0.6), (x + 2, y, 0))
    return make_pose((x, y, 0.6))


def off(pose, x=0, y=0, z=0, roll=0, pitch=0, yaw=0):
    """The pose, shifted in metres and turned about itself in degrees, along the world's axes."""
    return motion_of(np.r_[x, y, z, np.radians([roll, pitch, yaw])], pose[:3, 3]) @ pose


class Ride:
    def __init__(self, sensor=RINGS_32, seed=0, **parameters):
        self.scene, self.rng = SceneModel(seed=seed, **parameters), np.random.default_rng(seed)
        self.sensor, self.time, self.x = sensor, 0.0, 0.0

    def drive(self, xs, solids=HALL, told=None, spoil=None, period=0.1):
        """`told(pose, scan)` is the reported pose, and `spoil(points, pose)` changes a cloud."""
        for scan, self.x in enumerate(xs):
            pose = mount(self.sensor, self.x)
            self.points = self.sensor.view(solids, pose, self.rng).points
            if spoil:
                spoil(self.points, pose)
            self.time += period
            self.scene.update(self.points, self.time, told(pose, scan) if told else pose)
        return self

    def route(self, goal, start=None):
        return plan_route(self.scene.graph, (self.x, 0, 0) if start is None else start, goal)

    def open_ways(self, start=None, bearings=(0, 25, 60, 90, 135, 180, 280, 335)):
        """The share of these bearings, in degrees, in which a straight route leads 3 m away."""
        start, graph = np.array((self.x, 0, 0) if start is None else start), self.scene.graph
        ways = [3 * np.array([np.cos(b), np.sin(b), 0]) for b in np.radians(bearings)]
        routes = [plan_route(graph, start, start + way) for way in ways]
        return np.mean([route is not None and length_of(route) < 3.3 for route in routes])


def clearance(route, low, high):
    """From a rectangle, seen from above."""
    beyond = np.maximum(np.subtract(low, route[:, :2]), route[:, :2] - high)
    return np.linalg.norm(beyond.clip(0), axis=1).min()
