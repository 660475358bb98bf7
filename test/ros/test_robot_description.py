import numpy as np
from gripper import CAN, gripper, link_poses, urdf_of
from needs import ros_package
from scenes import QVGA
from sensor import PointCloud2, Sensor
from stage import Stage
from transforms import transform_of

from gng_perception.formats.point_layout import xyz_of
from gng_perception.geometry import inverse
from gng_perception.io.tabletop import CAMERA_POSE
from gng_perception.sensing.body import RobotBody

String = ros_package('std_msgs.msg').String

from gng_perception.ros.runtime.output import LATCHED  # noqa: E402

ARM = gripper(height=0.2, y=0.25)
IN_CAMERA = {name: inverse(CAMERA_POSE) @ pose for name, pose in link_poses(ARM).items()}


def test_the_node_leaves_out_the_links_that_it_can_place_and_names_the_others(bench):
    broadcaster = ros_package('tf2_ros').StaticTransformBroadcaster(bench.node)
    bench.start('gng_node')
    sensor, statuses = Sensor(bench), bench.statuses('gng')
    sensor.points = Stage(QVGA).view(CAN, *ARM).points
    on_arm = RobotBody(urdf_of(ARM)).at(IN_CAMERA, 0.005)
    sensor.graph(lambda graph: on_arm(graph.positions).sum() > 20)

    descriptions = bench.node.create_publisher(String, 'robot_description', LATCHED)
    descriptions.publish(String(data=urdf_of(ARM)))
    *others, wrist = (transform_of(IN_CAMERA[s.name], 'camera', s.name) for s in ARM[::-1])
    broadcaster.sendTransform(others)
    words = "no transform leads from wrist to 'camera'"
    bench.until(lambda: statuses and words in statuses[-1].message, sensor.publish)
    broadcaster.sendTransform(wrist)
    graph = sensor.graph(lambda graph: not on_arm(graph.positions).any())
    assert len(np.unique(graph.labels[graph.labels > 0])) == 1
    obstacles = bench.collect(PointCloud2, 'gng/obstacles')
    assert not on_arm(xyz_of(bench.until(lambda: obstacles, sensor.publish)[-1])).any()


def test_a_description_that_cannot_be_used_is_reported_and_learning_goes_on(bench):
    node, sensor = bench.start('gng_node'), Sensor(bench)
    descriptions = bench.node.create_publisher(String, 'robot_description', LATCHED)
    descriptions.publish(String(data='robot.urdf.xacro'))
    bench.until(lambda: "the robot's body may be learned" in node.log, sensor.publish)
    sensor.graph()


def test_links_whose_frames_have_a_prefix_are_found(bench):
    broadcaster = ros_package('tf2_ros').StaticTransformBroadcaster(bench.node)
    broadcaster.sendTransform([transform_of(p, 'camera', f'r1/{k}') for k, p in IN_CAMERA.items()])
    bench.start('gng_node')
    sensor = Sensor(bench)
    sensor.points = Stage(QVGA).view(CAN, *ARM).points
    on_arm = RobotBody(urdf_of(ARM)).at(IN_CAMERA, 0.005)
    sensor.graph(lambda graph: on_arm(graph.positions).sum() > 20)
    descriptions = bench.node.create_publisher(String, 'robot_description', LATCHED)
    descriptions.publish(String(data=urdf_of(ARM)))
    assert sensor.graph(lambda graph: not on_arm(graph.positions).any()).labels.any()
