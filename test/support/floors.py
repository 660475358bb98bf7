"""How well a robot could drive on the floor of a real recording. The benchmarks use it too."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from gng_perception import SceneModel
from gng_perception.geometry import length, transform
from gng_perception.io.frames import Frame
from gng_perception.navigation import RouteParameters, Terrain, plan_route
from gng_perception.navigation.grid import FREE, OCCUPIED, UNKNOWN, level_grid

# Metres: the truth's cells, how far from z = 0 the floor may be, and the heights in the way.
CELL, FLOOR, IN_THE_WAY = 0.1, 0.12, (0.2, 1.0)
ROUTES = 40


def read(path: Path) -> tuple[Frame, np.ndarray | None]:
    """A LiDAR's scan or a depth frame, and the labels of its points if it has any."""
    with np.load(path) as file:
        labels = file.get('labels')
        if 'depth' in file:
            depth = file['depth']
            v, u = np.indices(depth.shape)
            rays = np.dstack([u, v, np.ones_like(u)]) @ np.linalg.inv(file['K']).T
            points = (rays * depth[..., None] / 1000)[depth > 0]
            labels = labels if labels is None else labels[depth > 0]
        else:
            points = file['xyz'] * file['scale']
        return Frame(points.astype('f4'), float(file['stamp']), 'sensor', file['pose']), labels


class Recording:
    """Its truth counts the points of all scans at their given poses, without the package."""

    def __init__(self, folder: Path) -> None:
        self.frames = [read(path)[0] for path in sorted(folder.glob('*.npz'))]
        way = np.array([frame.pose[:2, 3] for frame in self.frames])
        self.corner, self.end = np.floor(way.min(axis=0)) - 12, np.append(way[-1], 0)
        edges = [np.arange(a, b + 12, CELL) for a, b in zip(self.corner, way.max(0), strict=True)]
        sums = np.zeros((7, len(edges[0]) - 1, len(edges[1]) - 1))
        # Scans from one spot repeat its flying pixels, and count as one scan.
        spots = np.floor(np.cumsum(np.r_[0, length(np.diff(way, axis=0))]) / CELL)
        moved = np.diff(spots, prepend=-1) > 0
        for frame, is_new in zip(self.frames, moved, strict=True):
            x, y, z = transform(frame.pose, frame.points[:: 1 + len(frame.points) // 100_000]).T
            low, high = np.abs(z) < FLOOR, (z > IN_THE_WAY[0]) & (z < IN_THE_WAY[1])
            floor = np.histogram2d(x[low], y[low], edges)[0]
            counts, *moments = (
                np.histogram2d(x[high], y[high], edges, weights=w)[0]
                for w in (None, x[high], y[high])
            )
            # What is just outside those heights may count as in the way, or not.
            doubtful = (z > 0.15) & (z < 1.1)
            over = np.histogram2d(x[doubtful], y[doubtful], edges)[0]
            sums += over, floor, is_new & (floor > 0), counts, is_new & (counts > 0), *moments
        over, floor, floor_scans, raised, raised_scans, x, y = sums
        clear = (ndimage.minimum_filter(floor, 3) > 2) & (_distances(over > 2) > 0.3)
        self.open = _largest(ndimage.binary_opening(clear, np.ones((4, 4))))
        solid = (raised >= 10) & (raised_scans >= np.maximum(floor_scans, 3))
        solid &= _distances(self.open) < 1.5
        self.obstacles = np.column_stack([x[solid], y[solid]]) / raised[solid, None]

    def places(self, cells: np.ndarray) -> np.ndarray:
        return self.corner + (np.argwhere(cells) + 0.5) * CELL


@dataclass(frozen=True)
class FloorScores:
    blocked: float  # shares of the open floor
    unknown: float
    freed: float  # the share of the obstacles' cells
    routes: int  # of ROUTES
    collisions: int  # routes within half the robot's radius of an obstacle
    seconds: float  # the median frame


def floor_scores(recording: Recording, seed: int = 0, backwards: bool = False) -> FloorScores:
    scene, times = SceneModel(seed=seed), []
    for frame in recording.frames[:: -1 if backwards else 1]:
        start = time.process_time()
        scene.update(frame.points, -frame.stamp if backwards else frame.stamp, frame.pose)
        times.append(time.process_time() - start)
    graph, robot = scene.graph, RouteParameters()
    roomy = recording.places(_largest(_distances(~recording.open) > robot.robot_radius))
    grid = level_grid(Terrain(graph, robot), np.append(roomy[len(roomy) // 2], 0))

    def values(places: np.ndarray) -> np.ndarray:
        columns, rows = ((places - grid.corner[:2]) // grid.resolution).astype(int).T
        return ndimage.map_coordinates(grid.values, [rows, columns], order=0, cval=UNKNOWN)

    ends = np.random.default_rng(0).choice(roomy, (ROUTES, 2))
    routes = [r for a, b in ends if (r := plan_route(graph, (*a, 0), (*b, 0))) is not None]
    obstacles, floor = cKDTree(recording.obstacles), values(recording.places(recording.open))
    return FloorScores(
        np.mean(floor == OCCUPIED),
        np.mean(floor == UNKNOWN),
        np.mean(values(recording.obstacles) == FREE),
        len(routes),
        sum(obstacles.query(r[:, :2])[0].min() < robot.robot_radius / 2 for r in routes),
        np.median(times),
    )


def small_things(folder: Path, seed: int = 0) -> tuple[float, float]:
    """Within 5 m, the shares called ground: of points over 4 cm up on things, and of the floor."""
    tops, floor = [], []
    for frame, labels in map(read, sorted(folder.glob('*.npz'))):
        scene = SceneModel(seed=seed)
        for repeat in range(5):
            scene.update(frame.points, repeat / 10, frame.pose)
        ground, near = scene.ground(frame.points), frame.points[:, 2] < 5
        tops.append(
            ground[near & (labels == 2) & (transform(frame.pose, frame.points)[:, 2] > 0.04)]
        )
        floor.append(ground[near & (labels == 1)])
    return np.concatenate(tops).mean(), np.concatenate(floor).mean()


def _distances(cells: np.ndarray) -> np.ndarray:
    return CELL * ndimage.distance_transform_edt(~cells)


def _largest(cells: np.ndarray) -> np.ndarray:
    parts = ndimage.label(cells)[0]
    return parts == np.bincount(parts[cells]).argmax()
