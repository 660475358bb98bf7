"""The robot's own body, whose points are not to be learned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from gng_perception.formats.meshes import Mesh
from gng_perception.formats.urdf import Collision, FindPackage, read_collisions
from gng_perception.geometry import inverse, length, transform
from gng_perception.sensing.filters import as_pose

# Metres. More allows for noise and a worse calibration; less spares what the robot nearly touches.
PADDING = 0.02
# A mesh's distance field has this many cells along its longest side, unless those are finer than
# so many metres. More cells follow it more closely, and take longer to make.
MESH_CELLS, FINEST_CELL = 64, 0.002
MESH_MARGIN = 8  # cells around it; farther away, distances are rough
MAX_SAMPLES = 2_000_000


@dataclass(frozen=True, eq=False)
class _Shape:
    link: str
    pose: np.ndarray
    half_size: np.ndarray
    distances: Callable[[np.ndarray], np.ndarray]  # of points in its frame; at most 0 inside


def _no_package(name: str) -> str:
    raise LookupError(name)


class RobotBody:
    """The collision shapes of a URDF, given as text.

    `find_package` gives a package's folder, for meshes at `package://`. A shape that cannot be read
    is left out, and has a line in `problems`.
    """

    def __init__(self, urdf: str, find_package: FindPackage = _no_package) -> None:
        collisions, self.problems = read_collisions(urdf, find_package)
        if not collisions and not self.problems:
            self.problems.append('no link has a <collision>')
        self._shapes = [_Shape(c.link, c.pose, c.size / 2, _distances_to(c)) for c in collisions]
        self.links = list(dict.fromkeys(shape.link for shape in self._shapes))

    def at(self, link_poses: Mapping[str, ArrayLike], padding: float = PADDING) -> PlacedBody:
        """The `body` for `SceneModel.update`, from 4×4 poses of the links in the cloud's frame.

        A link without a pose is left out.
        """
        if not 0 <= padding < np.inf:
            raise ValueError(f'padding must be 0 or more metres, not {padding}')
        poses = {
            link: as_pose(link_poses[link], f'the pose of {link!r}')
            for link in self.links
            if link in link_poses
        }
        placed = [(s, poses[s.link] @ s.pose) for s in self._shapes if s.link in poses]
        return PlacedBody(frozenset(poses), placed, padding)


def find_prefix(links: Collection[str], frames: Collection[str], own: Collection[str] = ()) -> str:
    """The `frame_prefix` that robot_state_publisher has put on these links, going by tf's frames.

    Of several like robots, it takes the one whose prefix starts one of the `own` names, or none.
    """
    counts = Counter(f.removesuffix(link) for link in links for f in frames if f.endswith(link))
    # One name may end in another by chance, as camera_link does in link.
    counts = Counter({p: n for p, n in counts.items() if n > 1 or p[-1:] in ('', '/')})
    likely = [prefix for prefix, count in counts.items() if count > len(links) / 2]
    if mine := [p for p in likely if p and any(name.startswith(p) for name in own)]:
        return max(mine, key=len)
    return likely[0] if len(likely) == 1 else ''


@dataclass(frozen=True, eq=False)
class PlacedBody:
    """The robot at one time, in a cloud's frame."""

    links: frozenset[str]
    shapes: list[tuple[_Shape, np.ndarray]]  # each with its pose
    padding: float

    def moved(self, pose: np.ndarray) -> PlacedBody:
        return PlacedBody(self.links, [(s, pose @ own) for s, own in self.shapes], self.padding)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Mask of the (n, 3) points that are on the robot."""
        on_body = np.zeros(len(points), bool)
        if not self.shapes:
            return on_body
        middles = np.array([pose[:3, 3] for _, pose in self.shapes])
        reaches = np.array([np.abs(pose[:3, :3]) @ s.half_size for s, pose in self.shapes])
        lows, highs = middles - reaches - self.padding, middles + reaches + self.padding
        near = _in_box(points.T, lows.min(axis=0), highs.max(axis=0))
        coordinates = np.ascontiguousarray(points.take(near, axis=0).T)
        for (shape, pose), low, high in zip(self.shapes, lows, highs, strict=True):
            rows = near[_in_box(coordinates, low, high)]
            if len(rows := rows[~on_body[rows]]):
                local = transform(inverse(pose), points.take(rows, axis=0))
                on_body[rows] = shape.distances(local) <= self.padding
        return on_body


def _in_box(coordinates: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The rows of the points, given as (3, n), between two corners."""
    x, y, z = ((v >= a) & (v <= b) for v, a, b in zip(coordinates, low, high, strict=True))
    return np.flatnonzero(x & y & z)


def _distances_to(shape: Collision) -> Callable[[np.ndarray], np.ndarray]:
    half = shape.size / 2
    if shape.mesh:
        return _DistanceField(shape.mesh, shape.size).distances
    if shape.kind == 'sphere':
        return lambda points: length(points) - half[0]
    if shape.kind == 'capsule':
        return lambda points: _outside(points, half - half[0]) - half[0]
    if shape.kind == 'box':
        return lambda points: _outside(points, half)
    return lambda points: _outside(np.column_stack([length(points[:, :2]), points[:, 2]]), half[1:])


def _outside(points: np.ndarray, half_size: np.ndarray) -> np.ndarray:
    return length(np.maximum(np.abs(points) - half_size, 0))


class _DistanceField:
    """Distances to a mesh. Its convex hull would also take in what a gripper's jaws hold."""

    def __init__(self, mesh: Mesh, size: np.ndarray) -> None:
        self._cell = max(size.max() / MESH_CELLS, FINEST_CELL)
        self._half = np.ceil(size / 2 / self._cell) + MESH_MARGIN  # in cells
        surface = np.zeros((2 * self._half + 1).astype(int), bool)
        # Enough for some in each cell that the surface crosses. The closing mends those with none.
        count = min(int(8 * mesh.areas.sum() / self._cell**2) + 1, MAX_SAMPLES)
        samples = mesh.sample(count, np.random.default_rng(0))
        points = np.concatenate([samples, mesh.vertices])
        surface[tuple(np.rint(points / self._cell + self._half).astype(int).T)] = True
        solid = ndimage.binary_erosion(ndimage.binary_fill_holes(ndimage.binary_dilation(surface)))
        self._field = ndimage.distance_transform_edt(~solid).astype(np.float32)

    def distances(self, points: np.ndarray) -> np.ndarray:
        cells = points / self._cell
        inside = ndimage.map_coordinates(
            self._field, (cells + self._half).T, order=1, mode='nearest'
        )
        # The surface may be half a cell beyond the middle of the cell that stands for it.
        return (inside + _outside(cells, self._half) - 0.5) * self._cell
