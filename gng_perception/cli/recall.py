"""`gng recall`: the objects in one cloud, by name."""

from __future__ import annotations

from typing import Any

import click

from gng_perception.cli.options import folder_option, snapshot_options


@click.command()
@snapshot_options
@folder_option
def recall(**options: Any) -> None:
    """Name the objects in a cloud, and give their poses.

    SOURCE is as for `gng segment`. The names are those stored by `gng templates` and `gng teach`,
    and without --templates, the built-in box, can, cone and ball for what none of those fits.

    \b
    Examples:
      gng recall table.pcd --plot names.png
      gng recall my_bag --index 100 --templates kitchen --json
    """
    from gng_perception.cli.snapshot import look

    look(**options)
