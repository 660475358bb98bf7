"""The scene's large planes: floors, tables, shelves and walls."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.gas import connected_parts
from gng_perception.gas.graph import at_ends, edges_among
from gng_perception.geometry import dot
from gng_perception.geometry.planes import LEVEL, Plane, fit_plane, ransac_plane
from gng_perception.mapping.view import TERRAIN, GraphView
from gng_perception.sensing.scan import Scan
from gng_perception.surfaces._planes import PlaneFitter
from gng_perception.surfaces.plane_rules import LEAST_NODES, NARROWEST_SUPPORT, PlaneRules
from gng_perception.surfaces.relief import Relief

# A search tries this many faces, in which neighbours' normals agree to this cosine.
FACES, FLAT = 3, 0.98
# A known plane is kept down to this share of the size that a new one needs.
KEPT_SIZE = 0.75
# A search ends after this many planes that were too small: in a routine one, and in a thorough one.
ROUTINE_FAILURES, THOROUGH_FAILURES = 1, 5


@dataclass(frozen=True, eq=False)
class Planes:
    found: dict[int, Plane]  # by id
    ids: np.ndarray  # for each node; 0 for none
    normals: np.ndarray  # of each node's plane; zero if it is on none of those found
    things: np.ndarray  # which nodes are near enough to be on one, but belong to low things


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
    search = _Search(graph, scan, up, min_size)
    found = search.follow(known, check=failures > 0)

    def adopt(plane: Plane, members: np.ndarray) -> bool:
        if accepted := search.rules.accepts(plane, members, 1):
            # Nodes in tiles keep the ids of planes that are gone, so ids are drawn, not counted.
            number = int(rng.integers(TERRAIN + 1, 2**32))
            found[number] = plane
            search.claim(plane, members, number)
        return accepted

    searching, seeds = failures > 0, search.lowest_level() if failures > ROUTINE_FAILURES else []
    while failures and (guess := seeds.pop() if seeds else search.guess(rng)):
        plane, members = search.try_out(guess)
        if not adopt(plane, members):
            failures -= 1
            search.untried &= ~members
    for plane, members in search.faces() if searching else []:
        adopt(plane, members & search.free)

    return search.result(found, search.things_on(found))


def follow_planes(
    graph: GraphView, scan: Scan, known: dict[int, Plane], up: np.ndarray, min_size: float
) -> Planes:
    """Only refit the known planes. The objects keep their nodes."""
    search = _Search(graph, scan, up, min_size)
    return search.result(search.follow(known, check=False), graph.labels > 0)


def plane_numbers(ids: np.ndarray, found: dict[int, Plane]) -> np.ndarray:
    """For each id, its place among the planes, counting from 1; 0 if it is none of them."""
    numbers = np.zeros(len(ids), np.intc)
    for place, number in enumerate(found, 1):
        numbers += (ids == number) * np.intc(place)
    return numbers


class _Search:
    """Assigns a scan's nodes to planes. Unseen nodes stay on the planes that they had."""

    def __init__(self, graph: GraphView, scan: Scan, up: np.ndarray | None, size: float) -> None:
        self.graph, self.scan, self.up, self.min_size = graph, scan, up, size
        self.areas = graph.spacings**2
        self.rules = PlaneRules(graph, scan, up, size)
        self.thicknesses = np.maximum(graph.thicknesses, 1e-9).astype(float)
        # A camera's far nodes are mostly noise, and are weighted by its variance.
        weights = np.maximum(self.areas, 1e-12) / self.thicknesses ** (2 if scan.is_close_up else 1)
        self.fitter = PlaneFitter(graph, weights, self.thicknesses)
        self.free, self.untried = graph.seen.copy(), graph.seen.copy()
        self.ids = graph.planes * ~graph.seen

    def guess(self, rng: np.random.Generator) -> Plane | None:
        rows = np.flatnonzero(self.untried & self.free)
        if len(rows) < LEAST_NODES:
            return None
        seeks_ground = not (self.scan.is_close_up or self.rules.supports)
        return ransac_plane(
            self.graph.positions.take(rows, axis=0),
            self.thicknesses[rows],
            self.scan.origin,
            rng,
            normals=self.graph.normals.take(rows, axis=0),
            # Most of a LiDAR's nodes are on clutter, so its ground is sought by area.
            weights=self.graph.spacings[rows] if seeks_ground else None,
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

    def follow(self, known: dict[int, Plane], check: bool) -> dict[int, Plane]:
        """Move the planes to where their nodes now are. With `check`, drop the rejected ones."""
        found = {}
        for number, plane in (known | self._back_in_view(known)).items():
            remembered, own = self.ids == number, self.graph.planes == number
            if (self.graph.seen & own).any():
                # The first reach is wide, since an error in the sensor's pose moves it all.
                plane, members = self._fit(plane, self.free & own, (2.5, 1), least_width=5)
                if check and not self.rules.accepts(plane, members | remembered, KEPT_SIZE):
                    self.ids[remembered] = 0
                    continue
                self.claim(plane, members, number)
            if (self.ids == number).any():
                found[number] = plane
        return found

    def _back_in_view(self, known: dict[int, Plane]) -> dict[int, Plane]:
        """The planes of nodes that were put away in tiles."""
        graph = self.graph
        others = graph.seen & (graph.planes > TERRAIN)
        for number in known:
            others &= graph.planes != number
        if not len(rows := np.flatnonzero(others)):
            return {}
        numbers, firsts = np.unique(graph.planes[rows], return_index=True)
        planes = graph.local_planes[rows[firsts]]
        return {n: Plane(p[:3], p[3]) for n, p in zip(numbers.tolist(), planes, strict=True)}

    def try_out(self, guess: Plane) -> tuple[Plane, np.ndarray]:
        return self._fit(guess, self.free, (1, 1, 1), least_width=1)

    def _fit(
        self, plane: Plane, candidates: np.ndarray, reaches: tuple[float, ...], least_width: float
    ) -> tuple[Plane, np.ndarray]:
        fitted = np.append(plane.normal, plane.offset)
        for reach in reaches:
            self.fitter.refit(candidates, fitted, reach, least_width)
        return Plane(fitted[:3], fitted[3]), self.fitter.members(self.free, fitted)

    def claim(self, plane: Plane, members: np.ndarray, number: int) -> None:
        if self.up is not None and plane.normal @ self.up > LEVEL:
            self.rules.supports.append(plane)
        self.ids[members] = number
        self.free &= ~members

    def faces(self) -> list[tuple[Plane, np.ndarray]]:
        """The largest flat faces that might be supports, which random samples seldom hit."""
        graph, chosen = self.graph, self.free & ~self.graph.coarse
        if self.scan.has_pose and self.up is not None:
            chosen &= graph.normals @ self.up > LEVEL
        edges = edges_among(graph.edges, chosen)
        flat = edges.compress(dot(*at_ends(edges, graph.normals)) > FLAT, axis=0)
        parts = connected_parts(len(graph), flat)
        areas = np.bincount(parts, self.areas) * (np.bincount(parts) >= LEAST_NODES)
        largest = [p for p in np.argsort(-areas)[:FACES] if areas[p] > NARROWEST_SUPPORT**2 / 2]
        origin = self.scan.origin
        return [self.try_out(fit_plane(graph.positions[parts == p], origin)) for p in largest]

    def things_on(self, found: dict[int, Plane]) -> np.ndarray:
        """Which of the supports' nodes belong to things."""
        graph, largest = self.graph, self.min_size / 2
        things = np.zeros(len(graph), bool)
        for number, plane in found.items():
            members = graph.seen & (self.ids == number)
            level = self.up is None or plane.normal @ self.up > LEVEL
            if level and (members & ~graph.coarse).any():
                relief = Relief(graph, plane, members, largest)
                low = relief.low_things()
                things |= low | relief.bottoms(low) | relief.tops()
        return things

    def result(self, found: dict[int, Plane], things: np.ndarray) -> Planes:
        things = things | self.graph.flat
        self.ids *= ~things
        normals = np.array([np.zeros(3), *(plane.normal for plane in found.values())])
        return Planes(found, self.ids, normals.take(plane_numbers(self.ids, found), axis=0), things)
