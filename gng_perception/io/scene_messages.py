"""What `gng_node` publishes, as serialised messages, and the way back from `~/graph`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.geometry import make_pose, transform
from gng_perception.io.cdr import Header, Marker, Shape, point_cloud
from gng_perception.scene import SceneGraph, Segments, TrackedObject
from gng_perception.viz.palette import node_colours, object_colours

_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
# The ends of a unit cube's twelve edges.
WIREFRAME = _CORNERS[[end for a in range(8) for k in (1, 2, 4) if not a & k for end in (a, a | k)]]


def graph_message(header: Header, graph: SceneGraph) -> bytes:
    """A PointCloud2 with a point for each node. `neighbours` holds ids, padded with zeros."""
    node, neighbour = np.concatenate([graph.edges, graph.edges[:, ::-1]]).T
    order = np.argsort(node.astype(np.min_scalar_type(len(graph.ids))), kind='stable')
    degrees = np.bincount(node, minlength=len(graph.ids))
    neighbours = np.zeros((len(degrees), max(degrees.max(initial=0), 8)), np.uint32)
    neighbours[np.arange(neighbours.shape[1]) < degrees[:, None]] = graph.ids[neighbour[order]]
    normals = graph.normals.astype(np.float32)
    fields = {
        'id': graph.ids,
        **{f'normal_{axis}': normals[:, k] for k, axis in enumerate('xyz')},
        'label': graph.labels,
        'surface': graph.surfaces.astype(np.uint32),
        'ground': graph.ground.astype(np.uint32),
        'neighbours': neighbours,
    }
    return point_cloud(header, graph.positions, fields)


def graph_from_message(message: Any) -> SceneGraph:
    """The arrays in a `~/graph` message."""
    return _graph(xyz_of(message), partial(field_of, message), field_of(message, 'neighbours'))


def graph_from_records(records: np.ndarray) -> SceneGraph:
    """The same, from what sensor_msgs_py's `read_points` makes of that message."""
    names = [name for name in records.dtype.names or () if name.startswith('neighbours')]
    if not names:
        raise ValueError("the cloud has no field 'neighbours', so it is no graph")
    positions, neighbours = (np.column_stack([records[n] for n in each]) for each in ('xyz', names))
    return _graph(positions, records.__getitem__, neighbours)


def _graph(
    positions: np.ndarray, field: Callable[[str], np.ndarray], neighbours: np.ndarray
) -> SceneGraph:
    ids = field('id')
    order = np.argsort(ids)
    first = np.nonzero(neighbours)[0]
    second = order[np.searchsorted(ids[order], neighbours[neighbours > 0])]
    return SceneGraph(
        positions=positions.astype(float),
        edges=np.column_stack([first, second])[first < second],
        ids=ids.copy(),
        normals=np.column_stack([field(f'normal_{axis}') for axis in 'xyz']).astype(float),
        surfaces=field('surface').astype(np.uint8),
        labels=field('label').copy(),
        ground=field('ground') > 0,
    )


def segments_message(header: Header, segments: Segments) -> bytes:
    return point_cloud(header, segments.points, {'label': segments.labels})


def ground_message(header: Header, segments: Segments) -> bytes:
    return point_cloud(header, segments.points[segments.ground])


def obstacles_message(header: Header, segments: Segments) -> bytes:
    """All but the ground and the robot, with each point's object id or 0."""
    rest = ~(segments.ground | segments.body)
    return point_cloud(header, segments.points[rest], {'label': segments.labels[rest]})


CLOUD_TOPICS = {
    '~/segments': segments_message,
    '~/ground': ground_message,
    '~/obstacles': obstacles_message,
}


def graph_markers(graph: SceneGraph) -> list[Marker]:
    """The namespaces `nodes` and `edges`, coloured by object and sized to the graph."""
    ends = graph.edges.ravel()
    points, colours = graph.positions.take(ends, axis=0), node_colours(graph)
    some = points.reshape(-1, 2, 3)[:: 1 + len(ends) // 200]
    lengths = np.sort(np.linalg.norm(some[:, 0] - some[:, 1], axis=1))
    size = 0.3 * lengths[len(lengths) // 20] if len(lengths) else 0.01
    return [
        Marker('nodes', 0, Shape.SPHERE_LIST, (size,) * 3, points=graph.positions, colours=colours),
        Marker(
            'edges',
            0,
            Shape.LINE_LIST,
            (size / 4, 0, 0),
            points=points,
            colours=colours.take(ends, axis=0),
        ),
    ]


def object_markers(objects: Sequence[TrackedObject]) -> list[Marker]:
    """The namespaces `boxes` and `ids`, with a marker in each for each object."""
    markers = []
    for found in objects:
        colour, size = tuple(object_colours(found.id)), max(float(found.size.max()), 0.05)
        corners = transform(found.pose, WIREFRAME * found.size)
        above = make_pose(found.centre + found.pose[:3, 2] * (found.size[2] / 2 + 0.2 * size))
        height = 0.07 * np.sqrt(size)
        markers += [
            Marker('boxes', found.id, Shape.LINE_LIST, (height / 15, 0, 0), colour, points=corners),
            Marker('ids', found.id, Shape.TEXT, (0, 0, height), colour, above, text=str(found.id)),
        ]
    return markers
