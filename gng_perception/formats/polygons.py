"""STL and OBJ files, and cutting a mesh's faces into triangles."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gng_perception.formats.checks import DAMAGED
from gng_perception.formats.mesh import Mesh, as_bytes
from gng_perception.formats.optional import require
from gng_perception.geometry import dot

_STL_HEADER_BYTES, _STL_FACET_BYTES = 84, 50


def read_stl(path: Path) -> Mesh:
    stl = require('trimesh.exchange.stl', 'reading an STL file')
    data = path.read_bytes()
    stored = (len(data) - _STL_HEADER_BYTES) // _STL_FACET_BYTES
    count = int.from_bytes(data[80:84], 'little') or stored  # some exporters leave it at zero
    size = _STL_HEADER_BYTES + _STL_FACET_BYTES * count
    if 0 <= count <= stored and not data[size:].strip(b'\0\r\n '):  # and some pad the file
        exact = data[:80] + count.to_bytes(4, 'little') + data[84:size]
        loaded = stl.load_stl_binary(io.BytesIO(exact))
    elif re.search(rb'end ?solid[^\r\n]*[\s\0\x1a]*\Z', data[-1024:], re.I):
        text = path.read_text('ascii', 'replace').lower().replace(',', '.')
        text = re.sub('solid.*', 'solid', text.replace('end solid', 'endsolid'))  # without names
        try:
            loaded = stl.load_stl_ascii(io.BytesIO(text.encode()))
        except ValueError:
            raise ValueError(f'{DAMAGED}: a facet does not have three corners') from None
        count = len(re.findall('end ?facet', text))
    else:
        raise ValueError(DAMAGED)
    solids = loaded['geometry'].values() if 'geometry' in loaded else [loaded]
    vertices = np.vstack([np.empty((0, 3)), *(solid['vertices'] for solid in solids)])
    if len(vertices) != 3 * count:
        raise ValueError(f'{DAMAGED}: its {count:,} facets have {len(vertices):,} corners')
    return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3))


def read_obj(path: Path) -> Mesh:
    """Read an OBJ file. trimesh reorders vertices and fills concave faces; Open3D drops quads."""
    points, colours, faces = [], [], []
    lines = path.read_text('utf-8-sig', 'replace').replace('\\\n', ' ').split('\n')
    for number, line in enumerate(lines, start=1):
        try:
            match line.partition('#')[0].split():
                case ['v', x, y, z, *rest]:
                    points.append((float(x), float(y), float(z)))
                    colours += [[*map(float, rest[:3])]] if len(rest) >= 3 else []
                case ['f', *corners] if len(corners) >= 3 or number < len(lines):
                    indices = [int(corner.partition('/')[0]) for corner in corners]
                    faces.append([i - 1 if i >= 0 else len(points) + i for i in indices])
                case ['v' | 'f', *_]:
                    raise ValueError
        except ValueError:
            raise ValueError(f'{DAMAGED} at line {number}') from None
    vertices = np.array(points).reshape(-1, 3)
    painted = as_bytes(np.array(colours)) if len(colours) == len(points) else None
    return Mesh(vertices, triangulate(faces, vertices), painted)


def triangulate(faces: Sequence[Sequence[int]] | np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Triangles that cover the faces, concave ones too. Faces of one or two corners give none."""
    by_size = defaultdict(list)
    if isinstance(faces, np.ndarray) and faces.ndim == 2:
        groups = [faces.astype(np.intp)]
    else:
        for face in faces:
            by_size[len(face)].append(face)
        try:
            groups = [np.array(group, np.intp) for group in by_size.values()]
        except OverflowError:
            raise ValueError(DAMAGED) from None

    triangles = [np.empty((0, 3), np.intp)]
    for group in groups:
        if ((group < 0) | (group >= len(vertices))).any():
            raise ValueError(f'{DAMAGED}: a face names a vertex that is not there')
        if group.shape[1] == 3:
            triangles.append(group)
        elif group.shape[1] == 4:
            triangles.append(_split_quads(group, vertices))
        elif group.shape[1] > 4:
            triangles += [_clip_ears(face, vertices) for face in group.tolist()]
    return np.vstack(triangles)


def _split_quads(quads: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Split each quad into two triangles, along the diagonal that lies inside it."""
    left, diagonal, right = vertices[quads.T[1:]] - vertices[quads.T[0]]
    outside = dot(np.cross(left, diagonal), np.cross(diagonal, right)) < 0
    quads[outside] = np.roll(quads[outside], 1, axis=1)
    return np.vstack([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])


def _clip_ears(face: list[int], vertices: np.ndarray) -> np.ndarray:
    triangles = []
    while len(face) > 3:
        ear = _ear(vertices[face])
        triangles.append([face[ear - 1], face[ear], face[(ear + 1) % len(face)]])
        del face[ear]
    return np.array([*triangles, face], np.intp)


def _ear(corners: np.ndarray) -> int:
    """A convex corner whose triangle holds no other corner; of a degenerate face, any corner."""
    corners = corners - corners[0]
    normal = np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0)
    for ear in range(len(corners)):
        around = np.arange(ear - 1, ear + 2) % len(corners)
        sides = corners[np.roll(around, -1)] - corners[around]
        inwards = np.cross(normal, sides)
        depths = corners @ inwards.T - (corners[around] * inwards).sum(axis=1)
        if sides[1] @ inwards[0] > 0 and not np.delete(depths >= 0, around, 0).all(axis=1).any():
            return ear
    return 0
