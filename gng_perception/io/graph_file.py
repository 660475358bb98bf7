"""Saving and loading a scene's graph. docs/formats.md describes the file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gng_perception.formats.atomic import replacing
from gng_perception.gas import Graph
from gng_perception.io.object_arrays import objects_from, objects_to
from gng_perception.scene import SceneGraph, Surface

FORMAT, VERSION = 'gng_perception graph', 4
MAX_BYTES = 1 << 30

_ARRAYS = {
    'positions': np.float64,
    'edges': np.int64,
    'ids': np.uint32,
    'normals': np.float64,
    'surfaces': np.uint8,
    'labels': np.uint32,
    'ground': np.bool_,
    'log_odds': np.float32,
    'weights': np.float32,
    'steps': np.float32,
    'holes': np.float64,
}


@dataclass(frozen=True, eq=False)
class SavedGraph:
    graph: SceneGraph
    frame_id: str  # empty if it was learned from a file, which has no frame


def save_graph(path: str | Path, graph: Graph, frame_id: str = '') -> None:
    """Write the file atomically, replacing nothing but a graph that this release could read.

    A plain `Graph` gets zero normals, and z = 0 if it is 2-D.
    """
    target = Path(path).expanduser()
    if target.is_file() and target.stat().st_size:
        try:
            load_graph(target)
        except ValueError as error:
            raise ValueError(f'{error}. It is left as it is: save under another name') from None
    if not isinstance(graph, SceneGraph):
        count, dimensions = graph.positions.shape
        positions = np.pad(graph.positions, ((0, 0), (0, 3 - dimensions)))
        normals, none = np.zeros((count, 3)), np.zeros(count)
        graph = SceneGraph(positions, graph.edges, graph.ids, normals, none, none, none)
    arrays = {name: getattr(graph, name).astype(dtype) for name, dtype in _ARRAYS.items()}
    arrays |= objects_to(graph.objects)
    if graph.colours is not None:
        arrays['colours'] = graph.colours.astype(np.uint8)
    with replacing(path) as scratch, scratch.open('wb') as file:
        np.savez_compressed(file, format=FORMAT, version=VERSION, frame_id=frame_id, **arrays)


def load_graph(path: str | Path) -> SavedGraph:
    with Path(path).expanduser().open('rb') as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return _read(archive)
        except _Refused as error:
            raise ValueError(f'{path}: {error}') from None
        # A flipped byte may select any decompressor, with its own errors.
        except Exception as error:
            raise ValueError(f'{path}: it is damaged, or not a saved graph ({error})') from None


class _Refused(Exception):
    pass


def _read(archive: np.lib.npyio.NpzFile) -> SavedGraph:
    assert archive.zip
    if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
        raise _Refused('it unpacks to more than the limit of 1 GiB')
    if damaged := archive.zip.testzip():
        raise ValueError(f'{damaged} fails its checksum')
    if str(archive['format']) != FORMAT:
        raise ValueError(f'its format is {archive["format"]}')
    if int(archive['version']) > VERSION:
        raise _Refused(f'it has format version {archive["version"]}: a newer release saved it')

    arrays, version = dict(archive), int(archive['version'])
    if version == 1:  # version 1 has no ground flags; they return as the ground is seen again
        arrays['ground'] = np.zeros(arrays['ids'].shape, bool)
    names = [*_ARRAYS][: None if version >= 3 else -4]  # version 3 added the last four
    graph = SceneGraph(
        **{name: arrays[name].astype(_ARRAYS[name], casting='safe') for name in names},
        objects=objects_from(arrays) if version >= 4 else [],
        colours=arrays['colours'].astype(np.uint8, casting='safe') if 'colours' in arrays else None,
    )
    count, edges = len(graph.ids), graph.edges
    sound = (
        graph.positions.shape == graph.normals.shape == (count, 3)
        and graph.ids.shape == graph.surfaces.shape == graph.labels.shape == (count,)
        and graph.ground.shape == graph.log_odds.shape == graph.weights.shape == (count,)
        and graph.steps.shape == (count,)
        and (graph.colours is None or graph.colours.shape == (count, 3))
        and graph.holes.shape[1:] == (3,)
        and (np.abs(graph.holes) < 1e100).all()
        and ((graph.log_odds > 0) & (graph.weights >= 0) & (graph.weights < 1e9)).all()
        and edges.shape == (len(edges), 2)
        and ((edges >= 0) & (edges < count) & (edges != edges[:, ::-1])).all()
        and (np.abs([graph.positions, graph.normals]) < 1e100).all()
        and (graph.surfaces < len(Surface)).all()
        and np.count_nonzero(np.unique(graph.ids)) == count
    )
    if not sound:
        raise ValueError('its arrays do not make a graph')
    return SavedGraph(graph, str(archive['frame_id']))
