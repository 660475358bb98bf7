"""Colour histograms in opponent colour space, and their similarity."""

from __future__ import annotations

import numpy as np

from gng_perception.sensing.colour import opponent
from gng_perception.shapes._raster import splat
from gng_perception.shapes.sampling import subsample

SIDE = 12
# The chroma and the brightness that map halfway to the histogram's edge. Lower separates pale
# colours better, but is more sensitive to the colour of the light.
CHROMA, BRIGHTNESS = 0.8, 0.5
# A segment's colours are also tried at these gains of brightness, each with this penalty.
GAINS, GAIN_PENALTIES = (0.6, 0.8, 1, 1.3, 1.7, 2.2), np.array([0.08, 0.03, 0, 0.03, 0.06, 0.09])
POINTS = 600
# The similarity at which colour counts neither for a template nor against it.
NEUTRAL_SIMILARITY = 0.76


def colour_pattern(colours: np.ndarray) -> np.ndarray:
    """A histogram's square root, from uint8 RGB. Dot products are Bhattacharyya coefficients."""
    values = opponent(subsample(colours, POINTS))
    values[:, :2] /= CHROMA + np.hypot(values[:, :1], values[:, 1:2])
    values[:, 2] /= BRIGHTNESS + np.abs(values[:, 2])
    grid = splat(np.ascontiguousarray(values.T[None]) * (SIDE - 1) / 2, SIDE).ravel()
    return np.sqrt(grid / np.float32(max(len(values), 1)))


def colour_cues(colours: np.ndarray) -> np.ndarray:
    """A pattern for each of GAINS."""
    colours = subsample(colours, POINTS)
    return np.array([colour_pattern((colours * g).clip(0, 255).astype(np.uint8)) for g in GAINS])


def similarity(cues: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Each pattern's similarity to the cues, from 0 to 1, at the gain that suits it best."""
    return (patterns @ cues.T - GAIN_PENALTIES).max(axis=-1).clip(0, 1)
