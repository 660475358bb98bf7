"""What each node costs while it has no input."""

from __future__ import annotations

import time
from importlib.util import find_spec
from pathlib import Path

import live

from benchmarks.driver import share_of_a_core
from benchmarks.report import table

NODES = 'gng_node', 'shape_recall_node', 'route_node', 'grasp_node', 'grid_recall_node'


def run(data: Path) -> None:
    names = [*NODES, *['planning_scene_node'] * bool(find_spec('moveit_msgs'))]
    names += ['path_follower'] * bool(find_spec('nav2_msgs'))
    with live.bench() as bench:
        nodes = {name: bench.start(name) for name in names}
        rows = [[name, share_of_a_core(node, time.sleep)] for name, node in nodes.items()]
    table('With no input', ['node', 'of one core'], rows)
