"""Whether a scene lasts: its time, error and memory over a long run."""

from __future__ import annotations

import itertools
import multiprocessing
import time
from pathlib import Path

import numpy as np
from stage import Stage, parade

from benchmarks.report import megabytes, table
from gng_perception import SceneModel
from gng_perception.io.camera import DepthCamera


def run(data: Path) -> None:
    # It has a process to itself, so that its memory is its own.
    with multiprocessing.get_context('spawn').Pool(1) as pool:
        table(
            '20,000 changing frames of 320×240',
            ['frames', 'update', 'error', 'nodes', 'memory of the process'],
            pool.apply(endurance),
        )


def endurance(frames: int = 20_000, reports: int = 5) -> list[list[str]]:
    """The parade, in which the others also come and go, with fresh noise in every frame."""
    stage, scene, rng = Stage(DepthCamera(320, 240)), SceneModel(), np.random.default_rng(0)
    script = enumerate(parade(frames))
    rows, absent = [], 0
    for report in range(1, reports + 1):
        measures = []
        for frame, solids in itertools.islice(script, frames // reports):
            absent = rng.integers(len(solids)) if frame % 20 == 0 else absent
            points = stage.view(*solids[:absent], *solids[absent + 1 :]).points
            start = time.process_time()
            scene.update(points, frame / 30)
            measures.append((time.process_time() - start, scene.error, len(scene)))
        seconds, error, nodes = np.mean(measures, axis=0)
        figures = f'{1000 * seconds:.1f} ms', f'{1000 * error:.1f} mm', f'{nodes:.0f}'
        rows.append([f'to {report * frames // reports:,}', *figures, f'{megabytes():.0f} MB'])
    return rows
