"""The collision shapes of a URDF."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from gng_perception.formats.checks import reading
from gng_perception.formats.meshes import Mesh, read_mesh
from gng_perception.formats.optional import require
from gng_perception.geometry import make_pose

# From a package's name to its folder. It raises a LookupError if there is none.
FindPackage = Callable[[str], 'str | Path']
MAX_SIZE = 100.0  # metres


@dataclass(frozen=True, eq=False)
class Collision:
    link: str
    pose: np.ndarray  # of the shape's middle, in the link's frame
    kind: str  # box, cylinder, sphere or mesh
    size: np.ndarray
    mesh: Mesh | None = None  # scaled, and centred


def read_collisions(urdf: str, find_package: FindPackage) -> tuple[list[Collision], list[str]]:
    """The shapes, and a line on each one that could not be read."""
    library = require('urdf_parser_py.urdf', 'reading a URDF', 'urdfdom-py')
    try:
        robot = ElementTree.fromstring(urdf.strip())
    except ElementTree.ParseError as error:
        raise ValueError(f'the URDF is not XML: {error}') from None
    if robot.tag != 'robot':
        raise ValueError(f'a URDF begins with <robot>, not <{robot.tag}>')

    collisions, problems = [], []
    # One at a time, since the library refuses a whole robot over a transmission that it lacks.
    for link in robot.findall('link'):
        name = link.get('name', '')
        for element in link.findall('collision'):
            element.attrib.clear()  # or it prints a warning for each `name`
            try:
                parsed = library.Collision.from_xml_string(ElementTree.tostring(element))
                collisions.append(_collision(name, parsed, find_package))
            except Exception as error:  # the library raises bare ones
                problems.append(f'link {name!r}: {" ".join(str(error).split())}')
    return collisions, problems


def _collision(link: str, parsed: Any, find_package: FindPackage) -> Collision:
    shape, origin, mesh = parsed.geometry, parsed.origin, None
    kind, pose = type(shape).__name__.lower(), np.eye(4)
    if origin:
        pose = make_pose(origin.xyz, Rotation.from_euler('xyz', origin.rpy).as_quat())
    if kind == 'mesh':
        read = _read(_path_of(shape.filename, find_package))
        vertices = read.vertices * (shape.scale or 1)
        size = np.ptp(vertices, axis=0)
        middle = vertices.min(axis=0) + size / 2
        pose, mesh = pose @ make_pose(middle), Mesh(vertices - middle, read.triangles)
        if not mesh.areas.any():
            raise ValueError(f'{shape.filename}: the mesh has no surface')
    elif kind == 'box':
        size = np.array(shape.size)
    else:
        size = np.array([2 * shape.radius] * 2 + [getattr(shape, 'length', 2 * shape.radius)])
    if not (np.isfinite(pose).all() and size.min() >= 0 and size.max() < MAX_SIZE):
        raise ValueError(f'a {kind} of size {size.tolist()} at {pose[:3, 3].tolist()} metres')
    return Collision(link, pose, kind, size, mesh)


def _path_of(uri: str, find_package: FindPackage) -> Path:
    scheme, _, rest = uri.rpartition('://')
    if scheme in ('', 'file'):
        return Path(rest)
    if scheme != 'package':
        raise ValueError(f'{uri}: a mesh must be a path, file:// or package://')
    package, _, inside = rest.partition('/')
    try:
        return Path(find_package(package), inside.lstrip('/'))
    except LookupError:
        raise ValueError(f'{uri}: the package {package!r} is not installed here') from None


def _read(path: Path) -> Mesh:
    if path.suffix.lower() != '.dae':
        return read_mesh(path)
    collada = require('collada', 'reading a COLLADA mesh', 'pycollada')
    with reading(path) as file:
        try:
            # Missing textures do not matter. As in RViz and MoveIt, nor does the file's up axis.
            harmless = [collada.common.DaeUnsupportedError, collada.common.DaeBrokenRefError]
            document = collada.Collada(str(file), ignore=harmless)
            faces = [
                part.triangleset() if hasattr(part, 'triangleset') else part
                for geometry in (document.scene.objects('geometry') if document.scene else ())
                for part in geometry.primitives()
                if len(part) and not isinstance(part, collada.lineset.BoundLineSet)
            ]
        except collada.common.DaeError as error:
            raise ValueError(str(error)) from None
        if not faces:
            raise ValueError('the mesh has no surface')
    corners = np.concatenate([each.vertex[each.vertex_index] for each in faces]).reshape(-1, 3)
    metres = document.assetInfo.unitmeter or 1.0
    return Mesh(corners.astype(float) * metres, np.arange(len(corners)).reshape(-1, 3))
