"""One template in one file. Only its source is kept, so a later release can rebuild the rest."""

from __future__ import annotations

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from gng_perception.formats.atomic import replacing
from gng_perception.geometry.planes import Plane
from gng_perception.sensing.filters import as_colours
from gng_perception.shapes.primitives import Primitive
from gng_perception.shapes.support import MIN_POINTS, Support
from gng_perception.shapes.templates import (
    FORMAT_VERSION,
    YAML_SUFFIXES,
    ScannedShape,
    Taught,
    Template,
    check_size,
    check_version,
    clean_name,
    read_primitive,
)
from gng_perception.shapes.views import View

FORMAT = 'gng_perception template'
SUFFIXES = (*YAML_SUFFIXES, '.npz')
MAX_UNPACKED_BYTES = 200_000_000


def suffix_for(template: Template) -> str:
    return '.yaml' if isinstance(template, Primitive) else '.npz'


def write_file(path: Path, name: str, template: Template) -> None:
    header: dict[str, Any] = {'version': FORMAT_VERSION, 'name': name}
    with replacing(path) as scratch:
        if isinstance(template, Primitive):
            text = yaml.safe_dump(header | template.fields, allow_unicode=True, sort_keys=False)
            scratch.write_text(text, 'utf-8')
            return
        details, arrays = (
            _scan(template) if isinstance(template, ScannedShape) else _taught(template)
        )
        arrays['header'] = np.array(json.dumps({'format': FORMAT} | header | details))
        with scratch.open('wb') as file:
            np.savez_compressed(file, **arrays)


def read_file(path: Path) -> tuple[str, Template]:
    """A template and its name; a ValueError says what is wrong with the file."""
    if path.suffix.lower() in YAML_SUFFIXES:
        name, primitive = read_primitive(path)
        return clean_name(name), primitive
    try:
        arrays = _read_arrays(path)
        header = json.loads(str(arrays['header']))
        if header['format'] != FORMAT:
            raise ValueError('it is not a template')
        check_version(header['version'])
        template = _READERS[header['kind']](header, arrays)
        check_size(template)
        return clean_name(header['name']), template
    except (ValueError, OSError):
        raise
    except Exception as error:  # each decompressor that a flipped byte may select has its own
        raise ValueError(f'it is damaged or not a template ({error})') from None


def read_name(path: Path) -> str | None:
    """The name in a file, without unpacking or checking its arrays; None if it has none."""
    try:
        if path.suffix.lower() in YAML_SUFFIXES:
            return read_file(path)[0]
        return clean_name(json.loads(str(_read_arrays(path, 'header')['header']))['name'])
    except Exception:  # `read_file` says what is wrong
        return None


def _read_arrays(path: Path, *keys: str) -> dict[str, np.ndarray]:
    """These arrays of an .npz file, or all. Unlike `np.load`, it always verifies the checksums."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f'it unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB')
        members = [f'{key}.npy' for key in keys] or archive.namelist()
        contents = {member: archive.read(member) for member in members}
    return {
        member.removesuffix('.npy'): np.load(io.BytesIO(content), allow_pickle=False)
        for member, content in contents.items()
        if member.endswith('.npy')
    }


def _scan(scan: ScannedShape) -> tuple[dict[str, Any], dict[str, Any]]:
    arrays = {'vertices': scan.vertices, 'triangles': scan.triangles.astype('<i4')}
    return {'kind': 'scan'}, arrays | ({} if scan.colours is None else {'colours': scan.colours})


def _read_scan(header: dict[str, Any], arrays: Any) -> Template:
    vertices, triangles = arrays['vertices'].astype(float), arrays['triangles'].astype(int)
    return ScannedShape(vertices, triangles, as_colours(arrays.get('colours'), len(vertices)))


def _taught(taught: Taught) -> tuple[dict[str, Any], dict[str, Any]]:
    views, arrays = [], {}
    for index, view in enumerate(taught.views):
        support = view.support
        views.append({'part': view.part, 'noise': support.noise, 'waviness': support.waviness})
        arrays[f'points_{index}'] = view.points.astype('<f4')
        arrays[f'backdrop_{index}'] = view.backdrop.astype('<f4')
        arrays[f'support_{index}'] = np.append(support.plane.normal, -support.plane.offset)
        arrays[f'pose_{index}'] = view.pose
        if view.colours is not None:
            arrays[f'colours_{index}'] = view.colours
    return {'kind': 'taught', 'views': views}, arrays


def _read_taught(header: dict[str, Any], arrays: Any) -> Template:
    def numbers(key: str, *shape: int) -> np.ndarray:
        values = np.ascontiguousarray(arrays[key], float).reshape(shape)
        if not (np.abs(values) < 1e4).all():
            raise ValueError(f'its {key} is out of range')
        return values

    views = []
    for index, view in enumerate(header['views']):
        points, backdrop = numbers(f'points_{index}', -1, 3), numbers(f'backdrop_{index}', -1, 3)
        if len(points) < MIN_POINTS:
            raise ValueError(f'its points_{index} has too few rows')
        plane, pose = numbers(f'support_{index}', 4), numbers(f'pose_{index}', 4, 4)
        support = Support(
            Plane(plane[:3], -plane[3]), float(view['noise']), float(view['waviness'])
        )
        colours = as_colours(arrays.get(f'colours_{index}'), len(points))
        views.append(View(points, backdrop, support, pose, int(view['part']), colours))
    return Taught(tuple(views))


_READERS = {'scan': _read_scan, 'taught': _read_taught}
