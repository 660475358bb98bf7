"""The pictures that `--plot` writes, and the window that `--show` opens."""

from __future__ import annotations

import contextlib
import io
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image

from gng_perception.formats.atomic import replacing
from gng_perception.formats.optional import require
from gng_perception.gas import Graph
from gng_perception.geometry import inverse, transform
from gng_perception.io.clouds import returns_only
from gng_perception.viz.markers import WIREFRAME
from gng_perception.viz.palette import BACKGROUND, node_colours, object_colours
from gng_perception.viz.pictures import Camera, canvas, draw_dots, draw_lines, draw_text, save

if TYPE_CHECKING:
    from gng_perception.io.frames import Frame
    from gng_perception.pipeline import ObjectReport
    from gng_perception.scene import SceneGraph

POINT_COLOUR = '#353c4d'
MAX_DOTS = 40_000
MAX_CAPTIONS = 30
GIF_MILLISECONDS, GIF_PAUSE = 120, 2500
FIRST_COLOUR = 5  # the palette's blue
# Rotations that take z to the axis that is up. A model with y up is then seen from its front, +z.
UPRIGHT = {
    'x': [[0, 0, 1], [1, 0, 0], [0, 1, 0]],
    'y': [[0, -1, 0], [0, 0, 1], [-1, 0, 0]],
    'z': [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
}


class GraphPicture:
    """Draws graphs over their points, always from the same place."""

    def __init__(self, points: np.ndarray, up: str | None) -> None:
        points = _subsample(points)
        self._viewpoint = _viewpoint(points, up) if points.shape[1] == 3 else None
        self._dots = self._project(points)

    def save(self, path: Path, graph: Graph) -> None:
        save(self._figure(graph, 10), path)

    def save_gif(self, path: Path, graphs: Iterable[Graph]) -> None:
        first, *rest = (self._image(graph) for graph in graphs)
        durations = [GIF_MILLISECONDS] * len(rest) + [GIF_PAUSE]
        with replacing(path) as scratch:
            first.save(
                scratch, 'GIF', save_all=True, append_images=rest, duration=durations, loop=0
            )

    def _image(self, graph: Graph) -> Image.Image:
        renderer = FigureCanvasAgg(self._figure(graph, 6))
        renderer.draw()
        return Image.fromarray(np.asarray(renderer.buffer_rgba())[..., :3]).quantize(64)

    def _figure(self, graph: Graph, side: float) -> Figure:
        figure, axes = canvas(side, side)
        _draw_points(axes, self._dots)
        # The largest part keeps its colour while the graph grows.
        ranks = np.argsort(np.argsort(-np.bincount(graph.parts), kind='stable'))
        colours = object_colours(FIRST_COLOUR + ranks[graph.parts])
        if self._viewpoint:
            depths = transform(inverse(self._viewpoint.pose), graph.positions)[:, 2]
            colours[:, 3] = np.interp(depths, np.percentile(depths, [25, 85]), [1, 0.25])
        _draw_graph(axes, self._project(graph.positions), graph.edges, colours, side)
        figure.text(0.02, 0.02, f'{len(graph.positions):,} nodes', color='0.7', size=12)
        return figure

    def _project(self, points: np.ndarray) -> np.ndarray:
        return self._viewpoint.project(points) if self._viewpoint else points


def plot_scene(
    path: Path,
    graph: SceneGraph,
    reports: Sequence[ObjectReport],
    frame: Frame,
    hands: Sequence[np.ndarray] = (),
) -> None:
    """The graph coloured by object, with boxes, names and completed shapes, over the last cloud."""
    pose = np.eye(4) if frame.pose is None else frame.pose
    local = _subsample(returns_only(frame.points))
    if not len(local):
        local = transform(inverse(pose), graph.positions)
    viewpoint = Camera(pose @ Camera.of_sensor(local).pose)
    figure, axes = canvas()
    _draw_points(axes, viewpoint.project(transform(pose, local)))
    _draw_graph(axes, viewpoint.project(graph.positions), graph.edges, node_colours(graph), 10)
    for each in reports:
        colour = object_colours(each.id)
        draw_dots(axes, viewpoint.project(each.surface), colour * (1, 1, 1, 0.4), size=3)
        corners = viewpoint.project(transform(each.box.pose, WIREFRAME * each.box.size))
        draw_lines(axes, corners.reshape(-1, 2, 2), colour, width=1)
        if (each.name or len(reports) <= MAX_CAPTIONS) and np.isfinite(corners).all():
            top = np.array([corners[:, 0].mean(), corners[:, 1].max()])
            draw_text(axes, top, f'{each.id} {each.name or ""}'.strip(), colour)
    for ends in hands:
        draw_lines(axes, viewpoint.project(ends).reshape(-1, 2, 2), 'white', width=1.5, layer=3.5)
    save(figure, path)


def show(points: np.ndarray, graph: Graph, up: str | None) -> None:
    """Open3D's viewer, until it is closed."""
    open3d = require('open3d', '--show')
    points, nodes = (np.pad(p, ((0, 0), (0, 3 - p.shape[1]))) for p in (points, graph.positions))
    flat = graph.positions.shape[1] == 2
    turn = np.diag([1, -1, -1]) if flat else _viewpoint(_subsample(points), up).pose[:3, :3]
    # The viewer looks along -z with y up, and draws in float32, which map coordinates defeat.
    to_view = np.diag([1.0, -1, -1]) @ turn.T
    cloud, lines = open3d.geometry.PointCloud(), open3d.geometry.LineSet()
    for geometry, positions in (cloud, _subsample(points)), (lines, nodes):
        geometry.points = open3d.utility.Vector3dVector(
            (positions - nodes.mean(axis=0)) @ to_view.T
        )
    lines.lines = open3d.utility.Vector2iVector(graph.edges.astype(np.int32))
    cloud.paint_uniform_color(to_rgb(POINT_COLOUR))
    lines.paint_uniform_color(object_colours(FIRST_COLOUR)[:3].tolist())

    viewer = open3d.visualization.Visualizer()
    with contextlib.redirect_stdout(io.StringIO()) as said, _no_native_stderr():
        opened = viewer.create_window('gng', 1200, 900)
    # With no screen it may open an invisible window, which nobody could ever close.
    if not opened or 'offscreen' in said.getvalue().lower():
        raise OSError('--show found no screen with OpenGL; --plot needs none')
    viewer.add_geometry(cloud)
    viewer.add_geometry(lines)
    viewer.get_render_option().background_color = to_rgb(BACKGROUND)
    viewer.get_render_option().point_size = 1
    while viewer.poll_events():  # unlike `run`, this lets Ctrl-C through
        viewer.update_renderer()
        time.sleep(0.01)
    viewer.destroy_window()


def _viewpoint(points: np.ndarray, up: str | None) -> Camera:
    if up is None:
        return Camera.of_sensor(points)
    turn = np.eye(4)
    turn[:3, :3] = UPRIGHT[up]
    return Camera(turn @ Camera.above(transform(inverse(turn), points)).pose)


def _subsample(points: np.ndarray) -> np.ndarray:
    rows = np.random.default_rng(0).choice(len(points), min(len(points), MAX_DOTS), replace=False)
    return points[rows].astype(float)


def _draw_points(axes: Axes, dots: np.ndarray) -> None:
    """Draw the points and frame the picture on them, leaving out far stragglers."""
    axes.scatter(dots[:, 0], dots[:, 1], s=2, color=POINT_COLOUR, linewidths=0, rasterized=True)
    least, low, high, most = np.nanpercentile(dots, [0, 1, 99, 100], axis=0)
    low, high = np.maximum(least, low - (high - low) / 5), np.minimum(most, high + (high - low) / 5)
    shape = np.array(axes.bbox.size)
    half = 0.55 * shape * (max((high - low) / shape) or 1)
    middle = (low + high) / 2
    axes.set_aspect('auto')
    axes.set_xlim(middle[0] - half[0], middle[0] + half[0])
    axes.set_ylim(middle[1] - half[1], middle[1] + half[1])


def _draw_graph(
    axes: Axes, nodes: np.ndarray, edges: np.ndarray, colours: np.ndarray, side: float
) -> None:
    weight = float(np.clip(3 * side / np.sqrt(len(nodes)), 0.3, 1.5))
    draw_lines(axes, nodes[edges], colours[edges[:, 0]], width=weight)
    draw_dots(axes, nodes, colours, size=14 * weight**2)


@contextlib.contextmanager
def _no_native_stderr() -> Iterator[None]:
    """Silence native libraries, which write straight to the descriptor."""
    original = os.dup(2)
    try:
        with open(os.devnull, 'wb') as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(original, 2)
        os.close(original)
