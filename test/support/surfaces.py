"""How closely the graph fits the real surfaces that a moving sensor sees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from stage import surface_error

from gng_perception import SceneModel
from gng_perception.geometry import transform
from gng_perception.io.frames import Frame
from gng_perception.sensing.filters import subsample_returns

MEASURED_POINTS = 60_000
MEASURED_FRAMES = 4  # spread over the second half, when the graph has settled


@dataclass(frozen=True)
class Fit:
    error: float  # metres
    nodes: int  # those in use: nearest to some point of a frame


def fit(frames: Sequence[Frame], **parameters: Any) -> Fit:
    scene, figures = SceneModel(**parameters), []
    measured = np.linspace(len(frames) // 2, len(frames) - 1, MEASURED_FRAMES).astype(int)
    for index, frame in enumerate(frames):
        scene.update(frame.points, frame.stamp, frame.pose)
        if index in measured:
            graph = scene.graph
            points = transform(
                scene.pose_corrections[''] @ frame.pose,
                subsample_returns(frame.points, MEASURED_POINTS),
            )
            in_use = np.unique(cKDTree(graph.positions).query(points)[1])
            figures.append((surface_error(graph, points), len(in_use)))
    error, nodes = np.mean(figures, axis=0)
    return Fit(error, round(nodes))
