"""A disk cache of models, since building one takes over a tenth of a second."""

from __future__ import annotations

import hashlib
import time
import zipfile
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gng_perception.formats.atomic import replacing
from gng_perception.shapes.model import Model
from gng_perception.shapes.surface import TemplateSurface
from gng_perception.shapes.templates import Taught, Template, build_models
from gng_perception.shapes.view_patterns import ViewPatterns

MAX_AGE = 30 * 86400  # seconds without use, after which a file is deleted
NAME_DIGITS = 32


def cached_models(template: Template, folder: Path) -> list[Model]:
    """As `build_models`. A folder that cannot be read or written only costs time."""
    path = folder / f'{_digest(template)}.npz'
    with suppress(OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile):
        with np.load(path) as arrays:
            models = [
                Model(_read(TemplateSurface, arrays, index), _read(ViewPatterns, arrays, index))
                for index in range(arrays['count'])
            ]
        with suppress(OSError):
            path.touch()
        return models

    models = build_models(template)
    contents: dict[str, Any] = {
        f'{field.name}_{index}': getattr(record, field.name)
        for index, model in enumerate(models)
        for record in (model.surface, model.patterns)
        for field in fields(record)
    }
    with suppress(OSError):
        with replacing(path) as scratch:
            np.savez(scratch, count=len(models), **contents)
        for other in folder.glob('[0-9a-f]' * NAME_DIGITS + '.npz'):  # only the cache's own files
            if other.stat().st_mtime < time.time() - MAX_AGE:
                other.unlink()
    return models


def _read(kind: type[Any], arrays: Any, index: int) -> Any:
    values = (arrays[f'{field.name}_{index}'] for field in fields(kind))
    return kind(*(value if value.ndim else value.item() for value in values))


def _digest(template: Template) -> str:
    digest = hashlib.sha256(_code_digest())
    if isinstance(template, Taught):
        arrays = [
            array
            for view in template.views
            for array in (view.points, view.backdrop, view.pose, (view.part, view.support.noise))
        ]
    else:
        arrays = list(template.mesh())
    sources = template.views if isinstance(template, Taught) else [template]
    arrays += [each for source in sources if (each := getattr(source, 'colours', None)) is not None]
    for array in arrays:
        digest.update(f'{np.shape(array)}'.encode() + np.asarray(array, float).tobytes())
    return digest.hexdigest()[:NAME_DIGITS]


@cache
def _code_digest() -> bytes:
    """A hash of the code that builds models, so that no release reads another's cache."""
    package = Path(__file__).parents[1]
    # Compiled modules are hashed instead of their sources, which an installation may lack.
    paths = [
        path
        for folder in (package / 'geometry', package / 'sensing', package / 'shapes')
        for path in sorted(folder.iterdir())
        if path.suffix in ('.py', '.so')
    ]
    return hashlib.sha256(b''.join(path.read_bytes() for path in paths)).digest()
