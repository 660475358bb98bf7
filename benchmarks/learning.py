"""Learning speed beside a bare k-d tree query, and graph error beside k-means."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.report import cpu_seconds, table
from gng_perception import GrowingNeuralGas
from gng_perception.formats.meshes import read_mesh
from gng_perception.geometry import dot
from gng_perception.io.clouds import read_cloud

BUNNY = 'bunny/bun_zipper.ply'
LIDAR = 'lidar/hesai_pandar64.pcd'


def run(data: Path) -> None:
    rng = np.random.default_rng(0)
    clouds = {'bunny': read_cloud(data / BUNNY), 'LiDAR': read_cloud(data / LIDAR)}
    surface = read_mesh(data / BUNNY).sample(1_000_000, rng)
    cases = [(name, clouds[name], nodes) for name in clouds for nodes in (500, 2000, 10_000)]
    table(
        'Learning speed, in millions a second',
        ['points', 'nodes', 'learning steps', 'k-d tree queries', 'ratio'],
        [speed(*case, rng) for case in [*cases, ('bunny surface', surface, 100_000)]],
    )
    table(
        'Graph error after fit: RMS distance from the unseen half of the points, in mm',
        ['points', 'nodes', 'GNG', 'k-means++', 'difference', 'fit takes'],
        [row for name, points in clouds.items() for row in errors(name, points, rng)],
    )


def speed(name: str, points: np.ndarray, nodes: int, rng: np.random.Generator) -> list[str]:
    points = points.astype(float)
    gas = GrowingNeuralGas(max_nodes=nodes).partial_fit(points, 300 * nodes + 500_000)
    tree, queries = cKDTree(gas.graph.positions), rng.choice(points, 200_000)
    # Taking turns puts both under the same load from the rest of the machine.
    rounds = [
        (
            1 / cpu_seconds(lambda: gas.partial_fit(points, 1_000_000), 1),
            0.2 / cpu_seconds(lambda: tree.query(queries, k=2), 1),
        )
        for _ in range(7)
    ]
    ours, theirs = np.median(rounds, axis=0)
    size = len(gas.graph.ids)
    return [name, f'{size:,}', f'{ours:.1f}', f'{theirs:.2f}', f'{ours / theirs:.1f}×']


def errors(name: str, points: np.ndarray, rng: np.random.Generator) -> Iterator[list[str]]:
    seen, unseen = np.array_split(rng.permutation(points.astype(float)), 2)
    for nodes in (500, 2000):
        gas = GrowingNeuralGas(max_nodes=nodes)
        seconds = cpu_seconds(lambda gas=gas: gas.fit(seen), 1)
        centres = k_means(seen, len(gas.graph.ids), rng)
        ours, theirs = (
            1000 * np.sqrt(np.mean(cKDTree(positions).query(unseen)[0] ** 2))
            for positions in (gas.graph.positions, centres)
        )
        change = f'{ours / theirs - 1:+.1%}'
        yield [
            name,
            f'{len(centres):,}',
            f'{ours:.2f}',
            f'{theirs:.2f}',
            change,
            f'{seconds:.1f} s',
        ]


def k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ seeding, as scikit-learn has it, then Lloyd's rounds until none moves."""
    lengths, centres = dot(points, points), np.empty((count, 3))
    nearest = np.full(len(points), 1e12)
    for row in range(count):
        tried = rng.choice(len(points), 2 + int(np.log(count)), p=nearest / nearest.sum())
        squared = lengths[tried, None] - 2 * points[tried] @ points.T + lengths
        outcomes = squared.clip(0, nearest)
        best = outcomes.sum(axis=1).argmin()
        centres[row], nearest = points[tried[best]], outcomes[best]

    owners = np.zeros(len(points), int)
    while not np.array_equal(owners, owners := cKDTree(centres).query(points)[1]):
        sizes = np.bincount(owners, minlength=count)
        sums = np.column_stack([np.bincount(owners, column, count) for column in points.T])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres
