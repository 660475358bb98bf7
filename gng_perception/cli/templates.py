"""`gng templates`: adding, listing, showing and removing the shapes that recall knows."""

from __future__ import annotations

from pathlib import Path

import click

from gng_perception.cli.options import folder_option, replace_option


@click.group()
def templates() -> None:
    """Manage the shapes that recall can name. A running node follows the changes.

    \b
    Examples:
      gng templates add mug mug.ply
      gng templates add "cable drum" drum.stl --unit mm --up y
      gng templates show mug --plot mug.png
    """


@templates.command()
@click.argument('name')
@click.argument('file', type=click.Path(dir_okay=False, path_type=Path))
@click.option('--unit', default='m', show_default=True, help="The file's unit: m, cm, mm or in.")
@click.option(
    '--up',
    type=click.Choice(['x', 'y', 'z'], case_sensitive=False),
    default='z',
    show_default=True,
    help='The axis of the file that points up when the object stands as usual.',
)
@replace_option
@folder_option
def add(name: str, file: Path, unit: str, up: str, replace: bool, folder: Path | None) -> None:
    """Store a mesh, a scan of all sides, or a simple shape given in YAML.

    \b
    A YAML file holds a box (length, width, height), a cylinder or a cone
    (diameter, height), or a sphere (diameter):
      shape: cylinder
      diameter: 66 mm
      height: 115 mm
    """
    from gng_perception.shapes import TemplateStore, read_template
    from gng_perception.shapes.templates import build_models, describe

    template = read_template(file, unit, up)
    build_models(template)  # raises now if a node could not use the template
    path = TemplateStore(folder).save(name, template, replace)
    click.echo(f'stored {name} ({describe(template)}) in {path}')


@templates.command('list')
@folder_option
def list_templates(folder: Path | None) -> None:
    """List the templates, and name any file that is damaged."""
    from gng_perception.shapes import TemplateStore
    from gng_perception.shapes.templates import describe

    store = TemplateStore(folder)
    entries = store.read()
    for name, entry in entries.items():
        click.echo(f'{name}: {describe(entry.template)}')
    if not entries:
        click.echo(f'no templates in {store.folder}')
    for problem in store.problems:
        click.echo(problem, err=True)


@templates.command()
@click.argument('name')
@click.option(
    '--plot',
    type=click.Path(dir_okay=False, path_type=Path),
    help='Draw it, from four sides, to this file.',
)
@folder_option
def show(name: str, plot: Path | None, folder: Path | None) -> None:
    """Describe one template."""
    from gng_perception.shapes import TemplateStore
    from gng_perception.shapes.templates import build_models, describe

    entry = TemplateStore(folder).entry(name)
    click.echo(f'{name}: {describe(entry.template)}\nfile: {entry.path}')
    if plot:
        from gng_perception.formats.atomic import replacing
        from gng_perception.viz.template_picture import plot_template

        with replacing(plot) as scratch:
            plot_template(build_models(entry.template)).savefig(
                scratch, format=plot.suffix[1:] or 'png'
            )
        click.echo(f'wrote {plot}')


@templates.command()
@click.argument('name')
@folder_option
def remove(name: str, folder: Path | None) -> None:
    """Delete one template."""
    from gng_perception.shapes import TemplateStore

    TemplateStore(folder).remove(name)
    click.echo(f'removed {name}')
