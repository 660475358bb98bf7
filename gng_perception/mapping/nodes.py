"""What is known of each node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from gng_perception.geometry import dot
from gng_perception.geometry.warp import Warp

# Log-odds. A node is part of the map above 0. It starts at PRIOR, and is removed below DISPROVED.
# Its cap is UNSETTLED until it settles, and then CERTAIN: a higher cap keeps a ghost longer.
PRIOR, DISPROVED, UNSETTLED, CERTAIN = -0.4, -1.0, 0.3, 3.0
# The most scans that a node's position is the mean of. More is steadier, and slower to follow.
MOST_WEIGHT = 4.0


def column(dtype: type, *shape: int) -> Any:
    return field(default_factory=lambda: np.zeros((0, *shape), dtype))


@dataclass(eq=False)
class Nodes:
    """A table with a row for each node. A new attribute is one more line here."""

    ids: np.ndarray = column(np.uint32)
    positions: np.ndarray = column(float, 3)
    normals: np.ndarray = column(float, 3)  # toward the side that was seen; zero until measured
    spacings: np.ndarray = column(float)  # about the radius of the patch that it stands for
    errors: np.ndarray = column(np.float32)  # of its samples, smoothed over frames
    utilities: np.ndarray = column(np.float32)  # by how much the errors would grow without it
    log_odds: np.ndarray = column(np.float32)  # that it exists
    weights: np.ndarray = column(np.float32)  # how many scans its position is the mean of
    steps: np.ndarray = column(np.float32)  # of the ground around it, within a scan; inf if unknown
    colours: np.ndarray = column(np.uint8, 4)  # RGB, and 255 once a scan has given it one
    # For a node of a flat object: its support's opponent colour, and the least contrast to that
    # colour of the object's samples.
    backdrops: np.ndarray = column(np.float32, 4)

    # The next four are from the scan that resolved the node best. Far coarser scans do not move it.
    sensors: np.ndarray = column(np.uint16)
    resolutions: np.ndarray = column(np.float32)
    thicknesses: np.ndarray = column(np.float32)  # how far from a plane that scan's samples lay
    viewpoints: np.ndarray = column(float, 3)  # where the sensor was

    last_seen: np.ndarray = column(float)  # on the scene's clock
    appeared: np.ndarray = column(float)  # when it appeared in free space, or -inf
    stored: np.ndarray = column(bool)  # part of a loaded map, so kept until it is seen to be gone

    planes: np.ndarray = column(np.uint32)  # the id of its large plane; 0 for none
    local_planes: np.ndarray = column(float, 4)  # normal and offset of the plane on or next to it
    surfaces: np.ndarray = column(np.uint8)
    ground: np.ndarray = column(bool)
    labels: np.ndarray = column(np.uint32)
    classed: np.ndarray = column(bool)  # the last three are its own, not a neighbour's

    @property
    def new(self) -> np.ndarray:
        """Mask of the nodes born in this scan. Their `appeared` is inf until `weigh_hits`."""
        return self.appeared == np.inf

    def __len__(self) -> int:
        return len(self.ids)

    @staticmethod
    def of(**given: np.ndarray) -> Nodes:
        """A table with these columns, of which one is `ids`, and zeros in the others."""
        count, table = len(given['ids']), Nodes()
        for name in COLUMNS:
            empty = getattr(table, name)
            values = np.zeros((count, *empty.shape[1:]), empty.dtype)
            values[:] = given.get(name, 0)
            setattr(table, name, values)
        return table

    @staticmethod
    def joined(tables: Sequence[Nodes], names: Sequence[str] | None = None) -> Nodes:
        """The tables one after the other. With `names`, the other columns are left empty."""
        return Nodes(
            **{n: np.concatenate([getattr(t, n) for t in tables]) for n in names or COLUMNS}
        )

    def warp(self, warp: Warp) -> None:
        """Move the nodes, by replacing their columns. Those of a loaded map stay."""
        before, planes, free = self.positions, self.local_planes, ~self.stored[:, None]
        heights = dot(before, planes[:, :3]) - planes[:, 3]
        shifts, normals = free * warp.shifts(before), warp.directions(before, planes[:, :3])
        self.positions, self.viewpoints = before + shifts, self.viewpoints + shifts
        self.normals = np.where(free, warp.directions(before, self.normals), self.normals)
        self.local_planes = np.column_stack([normals, dot(self.positions, normals) - heights])

    def take(self, rows: np.ndarray) -> Nodes:
        return Nodes(**{name: getattr(self, name).take(rows, axis=0) for name in COLUMNS})


COLUMNS = tuple(each.name for each in fields(Nodes))


def rows_of(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted id is among `ids`, or -1."""
    order = np.append(np.argsort(ids, kind='stable'), -1)
    rows = order[np.searchsorted(ids.take(order[:-1]), wanted)]
    return np.where(np.append(ids, 0)[rows] == wanted, rows, -1)
