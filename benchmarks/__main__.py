"""Runs the benchmarks that are named, or all but `endurance` and `nav2`, which take long."""

import os
import sys
from importlib import import_module
from pathlib import Path

import click

NAMES = (
    'learning',
    'markers',
    'following',
    'endurance',
    'surface',
    'map',
    'objects',
    'streets',
    'lidars',
    'node',
    'idle',
    'interfaces',
    'memory',
    'recall',
    'planning_scene',
    'grasps',
    'routes',
    'floors',
    'motion',
    'nav2',
)


@click.command()
@click.option(
    '--data',
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help='The folder of recordings; docs/benchmarks.md lists them.',
)
@click.argument('names', nargs=-1, type=click.Choice(NAMES))
def main(data: Path, names: tuple[str, ...]) -> None:
    # Everything runs on one thread, and DDS stays on this machine.
    os.environ.update(
        OMP_NUM_THREADS='1',
        OPENBLAS_NUM_THREADS='1',
        ROS_AUTOMATIC_DISCOVERY_RANGE='LOCALHOST',
        ROS_DOMAIN_ID='19',
    )
    sys.path.append(str(Path(__file__).parents[1] / 'test' / 'support'))
    for name in names or [name for name in NAMES if name not in ('endurance', 'nav2')]:
        import_module(f'benchmarks.{name}').run(data)


if __name__ == '__main__':
    main()
