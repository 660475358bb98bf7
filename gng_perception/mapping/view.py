"""What the map and segmentation pass to each other in a frame."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Metres. At a coarser resolution, the creases between things that touch do not show.
COARSE = 0.03
# The plane id of ground that is on no one plane.
TERRAIN = 1
# Beyond this many sensors, the one that has been silent longest is dropped.
MAX_SENSORS = 32


@dataclass(frozen=True, eq=False)
class GraphView:
    """The graph within reach of the sensors, to be read only."""

    ids: np.ndarray
    positions: np.ndarray
    normals: np.ndarray  # zero where none has been measured
    edges: np.ndarray
    spacings: np.ndarray  # about the radius of the patch that a node stands for
    thicknesses: np.ndarray  # how far from a plane a node may be, and still be on it
    resolutions: np.ndarray  # the smallest detail that was resolved there
    seen: np.ndarray  # in this scan
    visible: np.ndarray  # in the latest scan of one sensor or another
    planes: np.ndarray  # the id of the large plane that a node was last found on; 0 for none
    local_planes: np.ndarray  # (k, 4) normal and offset of the plane it is on or next to, or zero
    labels: np.ndarray  # the id of the object that it was last part of; 0 for none
    background: np.ndarray  # it was last a support or a wall, on a plane or not
    colours: np.ndarray  # as in `Nodes`
    flat: np.ndarray  # on a thing that only its colour tells from its support

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def coarse(self) -> np.ndarray:
        return self.resolutions > COARSE


@dataclass(frozen=True, eq=False)
class Samples:
    """The samples of one scan that are on no large plane."""

    points: np.ndarray
    owners: np.ndarray  # the row of the node whose surface each is on
