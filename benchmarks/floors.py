"""The grid and the routes on real robots' recordings, whose poses err."""

from __future__ import annotations

from pathlib import Path

from floors import ROUTES, Recording, floor_scores, small_things

from benchmarks.report import span, table

SEEDS = range(4)


def run(data: Path) -> None:
    rows = []
    for name in 'hall', 'office', 'cabinet':
        recording = Recording(data / 'robots' / name)
        for backwards in False, True:
            runs = [floor_scores(recording, seed, backwards) for seed in SEEDS]
            rows.append(
                [
                    name + ', backwards' * backwards,
                    *(span(getattr(r, k) for r in runs) for k in ('blocked', 'unknown', 'freed')),
                    span((each.routes for each in runs), 'd'),
                    sum(each.collisions for each in runs),
                    f'{1000 * min(each.seconds for each in runs):.0f} ms',
                ]
            )
    header = ['recording', 'floor blocked', 'floor unknown', 'obstacles free']
    table('Real floors', [*header, f'routes of {ROUTES}', 'through obstacles', 'a scan'], rows)
    shares = zip(
        *(small_things(data / 'robots' / 'wheelchair', seed) for seed in SEEDS), strict=True
    )
    table('Called ground, before a wheelchair', ['small things', 'floor'], [map(span, shares)])
