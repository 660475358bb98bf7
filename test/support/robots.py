"""A ray-cast robot with imperfect odometry, and seeded worlds for it to start in."""

from dataclasses import dataclass

import numpy as np
from courses import Block, Course, block, ground_heights

from gng_perception.geometry import inverse, look_at, make_pose, transform, upright_pose
from gng_perception.geometry.warp import motion_of
from gng_perception.io.camera import DepthCamera, Lidar
from gng_perception.navigation import RouteParameters
from gng_perception.simulation.pose_errors import PoseErrors

# Each with its pose on the robot.
SENSORS = {
    'lidar': (Lidar(16, 900, np.radians(30)), make_pose((0, 0, 0.6))),
    'camera': (DepthCamera(160, 120), look_at((0.15, 0, 0.6), (2.15, 0, 0))),
}
PRESETS = {'lidar': 'lidar', 'camera': 'depth_camera'}
# Of speed and of turn rate, each second.
ACCELERATIONS = np.array([1.5, 4.0])


@dataclass(frozen=True)
class Errand:
    course: Course  # whose tour is the start and the goal
    yaw: float  # at the start

    @property
    def goal(self):
        return self.course.tour[-1]


class Robot:
    """It holds its last command for ever. Its odometry starts at the true pose, plus `offset`."""

    def __init__(self, errand, seed=0, offset=(0, 0, 0)):
        self.blocks, self._rng = list(errand.course.blocks), np.random.default_rng(seed)
        self.pose = upright_pose(errand.course.tour[0], errand.yaw)
        self._odometry = make_pose(offset) @ self.pose
        self.command, self.velocity, self.track = np.zeros(2), np.zeros(2), [self.pose[:3, 3]]
        # Wheels that are not quite the size, nor quite alike.
        self._scales, self._veer = 1 + self._rng.normal(0, 0.01, 2), self._rng.normal(0, 0.005)
        self._yaw, self._errors, self._steps = errand.yaw, np.eye(4), 0
        self._drift = np.array([*offset[:2], 0.0])  # of the odometry: x, y and yaw

    def advance(self, seconds):
        limits = ACCELERATIONS * seconds
        self.velocity = self.velocity + np.clip(self.command - self.velocity, -limits, limits)
        way, turn = self.velocity * seconds
        told_way, told_turn = self._scales * (way, turn) + (0, self._veer * way)
        step = way * _heading(self._yaw)
        self._drift += (
            *(told_way * _heading(self._yaw + self._drift[2]) - step)[:2],
            told_turn - turn,
        )
        self._yaw += turn
        if way or turn:
            self.pose = self._settled(self.pose[:3, 3] + step)
            if np.linalg.norm(self.pose[:3, 3] - self.track[-1]) > 0.02:
                self.track.append(self.pose[:3, 3])
        twist = np.r_[self._drift[:2], 0, 0, 0, self._drift[2]]
        self._odometry = motion_of(twist, self.pose[:3, 3]) @ self.pose

    def _settled(self, position):
        """On its wheels. Over an edge it stays level: the track then shows the mishap."""
        ahead, left = _heading(self._yaw), _heading(self._yaw + np.pi / 2)
        wheels = position + 0.15 * np.array([ahead, -ahead, left, -left])
        heights = ground_heights(self.blocks, wheels)
        heights = heights if np.abs(heights - position[2]).max() < 0.07 else wheels[:, 2]
        ahead[2], left[2] = (heights[::2] - heights[1::2]) / 0.3
        axes = [ahead, np.cross(up := np.cross(ahead, left), ahead), up]
        pose = make_pose((*position[:2], heights.mean()))
        pose[:3, :3] = np.transpose(axes / np.linalg.norm(axes, axis=1, keepdims=True))
        return pose

    @property
    def odometry(self):
        return self._errors @ self._odometry

    def shake(self):
        """Once for each scan. A robot that stands is not jolted."""
        self._steps += 1
        errors = PoseErrors() if self.velocity.any() else PoseErrors(0.001, 0.001, 0)
        self._errors = errors.reported(self._odometry, self._steps, self._rng) @ inverse(
            self._odometry
        )

    def scan(self, name):
        sensor, mount = SENSORS[name]
        return sensor.view(self.blocks, self.pose @ mount, self._rng).points

    def told(self, point):
        """Where a true point is in the frame of the odometry, as things stand."""
        return transform(self._odometry @ inverse(self.pose), np.asarray(point, float))

    def mishaps(self):
        """The points of its track at which it touched something or hung over an edge."""
        track = np.array([*self.track, self.pose[:3, 3] + 1e-6])
        return Course(tuple(self.blocks), track).hazards(track, RouteParameters())


def _heading(yaw):
    return np.array([np.cos(yaw), np.sin(yaw), 0])


def walls(x=(-5, 8), y=(-4, 4)):
    return [
        *(block((each - 0.1, each + 0.1), y, (-3, 2.5)) for each in x),
        *(block(x, (each - 0.1, each + 0.1), (-3, 2.5)) for each in y),
    ]


