"""The parameters of `gng_node` and `cloud_player`. It imports no ROS, so `gng` reads them too."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gng_perception.io.frames import POINTS
from gng_perception.parameters import Spec, parameter, unknown_parameter
from gng_perception.ros.parameters.lifecycle import LifecycleParameters
from gng_perception.scene import SceneParameters
from gng_perception.sensing.body import PADDING
from gng_perception.sensing.filters import FilterParameters

CAMERA_INFO = 'camera_info'


@dataclass(frozen=True)
class _Sensing(FilterParameters):
    """Parameters that the node sets for all sensors, and that each sensor may override."""

    sensor_frame: str = parameter(
        '',
        'The frame of the sensor itself, through tf2, if its clouds come in another, such as '
        'base_link or map. Without it, such clouds clear no ghosts.',
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in {'sensor_frame', 'target_frame', 'frame_id'} & set(self.specs()):
            object.__setattr__(self, name, getattr(self, name).strip().lstrip('/'))


@dataclass(frozen=True)
class SensorParameters(_Sensing):
    """NAME.topic and the rest, for each name in `sensors`."""

    topic: str = parameter(POINTS, 'The topic of its clouds.', read_only=True)
    camera_info: str = parameter(
        '', 'With this topic, its topic has depth images instead.', read_only=True
    )
    colour: str = parameter('', 'The topic of the colour for those.', read_only=True)
    frame_id: str = parameter(
        '',
        'The frame of its clouds, to tell it from other sensors on that topic. Empty: any.',
        read_only=True,
    )


@dataclass(frozen=True)
class GngNodeParameters(LifecycleParameters, SceneParameters, _Sensing):
    target_frame: str = parameter(
        '',
        "A fixed frame with z up to learn in, through tf2. Empty: the cloud's own frame, for a "
        'sensor that does not move.',
    )
    transform_timeout: float = parameter(
        0.2, "How long to wait for the transform at a cloud's stamp.", unit='s', low=0, high=5
    )
    filter_body: bool = parameter(
        True,
        "Learn no points on the robot's own collision shapes, from robot_description and tf2.",
        read_only=True,
    )
    body_padding: float = parameter(
        PADDING,
        'Points this near to those shapes count as on them. It must cover the error of the sensor '
        'and its calibration.',
        unit='m',
        low=0,
        high=1,
    )
    frame_prefix: str = parameter(
        '',
        "What robot_state_publisher puts before the links' names. Empty: it is found from tf, "
        'which among several like robots takes a namespace or a sensor frame that starts with it.',
    )
    true_colour: bool = parameter(
        False, 'Draw the graph in the colours that the camera saw, and not by object and surface.'
    )
    graph_file: str = parameter(
        '', 'The file for ~/save and ~/load. Empty: ~/.ros/gng_perception/graphs/NODE.npz.'
    )
    load_on_start: bool = parameter(False, 'Load graph_file at the start.', read_only=True)
    sensors: tuple[str, ...] = parameter(
        (),
        'The names of several sensors, each with NAME.topic and filters of its own. Empty: only '
        'points and depth, where each frame_id counts as a sensor.',
        read_only=True,
    )
    # What was given as NAME.KEY. A sensor takes the rest from the node's own values.
    sensor_values: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        owners: dict[tuple[str, str], str] = {}
        for name, sensor in self.by_sensor.items():
            lows, highs = (sensor.crop_min, self.crop_min), (self.crop_max, sensor.crop_max)
            if not np.less(lows, highs).all():
                raise ValueError(f"{name}'s crop box is outside that of crop_min and crop_max")
            if (other := owners.setdefault((sensor.topic, sensor.frame_id), name)) != name:
                raise ValueError(
                    f'the sensors {other} and {name} both take all of {sensor.topic}: set '
                    f'{name}.topic, or {other}.frame_id and {name}.frame_id'
                )

    def declared(self, values: Mapping[str, Any]) -> dict[str, Spec]:
        specs = self.specs()
        names = specs['sensors'].check('sensors', values.get('sensors', self.sensors))
        own = SensorParameters.specs().items()
        return specs | {f'{name}.{key}': spec for name in names for key, spec in own}

    def value(self, name: str) -> Any:
        sensor, _, key = name.rpartition('.')
        return getattr(self.by_sensor[sensor] if sensor else self, key)

    def changed(self, values: Mapping[str, Any]) -> GngNodeParameters:
        known = self.declared(values)
        for name in values.keys() - known.keys():
            raise ValueError(unknown_parameter(name, known))
        dotted = {name: value for name, value in values.items() if '.' in name}
        plain = {name: value for name, value in values.items() if '.' not in name}
        return replace(self, **plain, sensor_values={**self.sensor_values, **dotted})

    @cached_property
    def by_sensor(self) -> dict[str, SensorParameters]:
        sensors = {}
        for name in self.sensors:
            given = {k.rpartition('.')[::2]: v for k, v in self.sensor_values.items()}
            own = {key: value for (owner, key), value in given.items() if owner == name}
            try:
                sensors[name] = self._any_sensor.changed(own)
            except ValueError as error:
                raise ValueError(f'{name}.{error}') from None
        return sensors

    @cached_property
    def _any_sensor(self) -> SensorParameters:
        return SensorParameters(**self.only(_Sensing))

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(sensor.topic for sensor in self.by_sensor.values())) or [POINTS]

    @property
    def cameras(self) -> dict[str, tuple[str, str]]:
        """The topics of depth images, each with those of its camera_info and its colour."""
        named = {
            s.topic: (s.camera_info, s.colour) for s in self.by_sensor.values() if s.camera_info
        }
        return named if self.sensors else {'depth': (CAMERA_INFO, 'colour')}

    @property
    def needs_transforms(self) -> bool:
        frames = (sensor.sensor_frame for sensor in (self, *self.by_sensor.values()))
        return bool(self.target_frame) or any(frames)

    def sensor_for(self, topic: str, frame_id: str) -> tuple[str, SensorParameters]:
        """The name of the sensor that sent a cloud, and its parameters."""
        for wanted in frame_id, '':
            for name, sensor in self.by_sensor.items():
                if (sensor.topic, sensor.frame_id) == (topic, wanted):
                    return f'{name} ({frame_id})', sensor
        return frame_id, self._any_sensor


@dataclass(frozen=True)
class CloudPlayerParameters(LifecycleParameters):
    source: str = parameter(
        '',
        'A cloud file, a folder of clouds or depth images, or a bag. Empty: the built-in scene.',
        read_only=True,
    )
    topic: str = parameter('', "The bag's cloud topic, if it has several.", read_only=True)
    frame_id: str = parameter(
        'camera', 'The frame of the clouds. A bag keeps its own.', read_only=True
    )
    target_frame: str = parameter(
        '',
        "Also publish the sensor's pose in this frame on /tf: the built-in camera's, a bag's, or a "
        "TUM folder's ground truth.",
        read_only=True,
    )
    rate: float = parameter(
        10.0,
        'Clouds a second, for a source with no times of its own.',
        unit='Hz',
        low=0.01,
        high=1000,
        read_only=True,
    )
    loop: bool = parameter(True, 'Start again at the end.')
