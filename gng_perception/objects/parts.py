"""The nodes that are on no large plane, in parts that can be joined."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.gas.graph import edges_among
from gng_perception.mapping.view import GraphView
from gng_perception.objects import _pairs


@dataclass(frozen=True, eq=False)
class OffPlaneGraph:
    """The graph in view without its large planes."""

    rows: np.ndarray  # in the whole graph
    table: np.ndarray  # (n, 7) position, normal and spacing; the normal is zero if not measured
    edges: np.ndarray

    @classmethod
    def of(cls, graph: GraphView, chosen: np.ndarray) -> OffPlaneGraph:
        rows, edges = np.flatnonzero(chosen), edges_among(graph.edges, chosen)
        table = np.column_stack([graph.positions, graph.normals, graph.spacings])
        return cls(rows, table.take(rows, axis=0), (np.cumsum(chosen) - 1).take(edges))

    @property
    def positions(self) -> np.ndarray:
        return self.table[:, :3]

    @property
    def normals(self) -> np.ndarray:
        return self.table[:, 3:6]

    @property
    def spacings(self) -> np.ndarray:
        return self.table[:, 6]


@dataclass
class Border:
    edges: int = 0
    convexity: float = 0.0  # summed over them


@dataclass(frozen=True)
class Comparison:
    """See `_pairs.compare`."""

    concavity: float
    continuation: float


class Parts:
    def __init__(self, graph: OffPlaneGraph, numbers: np.ndarray, convexities: np.ndarray) -> None:
        """Start from a part number for each node, and the convexity of each edge."""
        self.graph = graph
        order = np.argsort(numbers, kind='stable')
        ends = np.cumsum(np.bincount(numbers)).tolist()
        self.members = {
            part: order[start:end]
            for part, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
        }
        self.borders: dict[int, dict[int, Border]] = {part: {} for part in self.members}

        first, second = numbers.take(graph.edges).T
        across = first != second
        first, second = np.sort([first[across], second[across]], axis=0)
        keys, which = np.unique(first * len(ends) + second, return_inverse=True)
        sizes, sums = np.bincount(which).tolist(), np.bincount(which, convexities[across]).tolist()
        for key, size, total in zip(keys.tolist(), sizes, sums, strict=True):
            a, b = divmod(key, len(ends))
            self.borders[a][b] = self.borders[b][a] = Border(size, total)

    def size(self, part: int) -> int:
        return len(self.members[part])

    def stacked(self, numbers: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """These parts' rows one after the other, and where each starts: what `reduceat` takes."""
        sizes = np.array([self.size(part) for part in numbers])
        return np.concatenate([self.members[part] for part in numbers]), np.cumsum(sizes) - sizes

    def compare(self, a: int, b: int) -> Comparison:
        return Comparison(*_pairs.compare(self.graph.table, self.members[a], self.members[b]))

    def join(self, keeper: int, other: int) -> None:
        self.members[keeper] = np.concatenate([self.members[keeper], self.members.pop(other)])
        for third, border in self.borders.pop(other).items():
            del self.borders[third][other]
            if third != keeper:
                joint = self.borders[keeper].setdefault(third, Border())
                joint.edges += border.edges
                joint.convexity += border.convexity
                self.borders[third][keeper] = joint
