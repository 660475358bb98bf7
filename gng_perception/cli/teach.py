"""`gng teach`: a template from showing the object."""

from __future__ import annotations

import select
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gng_perception.cli.options import (
    folder_option,
    image_options,
    parameter_options,
    replace_option,
)

if TYPE_CHECKING:
    import numpy as np

    from gng_perception.ros.clients.teaching import RunningNodes
    from gng_perception.shapes.recall.cloud import LabelledCloud
    from gng_perception.shapes.templates import Template

    Choice = tuple[LabelledCloud, Sequence[int]]

CLICK_REACH = 0.05  # metres


@click.command()
@click.argument('name')
@click.argument('source', type=click.Path(path_type=Path), required=False)
@click.option(
    '--object',
    'ids',
    type=int,
    multiple=True,
    metavar='ID',
    help='Its id, to be asked no question. Repeat it for an object that is cut into pieces.',
)
@replace_option
@click.option('--new-pose', is_flag=True, help='Keep a view that matches none of the earlier ones.')
@click.option('--undo', is_flag=True, help='Take back the last view instead of adding one.')
@folder_option
@click.option('--namespace', default='', help='The namespace of the running nodes.')
@click.option(
    '--timeout',
    type=click.FloatRange(min=0),
    default=10,
    show_default=True,
    help='Seconds to wait for the running nodes.',
)
@click.option('--topic', default='', help="The bag's cloud topic, or the nodes' segments topic.")
@click.option('--index', type=click.IntRange(min=0), default=0, help='Which cloud of a recording.')
@image_options
@parameter_options
def teach(
    name: str,
    source: Path | None,
    ids: tuple[int, ...],
    replace: bool,
    new_pose: bool,
    undo: bool,
    folder: Path | None,
    namespace: str,
    timeout: float,
    **options: Any,
) -> None:
    """Learn an object by showing it to the running nodes, or from a recording.

    Stand it on a clear surface and take your hand away. Then turn it by a quarter and run this
    again: each view adds to the template. Among several objects, click it with RViz's Publish
    Point, or type its id. SOURCE is as for `gng segment`, whose ids --object takes.

    \b
    Examples:
      gng teach mug
      gng teach "blue bottle" --object 7
      gng teach mug side.pcd --templates kitchen
    """
    from gng_perception.shapes.templates import clean_name

    name = clean_name(name)
    if undo:
        _undo(name, folder)
    elif source:
        cloud = _segmented(source, **options)
        _add_view(name, (cloud, ids) if ids else _choose(cloud), folder, replace, new_pose)
    else:
        try:
            from gng_perception.ros.clients.teaching import running_nodes
        except ImportError as error:
            raise ValueError(f'source ROS 2 first, or give a cloud file ({error})') from None
        with running_nodes(namespace, options['topic'] or 'gng/segments', timeout) as nodes:
            cloud, folder = nodes.segments(), folder or nodes.template_folder()
            choice = (cloud, ids) if ids else _choose(cloud, nodes)
            _add_view(name, choice, folder, replace, new_pose)
            if answer := nodes.reload():
                click.echo(f'shape_recall now has these {answer}')


def _segmented(source: Path, index: int, **options: Any) -> LabelledCloud:
    from gng_perception.cli.run import Run
    from gng_perception.shapes.recall.cloud import LabelledCloud

    run = Run(source=source, frame=None, recalling=False, **options)
    run.repeat_frame(index)
    segments = run.scene.segments
    return LabelledCloud(segments.points, segments.labels, run.frame.origin, segments.colours)


def _add_view(
    name: str, choice: Choice, folder: Path | None, replace: bool, new_pose: bool
) -> None:
    from gng_perception.shapes import TemplateStore
    from gng_perception.shapes.recall.teaching import taught
    from gng_perception.shapes.templates import Taught, describe

    def with_view(known: Template | None) -> Template:
        if known is not None and not isinstance(known, Taught):
            raise ValueError(f'{name!r} is stored as a {describe(known)}; --replace overwrites it')
        return taught(known, choice[0], *choice[1], new_pose=new_pose)

    store = TemplateStore(folder)
    if replace:
        store.save(name, with_view(None), replace=True)
    entry = store.entry(name) if replace else store.update(name, with_view)
    click.echo(f'stored {name} ({describe(entry.template)}) in {entry.path}')


