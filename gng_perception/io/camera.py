"""A ray-cast depth camera and LiDAR over simple solids, for the demo, tests and benchmarks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.geometry import dot, inverse, length, transform, upright_pose

Span = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Solid:
    """A box, cylinder, sphere or cone. `position` is the middle of its underside, z is up."""

    kind: str
    size: tuple[float, float, float]
    position: tuple[float, float, float]
    yaw: float = 0.0
    name: str = ''

    @property
    def centre(self) -> np.ndarray:
        return np.add(self.position, (0, 0, self.size[2] / 2))

    def distances(self, origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """Return the distance to the solid along each ray, in ray lengths; inf for a miss."""
        to_solid = inverse(upright_pose(self.centre, self.yaw))
        half = np.divide(self.size, 2)
        start, heading = transform(to_solid, origin) / half, rays @ to_solid[:3, :3].T / half
        with np.errstate(divide='ignore', invalid='ignore'):
            enters, leaves = zip(*_spans(self.kind, start, heading), strict=True)
            enter, leave = np.max(enters, axis=0), np.min(leaves, axis=0)
            return np.where((enter > 0) & (enter <= leave), enter, np.inf)


def _spans(kind: str, start: np.ndarray, heading: np.ndarray) -> list[Span]:
    """Return where rays enter and leave the regions that intersect to a solid in [-1, 1]³."""

    def slab(axis: int) -> Span:
        low, high = ((side - start[axis]) / heading[:, axis] for side in (-1, 1))
        return np.minimum(low, high), np.maximum(low, high)

    def quadric(weights: tuple[float, ...], origin: np.ndarray, level: float) -> Span:
        a, b = heading**2 @ weights, heading @ (origin * weights)
        root = np.sqrt(b * b - a * (origin**2 @ weights - level))
        enter, leave = (-b - root) / a, (-b + root) / a
        # A ray steeper than a cone's side is inside its lower half on one side only.
        downwards = heading[:, 2] < 0
        return (
            np.where((a < 0) & ~downwards, -np.inf, enter),
            np.where((a < 0) & downwards, np.inf, leave),
        )

    match kind:
        case 'box':
            return [slab(0), slab(1), slab(2)]
        case 'sphere':
            return [quadric((1, 1, 1), start, 1)]
        case 'cylinder':
            return [quadric((1, 1, 0), start, 1), slab(2)]
        case 'cone':
            return [quadric((1, 1, -0.25), start - (0, 0, 1), 0), slab(2)]
    raise ValueError(f'a solid is a box, cylinder, sphere or cone, not {kind!r}')


@dataclass(frozen=True)
class View:
    """What a sensor saw, a row for each ray."""

    points: np.ndarray  # (n, 3) float32 in the sensor's frame; NaN for no return
    solids: np.ndarray  # (n,) index of the solid that was hit; -1 for none


def cast(solids: Sequence[Solid], pose: np.ndarray, rays: np.ndarray) -> View:
    """Cast `rays`, given in the frame of a sensor at `pose`, without noise."""
    origin, headings = pose[:3, 3], rays @ pose[:3, :3].T
    reach = np.full(len(rays), np.inf)
    hit = np.full(len(rays), -1)
    squared_lengths = dot(rays, rays)
    for index, solid in enumerate(solids):
        offset, radius = solid.centre - origin, length(np.array(solid.size)) / 2
        misses_by = offset @ offset - (headings @ offset) ** 2 / squared_lengths
        near = np.flatnonzero(misses_by <= radius**2)
        distances = solid.distances(origin, headings[near])
        nearer = distances < reach[near]
        reach[near[nearer]], hit[near[nearer]] = distances[nearer], index
    return View((rays * np.where(hit < 0, np.nan, reach)[:, None]).astype(np.float32), hit)


@dataclass(frozen=True)
class DepthCamera:
    """A pinhole camera with a Kinect's field of view, in an optical frame."""

    width: int = 640
    height: int = 480
    noise: float = 0.0015  # metres at a depth of 1 m; grows with the square of the depth

    @cached_property
    def rays(self) -> np.ndarray:
        focal_length = 525 * self.width / 640
        row, column = np.indices((self.height, self.width)).reshape(2, -1)
        x, y = column - (self.width - 1) / 2, row - (self.height - 1) / 2
        return np.column_stack([x, y, np.full(len(x), focal_length)]) / focal_length

    def view(self, solids: Sequence[Solid], pose: np.ndarray, rng: np.random.Generator) -> View:
        return self.with_noise(cast(solids, pose, self.rays), rng)

    def with_noise(self, view: View, rng: np.random.Generator) -> View:
        error = rng.standard_normal(len(view.points), np.float32) * self.noise * view.points[:, 2]
        return View(view.points * (1 + error[:, None]), view.solids)


@dataclass(frozen=True)
class Lidar:
    """A spinning LiDAR with x forward and z up; by default a VLP-16."""

    beams: int = 16
    columns: int = 1800
    vertical_field: float = np.radians(30)
    noise: float = 0.01  # metres

    @cached_property
    def rays(self) -> np.ndarray:
        up = np.linspace(-0.5, 0.5, self.beams).repeat(self.columns) * self.vertical_field
        around = np.tile(np.linspace(0, 2 * np.pi, self.columns, endpoint=False), self.beams)
        return np.column_stack(
            [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
        )

    def view(self, solids: Sequence[Solid], pose: np.ndarray, rng: np.random.Generator) -> View:
        view = cast(solids, pose, self.rays)
        error = self.rays * rng.normal(0, self.noise, (len(self.rays), 1))
        return View((view.points + error).astype(np.float32), view.solids)
