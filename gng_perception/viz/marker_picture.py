"""A picture of marker messages, much as RViz would show them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gng_perception.geometry import make_pose, transform
from gng_perception.messages.markers import Shape
from gng_perception.viz import pictures


def draw_markers(axes: Axes, markers: Sequence[Any]) -> None:
    """Draw visualization_msgs/Markers that are in a sensor's frame, as that sensor sees them."""
    places = [_points(marker) for marker in markers]
    camera = pictures.Camera.of_sensor(np.vstack(places))
    for marker, points in zip(markers, places, strict=True):
        flat = camera.project(points)
        colours = np.array([[c.r, c.g, c.b, c.a] for c in marker.colors or [marker.color]])
        if marker.type in (Shape.LINE_LIST, Shape.ARROW):
            pictures.draw_lines(axes, flat.reshape(-1, 2, 2), colours[::2])
        elif marker.type == Shape.TEXT:
            pictures.draw_text(axes, flat[0], marker.text, colours[0])
        else:
            pictures.draw_dots(axes, flat, colours)


def _points(marker: Any) -> np.ndarray:
    """Its points in the header's frame, or its position if it has none."""
    shift, turn = marker.pose.position, marker.pose.orientation
    pose = make_pose((shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))
    return transform(pose, np.array([[p.x, p.y, p.z] for p in marker.points] or [[0, 0, 0]]))
