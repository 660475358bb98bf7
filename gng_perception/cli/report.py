"""Objects and grasps as a table for people and as records for programs."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from gng_perception.geometry import quaternion_of
from gng_perception.grasping import Grasp
from gng_perception.pipeline import ObjectReport
from gng_perception.shapes.templates import UNKNOWN


def record(found: ObjectReport) -> dict[str, Any]:
    values = {
        'id': found.id,
        'box': {**_pose_record(found.box.pose), 'size': _rounded(found.box.size)},
        'velocity': _rounded(found.velocity),
    }
    if found.score is not None:
        pose = None if found.pose is None else _pose_record(found.pose)
        values.update(name=found.name, score=_rounded(found.score), pose=pose, reason=found.reason)
    return values


def table(reports: Sequence[ObjectReport], frame_id: str) -> str:
    """A line that counts the objects, and a row for each."""
    if not reports:
        return 'no objects'
    columns = {'id': [str(each.id) for each in reports]}
    if reports[0].score is not None:
        columns['name'] = [each.name or UNKNOWN for each in reports]
        columns['score'] = [f'{each.score:.2f}' for each in reports]
    for axis, title in enumerate('xyz'):
        columns[title] = [f'{each.box.pose[axis, 3]:.3f}' for each in reports]
    for axis, title in enumerate(['length', 'width', 'height']):
        columns[title] = [f'{each.box.size[axis]:.3f}' for each in reports]

    heading = f'{counted(len(reports), "object")}, in metres, in the frame {frame_id!r}'
    return _format_table(heading, columns, [each.reason for each in reports])


def grasp_record(grasp: Grasp) -> dict[str, Any]:
    hand = {'opening': _rounded(grasp.opening), 'score': _rounded(grasp.score)}
    return {'object_id': grasp.object_id, **_pose_record(grasp.pose), **hand}


def grasp_table(grasps: Sequence[Grasp], reports: Sequence[ObjectReport], frame_id: str) -> str:
    """A row for each grasp, with the point between the fingertips."""
    heading = f'grasps for {len(grasps)} of {counted(len(reports), "object")}'
    if not grasps:
        return heading
    names = {each.id: each.name for each in reports}
    columns = {
        'id': [str(each.object_id) for each in grasps],
        'name': [names.get(each.object_id) or UNKNOWN for each in grasps],
        'score': [f'{each.score:.2f}' for each in grasps],
        **{a: [f'{each.pose[k, 3]:.3f}' for each in grasps] for k, a in enumerate('xyz')},
        'opening': [f'{each.opening:.3f}' for each in grasps],
    }
    return _format_table(
        f'{heading}, in metres, in the frame {frame_id!r}', columns, [''] * len(grasps)
    )


def _format_table(heading: str, columns: dict[str, list[str]], remarks: list[str]) -> str:
    cells = [_aligned([title, *values], left=title == 'name') for title, values in columns.items()]
    rows = zip(*cells, ['', *remarks], strict=True)
    return '\n'.join([heading, *('  '.join(row).rstrip() for row in rows)])


def counted(count: int, noun: str) -> str:
    return f'{count:,} {noun}' + 's' * (count != 1)


def _aligned(cells: list[str], left: bool) -> list[str]:
    # Japanese characters take two columns of a terminal.
    widths = [sum(1 + (unicodedata.east_asian_width(c) in 'WF') for c in cell) for cell in cells]
    gaps = [' ' * (max(widths) - width) for width in widths]
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def _pose_record(pose: np.ndarray) -> dict[str, Any]:
    return {'position': _rounded(pose[:3, 3]), 'orientation': _rounded(quaternion_of(pose))}


def _rounded(values: np.ndarray | float) -> Any:
    return np.asarray(values, float).round(5).tolist()
