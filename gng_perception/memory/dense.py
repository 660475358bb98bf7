"""The dense Hopfield network, in which the patterns compete for a state through a softmax."""

from __future__ import annotations

import numpy as np

from gng_perception.memory._loops import sweep_dense

SHARPNESS = 4.0  # a pattern that is one cell nearer than another outweighs it 3,000 times


def boltzmann_weights(energies: np.ndarray, temperature: float) -> np.ndarray:
    """The probability of each alternative at a temperature above zero."""
    weights = np.exp((energies.min() - energies) / temperature)
    return weights / weights.sum()


class DenseNetwork:
    """The energy -log Σ exp(β pattern·s) / β."""

    def __init__(self, patterns: np.ndarray) -> None:
        # A row for each cell, so that flipping a cell reads one run of memory.
        self.table = np.ascontiguousarray(patterns.T, np.int8)

    def overlaps(self, state: np.ndarray) -> np.ndarray:
        """For each pattern, the cells that agree with `state` less those that disagree."""
        return state @ self.table

    def energy(self, state: np.ndarray) -> float:
        return float(-np.logaddexp.reduce(SHARPNESS * self.overlaps(state)) / SHARPNESS)

    def fields(self, state: np.ndarray) -> np.ndarray:
        """How strongly each cell is drawn to be on: the patterns' weighted mean."""
        return self.table @ boltzmann_weights(-self.overlaps(state), 1 / SHARPNESS)

    def sweep(self, state: np.ndarray, cells: np.ndarray, allowances: np.ndarray) -> None:
        """Flip each of `cells` in turn, in place, if the energy rises by less than allowed."""
        sweep_dense(self.table, SHARPNESS, state, cells, allowances)
