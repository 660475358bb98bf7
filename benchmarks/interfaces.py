"""What a user waits for besides a frame: start-up, whole commands, saving and loading."""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from street_scans import clips

from benchmarks.following import KINECT
from benchmarks.report import cpu_seconds, table
from gng_perception import SceneModel
from gng_perception.io.graph_file import load_graph, save_graph

GNG = Path(sys.executable).with_name('gng')
# Scans of `drive` in a small map, and in a large one.
SCANS = 30, 154
TUM_CAMERA = '517.3,516.5,318.6,255.3'


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table('CPU time, with start-up for commands', ['work', 'time'], _rows(data, Path(folder)))


def _rows(data: Path, folder: Path) -> Iterator[list[str]]:
    gng, templates = partial(_command, GNG), ('--templates', tempfile.mkdtemp(dir=folder))
    yield [
        'import SceneModel',
        _command(sys.executable, '-Ic', 'from gng_perception import SceneModel'),
    ]
    yield ['gng --help', gng('--help')]
    yield ['gng segment, a VGA frame', gng('segment', data / KINECT)]
    for limit in 10, 150:
        desk = data / 'tum_desk', '--intrinsics', TUM_CAMERA, '--limit', limit
        yield [f'gng replay, {limit} frames of tum_desk', gng('replay', *desk, *templates)]

    scene, path, frames = SceneModel(), folder / 'graph.npz', []
    for scan in next(clips(data / 'streets' / 'drive')):
        frames.append(scan.frame)
        scene.update(scan.frame.points, scan.frame.stamp, scan.frame.pose)
        if len(frames) in SCANS:
            size, graph = f'{len(scene):,} nodes', scene.graph
            yield [f'save_graph, {size}', _text(cpu_seconds(partial(save_graph, path, graph), 3))]
            load = cpu_seconds(lambda: SceneModel().load(load_graph(path).graph), 3)
            yield [f'load_graph and load, {size}', _text(load)]
            # Along the last second of the drive.
            start, goal = (frames[row].pose @ (0, 0, -1.73, 1) for row in (-10, -1))
            ends = [
                f'--{name}={x},{y},{z}' for name, (x, y, z, _) in (('from', start), ('to', goal))
            ]
            yield [f'gng route, {size}', gng('route', path, *ends, '-p', 'max_step:=0.1')]


def _command(*words: object) -> str:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    subprocess.run([*map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return _text(used() - before)


def _text(seconds: float) -> str:
    return f'{seconds:.2f} s'
