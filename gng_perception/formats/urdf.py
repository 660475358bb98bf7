"""The collision shapes of a URDF, and how far its joints can carry them."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection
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
    kind: str  # box, cylinder, capsule, sphere or mesh
    size: np.ndarray
    mesh: Mesh | None = None  # scaled, and centred


@dataclass(frozen=True)
class Layout:
    root: str
    fixed_links: frozenset[str]  # the root, and those that no joint moves
    reach: float  # metres from the root, beyond which no link's origin can get


def find_installed_package(name: str) -> Path:
    """A package's share folder in the sourced workspaces, without importing ROS."""
    for prefix in filter(None, os.environ.get('AMENT_PREFIX_PATH', '').split(os.pathsep)):
        if (folder := Path(prefix, 'share', name)).is_dir():
            return folder
    raise LookupError(name)


def read_layout(urdf: str) -> Layout:
    robot, children = _robot(urdf), {}
    for joint in robot.findall('joint'):
        parent, child = (_attribute(joint, tag, 'link', '') for tag in ('parent', 'child'))
        children[child] = parent, joint
    roots = [name for link in robot.findall('link') if (name := link.get('name')) not in children]
    if len(roots) != 1 or not roots[0]:
        raise ValueError(f'a URDF has one root link, not {len(roots)}')
    order, fixed, reaches = [roots[0]], {roots[0]}, {roots[0]: 0.0}
    for link in order:
        for child, (parent, joint) in children.items():
            if parent == link:
                order.append(child)
                reaches[child] = reaches[link] + _span(joint)
                if link in fixed and joint.get('type') == 'fixed':
                    fixed.add(child)
    return Layout(roots[0], frozenset(fixed), max(reaches.values()))


def read_collisions(
    urdf: str, find_package: FindPackage, links: Collection[str] | None = None
) -> tuple[list[Collision], list[str]]:
    """Return the collision shapes of `links` (default: all), and a message for each bad one."""
    library = require('urdf_parser_py.urdf', 'reading a URDF', 'urdfdom-py')
    collisions, problems = [], []
    # One at a time, since the library refuses a whole robot over a transmission that it lacks.
    for link in _robot(urdf).findall('link'):
        name = link.get('name', '')
        for element in link.findall('collision') if links is None or name in links else ():
            try:
                collisions.append(_collision(name, element, library, find_package))
            except Exception as error:  # urdf_parser_py raises plain Exception
                problems.append(f'link {name!r}: {" ".join(str(error).split())}')
    return collisions, problems


def _robot(urdf: str) -> ElementTree.Element:
    try:
        robot = ElementTree.fromstring(urdf.strip())
    except ElementTree.ParseError as error:
        raise ValueError(f'the URDF is not XML: {error}') from None
    if robot.tag != 'robot':
        raise ValueError(f'a URDF begins with <robot>, not <{robot.tag}>')
    return robot


def _attribute(element: ElementTree.Element, tag: str, name: str, default: str) -> str:
    inner = element.find(tag)
    return default if inner is None else inner.get(name, default)


def _span(joint: ElementTree.Element) -> float:
    """Return the greatest distance that a joint allows between its parent and its child."""
    if joint.get('type') in ('planar', 'floating'):
        return math.inf
    span = math.hypot(*map(float, _attribute(joint, 'origin', 'xyz', '0').split()))
    if joint.get('type') == 'prismatic':
        span += max(abs(float(_attribute(joint, 'limit', end, '0'))) for end in ('lower', 'upper'))
    return span


def _take_quaternion(element: ElementTree.Element) -> list[float] | None:
    """Remove the origin's `quat_xyzw`, and return it."""
    origin = element.find('origin')
    if origin is None or (text := origin.attrib.pop('quat_xyzw', None)) is None:
        return None
    values = list(map(float, text.split()))
    if 'rpy' in origin.attrib:
        raise ValueError('an origin has both rpy and quat_xyzw')
    if len(values) != 4 or not 0 < math.hypot(*values) < math.inf:
        raise ValueError(f'quat_xyzw={text!r} is no rotation')
    return values


def _collision(
    link: str, element: ElementTree.Element, library: Any, find_package: FindPackage
) -> Collision:
    # The library knows URDF 1.0: no quaternion and no capsule. It prints a warning for a `name`.
    element.attrib.clear()
    quaternion, capsule = _take_quaternion(element), element.find('geometry/capsule')
    if capsule is not None:
        capsule.tag = 'cylinder'
    parsed = library.Collision.from_xml_string(ElementTree.tostring(element))
    shape, origin, mesh = parsed.geometry, parsed.origin, None
    kind, pose = type(shape).__name__.lower() if capsule is None else 'capsule', np.eye(4)
    if origin:
        pose = make_pose(origin.xyz, quaternion or Rotation.from_euler('xyz', origin.rpy).as_quat())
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
        if kind == 'capsule' and shape.length >= 0:  # a capsule's length excludes its caps
            size[2] += size[0]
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
