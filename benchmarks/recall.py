"""Shape recall on ray-cast YCB objects, through the package's own segmentation."""

from __future__ import annotations

import tempfile
import tracemalloc
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from benchmarks import recall_real, recall_rivals, recall_tables, recall_times
from benchmarks.report import cpu_seconds, table
from benchmarks.ycb_views import ORIGIN, Sample, masked, segmented, shoot
from gng_perception.formats.meshes import Mesh, read_mesh
from gng_perception.geometry import frame_around, length, make_pose, transform, unit
from gng_perception.shapes import Detection, ScannedShape, ShapeMemory
from gng_perception.shapes.recall.cloud import LabelledCloud
from gng_perception.shapes.recall.pieces import touching
from gng_perception.shapes.recall.teaching import taught
from gng_perception.shapes.templates import Template

SEED = 2024
VIEWS = {
    'unoccluded': 3,
    '30% occluded': 3,
    'fallen over': 2,
    'floating': 2,
    'floating, 30% occluded': 2,
}
SHUFFLES = 2  # each gives two splits, so that every object is stored as often as not
CELL = 0.02
Samples = dict[str, list[Sample]]


def run(data: Path | None) -> None:
    if data is None:
        print('\nShape recall is measured on recordings: give --data.')
        return
    recall_tables.run(data)
    meshes = {path.stem: read_mesh(path) for path in sorted((data / 'ycb').glob('*.ply'))}
    scans = {name: ScannedShape(mesh.vertices, mesh.triangles) for name, mesh in meshes.items()}
    rng = np.random.default_rng(SEED)
    samples = {
        condition: [_sample(name, meshes[name], condition, rng) for name in list(meshes) * views]
        for condition, views in VIEWS.items()
    }
    orders = [rng.permutation(list(meshes)).tolist() for _ in range(SHUFFLES)]
    splits = [order[start::2] for order in orders for start in (0, 1)]

    _accuracy('Recall from meshes', scans, splits, samples, meshes)
    upright = {condition: samples[condition] for condition in ('unoccluded', '30% occluded')}
    _accuracy('Recall after teaching from four views', _teach(meshes, rng), splits, upright, {})
    recall_rivals.compare(_memory(scans, splits[0]), meshes, upright)
    _scaling(scans, splits[0], samples['unoccluded'])
    recall_times.run(data)
    recall_real.run(data, _memory(scans, scans))


def _sample(name: str, mesh: Mesh, condition: str, rng: np.random.Generator) -> Sample:
    occluded = 0.3 * ('occluded' in condition)
    if 'floating' in condition:
        pose = make_pose((0, 0, 0), Rotation.from_quat(rng.normal(size=4)).as_quat())
        pose[:3, 3] = (0, 0, 0.2) - pose[:3, :3] @ mesh.vertices.mean(axis=0)
        return masked(name, shoot(mesh, rng, occluded, rest=pose))
    rest = _fallen(mesh, rng) if condition == 'fallen over' else None
    return segmented(name, shoot(mesh, rng, occluded, rest=rest))


def _fallen(mesh: Mesh, rng: np.random.Generator) -> np.ndarray:
    """A random stable pose of the filled hull, found apart from how recall finds its own."""
    hull = ConvexHull(mesh.vertices)
    corners = mesh.vertices[hull.simplices] - mesh.vertices.mean(axis=0)
    volumes = np.abs(np.linalg.det(corners))
    centre = mesh.vertices.mean(axis=0) + volumes @ corners.sum(axis=1) / 4 / volumes.sum()
    normals, depths = hull.equations[:, :3], -hull.equations @ (*centre, 1)
    while True:
        face = np.argmax(normals @ rng.normal(size=3) / depths)
        # Roll on to the lowest face within 20°, until there is no lower one.
        while face != (lower := np.where(normals @ normals[face] > 0.94, depths, np.inf).argmin()):
            face = lower
        tilted = unit(normals[face] + 0.15 * unit(rng.normal(size=(200, 3))))
        if ((mesh.vertices - centre) @ tilted.T).max(axis=0).min() > depths[face] - 1e-4:
            break  # and not balanced on an edge
    pose = np.eye(4)
    pose[:3, :3] = frame_around(-normals[face]).T
    pose[:3, 3] = (0, 0, depths[face]) - pose[:3, :3] @ centre
    return pose


