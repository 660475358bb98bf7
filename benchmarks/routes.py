"""Routes: along a real street, up the garage, and past the hazards of ray-cast worlds."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from courses import KINDS, SENSORS, course, length_of
from driving import drive
from street_scans import clips, description

from benchmarks.report import cpu_seconds, table
from gng_perception import SceneModel
from gng_perception.gas import Graph
from gng_perception.geometry import make_pose
from gng_perception.navigation import RouteParameters, Terrain, graph_of_cloud, plan_route
from gng_perception.navigation.grid import level_grid
from gng_perception.navigation.live import LiveMap, wide_grid

ROBOT = RouteParameters()
# The way through the garage, and its true length in metres.
START, GOAL, TRUE_LENGTH = (30, 0, 0), (30, -20, 18), 120
SEEDS, GOALS = (2, 3), 12


def run(data: Path) -> None:
    columns = ['max_step', 'routes found', 'over the way driven', 'gap in the ground', 'trail']
    rows = [_street(data / 'streets' / 'drive', step) for step in (ROBOT.max_step, 0.1)]
    table('Routes along a real street', columns, rows)
    columns = ['nodes', 'cells', 'each update', 'all of it anew']
    table("That street's grid", columns, [_grid(data / 'streets' / 'drive')])
    with np.load(data / 'garage' / 'garage.npz') as garage:
        points = garage['xyz'] * garage['scale']
    graph = graph_of_cloud(points)
    metres = length_of(plan_route(graph, START, GOAL))
    figures = {
        'nodes': len(graph.ids),
        'route': f'{metres:.1f} m',
        'over the true length': f'{metres / TRUE_LENGTH:.2f}',
        'terrain, once': f'{cpu_seconds(lambda: _prepared(graph), 3):.2f} s',
        'each route': f'{1000 * cpu_seconds(lambda: plan_route(graph, START, GOAL)):.1f} ms',
    }
    table('A route up nine ramps of the garage', list(figures), [list(figures.values())])
    header = 'sensor', 'detours found', 'routes', 'touch a hazard', 'terrain', 'each route'
    table('Routes in ray-cast halls', header, [_halls(sensor) for sensor in SENSORS])


def _prepared(graph: Graph) -> object:
    terrain = Terrain(graph, ROBOT)
    return terrain.area(terrain.extent).regions


def _grid(folder: Path) -> list[object]:
    """At the end of the street."""
    scene, live = SceneModel(), LiveMap()
    for scan in next(clips(folder)):
        scene.update(scan.frame.points, scan.frame.stamp, scan.frame.pose)
    graph, height = scene.graph, description(folder)['sensor_height']
    pose = make_pose(scan.frame.pose[:3, 3] - (0, 0, height))
    grid = live.grid(now := live.look_around(graph, None, ROBOT, pose), wide_grid(now))
    times = (
        cpu_seconds(lambda: live.grid(live.look_around(graph, None, ROBOT, pose))),
        cpu_seconds(lambda: level_grid(Terrain(graph, ROBOT), pose[:3, 3])),
    )
    return [len(graph.ids), grid.values.shape, *(f'{1000 * each:.0f} ms' for each in times)]


def _street(folder: Path, max_step: float) -> list[object]:
    found = drive(folder, max_step=max_step)
    detours = np.array(found.detours)[np.isfinite(found.detours)]
    return [
        f'{max_step} m',
        f'{len(detours)} of {len(found.detours)}',
        f'{np.median(detours):.2f}, at worst {detours.max():.2f}',
        f'{np.median(found.gaps):.2f} m, at worst {max(found.gaps):.2f} m',
        f'{np.mean(found.trails):.1f} nodes',
    ]


def _halls(sensor: str) -> list[object]:
    found = routes = unsafe = 0
    seconds = []
    for kind in KINDS:
        for seed in SEEDS:
            world = course(kind, seed)
            graph, start = world.mapped(sensor, seed).graph, world.tour[0]
            level = graph.positions[graph.normals[:, 2] > 0.9]
            goals = [world.tour[-1], *np.random.default_rng(seed).choice(level, GOALS)]
            planned = [plan_route(graph, start, goal) for goal in goals]
            found += planned[0] is not None
            routes += sum(each is not None for each in planned)
            unsafe += sum(len(world.hazards(r, ROBOT)) > 0 for r in planned if r is not None)
            terrain = cpu_seconds(lambda g=graph: _prepared(g), 1)
            route = cpu_seconds(lambda g=graph, w=world: plan_route(g, w.tour[0], w.tour[-1]))
            seconds.append((terrain, route))
    times = [f'{1000 * each:.1f} ms' for each in np.median(seconds, axis=0)]
    return [sensor, f'{found} of {len(KINDS) * len(SEEDS)}', routes, unsafe, *times]
