"""Velocities on real recordings: of still things, and of walkers."""

from __future__ import annotations

from pathlib import Path

from floors import read
from walkers import restless_share, walkers

from benchmarks.report import span, table
from gng_perception.io.sources import open_source

SEEDS = range(4)


def run(data: Path) -> None:
    rows = []
    for name, speed in ('robots/hall', 0.5), ('robots/office', 0.5), ('tum_desk', 0.1):
        paths = sorted((data / name).glob('*.npz'))
        frames = [read(path)[0] for path in paths] or list(open_source(data / name))
        restless = (restless_share(frames, speed, seed) for seed in SEEDS)
        rows.append([name, f'{speed} m/s', span(restless)])
    table('Still things', ['recording', 'speed', 'frames with an object over it'], rows)
    shares = zip(*(walkers(data / 'robots' / 'factory', seed) for seed in SEEDS), strict=True)
    table('Walkers in a factory', ['people found', 'speed right'], [map(span, shares)])
