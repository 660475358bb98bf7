"""Boxes, cylinders, spheres and cones, given by their dimensions in YAML."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

UNITS = {'m': 1.0, 'mm': 0.001, 'cm': 0.01, 'in': 0.0254}
DIMENSIONS = {
    'box': ('length', 'width', 'height'),
    'cylinder': ('diameter', 'height'),
    'sphere': ('diameter',),
    'cone': ('diameter', 'height'),
}
SEGMENTS = 96


@dataclass(frozen=True)
class Primitive:
    """Its origin is the middle of its underside. A box's length lies along x."""

    kind: str
    dimensions: tuple[float, ...]  # metres, in the order of DIMENSIONS

    def __post_init__(self) -> None:
        names = _dimension_names(self.kind)
        if len(self.dimensions) != len(names) or not all(0 < x < math.inf for x in self.dimensions):
            raise ValueError(f'a {self.kind} needs its {", ".join(names)}, above zero')

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any], unit: str = 'm') -> Primitive:
        """From `shape`, its dimensions, and perhaps a `unit` for those that have none."""
        kind = str(fields.get('shape', '')).lower()
        names = _dimension_names(kind)
        if set(fields) - {'shape', 'unit'} != set(names):
            given = ', '.join(key for key in fields if key not in ('shape', 'unit')) or 'nothing'
            raise ValueError(f'a {kind} is given by {", ".join(names)}, not by {given}')
        unit = str(fields.get('unit', unit))
        return cls(kind, tuple(_metres(name, fields[name], unit) for name in names))

    @property
    def fields(self) -> dict[str, Any]:
        sizes = zip(DIMENSIONS[self.kind], map(float, self.dimensions), strict=True)
        return {'shape': self.kind, **dict(sizes)}

    def mesh(self) -> tuple[np.ndarray, np.ndarray]:
        """Vertices and triangles: an outline of radii and heights, turned about z."""
        outline: Any = [(0, 0), (1, 0), (0, 1) if self.kind == 'cone' else (1, 1), (0, 1)]
        if self.kind == 'sphere':
            tilts = np.linspace(0, np.pi, SEGMENTS // 2 + 1)
            outline = np.column_stack([np.sin(tilts), (1 - np.cos(tilts)) / 2])
        if self.kind == 'box':
            ring = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * self.dimensions[:2] / 2
        else:
            turns = np.linspace(0, 2 * np.pi, SEGMENTS, endpoint=False)
            ring = np.column_stack([np.cos(turns), np.sin(turns)]) * self.dimensions[0] / 2
        vertices = np.array(
            [(x * r, y * r, z * self.dimensions[-1]) for r, z in outline for x, y in ring]
        )
        here = np.arange(len(vertices) - len(ring))
        beside, up = here - here % len(ring) + (here + 1) % len(ring), len(ring)
        triangles = np.hstack([[here, beside, beside + up], [here, beside + up, here + up]]).T
        return vertices, triangles


def metres_in(unit: str) -> float:
    if unit.lower() not in UNITS:
        raise ValueError(f'the unit must be one of {", ".join(UNITS)}, not {unit!r}')
    return UNITS[unit.lower()]


def _dimension_names(kind: str) -> tuple[str, ...]:
    if kind not in DIMENSIONS:
        raise ValueError(f'shape must be one of {", ".join(DIMENSIONS)}, not {kind!r}')
    return DIMENSIONS[kind]


def _metres(name: str, value: Any, unit: str) -> float:
    text = str(value).strip().lower()
    number = text.rstrip('cimn')
    try:
        size = float(number)
    except ValueError:
        raise ValueError(f'{name} must be a length such as 0.07 or 70 mm, not {value!r}') from None
    return round(size * metres_in(text[len(number) :] or unit), 9)
