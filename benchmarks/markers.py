"""Markers serialised from arrays, beside the same built from Python objects."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from geometry_msgs.msg import Point
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from benchmarks.learning import BUNNY
from benchmarks.report import cpu_seconds, table
from gng_perception import GrowingNeuralGas
from gng_perception.io.clouds import read_cloud
from gng_perception.messages.cdr import Header
from gng_perception.messages.markers import marker_array
from gng_perception.scene import SceneGraph
from gng_perception.viz.markers import graph_markers


def run(data: Path) -> None:
    plain = GrowingNeuralGas(max_nodes=2000).fit(read_cloud(data / BUNNY)).graph
    blank = np.zeros(len(plain.ids), np.uint32)
    graph = SceneGraph(
        **vars(plain), normals=plain.positions, surfaces=blank, labels=blank, ground=blank > 0
    )
    ours = cpu_seconds(lambda: marker_array(Header('map', 0), graph_markers(graph, 0.1)), 51)
    theirs = cpu_seconds(lambda: from_objects(graph))
    table(
        'Markers, built and serialised',
        ['nodes', 'edges', 'from arrays', 'from Python objects', 'ratio'],
        [
            [
                len(graph.ids),
                len(graph.edges),
                f'{1000 * ours:.2f} ms',
                f'{1000 * theirs:.0f} ms',
                f'{theirs / ours:.0f}×',
            ]
        ],
    )


def from_objects(graph: SceneGraph) -> bytes:
    markers = [
        Marker(
            ns=marker.namespace,
            type=int(marker.shape),
            points=[Point(x=x, y=y, z=z) for x, y, z in marker.points.tolist()],
            colors=[ColorRGBA(r=r, g=g, b=b, a=a) for r, g, b, a in marker.colours.tolist()],
        )
        for marker in graph_markers(graph, 0.1)
    ]
    return serialize_message(MarkerArray(markers=markers))
