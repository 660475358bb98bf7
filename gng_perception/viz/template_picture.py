"""A picture of a template, in each of the ways that it can rest."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from gng_perception.geometry import inverse, look_at, transform
from gng_perception.shapes.model import Model

COLUMNS = 4
WIDTH_INCHES = 2.4  # of one panel


def plot_template(models: list[Model]) -> Figure:
    shapes = [
        transform(inverse(stance.to_surface), model.points - stance.surface.centre)
        for model in models
        for stance in model.stances
    ]
    columns, rows = min(len(shapes), COLUMNS), -(-len(shapes) // COLUMNS)
    figure = Figure((WIDTH_INCHES * columns, WIDTH_INCHES * rows), layout='constrained')
    reach = 0.56 * max(model.stances[0].surface.size for model in models)
    to_camera = inverse(look_at((-1, -1.6, 1.1), (0, 0, 0)))[:3, :3]
    floor = 0.65 * reach * np.array([(1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0)]) @ to_camera.T
    for index, points in enumerate(shapes):
        x, y, depth = to_camera @ points.T
        order = np.argsort(-depth)
        axes = figure.add_subplot(rows, columns, index + 1, aspect='equal')
        axes.fill(floor[:, 0], -floor[:, 1], color='0.92')
        shade = points[:, 2] - 0.6 * depth
        axes.scatter(x[order], -y[order], s=7, c=shade[order], cmap='viridis', linewidths=0)
        middle = -(y.min() + y.max()) / 2
        axes.set(xlim=(-reach, reach), ylim=(middle - reach, middle + reach))
        axes.set_title(f'{100 * points[:, 2].max():.1f} cm high', fontsize=10)
        axes.set_axis_off()
    return figure
