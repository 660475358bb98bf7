"""A small correction to a scan's pose, from the map's large planes. The given pose is the prior."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from gng_perception.geometry import dot, length
from gng_perception.geometry.planes import LEVEL
from gng_perception.mapping.nodes import UNSETTLED, Nodes
from gng_perception.sensing.scan import Scan

# The most samples and nodes that are matched, and the fewest that will do.
SAMPLES, NODES, FEWEST = 700, 3000, 30
# The largest pose error that is corrected: metres, and radians.
LARGEST_SHIFT, LARGEST_TURN = 1.5, 0.2
# The robust kernel's width in each Gauss-Newton step, as a share of that error. The samples are
# matched with nodes anew for each tuple. The second list is for a scan that has lost the map.
WIDTHS = [(0.1, 0.05, 0.025), (0.012, 0.004, 0, 0)]
WIDE_WIDTHS = [(1, 0.7), (0.5, 0.3), *WIDTHS]
# It has if it has less than this share of the last scan's overlap with the planes.
LOST = 0.75
# A direction of motion that less than this share of the samples constrains is left to the prior.
LEAST_CONSTRAINT = 0.004
# A correction must put this share more of the samples on the map than the given pose does.
LEAST_GAIN = 0.02
# The error of a plane's normal, in radians.
NORMAL_ERROR = 0.03


def align(scan: Scan, nodes: Nodes, guess: np.ndarray, overlap: float) -> tuple[np.ndarray, float]:
    """Return the twist about the sensor that puts the scan on the map, or zeros; and the overlap.

    That is the share of the samples that then lie on the map's planes. `guess` and `overlap` are
    the last scan's results.
    """
    offsets, normals = nodes.positions - scan.origin, nodes.local_planes[:, :3]
    rows = np.flatnonzero((nodes.planes > 0) & (nodes.log_odds > UNSETTLED) & (dot(offsets, normals) < 0))
    if min(len(rows), len(scan.points)) < FEWEST:
        return np.zeros(6), 0.0
    rows, every = rows[:: 1 + len(rows) // NODES], 1 + len(scan.points) // SAMPLES
    fit = _PointToPlane(
        scan.points[::every] - scan.origin,
        scan.noise.at(scan.ranges[::every]),
        offsets.take(rows, axis=0),
        normals[rows],
        nodes.spacings[rows],
        (np.unique(nodes.planes[rows], return_inverse=True)[1] + 1) * (normals[rows, 2] < LEVEL),
    )
    twist, found = fit.solve(guess, WIDTHS)
    if found < LOST * overlap and (wide := fit.solve(guess, WIDE_WIDTHS))[1] > found / LOST:
        twist, found = wide
    small = length(twist[:3]) < LARGEST_SHIFT and length(twist[3:]) < LARGEST_TURN
    better = found > (1 + LEAST_GAIN) * fit.overlap(np.zeros(6)) + 0.002
    return twist * (small and better), found


class _PointToPlane:
    """Samples and nodes, both relative to the sensor. The residuals are linear in the twist."""

    def __init__(
        self,
        points: np.ndarray,
        noise: np.ndarray,
        positions: np.ndarray,
        normals: np.ndarray,
        spacings: np.ndarray,
        walls: np.ndarray,
    ) -> None:
        """`walls` numbers the nodes' upright planes from 1, and is 0 on the level ones."""
        self._walls = walls
        self._points, self._noise, self._ranges = points, noise, length(points)
        self._positions, self._normals, self._spacings = positions, normals, spacings
        self._tree = cKDTree(positions, balanced_tree=False, compact_nodes=False)
        self._reaches = LARGEST_SHIFT + LARGEST_TURN * self._ranges
        # In these units a turn moves the usual sample as far as a shift does.
        self._units = np.repeat([1, np.median(self._ranges)], 3)

    def solve(self, twist: np.ndarray, rounds: Sequence[Sequence[float]]) -> tuple[np.ndarray, float]:
        for widths in rounds:
            self._match(twist)
            for width in widths:
                twist = self._step(twist, width)
        return twist, self.overlap(twist)

    def _match(self, twist: np.ndarray) -> None:
        moved = self._points + twist[:3] + np.cross(twist[3:], self._points)
        distances, rows = self._tree.query(moved)
        normals, offsets = self._normals[rows], moved - self._positions[rows]
        aside = np.sqrt(np.maximum(distances**2 - dot(offsets, normals) ** 2, 0))
        self._matched = aside < 2 * self._spacings[rows]
        self._on_walls = np.equal.outer(np.arange(1, self._walls.max() + 1), self._walls[rows])
        self._jacobian = np.column_stack([normals, np.cross(self._points, normals)])
        self._heights = dot(self._points - self._positions[rows], normals)
        self._deviations = np.hypot(self._noise + 0.001 * self._ranges, NORMAL_ERROR * aside)

    def _step(self, twist: np.ndarray, width: float) -> np.ndarray:
        scales = 2 * self._deviations + width * self._reaches
        weights = self._closeness(twist, scales) ** 2 / (scales * self._deviations)
        jacobian = self._jacobian / self._units
        weighted = jacobian.T * weights
        strengths, directions = np.linalg.eigh(weighted @ jacobian)
        # One wall alone may be the back of a lorry that drives ahead.
        by_wall = (self._on_walls * weights) @ (jacobian @ directions) ** 2
        known = strengths - by_wall.max(axis=0, initial=0) > LEAST_CONSTRAINT * weights.sum()
        directions, strengths = directions[:, known], strengths[known]
        return -directions @ (directions.T @ (weighted @ self._heights) / strengths) / self._units

    def overlap(self, twist: np.ndarray) -> float:
        return float(self._closeness(twist, 2 * self._deviations).mean())

    def _closeness(self, twist: np.ndarray, scales: np.ndarray) -> np.ndarray:
        return self._matched / (1 + ((self._heights + self._jacobian @ twist) / scales) ** 2)
