"""The colours of objects and surfaces, the same in RViz and in pictures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gng_perception.formats.point_layout import packed

if TYPE_CHECKING:
    from gng_perception.scene import SceneGraph


def _rgba(*codes: str) -> np.ndarray:
    return np.array([list(bytes.fromhex(code + 'ff')) for code in codes], np.float32) / 255


BACKGROUND = '#14171f'
# In the order of `Surface`: nodes off the planes, supports, walls.
_SURFACES = _rgba('b9b3a6', '4f9aa8', '66719c')
_OBJECTS = _rgba(
    'c792ff', 'ff6b57', 'ffc43d', '7ddf64', 'ff7ac6', '5ab8ff',
    'ff9a3d', '3fe8c4', 'e4f05a', 'ffb3a7', '9d9bff',
)  # fmt: skip


def object_colours(ids: np.ndarray | int) -> np.ndarray:
    return _OBJECTS.take(np.mod(ids, len(_OBJECTS)), axis=0)


def packed_rgb(labels: np.ndarray) -> np.ndarray:
    """Each object's colour, and grey for 0, as PCL and RViz pack an `rgb` field."""
    colours = packed((255 * np.vstack([_OBJECTS, _SURFACES[0]])[:, :3]).round())
    return colours.take(np.where(labels, labels % len(_OBJECTS), len(_OBJECTS)))


def node_colours(graph: SceneGraph) -> np.ndarray:
    """(k, 4) RGBA: an object's own colour, or that of the node's class."""
    rows = np.where(graph.labels, graph.labels % len(_OBJECTS) + len(_SURFACES), graph.surfaces)
    return np.concatenate([_SURFACES, _OBJECTS]).take(rows, axis=0)
