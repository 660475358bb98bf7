"""`gng demo`"""

from __future__ import annotations

import signal
from pathlib import Path

import click


@click.command()
@click.option(
    '--picture',
    type=click.Path(dir_okay=False, path_type=Path),
    default='gng_demo.png',
    show_default=True,
    help='Where to write the picture.',
)
@click.option(
    '--seconds', type=click.FloatRange(0), default=5, show_default=True, help='How long to watch.'
)
@click.option('--rviz/--no-rviz', default=True, help='Open RViz, if it and a screen exist.')
def demo(picture: Path, seconds: float, rviz: bool) -> None:
    """Run the nodes on a built-in table scene, and draw what they publish beside a route.

    \b
    Examples:
      gng demo
      gng demo --no-rviz --picture table.png
    """
    try:
        from gng_perception.ros.clients.demo import run_demo
    except ImportError as error:
        raise ImportError(
            f'the demo needs ROS 2: source it, or use `make demo` ({error})'
        ) from None

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the nodes end too
    run_demo(picture, seconds, rviz, click.echo)
