"""Each object's best grasp on real frames, judged against the true shapes."""

import time
from collections import Counter

import numpy as np
from holding import Surfaces, sampled
from labelled import table_scenes
from scipy.spatial import cKDTree

from gng_perception import SceneModel, ShapeMemory
from gng_perception.formats.mesh import Mesh
from gng_perception.formats.meshes import read_mesh
from gng_perception.geometry import length, transform, unit
from gng_perception.geometry.planes import fit_plane, ransac_plane
from gng_perception.grasping import Gripper, find_grasps
from gng_perception.grasping.grasps import best_of_each

SPACING, MIN_PIXELS = 0.002, 100


def trials(folder, meshes, step=1, updates=30, seed=0):
    """For no templates and for all: counts of objects, grasps offered and held, and seconds."""
    memory, counts = ShapeMemory(), {False: Counter(), True: Counter()}
    for path in sorted(meshes.glob('*.ply')):
        memory.add(path.stem, path)
    for frame in table_scenes(folder, step):
        truth, points = _truth(folder, meshes, frame)
        scene = SceneModel(seed=seed)
        for _ in range(updates):
            scene.update(points, colours=frame.colours)
        labels, objects = scene.labels(points), np.bincount(frame.truth)[1:] >= MIN_PIXELS
        for recalled, count in counts.items():
            detections = memory.recall(*scene.samples) if recalled else ()
            started = time.process_time()
            grasps = best_of_each(find_grasps(scene, detections))
            count.update(seconds=time.process_time() - started, segments=len(scene.objects))
            # Things that are in the picture but have no true shape cannot be judged.
            known = [g for g in grasps if np.mean(frame.truth[labels == g.object_id] > 0) > 0.5]
            held = [truth.held(each.pose, each.opening, Gripper()) for each in known]
            count.update(objects=objects.sum(), offered=len(held), held=np.count_nonzero(held))
            count.update(grasped=len(set(held) - {0}))
    return counts


def _truth(folder, meshes, frame):
    """The true surfaces, and the frame's points at the scale that agrees with them."""
    rng, discs, origin = np.random.default_rng(0), [], np.zeros(3)
    with np.load(folder / f'{frame.name}.npz') as file:
        for name, pose in zip(file['names'], file['poses'], strict=True):
            mesh = read_mesh(meshes / f'{name}.ply')
            placed = Mesh(transform(pose, mesh.vertices), mesh.triangles)
            discs.append(sampled(placed, SPACING, rng))
    labels = np.repeat(np.arange(len(discs)) + 1, [len(each) for each in discs])
    surface, normals = np.hsplit(np.vstack(discs), 2)

    seen = frame.points[frame.truth > 0][::20].astype(float)
    in_line = cKDTree(unit(surface)).query(unit(seen), 8)[1]
    points = frame.points * np.float32(np.median(length(surface)[in_line].min(1) / length(seen)))

    rest = points[(frame.truth == 0) & np.isfinite(points[:, 2])][::20].astype(float)
    gaps = cKDTree(surface[::10]).query(rest, distance_upper_bound=0.12)[0]
    around = rest[(gaps > 0.02) & (gaps < 0.12)]
    rough = ransac_plane(around, 0.005, origin, rng)
    table = fit_plane(around[np.abs(rough.heights(around)) < 0.005], origin)
    return Surfaces(surface, normals, labels, np.append(table.normal, table.offset)), points
