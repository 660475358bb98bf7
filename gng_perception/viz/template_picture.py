"""A picture of a template from four sides."""

from __future__ import annotations

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from gng_perception.geometry import look_at
from gng_perception.shapes.model import Model

EYES = (-1, -1.6, 1.1), (1.6, -1, 1.1), (1, 1.6, 1.1), (-1.6, 1, 1.1)
WIDTH_INCHES = 2.4  # of one panel
GUESSED_GREY = (0.8, 0.8, 0.8, 1)


def plot_template(models: list[Model]) -> Figure:
    """A row for each model. The sides of a taught shape that were never shown are grey."""
    figure = Figure((WIDTH_INCHES * len(EYES), WIDTH_INCHES * len(models)), layout='constrained')
    reach = 0.52 * max(model.surface.size for model in models)
    for row, model in zip(
        figure.subplots(len(models), len(EYES), squeeze=False), models, strict=True
    ):
        points = model.surface.points
        for axes, eye in zip(row, EYES, strict=True):
            x, y, depth = (points @ look_at(eye, (0, 0, 0))[:3, :3]).T
            colours = colormaps['viridis'](0.5 + (points[:, 2] - 0.6 * depth) / (2 * reach))
            colours[model.surface.observed :] = GUESSED_GREY
            order = np.argsort(-depth)
            axes.scatter(x[order], -y[order], s=9, c=colours[order], linewidths=0)
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect='equal')
            axes.set_axis_off()
    return figure
