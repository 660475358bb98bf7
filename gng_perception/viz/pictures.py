"""Pictures of graphs, drawn without a screen."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from gng_perception.formats.atomic import replacing
from gng_perception.geometry import inverse, look_at, transform, unit
from gng_perception.sensing.viewpoint import is_optical
from gng_perception.viz.palette import BACKGROUND


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera; `pose` is that of its optical frame."""

    pose: np.ndarray

    @classmethod
    def of_sensor(cls, points: np.ndarray) -> Camera:
        """A camera's own view of its points; for a LiDAR, one from above."""
        if is_optical(points):
            return cls(np.eye(4))
        if unit(points)[:, 0].mean() > 0.8:
            return cls(look_at((0, 0, 0), (1, 0, 0)))
        return cls.above(points)

    @classmethod
    def above(cls, points: np.ndarray) -> Camera:
        """A view from above and behind, for a world whose z is up."""
        low, high = np.percentile(points, [2, 98], axis=0)
        middle, size = (low + high) / 2, np.linalg.norm(high - low)
        return cls(look_at(middle + size * np.array([-0.9, -0.4, 1.0]), middle))

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) picture coordinates with y up; NaN for what is behind the camera."""
        local = transform(inverse(self.pose), points)
        return local[..., :2] * (1, -1) / np.where(local[..., 2:] > 0, local[..., 2:], np.nan)


def canvas(width: float = 12, height: float = 9) -> tuple[Figure, Axes]:
    """A dark figure, its size in hundreds of pixels, filled by one pair of hidden axes."""
    figure = Figure((width, height), dpi=100, facecolor=BACKGROUND)
    return figure, add_axes(figure)


def add_axes(figure: Figure, left: float = 0, width: float = 1) -> Axes:
    """Add hidden axes. `left` and `width` are shares of the figure's width."""
    axes = figure.add_axes((left, 0, width, 1))
    axes.set_aspect('equal', adjustable='datalim')
    axes.set_axis_off()
    axes.margins(0.02)
    return axes


def draw_lines(
    axes: Axes, ends: np.ndarray, colours: np.ndarray | str, width: float = 0.6, layer: float = 2
) -> None:
    """`ends` is (m, 2, 2), in picture coordinates."""
    axes.add_collection(LineCollection(list(ends), colors=colours, linewidths=width, zorder=layer))
    axes.autoscale_view()


def draw_dots(axes: Axes, points: np.ndarray, colours: np.ndarray | str, size: float = 7) -> None:
    axes.scatter(points[:, 0], points[:, 1], s=size, color=colours, linewidths=0, zorder=3)


def draw_text(axes: Axes, point: np.ndarray, text: str, colour: np.ndarray | str) -> None:
    plate = {'facecolor': BACKGROUND, 'edgecolor': 'none', 'alpha': 0.8, 'boxstyle': 'round'}
    # Between dollar signs, matplotlib would read a name as a formula.
    shown = text.replace('$', r'\$')
    axes.text(point[0], point[1], shown, color=colour, size=14, ha='center', bbox=plate, zorder=4)


def save(figure: Figure, path: str | Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch)
