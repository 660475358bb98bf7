"""A graph's objects as the arrays of its file. docs/formats.md describes them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

import numpy as np

from gng_perception.scene import Recognition, RememberedObject
from gng_perception.sensing.filters import as_pose

_ROW = np.dtype(
    [
        ('id', np.uint32),
        ('pose', float, (4, 4)),
        ('size', float, 3),
        ('position_variance', float),
        ('last_seen', float),
        ('score', float),
        ('template_pose', float, (4, 4)),
        ('points', np.int64),
        ('category_score', float),
    ]
)


def objects_to(objects: Sequence[RememberedObject]) -> dict[str, np.ndarray]:
    rows = []
    for each in objects:
        known = each.recognition or Recognition('', 0, each.pose)
        box = each.id, each.pose, each.size, each.position_variance, each.last_seen
        rows.append((*box, known.score, known.pose, len(each.surface), each.category_score))
    return {
        'objects': np.array(rows, _ROW),
        'object_names': np.array(json.dumps([each.name for each in objects])),
        'object_categories': np.array(json.dumps([each.category for each in objects])),
        'object_points': np.concatenate([np.empty((0, 7)), *(each.surface for each in objects)]),
    }


def objects_from(arrays: Mapping[str, np.ndarray]) -> list[RememberedObject]:
    rows = arrays['objects'].astype(_ROW, casting='safe')
    points = arrays['object_points'].astype(float, casting='safe')
    names, categories = (json.loads(str(arrays[f'object_{n}'])) for n in ('names', 'categories'))
    sound = (
        points.shape == (rows['points'].sum(), 7)
        and (np.abs(points) < 1e9).all()
        and all(np.isfinite(rows[name]).all() for name in _ROW.names or ())
        and all((rows[name] >= 0).all() for name in ('size', 'position_variance', 'points'))
        and np.count_nonzero(np.unique(rows['id'])) == len(rows)
        and all(isinstance(name, str | None) for name in (*names, *categories))
        and (np.abs(rows['category_score']) < 1).all()
    )
    if not sound:
        raise ValueError('its arrays do not make a list of objects')
    surfaces = np.split(points, np.cumsum(rows['points']))[:-1]
    return [
        RememberedObject(
            int(row['id']),
            as_pose(row['pose'], "an object's pose"),
            row['size'].copy(),
            np.zeros(3),
            float(row['last_seen']),
            False,
            Recognition(
                name, float(row['score']), as_pose(row['template_pose'], "a template's pose")
            )
            if name
            else None,
            surface,
            position_variance=float(row['position_variance']),
            category=category,
            category_score=float(row['category_score']),
        )
        for row, name, category, surface in zip(rows, names, categories, surfaces, strict=True)
    ]
