"""The map that grows as the room's robot drives, against the true walls and floor."""

import numpy as np
from geometry_msgs.msg import Twist
from relay import gz_topic
from simulation import LAUNCHED

from gng_perception.geometry import look_at
from gng_perception.viz.pictures import Camera

WORLD = 'room'
WALLS = ['north_wall', 'south_wall', 'east_wall', 'west_wall']
NEAR = 0.05  # m; five times the LiDAR's noise


def drive_until(simulation, arrived):
    """Learn until the robot's true position is as wanted, within a lap and a half."""
    graph, positions, stamp = simulation.next_graph()
    deadline = stamp + 32e9
    while not arrived(*simulation.truth.pose('robot', stamp)[:2, 3]):
        assert stamp < deadline, 'the robot never got there'
        graph, positions, stamp = simulation.next_graph()
    return graph, positions, stamp


def assert_on_the_surfaces(simulation, positions, stamp):
    fixed = [name for name in simulation.truth.models if name != 'robot']
    distances = simulation.truth.distances(positions, stamp, fixed)
    print(
        f'\n{len(positions)} nodes, {1000 * np.median(distances):.1f} mm from a surface; '
        f'{np.mean(distances < NEAR):.1%} within 5 cm, at worst {1000 * distances.max():.0f} mm'
    )
    assert np.median(distances) < 0.01
    assert np.mean(distances < NEAR) >= 0.98
    assert distances.max() < 0.25  # a node in a corner stands for a spacing of both surfaces


def test_the_graph_grows_into_a_map_of_the_walls_and_the_floor(simulation):
    drive_until(simulation, lambda x, y: y > 1.5)
    graph, positions, stamp = drive_until(simulation, lambda x, y: y < 0)
    simulation.save_picture(graph, positions, Camera(look_at((-3, -9, 12), (0, 0, 0))))

    assert_on_the_surfaces(simulation, positions, stamp)
    for wall in WALLS:
        on_it = positions[simulation.truth.distances(positions, stamp, [wall]) < NEAR]
        assert np.ptp(on_it, axis=0).max() > 7
    # The partition hides some of the floor from any one place, so this takes memory.
    spots = np.mgrid[-4:4.1:0.5, -3:3.1:0.5, 0:1].reshape(3, -1).T
    furniture = [name for name in simulation.truth.models if name not in ('floor', 'robot')]
    spots = spots[(np.abs(spots[:, :2]) < (2.5, 1.5)).any(axis=1)]
    spots = spots[simulation.truth.distances(spots, stamp, furniture) > 0.1]
    gaps = np.linalg.norm(spots[:, None] - positions, axis=2).min(axis=1)
    print(f'the largest gap in the open floor: {gaps.max():.2f} m')
    assert gaps.max() < 0.5


def test_a_thing_that_the_lidar_and_the_camera_both_see_is_one_object(simulation):
    """The barrel comes into the camera's view on each lap."""
    latest, agreeing, deadline = {}, [], simulation.next_segments()[3] + 45e9
    while len(agreeing) < 3:
        sensor, points, labels, stamp = simulation.next_segments()
        assert stamp < deadline, 'the two sensors never saw the barrel together'
        on_it = (simulation.truth.distances(points, stamp, ['barrel']) < NEAR) & (
            points[:, 2] > 0.1
        )
        latest[sensor] = labels[on_it]
        if sensor == 'camera' and len(latest) == 2 and min(map(len, latest.values())) > 100:
            barrel = np.bincount(latest['lidar']).argmax()
            agreeing.append([np.mean((ids == barrel) & (ids > 0)) for ids in latest.values()])
    print(f"\nthe share of each sensor's points on the barrel with its one id: {agreeing}")
    assert np.median(agreeing, axis=0).min() > 0.9


def test_cmd_vel_drives_the_robot(simulation):
    publisher = simulation.bench.node.create_publisher(Twist, 'cmd_vel', 1)
    truth = simulation.truth

    def reverse():
        if LAUNCHED:
            command = Twist()
            command.linear.x, command.angular.z = -0.6, -0.3
            publisher.publish(command)
        else:
            text = 'linear: {x: -0.6}, angular: {z: -0.3}'
            simulation.gz.publish(gz_topic('cmd_vel'), 'gz.msgs.Twist', text)
        simulation.catch_up()
        simulation.next_cloud()

    def is_reversing():
        now = truth.newest
        before, after = truth.pose('robot', now - 10**8), truth.pose('robot', now)
        return (after - before)[:3, 3] @ after[:3, 0] < -0.05

    assert not is_reversing()
    simulation.bench.until(is_reversing, reverse)


def test_the_map_stays_true_after_a_reset(simulation):
    simulation.next_graph()
    simulation.reset()
    _, positions, stamp = drive_until(simulation, lambda x, y: x > 1.5)
    assert_on_the_surfaces(simulation, positions, stamp)
