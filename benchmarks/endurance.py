"""Whether the nodes last: an hour of two real, moving LiDARs, with objects and routes."""

from __future__ import annotations

import time
from pathlib import Path

import live
import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path as Route
from street_scans import clips
from visualization_msgs.msg import MarkerArray

from benchmarks.driver import WORLD, Driver, cpu_seconds_of
from benchmarks.report import megabytes, table
from gng_perception.geometry import make_pose

MINUTES, REPORTS, RATE = 60, 6, 1
# The scan of the recording at which each starts. The robot follows the leader.
LIDARS = {'robot': 0, 'leader': 20}
UNDER_LIDAR = make_pose((0, 0, -1.73))


def run(data: Path) -> None:
    with live.bench() as bench:
        driver = Driver(bench, [scan.frame for scan in next(clips(data / 'streets' / 'drive'))])
        for lidar in LIDARS:
            driver.prepare(lidar)
        nodes = {
            'gng': bench.start('gng_node', target_frame=WORLD),
            'shape_recall': bench.start('shape_recall_node', target_frame=WORLD),
            'route': bench.start('route_node'),
        }
        for name in nodes:
            bench.node.create_subscription(MarkerArray, f'{name}/markers', id, 1, raw=True)
        routes, goals = [], bench.node.create_publisher(PoseStamped, 'goal_pose', 1)
        bench.node.create_subscription(
            Route, 'route/path', lambda r: routes.append(bool(r.poses)), 1
        )
        goal = PoseStamped()
        goal.header.frame_id, goal.pose.position.z = 'leader', UNDER_LIDAR[2, 3]
        bench.until(driver.publisher.get_subscription_count)

        rows, start, used = [], time.monotonic(), np.zeros(len(nodes))
        seconds = 60 * MINUTES // REPORTS
        for number in range(RATE * seconds * REPORTS):
            for turn, (lidar, first) in enumerate(LIDARS.items()):
                while (wait := start + (number + turn / 2) / RATE - time.monotonic()) > 0:
                    bench.executor.spin_once(timeout_sec=wait)
                now, robot = time.time_ns(), driver.frame(2 * number).pose @ UNDER_LIDAR
                driver.place('base_link', robot, now)
                driver.publish(lidar, first + 2 * number, now)
            if number % (10 * RATE) == 0:
                goals.publish(goal)
            if (number + 1) % (RATE * seconds) == 0:
                before, used = used, np.array([cpu_seconds_of(node) for node in nodes.values()])
                costs = [
                    f'{share:.0%}, {megabytes(pid=node.popen.pid):.0f} MB'
                    for share, node in zip((used - before) / seconds, nodes.values(), strict=True)
                ]
                rows.append([(number + 1) // RATE // 60, *costs, sum(routes)])
                routes.clear()
    table('The share of a core and the memory of each node', ['minutes', *nodes, 'routes'], rows)
