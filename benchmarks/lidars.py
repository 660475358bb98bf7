"""A scan's time on each LiDAR, beside a peer that does the same work and two maps that do less."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
from floors import read
from street_scans import clips, description

from benchmarks.report import table
from benchmarks.streets import patchwork
from gng_perception import SceneModel
from gng_perception.geometry import transform
from gng_perception.io.frames import Frame

# The most scans of a clip. In the last row, one scan in so many is played, so most of each is new.
SCANS, STRIDE = 30, 15
# Metres: the maps' voxels, as for a mobile robot.
VOXEL = 0.2
Method = Callable[[Frame], object]


def run(data: Path) -> None:
    rows, names = [], []
    for name, height, recording in _recordings(data):
        methods = {'SceneModel': _scene, 'Patchwork++': partial(patchwork, height)}
        methods |= {'OctoMap': _octomap} if find_spec('pyoctomap') else {}
        methods |= {'DUFOMap': _dufomap} if find_spec('dufomap') else {}
        ours, *others = _median_seconds(list(methods.values()), recording)
        rows.append([name, f'{1000 * ours:.0f} ms', *(f'{ours / each:.2f}×' for each in others)])
        names = [f'over {each}' for each in list(methods)[1:]]
    table('A scan, with its ground and labels', ['scans', 'SceneModel', *names], rows)


def _recordings(data: Path) -> Iterator[tuple[str, float, list[list[Frame]]]]:
    """Each with its sensor's height, as clips of frames."""

    def street(name: str, ring_step: int = 1, stride: int = 1) -> tuple[float, list[list[Frame]]]:
        folder = data / 'streets' / name
        some = (islice(clip, 0, SCANS * stride, stride) for clip in clips(folder, ring_step))
        return description(folder)['sensor_height'], [[s.frame for s in clip] for clip in some]

    for name in 'semantickitti', 'drive', 'argoverse2':
        yield name, *street(name)
    yield 'semantickitti, 16 rings', *street('semantickitti', ring_step=4)
    for name in 'hall', 'office':
        frames = [read(path)[0] for path in sorted((data / 'robots' / name).glob('*.npz'))[:SCANS]]
        yield name, float(frames[0].pose[2, 3]), [frames]
    yield f'drive, every {STRIDE}th', *street('drive', stride=STRIDE)


def _median_seconds(makers: list[Callable[[], Method]], recording: list[list[Frame]]) -> np.ndarray:
    """They take turns, to be under the same load. A clip's first scan does not count."""
    times = []
    for clip in recording:
        methods = [make() for make in makers]
        times += [[_seconds(method, frame) for method in methods] for frame in clip][1:]
    return np.median(times, axis=0)


def _seconds(method: Method, frame: Frame) -> float:
    start = time.process_time()
    method(frame)
    return time.process_time() - start


def _scene() -> Method:
    scene = SceneModel()

    def answer(frame: Frame) -> object:
        scene.update(frame.points, frame.stamp, frame.pose)
        return scene.ground(frame.points), scene.labels(frame.points)

    return answer


def _octomap() -> Method:
    """With one ray for each voxel that has a return, which is its quickest way."""
    from pyoctomap import OcTree

    tree = OcTree(VOXEL)
    return lambda frame: tree.insertPointCloud(
        transform(frame.pose, frame.points.astype(float)), frame.pose[:3, 3].copy(), discretize=True
    )


def _dufomap() -> Method:
    """It tells which points move. Its margins are one voxel."""
    from dufomap import dufomap

    voxels = dufomap(VOXEL, 0.2, 1, num_threads=1)

    def answer(frame: Frame) -> object:
        voxels.run(frame.points, frame.pose)
        return voxels.segment(frame.points, frame.pose)

    return answer
