"""Colours in terms that shading changes little."""

from __future__ import annotations

import numpy as np

# Added to each channel, so that the noise of a dark pixel is no hue.
DARK = 12.0
# How much a ratio of brightness counts beside one between channels. Shadows change only the first.
BRIGHTNESS = 0.35
# From the logs of red, green and blue to two opponent colours and the brightness.
_AXES = np.array([[1, -1, 0], [1, 1, -2], [1, 1, 1]]) / [[2**0.5], [6**0.5], [3 / BRIGHTNESS]]
_LOGS = np.log((np.arange(256) + DARK) / (128 + DARK))


def opponent(colours: np.ndarray) -> np.ndarray:
    """(n, 3): red against green, yellow against blue, and brightness, from uint8 RGB."""
    return _LOGS.take(colours[:, :3]) @ _AXES.T


def palette_shares(values: np.ndarray) -> np.ndarray:
    """(n, 9): how much each opponent colour is one of six hues, or black, grey or white."""
    hues, greys = np.arange(6) * np.pi / 3, np.array([-0.5, -0.1, 0.2])
    chroma = np.hypot(values[:, :1], values[:, 1:2])
    vivid = np.clip((chroma - 0.1) / 0.3, 0, 1)
    turns = (np.arctan2(values[:, 1:2], values[:, :1]) - hues + np.pi) % (2 * np.pi) - np.pi
    levels = [np.interp(values[:, 2], greys, peak) for peak in np.eye(3)]
    return np.hstack(
        [vivid * (1 - np.abs(turns) * 3 / np.pi).clip(0), (1 - vivid) * np.transpose(levels)]
    )