def _teach(meshes: dict[str, Mesh], rng: np.random.Generator) -> dict[str, Template]:
    templates: dict[str, Template] = {}
    for name, mesh in meshes.items():
        for yaw in rng.uniform(0, 2 * np.pi) + np.arange(4) * np.pi / 2 + rng.normal(0, 0.2, 4):
            view = segmented(name, shoot(mesh, rng, yaw=yaw))
            cloud = LabelledCloud(view.points, view.labels, ORIGIN)
            for pieces in touching(cloud, view.pieces)[:1]:  # as `gng teach` takes them
                with suppress(ValueError):  # a view that is refused is lost
                    templates[name] = taught(templates.get(name), cloud, *pieces, new_pose=True)
    return templates


def _memory(templates: dict, names: Iterable[str], cache: str | None = None) -> ShapeMemory:
    memory = ShapeMemory(cache)
    for name in sorted(templates.keys() & names):
        memory.add(name, templates[name])
    return memory


def _detect(memory: ShapeMemory, sample: Sample) -> Detection | None:
    """The named piece of the object, if there is one; a wrong name on any piece comes first."""
    detections = memory.recall(sample.points, sample.labels, ORIGIN)
    named = [found for found in detections if found.name and found.object_id in sample.pieces]
    return min(named, key=lambda found: found.name == sample.name, default=None)


def _accuracy(
    title: str, templates: dict, splits: list[list[str]], samples: Samples, meshes: dict[str, Mesh]
) -> None:
    results: dict[str, dict[str, list]] = {condition: defaultdict(list) for condition in samples}
    for split, stored in enumerate(splits):
        memory = _memory(templates, stored)
        for condition, result in results.items():
            for sample in samples[condition]:
                found = _detect(memory, sample)
                name = found.name if found else None
                if sample.name not in stored:
                    result['false accepts'].append(name is not None)
                    continue
                result['named'].append(name == sample.name)
                result['misnamed'].append(name not in (None, sample.name))
                if found and name == sample.name and meshes and split < 2:
                    result['error'].append(length(found.pose[:3, 3] - sample.pose[:3, 3]))
                    result['iou'].append(_completion(found, sample, meshes[sample.name]))

    rates = ['named', 'misnamed', 'false accepts']
    rows = []
    for condition, result in results.items():
        rows.append(
            [condition, len(result['named']), *(f'{np.mean(result[r]):.1%}' for r in rates)]
        )
        if meshes:
            rows[-1] += [f'{1000 * np.median(result["error"]):.1f} mm']
            rows[-1] += [f'{np.median(result["iou"]):.2f}']
    header = ['view', 'trials', *rates, *(['position error', 'completion IoU'] if meshes else [])]
    table(f'{title}, 15 stored and 15 not, over {len(splits)} splits', header, rows)


def _completion(found: Detection, sample: Sample, mesh: Mesh) -> float:
    """IoU of the cells, fixed to the table, that the completed and the true shape fill."""
    true = transform(sample.pose, mesh.sample(20_000, np.random.default_rng(0)))
    grids = []
    for points in (found.surface, true):
        grid = np.zeros((40, 40, 25), bool)
        places = transform(sample.sensor_pose, points) / CELL + (20, 20, 0)
        grid[tuple(np.maximum(places, 0).astype(int).T)] = True
        grids.append(ndimage.binary_fill_holes(grid))
    return (grids[0] & grids[1]).sum() / (grids[0] | grids[1]).sum()


def _scaling(scans: dict[str, ScannedShape], stored: list[str], samples: list[Sample]) -> None:
    many = {
        name if scale == 1 else f'{name} × {scale}': ScannedShape(
            scale * scan.vertices, scan.triangles
        )
        for name, scan in scans.items()
        for scale in (0.7, 0.85, 1, 1.15, 1.3)
    }
    rows = []
    for names in (stored, list(many)):
        with tempfile.TemporaryDirectory() as cache:
            loading = [cpu_seconds(partial(_memory, many, names, cache), 1) for _ in range(2)]
            tracemalloc.start()
            memory = _memory(many, names, cache)
        for sample in samples[:30]:  # so that what is derived on first use counts too
            _detect(memory, sample)
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        known = [sample for sample in samples if sample.name in names]
        found = [(_detect(memory, sample), sample.name) for sample in known]
        named = np.mean([bool(result and result.name == name) for result, name in found])
        each = recall_rivals.seconds_an_object(memory, samples)
        rows.append(
            [
                len(names),
                f'{1000 * each:.1f} ms',
                f'{size / 1e6:.0f} MB',
                *(f'{seconds:.1f} s' for seconds in loading),
                f'{named:.1%}',
            ]
        )
    header = ['templates', 'time an object', 'memory', 'first load', 'once cached', 'named']
    table('Recall as the memory grows: the 30 meshes at five scales', header, rows)
