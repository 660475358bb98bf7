"""The fitted scores of segmentation. `make weights` fits them anew, to ray-cast clutter."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

WEIGHTS = Path(__file__).with_name('weights.json')


@dataclass(frozen=True, eq=False)
class Score:
    """Log-odds from a row of cues, through one layer of rectified units."""

    hidden: np.ndarray  # (cues + 1, units) float32; the last row is the bias
    output: np.ndarray  # (units + 1,)

    def __call__(self, cues: np.ndarray) -> np.ndarray:
        units = np.maximum(cues.astype(np.float32) @ self.hidden[:-1] + self.hidden[-1], 0)
        return units @ self.output[:-1] + self.output[-1]


@dataclass(frozen=True)
class Scores:
    edge: Score  # that an edge's ends are on one thing
    merge: Score  # that two parts are one object
    background: Score  # that a part is a support or a wall


@cache
def read_scores(path: Path) -> dict[str, Score]:
    return {
        name: Score(*(np.array(layer, np.float32) for layer in layers))
        for name, layers in json.loads(path.read_text()).items()
    }


def fitted_scores() -> Scores:
    return Scores(**read_scores(WEIGHTS))
