"""The markers for RViz. Their lines and text grow with the scene, from a desk to a street."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gng_perception.geometry import inverse, length, make_pose, transform
from gng_perception.geometry.boxes import CORNERS, Box
from gng_perception.grasping import Grasp, Gripper
from gng_perception.messages.markers import Marker, Shape
from gng_perception.scene import SceneGraph, SceneModel, TrackedObject
from gng_perception.sensing.filters import subsample_returns
from gng_perception.shapes import Detection
from gng_perception.viz.palette import node_colours, object_colours

# The ends of a unit cube's twelve edges.
WIREFRAME = CORNERS[[end for a in range(8) for k in (1, 2, 4) if not a & k for end in (a, a | k)]]

# In scene radii.
NODE, EDGE, DIM_LINE, LINE, ID_HEIGHT, NAME_HEIGHT = 0.009, 0.0028, 0.0035, 0.007, 0.065, 0.08
SENSOR, TRAIL_STEP = 0.03, 0.01
# A name shrinks to fit its box's length, so as not to overlap the next, but not below this height.
LEAST_NAME_HEIGHT = 0.05
LETTER_WIDTH = 0.6  # of the height
DIM = 0.6
# Text in an object's own colour cannot be read in front of it.
WHITE, PALE = (1.0, 1.0, 1.0, 1.0), (0.85, 0.87, 0.92, 1.0)
TRAIL_POINTS = 500
# The smoothing factor for the scene's radius from cloud to cloud, so that text does not jitter.
EASING = 0.1


def scene_radius(points: np.ndarray) -> float:
    """Return the median distance of the points from their median, at least 0.1 m; 1 if empty."""
    if not len(probes := subsample_returns(points, 300)):
        return 1.0
    return max(float(np.median(length(probes - np.median(probes, axis=0)))), 0.1)


class Scale:
    """The radius of what the sensors see."""

    def __init__(self) -> None:
        self.radius = 0.0  # until there are points

    def update(self, points: np.ndarray) -> float:
        if len(points):
            self.radius += (EASING if self.radius else 1) * (scene_radius(points) - self.radius)
        return self.radius


@dataclass(frozen=True, eq=False)
class Overlay:
    """What is drawn over the graph."""

    radius: float = 0.0  # 0 if no sensor has seen anything
    objects: Sequence[TrackedObject] = ()
    trails: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)  # each sensor's path
    true_colour: bool = False  # the graph is drawn as the camera saw it, and not by object


class OverlayRecorder:
    def __init__(self) -> None:
        self._scale = Scale()
        self._trails: dict[str, deque[np.ndarray]] = {}

    def next(self, scene: SceneModel, true_colour: bool = False) -> Overlay:
        """Return the overlay for the newest cloud. Call it after each one."""
        radius, places = self._scale.update(scene.samples[0]), scene.sensor_positions
        self._trails = {name: self._trails.get(name, deque(maxlen=TRAIL_POINTS)) for name in places}
        for name, trail in self._trails.items():
            if not trail or length(places[name] - trail[-1]) > TRAIL_STEP * radius:
                trail.append(places[name])
        trails = {name: [*trail, places[name]] for name, trail in self._trails.items()}
        return Overlay(radius, scene.objects, trails, true_colour)


def scene_markers(graph: SceneGraph, overlay: Overlay) -> list[Marker]:
    """Return all markers that `gng_node` publishes."""
    radius = overlay.radius or scene_radius(graph.positions)
    return [
        *graph_markers(graph, radius, overlay.true_colour),
        *(marker for found in overlay.objects for marker in _object_markers(found, radius)),
        *_sensor_markers([np.array(trail) for trail in overlay.trails.values()], radius),
    ]


def graph_markers(graph: SceneGraph, radius: float, true_colour: bool = False) -> list[Marker]:
    """Return the graph's markers, in the namespaces `nodes` and `edges`."""
    ends, colours = graph.edges.ravel(), node_colours(graph)
    if true_colour and graph.colours is not None:
        colours[:, :3] = graph.colours / 255
    size, width = (NODE * radius,) * 3, (EDGE * radius, 0, 0)
    lines, line_colours = graph.positions.take(ends, axis=0), colours.take(ends, axis=0)
    return [
        Marker('nodes', 0, Shape.SPHERE_LIST, size, points=graph.positions, colours=colours),
        Marker('edges', 0, Shape.LINE_LIST, width, points=lines, colours=line_colours),
    ]


