"""`gng route`: a route through a saved graph or a whole map's cloud."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import click

from gng_perception.cli.options import PICTURES, Output, check_outputs, parameter_options


class Coordinates(click.ParamType):
    name = 'x,y,z'

    def __init__(self, *counts: int) -> None:
        self._counts = counts

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[float]:
        try:
            numbers = [float(word) for word in value.strip('()[] ').replace(',', ' ').split()]
        except ValueError:
            numbers = []
        if len(numbers) not in self._counts or not all(map(math.isfinite, numbers)):
            self.fail(f'{value!r} is not X,Y,Z in metres, such as 1.5,-2,0', param, ctx)
        return numbers


@click.command()
@click.argument('source', metavar='MAP', type=click.Path(path_type=Path))
@click.option('--from', 'start', type=Coordinates(3), required=True, help='Where the robot is.')
@click.option(
    '--to',
    'goal',
    type=Coordinates(2, 3),
    required=True,
    help="The goal. Without Z, it is on the level nearest to the start's.",
)
@parameter_options
@click.option('--json', 'as_json', is_flag=True, help='Print the points as JSON.')
@click.option('--out', type=Output('.csv'), help="Write the route's points as .csv.")
@click.option(
    '--plot', type=Output(*PICTURES), help='Draw the costs and the route to this picture.'
)
def route(
    source: Path,
    start: list[float],
    goal: list[float],
    params: tuple[str, ...],
    overrides: tuple[str, ...],
    as_json: bool,
    out: Path | None,
    plot: Path | None,
) -> None:
    """Plan a route for a wheeled robot.

    MAP is a saved graph, or a whole map's cloud or mesh, in metres and with z up. The parameters
    are robot_radius, robot_height, max_slope, max_step and resolution.

    \b
    Examples:
      gng route gng.npz --from 0,0,0 --to 4,2,0 --plot route.png
      gng route garage.pcd --from 30,0,0 --to 30,-20,18 -p robot_radius:=0.5 --out route.csv
    """
    import numpy as np

    from gng_perception.cli.settings import preset_or_path, read_settings
    from gng_perception.formats.atomic import replacing
    from gng_perception.io.map_file import read_map
    from gng_perception.io.parameter_file import read_parameters
    from gng_perception.navigation import NoRoute, Terrain, find_route
    from gng_perception.navigation.routes import route_length
    from gng_perception.parameters import unknown_parameter
    from gng_perception.ros.parameters.route import RouteNodeParameters
    from gng_perception.viz.route_picture import plot_route

    source, robot = source.expanduser(), RouteNodeParameters()
    source.stat()
    check_outputs(source, out, plot)
    for file in params:
        if not (values := read_parameters(preset_or_path(file), 'route')):
            raise ValueError(f'{file}: it has no values for route')
        robot = robot.changed({name: values[name] for name in values if name in robot.specs()})
        for name in sorted(values.keys() - robot.specs().keys()):
            click.echo(f'{file}: {unknown_parameter(name, robot.specs())}', err=True)
    robot = robot.changed(read_settings((), overrides, robot.specs()))
    graph = read_map(source)
    terrain, points = Terrain(graph, robot), None
    try:
        points = find_route(terrain, start, goal)
    except NoRoute as reason:
        raise ValueError(f'no route: {reason}') from None
    finally:
        if plot and len(graph.ids):  # without a route, the costs show what is in the way
            plot_route(plot, graph, terrain, points)
    if out:
        with replacing(out) as scratch:
            np.savetxt(scratch, points, '%.3f', ',', header='x,y,z', comments='')
    metres, climb = route_length(points), points[-1, 2] - points[0, 2]
    if as_json:
        click.echo(json.dumps({'length': round(metres, 3), 'points': points.round(3).tolist()}))
    else:
        click.echo(f'a route of {metres:.1f} m in {len(points)} points, which climbs {climb:.1f} m')
