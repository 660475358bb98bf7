"""What a large remembered map costs: in each frame, in memory, and to publish."""

from __future__ import annotations

import tracemalloc
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from street_scans import clips

from benchmarks.report import cpu_seconds, table
from gng_perception import SceneModel
from gng_perception.gas.graph import edges_among
from gng_perception.geometry import length
from gng_perception.io.frames import Frame
from gng_perception.io.scene_messages import graph_message
from gng_perception.io.sources import open_source
from gng_perception.messages.cdr import Header
from gng_perception.messages.markers import marker_array
from gng_perception.scene import SceneGraph, Surface
from gng_perception.viz.markers import graph_markers

SIZES = 200_000, 1_000_000
WARM_UP = 8  # frames


def run(data: Path) -> None:
    desk = list(islice(open_source(data / 'tum_desk'), 56))
    drive = [scan.frame for scan in islice(next(clips(data / 'streets' / 'drive')), 32)]
    table(
        "A frame's mean time beside a loaded map all around the view, over that with none",
        ['recording', 'no map', *(f'{size:,} nodes' for size in SIZES)],
        [['tum_desk', *frame_costs(desk, 0.1)], ['drive', *frame_costs(drive, 0.5)]],
    )
    table(
        'A whole map: its memory, and the time to build its messages',
        ['nodes', 'edges', 'for each node', 'snapshot', 'graph', '~/graph', '~/markers'],
        [whole_map(size) for size in SIZES],
    )


def floor(size: int, spacing: float, clearing: float = 0) -> SceneGraph:
    """A mesh of triangles on z = 0: the `size` nodes nearest to a circle around the origin."""
    side = int(2 * np.sqrt(size / np.pi + (clearing / spacing) ** 2)) + 4
    grid = np.arange(side**2).reshape(side, side)
    positions = np.zeros((side**2, 3))
    positions[:, :2] = (np.indices(grid.shape).reshape(2, -1).T - side / 2) * spacing
    pairs = (grid[:-1], grid[1:]), (grid[:, :-1], grid[:, 1:]), (grid[:-1, :-1], grid[1:, 1:])
    edges = np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])
    radii, kept = length(positions), np.zeros(len(positions), bool)
    kept[np.argpartition(np.where(radii < clearing, np.inf, radii), size)[:size]] = True
    return SceneGraph(
        positions=positions[kept],
        edges=(np.cumsum(kept) - 1)[edges_among(edges, kept)],
        ids=np.arange(1, size + 1, dtype=np.uint32),
        normals=np.tile([0.0, 0, 1], (size, 1)),
        surfaces=np.full(size, Surface.SUPPORT, np.uint8),
        labels=np.zeros(size, np.uint32),
        ground=np.ones(size, bool),
    )


def frame_costs(frames: Sequence[Frame], spacing: float) -> list[str]:
    """The scenes take turns at each frame, to be under the same load."""
    reach = max(np.nanmax(length(f.points)) + length(f.pose[:3, 3]) for f in frames)
    scenes = [SceneModel() for _ in range(1 + len(SIZES))]
    for scene, size in zip(scenes[1:], SIZES, strict=True):
        scene.load(floor(size, spacing, reach))
    times = np.zeros((len(frames), len(scenes)))
    for index, frame in enumerate(frames):
        for turn in np.roll(np.arange(len(scenes)), index):
            update = partial(scenes[turn].update, frame.points, frame.stamp, frame.pose)
            times[index, turn] = cpu_seconds(update, 1)
    alone, *beside = times[WARM_UP:].mean(axis=0)
    return [f'{1000 * alone:.1f} ms', *(f'{each / alone:.2f}×' for each in beside)]


def whole_map(size: int) -> list[str]:
    scene, header = SceneModel(), Header('map', 0)
    tracemalloc.start()
    scene.load(floor(size, 0.1))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    graph = scene.graph
    steps = (
        scene.snapshot,
        lambda: scene.graph,
        lambda: graph_message(header, graph),
        lambda: marker_array(header, graph_markers(graph, 1.0)),
    )
    times = [f'{1000 * cpu_seconds(step, 3):,.1f} ms' for step in steps]
    return [f'{size:,}', f'{len(graph.edges):,}', f'{held / size:.0f} B', *times]
