"""A route to the upper level, and the robot that follows it."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Path
from simulation import LAUNCHED

from gng_perception.geometry import look_at
from gng_perception.navigation import plan_route
from gng_perception.ros.nodes.route_messages import route_of
from gng_perception.ros.runtime.output import LATCHED
from gng_perception.viz.pictures import Camera

WORLD = 'ramp'
# On the upper level. The straight way there meets its edge.
GOAL, HEIGHT, RADIUS = (2.5, 0.6), 0.25, 0.3


def assert_safe(simulation, points):
    """The points keep clear of the pallet and the walls, and are never over an edge."""
    x, y, z = points.T
    things = set(simulation.truth.models) - {'floor', 'ramp', 'upper_level', 'robot', 'cart'}
    assert simulation.truth.distances(points, simulation.truth.newest, things).min() > RADIUS
    assert y[(x > 0) & (x < 1.5)].min() > 1 + RADIUS
    assert np.hypot(x - 1.5, y - 1).min() > RADIUS
    assert x[(z > HEIGHT / 2) & (y < 1)].min() > 1.5 + RADIUS
    assert np.abs(z - np.interp(x, (-0.5, 1.5), (0, HEIGHT))).max() < 0.06


def test_the_route_to_the_upper_level_takes_the_ramp(simulation):
    route, stamp = None, simulation.next_graph()[2]
    deadline = stamp + 40e9  # three laps
    while route is None and stamp < deadline:
        graph, positions, stamp = simulation.next_graph()
        route = plan_route(graph, simulation.truth.pose('robot', stamp)[:3, 3], GOAL)

    simulation.save_picture(graph, positions, Camera(look_at((-3, -9, 12), (0, 0, 0))))
    assert route is not None
    assert route[-1] == pytest.approx([*GOAL, HEIGHT], abs=0.25)
    assert_safe(simulation, route)


@pytest.mark.skipif(not LAUNCHED, reason='driving needs ros_gz_bridge for cmd_vel, and tf2')
def test_the_robot_follows_the_path_to_a_clicked_goal(simulation):
    bench, truth = simulation.bench, simulation.truth
    paths = bench.collect(Path, 'route/path', LATCHED)
    grids = bench.collect(OccupancyGrid, 'route/map', LATCHED)
    clicks = bench.node.create_publisher(PoseStamped, 'goal_pose', 1)
    click = PoseStamped()
    click.header.frame_id = 'odom'
    click.pose.position.x, click.pose.position.y = GOAL

    def ask():
        clicks.publish(click)
        simulation.next_cloud()

    bench.until(lambda: paths and paths[-1].poses, ask, period=2)
    assert_safe(simulation, route_of(paths[-1]))

    started = truth.newest
    while np.linalg.norm(truth.pose('robot', now := truth.newest)[:2, 3] - GOAL) > 0.15:
        assert now < started + 60e9, bench.processes[0].log
        simulation.next_cloud()
    track = np.array([truth.pose('robot', t)[:3, 3] for t in range(started, now, 10**8)])
    print(f'\nthere in {(now - started) / 1e9:.1f} s, by {len(paths)} paths')
    assert_safe(simulation, track)
    assert track[-1, 2] == pytest.approx(HEIGHT, abs=0.02)

    def speed():
        now = truth.newest
        return np.linalg.norm((truth.pose('robot', now) - truth.pose('robot', now - 10**9))[:3, 3])

    while speed() >= 0.01:
        assert simulation.next_cloud() < now + 10e9
    assert np.linalg.norm(truth.pose('robot', truth.newest)[:2, 3] - GOAL) < 0.15
    assert set(grids[-1].data) == {-1, 0, 100}
