"""The graph coloured by what it costs to drive on, for RViz and as a picture with a route."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gng_perception.gas import Graph
from gng_perception.geometry import look_at
from gng_perception.messages.markers import Marker, Shape
from gng_perception.navigation import Terrain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Open ground and ground beside a hazard; then ground where the robot does not fit, and the rest.
OPEN, NEAR, TIGHT = (0.25, 0.78, 0.5, 1), (0.95, 0.85, 0.25, 1), (0.93, 0.42, 0.25, 1)
OBSTACLE = (0.45, 0.49, 0.66, 1)


def cost_colours(terrain: Terrain) -> np.ndarray:
    """Return (k, 4) RGBA for the nodes, by their driving cost."""
    costs = terrain.node_costs[:, None]
    colours = OPEN + np.sqrt(np.clip(costs, 0, 1)) * np.subtract(NEAR, OPEN)
    return np.select([np.isnan(costs), np.isinf(costs)], [OBSTACLE, TIGHT], colours)


def cost_markers(graph: Graph, terrain: Terrain) -> list[Marker]:
    """Return the graph's markers coloured by cost, in the namespaces `nodes` and `edges`."""
    colours, ends = cost_colours(terrain), graph.edges.ravel()
    points = np.concatenate([graph.positions, getattr(graph, 'holes', np.empty((0, 3)))])
    size = 0.25 * float(np.median(graph.edge_lengths)) if len(ends) else 0.01
    width = (size / 4, 0, 0)
    return [
        Marker('nodes', 0, Shape.SPHERE_LIST, (size,) * 3, points=points, colours=colours),
        Marker('edges', 0, Shape.LINE_LIST, width, points=points[ends], colours=colours[ends]),
    ]


def plot_route(path: Path, graph: Graph, terrain: Terrain, route: np.ndarray | None) -> None:
    from gng_perception.viz import pictures  # the node needs no matplotlib

    figure, axes = pictures.canvas()
    draw_route(axes, graph, terrain, route)
    pictures.save(figure, path)


def draw_route(axes: Axes, graph: Graph, terrain: Terrain, route: np.ndarray | None) -> None:
    from gng_perception.viz import pictures

    # From beside the longer side, and low enough to see between storeys.
    low, high = np.percentile(graph.positions, [1, 99], axis=0)
    middle, size = (low + high) / 2, high - low + 1e-3
    away = np.array([-0.2, -1.5] if size[0] > size[1] else [1.5, -0.2])
    rise = 1.2 if size[2] < 5 else 0.25
    eye = middle + size.max() * np.append(away, rise)
    camera, colours = pictures.Camera(look_at(eye, middle)), cost_colours(terrain)
    colours[~terrain.drivable.nodes, 3] = 0.35
    ends = camera.project(graph.positions)[graph.edges]
    pictures.draw_lines(axes, ends, colours[graph.edges[:, 0]], 0.6 if len(ends) < 30_000 else 0.25)
    if route is not None:
        line = camera.project(route)
        axes.plot(*line.T, color='white', linewidth=2.5)
        for point, name in (line[0], 'start'), (line[-1], 'goal'):
            pictures.draw_text(axes, point, name, 'white')
