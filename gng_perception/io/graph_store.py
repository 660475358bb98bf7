"""Saving a live graph without overwriting a file whose contents it does not include."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable
from pathlib import Path

from gng_perception.io.graph_file import save_graph
from gng_perception.scene import SceneGraph


class GraphStore:
    """Remembers which files the live graph was loaded from or saved to.

    A `lineage` identifies the live graph, and changes when the graph loses what those files held.
    """

    def __init__(self) -> None:
        self._continued: dict[Path, tuple[Hashable, bytes]] = {}

    def remember(self, path: Path, lineage: Hashable, content: bytes) -> None:
        """Record that the live graph includes this file, whose `digest` is `content`."""
        self._continued[path.resolve()] = lineage, content

    def save(self, path: Path, graph: SceneGraph, frame_id: str, lineage: Hashable) -> None:
        if not len(graph.ids):
            raise ValueError('there is no graph to save')
        occupied = path.is_file() and path.stat().st_size
        if occupied and self._continued.get(path.resolve()) != (lineage, digest(path)):
            raise ValueError(
                f'{path} holds what this graph has not carried on, and is left as it is. Set '
                'graph_file to another file, or move that one away, and save again. To add to a '
                'stored map, load it first, as load_on_start does'
            )
        save_graph(path, graph, frame_id)
        self.remember(path, lineage, digest(path))


def digest(path: Path) -> bytes:
    total = hashlib.sha256()
    with path.open('rb') as file:
        while chunk := file.read(1 << 20):
            total.update(chunk)
    return total.digest()
