"""How long it takes to teach, save, load and recall, in Python and through `gng`."""

from __future__ import annotations

import os
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.recall_rivals import seconds_an_object
from benchmarks.report import cpu_seconds, gng_seconds, table
from benchmarks.ycb_views import ORIGIN, segmented, shoot
from gng_perception.formats.meshes import read_mesh
from gng_perception.shapes import ScannedShape, TemplateLibrary, TemplateStore

COUNTS = 10, 200
SCALES = 1, 0.9, 1.1, 0.8, 1.2, 0.7, 1.3  # of the 30 meshes, to have enough templates


def run(data: Path) -> None:
    columns = []
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, ROS_HOME=home):
            columns.append(_seconds(sorted((data / 'ycb').glob('*.ply')), count, Path(home)))
    rows = [[step, *(f'{1000 * each[step]:,.0f} ms' for each in columns)] for step in columns[0]]
    table('CPU time with so many templates stored', ['step', *map(str, COUNTS)], rows)


def _seconds(paths: list[Path], count: int, home: Path) -> dict[str, float]:
    meshes, rng = [read_mesh(path) for path in paths], np.random.default_rng(0)
    shapes = [ScannedShape(scale * m.vertices, m.triangles) for scale in SCALES for m in meshes]
    store = TemplateStore()
    saves = [cpu_seconds(partial(store.save, str(k), shapes[k]), 1) for k in range(count)]
    load = partial(TemplateLibrary, store.folder)
    seconds = {'save a mesh': float(np.median(saves[-5:]))}
    seconds['load all, the first time'] = cpu_seconds(load, 1)
    seconds['load all, once cached'] = cpu_seconds(load, 3)
    memory, samples = load().memory, [segmented('', shoot(mesh, rng)) for mesh in meshes[:10]]
    seconds_an_object(memory, samples)  # what is derived on first use is not counted
    seconds['recall an object'] = seconds_an_object(memory, samples)

    shots = [shoot(meshes[1], rng, yaw=0.5 + turn * np.pi / 2) for turn in range(4)]
    for number, view in enumerate((segmented('', shot) for shot in shots), 1):
        frame = view.points, view.labels, *view.pieces
        teach = partial(memory.teach, 'taught', *frame, new_pose=True, sensor_origin=ORIGIN)
        seconds[f'teach view {number}'] = cpu_seconds(teach, 1)

    np.save(cloud := home / 'cloud.npy', shots[0].points)
    return seconds | {
        'gng templates list': gng_seconds('templates', 'list'),
        'gng templates add': gng_seconds('templates', 'add', 'added', paths[0]),
        'gng teach': gng_seconds('teach', 'shown', cloud),
        'gng recall': min(gng_seconds('recall', cloud) for _ in range(2)),
    }
