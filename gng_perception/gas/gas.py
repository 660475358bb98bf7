"""Growing Neural Gas for a set of 2-D or 3-D points."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.gas._learner import Learner
from gng_perception.gas._network import Network
from gng_perception.gas.graph import Graph
from gng_perception.gas.parameters import GasParameters
from gng_perception.gas.settling import rms_error, settle
from gng_perception.parameters import Spec

# Control returns to Python after this many steps, so that Ctrl-C works.
CHUNK = 250_000
# More points for each node than this no longer change where the nodes settle.
POINTS_PER_NODE = 300
# The squares of distances must neither overflow nor vanish.
LARGEST_COORDINATE = 1e100

_STEPS = Spec(0, 'A number of learning steps.', low=0)
_ERROR = Spec(0.0, 'An RMS distance.', low=0)


class GrowingNeuralGas:
    """Learns a graph whose nodes lie on the points and whose edges follow their topology.

    The keyword arguments are the fields of `GasParameters`.
    """

    def __init__(self, **parameters: Any) -> None:
        self.parameters = GasParameters().changed(parameters)
        self._reset()

    @property
    def graph(self) -> Graph:
        positions = self._network.positions()[:, : self._dimensions]
        return Graph(positions, self._network.edges(), self._network.ids())

    @property
    def steps(self) -> int:
        """How many learning steps it has taken."""
        return self._learner.steps

    def fit(
        self,
        points: ArrayLike,
        *,
        max_steps: int | None = None,
        target_error: float | None = None,
        progress: Callable[[GrowingNeuralGas], object] | None = None,
    ) -> GrowingNeuralGas:
        """Learn afresh: grow to `max_nodes`, then let the nodes settle until they have converged.

        It stops sooner after `max_steps` steps, or once `error` is at most `target_error`.
        `progress` is called with the gas each time that it has grown by a few percent, and now
        and then as it settles.
        """
        limit = math.inf if max_steps is None else _STEPS.check('max_steps', max_steps)
        target = None if target_error is None else _ERROR.check('target_error', target_error)
        samples, dimensions = _samples(points)
        self._start(samples, dimensions)
        survey = self._subsample(samples)
        size = min(self.parameters.max_nodes, max(len(np.unique(survey, axis=0)), 2))

        # Limit the steps: growth stalls if nodes lose their edges as fast as they are inserted.
        interval = self.parameters.insertion_interval
        while len(self._network) < size and self.steps < 3 * size * interval:
            steps = interval * (1 + len(self._network) // 25)
            self._learn(samples, int(min(steps, limit - self.steps)), size)
            if progress:
                progress(self)
            if self.steps >= limit:
                return self
            if target is not None and rms_error(self._network, survey) <= target:
                return self
        settle(self._network, survey, self._rng, lambda: progress and progress(self))
        return self

    def partial_fit(self, points: ArrayLike, steps: int = 10_000) -> GrowingNeuralGas:
        """Take `steps` more learning steps, each on a point drawn at random."""
        steps = _STEPS.check('steps', steps)
        if not len(self._network):
            self._start(*_samples(points))
        self._learn(self._checked_samples(points), steps, self.parameters.max_nodes)
        return self

    def nearest_two(self, points: ArrayLike) -> np.ndarray:
        """For each point, the rows in `graph.positions` of its nearest and second nearest node."""
        return self._network.nearest_two(self._checked_samples(points))

    def error(self, points: ArrayLike) -> float:
        """The RMS distance from the points to their nearest nodes."""
        return rms_error(self._network, self._checked_samples(points))

    def _reset(self) -> None:
        self._rng = np.random.default_rng(self.parameters.seed)
        self._network = Network()
        self._learner = Learner(self._network)
        self._dimensions = 3

    def _start(self, samples: np.ndarray, dimensions: int) -> None:
        if (samples == samples[0]).all():
            raise ValueError('a graph needs at least two different points')
        self._reset()
        first = self._rng.choice(samples)
        others = np.flatnonzero((samples != first).any(axis=1))
        self._network.add(np.array([first, samples[self._rng.choice(others)]]))
        self._network.link(np.array([[0, 1]], np.intc))
        self._dimensions = dimensions

    def _subsample(self, samples: np.ndarray) -> np.ndarray:
        enough = max(POINTS_PER_NODE * self.parameters.max_nodes, 100_000)
        if len(samples) <= enough:
            return samples
        return samples[np.sort(self._rng.choice(len(samples), enough, replace=False))]

    def _learn(self, samples: np.ndarray, steps: int, max_nodes: int) -> None:
        for done in range(0, steps, CHUNK):
            order = self._rng.integers(len(samples), size=min(CHUNK, steps - done))
            self._learner.learn(samples, order, self.parameters, max_nodes)

    def _checked_samples(self, points: ArrayLike) -> np.ndarray:
        samples, dimensions = _samples(points)
        if not len(self._network):
            raise ValueError('there is no graph yet: call fit or partial_fit first')
        if dimensions != self._dimensions:
            raise ValueError(f'the graph is {self._dimensions}-D but the points are {dimensions}-D')
        return samples


def _samples(points: ArrayLike) -> tuple[np.ndarray, int]:
    """Validate the points. Return them as contiguous 3-D float64, and their original dimension."""
    array = np.asarray(points, dtype=np.float64)
    if array.ndim != 2 or array.shape[1] not in (2, 3) or not len(array):
        raise ValueError(f'points must have shape (n, 2) or (n, 3) with n > 0, not {array.shape}')
    if not max(array.max(), -array.min()) < LARGEST_COORDINATE:
        raise ValueError(
            f'points must be finite and below {LARGEST_COORDINATE:g}; '
            'drop NaN and inf with points[np.isfinite(points).all(axis=1)]'
        )
    dimensions = array.shape[1]
    if dimensions == 2:
        array = np.column_stack([array, np.zeros(len(array))])
    return np.ascontiguousarray(array), dimensions
