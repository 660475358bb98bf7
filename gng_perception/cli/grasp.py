"""`gng grasp`: how to hold the objects in one cloud."""

from __future__ import annotations

from typing import Any

import click

from gng_perception.cli.options import folder_option, snapshot_options


@click.command()
@snapshot_options
@folder_option
def grasp(**options: Any) -> None:
    """Find grasps for a parallel gripper.

    SOURCE is as for `gng segment`. The table and the picture have each object's best grasp, and the
    JSON has all. Objects that `gng recall` names are grasped by their stored shapes.

    \b
    Examples:
      gng grasp table.pcd --plot grasps.png
      gng grasp table.pcd -p opening:=0.14 -p finger_length:=0.07 --json
    """
    from gng_perception.cli.snapshot import look

    look(grasping=True, **options)
