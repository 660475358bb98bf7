"""PLY, STL and OBJ files, each read as its vertices and its triangles."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from gng_perception.formats.checks import DAMAGED, check_count, strict_open3d
from gng_perception.geometry import dot

Polygons = tuple[np.ndarray, np.ndarray]

_MAX_HEADER_BYTES = 65536
_NO_SUCH_VERTEX = f'{DAMAGED}: a face names a vertex that is not there'


def read_ply(path: Path) -> Polygons:
    with path.open('rb') as file:
        header, complete, _ = file.read(_MAX_HEADER_BYTES).partition(b'end_header')
    vertex = re.search(rb'^element\s+vertex\s+(\d+)(.*?)(?=^element|\Z)', header, re.M | re.S)
    if not complete or not vertex:
        raise ValueError('the PLY header is missing, truncated or damaged')
    check_count(int(vertex[1]))
    # Open3D would fill a missing axis with whatever is in memory.
    if not {b'x', b'y', b'z'} <= set(vertex[2].split()):
        raise ValueError('its vertices need the properties x, y and z')
    return _read_with_open3d(path, 'reading a PLY file')


def read_stl(path: Path) -> Polygons:
    data = path.read_bytes()
    is_whole_binary = len(data) == 84 + 50 * int.from_bytes(data[80:84], 'little')
    if not is_whole_binary and b'endsolid' not in data[-1024:].lower():
        raise ValueError(DAMAGED)
    return _read_with_open3d(path, 'reading an STL file')


def read_obj(path: Path) -> Polygons:
    """Open3D's reader drops every face that is not a triangle, and rounds to float32."""
    points, faces = [], []
    text = path.read_text('utf-8-sig', 'replace').replace('\\\n', ' ')
    for number, line in enumerate(text.split('\n'), start=1):
        try:
            match line.partition('#')[0].split():
                case ['v', x, y, z, *_]:
                    points.append((float(x), float(y), float(z)))
                case ['f', *corners] if len(corners) >= 3:
                    indices = [int(corner.partition('/')[0]) for corner in corners]
                    faces.append([i - 1 if i >= 0 else len(points) + i for i in indices])
                case ['v' | 'f', *_]:
                    raise ValueError
        except ValueError:
            raise ValueError(f'{DAMAGED} at line {number}') from None
    if not all(0 <= row < len(points) for face in faces for row in face):
        raise ValueError(_NO_SUCH_VERTEX)
    vertices = np.array(points).reshape(-1, 3)
    return vertices, _triangulate(faces, vertices)


def _triangulate(faces: list[list[int]], vertices: np.ndarray) -> np.ndarray:
    """Not as fans, which would span the notch of a concave face."""
    triangles = []
    for face in faces:
        while len(face) > 4:
            ear = _ear(vertices[face])
            triangles.append([face[ear - 1], face[ear], face[(ear + 1) % len(face)]])
            del face[ear]
    triangles += [face for face in faces if len(face) == 3]

    quads = np.array([face for face in faces if len(face) == 4], np.intp).reshape(-1, 4)
    left, diagonal, right = vertices[quads.T[1:]] - vertices[quads.T[0]]
    outside = dot(np.cross(left, diagonal), np.cross(diagonal, right)) < 0
    quads[outside] = np.roll(quads[outside], 1, axis=1)
    halves = quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]
    return np.vstack([np.array(triangles, np.intp).reshape(-1, 3), *halves])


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


def _read_with_open3d(path: Path, purpose: str) -> Polygons:
    with strict_open3d(purpose) as open3d:
        mesh = open3d.io.read_triangle_mesh(str(path))
    vertices, triangles = np.array(mesh.vertices), np.array(mesh.triangles, np.intp)
    if ((triangles < 0) | (triangles >= len(vertices))).any():
        raise ValueError(_NO_SUCH_VERTEX)
    return vertices, triangles


READERS = {'.ply': read_ply, '.stl': read_stl, '.obj': read_obj}
