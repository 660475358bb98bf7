import numpy as np
import pytest
from needs import ros_package
from sensor import PointCloud2, Sensor

from gng_perception.io.scene_messages import graph_from_message
from gng_perception.messages.cdr import Header
from gng_perception.ros.parameters.reference import NODES

Transition = ros_package('lifecycle_msgs.msg').Transition
services = ros_package('lifecycle_msgs.srv')

from geometry_msgs.msg import Twist  # noqa: E402
from nav_msgs.msg import Odometry, Path  # noqa: E402
from rclpy.lifecycle import TransitionCallbackReturn  # noqa: E402

from gng_perception.ros.nodes.route_messages import path_message  # noqa: E402
from gng_perception.ros.runtime.output import LATCHED  # noqa: E402

GOALS = {
    'configure': 'inactive',
    'activate': 'active',
    'deactivate': 'inactive',
    'cleanup': 'unconfigured',
    'active_shutdown': 'finalized',
}


def state_of(bench, node):
    return bench.call(services.GetState, f'{node}/get_state').current_state.label


def ask(bench, node, name):
    """By id, as Nav2's manager does."""
    transition = Transition(id=getattr(Transition, f'TRANSITION_{name.upper()}'))
    return bench.call(services.ChangeState, f'{node}/change_state', transition=transition).success


def go(bench, node, *names):
    for name in names:
        ask(bench, node, name)  # whose answer may be that to a repeated request
        assert state_of(bench, node) == GOALS[name]


@pytest.mark.parametrize('name', NODES)
def test_a_manager_drives_each_node_through_its_states(bench, name):
    if name == 'planning_scene':
        ros_package('moveit_msgs')
    executable = name if name in ('path_follower', 'cloud_player') else f'{name}_node'
    node = bench.start(executable, autostart='false')
    assert state_of(bench, name) == 'unconfigured'
    go(bench, name, 'configure', 'activate', 'deactivate', 'activate', 'deactivate', 'cleanup')
    go(bench, name, 'configure', 'activate', 'active_shutdown')
    assert node.stop() == 0


def test_a_node_that_has_started_itself_survives_a_manager(bench):
    node = bench.start('gng_node')
    assert state_of(bench, 'gng') == 'active'
    assert not ask(bench, 'gng', 'configure')
    # From Kilted on, rclpy refuses the transition itself.
    assert 'autostart: false' in node.log or 'Unable to start transition' in node.log
    Sensor(bench).graph()


def test_a_start_that_fails_stops_what_had_started(node):
    running = []

    def fail():
        raise ValueError('no such file')

    node.trigger_deactivate()
    node.while_active(lambda: running.append(1), running.pop)
    node.while_active(fail, fail)
    assert node.trigger_activate() == TransitionCallbackReturn.ERROR
    assert (running, node.active) == ([], False)


def test_inactive_it_takes_no_clouds_and_keeps_the_graph_until_cleanup(bench):
    bench.start('gng_node')
    sensor, statuses = Sensor(bench), bench.statuses('gng')
    before = sensor.graph()

    def figures(message):
        statuses.clear()
        bench.until(lambda: len(statuses) > 1 and message in statuses[-1].message)
        return {pair.key: pair.value for pair in statuses[-1].values}

    go(bench, 'gng', 'deactivate')
    bench.until(lambda: not sensor.publisher.get_subscription_count())
    assert int(figures('not active')['nodes']) > 100
    go(bench, 'gng', 'activate')
    after = sensor.graph(stamped_from=next(sensor.stamps))
    assert np.isin(before.ids, after.ids).mean() > 0.5

    go(bench, 'gng', 'deactivate', 'cleanup')
    bench.until(lambda: figures('not active')['nodes'] == '0')
    bench.until(lambda: sensor.messages and not len(graph_from_message(sensor.messages[-1]).ids))


def test_the_player_carries_on_after_a_pause(bench):
    bench.start('cloud_player', autostart='false', rate=2)
    clouds = bench.collect(PointCloud2, 'points')
    go(bench, 'cloud_player', 'configure', 'activate', 'deactivate', 'activate')
    seen = len(clouds)
    bench.until(lambda: len(clouds) > seen + 2)


def test_the_follower_stops_the_robot_when_it_is_deactivated(bench):
    bench.start('path_follower')
    commands = bench.collect(Twist, 'cmd_vel')
    paths = bench.node.create_publisher(Path, 'route/path', LATCHED)
    paths.publish(path_message(Header('odom', 1), np.array([[0.0, 0, 0], [5, 0, 0]]), np.eye(4)))
    odometry, at_rest = bench.node.create_publisher(Odometry, 'odom', 1), Odometry()
    at_rest.header.frame_id = 'odom'
    bench.until(lambda: commands and commands[-1].linear.x > 0, lambda: odometry.publish(at_rest))
    go(bench, 'path_follower', 'deactivate')
    bench.until(lambda: commands[-1] == Twist())


def test_simulated_time_is_read_on_demand_and_does_not_wake_the_executor(bench, node):
    clock = ros_package('rosgraph_msgs.msg').Clock()
    clock.clock.sec = 42
    publisher = bench.node.create_publisher(type(clock), '/clock', 1)
    assert bench.set_parameter('probe', 'use_sim_time', True).successful
    bench.until(lambda: node.now().nanoseconds == 42e9, lambda: publisher.publish(clock))

    clock.clock.sec = 43
    for _ in range(10):
        publisher.publish(clock)
        bench.executor.spin_once(timeout_sec=0.01)
    assert node.get_clock().now().nanoseconds == 42e9
    bench.until(lambda: node.now().nanoseconds == 43e9, lambda: publisher.publish(clock))

    assert bench.set_parameter('probe', 'use_sim_time', False).successful
    assert node.now().nanoseconds > 1e18


def test_nav2s_lifecycle_manager_gets_a_bond_and_notices_a_death(bench):
    beats = bench.collect(ros_package('bond.msg').Status, 'bond')
    from ament_index_python import get_package_prefix
    from live import Process

    nodes = {name: bench.start(f'{name}_node', autostart=False) for name in ('gng', 'route')}
    for name in nodes:
        bench.until(lambda name=name: 'waiting for a lifecycle manager' in nodes[name].log)
    package = 'nav2_lifecycle_manager'
    line = [f'{get_package_prefix(package)}/lib/{package}/lifecycle_manager', '--ros-args']
    line += ['-r', f'__ns:={bench.namespace}', '-p', 'autostart:=true']
    bench.processes.append(manager := Process([*line, '-p', 'node_names:=[gng, route]']))
    bench.until(lambda: 'Managed nodes are active' in manager.log)
    assert manager.log.count('connected with bond') == 2
    beats.clear()  # the manager's time-out starts with the second
    bench.until(lambda: sum(beat.id == 'route' for beat in beats) > 20)
    nodes['route'].popen.kill()
    bench.until(lambda: 'SERVER route IS DOWN' in manager.log)
    manager.popen.kill()  # it would wait for the dead node
    assert 'SERVER gng IS DOWN' not in manager.log
