"""The installed Nav2 drives a ray-cast robot, in real time. It takes 40 minutes."""

from __future__ import annotations

import itertools
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from courses import length_of
from nav2_stack import NAV2_TREE, running
from robots import HAZARDS, across_hall, down_hall, into_hazard

from benchmarks.report import table

SENSORS, GOALS, CRATES = ('lidar', 'camera'), 50, 10
# Seconds for a goal, and for a drive at a hazard.
PATIENCE, AT_HAZARD = 90, 10
DEATHS = ('lidar', 'camera') * 4 + ('gng', 'route') * 3
# Only so that each update of the costmap can be seen.
EVERY_UPDATE = """
/**/global_costmap:
  ros__parameters: {publish_frequency: 50.0, always_send_full_costmap: true}
"""


def run(_: Path) -> None:
    rows = [_at_hazards(sensor) for sensor in SENSORS]
    table('Runs at a hazard', ['sensor', 'runs', 'that touch it', 'driven'], rows)
    table('A death at full speed', ['of', 'runs', 'that touch the crate', 'to a stop'], _deaths())
    columns = ['sensor', 'reached', 'that touch a hazard', 'time', 'gng_node', 'route_node']
    table('Goals from rest', columns, [_goals(sensor) for sensor in SENSORS])
    rows = [_latency(sensor) for sensor in SENSORS]
    table("From a crate's first scan to the global costmap", ['sensor', 'delay'], rows)


def _at_hazards(sensor: str) -> list[object]:
    """By the shipped tree; on a straight path that ignores the hazard; and on such a path and then
    by Nav2's own tree, whose recoveries spin and back up beside it."""
    mishaps, ways = [], []
    with running(sensor) as stack:
        for seed, (kind, manner) in enumerate(itertools.product(HAZARDS, range(3)), 100):
            stack.begin(errand := into_hazard(kind, seed), seed)
            (stack.follow_blindly if manner else stack.navigate)(errand.goal).finish(AT_HAZARD)
            if manner == 2:
                stack.navigate(errand.goal, NAV2_TREE).finish(AT_HAZARD / 2)
            mishaps.append(len(stack.robot.mishaps()) > 0)
            ways.append(length_of(np.array(stack.robot.track)))
            _note(sensor, kind, seed, mishaps[-1], f'{ways[-1]:.1f} m')
    return [sensor, len(mishaps), sum(mishaps), f'{min(ways):.1f} to {max(ways):.1f} m']


def _deaths() -> list[list[object]]:
    found: dict[str, list[tuple[float, bool]]] = {victim: [] for victim in DEATHS}
    with running(*SENSORS) as stack:
        for seed, victim in enumerate(DEATHS):
            task = stack.cruise(seed)
            seconds = stack.seconds_to_stop(victim)
            task.finish(0)
            found[victim].append((seconds, len(stack.robot.mishaps()) > 0))
            _note(victim, *found[victim][-1])
        stack.begin(down_hall())  # so that the last victim is up again
    return [
        [victim, len(runs), sum(touched for _, touched in runs), _spread([s for s, _ in runs])]
        for victim, runs in found.items()
    ]


def _goals(sensor: str) -> list[object]:
    seconds, mishaps = [], 0
    with running(sensor) as stack:
        pids = [stack.pid(name) for name in ('gng', 'route')]
        cpu, wall = np.zeros(2), 0.0
        for seed in range(100, 100 + GOALS):
            stack.begin(errand := across_hall(seed), seed)
            started, used = time.monotonic(), _cpu_seconds(pids)
            reached = stack.navigate(errand.goal).finish(PATIENCE)
            taken = time.monotonic() - started
            cpu, wall = cpu + _cpu_seconds(pids) - used, wall + taken
            miss = np.linalg.norm(stack.robot.pose[:3, 3] - errand.goal)
            seconds += [taken] if reached and miss < 0.5 else []
            mishaps += len(stack.robot.mishaps()) > 0
            _note(sensor, seed, reached, f'{taken:.0f} s', f'{miss:.2f} m off', mishaps, cpu / wall)
    cores = [f'{share:.2f} cores' for share in cpu / wall]
    return [sensor, f'{len(seconds)} of {GOALS}', mishaps, _spread(seconds), *cores]


def _latency(sensor: str) -> list[object]:
    delays = []
    with tempfile.NamedTemporaryFile('w', suffix='.yaml') as file:
        print(EVERY_UPDATE, file=file, flush=True)
        with running(sensor, nav2_params_file=file.name) as stack:
            is_marked = stack.watch('global_costmap/costmap')
            for seed in range(CRATES):
                task = stack.cruise(seed)
                stack.wait(0.03 * seed)
                crate = stack.put_crate(2.5)
                stack.bench.until(lambda crate=crate: stack.first_scan and is_marked(crate))
                delays.append(time.monotonic() - stack.first_scan)
                task.finish(0)
    return [sensor, _spread(delays)]


def _cpu_seconds(pids: list[int]) -> np.ndarray:
    ticks = [Path(f'/proc/{pid}/stat').read_text().split()[13:15] for pid in pids]
    return np.array(ticks, int).sum(axis=1) / os.sysconf('SC_CLK_TCK')


def _spread(seconds: list[float]) -> str:
    return f'{np.median(seconds):.2f} s, at worst {max(seconds):.2f} s'


def _note(*words: Any) -> None:
    print(*words, file=sys.stderr, flush=True)
