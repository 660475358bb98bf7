"""The options that several commands share, and the checks on them."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar('F', bound=Callable[..., Any])

PICTURES = ('.png', '.jpg', '.svg', '.pdf')
GRAPHS = ('.ply', '.npz')


class Output(click.ParamType):
    """A file to write. Its suffix picks the format, and is checked before the work begins."""

    name = 'file'

    def __init__(self, *suffixes: str) -> None:
        self._suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(value).expanduser()
        if path.suffix.lower() not in self._suffixes:
            self.fail(f'{value} must end in one of {" ".join(self._suffixes)}', param, ctx)
        return path


def check_outputs(source: Path | None, *outputs: Path | None) -> None:
    """Refuse, before any work, an output that would overwrite an input or cannot be written."""
    wanted = [path.resolve() for path in outputs if path]
    if len(set(wanted)) < len(wanted):
        raise ValueError('two outputs have the same name')
    for path in wanted:
        existing = next(each for each in (path, *path.parents) if each.exists())
        if existing == path and source and any(map(source.samefile, (path, *path.parents))):
            raise ValueError(f'{path} is an input, and is never overwritten; choose another name')
        if existing == path and path.is_dir():
            raise ValueError(f'{path} is a folder that exists already; choose another name')
        folder = path.parent if existing == path else existing
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f'{path} cannot be written: {folder} is not a writable folder')


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


parameter_options = _together(
    click.option(
        '--params',
        multiple=True,
        metavar='FILE',
        help="The nodes' YAML parameter file, or the name of a preset such as lidar.",
    ),
    click.option(
        '-p',
        '--param',
        'overrides',
        multiple=True,
        metavar='NAME:=VALUE',
        help='One parameter, over those in the file.',
    ),
)
depth_options = _together(
    click.option(
        '--intrinsics',
        metavar='FX,FY,CX,CY',
        help='For depth images: these numbers, or a calibration file.',
    ),
    click.option(
        '--depth-scale',
        type=float,
        help='Depth values to the metre.  [default: 1000; 5000 in the TUM layout]',
    ),
)
image_options = _together(
    depth_options,
    click.option(
        '--camera-info',
        default='',
        metavar='TOPIC',
        help="For a bag's depth images.  [default: the one in their frame]",
    ),
    click.option(
        '--colour',
        default='',
        metavar='TOPIC|FILE',
        help='The colour images that the depth images are aligned to: a topic, a picture or a '
        "folder.  [default: a bag's in their frame]",
    ),
)
source_options = _together(
    click.argument('source', type=click.Path(path_type=Path)),
    click.option('--topic', default='', help="The bag's cloud or depth topic, if it has several."),
    click.option('--frame', help="Work in this frame, using the bag's TF."),
    image_options,
    parameter_options,
)
snapshot_options = _together(
    source_options,
    click.option(
        '--index',
        type=click.IntRange(min=0),
        default=0,
        help='Which cloud of a bag or folder.  [default: 0]',
    ),
    click.option('--json', 'as_json', is_flag=True, help='Print JSON instead of a table.'),
    click.option(
        '--out',
        type=Output('.ply', '.pcd', '.csv'),
        help='Write every point with its object id and ground class, as .ply, .pcd or .csv.',
    ),
    click.option('--plot', type=Output(*PICTURES), help='Draw the objects to this picture.'),
)
folder_option = click.option(
    '--templates',
    'folder',
    type=click.Path(file_okay=False, path_type=Path),
    help='The folder of templates.  [default: ~/.ros/gng_perception/templates]',
)
replace_option = click.option(
    '--replace', is_flag=True, help='Overwrite the template of that name, if there is one.'
)
