"""Noisy depth frames of a mesh on a table, ray-cast with Open3D."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import open3d as o3d
from scipy import ndimage

from gng_perception.formats.meshes import Mesh
from gng_perception.geometry import inverse, look_at, transform, upright_pose
from gng_perception.io.camera import DepthCamera, Solid, cast
from gng_perception.scene import SceneModel
from gng_perception.shapes.recall.cloud import LabelledCloud

CAMERA = DepthCamera()
TABLE = Solid('box', (1.0, 1.0, 0.03), (0, 0, -0.03))
OBJECT, SCREEN = 1, 2
UPDATES = 5
ORIGIN = (0, 0, 0)  # of the rays, in every frame here


@dataclass(frozen=True)
class Shot:
    points: np.ndarray  # organised, in the optical frame
    labels: np.ndarray  # the true ones: OBJECT, SCREEN or 0
    pose: np.ndarray  # from the mesh's frame to the sensor's
    sensor_pose: np.ndarray  # from the sensor's frame to the table's


def shoot(
    mesh: Mesh,
    rng: np.random.Generator,
    occluded: float = 0.0,
    yaw: float | None = None,
    rest: np.ndarray | None = None,
) -> Shot:
    """From 0.7 to 1.1 m away and 30° to 55° above; a board hides that share of it from one side."""
    distance, elevation = rng.uniform(0.7, 1.1), np.radians(rng.uniform(30, 55))
    sensor = look_at(distance * np.array([-np.cos(elevation), 0, np.sin(elevation)]), (0, 0, 0.05))
    yaw = rng.uniform(0, 2 * np.pi) if yaw is None else yaw
    placed = upright_pose((*rng.uniform(-0.08, 0.08, 2), 0), yaw)
    pose = inverse(sensor) @ placed @ (np.eye(4) if rest is None else rest)

    depths = np.nan_to_num(cast([TABLE], sensor, CAMERA.rays).points[:, 2], nan=np.inf)
    hits = _mesh_depths(transform(pose, mesh.vertices), mesh.triangles)
    labels = np.where(hits < depths, OBJECT, 0)
    depths = np.minimum(depths, hits)
    if occluded:
        seen = transform(sensor, CAMERA.rays[labels == OBJECT] * hits[labels == OBJECT, None])
        board = cast([_board(seen, sensor[:3, 3], occluded, rng)], sensor, CAMERA.rays).points[:, 2]
        labels[board < depths] = SCREEN
        depths = np.fmin(depths, board)
    depths, labels = _with_noise(depths, labels, rng)
    return Shot((CAMERA.rays * depths[:, None]).astype(np.float32), labels, pose, sensor)


def _mesh_depths(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    scene = o3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(vertices.astype(np.float32), triangles.astype(np.uint32))
    image = vertices[:, :2] / vertices[:, 2:]
    x, y = CAMERA.rays[:, 0], CAMERA.rays[:, 1]
    (left, top), (right, bottom) = image.min(axis=0), image.max(axis=0)
    near = (x >= left) & (x <= right) & (y >= top) & (y <= bottom)
    rays = np.hstack([np.zeros((near.sum(), 3)), CAMERA.rays[near]]).astype(np.float32)
    depths = np.full(len(near), np.inf)
    depths[near] = scene.cast_rays(rays, nthreads=1)['t_hit'].numpy()
    return depths


def _board(seen: np.ndarray, eye: np.ndarray, share: float, rng: np.random.Generator) -> Solid:
    """An upright board, 6 cm before the points, that hides that share of them."""
    x, side = seen[:, 0].min() - 0.06, rng.choice([-1, 1])
    crossings = eye + (seen - eye) * ((x - eye[0]) / (seen[:, :1] - eye[0]))
    edge = side * np.quantile(side * crossings[:, 1], 1 - share)
    return Solid('box', (0.004, 0.2, crossings[:, 2].max() + 0.02), (x, edge + side * 0.1, 0))


def _with_noise(
    depths: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """At 1 m: 1.5 mm of noise, 0.5 mm of ripples that do not average out, and ragged edges."""
    shape = np.array([CAMERA.height, CAMERA.width])
    jittered = np.rint(np.indices(shape) + 0.5 * rng.standard_normal((2, *shape), np.float32))
    source = np.ravel_multi_index(tuple(jittered.astype(int)), shape, mode='clip').ravel()
    depths = np.where(depths < np.inf, depths, np.nan)[source]
    ripples = ndimage.zoom(rng.standard_normal(shape // 16), 16, order=1).ravel()
    error = CAMERA.noise * rng.standard_normal(len(depths)) + 0.0005 * ripples / ripples.std()
    return depths + error * depths**2, labels[source]


@dataclass(frozen=True)
class Sample:
    """A shot as `gng_node` would hand it on."""

    name: str
    points: np.ndarray
    labels: np.ndarray
    pieces: list[int]  # the segments that lie mostly on the object, the largest first
    pose: np.ndarray
    sensor_pose: np.ndarray

    @property
    def cloud(self) -> LabelledCloud:
        """With all the pieces as one object, under the first one's id."""
        return LabelledCloud(self.points, self.labels, ORIGIN).joined(self.pieces)


def masked(name: str, shot: Shot) -> Sample:
    """With the true mask, at half the resolution."""
    kept = np.arange(len(shot.points)).reshape(CAMERA.height, CAMERA.width)[::2, ::2].ravel()
    labels = (shot.labels[kept] == OBJECT).astype(np.uint8)
    return Sample(name, shot.points[kept], labels, [1], shot.pose, shot.sensor_pose)


def segmented(name: str, shot: Shot) -> Sample:
    scene = SceneModel(seed=0)
    for update in range(UPDATES):
        scene.update(shot.points, stamp=update / 30)
    labels = scene.labels(shot.points)
    sizes = np.bincount(labels)
    on_object = np.bincount(labels, shot.labels == OBJECT)
    pieces = [int(key) for key in np.argsort(-on_object) if key and on_object[key] > sizes[key] / 2]
    segments = scene.segments
    return Sample(name, segments.points, segments.labels, pieces, shot.pose, shot.sensor_pose)
