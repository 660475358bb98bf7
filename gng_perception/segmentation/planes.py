"""The scene's large planes: floors, tables, shelves and walls."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edges_among
from gng_perception.geometry import dot, length
from gng_perception.planes import Plane, ransac_plane
from gng_perception.segmentation import _planes
from gng_perception.sensing.scan import Scan
from gng_perception.view import GraphView

# The cosine of the most that a support may be tilted.
LEVEL = np.cos(np.radians(20))
# An upright plane with things behind it must be this much larger: it may be a monitor or a box.
UPRIGHT_FACTOR = 1.6
# Metres: what the least size grows to in a street, where the side of a car is no wall.
STREET_SIZE = 4.0
# A known plane is kept down to this share of the size that a new one needs.
KEPT_SIZE = 0.75
# A search ends after this many planes that were too small: in a routine one, and in a thorough one.
ROUTINE_FAILURES, THOROUGH_FAILURES = 1, 5
LEAST_NODES = 8
# The id for ground that is on no one plane.
TERRAIN = 1


@dataclass(frozen=True, eq=False)
class Planes:
    found: dict[int, Plane]  # by id
    ids: np.ndarray  # for each node; 0 for none
    normals: np.ndarray  # of each node's plane; zero if it is on none of those found


def find_planes(
    graph: GraphView,
    scan: Scan,
    known: dict[int, Plane],
    up: np.ndarray | None,
    min_size: float,
    failures: int,
    rng: np.random.Generator,
) -> Planes:
    """Follow the known planes. With `failures`, also check their size, and seek new ones."""
    search, found = _Search(graph, scan, up, min_size), {}
    for number, plane in known.items():
        remembered = search.ids == number
        if (graph.seen & (graph.planes == number)).any():
            plane, members = search.follow(plane, number)
            if failures and not search.is_large(plane, members | remembered, KEPT_SIZE):
                search.ids[remembered] = 0
                continue
            search.claim(plane, members, number)
        if (search.ids == number).any():
            found[number] = plane

    seeds = search.lowest_level() if failures > ROUTINE_FAILURES else []
    while failures and (guess := seeds.pop() if seeds else search.guess(rng)):
        plane, members = search.try_out(guess)
        if search.is_large(plane, members, 1):
            # Nodes in tiles keep the ids of planes that are gone, so ids are drawn, not counted.
            number = int(rng.integers(TERRAIN + 1, 2**32))
            found[number] = plane
            search.claim(plane, members, number)
        else:
            failures -= 1
            search.untried &= ~members

    search.release_hollows()
    normals = np.array([np.zeros(3), *(plane.normal for plane in found.values())])
    return Planes(found, search.ids, normals.take(plane_numbers(search.ids, found), axis=0))


def plane_numbers(ids: np.ndarray, found: dict[int, Plane]) -> np.ndarray:
    """For each id, its place among the planes, counting from 1; 0 if it is none of them."""
    numbers = np.zeros(len(ids), np.int64)
    for place, number in enumerate(found, 1):
        numbers[ids == number] = place
    return numbers


class _Search:
    """Shares out the nodes that a scan saw. The others stay on the planes that they had."""

    def __init__(self, graph: GraphView, scan: Scan, up: np.ndarray | None, size: float) -> None:
        self.graph, self.scan, self.up, self.min_size = graph, scan, up, size
        self.areas, self.has_support = graph.spacings**2, False
        thicknesses = np.maximum(graph.thicknesses, 1e-9)
        self.table = np.column_stack(
            [graph.positions, graph.normals, self.areas / thicknesses, thicknesses]
        )
        self.free, self.untried = graph.seen.copy(), graph.seen.copy()
        self.ids = np.where(graph.seen, np.uint32(0), graph.planes)
        self.scene_size = max(size, min(0.25 * np.sqrt(self.areas @ graph.seen) - 0.8, STREET_SIZE))

    def guess(self, rng: np.random.Generator) -> Plane | None:
        rows = np.flatnonzero(self.untried & self.free)
        if len(rows) < LEAST_NODES:
            return None
        table = self.table.take(rows, axis=0)
        return ransac_plane(
            table[:, :3],
            table[:, 7],
            self.scan.origin,
            rng,
            normals=table[:, 3:6],
            # Most of a LiDAR's nodes are on clutter, so its ground is sought by area.
            weights=None if self.scan.is_camera or self.has_support else self.graph.spacings[rows],
            up=self.up,
        )

    def lowest_level(self) -> list[Plane]:
        """Seed RANSAC with the lowest level plane, which random samples miss in clutter."""
        if self.up is None or self.free.sum() < LEAST_NODES:
            return []
        plane = Plane(self.up, np.percentile(self.graph.positions[self.free] @ self.up, 1))
        return (
            [plane] if plane.heights(self.scan.origin) > 0.05 and not self.scan.image.planar else []
        )

    def follow(self, plane: Plane, number: int) -> tuple[Plane, np.ndarray]:
        """Move a known plane to where its nodes now are, and say which nodes are then on it."""
        # The first reach is wide, since an error in the sensor's pose moves the whole plane.
        return self._fit(plane, self.free & (self.graph.planes == number), (2.5, 1), least_width=5)

    def try_out(self, guess: Plane) -> tuple[Plane, np.ndarray]:
        return self._fit(guess, self.free, (1, 1, 1), least_width=1)

    def _fit(
        self, plane: Plane, candidates: np.ndarray, reaches: tuple[float, ...], least_width: float
    ) -> tuple[Plane, np.ndarray]:
        fitted = np.append(plane.normal, plane.offset)
        for reach in reaches:
            _planes.refit(self.table, candidates.view(np.uint8), fitted, reach, least_width)
        members = _planes.members(self.table, self.free.view(np.uint8), self.graph.edges, fitted)
        return Plane(fitted[:3], fitted[3]), members

    def claim(self, plane: Plane, members: np.ndarray, number: int) -> None:
        self.has_support |= self.up is not None and bool(plane.normal @ self.up > LEVEL)
        self.ids[members] = number
        self.free &= ~members

    def is_large(self, plane: Plane, members: np.ndarray, leniency: float) -> bool:
        """Whether one connected piece of it is long and wide: a row of box tops is no table."""
        graph = self.graph
        if members.sum() < LEAST_NODES:
            return False
        parts = connected_parts(len(graph), edges_among(graph.edges, members))
        piece = graph.positions.compress(
            parts == np.bincount(parts, self.areas * members).argmax(), axis=0
        )
        size, level = (
            self._size(piece) / leniency,
            self.up is None or plane.normal @ self.up > LEVEL,
        )
        least = self.scene_size
        if level:  # a table is one however large the room around it
            least = max(self.min_size, min(least, 0.5 * length(piece - self.scan.origin).mean()))
        if size > least * (1 if level else UPRIGHT_FACTOR):
            return True

        # With nothing behind it, it may be in pieces, as a floor around a table is. It may even be
        # small if it spans the scene, as a tray in a crop box does.
        positions = graph.positions.compress(graph.seen, axis=0)
        if np.mean(plane.heights(positions) < -2 * graph.thicknesses[graph.seen]) > 0.02:
            return False
        whole = self._size(graph.positions.compress(members, axis=0)) / leniency
        share = 0.04 if level and self.up is not None else 0.2
        solid = self.areas @ members > share * (leniency * least) ** 2
        return bool((solid and whole > least) or size > 0.7 * np.ptp(positions, axis=0).max())

    def _size(self, points: np.ndarray) -> float:
        """A flat set's length, or less if it is narrow. To a 2-D scanner, all are."""
        points = points - points.mean(axis=0)
        _, width, extent = np.ptp(np.linalg.eigh(points.T @ points)[1].T @ points.T, axis=1)
        return extent if self.scan.image.planar else min(extent, 3.5 * width)

    def release_hollows(self) -> None:
        """A bowl's bottom is as low as the table, but an island that rises gently all round."""
        graph, on_plane = self.graph, self.ids > 0
        border = graph.edges.compress(np.not_equal(*at_ends(graph.edges, on_plane)), axis=0)
        border = np.where(on_plane[border[:, :1]], border, border[:, ::-1])
        gentle = dot(*at_ends(border, graph.normals)) > 0.7
        if gentle.sum() >= LEAST_NODES:
            islands = connected_parts(len(graph), edges_among(graph.edges, on_plane))
            which, count = islands[border[:, 0]], islands.max() + 1
            gentle_edges = np.bincount(which, gentle, count)
            hollow = gentle_edges >= np.maximum(
                LEAST_NODES, 0.7 * np.bincount(which, minlength=count)
            )
            hollow &= np.bincount(islands, self.areas) < (self.min_size / 2) ** 2
            self.ids[hollow[islands]] = 0
