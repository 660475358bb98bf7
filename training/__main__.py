"""Rewrite the weights of segmentation, of grasps, or of both. The scenes are the same each time."""

from __future__ import annotations

import json
from pathlib import Path

import click
from tqdm import trange

from gng_perception.grasping.grasps import WEIGHTS as GRASP_WEIGHTS
from gng_perception.objects.scores import WEIGHTS, Score
from training import grasps
from training.examples import example
from training.fit import fit_scores

SCENES, GRASP_SCENES = 1100, 520


@click.command()
@click.argument('names', nargs=-1, type=click.Choice(['objects', 'grasps']))
def main(names: tuple[str, ...]) -> None:
    if not names or 'objects' in names:
        examples = [found for seed in trange(SCENES) if (found := example(seed))]
        _write(WEIGHTS, vars(fit_scores(examples)))
    if not names or 'grasps' in names:
        tables = [t for seed in trange(GRASP_SCENES) for t in grasps.trials(grasps.example(seed))]
        _write(GRASP_WEIGHTS, {'holds': grasps.fit_holding(tables)})


def _write(path: Path, scores: dict[str, Score]) -> None:
    rows = [
        f'"{name}": {json.dumps([v.astype(float).round(4).tolist() for v in vars(score).values()])}'
        for name, score in scores.items()
    ]
    path.write_text('{\n' + ',\n'.join(rows) + '\n}\n')


if __name__ == '__main__':
    main()
