"""The real node, with the test in MoveIt's place on its topics and its service."""

import numpy as np
import pytest
from live import bench
from needs import ros_package
from sensor_msgs.msg import PointCloud2
from staging import mesh_of, stairs
from transforms import transform_of
from workcell import AT_TABLE, Workcell

from gng_perception.geometry import make_pose
from gng_perception.geometry.boxes import Box
from gng_perception.io.scene_messages import graph_message
from gng_perception.io.tabletop import TABLE_HEIGHT
from gng_perception.messages.cdr import Header
from gng_perception.messages.objects import objects_message
from gng_perception.ros.runtime.output import LATCHED
from gng_perception.shapes import ScannedShape, TemplateLibrary, TemplateStore
from gng_perception.world import WorldObject

HEADER = Header('world', 5_000_000_000)


@pytest.fixture
def ros(tmp_path):
    moveit, vision = ros_package('moveit_msgs.msg'), ros_package('vision_msgs.msg')
    TemplateStore(tmp_path).save('stairs', ScannedShape(*mesh_of(stairs())))
    memory = TemplateLibrary(tmp_path, builtin='always').memory
    with bench() as made:
        lists = made.node.create_publisher(vision.Detection3DArray, 'shape_recall/objects', LATCHED)

        def show(*entries, stamp=1):
            objects = []
            for key, name, x in entries:
                pose = make_pose((x, 0, 0))
                box = memory.models_of(name)[0].box if name else Box(np.eye(4), np.full(3, 0.05))
                objects.append(WorldObject(key, stamp, box.moved(pose), pose, name))
            lists.publish(objects_message(HEADER, objects))

        def heard(operation, key):
            wanted = getattr(moveit.CollisionObject, operation), f'gng_{key}'
            return [each for each in made.sent if (each.operation, each.id) == wanted]

        made.moveit, made.show, made.heard = moveit, show, heard
        made.sent = made.collect(moveit.CollisionObject, 'collision_object', 100)
        made.start('planning_scene_node', templates=tmp_path, builtin='always')
        yield made


def test_each_object_is_added_in_its_shape_then_moved_and_removed(ros):
    ros.show((1, 'can', 0), (2, 'stairs', 0.3), (3, None, 0.6))
    ros.until(lambda: all(ros.heard('ADD', f'object_{key}') for key in (1, 2, 3)))
    can, steps, lump = (ros.heard('ADD', f'object_{key}')[0] for key in (1, 2, 3))
    (cylinder,), (mesh,), (box,) = can.primitives, steps.meshes, lump.primitives
    assert (can.header.frame_id, can.type.key, cylinder.type) == ('world', 'can', cylinder.CYLINDER)
    assert cylinder.dimensions[cylinder.CYLINDER_HEIGHT] == pytest.approx(0.12)
    assert cylinder.dimensions[cylinder.CYLINDER_RADIUS] == pytest.approx(0.035)
    assert (can.pose.position.z, can.primitive_poses[0].position.z) == pytest.approx((0.06, 0))
    assert can.subframe_names == ['bottom']
    assert can.subframe_poses[0].position.z == pytest.approx(-0.06, abs=1e-3)
    triangles = [list(each.vertex_indices) for each in mesh.triangles]
    assert triangles == mesh_of(stairs())[1].tolist()
    assert (box.type, list(box.dimensions), lump.pose.position.x) == (box.BOX, [0.05] * 3, 0.6)

    ros.show((1, 'can', 0.1), (2, 'stairs', 0.3))
    ros.until(lambda: ros.heard('MOVE', 'object_1') and ros.heard('REMOVE', 'object_3'))
    (move,) = ros.heard('MOVE', 'object_1')
    assert (move.pose.position.x, move.primitives, move.primitive_poses) == (0.1, [], [])
    assert not ros.heard('MOVE', 'object_2')


