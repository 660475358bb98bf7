"""What a template is made from: dimensions, a mesh or a full scan, or views of the object."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from gng_perception.geometry.boxes import fit_box
from gng_perception.sensing.filters import as_colours
from gng_perception.shapes.model import Model
from gng_perception.shapes.primitives import UNITS, Primitive, metres_in
from gng_perception.shapes.sampling import subsample
from gng_perception.shapes.surface import TemplateSurface
from gng_perception.shapes.views import View, surface_of

FORMAT_VERSION = 1
MIN_SIZE, MAX_SIZE = 0.015, 3.0  # metres, along the longest side
MAX_NAME_LENGTH = 200
MAX_TRIANGLES = 2_000_000
MAX_VIEWS = 32
MAX_YAML_BYTES = 100_000
MIN_SCAN_POINTS, MAX_SCAN_POINTS = 100, 1_000_000  # a larger scan is thinned
YAML_SUFFIXES = ('.yaml', '.yml')
UNKNOWN = 'unknown'  # what an object with no name is called in topics and pictures


@dataclass(frozen=True, eq=False)
class ScannedShape:
    """A whole surface in metres: a mesh, or with no triangles a cloud from all sides."""

    vertices: np.ndarray
    triangles: np.ndarray
    colours: np.ndarray | None = None  # uint8 RGB of the vertices

    def __post_init__(self) -> None:
        vertices, triangles = self.vertices, self.triangles
        if vertices.shape[1:] != (3,) or triangles.shape[1:] != (3,):
            raise ValueError('a template needs points with x, y and z')
        if not np.isfinite(vertices).all():
            raise ValueError('some of its vertices are not finite')
        if len(triangles) > MAX_TRIANGLES or len(vertices) > 3 * MAX_TRIANGLES:
            raise ValueError(
                f'it has over {MAX_TRIANGLES:,} triangles or their vertices; simplify it'
            )
        if not len(triangles) and len(vertices) < MIN_SCAN_POINTS:
            raise ValueError(f'a scan needs {MIN_SCAN_POINTS} points, and it has {len(vertices)}')
        if len(triangles) and not 0 <= triangles.min() <= triangles.max() < len(vertices):
            raise ValueError('its triangles name vertices that it does not have')
        object.__setattr__(self, 'colours', as_colours(self.colours, len(vertices)))
        spread = np.linalg.eigvalsh(np.cov(vertices.T))
        if spread[0] <= 1e-8 * spread[2]:
            raise ValueError('it is flat, and a template needs some thickness')

    def mesh(self) -> tuple[np.ndarray, np.ndarray]:
        return self.vertices, self.triangles


@dataclass(frozen=True, eq=False)
class Taught:
    views: tuple[View, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.views) <= MAX_VIEWS:
            raise ValueError(f'a taught template holds from 1 to {MAX_VIEWS} views')

    @property
    def parts(self) -> int:
        """How many groups of views there are that could not be joined to each other."""
        return len({view.part for view in self.views})


Template = Primitive | ScannedShape | Taught


def build_models(template: Template) -> list[Model]:
    if isinstance(template, Taught):
        parts = sorted({view.part for view in template.views})
        groups = ([view for view in template.views if view.part == part] for part in parts)
        return [Model.of(surface_of(views)) for views in groups]
    vertices, triangles = template.mesh()
    surface = (
        TemplateSurface.of_mesh(vertices, triangles)
        if len(triangles)
        else TemplateSurface.of_scan(vertices)
    )
    if isinstance(template, ScannedShape) and (colours := template.colours) is not None:
        # The corners of a large triangle may be farther from its middle than another's are.
        points = np.vstack([vertices, vertices[triangles].mean(axis=1)])
        means = colours[triangles].mean(axis=1).astype(np.uint8)
        surface = surface.painted(points, np.vstack([colours, means]))
    return [Model.of(surface)]


def describe(template: Template) -> str:
    """A template's kind and size, in a few words."""
    if isinstance(template, Taught):
        count = len(template.views)
        kind = f'taught from {count} view' + 's' * (count > 1)
    elif isinstance(template, ScannedShape):
        kind = 'mesh' if len(template.triangles) else 'scan'
    else:
        kind = template.kind
    return f'{kind}, ' + ' × '.join(f'{100 * side:.1f}' for side in extent(template)) + ' cm'


