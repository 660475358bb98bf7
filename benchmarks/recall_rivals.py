"""Recall beside Open3D's ICP, and beside the classical storage rules on the same kind of grid."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import open3d as o3d

from benchmarks.osd import open3d_cloud
from benchmarks.report import cpu_seconds, table
from benchmarks.ycb_views import ORIGIN, Sample
from gng_perception.formats.meshes import Mesh
from gng_perception.geometry import inverse, transform, upright_pose
from gng_perception.memory import RULES, HopfieldMemory
from gng_perception.shapes import ShapeMemory

CELL, SIDE = 0.02, 16
CENTRES = np.indices((SIDE,) * 3).reshape(3, -1).T + 0.5 - (SIDE / 2, SIDE / 2, 0)
ICP_STARTS, ICP_VOXEL, ICP_REACH = 8, 0.008, 0.02
GRID_YAWS = 12
Chooser = Callable[[Sample], str | None]


def compare(memory: ShapeMemory, meshes: dict[str, Mesh], samples: dict[str, list[Sample]]) -> None:
    """Which template each method ranks first. The rivals are given the table's true plane."""
    rng = np.random.default_rng(0)
    surfaces = {name: meshes[name].sample(20_000, rng) for name in memory.templates}
    known = [[s for s in group if s.name in surfaces and s.pieces] for group in samples.values()]
    choosers = {'ShapeMemory': partial(_recalled, memory), 'Open3D ICP': _icp(surfaces)}
    choosers |= {f'{rule} rule alone': _grid_memory(surfaces, rule) for rule in RULES}
    rows, seconds = [], {}
    for method, choose in choosers.items():
        start = time.process_time()
        rates = [np.mean([choose(sample) == sample.name for sample in group]) for group in known]
        seconds[method] = (time.process_time() - start) / sum(map(len, known))
        if method == 'ShapeMemory':
            seconds[method] = seconds_an_object(memory, known[0])
        rows.append(
            [method, *(f'{rate:.0%}' for rate in rates), f'{1000 * seconds[method]:.1f} ms']
        )
    ratio = seconds['Open3D ICP'] / seconds['ShapeMemory']
    title = f'The right one of {len(surfaces)} templates first; ICP takes {ratio:.0f}× as long'
    table(title, ['method', *samples, 'time an object'], rows)


def seconds_an_object(memory: ShapeMemory, samples: list[Sample]) -> float:
    """All of `recall`, on whole frames of one object each, with nothing kept between them."""
    frames = [(s.points, np.isin(s.labels, s.pieces), ORIGIN) for s in samples if s.pieces]
    return cpu_seconds(lambda: [memory.recall(*frame) for frame in frames], 1) / len(frames)


def _recalled(memory: ShapeMemory, sample: Sample) -> str | None:
    findings = memory.examine(sample.cloud, sample.pieces[0])
    return next(iter(findings.matches), None)


def _icp(surfaces: dict[str, np.ndarray]) -> Chooser:
    registration = o3d.pipelines.registration
    models = {name: open3d_cloud(p).voxel_down_sample(ICP_VOXEL) for name, p in surfaces.items()}
    turns = [upright_pose((0, 0, 0), 2 * np.pi * turn / ICP_STARTS) for turn in range(ICP_STARTS)]

    def choose(sample: Sample) -> str:
        points = transform(sample.sensor_pose, sample.points[np.isin(sample.labels, sample.pieces)])
        points[:, :2] -= (points.min(axis=0) + points.max(axis=0))[:2] / 2
        seen = open3d_cloud(points).voxel_down_sample(ICP_VOXEL)

        def error(name: str) -> float:
            fits = [registration.registration_icp(seen, models[name], ICP_REACH, t) for t in turns]
            return min(f.fitness * f.inlier_rmse**2 + (1 - f.fitness) * ICP_REACH**2 for f in fits)

        return min(models, key=error)

    return choose


def _grid_memory(surfaces: dict[str, np.ndarray], rule: str) -> Chooser:
    """One grid of 2 cm cells, centred on the object's true place; the cue settles, unrefined."""
    turns = [upright_pose((0, 0, 0), 2 * np.pi * turn / GRID_YAWS) for turn in range(GRID_YAWS)]
    grids = np.array(
        [_occupied(transform(t, points)) for points in surfaces.values() for t in turns]
    )
    used = grids.any(axis=0)
    memory = HopfieldMemory(grids[:, used], rule=rule)

    def choose(sample: Sample) -> str:
        (segment,) = sample.cloud.segments(sample.pieces[0])
        place = transform(sample.sensor_pose, sample.pose[:3, 3])
        pose = inverse(sample.sensor_pose @ segment.pose) @ upright_pose(place)
        free = segment.sees_through(CENTRES * CELL, CELL, pose)
        cue = np.where(_occupied(transform(inverse(pose), segment.points)), 1, -1 * free)
        nearest = memory.overlaps(memory.recall(cue[used]).state).argmax()
        return list(surfaces)[nearest // GRID_YAWS]

    return choose


def _occupied(points: np.ndarray) -> np.ndarray:
    grid = np.zeros((SIDE,) * 3, bool)
    grid[tuple(np.clip(points / CELL + (SIDE / 2, SIDE / 2, 0), 0, SIDE - 1).astype(int).T)] = True
    return grid.ravel()
