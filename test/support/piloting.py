"""What the nodes and a controller do with a robot, in one process and without ROS."""

import numpy as np
from robots import PRESETS, SENSORS

from gng_perception import SceneModel
from gng_perception.io.parameter_file import read_parameters
from gng_perception.io.share import share_directory
from gng_perception.navigation import NoRoute, RouteParameters
from gng_perception.navigation.exploring import Explorer
from gng_perception.navigation.following import steer
from gng_perception.navigation.live import LiveMap
from gng_perception.navigation.watchdog import SensorWatch


class Pilot:
    def __init__(self, robot, sensor):
        files = (share_directory() / 'config' / f'{n}.yaml' for n in ('mobile', PRESETS[sensor]))
        preset = {k: v for file in files for k, v in read_parameters(file, 'gng').items()}
        self.robot, self.sensor, self.scene = robot, sensor, SceneModel(**preset)
        self._watch, self._map, self.scans = SensorWatch(), LiveMap(), 0
        self.spoil = lambda points: None

    def look(self, scans=2):
        """Drive on for some scans, and return the surroundings."""
        robot, (sensor, mount) = self.robot, SENSORS[self.sensor]
        shape = (sensor.height, sensor.width) if self.sensor == 'camera' else (1, 1)
        for _ in range(scans):
            self.scans += 1
            robot.advance(0.1)
            robot.shake()
            self.spoil(points := robot.scan(self.sensor))
            self.scene.update(points, self.scans / 10, pose := robot.odometry @ mount)
            self._watch.hear('', '', self.scans, self.scans)
            self._watch.look('', '', pose, self.scene.segments.points, shape)
        state = RouteParameters(), robot.odometry, self._watch.sights, self.scans / 10
        self.now = self._map.look_around(self.scene.graph, None, *state)
        return self.now

    def drive_to(self, goal, seconds=30):
        """Return whether the robot got there."""
        robot, explorer, self.problem = (
            self.robot,
            Explorer(self.robot.told(goal)[: 3 if goal[2] else 2]),
            None,
        )
        self.explorer = explorer
        for step in range(5 * seconds):
            now, robot.command = self.look(), np.zeros(2)
            try:
                route, yaw = self.leg = explorer.leg(now, improve=step % 3 == 0)
            except NoRoute as reason:
                self.problem = reason
                continue
            if np.linalg.norm(route[:, :2] - now.pose[:2, 3], axis=1).max() > 0.2:
                robot.command = np.array(steer(route, now.pose, 0.5, 1.0))
            elif yaw is None:
                return True
            else:
                turn = yaw - np.arctan2(now.pose[1, 0], now.pose[0, 0])
                robot.command[1] = np.clip(3 * np.angle(np.exp(1j * turn)), -1, 1)
        return False
