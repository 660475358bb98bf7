"""Serialising and parsing object lists."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from gng_perception.geometry.boxes import Box
from gng_perception.messages.cdr import Header, Reader, Writer, point_cloud
from gng_perception.scene import RememberedObject
from gng_perception.shapes.templates import UNKNOWN
from gng_perception.world.objects import WorldObject

COVARIANCE = 36
_POSITION_DIAGONAL = np.diag([1.0, 1, 1, 0, 0, 0]).ravel()  # orientation is not estimated


def objects_message(header: Header, objects: Sequence[WorldObject]) -> bytes:
    """A vision_msgs/Detection3DArray. Each detection has its own stamp, and one result.

    An unnamed object with a detector's class has two results: that class, and then `unknown`.
    """
    writer = Writer()
    writer.header(header)
    writer.pack('I', len(objects))
    poses = np.array([pose for each in objects for pose in (each.pose, each.box.pose)])
    for each, (pose, centre) in zip(objects, _as_values(poses).reshape(-1, 2, 7), strict=True):
        writer.header(Header(header.frame_id, each.nanoseconds))
        results = [(each.name or UNKNOWN, each.score)]
        if each.category and not each.name:
            results = [(each.category, each.category_score), (UNKNOWN, 1 - each.category_score)]
        writer.pack('I', len(results))
        for name, score in results:
            writer.string(name)
            writer.pack('d', score, *pose, *each.position_variance * _POSITION_DIAGONAL)
        writer.pack('d', *centre, *each.box.size)
        writer.string(str(each.id))
    return writer.finish()


def _as_values(poses: np.ndarray) -> np.ndarray:
    """Return (n, 7) positions and quaternions, in one call, since there may be hundreds."""
    if not len(poses):
        return np.empty((0, 7))
    return np.hstack([poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3].copy()).as_quat()])


def objects_from_message(
    serialised: bytes, any_id: bool = False
) -> tuple[Header, list[WorldObject]]:
    """Parse a vision_msgs/Detection3DArray, taking each detection's highest-scoring result.

    With `any_id`, an id may be any text. An empty or repeated id gets its list index appended.
    """
    ids: set[str] = set()
    objects: list[WorldObject] = []
    values: list[tuple[float, ...]] = []  # of each object's pose, and then of its box's
    reader = Reader(serialised)
    header = reader.header()
    for _ in range(reader.next('I')):
        nanoseconds, results = reader.header().nanoseconds, []
        for _ in range(reader.next('I')):
            named = reader.string(), reader.next('d'), _read_pose(reader)
            results.append((*named, reader.values('d', COVARIANCE)[0]))
        centre, size, key = _read_pose(reader), reader.values('d', 3), reader.string()
        while any_id and (not key or key in ids):
            key += f'#{len(objects)}'
        ids.add(key)
        # Where ids are text, 007 and 7 are two objects.
        is_number = re.fullmatch('0|[1-9][0-9]{0,17}' if any_id else '[0-9]{1,18}', key)
        if not (is_number or any_id):
            raise ValueError(f"an object's id must be a whole number, not {key!r}")
        if not all(map(math.isfinite, size)):
            raise ValueError(f'the size of object {key} is not finite')
        unknown = UNKNOWN, 1.0, centre, 0.0
        name, score, pose, variance = max(results, key=lambda each: each[1], default=unknown)
        given = None if name == UNKNOWN else name
        number, text = (int(key), '') if is_number else (0, key)
        values += pose, centre
        box, matrix = Box(np.empty((4, 4)), np.array(size)), np.empty((4, 4))  # filled in below
        found = WorldObject(number, nanoseconds, box, matrix, given, score, variance, text_id=text)
        if given and results[-1][0] == UNKNOWN:
            found = replace(found, name=None, score=1.0, category=given, category_score=score)
        objects.append(found)
    for each, poses in zip(objects, _as_poses(np.array(values)).reshape(-1, 2, 4, 4), strict=True):
        each.pose[:], each.box.pose[:] = poses
    return header, objects


def _read_pose(reader: Reader) -> tuple[float, ...]:
    """Return the next position and quaternion."""
    values = reader.values('d', 7)
    if not all(map(math.isfinite, values)):
        raise ValueError('a pose is not finite')
    return values


def _as_poses(values: np.ndarray) -> np.ndarray:
    """Return the (n, 4, 4) poses of (n, 7) positions and quaternions."""
    poses = np.tile(np.eye(4), (len(values), 1, 1))
    if len(values):
        poses[:, :3, 3] = values[:, :3]
        poses[:, :3, :3] = Rotation.from_quat(values[:, 3:]).as_matrix()
    return poses


def tracks_message(header: Header, objects: Sequence[RememberedObject]) -> bytes:
    """A PointCloud2 with a point at the centre of each object."""
    rows = np.array([[*each.centre, *each.velocity, *each.size] for each in objects]).reshape(-1, 9)
    names = 'vx', 'vy', 'vz', 'length', 'width', 'height'
    variances = 'position_variance', 'velocity_variance'
    fields = {
        'label': np.array([each.id for each in objects], np.uint32),
        **dict(zip(names, rows[:, 3:].T.astype(np.float32), strict=True)),
        'in_view': np.array([each.in_view for each in objects], np.uint32),
        **{n: np.array([getattr(each, n) for each in objects], np.float32) for n in variances},
    }
    return point_cloud(header, rows[:, :3], fields)


def frames_message(header: Header, objects: Sequence[WorldObject], namespace: str = '') -> bytes:
    """A TFMessage with the named objects' frames, all at the header's stamp."""
    named = [each for each in objects if each.name]
    writer = Writer()
    writer.pack('I', len(named))
    for each in named:
        writer.header(header)
        writer.string(each.frame_id(namespace))
        writer.pose(each.pose)  # a transform is serialised just as a pose is
    return writer.finish()
