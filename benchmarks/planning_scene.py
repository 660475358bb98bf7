"""How much of what real cameras see is in MoveIt's scene, and how much free space that fills."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from labelled import table_scenes
from scipy.spatial import cKDTree

from benchmarks.driver import share_of_a_core
from benchmarks.report import table
from gng_perception import SceneModel, ShapeMemory
from gng_perception.geometry import frame_around, inverse, length, make_pose, transform, unit
from gng_perception.geometry.boxes import Box
from gng_perception.geometry.planes import fit_plane, ransac_plane
from gng_perception.io.camera import Solid
from gng_perception.io.frames import Frame
from gng_perception.io.tabletop import TABLE_HEIGHT, things
from gng_perception.pipeline import Pipeline
from gng_perception.world.overlap import in_any
from gng_perception.world.planning_scene import PlanningScene

UPDATES, FRAMES = 15, 5  # on each frame, and of each set
REACH = 1.2  # metres from the camera
SAMPLES = 20_000


def learned(folder: Path, count: int) -> Iterator[tuple[Pipeline, np.ndarray, np.ndarray]]:
    """Frames in a world whose z is the largest plane's normal, with the camera's place there."""
    step = max(len(list(folder.glob('*.npz'))) // count, 1)
    for scene in list(table_scenes(folder, step))[:count]:
        points = scene.points[length(scene.points) < REACH].astype(float)
        eye, rng = np.zeros(3), np.random.default_rng(0)
        plane = ransac_plane(points, 0.005, eye, rng)
        plane = fit_plane(points[np.abs(plane.heights(points)) < 0.005], eye)
        pose = make_pose((0, 0, -plane.offset))
        pose[:3, :3] = frame_around(plane.normal).T
        pipeline = Pipeline(SceneModel(), ShapeMemory())
        for update in range(UPDATES):
            pipeline.learn(Frame(scene.points, 1 + update / 15, 'camera', pose), 'world')
        pipeline.recall()
        yield pipeline, pose[:3, 3], transform(pose, points)


def run(data: Path) -> None:
    rows = []
    for folder in sorted((data / 'tables').iterdir()):
        if scores := [_score(*each) for each in learned(folder, FRAMES)]:
            seen, filled, bodies, solids, seconds = np.transpose(scores)
            shares = f'{seen.mean():.1%}', f'{seen.min():.1%}', f'{filled.mean():.1%}'
            counts = f'{bodies.mean():.0f}', f'{solids.mean():.0f}', f'{1000 * seconds.mean():.0f}'
            rows.append([folder.name, len(scores), *shares, *counts])
    header = ['set', 'frames', 'seen points in the scene', 'worst frame', 'free space filled']
    table('The planning scene on real cameras', [*header, 'bodies', 'boxes', 'ms'], rows)
    node_load()


def node_load() -> None:
    try:
        from moveit_cell import running
    except pytest.skip.Exception as reason:
        print(f"\nThe node's load is not measured: {reason}")
        return
    with running() as cell:
        shares = [share_of_a_core(cell.node, time.sleep)]
        cell.things += [cell.at(each, (0.55, 0.05, -TABLE_HEIGHT)) for each in things()]
        cell.things.append(Solid('box', (0.02, 0.8, 0.45), (1.0, 0, 0)))
        shares.append(share_of_a_core(cell.node, cell.wait))
    header = ['no input', 'five objects and a panel, at 10 Hz']
    table('planning_scene_node beside move_group, in shares of a core', header, [shares])


def _score(pipeline: Pipeline, eye: np.ndarray, points: np.ndarray) -> tuple[float, ...]:
    """Free space is sampled 3 to 15 cm before the points, and over 2 cm from any of them."""
    scene, started = PlanningScene(ShapeMemory()), time.process_time()
    scene.set_base(eye, [])
    scene.reach = REACH + 0.1
    scene.set_objects('world', pipeline.named_objects)
    scene.set_graph('world', pipeline.scene.graph)
    bodies = [change.body for change in scene.changes(None)]
    seconds = time.process_time() - started

    boxes = [Box(b.pose @ s.pose, np.array(s.dimensions)) for b in bodies for s in b.solids]
    rng = np.random.default_rng(0)
    seen = rng.choice(points, SAMPLES)
    free = seen - unit(seen - eye) * rng.uniform(0.03, 0.15, (SAMPLES, 1))
    free = free[cKDTree(points).query(free, distance_upper_bound=0.02)[0] > 0.02]
    near = np.zeros(SAMPLES, bool)
    for box in boxes:
        outside = np.abs(transform(inverse(box.pose), seen)) - box.size / 2
        near |= length(outside.clip(0)) < 0.01
    return near.mean(), in_any(boxes, free, 0).mean(), len(bodies), len(boxes), seconds
