"""Segmentation beside the Open3D pipeline, and id switches."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
from labelled import LabelledScene, scores
from stage import Stage, id_switches

from benchmarks import osd
from benchmarks.report import cpu_seconds, table
from gng_perception import SceneModel
from gng_perception.io.camera import DepthCamera

UPDATES = 30


def run(data: Path) -> None:
    scenes, results = [], []
    for scene in osd.scenes(data):
        scenes.append((scene.name.rstrip('0123456789'), scene.category))
        results.append(measure(scene))

    groups = {'all': np.ones(len(scenes), bool)}
    sets, categories = np.transpose(scenes)
    groups |= {f'{name} scenes': sets == name for name in ('learn', 'test')}
    groups |= {
        f'test: {c}': (sets == 'test') & (categories == c) for c in dict.fromkeys(categories)
    }
    rows = []
    for name, chosen in groups.items():
        *means, ours, theirs = np.mean(np.compress(chosen, results, axis=0), axis=0)
        times = f'{1000 * ours:.1f}', f'{1000 * theirs:.1f}', f'{ours / theirs:.2f}×'
        rows.append([name, chosen.sum(), *(f'{score:.3f}' for score in means), *times])
    header = ['scenes', 'count', 'overlap F', 'F75', 'Open3D F', 'Open3D F75', 'ms', 'Open3D ms']
    table('Segmentation of real table scenes', [*header, 'time'], rows)

    switches, hidden = id_switches(SceneModel(), Stage(DepthCamera()), 300)
    header = ['frames', 'of them with one object hidden', 'id switches']
    table('Tracking five objects, one moving behind another', header, [[300, hidden, switches]])


def measure(scene: LabelledScene) -> list[float]:
    """Both methods' scores and times. They take turns, to be under the same load."""
    model, cloud = SceneModel(), osd.open3d_cloud(scene.points)
    update, pipeline = partial(model.update, scene.points), partial(osd.open3d_pipeline, cloud)
    # Each mean spans whole rounds of the work that is not done in every frame.
    times = [
        (cpu_seconds(lambda: [update() for _ in range(4)], 1) / 4, cpu_seconds(pipeline, 1))
        for _ in range(UPDATES // 4)
    ]
    for _ in range(UPDATES % 4):
        update()
    return [
        *scores(model.labels(scene.points), scene.truth),
        *scores(osd.spread_labels(*pipeline(), scene.points), scene.truth),
        *np.median(times, axis=0),
    ]
