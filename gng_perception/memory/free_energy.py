"""The free-energy landscape around a cue, along its overlap with each stored pattern."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gng_perception.memory.hopfield import HopfieldMemory

MAX_BINS = 50


@dataclass(frozen=True)
class FreeEnergyMap:
    """Arrays have a row for each stored pattern."""

    names: list[str]
    temperature: float
    bin_edges: np.ndarray  # of the overlap, from -1 to 1
    free_energy: np.ndarray  # -T log(share of the samples in each bin); inf where there were none
    cue_overlaps: np.ndarray  # where the cue itself lies
    shares: np.ndarray  # of the samples that lay nearer to this pattern than to any other


def free_energy_map(
    memory: HopfieldMemory,
    cue: ArrayLike,
    temperature: float = 0.6,
    chains: int = 40,
    sweeps: int = 50,
) -> FreeEnergyMap:
    """Sample short Metropolis chains from `cue`, which map the basins within its reach."""
    if not (temperature > 0 and chains > 0 and sweeps > 0):
        raise ValueError('a free-energy map needs a temperature, chains and sweeps above zero')
    rows = memory.patterns.reshape(len(memory.names), -1)
    cells = rows.shape[1]
    seeds = range(memory.parameters.seed * chains, (memory.parameters.seed + 1) * chains)
    overlaps = np.hstack(
        [
            rows @ memory.sample(cue, temperature, sweeps, seed).reshape(sweeps, -1).T
            for seed in seeds
        ]
    )
    # Overlaps come in steps of two cells, and each bin must hold equally many of those steps.
    width = 2 * (cells // MAX_BINS + 1)
    edges = np.arange(cells + 1, -cells - 1 - width, -width)[::-1]
    counts = np.array([np.histogram(row, edges)[0] for row in overlaps])
    nearest = overlaps == overlaps.max(axis=0)
    with np.errstate(divide='ignore'):
        free_energy = temperature * np.log(overlaps.shape[1] / counts)
    shares = (nearest / nearest.sum(axis=0)).mean(axis=1)
    return FreeEnergyMap(
        memory.names, temperature, edges / cells, free_energy, memory.overlaps(cue), shares
    )
