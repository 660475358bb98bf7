"""Ray-cast scenes with known answers, and the measures taken on them. Benchmarks use them too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.spatial import cKDTree

from gng_perception import SceneModel
from gng_perception.gas import Graph
from gng_perception.geometry import dot, inverse, length, transform, unit, upright_pose
from gng_perception.io.camera import DepthCamera, Solid, View, cast
from gng_perception.io.tabletop import CAMERA_POSE, ROOM, TABLE_HEIGHT
from gng_perception.scene import SceneGraph


def on_table(
    kind: str, size: Sequence[float], x: float, y: float, z: float = 0, yaw: float = 0
) -> Solid:
    return Solid(kind, tuple(size), (x, y, TABLE_HEIGHT + z), yaw)


class Stage:
    """A camera over the built-in table. The solids that are added are numbered from 0."""

    def __init__(self, camera: DepthCamera, pose: np.ndarray = CAMERA_POSE, seed: int = 0) -> None:
        self.camera, self.pose = camera, pose
        self._rng = np.random.default_rng(seed)
        self._cast = lru_cache(16)(lambda solids: cast(solids, pose, camera.rays))

    def view(self, *solids: Solid) -> View:
        """With fresh noise. The room's own points have negative solid numbers."""
        room, things = self._cast(ROOM), self._cast(solids)
        nearer = (things.solids >= 0) & ~(things.points[:, 2] > room.points[:, 2])
        points = np.where(nearer[:, None], things.points, room.points)
        numbers = np.where(nearer, things.solids, -2 - room.solids)
        return self.camera.with_noise(View(points, numbers), self._rng)


def covered(graph: Graph, points: np.ndarray) -> bool:
    """Whether 95% of the points lie within two median edge lengths of a node."""
    distances = cKDTree(graph.positions).query(points)[0]
    return bool(np.mean(distances < 2 * np.median(graph.edge_lengths)) >= 0.95)


def surface_error(graph: SceneGraph, points: np.ndarray) -> float:
    """The 95th percentile of the points' distances from their nearest nodes' tangent planes."""
    rows = cKDTree(graph.positions).query(points)[1]
    return float(
        np.percentile(np.abs(dot(points - graph.positions[rows], graph.normals[rows])), 95)
    )


def ghosts(positions: np.ndarray, solids: Sequence[Solid], pose: np.ndarray) -> int:
    """How many points, in the sensor's frame, are seen through and over 2 cm from any surface."""
    seen_through = length(cast(solids, pose, unit(positions)).points) > length(positions)
    clearance = np.min([_distance(s, transform(pose, positions)) for s in solids], axis=0)
    return int(np.sum(seen_through & (clearance > 0.02)))


def _distance(solid: Solid, points: np.ndarray) -> np.ndarray:
    """From outside; a cone counts as its cylinder."""
    local = np.abs(transform(inverse(upright_pose(solid.centre, solid.yaw)), points))
    half = np.divide(solid.size, 2)
    if solid.kind == 'sphere':
        return length(local) - half[0]
    if solid.kind != 'box':
        local, half = np.column_stack([length(local[:, :2]), local[:, 2]]), half[1:]
    return length((local - half).clip(0))


def parade(frames: int) -> Iterator[list[Solid]]:
    """Five objects, at 30 Hz. The last goes to and fro behind the first, hidden for a second."""
    still = [
        on_table('box', (0.06, 0.24, 0.24), -0.12, 0),
        on_table('cylinder', (0.07, 0.07, 0.12), -0.24, 0.27),
        on_table('cone', (0.10, 0.10, 0.12), -0.22, -0.27),
        on_table('box', (0.08, 0.12, 0.06), 0.27, 0.45, yaw=0.5),
    ]
    ball = on_table('sphere', (0.08,) * 3, 0.06, 0)
    for frame in range(frames):
        y = abs((frame / 30 * 0.22) % 1.4 - 0.7) - 0.35
        yield [*still, replace(ball, position=(0.06, y, TABLE_HEIGHT))]


def id_switches(scene: SceneModel, stage: Stage, frames: int) -> tuple[int, int]:
    """How often an object of the parade got another id, and in how many frames one was hidden."""
    ids: dict[int, int] = {}
    switches = hidden = 0
    for frame, solids in enumerate(parade(frames)):
        view = stage.view(*solids)
        scene.update(view.points, frame / 30)
        hidden += not (view.solids == len(solids) - 1).any()
        for number in range(len(solids)):
            labels = scene.labels(view.points[view.solids == number])
            if labels.any():
                found = int(np.bincount(labels[labels > 0]).argmax())
                switches += ids.get(number, found) != found
                ids[number] = found
    return switches, hidden