def _candidates(cloud: LabelledCloud) -> list[list[int]]:
    """Return the candidate objects, each as the ids of its touching pieces."""
    from gng_perception.shapes.recall.pieces import touching
    from gng_perception.shapes.recall.teaching import MIN_POINTS

    wholes = touching(cloud, list(cloud.members))
    if not wholes:
        raise ValueError('no object is in view')
    return [ids for ids in wholes if len(cloud.members[ids[0]]) >= MIN_POINTS] or wholes


def _choose(cloud: LabelledCloud, nodes: RunningNodes | None = None) -> Choice:
    """Return the object to teach. If there are several, ask: a guess could name the wrong one."""
    wholes = _candidates(cloud)
    if len(wholes) == 1:
        if len(wholes[0]) > 1:
            click.echo(f'taking the pieces {wholes[0]}, which touch, as one object')
        return cloud, wholes[0]
    for key in sorted(key for ids in wholes for key in ids):
        click.echo(f'{key}: {_describe(cloud, key)}', err=True)

    typing = sys.stdin.isatty()
    if nodes and (typing or nodes.has_rviz()):
        ways = "Click it with RViz's Publish Point" + ', or type its id' * typing
        click.echo(f'Which one? {ways}: ', err=True, nl=False)
        keyboard = (lambda: select.select([sys.stdin], [], [], 0)[0]) if typing else None
        if clicked := nodes.click(keyboard):
            click.echo(err=True)
            return _object_at(*clicked)
    elif typing:
        click.echo('Which one? Type its id: ', err=True, nl=False)
    words = sys.stdin.readline().replace(',', ' ').split() if typing else []
    if not words or not all(word.isdecimal() for word in words):
        raise ValueError('several objects are in view; choose one with --object ID')
    return cloud, [int(word) for word in words]


def _object_at(cloud: LabelledCloud, point: np.ndarray) -> Choice:
    from gng_perception.geometry import length

    gaps = {key: length(cloud.points_of(key, 5000) - point).min() for key in cloud.members}
    key = min(gaps, key=gaps.__getitem__, default=0)
    if not key or gaps[key] > CLICK_REACH:
        raise ValueError(f'no object in view is within {100 * CLICK_REACH:.0f} cm of that point')
    click.echo(f'taking object {key}')
    return cloud, [key]


def _describe(cloud: LabelledCloud, key: int) -> str:
    from gng_perception.geometry import transform
    from gng_perception.geometry.boxes import fit_box
    from gng_perception.shapes.sampling import voxel_centroids
    from gng_perception.shapes.support import Observation
    from gng_perception.shapes.views import VOXEL

    segment = cloud.segments(key)[0]
    seen, points = Observation.of(segment.thinned()), segment.points
    size = fit_box(voxel_centroids(points, VOXEL * segment.distance), seen.up).size
    if seen.resting_on:
        size[2] = seen.resting_on.plane.heights(points).max()
    place = ', '.join(f'{value:.2f}' for value in transform(segment.pose, segment.centre))
    return f'about {" × ".join(f"{100 * side:.0f}" for side in size)} cm, at ({place})'


def _undo(name: str, folder: Path | None) -> None:
    from gng_perception.shapes import TemplateStore
    from gng_perception.shapes.templates import Taught, describe

    def without_last_view(known: Template | None) -> Template:
        if not isinstance(known, Taught) or len(known.views) < 2:
            raise ValueError(
                f'{name!r} has no view to take back; `gng templates remove` deletes it'
            )
        return Taught(known.views[:-1])

    store = TemplateStore(folder)
    store.entry(name)  # raises if there is no such template
    click.echo(f'{name}: {describe(store.update(name, without_last_view).template)}')