def test_the_table_is_added_from_the_graph(ros):
    cell = Workcell()
    cell.look([], *[AT_TABLE] * 3)
    graphs = ros.node.create_publisher(PointCloud2, 'gng/graph', LATCHED)
    graphs.publish(graph_message(HEADER, cell.scene.graph))
    table = ros.until(lambda: [each for each in ros.sent if each.pose.position.z > 0.5])[0]
    assert table.id.startswith('gng_support_')
    top = table.pose.position.z + table.primitives[0].dimensions[2] / 2
    assert TABLE_HEIGHT - 0.005 < top < TABLE_HEIGHT


def test_a_body_attached_by_topic_is_left_alone(ros):
    statuses, kind = ros.statuses('planning_scene'), ros.moveit.AttachedCollisionObject
    publisher = ros.node.create_publisher(kind, 'attached_collision_object', 1)
    ros.show((1, 'can', 0))
    ros.until(lambda: ros.heard('ADD', 'object_1'))
    message = kind(link_name='hand', object=ros.moveit.CollisionObject(id='gng_object_1'))
    ros.until(
        lambda: any((v.key, v.value) == ('attached', '1') for s in statuses for v in s.values),
        lambda: publisher.publish(message),
    )
    ros.show((1, 'can', 0.2), (2, None, 0.6), stamp=2)
    ros.until(lambda: ros.heard('ADD', 'object_2'))
    ros.show(stamp=3)
    ros.until(lambda: ros.heard('REMOVE', 'object_2'))
    assert not ros.heard('MOVE', 'object_1') + ros.heard('REMOVE', 'object_1')


def test_moveits_reports_remove_leftovers_and_the_double_of_what_is_held(ros):
    moveit, shapes = ros.moveit, ros_package('shape_msgs.msg')
    geometry, tf = ros_package('geometry_msgs.msg'), ros_package('tf2_msgs.msg')
    hand = geometry.TransformStamped(child_frame_id='hand')
    hand.header.frame_id, hand.transform.translation.x = 'world', 0.6
    ros.node.create_publisher(tf.TFMessage, '/tf_static', LATCHED).publish(
        tf.TFMessage(transforms=[hand])
    )
    part = moveit.CollisionObject(id='part', primitive_poses=[geometry.Pose()])
    part.header.frame_id = 'hand'
    part.primitives = [shapes.SolidPrimitive(type=shapes.SolidPrimitive.SPHERE, dimensions=[0.03])]
    scene = moveit.PlanningScene()
    scene.world.collision_objects = [moveit.CollisionObject(id=k) for k in ('gng_object_9', 'wall')]

    service = ros_package('moveit_msgs.srv').GetPlanningScene
    ros.node.create_service(service, 'get_planning_scene', lambda *_: service.Response(scene=scene))
    ros.show((3, None, 0.6))
    ros.until(lambda: ros.heard('REMOVE', 'object_9') and ros.heard('ADD', 'object_3'))
    scene.world.collision_objects.append(moveit.CollisionObject(id='gng_object_3'))
    scene.robot_state.attached_collision_objects = [
        moveit.AttachedCollisionObject(link_name='hand', object=part)
    ]
    ros.until(lambda: ros.heard('REMOVE', 'object_3'), lambda: ros.show((3, None, 0.6)))
    assert {each.id for each in ros.sent} == {'gng_object_3', 'gng_object_9'}


def test_a_list_in_another_frame_is_moved_into_the_graphs(ros):
    broadcaster = ros_package('tf2_ros').StaticTransformBroadcaster(ros.node)
    broadcaster.sendTransform(transform_of(make_pose((0, 2, 0)), 'base', 'world'))
    ros.show((3, None, 0.6))
    ros.until(lambda: ros.heard('ADD', 'object_3'))
    graphs = ros.node.create_publisher(PointCloud2, 'gng/graph', LATCHED)
    graphs.publish(graph_message(Header('base', 1), Workcell().scene.graph))
    ros.until(lambda: ros.heard('ADD', 'object_3')[-1].header.frame_id == 'base')
    assert ros.heard('ADD', 'object_3')[-1].pose.position.y == pytest.approx(2)
