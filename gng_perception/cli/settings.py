"""The nodes' parameters, from their YAML files and the command line."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click

from gng_perception.io.parameter_file import parse_value, read_node_parameters
from gng_perception.io.share import share_directory
from gng_perception.parameters import unknown_parameter
from gng_perception.ros.parameters.gng import GngNodeParameters, SensorParameters
from gng_perception.ros.parameters.grasp import GraspNodeParameters
from gng_perception.ros.parameters.recall import ShapeRecallNodeParameters

NODES = {
    'gng': GngNodeParameters.specs(),
    'shape_recall': ShapeRecallNodeParameters.specs(),
    'grasp': GraspNodeParameters.specs(),
}
NODE_PARAMETERS = {**NODES['grasp'], **NODES['shape_recall'], **NODES['gng']}


def read_settings(
    files: Sequence[str], overrides: Sequence[str], known: Collection[str]
) -> dict[str, Any]:
    """Return the `known` parameters' values. Later files, then `overrides`, take precedence."""
    paths = [preset_or_path(name) for name in files]
    given = [read_node_parameters(path, list(NODES)) for path in paths]
    changes = dict(map(_parse, overrides))
    gng = GngNodeParameters().declared(ChainMap(changes, *(each['gng'] for each in given[::-1])))
    known = {*known, *gng} if 'sensors' in known else known
    values: dict[str, Any] = {}
    for path, each in zip(paths, given, strict=True):
        values |= _values_in(path, each, gng, known)
    for name in changes:
        if name not in known:
            raise ValueError(unknown_parameter(name, known))
    return values | changes


def values_for(names: Collection[str], values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in names}


def _values_in(
    file: Path, given: dict[str, dict[str, Any]], gng: Collection[str], known: Collection[str]
) -> dict[str, Any]:
    """Return the values that the nodes would take from a file, and warn of the others as they do.

    `gng` holds the names that the gng node declares, including its sensors' parameters.
    """
    if not any(given.values()):
        click.echo(f'{file}: it has no values for {" or ".join(NODES)}', err=True)
    declared = {node: set(specs) for node, specs in NODES.items()}
    declared['gng'] |= {*gng, *(set(known) - set(NODE_PARAMETERS))}
    taken = {
        name: value
        for node in reversed(NODES)  # if several nodes share a parameter, gng's value wins
        for name, value in given[node].items()
        if name in declared[node]
    }
    for name in sorted(set().union(*given.values()) - set(taken)):
        owners = [node for node in NODES if name in declared[node]]
        misplaced = f'{name} is ignored: it belongs under "{" or ".join(owners)}:"'
        unknown = unknown_parameter(name, {*known, *NODE_PARAMETERS})
        click.echo(f'{file}: {misplaced if owners else unknown}', err=True)
    return values_for(known, taken)


def preset_or_path(name: str) -> Path:
    preset = share_directory() / 'config' / f'{name.lower()}.yaml'
    return preset if not Path(name).is_file() and preset.is_file() else Path(name)


def _parse(override: str) -> tuple[str, Any]:
    match = re.fullmatch(r'\s*([\w.]+)\s*:?=\s*(.*)', override, re.DOTALL)
    if not match:
        raise ValueError(f'a parameter is given as NAME:=VALUE, not as {override!r}')
    name, text = match.groups()
    sensor, _, key = name.rpartition('.')
    spec = (SensorParameters.specs() if sensor else NODE_PARAMETERS).get(key)
    if spec and isinstance(spec.default, str):
        return name, text  # even where YAML would see a number or a list
    return name, parse_value(text)
