"""The demo's picture: named objects on a table, and a route through a hall."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gng_perception.navigation import RouteParameters, Terrain, find_route
from gng_perception.scene import SceneModel
from gng_perception.simulation import hall
from gng_perception.viz import pictures
from gng_perception.viz.marker_picture import draw_markers
from gng_perception.viz.route_picture import draw_route


def draw_demo(markers: Sequence[Any], path: Path) -> None:
    """Draw the table from the nodes' `markers`, and beside it a hall, which is mapped here."""
    scene = SceneModel()
    for frame in hall.drive():
        scene.update(frame.points, frame.stamp, frame.pose)
    terrain = Terrain(graph := scene.graph, RouteParameters())

    figure, table = pictures.canvas(20, 8)
    table.set_position((0, 0, 0.5, 1))
    draw_markers(table, markers)
    route = find_route(terrain, hall.START, hall.GOAL)
    draw_route(pictures.add_axes(figure, 0.5, 0.5), graph, terrain, route)
    for place, title in (
        (0.25, 'A depth camera: supports, objects and their recalled shapes'),
        (0.75, 'A LiDAR: ground, obstacles and a route'),
    ):
        figure.text(place, 0.96, title, color='white', size=16, ha='center')
    pictures.save(figure, path)
