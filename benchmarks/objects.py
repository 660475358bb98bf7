"""Segmentation beside the Open3D pipeline, and how steady the objects are."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from labelled import CLUTTER, LabelledScene, on_labelled, overlaps, scores, table_scenes
from stage import Stage, id_switches
from steadiness import steadiness

from benchmarks import osd
from benchmarks.report import cpu_seconds, table
from gng_perception import SceneModel
from gng_perception.io.camera import DepthCamera
from gng_perception.io.sources import open_source

UPDATES = 30  # on the first frame of a sequence; the others get one each
TABLES = 'ycbv', 'realsense', 'hots', 'bin', 'stereo', 'dexycb', *CLUTTER
SEEDS = 3


def run(data: Path) -> None:
    rows = []
    for name in TABLES:
        results = [list(measure_set(data / 'tables' / name, seed)) for seed in range(SEEDS)]
        f, others, their_f, their_others = np.mean(results, axis=(0, 1))
        figures = f'{f:.3f}', f'{their_f:.3f}', f'{others:.1f}', f'{their_others:.1f}'
        rows.append([name, len(results[0]), *figures])
    header = ['set', 'frames', 'overlap F', 'Open3D F', 'other segments', 'with Open3D']
    table('Segmentation on real cameras', header, rows)
    run_osd(data)

    desk = steadiness(open_source(data / 'tum_desk'))
    row = [f'{desk.objects:.0f}', desk.ids, f'{desk.come_or_go:.1%}', f'{desk.turn:.1f}°']
    header = ['objects in a frame', 'ids', 'come or go in a frame', 'a box turns by']
    table('A still desk and a moving camera', header, [row])

    switches, hidden = id_switches(SceneModel(), Stage(DepthCamera()), 300)
    header = ['frames', 'of them with one object hidden', 'id switches']
    table('Tracking five objects, one moving behind another', header, [[300, hidden, switches]])


def measure_set(folder: Path, seed: int) -> Iterator[list[float]]:
    """For each frame and both methods, F on the labelled objects, and the other segments."""
    sequence = None
    for scene in table_scenes(folder):
        if sequence != (sequence := scene.category):
            model = SceneModel(seed=seed)
            for _ in range(UPDATES - 1):
                model.update(scene.points, colours=scene.colours)
        model.update(scene.points, colours=scene.colours)
        theirs = osd.open3d_pipeline(osd.open3d_cloud(scene.points))
        row = []
        for found in model.labels(scene.points), osd.spread_labels(*theirs, scene.points):
            others = np.count_nonzero(~on_labelled(overlaps(found, scene.truth)))
            row += [scores(found, scene.truth, all_labelled=False)[0], others]
        yield row


def run_osd(data: Path) -> None:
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
    table('Segmentation of OSD', [*header, 'time'], rows)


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
