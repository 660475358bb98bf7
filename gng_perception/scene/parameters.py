"""All of the scene's parameters."""

from __future__ import annotations

from dataclasses import dataclass

from gng_perception.mapping.parameters import MapParameters
from gng_perception.parameters import parameter


@dataclass(frozen=True)
class SceneParameters(MapParameters):
    find_objects: bool = parameter(
        True, 'Find planes and objects. Without, all nodes are of class object, and have no label.'
    )
    min_plane_size: float = parameter(
        0.55,
        'A flat surface this long is a support or a wall, even with nothing on it, unless it is '
        'the face of a carton. It grows in scenes larger than a room.',
        unit='m',
        low=0,
    )
    occlusion_time: float = parameter(
        2.0, 'How long an object that has gone from sight may return under its id.', unit='s', low=0
    )
