"""An object's colours as a pattern: their occupancy grid in opponent colour space."""

from __future__ import annotations

import numpy as np

from gng_perception.sensing.colour import opponent
from gng_perception.shapes._raster import splat
from gng_perception.shapes.sampling import subsample

SIDE = 12
# The chroma and the brightness at which a colour is halfway to the grid's side. Less tells pale
# colours apart better, and is thrown more by the light's own colour.
CHROMA, BRIGHTNESS = 0.8, 0.5
# A cue is tried as if the light had been so many times as bright, each at a loss of likeness.
GAINS, LOSSES = (0.6, 0.8, 1, 1.3, 1.7, 2.2), np.array([0.08, 0.03, 0, 0.03, 0.06, 0.09])
POINTS = 600
# The likeness at which colour speaks neither for a template nor against it.
USUAL_LIKENESS = 0.76


def colour_pattern(colours: np.ndarray) -> np.ndarray:
    """A unit vector, from uint8 RGB. The product of two is their Bhattacharyya coefficient."""
    values = opponent(subsample(colours, POINTS))
    values[:, :2] /= CHROMA + np.hypot(values[:, :1], values[:, 1:2])
    values[:, 2] /= BRIGHTNESS + np.abs(values[:, 2])
    grid = splat(np.ascontiguousarray(values.T[None]) * (SIDE - 1) / 2, SIDE).ravel()
    return np.sqrt(grid / np.float32(max(len(values), 1)))


def colour_cues(colours: np.ndarray) -> np.ndarray:
    """A pattern for each of GAINS."""
    colours = subsample(colours, POINTS)
    return np.array([colour_pattern((colours * g).clip(0, 255).astype(np.uint8)) for g in GAINS])


def likeness(cues: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """From 0 to 1, for each pattern, in the light that suits it best."""
    return (patterns @ cues.T - LOSSES).max(axis=-1).clip(0, 1)