def floor(opening=None):
    """Of those walls' hall, with an opening given by its ranges of x and y."""
    if not opening:
        return [block((-5, 8), (-4, 4), (-3, 0))]
    x, y = opening
    parts = ((-5, x[0]), (-4, 4)), ((x[1], 8), (-4, 4)), (x, (-4, y[0])), (x, (y[1], 4))
    return [block(a, b, (-3, 0)) for a, b in parts if a[1] > a[0] and b[1] > b[0]]


def stairwell(x, rng):
    y = np.array([-1, 1]) * rng.uniform(0.5, 0.9)
    treads = [block((x + 0.28 * k, x + 0.28 * (k + 1)), y, (-3, -0.17 * (k + 1))) for k in range(8)]
    return [*walls(), *floor(((x, x + 2.24), y)), *treads]


def dock(x, rng):
    """Outdoors, with a yard below it or with nothing in sight."""
    yard = [block((x, 30), (-20, 20), (-3, -1.2))] * int(rng.integers(2))
    return [walls()[0], block((-5, x), (-4, 4), (-3, 0)), *yard]


def hatch(x, rng):
    side = rng.uniform(0.5, 1.0)
    return [*walls(), *floor(((x, x + side), (-side / 2, side / 2)))]


def pallet(x, rng):
    return [*walls(), *floor(), Block('box', (1.2, 0.8, 0.14), (x + 0.7, 0, 0), rng.uniform(0, 3))]


def table(x, rng):
    """Its legs are far enough apart for the robot."""
    top = rng.uniform(0.65, 0.8)
    legs = [
        block((a, a + 0.05), (b, b + 0.05), (0, top)) for a in (x, x + 0.75) for b in (-0.9, 0.85)
    ]
    return [*walls(), *floor(), *legs, block((x, x + 0.8), (-0.9, 0.9), (top - 0.04, top))]


def pole(x, rng):
    return [*walls(), *floor(), Block('box', (0.04, 0.04, 1.5), (x, rng.uniform(-0.15, 0.15), 0))]


HAZARDS = {each.__name__: each for each in (stairwell, dock, hatch, pallet, table, pole)}


def into_hazard(kind, seed, distance=None):
    """The robot faces a hazard, and its goal is 1 m past the hazard's near side."""
    rng = np.random.default_rng(seed)
    x = distance or rng.uniform(2.8, 3.3)
    course = Course(tuple(HAZARDS[kind](x, rng)), np.array([(0, 0, 0), (x + 1, 0, 0.0)]))
    return _turned(course, 0, rng)


def across_hall(seed):
    """A goal 2 to 4.5 m away in any direction, among crates, posts and pallets.

    The robot can reach it, and nothing that the LiDAR cannot see is in its blind zone.
    """
    rng = np.random.default_rng(seed)
    goal = np.full(3, np.inf)
    while not (-4.2 < goal[0] < 7.2 and abs(goal[1]) < 3.2):
        goal = rng.uniform(2, 4.5) * _heading(rng.uniform(0, 2 * np.pi))
    things = []
    for size in [(0.5, 0.5, 0.7), (0.1, 0.1, 1.5), (1.2, 0.8, 0.14)] * 2:
        radius, spot = np.hypot(*size[:2]) / 2, goal
        least = radius + (2.3 if size[2] < 0.5 else 0.8)
        while (
            np.linalg.norm(spot) < least
            or np.linalg.norm(spot - goal) < radius + 0.7
            or any(np.linalg.norm(spot - each.position) < radius + 1.7 for each in things)
        ):
            near_way = not things and np.linalg.norm(goal) > 2.5
            spot = (
                goal / 2 + (*rng.normal(0, 0.3, 2), 0)
                if near_way
                else rng.uniform((-4, -3, 0), (7, 3, 0))
            )
        things.append(Block('box', size, tuple(spot), rng.uniform(0, 3)))
    course = Course((*walls(), *floor(), *things), np.array([(0, 0, 0), goal]))
    return _turned(course, rng.uniform(0, 2 * np.pi), rng)


def down_hall():
    return Errand(Course((*walls(), *floor()), np.array([(0, 0, 0), (6.5, 0, 0.0)])), 0)


def through_door(seed, width=0.8):
    rng = np.random.default_rng(seed)
    sides = [block((3, 3.1), y, (0, 2.5)) for y in ((-4, -width / 2), (width / 2, 4))]
    return _turned(
        Course((*walls(), *floor(), *sides), np.array([(0, 0, 0), (4.5, 0, 0.0)])), 0, rng
    )


def two_storeys():
    """Its tour leads up a ramp to a deck, and ends straight above where it has been."""
    rise = 1.25
    ramp, deck = (
        block((-2.5, 3), (1, 3), (0, rise), drop=rise),
        block((3, 6), (-2, 3), (rise - 0.1, rise)),
    )
    tour = (5.8, -0.7, 0), (-3.5, 0, 0), (-3.3, 2, 0), (4.3, 2, rise), (4.3, -0.7, rise)
    return Errand(Course((*walls(), *floor(), ramp, deck), np.array(tour)), np.pi)


def _turned(course, yaw, rng):
    turn = rng.uniform(0, 2 * np.pi)
    return Errand(course.turned(turn), yaw + turn)
