import subprocess
import sys

import numpy as np
import pytest
from live import bench
from needs import ros_package
from sensor_msgs.msg import PointCloud2
from staging import SENSOR, photograph
from visualization_msgs.msg import Marker, MarkerArray

from gng_perception.formats.point_layout import field_of, xyz_of
from gng_perception.geometry import transform
from gng_perception.io.camera import Solid
from gng_perception.messages.cdr import Header, point_cloud

CAN = Solid('cylinder', (0.07, 0.07, 0.12), (0, 0.15, 0))
BAR = Solid('box', (0.22, 0.05, 0.05), (0, -0.1, 0), 0.9)
HEADER = Header('camera', 12_000_000_345)


def segments(things, header=HEADER):
    points, labels = photograph(things)
    seen = np.isfinite(points[:, 0])
    return point_cloud(header, points[seen], {'label': labels[seen].astype(np.uint32)})


@pytest.fixture
def ros():
    with bench() as made:
        publisher = made.node.create_publisher(PointCloud2, 'gng/segments', 1)
        made.markers = made.collect(MarkerArray, 'shape_recall/markers')
        made.show = lambda cloud, until: made.until(until, lambda: publisher.publish(cloud))
        yield made


def names(ros):
    markers = ros.markers[-1].markers if ros.markers else []
    return {m.id: m.text for m in markers if m.ns == 'names' and m.action == Marker.ADD}


def test_a_first_run_names_and_completes_the_built_in_shapes(ros):
    node, clouds = (
        ros.start('shape_recall_node'),
        ros.collect(PointCloud2, 'shape_recall/occupancy'),
    )
    statuses = ros.statuses('shape_recall')
    ros.show(segments([CAN, BAR]), lambda: clouds and names(ros) == {1: 'can', 2: '2'})
    header = clouds[-1].header
    assert (header.frame_id, header.stamp.sec, header.stamp.nanosec) == ('camera', 12, 345)
    labels = field_of(clouds[-1], 'label')
    assert set(labels) == {1, 2}
    cells = transform(SENSOR, xyz_of(clouds[-1])[labels == 1])
    np.testing.assert_allclose(cells.mean(axis=0), CAN.centre, atol=0.003)
    (drawn,) = [marker for marker in ros.markers[-1].markers if marker.ns == 'cells']
    assert len(drawn.points) == len(cells)
    ros.until(lambda: any(v.key == 'object 2' and v.value for s in statuses for v in s.values))

    ros.show(segments([]), lambda: not names(ros))
    assert {marker.action for marker in ros.markers[-1].markers} == {Marker.DELETE}
    assert node.stop() == 0


def test_detections_carry_the_id_the_name_the_pose_and_the_box(ros):
    kind = ros_package('vision_msgs.msg').Detection3DArray
    ros.start('shape_recall_node')
    arrays = ros.collect(kind, 'shape_recall/detections')
    can, bar = ros.show(segments([CAN, BAR]), lambda: arrays)[0].detections
    assert [(d.id, d.results[0].hypothesis.class_id) for d in (can, bar)] == [
        ('1', 'can'),
        ('2', 'unknown'),
    ]
    assert can.header == arrays[0].header
    assert min(each.results[0].hypothesis.score for each in (can, bar)) > 0.5
    vectors = can.results[0].pose.pose.position, can.bbox.center.position, can.bbox.size
    position, centre, size = np.array([(v.x, v.y, v.z) for v in vectors])
    np.testing.assert_allclose(transform(SENSOR, position), CAN.position, atol=0.002)
    np.testing.assert_allclose(transform(SENSOR, centre), CAN.centre, atol=0.002)
    np.testing.assert_allclose(size, CAN.size, atol=0.002)


def test_it_learns_from_gng_teach_and_from_its_folder_without_a_restart(ros, tmp_path):
    node, cloud = ros.start('shape_recall_node', templates=tmp_path), segments([CAN, BAR])
    ros.show(cloud, lambda: names(ros) == {1: '1', 2: '2'})

    code = 'from gng_perception.cli.main import main; main()'
    arguments = [
        'teach',
        '長い bar',
        '--object',
        '2',
        '--namespace',
        ros.namespace,
        '--timeout',
        '50',
    ]
    with subprocess.Popen(
        [sys.executable, '-c', code, *arguments], cwd='/', stdout=subprocess.PIPE, text=True
    ) as teach:
        ros.show(cloud, lambda: teach.poll() is not None)
        assert 'now has these templates: 長い bar' in teach.stdout.read()
    ros.show(cloud, lambda: names(ros)[2] == '長い\nbar')

    (tmp_path / 'broken.npz').write_text('oops')
    (tmp_path / 'tin.yaml').write_text('shape: cylinder\ndiameter: 7 cm\nheight: 12 cm\n')
    ros.show(cloud, lambda: names(ros)[1] == 'tin')
    assert 'broken.npz' in ros.trigger('shape_recall/reload').message
    ros.until(lambda: 'broken.npz' in node.log)


def test_it_keeps_its_templates_and_warns_when_their_folder_vanishes(ros, tmp_path):
    folder = tmp_path / 'templates'
    folder.mkdir()
    (folder / 'tin.yaml').write_text('shape: cylinder\ndiameter: 7 cm\nheight: 12 cm\n')
    ros.start('shape_recall_node', templates=folder)
    statuses = ros.statuses('shape_recall')
    ros.show(segments([CAN]), lambda: names(ros) == {1: 'tin'})
    folder.rename(tmp_path / 'moved')
    ros.show(segments([CAN]), lambda: statuses and 'does not exist' in statuses[-1].message)
    assert statuses[-1].level == statuses[-1].WARN
    ros.show(segments([BAR, CAN]), lambda: names(ros).get(2) == 'tin')


def test_each_frame_id_keeps_its_own_names_when_sensors_take_turns(ros):
    ros.start('shape_recall_node')
    hidden = segments([CAN, Solid('box', (0.005, 0.2, 0.3), (-0.12, 0.21, 0))])
    ros.show(segments([CAN]), lambda: names(ros) == {1: 'can'})
    ros.show(segments([BAR], Header('other', 0)), lambda: names(ros) == {1: '1'})
    ros.show(hidden, lambda: len(names(ros)) == 2)
    assert names(ros)[1] == 'can'  # too hidden to be given the name, but not to keep it


def test_a_cloud_without_labels_is_skipped_with_the_reason(ros):
    node = ros.start('shape_recall_node')
    ros.show(point_cloud(HEADER, np.ones((5, 3))), lambda: "no field 'label'" in node.log)
    assert ros.set_parameter('shape_recall', 'min_score', 1).successful
    ros.show(segments([CAN]), lambda: names(ros) == {1: '1'})
    assert node.log.count('vision_msgs') <= 1
