"""Ground and objects in real LiDAR scans, beside Patchwork++ with Euclidean clustering."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree
from street_scans import Answer, Method, Scores, clips, description, scene_method

from benchmarks.report import table
from gng_perception import SceneModel
from gng_perception.geometry import length
from gng_perception.io.frames import Frame

SETS = {
    'semantickitti': ('semantickitti', 1),
    'its every fourth ring': ('semantickitti', 4),
    'argoverse2': ('argoverse2', 1),
}
SHARES = {
    'vehicles': 'vehicles matched',
    'people': 'people matched',
    'building in objects': 'building points in objects',
    'parked but moving': 'parked, over 0.5 m/s',
}
# Metres: the peer's clusters join the means of such voxels that are this near.
VOXEL, TOLERANCE = 0.2, 0.5
# The ground under the sensor is a blind spot until it has been driven up to.
BLIND_SCANS, UNDER = 20, 1.0


def run(data: Path) -> None:
    rows = []
    for name, (folder, ring_step) in SETS.items():
        path, methods = data / 'streets' / folder, {'SceneModel': scene_method}
        if find_spec('pypatchworkpp'):
            methods['Patchwork++'] = partial(patchwork, description(path)['sensor_height'])
        for method, new_method in methods.items():
            scores = Scores(path, new_method, ring_step)
            shares = ['' if math.isnan(scores[key]) else f'{scores[key]:.1%}' for key in SHARES]
            rows.append([name, method, f'{scores["ground F1"]:.3f}', *shares])
    header = ['scans', 'method', 'ground F1', *SHARES.values()]
    table('Ground and objects in streets, on the defaults', header, rows)

    kept = list(ground_under_sensor(data / 'streets' / 'drive'))[BLIND_SCANS:]
    header = ['scans', f'with a ground node within {UNDER:g} m of the sensor, seen from above']
    table('The ground under the robot in drive', header, [[len(kept), f'{np.mean(kept):.1%}']])


def ground_under_sensor(folder: Path) -> Iterator[bool]:
    scene = SceneModel()
    for frame in (scan.frame for scan in next(clips(folder))):
        scene.update(frame.points, frame.stamp, frame.pose)
        graph = scene.graph
        yield (length(graph.positions[graph.ground, :2] - frame.pose[:2, 3]) < UNDER).any()


def patchwork(sensor_height: float) -> Method:
    """On its defaults, without the removal of reflections, which needs intensities."""
    import pypatchworkpp

    parameters = pypatchworkpp.Parameters()
    parameters.sensor_height, parameters.enable_RNR = sensor_height, False
    with _no_native_stdout():
        estimator = pypatchworkpp.patchworkpp(parameters)

    def answer(frame: Frame) -> Answer:
        estimator.estimateGround(frame.points)
        ground, ids = np.zeros(len(frame.points), bool), np.zeros(len(frame.points), int)
        ground[estimator.getGroundIndices()] = True
        ids[~ground] = 1 + euclidean_clusters(frame.points[~ground])
        return Answer(ground, ids, speeds={})

    return answer


def euclidean_clusters(points: np.ndarray) -> np.ndarray:
    cells = np.floor(points / VOXEL).astype(int)
    cells -= cells.min(axis=0)
    voxels = np.unique(np.ravel_multi_index(cells.T, cells.max(axis=0) + 1), return_inverse=True)[1]
    means = np.transpose([np.bincount(voxels, axis) / np.bincount(voxels) for axis in points.T])
    first, second = cKDTree(means).query_pairs(TOLERANCE, output_type='ndarray').T
    near = coo_matrix((np.ones_like(first, bool), (first, second)), (len(means), len(means)))
    return connected_components(near, directed=False)[1][voxels]


@contextmanager
def _no_native_stdout() -> Iterator[None]:
    """Patchwork++ prints a line when it starts, which would land among the tables."""
    with open(os.devnull, 'w') as nowhere, os.fdopen(os.dup(1), 'w') as stdout:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(stdout.fileno(), 1)
