"""The real node, held to one core, fed VGA clouds at 30 Hz over DDS with its markers subscribed."""

from __future__ import annotations

import itertools
import os
import struct
import time
from importlib.util import find_spec
from pathlib import Path

import live
import numpy as np
from visualization_msgs.msg import MarkerArray

from benchmarks.driver import WORLD, Driver, cpu_seconds_of
from benchmarks.following import KINECT
from benchmarks.osd import scenes
from benchmarks.report import table
from gng_perception.io.clouds import read_cloud
from gng_perception.io.frames import Frame
from gng_perception.io.sources import open_source
from gng_perception.io.tabletop import film

RATE, FRAMES, WARM_UP = 30, 600, 60


def run(data: Path) -> None:
    pile = next(scene for scene in scenes(data) if scene.category == 'complex')
    rolling = [frame.points for frame in itertools.islice(film(RATE, 'camera'), 60)]
    cases = {
        'real Kinect frame': [read_cloud(data / KINECT)],
        'real pile of 14 objects': [pile.points],
        'built-in scene': rolling,
    }
    cases = {name: [Frame(each, 0, '') for each in clouds] for name, clouds in cases.items()}
    if find_spec('tf2_ros'):
        cases['tum_desk, with TF'] = list(open_source(data / 'tum_desk'))
    table(
        f'gng_node with objects, {FRAMES} VGA clouds at {RATE} Hz, from publishing to markers',
        ['clouds', 'processed', 'p50 latency', 'p99 latency', 'of one core'],
        [[name, *measure(clouds)] for name, clouds in cases.items()],
    )


def measure(frames: list[Frame]) -> list[str]:
    """The node has the last core, and this process, which is the driver and RViz, the others."""
    cores = sorted(os.sched_getaffinity(0))
    sent, latencies = {}, {}

    def receive(markers: bytes) -> None:
        seconds, nanoseconds = struct.unpack_from('<ii', markers, 8)  # the first marker's stamp
        number = round((seconds - 1 + nanoseconds / 1e9) * RATE)
        latencies.setdefault(number, time.monotonic() - sent.get(number, np.nan))

    with live.bench() as bench:
        os.sched_setaffinity(0, cores[-1:])
        node = bench.start(
            'gng_node', **({} if frames[0].pose is None else {'target_frame': WORLD})
        )
        os.sched_setaffinity(0, cores[:-1] or cores)
        driver = Driver(bench, frames)
        driver.prepare('camera')
        bench.node.create_subscription(MarkerArray, 'gng/markers', receive, 10, raw=True)
        bench.until(driver.publisher.get_subscription_count)

        start = time.monotonic()
        for number in range(WARM_UP + FRAMES + 3):
            while (wait := start + number / RATE - time.monotonic()) > 0:
                bench.executor.spin_once(timeout_sec=wait)
            if number == WARM_UP:
                busy = -cpu_seconds_of(node)
            sent[number] = time.monotonic()
            driver.publish('camera', number, 10**9 + number * 10**9 // RATE)
        busy = (busy + cpu_seconds_of(node)) / (time.monotonic() - sent[WARM_UP])
        os.sched_setaffinity(0, cores)

    counted = [latencies[n] for n in range(WARM_UP, WARM_UP + FRAMES) if n in latencies]
    p50, p99 = 1000 * np.percentile(counted, [50, 99])
    return [f'{len(counted) / FRAMES:.1%}', f'{p50:.0f} ms', f'{p99:.0f} ms', f'{busy:.0%}']
