"""Which nodes a scan's samples belong to, and new nodes on samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gng_perception.geometry import dot, length
from gng_perception.mapping import _ownership
from gng_perception.mapping._matcher import Matcher
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.nodes import DISPROVED, PRIOR
from gng_perception.mapping.observation import FACING, ScanObservation
from gng_perception.sensing._range_image import SORTING_GRID
from gng_perception.sensing.colour import opponent

# A node is matched with the samples within this many of its spacings. More finds more runners-up,
# and takes longer.
REACH = 1.9


@dataclass(frozen=True, eq=False)
class Ownership:
    """Which node owns each sample. Each array has a row for each sample."""

    owners: np.ndarray  # the one of its two nodes whose surface it is on, or -1
    on_plane: np.ndarray  # whether that surface is a large plane
    nearest: np.ndarray  # the owner, or else the winner
    weights: np.ndarray  # how many points it stands for
    nodes: int

    @cached_property
    def counts(self) -> np.ndarray:
        """Two rows: how many of the cloud's points each node owns, and how many samples."""
        return _ownership.tally(self.owners, self.weights, self.nodes)


class Matches:
    """Each sample's winner and runner-up. After `drop`, it can add no nodes until `refresh`."""

    ownership: Ownership  # as of the last `assign`

    def __init__(self, local: LocalGraph, seen: ScanObservation) -> None:
        self._local, self._seen, scan = local, seen, seen.scan
        self._matcher = Matcher(scan.points, scan.ranges, scan.bins, scan.origin, *SORTING_GRID)
        self._owners: _ownership.Owners | None = None
        self.refresh()

    @property
    def owners(self) -> _ownership.Owners:
        """The rule that gives samples their owners, for the nodes as they now are."""
        local, sight, known = self._local, self._seen.of(self._local), self._owners
        if not (known and known.sight is sight and known.local_planes is local.local_planes):
            known = self._owners = _ownership.Owners(local, sight)
        return known

    def refresh(self) -> None:
        """Match the samples with all the nodes anew."""
        local, scan, sight = self._local, self._seen.scan, self._seen.of(self._local)
        reaches = np.maximum(REACH * local.spacings, sight.least_reaches(local.planes))
        # The far side of a thin wall would take the near side's samples, and leave that unmapped.
        averted = (local.planes > 0) & (sight.cosines(local.normals) < -FACING)
        reaches *= (local.log_odds > DISPROVED) & ~(averted & scan.rays_known)
        self._matcher.match(local.positions, scan.bins_of(local.positions), reaches)
        self.pairs, self.distances = self._matcher.results()

    def assign(self) -> Ownership:
        """Find each sample's owner. Every sample must have a winner."""
        scan = self._seen.scan
        owners, on_plane, nearest = self.owners.assign(scan.points, self.pairs)
        backdrops, winners = self._local.backdrops, self.pairs[:, 0]
        if scan.colours is not None and (flat := backdrops[:, 3] > 0).any():
            owners[on_plane & flat.take(owners)] = -1
            rows = np.flatnonzero(on_plane & flat.take(winners))
            plain = backdrops.take(winners[rows], axis=0)
            rows = rows[length(opponent(scan.colours[rows]) - plain[:, :3]) > plain[:, 3]]
            owners[rows], on_plane[rows] = winners[rows], False
            nearest = np.where(owners < 0, winners, owners)
        self.ownership = Ownership(owners, on_plane, nearest, scan.weights, len(self._local))
        return self.ownership

    def owners_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `owners` and `on_plane` of these samples, which must have a winner."""
        points = self._seen.scan.points.take(rows, axis=0)
        return self.owners.assign(points, self.pairs.take(rows, axis=0))[:2]

    def add_nodes(self, rows: np.ndarray, radii: np.ndarray) -> None:
        """Put a node on each of these samples that has none within its radius."""
        local, scan = self._local, self._seen.scan
        chosen = self._matcher.cover(rows, radii, REACH, len(local))
        if not len(chosen):
            return
        rows, first = rows[chosen], len(local)
        known = np.flatnonzero(self.pairs[rows, 0] >= 0)
        (owners, on_plane), parents = self.owners_of(rows[known]), self.pairs[rows[known], 0]
        local.add(
            positions=scan.points[rows],
            spacings=radii[chosen],
            viewpoints=scan.origin,
            appeared=np.inf,
            log_odds=PRIOR,
            steps=np.inf,
        )

        # A new node that continues a plane starts on that plane. A new node on its parent's surface
        # inherits the parent's evidence.
        children, heirs = first + known, on_plane & (owners >= 0)
        for column in local.planes, local.local_planes, local.normals:
            column[children[heirs]] = column[owners[heirs]]
        heights = dot(local.positions[children] - local.positions[parents], local.normals[parents])
        heirs = np.abs(heights) < np.minimum(0.25 * local.spacings, local.thicknesses)[parents]
        for column in local.stored, local.log_odds:
            column[children[heirs]] = column[parents[heirs]]
        self.pairs, self.distances = self._matcher.results()

    def drop(self, to_remove: np.ndarray) -> None:
        """Remove nodes. Their samples go to their runners-up, which must stay."""
        self._local.remove(to_remove)
        self.pairs = _ownership.without(self.pairs, to_remove)
