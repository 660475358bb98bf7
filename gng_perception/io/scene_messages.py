"""What `gng_node` publishes, as serialised messages, and parsers for the graph and segments."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gng_perception.formats.point_layout import colours_of, field_of, packed, unpacked, xyz_of
from gng_perception.mapping.nodes import rows_of
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.scene import SceneGraph, SceneModel, Segments
from gng_perception.viz.palette import packed_rgb

# The `surface` value of a hole mark, and the `step` (m) of a node where none was measured.
HOLE, UNMEASURED = 3, np.float32(1)


def graph_message(header: Header, graph: SceneGraph) -> bytes:
    """A PointCloud2 with a point for each node. `neighbours` holds ids, padded with zeros.

    A point for each mark of a hole follows, with the `surface` HOLE and zeros in the other fields.
    """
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
        'step': np.minimum(graph.steps, UNMEASURED),
        'neighbours': neighbours,
        **rgb_field(graph.colours),
    }
    if marks := len(graph.holes):
        fields = {n: np.insert(v, [len(v)] * marks, 0, axis=0) for n, v in fields.items()}
        fields['surface'][-marks:] = HOLE
    return point_cloud(header, np.concatenate([graph.positions, graph.holes]), fields)


def graph_from_message(message: Any) -> SceneGraph:
    """The arrays in a `~/graph` message."""
    field = partial(field_of, message)
    return _graph(xyz_of(message), field, field('neighbours'), colours_of(message))


def graph_from_records(records: np.ndarray) -> SceneGraph:
    """Return the graph in a `~/graph` message that sensor_msgs_py's `read_points` has read."""
    names = [name for name in records.dtype.names or () if name.startswith('neighbours')]
    if not names:
        raise ValueError("the cloud has no field 'neighbours', so it is no graph")
    positions, neighbours = (np.column_stack([records[n] for n in each]) for each in ('xyz', names))
    colours = unpacked(records['rgb']) if 'rgb' in (records.dtype.names or ()) else None
    return _graph(positions, records.__getitem__, neighbours, colours)


def _graph(
    positions: np.ndarray,
    field: Callable[[str], np.ndarray],
    neighbours: np.ndarray,
    colours: np.ndarray | None,
) -> SceneGraph:
    nodes = field('surface') != HOLE
    ids, neighbours = field('id')[nodes], neighbours[nodes]
    first = np.nonzero(neighbours)[0]
    second = rows_of(ids, neighbours[neighbours > 0])
    if (second < 0).any():
        raise ValueError('the graph has a neighbour that is none of its nodes')
    return SceneGraph(
        positions=positions[nodes].astype(float),
        edges=np.column_stack([first, second])[first < second],
        ids=ids,
        normals=np.column_stack([field(f'normal_{axis}')[nodes] for axis in 'xyz']).astype(float),
        surfaces=field('surface')[nodes].astype(np.uint8),
        labels=field('label')[nodes],
        ground=field('ground')[nodes] > 0,
        steps=field('step')[nodes],
        holes=positions[~nodes].astype(float),
        colours=None if colours is None else colours[nodes],
    )


def rgb_field(colours: np.ndarray | None, rows: np.ndarray | slice = slice(None)) -> dict[str, Any]:
    """The `fields` that give a cloud these colours, if there are any."""
    return {} if colours is None else {'rgb': packed(colours[rows])}


def segments_message(header: Header, scene: SceneModel) -> bytes:
    """Serialise the labelled samples. The field `body` exists only while the robot is in view."""
    (points, labels), own = scene.samples, scene.counts.samples
    body = {'body': (np.arange(len(points)) >= own).astype(np.uint32)} if own < len(points) else {}
    return point_cloud(header, points, {'label': labels, **rgb_field(scene.sample_colours), **body})


def segments_from_message(message: Any, pose: np.ndarray) -> Segments:
    """Parse `~/segments`, which has no ground flags. `pose` is the cloud's in the graph's frame."""
    points, has_body = xyz_of(message), any(each.name == 'body' for each in message.fields)
    none = np.zeros(len(points), bool)
    body = field_of(message, 'body') > 0 if has_body else none
    return Segments(points, field_of(message, 'label'), none, body, colours_of(message), pose)


def ground_message(header: Header, scene: SceneModel) -> bytes:
    segments = scene.segments
    ground = segments.ground
    return point_cloud(header, segments.points[ground], rgb_field(segments.colours, ground))


def obstacles_message(header: Header, scene: SceneModel) -> bytes:
    """Serialise the points that are neither ground nor robot, with object ids and their colours."""
    segments = scene.segments
    rest = ~(segments.ground | segments.body)
    labels = segments.labels[rest]
    return point_cloud(header, segments.points[rest], {'label': labels, 'rgb': packed_rgb(labels)})


CLOUD_TOPICS = {
    '~/segments': segments_message,
    '~/ground': ground_message,
    '~/obstacles': obstacles_message,
}
