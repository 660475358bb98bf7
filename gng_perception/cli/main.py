"""The `gng` command: finding its subcommands, and turning failures into one line."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

import click

# Each command is a function in the module of the same name. Those modules import numpy and the rest
# only when the command runs, so that help appears at once.
COMMANDS = (
    'demo',
    'fit',
    'segment',
    'recall',
    'grasp',
    'replay',
    'route',
    'templates',
    'teach',
    'hopfield',
)
INTERRUPTED = 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f'{__package__}.{cmd_name}'), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # as under `| head`; click then exits silently
        except (ValueError, OSError, ImportError) as error:
            raise click.ClickException(_one_line(error)) from None


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f'{error.filename}: {error.strerror}'
    return ' '.join(line.strip() for line in str(error).splitlines())


@click.group(cls=Commands, context_settings={'help_option_names': ['-h', '--help']})
@click.version_option(package_name='gng_perception')
def gng() -> None:
    """Growing Neural Gas graphs, objects and shape recall from point clouds.

    \b
    Examples:
      gng fit ring --plot ring.gif
      gng segment table.pcd --plot objects.png
      gng replay my_bag --frame odom --out results_bag
    """


def main() -> None:
    os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')  # idle threads would spin on all cores
    gng(prog_name='gng')
