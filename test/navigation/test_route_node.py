"""The real `route_node` and `path_follower`, on graphs that the test publishes."""

import numpy as np
import pytest
from courses import yard
from needs import ros_package

ros_package('rclpy')

from geometry_msgs.msg import PoseStamped, TransformStamped, Twist  # noqa: E402
from nav_msgs.msg import OccupancyGrid, Odometry, Path  # noqa: E402
from nav_msgs.srv import GetPlan  # noqa: E402
from sensor_msgs.msg import PointCloud2  # noqa: E402
from visualization_msgs.msg import MarkerArray  # noqa: E402

from gng_perception.geometry import look_at  # noqa: E402
from gng_perception.io.scene_messages import graph_message  # noqa: E402
from gng_perception.messages.cdr import Header  # noqa: E402
from gng_perception.ros.nodes.route_messages import (  # noqa: E402
    path_message,
    pose_message,
    pose_of,
    route_of,
)
from gng_perception.ros.runtime.output import LATCHED  # noqa: E402


def pose(x, y, frame_id='map'):
    message = PoseStamped()
    message.header.frame_id = frame_id
    message.pose.position.x, message.pose.position.y = float(x), float(y)
    return message


def graphs(bench):
    publisher = bench.node.create_publisher(PointCloud2, 'gng/graph', LATCHED)
    return lambda graph: publisher.publish(graph_message(Header('map', 0), graph))


def test_a_pose_comes_back_from_its_message():
    given = look_at((1, 2, 3), (0, 0, 0))
    np.testing.assert_allclose(pose_of(pose_message(given)), given, atol=1e-12)


def test_it_publishes_a_latched_grid_and_costs_and_plans_on_request(bench):
    node = bench.start('route_node')

    def plan(goal=(7, 1)):
        answer = bench.call(GetPlan, 'route/plan', start=pose(1, 1), goal=pose(*goal))
        return route_of(answer.plan)

    assert not len(plan())
    graphs(bench)(yard())
    assert bench.until(lambda: plan().tolist())[-1] == pytest.approx([7, 1, 0], abs=1e-6)
    assert plan()[:, 1].max() > 4.3

    grids = bench.collect(OccupancyGrid, 'route/map', LATCHED)
    markers = bench.collect(MarkerArray, 'route/markers')
    bench.until(lambda: grids and markers)
    info, corner = grids[-1].info, grids[-1].info.origin.position
    values = np.reshape(grids[-1].data, (info.height, info.width))
    row = values[int((2 - corner.y) / info.resolution)]
    assert [row[int((x - corner.x) / info.resolution)] for x in (-0.1, 2, 4)] == [-1, 0, 100]
    assert (grids[-1].header.frame_id, info.origin.orientation.w) == ('map', 1)
    assert len({(c.r, c.g) for c in markers[-1].markers[0].colors}) > 2

    assert not len(plan((20, 1)))
    assert not len(plan((np.nan, 1)))
    assert 'no route: no drivable ground has been seen at the goal' in node.log
    assert bench.set_parameter('route', 'max_step', 0.6).successful
    assert plan()[:, 1].max() < 2


@pytest.mark.parametrize('robot_frame', ['map', 'base_link'])
def test_a_goal_gets_a_path_that_is_planned_anew_when_it_is_blocked(bench, robot_frame):
    """With the graph's own frame for the robot's, this needs no tf2."""
    goal = pose(6, 0, robot_frame)
    if robot_frame == 'base_link':
        broadcaster = ros_package('tf2_ros').StaticTransformBroadcaster(bench.node)
        link = TransformStamped(child_frame_id='base_link')
        link.header.frame_id, link.transform.translation.y = 'map', 0.5
        broadcaster.sendTransform(link)
    bench.start('route_node', robot_frame=robot_frame)
    paths, statuses = bench.collect(Path, 'route/path', LATCHED), bench.statuses('route')
    goals, publish = bench.node.create_publisher(PoseStamped, 'goal_pose', 1), graphs(bench)

    def show(graph):
        graph.positions[:, :2] -= 1
        publish(graph)

    show(yard(0))
    bench.until(lambda: paths and paths[-1].poses, lambda: goals.publish(goal), period=1)
    assert route_of(paths[-1])[:, 1] == pytest.approx(0.5 * (robot_frame != 'map'), abs=0.02)
    show(yard())
    bench.until(lambda: route_of(paths[-1])[:, 1].max(initial=0) > 3.3)
    show(yard(gate=False))
    bench.until(lambda: not paths[-1].poses and statuses and 'cut off' in statuses[-1].message)
    show(yard())
    bench.until(lambda: paths[-1].poses)


def test_the_follower_drives_along_a_path_and_stops_for_an_empty_one(bench):
    bench.start('path_follower')
    commands = bench.collect(Twist, 'cmd_vel')
    paths = bench.node.create_publisher(Path, 'route/path', LATCHED)
    odometry, here = bench.node.create_publisher(Odometry, 'odom', 1), Odometry()
    here.header.frame_id = 'odom'
    for route, speed in (np.linspace((0, 0, 0), (2, 0, 0), 21), 0.5), (np.empty((0, 3)), 0):
        paths.publish(path_message(Header('odom', 0), route, np.eye(4)))
        bench.until(
            lambda speed=speed: commands and commands[-1].linear.x == speed,
            lambda: odometry.publish(here),
        )
