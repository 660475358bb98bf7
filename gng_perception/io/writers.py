"""Graphs and labelled clouds, in files that other programs open."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gng_perception.formats.atomic import replacing
from gng_perception.formats.pcd import DEFAULT_VIEWPOINT
from gng_perception.gas import Graph
from gng_perception.io.graph_file import save_graph
from gng_perception.scene import SceneGraph

LABELLED_SUFFIXES = ('.ply', '.pcd', '.csv')

# Metres. Below it, float32 rounds a coordinate by less than 0.01 mm.
_FLOAT32_RANGE = 256.0
_CHANNELS = 'red', 'green', 'blue'
_PLY_TYPES = {'<f4': 'float', '<f8': 'double', '<i4': 'int', '|u1': 'uchar'}


def write_graph(path: str | Path, graph: Graph, frame_id: str = '') -> None:
    """Write a graph as PLY if the suffix is .ply, and otherwise in the format `gng_node` loads."""
    if Path(path).suffix.lower() == '.ply':
        write_graph_ply(path, graph)
    else:
        save_graph(path, graph, frame_id)


def write_graph_ply(path: str | Path, graph: Graph) -> None:
    """Nodes as PLY's `vertex` and edges as its `edge`. A 2-D graph lies at z = 0.

    The nodes of a scene have `label` and `ground`, as the points of a labelled cloud do, and their
    true colours.
    """
    nodes = _axes(graph.positions)
    if isinstance(graph, SceneGraph):
        nodes |= {'label': graph.labels.astype('<i4'), 'ground': graph.ground.astype('u1')}
        if graph.colours is not None:
            nodes |= dict(zip(_CHANNELS, graph.colours.T, strict=True))
    ends = dict(zip(('vertex1', 'vertex2'), graph.edges.T.astype('<i4'), strict=True))
    _write_ply(path, vertex=_records(nodes), edge=_records(ends))


def write_labelled_cloud(
    path: str | Path,
    points: np.ndarray,
    labels: np.ndarray,
    colours: np.ndarray | None = None,
    origin: np.ndarray | None = None,
    orientation: np.ndarray | None = None,
    ground: np.ndarray | None = None,
) -> None:
    """Write every point, in order, with its label and, if given, its `ground` flag.

    A PLY file also takes `colours`, RGB from 0 to 1. A PCD file takes the sensor's `origin` and
    its `orientation`, as x, y, z, w.
    """
    classes = {'label': labels.astype('<u4')}
    if ground is not None:
        classes['ground'] = ground.astype('u1')
    columns = _axes(points) | classes
    match Path(path).suffix.lower():
        case '.ply':
            columns['label'] = labels.astype('<i4')  # Open3D skips an unsigned one
            if colours is not None:
                channels = (colours[:, :3].T * 255).round().astype('u1')
                columns.update(zip(_CHANNELS, channels, strict=True))
            _write_ply(path, vertex=_records(columns))
        case '.pcd':
            position = DEFAULT_VIEWPOINT[:3] if origin is None else origin
            rotation = DEFAULT_VIEWPOINT[3:] if orientation is None else np.roll(orientation, 1)
            _write_pcd(path, points, classes, [*position, *rotation])
        case '.csv':
            with replacing(path) as scratch:
                header = ','.join(columns)
                np.savetxt(scratch, _records(columns), '%s', ',', header=header, comments='')
        case _:
            raise ValueError(f'{path}: a labelled cloud is one of {" ".join(LABELLED_SUFFIXES)}')


def _axes(points: np.ndarray) -> dict[str, np.ndarray]:
    padded = np.zeros((3, len(points)), '<f4' if points.dtype == np.float32 else '<f8')
    padded[: points.shape[1]] = points.T
    return dict(zip('xyz', padded, strict=True))


def _records(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    layout = [(name, values.dtype) for name, values in columns.items()]
    return np.rec.fromarrays(list(columns.values()), layout)


def _fields(records: np.ndarray) -> list[tuple[str, np.dtype]]:
    return [(name, records.dtype[name]) for name in records.dtype.names or ()]


def _write_ply(path: str | Path, **elements: np.ndarray) -> None:
    header = ['ply', 'format binary_little_endian 1.0']
    for element, records in elements.items():
        header.append(f'element {element} {len(records)}')
        header += [f'property {_PLY_TYPES[kind.str]} {name}' for name, kind in _fields(records)]
    _write(path, [*header, 'end_header'], *elements.values())


def _write_pcd(
    path: str | Path,
    points: np.ndarray,
    classes: dict[str, np.ndarray],
    viewpoint: Sequence[float],
) -> None:
    """Write binary float32, as PCL's point types need, unless that would round the coordinates.

    Large coordinates are written as text, since Open3D reads binary float64 as zeros.
    """
    is_binary = points.dtype == np.float32 or (
        np.abs(points).max(where=np.isfinite(points), initial=0) < _FLOAT32_RANGE
    )
    records = _records(_axes(points.astype('f4' if is_binary else 'f8')) | classes)
    names, kinds = zip(*_fields(records), strict=True)
    header = [
        'VERSION 0.7',
        'FIELDS ' + ' '.join(names),
        'SIZE ' + ' '.join(str(kind.itemsize) for kind in kinds),
        'TYPE ' + ' '.join(kind.kind.upper() for kind in kinds),
        'COUNT' + ' 1' * len(names),
        f'WIDTH {len(records)}',
        'HEIGHT 1',
        'VIEWPOINT ' + ' '.join(f'{value:.15g}' for value in viewpoint),
        f'POINTS {len(records)}',
        'DATA binary' if is_binary else 'DATA ascii',
    ]
    if is_binary:
        _write(path, header, records)
    else:
        with replacing(path) as scratch:
            np.savetxt(scratch, records, '%s', header='\n'.join(header), comments='')


def _write(path: str | Path, header: list[str], *blocks: np.ndarray) -> None:
    with replacing(path) as scratch, scratch.open('wb') as file:
        file.write('\n'.join([*header, '']).encode())
        for block in blocks:
            block.tofile(file)
