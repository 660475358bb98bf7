"""A small correction to a scan's pose, from the map's large planes. The given pose is the prior."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from gng_perception.geometry import dot, length, make_pose
from gng_perception.mapping.nodes import Nodes
from gng_perception.sensing.scan import Scan

# The most samples and nodes that are matched, and the fewest that will do.
SAMPLES, NODES, FEWEST = 700, 3000, 30
# The largest pose error that is corrected: metres, and radians.
LARGEST_SHIFT, LARGEST_TURN = 0.6, 0.12
# The robust kernel's width in each Gauss-Newton step, as a share of that error. The samples are
# matched with nodes again before each of the tuples.
WIDTHS = (0.5, 0.25, 0.12), (0.06, 0.02, 0, 0)
# A direction of motion that less than this share of the samples constrains is left to the prior.
LEAST_CONSTRAINT = 0.004
# A correction must put this share more of the samples on the map than the given pose does.
LEAST_GAIN = 0.02
# The error of a plane's normal, in radians.
NORMAL_ERROR = 0.03


def align(scan: Scan, nodes: Nodes, guess: np.ndarray) -> np.ndarray:
    """Return the twist that puts the scan on the map, or zeros. `guess` is where to start.

    A twist is a shift in metres and a rotation vector about the sensor, along the map's axes.
    """
    offsets, normals = nodes.positions - scan.origin, nodes.local_planes[:, :3]
    rows = np.flatnonzero((nodes.planes > 0) & (nodes.log_odds > 0) & (dot(offsets, normals) < 0))
    if min(len(rows), len(scan.points)) < FEWEST:
        return np.zeros(6)
    rows, every = rows[:: 1 + len(rows) // NODES], 1 + len(scan.points) // SAMPLES
    fit = _PointToPlane(
        scan.points[::every] - scan.origin,
        scan.noise.at(scan.ranges[::every]),
        offsets.take(rows, axis=0),
        normals[rows],
        nodes.spacings[rows],
    )
    twist = guess
    for widths in WIDTHS:
        fit.match(twist)
        for width in widths:
            twist = fit.step(twist, width)
    small = length(twist[:3]) < LARGEST_SHIFT and length(twist[3:]) < LARGEST_TURN
    better = fit.inliers(twist) > (1 + LEAST_GAIN) * fit.inliers(np.zeros(6)) + 1
    return twist if small and better else np.zeros(6)


def motion_of(twist: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The 4×4 matrix of a twist about this point."""
    motion = make_pose(centre + twist[:3])
    motion[:3, :3] = Rotation.from_rotvec(twist[3:]).as_matrix()
    return motion @ make_pose(-centre)


class _PointToPlane:
    """Samples and nodes, both relative to the sensor. The residuals are linear in the twist."""

    def __init__(
        self,
        points: np.ndarray,
        noise: np.ndarray,
        positions: np.ndarray,
        normals: np.ndarray,
        spacings: np.ndarray,
    ) -> None:
        self._points, self._noise, self._ranges = points, noise, length(points)
        self._positions, self._normals, self._spacings = positions, normals, spacings
        self._tree = cKDTree(positions, balanced_tree=False, compact_nodes=False)
        self._reaches = LARGEST_SHIFT / 2 + LARGEST_TURN / 2 * self._ranges
        # In these units a turn moves the usual sample as far as a shift does.
        self._units = np.repeat([1, np.median(self._ranges)], 3)

    def match(self, twist: np.ndarray) -> None:
        moved = self._points + twist[:3] + np.cross(twist[3:], self._points)
        distances, rows = self._tree.query(moved)
        normals, offsets = self._normals[rows], moved - self._positions[rows]
        aside = np.sqrt(np.maximum(distances**2 - dot(offsets, normals) ** 2, 0))
        self._matched = aside < 2 * self._spacings[rows]
        self._jacobian = np.column_stack([normals, np.cross(self._points, normals)])
        self._heights = dot(self._points - self._positions[rows], normals)
        self._deviations = np.hypot(self._noise + 0.001 * self._ranges, NORMAL_ERROR * aside)

    def step(self, twist: np.ndarray, width: float) -> np.ndarray:
        scales = 2 * self._deviations + width * self._reaches
        weights = self._closeness(twist, scales) ** 2 / (scales * self._deviations)
        jacobian = self._jacobian / self._units
        weighted = jacobian.T * weights
        strengths, directions = np.linalg.eigh(weighted @ jacobian)
        known = strengths > LEAST_CONSTRAINT * weights.sum()
        directions, strengths = directions[:, known], strengths[known]
        return -directions @ (directions.T @ (weighted @ self._heights) / strengths) / self._units

    def inliers(self, twist: np.ndarray) -> float:
        return float(self._closeness(twist, 2 * self._deviations).sum())

    def _closeness(self, twist: np.ndarray, scales: np.ndarray) -> np.ndarray:
        return self._matched / (1 + ((self._heights + self._jacobian @ twist) / scales) ** 2)
