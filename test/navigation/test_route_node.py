"""The real `route_node` and `path_follower`, on graphs that the test publishes."""

import time

import numpy as np
import pytest
from courses import lattice, yard
from needs import ros_package
from robots import down_hall

ros_package('rclpy')

from geometry_msgs.msg import PoseStamped, TransformStamped, Twist  # noqa: E402
from nav_msgs.msg import OccupancyGrid, Odometry, Path  # noqa: E402
from nav_msgs.srv import GetPlan  # noqa: E402
from sensor_msgs.msg import PointCloud2  # noqa: E402
from visualization_msgs.msg import MarkerArray  # noqa: E402

from gng_perception.geometry import look_at, make_pose  # noqa: E402
from gng_perception.io.camera import Lidar  # noqa: E402
from gng_perception.io.scene_messages import graph_message  # noqa: E402
from gng_perception.messages.cdr import Header, point_cloud  # noqa: E402
from gng_perception.ros.nodes.pose_messages import pose_message, pose_of  # noqa: E402
from gng_perception.ros.nodes.route_messages import path_message, route_of  # noqa: E402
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


def test_moving_over_a_stored_map_redraws_the_grid_but_not_the_costs(bench):
    bench.start('route_node', map_size=4.0)
    grids = bench.collect(OccupancyGrid, 'route/map', LATCHED)
    markers = bench.collect(MarkerArray, 'route/markers')
    publish = graphs(bench)
    bench.until(lambda: bench.node.count_subscribers('gng/graph'))
    publish(yard())
    bench.until(lambda: grids and markers)

    def move_to(x):
        bench.call(GetPlan, 'route/plan', start=pose(x, 3), goal=pose(x, 1))
        bench.until(lambda: x - 3 < grids[-1].info.origin.position.x < x)

    move_to(1)
    move_to(7)
    markers.clear()  # the first message is repeated if it was sent during discovery
    move_to(1)
    move_to(7)
    assert not markers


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
        path = path_message(Header('odom', 0), route, np.eye(4))
        bench.until(
            lambda speed=speed: commands and commands[-1].linear.x == speed,
            lambda path=path: (paths.publish(path), odometry.publish(here)),
        )


@pytest.mark.parametrize('silent', ['route/path', 'odom'])
def test_the_follower_stops_when_an_input_falls_silent(bench, silent):
    follower, commands = bench.start('path_follower'), bench.collect(Twist, 'cmd_vel')
    path = path_message(Header('odom', 0), np.linspace((0, 0, 0), (2, 0, 0), 21), np.eye(4))
    messages = {'route/path': path, 'odom': Odometry(header=path.header)}
    inputs = {t: bench.node.create_publisher(type(m), t, LATCHED) for t, m in messages.items()}

    def publish():
        for topic, publisher in inputs.items():
            publisher.publish(messages[topic])

    bench.until(lambda: commands and commands[-1].linear.x > 0, publish)
    bench.node.destroy_publisher(inputs.pop(silent))
    bench.until(lambda: f'nothing has come on {silent}' in follower.log, publish)
    bench.until(lambda: commands[-1].linear.x == 0, publish)


def test_each_sensor_must_be_heard_for_there_to_be_a_path_and_hazards(bench):
    """The robot stands at the origin of `map`, in which both clouds come. So this needs no tf2."""
    bench.start('gng_node', **{'sensors': ['a', 'b'], 'a.topic': 'a', 'b.topic': 'b'})
    bench.start('route_node', robot_frame='map')
    paths, statuses = bench.collect(Path, 'route/path', LATCHED), bench.statuses('route')
    hazards = bench.collect(PointCloud2, 'route/hazards')
    goals = bench.node.create_publisher(PoseStamped, 'goal_pose', 1)
    sensors = {name: bench.node.create_publisher(PointCloud2, name, 2) for name in 'ab'}
    lidar, eye = Lidar(32, 360, np.radians(60)), make_pose((0, 0, 0.25))
    points = lidar.view(down_hall().course.blocks, eye, np.random.default_rng(0)).points

    def run_until(condition, *alive):
        def publish():
            for name in alive:
                sensors[name].publish(point_cloud(Header('map', time.time_ns()), points))
            goals.publish(pose(0.8, 0))

        bench.until(condition, publish, period=0.2)

    def stopped():
        return statuses and 'silent' in statuses[-1].message and paths and not paths[-1].poses

    run_until(stopped, 'a')
    assert not hazards
    for alive in 'ab':
        run_until(lambda: paths[-1].poses and hazards, 'a', 'b')
        statuses.clear()
        run_until(stopped, alive)
        hazards.clear()


def test_it_is_a_planner_for_nav2(bench):
    action = ros_package('nav2_msgs.action').ComputePathToPose
    from action_msgs.msg import GoalStatus
    from rclpy.action import ActionClient

    bench.start('route_node')
    client = ActionClient(bench.node, action, 'route/compute_path_to_pose')
    bench.until(client.server_is_ready)

    def ask(goal, start=(1, 1), cancel=False):
        request = action.Goal(goal=pose(*goal), start=pose(*start or (0, 0)), use_start=bool(start))
        bench.until((sent := client.send_goal_async(request)).done)
        if cancel:
            sent.result().cancel_goal_async()
        bench.until((answer := sent.result().get_result_async()).done)
        return answer.result()

    publish = graphs(bench)
    publish(yard())
    bench.until(lambda: ask((7, 1)).result.path.poses)
    assert route_of(ask((7, 1)).result.path)[-1] == pytest.approx([7, 1, 0], abs=1e-6)
    for arguments, code in (
        (((7, 1), None), 'TF_ERROR'),
        (((7, 1), (-9, 1)), 'START_OUTSIDE_MAP'),
        (((20, 1),), 'GOAL_OUTSIDE_MAP'),
        (((4, 1),), 'GOAL_OCCUPIED'),
    ):
        answer = ask(*arguments)
        assert answer.status == GoalStatus.STATUS_ABORTED
        assert answer.result.error_code == getattr(action.Result, code)

    # Drawing this much ground takes long enough to be cancelled.
    publish(lattice(np.zeros((60, 60)), 2))
    bench.until(lambda: ask((20, 1)).result.path.poses)
    assert ask((115, 115), cancel=True).status == GoalStatus.STATUS_CANCELED
