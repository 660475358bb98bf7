"""A small correction to a scan's pose, from the map's large planes. The given pose is the prior."""

from __future__ import annotations

import numpy as np

from gng_perception.geometry import cross, dot, length, transform
from gng_perception.geometry.neighbours import nearest
from gng_perception.geometry.planes import LEVEL
from gng_perception.geometry.warp import motion_of
from gng_perception.mapping import _alignment
from gng_perception.mapping.nodes import UNSETTLED, Nodes
from gng_perception.sensing.scan import Scan

# The most samples and nodes that are matched, and the fewest that will do.
SAMPLES, NODES, FEWEST = 450, 2500, 30
# The largest pose error that is corrected: metres, and radians.
LARGEST_SHIFT, LARGEST_TURN = 1.5, 0.2
# The robust kernel's width in each Gauss-Newton step, as a share of the largest pose error.
WIDTHS = 0.1, 0.04, 0.015, 0.005, 0
# A scan with under LOST of the previous scan's overlap has lost the map. It is aligned again,
# starting with these wider kernels, and with new matches for each pair of steps.
LOST, WIDE_WIDTHS = 0.75, ((1, 0.7), (0.5, 0.3), (0.2, 0.1))
# A direction of motion that less than this share of the samples constrains is left to the prior.
LEAST_CONSTRAINT = 0.004
# A correction must put this share more of the samples on the map than the given pose does.
LEAST_GAIN = 0.02
# The error of a plane's normal, in radians.
NORMAL_ERROR = 0.03


def align(scan: Scan, nodes: Nodes, guess: np.ndarray, overlap: float) -> tuple[np.ndarray, float]:
    """Return the twist about the sensor that puts the scan on the map, or zeros; and the overlap.

    The overlap is the share of the samples that lie on the map's planes. `guess` and `overlap`
    are the last scan's results.
    """
    rows = np.flatnonzero(nodes.log_odds > UNSETTLED)
    if min(len(rows), len(scan.points)) < FEWEST:
        return np.zeros(6), 0.0
    fit = _PointToPlane(scan, nodes, rows[:: 1 + len(rows) // NODES])
    twist = fit.solve(guess, WIDTHS)
    if (found := fit.overlap(twist)) < LOST * overlap:
        wide = guess
        for widths in *WIDE_WIDTHS, WIDTHS:
            wide = fit.solve(wide, widths)
        if fit.overlap(wide) > found / LOST:
            twist, found = wide, fit.overlap(wide)
    small = length(twist[:3]) < LARGEST_SHIFT and length(twist[3:]) < LARGEST_TURN
    better = found > (1 + LEAST_GAIN) * fit.overlap(np.zeros(6)) + 1 / SAMPLES
    return twist * (small and better), found


class _PointToPlane:
    """Samples and nodes, both relative to the sensor. The residuals are linear in the twist."""

    def __init__(self, scan: Scan, nodes: Nodes, rows: np.ndarray) -> None:
        every = 1 + len(scan.points) // SAMPLES
        self._points, ranges = scan.points[::every] - scan.origin, scan.ranges[::every]
        self._noise = scan.noise.at(ranges) + 0.001 * ranges
        self._reaches = LARGEST_SHIFT + LARGEST_TURN * ranges
        # In these units a turn moves the usual sample as far as a shift does.
        self._units = np.repeat([1, ranges.mean()], 3)
        self._nodes, self._rows = nodes, rows
        self._positions = nodes.positions.take(rows, axis=0) - scan.origin

    def solve(self, twist: np.ndarray, widths: tuple[float, ...]) -> np.ndarray:
        """Match the samples with nodes at this twist, and take a step for each width."""
        self._match(twist)
        for width in widths:
            scales = 2 * self._deviations + width * self._reaches[self._matched]
            sums, total = _alignment.normal_equations(
                self._table, twist * self._units, scales, self._deviations
            )
            strengths, directions = np.linalg.eigh(sums[:, :6])
            known = strengths > LEAST_CONSTRAINT * total
            directions = directions[:, known]
            twist = -directions @ (sums[:, 6] @ directions / strengths[known]) / self._units
        return twist

    def overlap(self, twist: np.ndarray) -> float:
        residuals = self._table @ np.append(twist * self._units, 1)
        return float(
            np.sum(1 / (1 + (residuals / (2 * self._deviations)) ** 2)) / len(self._points)
        )

    def _match(self, twist: np.ndarray) -> None:
        points, nodes = self._points, self._nodes
        moved = transform(motion_of(twist, np.zeros(3)), points)
        distances, found = nearest(self._positions, moved)
        rows, positions = self._rows[found], self._positions.take(found, axis=0)
        normals = np.where(
            nodes.planes[rows, None], nodes.local_planes[rows, :3], nodes.normals[rows]
        )
        heights = dot(moved - positions, normals)
        aside = np.sqrt(np.maximum(distances**2 - heights**2, 0))
        matched = (aside < 3 * nodes.spacings[rows]) & (dot(positions, normals) < 0)
        matched &= (nodes.planes[rows] > 0) | (nodes.stored[rows] & (nodes.surfaces[rows] > 0))
        self._matched = kept = np.flatnonzero(matched)
        self._deviations = np.hypot(self._noise, NORMAL_ERROR * aside)[kept]
        # A row for each sample: the Jacobian of its point-to-plane residual, and the residual at
        # zero twist.
        jacobian = np.column_stack([normals, cross(moved - twist[:3], normals)])
        table = np.column_stack([jacobian / self._units, heights - jacobian @ twist])
        # Use only differences between a lone wall's samples: they give its angle, not its distance.
        lone = np.flatnonzero(matched & _on_lone_wall(normals, matched))
        walls = nodes.planes[rows[lone]]
        table[lone[np.lexsort((lone, walls))]] -= table[lone[np.lexsort((-lone, walls))]]
        table[lone] *= np.sqrt(0.5)
        self._table = table[kept]


def _on_lone_wall(normals: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Mask of the samples on a wall with no opposite wall. It may be a lorry driving ahead."""
    upright = np.abs(normals[:, 2]) < LEVEL
    octants = np.round(np.arctan2(normals[:, 1], normals[:, 0]) * 4 / np.pi).astype(int) % 8
    counts = np.bincount(octants, upright & matched, 8)
    opposite = counts[(np.arange(8)[:, None] + (3, 4, 5)) % 8].sum(axis=1)
    return upright & (opposite[octants] < 3)