def _object_markers(found: TrackedObject, radius: float) -> list[Marker]:
    """Return an object's markers in `boxes` and `ids`, and a one-second arrow in `velocities`."""
    key, box = found.id % 2**31, Box(found.pose, found.size)
    red, green, blue, _ = colour = tuple(object_colours(found.id).tolist())
    # Transform the corners here: a marker pose needs a quaternion, which costs more than all the
    # rest.
    corners, dim = transform(found.pose, WIREFRAME * found.size), (red, green, blue, DIM)
    text = '\n'.join([*(found.category or '').split(), str(found.id)])
    markers = [
        Marker('boxes', key, Shape.LINE_LIST, (DIM_LINE * radius, 0, 0), dim, points=corners),
        _label('ids', key, text, box, found.pose[:3, 2], ID_HEIGHT * radius, PALE),
    ]
    if found.velocity.any():
        way, width = np.array([found.centre, found.centre + found.velocity]), 2 * LINE * radius
        scale = width, 3 * width, min(4 * width, 0.5 * float(length(found.velocity)))
        markers.append(Marker('velocities', key, Shape.ARROW, scale, colour, points=way))
    return markers


def _sensor_markers(trails: Sequence[np.ndarray], radius: float) -> list[Marker]:
    """Return the markers in `sensors`: a sphere for each sensor, and lines for their paths."""
    if not trails:
        return []
    places = np.array([trail[-1] for trail in trails])
    lines = np.concatenate([trail.repeat(2, axis=0)[1:-1] for trail in trails])
    return [
        Marker('sensors', 0, Shape.SPHERE_LIST, (SENSOR * radius,) * 3, WHITE, points=places),
        Marker('sensors', 1, Shape.LINE_LIST, (EDGE * radius, 0, 0), PALE, points=lines),
    ]


def recall_markers(detections: Sequence[Detection], radius: float) -> list[Marker]:
    """Return each object's name or id in `names`, and for named objects `boxes` and `cells`."""
    markers = []
    for found in detections:
        key, box = found.object_id % 2**31, found.box
        red, green, blue, _ = colour = tuple(object_colours(found.object_id).tolist())
        if found.name:
            words = found.name.split()  # one a line, since RViz draws a space very wide
            fitting = box.size[0] / (LETTER_WIDTH * max(map(len, words)))
            height = float(np.clip(fitting, LEAST_NAME_HEIGHT * radius, NAME_HEIGHT * radius))
            cells, side = transform(inverse(box.pose), found.cells), (0.85 * found.cell_size,) * 3
            # Opaque, since RViz would draw the translucent cells of far objects over near ones.
            dark = 0.8 * red, 0.8 * green, 0.8 * blue, 1.0
            corners, width = WIREFRAME * box.size, (LINE * radius, 0, 0)
            markers += [
                _label('names', key, '\n'.join(words), box, found.up, height, WHITE),
                Marker('boxes', key, Shape.LINE_LIST, width, colour, box.pose, corners),
                Marker('cells', key, Shape.CUBE_LIST, side, dark, box.pose, cells),
            ]
        elif found.part_of is None:
            text = str(found.object_id)
            markers.append(_label('names', key, text, box, found.up, ID_HEIGHT * radius, PALE))
    return markers


def hand_lines(grasp: Grasp, gripper: Gripper) -> np.ndarray:
    """Return the line ends that draw a gripper: its fingers, the bar between them, and a stem."""
    left, right, _ = gripper.boxes(grasp.opening)
    bar = np.array([left[0] - (0, 0, gripper.finger_thickness), (*right[1, :2], left[0, 2])])
    boxes = [each.mean(axis=0) + WIREFRAME * (each[1] - each[0]) for each in (left, right, bar)]
    stem = [(0, 0, bar[0, 2]), (0, 0, bar[0, 2] - gripper.palm[2])]
    return transform(grasp.pose, np.vstack([*boxes, stem]))


def grasp_markers(grasps: Sequence[Grasp], gripper: Gripper) -> list[Marker]:
    """Return a gripper marker in `hands` for each grasp, keyed by its object's id."""
    width = gripper.opening / 50, 0, 0
    return [
        Marker('hands', key, Shape.LINE_LIST, width, WHITE, points=hand_lines(each, gripper))
        for each in grasps
        for key in [each.object_id % 2**31]
    ]


def _label(
    namespace: str, key: int, text: str, box: Box, up: np.ndarray, height: float, colour: tuple
) -> Marker:
    """Return a text marker just above the box."""
    rise = np.abs(up @ box.pose[:3, :3]) @ box.size / 2 + (0.7 + text.count('\n') / 2) * height
    above = make_pose(box.pose[:3, 3] + rise * up)
    return Marker(namespace, key, Shape.TEXT, (0, 0, height), colour, above, text=text)
