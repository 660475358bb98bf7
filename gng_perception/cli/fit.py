"""`gng fit`: a graph of one cloud or mesh."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gng_perception.cli.options import (
    GRAPHS,
    PICTURES,
    Output,
    check_outputs,
    depth_options,
    parameter_options,
)

if TYPE_CHECKING:
    import numpy as np

    from gng_perception.gas import GasParameters, Graph, GrowingNeuralGas

# A mesh or a built-in shape is sampled with this many points per node, within these bounds.
POINTS_PER_NODE, MIN_SAMPLES, MAX_SAMPLES = 100, 50_000, 10_000_000
# A GIF gets a picture each time that the graph has grown by this factor.
GIF_GROWTH = 1.12


@click.command()
@click.argument('cloud')
@click.option('--nodes', type=int, help='The most nodes.  [default: 2000; 300 for a sample]')
@click.option('--seed', type=int, help='The same seed gives the same graph.  [default: 0]')
@click.option('--steps', type=click.IntRange(min=1), help='Stop after this many learning steps.')
@click.option('--error', type=float, help='Stop at this RMS distance from point to node.')
@click.option(
    '--out', type=Output(*GRAPHS), help='Write the graph as .ply, or as .npz for gng_node to load.'
)
@click.option(
    '--plot', type=Output(*PICTURES, '.gif'), help='Draw it to a picture, or its growth to a .gif.'
)
@click.option('--show', is_flag=True, help="Open it in Open3D's viewer.")
@click.option(
    '--up',
    type=click.Choice(['x', 'y', 'z'], case_sensitive=False),
    help="The axis to draw upwards.  [default: z, or a camera's own view]",
)
@depth_options
@parameter_options
def fit(
    cloud: str, out: Path | None, plot: Path | None, show: bool, up: str | None, **options: Any
) -> None:
    """Learn a graph from a cloud or a mesh, 2-D or 3-D.

    CLOUD is a PCD, PLY, XYZ, CSV, PTS, LAS, NPY, KITTI .bin, depth PNG, OBJ or STL file, in any
    unit, or one of the built-in samples: ring, disc, spiral, shapes.

    \b
    Examples:
      gng fit ring --plot ring.gif
      gng fit bunny.ply --nodes 1000 --out graph.ply --plot bunny.png --up y
      gng fit scan.pcd -p insertion:=longest_edge --show
    """
    from gng_perception.gas import GrowingNeuralGas
    from gng_perception.io.writers import write_graph
    from gng_perception.simulation.samples import SAMPLES

    file = None if cloud.lower() in SAMPLES else Path(cloud).expanduser()
    gas = GrowingNeuralGas(**_parameters(options, is_sample=file is None))
    points, is_mesh = _points(cloud, file, gas.parameters, options)
    check_outputs(file, out, plot)

    is_gif = plot is not None and plot.suffix.lower() == '.gif'
    started = time.perf_counter()
    try:
        stages = _learn(gas, points, options['steps'], options['error'], keep_stages=is_gif)
    except ValueError as error:
        raise ValueError(f'{cloud}: {error}') from None
    seconds, graph = time.perf_counter() - started, gas.graph

    if out:
        write_graph(out, graph)
    click.echo(
        f'{len(points):,} points in {points.shape[1]}-D, learned in {seconds:.2f} s\n'
        f'{len(graph.positions):,} nodes, {len(graph.edges):,} edges, '
        f'connected parts: {graph.parts.max() + 1:,}, RMS error: {gas.error(points):.4g}'
    )
    if plot or show:
        _draw(points, [*stages, graph], up or ('z' if is_mesh else None), plot, show)


def _parameters(options: dict[str, Any], is_sample: bool) -> dict[str, Any]:
    from gng_perception.cli.settings import read_settings
    from gng_perception.gas import GasParameters

    given = {'max_nodes': options['nodes'], 'seed': options['seed']}
    return {
        **({'max_nodes': 300} if is_sample else {}),
        **read_settings(options['params'], options['overrides'], GasParameters.specs()),
        **{name: value for name, value in given.items() if value is not None},
    }


def _points(
    name: str, file: Path | None, parameters: GasParameters, options: dict[str, Any]
) -> tuple[np.ndarray, bool]:
    """The points to learn, and whether they were drawn from a mesh."""
    import numpy as np

    from gng_perception.formats.depth import read_intrinsics
    from gng_perception.formats.meshes import read_mesh
    from gng_perception.io.clouds import returns_only
    from gng_perception.simulation.samples import sample

    rng = np.random.default_rng(parameters.seed)
    count = min(max(POINTS_PER_NODE * parameters.max_nodes, MIN_SAMPLES), MAX_SAMPLES)
    if file is None:
        return sample(name.lower(), count, rng), False
    intrinsics = read_intrinsics(options['intrinsics']) if options['intrinsics'] else None
    mesh = read_mesh(file, intrinsics, options['depth_scale'])
    if len(mesh.triangles):
        return mesh.sample(count, rng), True
    points = returns_only(mesh.vertices)
    if not len(points):
        raise ValueError(f'{file}: every point is NaN, infinite or zero')
    return points, False


def _learn(
    gas: GrowingNeuralGas,
    points: np.ndarray,
    steps: int | None,
    error: float | None,
    keep_stages: bool,
) -> list[Graph]:
    from tqdm import tqdm

    stages: list[Graph] = []
    size = min(gas.parameters.max_nodes, len(points))
    with tqdm(total=size, unit=' nodes', leave=False, disable=None) as bar:

        def progress(gas: GrowingNeuralGas) -> None:
            graph = gas.graph
            nodes = len(graph.positions)
            bar.update(nodes - bar.n)
            bar.set_description('growing' if nodes < size else 'settling')
            if keep_stages and (not stages or nodes >= GIF_GROWTH * len(stages[-1].positions)):
                stages.append(graph)

        gas.fit(points, max_steps=steps, target_error=error, progress=progress)
    return stages


def _draw(
    points: np.ndarray, stages: list[Graph], up: str | None, plot: Path | None, show: bool
) -> None:
    from tqdm import tqdm

    from gng_perception.viz import plots

    if plot and plot.suffix.lower() == '.gif':
        shown = tqdm(stages, 'drawing', unit=' pictures', delay=0.5, leave=False, disable=None)
        plots.GraphPicture(points, up).save_gif(plot, shown)
    elif plot:
        plots.GraphPicture(points, up).save(plot, stages[-1])
    if show:
        plots.show(points, stages[-1], up)
