"""Built-in 2-D shapes, for trying the gas without a file."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

Region = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _spiral(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    radius, turns = np.hypot(x, y), np.arctan2(y, x) / (2 * np.pi)
    arm = np.round(radius / 0.35 - turns)
    along = turns + arm
    return (np.abs(radius - 0.35 * along) < 0.06) & (along > 0.3) & (along < 2.65)


def _shapes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    ring = np.abs(np.hypot(x + 0.5, y - 0.45) - 0.36) < 0.08
    square = np.maximum(np.abs(x - 0.55), np.abs(y - 0.45)) < 0.35
    wave = (np.abs(y + 0.55 - 0.2 * np.sin(7 * x)) < 0.07) & (np.abs(x) < 0.9)
    return ring | square | wave


# Each shape is a mask function over the square from -1 to 1.
SAMPLES: dict[str, Region] = {
    'ring': lambda x, y: np.abs(np.hypot(x, y) - 0.8) < 0.2,
    'disc': lambda x, y: np.hypot(x, y) < 1,
    'spiral': _spiral,
    'shapes': _shapes,
}


def sample(name: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` points spread evenly over a shape."""
    points = np.empty((0, 2))
    while len(points) < count:
        drawn = rng.uniform(-1, 1, (count, 2))
        points = np.vstack([points, drawn[SAMPLES[name](*drawn.T)]])
    return points[:count]
