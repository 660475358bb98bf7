"""The last stage of `fit`: batch refinement of a grown gas.

Single steps never converge, since each sample pulls at its winner. Here every node moves straight
to the mean of the points that it wins, as in Lloyd's algorithm, which is where a vanishing rate
would leave it. The least useful nodes jump to where the error is largest.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gng_perception.gas._network import Network
from gng_perception.gas.graph import stranded
from gng_perception.gas.utility import least_useful, worthwhile_moves
from gng_perception.geometry import dot

# Converged: a round lowers the squared error by less than this share.
TOLERANCE = 3e-4
MAX_ROUNDS = 100
# Jumps disturb their surroundings, so only this many rounds have them.
JUMPING_ROUNDS = 40
# The share of a node's error that a second node beside it saves, on an even surface.
SPLIT_SAVING = 0.5


def rms_error(network: Network, points: np.ndarray) -> float:
    offsets = points - network.positions().take(network.nearest_two(points)[:, 0], axis=0)
    return float(np.sqrt(dot(offsets, offsets).mean()))


def settle(
    network: Network, points: np.ndarray, rng: np.random.Generator, report: Callable[[], object]
) -> None:
    last_error = np.inf
    for turn in range(MAX_ROUNDS):
        positions, pairs = network.positions(), network.nearest_two(points)
        winners, count = pairs[:, 0].astype(np.intp), len(positions)
        offsets, detours = points - positions.take(pairs.T, axis=0)
        squared = dot(offsets, offsets)
        wins = np.bincount(winners, minlength=count)
        for axis in range(3):
            positions[:, axis] += np.bincount(winners, offsets[:, axis], count) / wins.clip(1)

        jumps = 0
        if turn < JUMPING_ROUNDS and turn % 2 == 0:
            errors = np.bincount(winners, squared, count)
            utilities = np.bincount(winners, dot(detours, detours), count) - errors
            movers, hosts = _jumps(utilities, errors, pairs)
            positions[movers] = points[_far_points(winners, squared, rng, count)[hosts]]
            jumps = len(movers)
        network.place(positions)
        if turn % 5 == 0:
            report()

        if not jumps and 0 <= last_error - squared.sum() <= TOLERANCE * squared.sum():
            break
        last_error = squared.sum()
    _rewire(network, points)


def _jumps(
    utilities: np.ndarray, errors: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes that would lower the error more elsewhere, and the node to join for each."""
    movers = least_useful(pairs.astype(np.int64), utilities)
    hosts = np.argsort(-errors, kind='stable')
    count = worthwhile_moves(utilities[movers], errors[hosts], 1 / SPLIT_SAVING)
    return movers[:count], hosts[:count]


def _far_points(
    winners: np.ndarray, squared: np.ndarray, rng: np.random.Generator, count: int
) -> np.ndarray:
    """For each node one of the points that it wins, drawn in proportion to its error."""
    totals = np.bincount(winners, squared, count)
    draws = np.cumsum(totals) - totals * rng.random(count)
    order = np.argsort(winners, kind='stable')
    return order[np.searchsorted(np.cumsum(squared[order]), draws).clip(max=len(order) - 1)]


def _rewire(network: Network, points: np.ndarray) -> None:
    """Drop the nodes that win nothing, and keep just the edges that some point would renew."""
    idle = np.bincount(network.nearest_two(points)[:, 0], minlength=len(network)) == 0
    if len(network) - idle.sum() >= 2:
        network.remove(np.flatnonzero(idle))
    network.cut(network.edges())
    network.link(network.nearest_two(points))
    network.remove(stranded(len(network), network.edges()))
