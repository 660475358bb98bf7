"""`gng replay`: the whole pipeline over a recording."""

from __future__ import annotations

from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import click

from gng_perception.cli.options import (
    GRAPHS,
    PICTURES,
    Output,
    check_outputs,
    folder_option,
    source_options,
)

# The exit status when the outputs are written, but a part of the recording could not be read.
INCOMPLETE = 3


@click.command()
@source_options
@folder_option
@click.option(
    '--rate',
    type=float,
    default=10.0,
    show_default=True,
    help='Clouds a second, for files without times of their own.',
)
@click.option('--limit', type=click.IntRange(min=1), help='Stop after this many clouds.')
@click.option(
    '--detections',
    type=Output('.jsonl', '.csv'),
    help='Write the objects in every cloud, as .jsonl or .csv.',
)
@click.option(
    '--out',
    type=click.Path(path_type=Path),
    metavar='FOLDER',
    help="Write a new bag of the nodes' topics, for RViz or Foxglove.",
)
@click.option(
    '--storage',
    type=click.Choice(['mcap', 'sqlite3'], case_sensitive=False),
    default='mcap',
    show_default=True,
    help='Of that bag.',
)
@click.option('--graph', type=Output(*GRAPHS), help='Write the last graph, as .ply or .npz.')
@click.option('--plot', type=Output(*PICTURES), help='Draw the last cloud to this picture.')
def replay(
    limit: int | None,
    detections: Path | None,
    out: Path | None,
    storage: str,
    graph: Path | None,
    plot: Path | None,
    **options: Any,
) -> None:
    """Track and name the objects in a bag or a folder.

    SOURCE is a ROS 2 bag (MCAP or sqlite3), a ROS 1 bag, or a folder of clouds or depth images.
    Every cloud is processed, in order, as gng_node and shape_recall_node would.

    \b
    Examples:
      gng replay my_bag --frame odom --out results_bag
      gng replay rgbd_bag --topic /camera/aligned_depth_to_color/image_raw/compressedDepth
      gng replay scans/ --params lidar --detections objects.csv
      gng replay depth/ --intrinsics camera_info.yaml --rate 30 --plot last.png
    """
    from tqdm import tqdm

    from gng_perception.cli.recorders import Recorder, Summary, bag_recorder, detections_recorder
    from gng_perception.cli.run import Run
    from gng_perception.io.writers import write_graph

    run, summary = Run(**options), Summary()
    source = run.source
    out = out.expanduser() if out else None
    check_outputs(source.path, detections, out, graph, plot)
    with ExitStack() as stack:
        recorders: list[Recorder] = [summary.record]
        if detections:
            recorders.append(stack.enter_context(detections_recorder(detections)))
        if out:
            recorders.append(stack.enter_context(bag_recorder(out, storage)))
        total = min(len(source), limit or len(source))
        bar = tqdm(islice(source, limit), total=total, unit=' clouds', leave=False, disable=None)
        for frame in stack.enter_context(bar):
            try:
                run.update(frame)
            except ValueError as error:
                source.skipped[str(error)] += 1
                continue
            for record in recorders:
                record(run)
        if not summary.clouds:
            raise source.nothing_usable()
        if not summary.learned:
            run.check_learned()

    if graph:
        write_graph(graph, run.scene.graph, run.frame_id)
    if plot:
        run.plot(plot)
    click.echo(summary.text(run))
    if source.unreadable or source.shortfalls:
        raise click.exceptions.Exit(INCOMPLETE)
