"""`gng teach`: a template from showing the object."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gng_perception.cli.options import depth_options, parameter_options
from gng_perception.cli.templates import folder_option, replace_option

if TYPE_CHECKING:
    from gng_perception.shapes.cloud import LabelledCloud
    from gng_perception.shapes.templates import Template


@click.command()
@click.argument('name')
@click.argument('source', type=click.Path(path_type=Path), required=False)
@click.option(
    '--object',
    'ids',
    type=int,
    multiple=True,
    metavar='ID',
    help='Its id, if several objects are in view. Repeat it for one that is cut into pieces.',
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
@depth_options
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
    again: each view adds to the template. SOURCE is as for `gng segment`, whose ids --object takes.

    \b
    Examples:
      gng teach mug
      gng teach "blue bottle" --object 7
      gng teach mug side.pcd --templates kitchen
    """
    from gng_perception.shapes.cloud import LabelledCloud
    from gng_perception.shapes.templates import clean_name

    name = clean_name(name)
    if undo:
        _undo(name, folder)
    elif source:
        _add_view(name, _segmented(source, **options), ids, folder, replace, new_pose)
    else:
        try:
            from gng_perception.ros.teaching import running_nodes
        except ImportError as error:
            raise ValueError(f'source ROS 2 first, or give a cloud file ({error})') from None
        with running_nodes(namespace, timeout) as nodes:
            cloud = LabelledCloud(*nodes.segments(options['topic'] or 'gng/segments'))
            _add_view(name, cloud, ids, folder or nodes.template_folder(), replace, new_pose)
            if answer := nodes.reload():
                click.echo(f'shape_recall now has these {answer}')


def _segmented(source: Path, index: int, **options: Any) -> LabelledCloud:
    from gng_perception.cli.run import Run
    from gng_perception.shapes.cloud import LabelledCloud

    run = Run(source=source, frame=None, recalling=False, **options)
    run.repeat_frame(index)
    segments = run.scene.segments
    return LabelledCloud(segments.points, segments.labels, run.frame.origin)


def _add_view(
    name: str,
    cloud: LabelledCloud,
    ids: tuple[int, ...],
    folder: Path | None,
    replace: bool,
    new_pose: bool,
) -> None:
    from gng_perception.shapes import TemplateStore
    from gng_perception.shapes.teaching import taught
    from gng_perception.shapes.templates import Taught, describe

    def with_view(known: Template | None) -> Template:
        if known is not None and not isinstance(known, Taught):
            raise ValueError(f'{name!r} is stored as a {describe(known)}; --replace overwrites it')
        return taught(known, cloud, *(ids or _only_object(cloud)), new_pose=new_pose)

    store = TemplateStore(folder)
    if replace:
        store.save(name, with_view(None), replace=True)
    entry = store.entry(name) if replace else store.update(name, with_view)
    click.echo(f'stored {name} ({describe(entry.template)}) in {entry.path}')


def _only_object(cloud: LabelledCloud) -> list[int]:
    """The ids of its pieces. Guessing among several could put the name on the wrong thing."""
    from gng_perception.geometry import transform
    from gng_perception.shapes.pieces import touching
    from gng_perception.shapes.teaching import MIN_POINTS

    wholes = touching(cloud, list(cloud.members))
    wholes = [ids for ids in wholes if len(cloud.members[ids[0]]) >= MIN_POINTS] or wholes
    if not wholes:
        raise ValueError('no object is in view')
    if len(wholes) == 1:
        if len(wholes[0]) > 1:
            click.echo(f'taking the pieces {wholes[0]}, which touch, as one object')
        return wholes[0]
    for key in sorted(key for ids in wholes for key in ids):
        segment = cloud.segments(key)[0]
        place = ', '.join(f'{value:.2f}' for value in transform(segment.pose, segment.centre))
        click.echo(f'{key}: about {200 * segment.radius:.0f} cm across, at ({place})', err=True)
    raise ValueError('several objects are in view; choose one with --object ID')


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
    store.entry(name)  # says so if there is none
    click.echo(f'{name}: {describe(store.update(name, without_last_view).template)}')
