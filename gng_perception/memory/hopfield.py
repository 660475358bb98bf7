"""An associative memory: store patterns, then recall one from a noisy or partial cue."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.memory.dense import DenseNetwork
from gng_perception.memory.pairwise import STORAGE_RULES, PairwiseNetwork
from gng_perception.parameters import Parameters, parameter

RULES = (*STORAGE_RULES, 'dense')
DYNAMICS = ('synchronous', 'asynchronous', 'boltzmann')
TIE = 1e-9  # a smaller change of energy is rounding, and flips nothing


@dataclass(frozen=True)
class MemoryParameters(Parameters):
    rule: str = parameter(
        'dense', 'How patterns are stored. Only dense keeps many similar ones apart.', choices=RULES
    )
    dynamics: str = parameter(
        'asynchronous',
        'How a cue settles: all cells at once, one at a time, or one at a time with thermal noise.',
        choices=DYNAMICS,
    )
    temperature: float = parameter(
        0.3,
        'Where the boltzmann dynamics start to cool from. Above about 1 the cue is forgotten.',
        low=0,
        high=100,
    )
    annealing_sweeps: int = parameter(
        30, 'Passes over the cells in which the boltzmann dynamics cool to zero.', low=1, high=10000
    )
    seed: int = parameter(0, 'Seeds the order of updates and the thermal noise.', low=0)


class Outcome(Enum):
    STORED = 'a stored pattern'
    SPURIOUS = 'a spurious state'
    CYCLE = 'a two-cycle'


@dataclass(frozen=True)
class Recall:
    """The state in which a cue settled, and how it got there."""

    state: np.ndarray  # +1 and -1, in the shape of the patterns
    energies: np.ndarray  # of the cue, then after each sweep
    outcome: Outcome
    name: str | None  # of the stored pattern that it ended in


class HopfieldMemory:
    """Patterns of one shape, whose cells are +1 (on), -1 (off) or 0 (unobserved).

    `patterns` maps names to patterns, or lists patterns, which are then named '0', '1' and so on.
    The keywords are those of `MemoryParameters`.
    """

    def __init__(self, patterns: Mapping[str, ArrayLike] | ArrayLike, **parameters: Any) -> None:
        self.parameters = MemoryParameters().changed(parameters)
        named = isinstance(patterns, Mapping)
        items: list[Any] = list(patterns.items() if named else enumerate(patterns))  # type: ignore
        self.names = [str(name) for name, _ in items]
        arrays = [_cells(pattern, f'pattern {name}') for name, pattern in items]
        shapes = {array.shape for array in arrays}
        if len(shapes) != 1 or not arrays[0].size:
            raise ValueError(f'expected one or more patterns of one shape, not {sorted(shapes)}')
        self.shape = shapes.pop()
        self.patterns = np.array(arrays)
        if not (self.patterns < 0).any():
            raise ValueError('no pattern has a cell that is off: write off as -1, or pass booleans')
        self._rows = self.patterns.reshape(len(arrays), -1)
        rule = self.parameters.rule
        self.network: DenseNetwork | PairwiseNetwork = (
            DenseNetwork(self._rows) if rule == 'dense' else PairwiseNetwork(self._rows, rule)
        )

    def recall(self, cue: ArrayLike, **parameters: Any) -> Recall:
        """Let `cue` settle. The keywords change the dynamics for this call alone."""
        settings = self.parameters.changed(parameters)
        if settings.rule != self.parameters.rule:
            raise ValueError('the rule is fixed when the patterns are stored')
        state = self._state(cue)
        if not state.any():
            raise ValueError('the cue has no observed cell')
        energies = [self.network.energy(state)]
        energies += [self.network.energy(state) for _ in self._settle(state, settings)]

        if settings.dynamics == 'synchronous' and (self._step(state) != state).any():
            return Recall(state.reshape(self.shape), np.array(energies), Outcome.CYCLE, None)
        overlaps = self._rows @ state
        equal = np.flatnonzero((overlaps == np.abs(self._rows).sum(axis=1)) & (overlaps > 0))
        name = self.names[max(equal, key=overlaps.__getitem__)] if len(equal) else None
        outcome = Outcome.SPURIOUS if name is None else Outcome.STORED
        return Recall(state.reshape(self.shape), np.array(energies), outcome, name)

    def sample(self, cue: ArrayLike, temperature: float, sweeps: int, seed: int = 0) -> np.ndarray:
        """The state after each sweep of a Metropolis chain that starts at `cue`."""
        settings = self.parameters.changed({'temperature': temperature, 'seed': seed})
        state, rng = self._state(cue), np.random.default_rng(settings.seed)
        states = np.empty((sweeps, len(state)), np.int8)
        for sweep in range(sweeps):
            self._sweep(state, settings.temperature, rng)
            states[sweep] = state
        return states.reshape(sweeps, *self.shape)

    def energy(self, state: ArrayLike) -> float:
        return self.network.energy(self._state(state))

    def overlaps(self, state: ArrayLike) -> np.ndarray:
        """How the observed cells agree with each pattern, from -1 (opposite) to 1 (equal)."""
        cells = self._state(state)
        return self._rows @ cells / max(np.count_nonzero(cells), 1)

    def is_stable(self, state: ArrayLike) -> bool:
        """Whether no cell of `state` would change."""
        cells = self._state(state)
        settled = cells.copy()
        self._sweep(settled, 0, np.random.default_rng(0))
        return bool((settled * cells >= 0).all())

    def _settle(self, state: np.ndarray, settings: MemoryParameters) -> Iterator[None]:
        """Change `state` in place, pausing after each sweep, until it repeats itself."""
        rng = np.random.default_rng(settings.seed)
        if settings.dynamics == 'boltzmann':
            for temperature in np.linspace(settings.temperature, 0, settings.annealing_sweeps):
                self._sweep(state, temperature, rng)
                yield
        visited = set()
        while state.tobytes() not in visited:
            visited.add(state.tobytes())
            if settings.dynamics == 'synchronous':
                state[:] = self._step(state)
            else:
                self._sweep(state, 0, rng)
            yield

    def _step(self, state: np.ndarray) -> np.ndarray:
        """All cells follow their fields at once. A tie keeps a cell on, or else turns it off."""
        return np.where(self.network.fields(state) + TIE * (state - 0.5) > 0, 1.0, -1.0)

    def _sweep(self, state: np.ndarray, temperature: float, rng: np.random.Generator) -> None:
        """One Metropolis sweep: a flip is accepted with probability min(1, exp(-ΔE / T))."""
        count = len(state)
        cells = rng.permutation(count)
        if temperature > 0 and state.all():
            # Visiting each cell exactly once would make a hot chain alternate between two states.
            cells = rng.integers(count, size=count + rng.integers(2))
        self.network.sweep(state, cells, temperature * rng.exponential(size=len(cells)) - TIE)

    def _state(self, cue: ArrayLike) -> np.ndarray:
        cells = _cells(cue, 'the cue')
        if cells.shape != self.shape:
            raise ValueError(f'the cue has the shape {cells.shape}, the patterns {self.shape}')
        return cells.ravel()


def _cells(pattern: ArrayLike, what: str) -> np.ndarray:
    array = np.asarray(pattern)
    cells = np.where(array, 1.0, -1.0) if array.dtype == bool else array.astype(float)
    if not np.isin(cells, (-1, 0, 1)).all():
        raise ValueError(f'{what} must hold only +1 (on), -1 (off) and 0 (unobserved), or booleans')
    return cells
