"""The nodes' parameters, from their YAML files and the command line."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click

from gng_perception.io.parameter_file import parse_value, read_node_parameters
from gng_perception.io.share import share_directory
from gng_perception.parameters import Parameters, unknown_parameter
from gng_perception.ros.node_parameters import GngNodeParameters
from gng_perception.ros.recall_parameters import ShapeRecallNodeParameters

NODES = {'gng': GngNodeParameters.specs(), 'shape_recall': ShapeRecallNodeParameters.specs()}
NODE_PARAMETERS = {**NODES['shape_recall'], **NODES['gng']}


def read_settings(
    files: Sequence[str], overrides: Sequence[str], known: Collection[str]
) -> dict[str, Any]:
    """The values of the `known` parameters, later ones over earlier ones."""
    values: dict[str, Any] = {}
    for file in map(_preset_or_path, files):
        values |= _values_in(file, known)
    for override in overrides:
        name, value = _parse(override)
        if name not in known:
            raise ValueError(unknown_parameter(name, known))
        values[name] = value
    return values


def values_for(kind: type[Parameters], values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in kind.specs()}


def _values_in(file: Path, known: Collection[str]) -> dict[str, Any]:
    """What the nodes would take from a file. Like them, it reports the rest and carries on."""
    given = read_node_parameters(file, list(NODES))
    if not any(given.values()):
        click.echo(f'{file}: it has no values for {" or ".join(NODES)}', err=True)
    declared = {node: set(specs) for node, specs in NODES.items()}
    declared['gng'] |= set(known) - set(NODE_PARAMETERS)
    taken = {
        name: value
        for node in reversed(NODES)  # of a parameter that both have, gng's value counts
        for name, value in given[node].items()
        if name in declared[node]
    }
    for name in sorted(set().union(*given.values()) - set(taken)):
        owners = [node for node in NODES if name in declared[node]]
        misplaced = f'{name} is ignored: it belongs under "{" or ".join(owners)}:"'
        unknown = unknown_parameter(name, {*known, *NODE_PARAMETERS})
        click.echo(f'{file}: {misplaced if owners else unknown}', err=True)
    return {name: value for name, value in taken.items() if name in known}


def _preset_or_path(name: str) -> Path:
    preset = share_directory() / 'config' / f'{name.lower()}.yaml'
    return preset if not Path(name).is_file() and preset.is_file() else Path(name)


def _parse(override: str) -> tuple[str, Any]:
    match = re.fullmatch(r'\s*([\w.]+)\s*:?=\s*(.*)', override, re.DOTALL)
    if not match:
        raise ValueError(f'a parameter is given as NAME:=VALUE, not as {override!r}')
    name, text = match.groups()
    if name in NODE_PARAMETERS and isinstance(NODE_PARAMETERS[name].default, str):
        return name, text  # even where YAML would see a number or a list
    return name, parse_value(text)
