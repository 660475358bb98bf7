"""What `gng segment`, `gng recall` and `gng grasp` share: the objects in one cloud."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from gng_perception.cli.options import check_outputs
from gng_perception.cli.report import grasp_record, grasp_table, table
from gng_perception.cli.run import Run
from gng_perception.grasping.grasps import best_of_each, find_grasps
from gng_perception.io.writers import write_labelled_cloud
from gng_perception.viz.palette import object_colours

BACKGROUND_GREY, GROUND_GREY = 0.6, 0.35


def look(
    index: int,
    as_json: bool,
    out: Path | None,
    plot: Path | None,
    grasping: bool = False,
    **options: Any,
) -> None:
    run = Run(**options)
    source, scene = run.source, run.scene
    check_outputs(source.path, out, plot)
    frame = run.repeat_frame(index)
    for line in source.skipped_lines():
        click.echo(line, err=True)

    if out:
        learned = run.frame.points  # the same points, perhaps moved to their sensor's frame
        labels, ground = scene.labels(learned), scene.ground(learned)
        colours = object_colours(labels)
        colours[labels == 0] = BACKGROUND_GREY
        colours[ground & (labels == 0)] = GROUND_GREY
        write_labelled_cloud(
            out, frame.points, labels, colours, frame.origin, frame.orientation, ground
        )
    hand, record = run.hand, run.record
    grasps = find_grasps(scene, run.detections, hand, hand.min_grasp_score) if grasping else []
    if plot:
        run.plot(plot, best_of_each(grasps))
    if as_json:
        record |= {'grasps': [grasp_record(each) for each in grasps]} if grasping else {}
        click.echo(json.dumps(record, ensure_ascii=False))
    elif grasping:
        click.echo(grasp_table(best_of_each(grasps), run.reports, run.frame_id))
    else:
        click.echo(table(run.reports, run.frame_id))
