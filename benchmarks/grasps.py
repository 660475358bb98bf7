"""Grasps on real table scenes, with and without templates."""

from __future__ import annotations

from pathlib import Path

from grasp_trials import trials

from benchmarks.report import table


def run(data: Path) -> None:
    folder = data / 'tables'
    rows = [
        [
            name,
            'all' if recalled else 'none',
            count['objects'],
            f'{count["grasped"] / count["objects"]:.0%}',
            f'{count["held"] / count["offered"]:.0%}',
            f'{10_000 * count["seconds"] / count["segments"]:.0f} ms',
        ]
        for name in ('realsense', 'ycbv')
        for recalled, count in trials(folder / name, folder / 'meshes').items()
    ]
    header = ['set', 'templates', 'objects', 'grasped', 'offered that hold', 'ten objects']
    table('Grasps on real cameras', header, rows)
