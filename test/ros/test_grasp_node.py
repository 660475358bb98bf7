import numpy as np
import pytest
from geometry_msgs.msg import PoseArray
from needs import ros_package
from sensor_msgs.msg import PointCloud2
from staging import SENSOR, photograph
from visualization_msgs.msg import Marker, MarkerArray

from gng_perception.geometry import transform
from gng_perception.io.camera import Solid
from gng_perception.messages.cdr import Header, point_cloud
from gng_perception.messages.objects import objects_message
from gng_perception.ros.nodes.pose_messages import pose_of
from gng_perception.ros.runtime.output import LATCHED

CAN = Solid('cylinder', (0.06, 0.06, 0.12), (0, 0.15, 0))


@pytest.fixture
def show(bench):
    bench.start('gng_node')
    publisher = bench.node.create_publisher(PointCloud2, 'points', 1)

    def until(things, condition):
        cloud = point_cloud(Header('camera', 0), photograph(things)[0])
        return bench.until(condition, lambda: publisher.publish(cloud))

    return until


def test_it_shows_a_hand_on_each_thing_for_as_long_as_that_is_there(bench, show):
    bench.start('grasp_node', max_rate=10)
    grasps = bench.collect(PoseArray, 'grasp/grasps')
    markers = bench.collect(MarkerArray, 'grasp/markers')
    show([CAN], lambda: grasps and grasps[-1].poses and markers and markers[-1].markers)
    (pose,) = grasps[-1].poses
    assert grasps[-1].header.frame_id == 'camera'
    assert np.linalg.norm(transform(SENSOR, pose_of(pose)[:3, 3]) - CAN.centre) < 0.07
    assert {each.ns for each in markers[-1].markers} == {'hands'}
    show([], lambda: not grasps[-1].poses and markers[-1].markers[0].action == Marker.DELETE)


def test_a_segment_that_the_list_leaves_out_gets_no_grasp(bench, show):
    kind = ros_package('vision_msgs.msg').Detection3DArray
    bench.start('grasp_node')
    grasps = bench.collect(PoseArray, 'grasp/grasps')
    show([CAN], lambda: grasps and grasps[-1].poses)
    lists = bench.node.create_publisher(kind, 'shape_recall/objects', LATCHED)
    lists.publish(objects_message(Header('camera', 0), []))
    show([CAN], lambda: not grasps[-1].poses)


def test_moveit_gets_the_pose_of_the_link_with_approach_and_retreat(bench, show):
    messages, service = ros_package('moveit_msgs.msg'), ros_package('moveit_msgs.srv').GraspPlanning
    codes = messages.MoveItErrorCodes
    bench.start('grasp_node', fingertips_xyz='[0.0,0.0,0.11]', finger_joints='[left,right]')

    def plan(name):
        return bench.call(service, 'grasp/plan', target=messages.CollisionObject(id=name))

    assert plan('').error_code.val == codes.SENSOR_INFO_STALE
    grasps = bench.collect(PoseArray, 'grasp/grasps')
    show([CAN], lambda: grasps and grasps[-1].poses)
    number = show([CAN], lambda: plan('').grasps)[0].id.partition('/')[0]
    best = show([CAN], lambda: plan(f'gng_object_{number}').grasps)[0]
    link, ahead = pose_of(best.grasp_pose.pose), best.pre_grasp_approach.direction.vector
    up = best.post_grasp_retreat.direction.vector
    assert np.linalg.norm(transform(SENSOR @ link, np.array([0, 0, 0.11])) - CAN.centre) < 0.07
    np.testing.assert_allclose([ahead.x, ahead.y, ahead.z], link[:3, 2], atol=1e-6)
    assert SENSOR[2, :3] @ (up.x, up.y, up.z) > 0.99
    assert best.pre_grasp_posture.joint_names == ['left', 'right']
    assert min(best.pre_grasp_posture.points[0].positions) > 0.03
    assert list(best.allowed_touch_objects) == [f'gng_object_{number}']
    assert plan('the table').error_code.val == codes.INVALID_OBJECT_NAME
    assert show([CAN], lambda: plan('999').error_code.val == codes.PLANNING_FAILED)
