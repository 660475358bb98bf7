"""`gng segment`: the objects in one cloud."""

from __future__ import annotations

from typing import Any

import click

from gng_perception.cli.options import snapshot_options


@click.command()
@snapshot_options
def segment(**options: Any) -> None:
    """Find the objects in a cloud.

    SOURCE is a cloud or a depth image, in metres, or a bag or folder of them.

    \b
    Examples:
      gng segment table.pcd --plot objects.png --out labelled.ply
      gng segment depth.png --intrinsics 525,525,319.5,239.5 --json
      gng segment scan.bin --params lidar -p max_range:=30
    """
    from gng_perception.cli.snapshot import look

    look(recalling=False, **options)
