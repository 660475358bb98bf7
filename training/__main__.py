"""Rewrite objects/weights.json. It takes ten minutes, and gives the same scenes each time."""

from __future__ import annotations

import json
from dataclasses import asdict

import numpy as np
from tqdm import trange

from gng_perception.objects.scores import WEIGHTS
from training.examples import example
from training.fit import fit_scores

SCENES = 1100


def main() -> None:
    examples = [found for seed in trange(SCENES) if (found := example(seed))]
    rows = [
        f'"{name}": {json.dumps([_rounded(layer) for layer in layers.values()])}'
        for name, layers in asdict(fit_scores(examples)).items()
    ]
    WEIGHTS.write_text('{\n' + ',\n'.join(rows) + '\n}\n')


def _rounded(layer: np.ndarray) -> list:
    return layer.astype(float).round(4).tolist()


if __name__ == '__main__':
    main()
