"""What a user waits for besides a frame: start-up, whole commands, saving and loading."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from street_scans import clips

from benchmarks.following import KINECT
from benchmarks.report import command_seconds, cpu_seconds, gng_seconds, table
from gng_perception import SceneModel
from gng_perception.io.graph_file import load_graph, save_graph

# Scans of `drive` in a small map, and in a large one.
SCANS = 30, 154
UNDER_LIDAR = 0, 0, -1.73, 1
TUM_CAMERA = '517.3,516.5,318.6,255.3'


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        times = [*_commands(data, folder), *_maps(data, Path(folder, 'graph.npz'))]
    rows = [[work, f'{seconds:.2f} s'] for work, seconds in times]
    table('CPU time, with start-up for commands', ['work', 'time'], rows)


def _commands(data: Path, no_templates: str) -> Iterator[tuple[str, float]]:
    code = 'from gng_perception import SceneModel'
    yield 'import SceneModel', command_seconds(sys.executable, '-Ic', code)
    yield 'gng --help', gng_seconds('--help')
    yield 'gng segment, a VGA frame', gng_seconds('segment', data / KINECT)
    yield 'gng grasp, a VGA frame', gng_seconds('grasp', data / KINECT, '--templates', no_templates)
    desk = 'replay', data / 'tum_desk', '--intrinsics', TUM_CAMERA, '--templates', no_templates
    for limit in 10, 150:
        yield f'gng replay, {limit} frames', gng_seconds(*desk, '--limit', limit)
    yield 'gng replay, 150 frames, built-in shapes', gng_seconds(*desk, '-p', 'builtin:=always')


def _maps(data: Path, path: Path) -> Iterator[tuple[str, float]]:
    scene, places = SceneModel(), []
    for frame in (scan.frame for scan in next(clips(data / 'streets' / 'drive'))):
        scene.update(frame.points, frame.stamp, frame.pose)
        places.append(','.join(map(str, frame.pose[:3] @ UNDER_LIDAR)))
        if len(places) in SCANS:
            size = f'{len(scene):,} nodes'
            yield f'save, {size}', cpu_seconds(partial(save_graph, path, scene.graph), 3)
            yield f'load, {size}', cpu_seconds(lambda: SceneModel().load(load_graph(path).graph), 3)
            ends = f'--from={places[-10]}', f'--to={places[-1]}'
            yield f'gng route, {size}', gng_seconds('route', path, *ends, '-p', 'max_step:=0.1')
