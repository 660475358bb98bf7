"""Reading ROS parameter files as rcl does, without ROS.

rcl reads libyaml's events and types each scalar by its own rules. A YAML loader would refuse some
files that rcl takes, and give other values for `1e3`, `y`, `null` or a repeated section.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

# The values by parameter name, under each node name or pattern as it is written in the file.
Sections = Mapping[str, Mapping[str, Any]]

_TRUE = 'y Y yes Yes YES true True TRUE on On ON'.split()  # noqa: SIM905
_FALSE = 'n N no No NO false False FALSE off Off OFF'.split()  # noqa: SIM905
# What C's strtoll and strtod take, and YAML's spelling of infinity and NaN.
_NUMBERS = {
    r'[-+]?0[0-7]*': lambda text: int(text, 8),
    r'[-+]?0[xX][0-9a-fA-F]+': lambda text: int(text, 16),
    r'[-+]?[1-9]\d{0,18}': int,
    r'(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)': float,
    r'[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)': lambda text: float(text.replace('.', '')),
}
# If a name is given twice in one section, rcl keeps the value whose type comes first here.
_TYPES = bool, int, float, str


def read_parameters(path: str | Path, node: str) -> dict[str, Any]:
    """The values for the node of this name, in whichever namespace the file has it."""
    return read_node_parameters(path, [node])[node]


def read_node_parameters(path: str | Path, nodes: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The values for each of these nodes, which share a namespace.

    Nested names are joined with dots. Parameters that rclpy declares itself are left out.
    """
    sections = read_sections(path)

    def values_in(namespace: str) -> dict[str, dict[str, Any]]:
        return {node: _values_for(sections, f'{namespace}/{node}') for node in nodes}

    # Use the root namespace if the file names the nodes there, or else the namespace where it does.
    names = ['/' + section.lstrip('/') for section in sections]
    named = [name for name in names if name.rpartition('/')[2] in nodes]
    if any(name[1:] in nodes for name in named):
        return values_in('')
    namespaces = _namespaces(named)
    if not namespaces and not any(values_in('').values()):
        namespaces = _namespaces([name for name in names if name.endswith('*')])
    first, *others = map(values_in, namespaces or [''])
    if any(other != first for other in others):
        raise ValueError(
            f'{path}: it has different values for {" and ".join(namespaces)}; '
            'pass a file with only one of these namespaces'
        )
    return first


def read_sections(path: str | Path) -> Sections:
    """All that a file holds, in the order in which ROS applies it."""
    sections: dict[str, dict[str, Any]] = {}
    try:
        events = yaml.parse(Path(path).expanduser().read_bytes(), yaml.CBaseLoader)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                for keys, value in _leaves(next(events), events, []):
                    _store(sections, keys, value)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f'{path}: it is not YAML: {" ".join(str(error).split())}') from None
    except ValueError as error:
        raise ValueError(f'{path}: {error}') from None
    return sections


def parse_value(text: str) -> Any:
    """Parse the value of `-p NAME:=text`. Anything but a scalar or a list stays text."""
    try:
        events = yaml.parse(text, yaml.CBaseLoader)
        first = next(event for event in events if isinstance(event, yaml.NodeEvent))
        ((keys, value),) = _leaves(first, events, [])
        list(events)  # for an error in what follows
    except (yaml.YAMLError, ValueError, StopIteration):
        return text
    return text if keys else value


def applies_to(section: str, full_name: str) -> bool:
    """Whether a section is for this node: `*` is one part of its name, and `**` any number."""
    wildcards = {'*': r'/\w+', '**': r'(/\w+)*'}
    parts = (wildcards.get(part, '/' + re.escape(part)) for part in section.lstrip('/').split('/'))
    return bool(re.fullmatch(''.join(parts), full_name))


def belongs_to_rclpy(name: str) -> bool:
    return name.split('.')[0] in ('use_sim_time', 'qos_overrides', 'start_type_description_service')


def _values_for(sections: Sections, full_name: str) -> dict[str, Any]:
    return {
        name: value
        for section, values in sections.items()
        if applies_to(section, full_name)
        for name, value in values.items()
        if not belongs_to_rclpy(name)
    }


def _namespaces(names: Sequence[str]) -> list[str]:
    """The sections' namespaces other than the root, without those that another one matches."""
    patterns = dict.fromkeys(name.rpartition('/')[0] for name in names)
    examples = {p: p.replace('/**', '').replace('*', 'any') for p in patterns}
    specific = [
        example
        for pattern, example in examples.items()
        if not any(other != example and applies_to(pattern, other) for other in examples.values())
    ]
    return [namespace for namespace in dict.fromkeys(specific) if namespace]


def _store(sections: dict[str, dict[str, Any]], keys: list[str], value: Any) -> None:
    if 'ros__parameters' not in keys[1:-1]:
        where = f'{": ".join(keys)!r} and all other values' if keys else 'the values'
        raise ValueError(f'{where} must stand under a node\'s name and "ros__parameters:"')
    split = keys.index('ros__parameters', 1)
    node = '/'.join(key.removesuffix('/') for key in keys[:split])
    values, name = sections.setdefault(node, {}), '.'.join(keys[split + 1 :])
    nested = len(keys) > split + 2
    if nested or name not in values or _type_order(value) <= _type_order(values[name]):
        values[name] = value


def _type_order(value: Any) -> int:
    if isinstance(value, list):
        return len(_TYPES) + (_type_order(value[0]) if value else len(_TYPES))
    return _TYPES.index(type(value))


def _leaves(event: Any, events: Iterator[Any], keys: list[str]) -> Iterator[tuple[list[str], Any]]:
    """Each scalar or list in the YAML node that begins with `event`, and the keys above it."""
    line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        raise ValueError(f'line {line}: ROS takes no aliases; write out *{event.anchor}')
    if isinstance(event, yaml.MappingStartEvent):
        while not isinstance(key := next(events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise ValueError(f'line {key.start_mark.line + 1}: a key must be a name')
            yield from _leaves(next(events), events, [*keys, key.value])
    elif isinstance(event, yaml.SequenceStartEvent):
        items = []
        while not isinstance(item := next(events), yaml.SequenceEndEvent):
            for _, value in _leaves(item, events, keys):
                items += value if isinstance(value, list) else [value]
        yield keys, items
    elif event.value or event.style:
        is_text = event.style in ('"', "'") or event.tag == 'tag:yaml.org,2002:str'
        yield keys, event.value if is_text else _typed(event.value)
    elif 'ros__parameters' in keys[:-1]:
        raise ValueError(f"line {line}: {keys[-1]} has no value; for empty text, write ''")


def _typed(text: str) -> Any:
    if text in _TRUE or text in _FALSE:
        return text in _TRUE
    for pattern, convert in _NUMBERS.items():
        if re.fullmatch(pattern, text, re.ASCII):
            return convert(text)
    return text
