"""A camera that looks about over a table, through the whole pipeline."""

import numpy as np
from scenes import QVGA

from gng_perception import SceneModel
from gng_perception.geometry import look_at
from gng_perception.io.frames import Frame
from gng_perception.io.tabletop import ROOM, TABLE_HEIGHT
from gng_perception.pipeline import Pipeline

EYE = (-0.7, 0, 1.25)
AT_TABLE, AWAY = look_at(EYE, (0, 0, TABLE_HEIGHT)), look_at(EYE, (-2, 1.5, 0))


def pan(steps=12):
    """From the table to beside it."""
    return [look_at(EYE, (-0.7 * k, 1.5 * k, TABLE_HEIGHT)) for k in np.linspace(0, 1, steps)]


class Workcell(Pipeline):
    """It takes ten clouds a second, whose stamps no float holds exactly."""

    def __init__(self, memory=None, sensor=QVGA, room=ROOM[:3]):
        super().__init__(SceneModel(), memory)
        self.sensor, self.room = sensor, room
        self.nanoseconds, self._rng = 1_700_000_000_000_000_001, np.random.default_rng(0)

    def look(self, solids, *poses):
        for pose in poses:
            self.nanoseconds += 100_000_000
            points = self.sensor.view([*self.room, *solids], pose, self._rng).points
            frame = Frame(points, self.nanoseconds / 1e9, 'camera', pose, self.nanoseconds)
            self.learn(frame, 'world')
            self.recall()