def extent(template: Template) -> np.ndarray:
    if isinstance(template, Taught):
        first = min(view.part for view in template.views)
        points = np.vstack([view.placed for view in template.views if view.part == first])
        return np.append(fit_box(points).size[:2], points[:, 2].max())
    return np.ptp(template.mesh()[0], axis=0)


def clean_name(name: str) -> str:
    """The name as it is stored: checked, and in Unicode's NFC form."""
    name = unicodedata.normalize('NFC', name).strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(f'a name has from 1 to {MAX_NAME_LENGTH} characters')
    if any(unicodedata.category(letter) in ('Cc', 'Cs') for letter in name):
        raise ValueError(f'a name must not hold control characters, as {name!r} does')
    if name.lower() == UNKNOWN:
        raise ValueError(f'{name!r} is what objects without a name are called; choose another')
    return name


def check_size(template: Template, unit: str = 'm', option: str = '') -> None:
    """Refuse a size that no depth sensor's object has, and say which unit would make sense."""
    size = float(extent(template).max())
    if MIN_SIZE <= size <= MAX_SIZE:
        return
    number = size / metres_in(unit)
    fitting = [name for name in UNITS if MIN_SIZE <= number * UNITS[name] <= MAX_SIZE]
    advice = ' or '.join(f'{option}{name} ({number * UNITS[name]:.3g} m)' for name in fitting)
    raise ValueError(
        f'it is {size:.4g} m long, and templates are from {MIN_SIZE} to {MAX_SIZE:g} m'
        + (f'; if it is in another unit, give {advice}' if advice and option else '')
    )


def check_version(version: Any) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise ValueError(
            f'it has format version {version} and this release reads {FORMAT_VERSION}; '
            'upgrade gng_perception'
        )


def read_template(path: str | Path, unit: str = 'm', up: str = 'z') -> Primitive | ScannedShape:
    """A template from a mesh, a full scan or a YAML file. `up` is its upward axis at rest."""
    path = Path(path).expanduser()
    scale = metres_in(unit)
    if up not in ('x', 'y', 'z'):
        raise ValueError(f'up must be x, y or z, not {up!r}')
    is_yaml = path.suffix.lower() in YAML_SUFFIXES
    if not is_yaml:
        from gng_perception.formats.meshes import read_mesh

        mesh = read_mesh(path)
    try:
        if is_yaml:
            return read_primitive(path, unit)[1]
        used, triangles = np.unique(mesh.triangles, return_inverse=True)
        finite = np.flatnonzero(np.isfinite(mesh.vertices).all(axis=1))
        rows = used if len(used) else subsample(finite, MAX_SCAN_POINTS)
        vertices = np.roll(mesh.vertices[rows].astype(float), 2 - 'xyz'.index(up), axis=1) * scale
        # Exporters give one flat grey to a mesh that has none.
        colours = mesh.colours[rows] if mesh.colours is not None and np.ptp(mesh.colours) else None
        scan = ScannedShape(vertices, triangles.reshape(-1, 3), colours)
        check_size(scan, unit, '--unit ')
    except ValueError as error:
        raise ValueError(f'{path}: {error}') from None
    return scan


def read_primitive(path: Path, unit: str = 'm') -> tuple[str, Primitive]:
    """The name in a YAML file, or else the file's own, and its shape."""
    if path.stat().st_size > MAX_YAML_BYTES:
        raise ValueError(f'a shape in YAML may be up to {MAX_YAML_BYTES // 1000} kB')
    try:
        # Only nodes are composed, so that a name such as `no` or `007` stays text.
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError('not valid YAML: ' + ' '.join(str(error).split())) from None
    if not isinstance(root, yaml.MappingNode):
        raise ValueError('expected lines such as "shape: sphere" and "diameter: 0.09"')
    fields = {}
    for key, value in root.value:
        if not isinstance(key.value, str) or not isinstance(value.value, str):
            raise ValueError(f'line {key.start_mark.line + 1}: expected a key and one value')
        if key.value.lower() in fields:
            raise ValueError(f'line {key.start_mark.line + 1}: {key.value} is given twice')
        fields[key.value.lower()] = value.value
    check_version(fields.pop('version', FORMAT_VERSION))
    name = fields.pop('name', path.stem)
    primitive = Primitive.from_fields(fields, unit)
    check_size(primitive, fields.get('unit', unit), 'unit: ')
    return name, primitive
