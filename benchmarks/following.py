"""How fast a scene is learned and followed, and how that scales."""

from __future__ import annotations

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

import numpy as np
from stage import Stage, covered, ghosts, on_table

from benchmarks.report import cpu_seconds, megabytes, table
from gng_perception import GrowingNeuralGas, SceneModel
from gng_perception.geometry import make_pose
from gng_perception.io.camera import DepthCamera
from gng_perception.io.clouds import read_cloud
from gng_perception.io.sources import open_source
from gng_perception.io.tabletop import CAMERA_POSE, ROOM, things

KINECT = 'formats/milk_cartoon_all_small_clorox.pcd'
WARM_UP, PATIENCE = 60, 300  # frames


def run(data: Path) -> None:
    table(
        "SceneModel.update on a real VGA frame, beside Open3D's 5 mm voxel_down_sample",
        ['objects', 'update', 'voxel_down_sample', 'ratio'],
        update_times(read_cloud(data / KINECT).astype(np.float32)),
    )
    table(
        'A real camera that moves over a cluttered desk, with its poses',
        ['work', 'mean', 'ratio', 'median', 'ratio'],
        moving_times(data),
    )
    table(
        'Frames until a moved box is covered and its ghost is gone; the worst of five moves',
        ['learner', 'to cover', 'to clear'],
        following(),
    )
    # Each of these has a process to itself, so that its memory is its own.
    with multiprocessing.get_context('spawn').Pool(1, maxtasksperchild=1) as pool:
        cases = (320, 2000), (1012, 2000), (3200, 2000), (1280, 200), (1280, 2000)
        table(
            'Ten times the points; ten times the nodes',
            ['points', 'view_nodes', 'nodes', 'update', 'peak memory, without the cloud'],
            [scaling(pool, *case) for case in cases],
        )


def update_times(points: np.ndarray) -> Iterator[list[str]]:
    from benchmarks.osd import open3d_cloud  # which the other processes should not pay for

    thin = partial(open3d_cloud(points).voxel_down_sample, 0.005)
    for find_objects in False, True:
        update = partial(SceneModel(find_objects=find_objects).update, points)
        rounds = [(cpu_seconds(update, 4), cpu_seconds(thin, 2)) for _ in range(15)]
        ours, theirs = 1000 * np.median(rounds, axis=0)
        yield [
            'with' if find_objects else 'without',
            f'{ours:.1f} ms',
            f'{theirs:.1f} ms',
            f'{ours / theirs:.2f}×',
        ]


def moving_times(data: Path) -> Iterator[list[str]]:
    """Each scene takes turns with Open3D on each frame, to be under the same load."""
    from benchmarks.osd import open3d_cloud

    for view_nodes in 0, 1000, 3000:
        scene, times = SceneModel(view_nodes=view_nodes), []
        for frame in open_source(data / 'tum_desk'):
            points = frame.points.astype('f4')
            work = (
                partial(open3d_cloud(points).voxel_down_sample, 0.005),
                partial(scene.update, points, frame.stamp, frame.pose),
                partial(scene.labels, points),
            )
            times.append([1000 * cpu_seconds(each, 1) for each in work])
        means, medians = np.mean(times[10:], axis=0), np.median(times[10:], axis=0)
        rows = {0: 'voxel_down_sample', 1: 'update', 2: 'labels'}
        for k, name in ({1: f'update, view_nodes {view_nodes:,}'} if view_nodes else rows).items():
            ratios = f'{means[k] / means[0]:.2f}×', f'{medians[k] / medians[0]:.2f}×'
            yield [name, f'{means[k]:.1f} ms', ratios[0], f'{medians[k]:.1f} ms', ratios[1]]


def following() -> Iterator[list[str]]:
    stage = Stage(DepthCamera(noise=0.0005))
    scene = SceneModel()
    yield ['SceneModel', *_follow(stage, scene, scene.update)]

    # Other views fill this one up to its cap first.
    full = SceneModel(view_nodes=1000, max_nodes=2000)
    for place in range(1, 6):
        full.update(stage.view().points, sensor_pose=make_pose((20 * place, 0, 0)) @ CAMERA_POSE)
    assert full.evicted
    yield ['SceneModel, full at 2,000 nodes', *_follow(stage, full, full.update)]

    gas = GrowingNeuralGas(max_nodes=len(scene)).fit(stage.view().points)
    learn = partial(gas.partial_fit, steps=scene.parameters.steps_per_frame)
    yield ['plain GNG, as many nodes and steps', *_follow(stage, gas, learn)]


def _follow(stage: Stage, learner: Any, learn: Callable[[np.ndarray], object]) -> list[str]:
    places = (0, 0.3), (0.1, -0.3), (-0.2, 0), (0.25, 0.2), (-0.1, -0.35), (0.2, -0.05)
    boxes = [on_table('box', (0.12, 0.16, 0.25), x, y, yaw=4 * y) for x, y in places]
    for _ in range(WARM_UP):
        learn(stage.view(boxes[0]).points)
    to_cover = to_clear = 1
    for box in boxes[1:]:
        for frame in range(1, PATIENCE + 1):
            view = stage.view(box)
            learn(view.points)
            graph = learner.graph
            bare = not covered(graph, view.points[view.solids == 0])
            haunted = ghosts(graph.positions, [*ROOM, box], CAMERA_POSE) > 0
            to_cover = max(to_cover, (frame + 1) * bare)
            to_clear = max(to_clear, (frame + 1) * haunted)
            if not bare and (not haunted or to_clear > PATIENCE):
                break
    return [f'over {PATIENCE}' if n > PATIENCE else str(n) for n in (to_cover, to_clear)]


def scaling(pool: Pool, width: int, view_nodes: int) -> list[str]:
    points = Stage(DepthCamera(width, width * 3 // 4, noise=0.0003)).view(*things()).points
    with tempfile.NamedTemporaryFile(suffix='.npy') as file:
        np.save(file.name, points)
        return pool.apply(_learn_file, (file.name, view_nodes))


def _learn_file(path: str, view_nodes: int) -> list[str]:
    points = np.load(path)
    before, scene = megabytes(), SceneModel(view_nodes=view_nodes)
    seconds = cpu_seconds(partial(scene.update, points), 21)
    memory = f'{megabytes("VmHWM") - before:.0f} MB'
    return [
        f'{len(points):,}',
        f'{view_nodes:,}',
        f'{len(scene):,}',
        f'{1000 * seconds:.1f} ms',
        memory,
    ]
