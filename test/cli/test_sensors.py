"""The commands mean the same by `sensor_frame`, `sensors` and ground as `gng_node` does."""

import json

import numpy as np
import pytest
import trimesh
from command import gng, refusal
from numpy.testing import assert_allclose, assert_array_equal
from recordings import Bag

from gng_perception.geometry import look_at, quaternion_of, transform
from gng_perception.io.camera import DepthCamera
from gng_perception.io.graph_file import load_graph
from gng_perception.io.sources import open_source
from gng_perception.io.tabletop import CAMERA_POSE, tabletop, things
from gng_perception.io.writers import write_labelled_cloud
from gng_perception.shapes import SteadyRecall, TemplateStore

VIEW = DepthCamera(320, 240).view(tabletop(), CAMERA_POSE, np.random.default_rng(0))
IN_BASE = transform(CAMERA_POSE, VIEW.points).astype(np.float32)
CAN = things()[1]
WALL = np.random.default_rng(0).random((3000, 3)) * (2, 1, 0) + (-1, -0.5, 2)
MOUNTS = {'front': look_at((0, 0, 1), (1, 0, 1)), 'rear': look_at((0, 0, 1), (-1, 0, 1))}
TWO = ['-p', 'sensors:=[a, b]', '-p', 'a.topic:=/robot/front', '-p', 'b.topic:=rear']


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('ROS_HOME', str(tmp_path))


def mount(bag, parent, child, pose):
    bag.transform(1, parent, child, pose[:3, 3], quaternion_of(pose), topic='/tf_static')


@pytest.fixture
def in_base(tmp_path):
    """A camera's clouds, sent in the frame of a robot that stands 5 m along."""
    with Bag(tmp_path) as bag:
        mount(bag, 'base', 'camera', CAMERA_POSE)
        bag.transform(1, 'odom', 'base', (5, 0, 0), topic='/tf_static')
        for stamp in 1, 1.1:
            bag.cloud(stamp, IN_BASE, frame='base')
    return bag.path


@pytest.fixture
def two_topics(tmp_path):
    """A wall 2 m ahead and one 2 m behind, each seen by its own camera."""
    with Bag(tmp_path) as bag:
        for name, pose in MOUNTS.items():
            mount(bag, 'base', name, pose)
        for step, name in enumerate([*MOUNTS] * 2):
            bag.cloud(1 + step / 20, WALL, f'/robot/{name}', name)
    return bag.path


def replayed_nodes(bag, *options):
    gng('replay', bag, '--frame', 'base', '--graph', 'graph.npz', *options)
    return load_graph('graph.npz').graph.positions


def ply_vertices(path):
    return trimesh.load(path, process=False).metadata['_ply_raw']['vertex']['data']


def test_a_cloud_in_the_robots_frame_is_named_and_written_in_that_frame(in_base):
    printed = gng('recall', in_base, '-p', 'sensor_frame:=camera', '--json', '--out', 'out.pcd')
    record = json.loads(printed)
    (can,) = (each for each in record['objects'] if each['name'] == 'can')
    assert record['frame_id'] == 'base'
    assert_allclose(can['box']['position'], CAN.centre, atol=0.01)
    (written,) = open_source('out.pcd')
    assert_array_equal(written.points, IN_BASE)
    assert_allclose(written.origin, CAMERA_POSE[:3, 3])


@pytest.mark.parametrize(('frame', 'shift'), [('', 0), ('odom', 5)])
def test_the_bags_tf_puts_the_sensors_clouds_on_the_graph(in_base, frame, shift):
    printed = gng('replay', in_base, '--frame', frame, '-p', 'sensor_frame:=camera', '--out', 'bag')
    assert 'set sensor_frame' not in printed
    _, last = open_source('bag', topic='/gng/obstacles', target_frame=frame or 'base')
    assert last.frame_id == 'camera'
    assert_allclose(
        last.pose[:3], CAMERA_POSE[:3] + np.outer([shift, 0, 0], [0, 0, 0, 1]), atol=1e-9
    )


def test_a_sensor_frame_needs_tf_that_leads_to_it(in_base):
    np.save('table.npy', VIEW.points)
    assert 'only a bag has the TF' in refusal('segment', 'table.npy', '-p', 'sensor_frame:=camera')
    assert "from 'head' to 'base'" in refusal('replay', in_base, '-p', 'sensor_frame:=head')


def test_recall_is_told_where_the_rays_start(monkeypatch):
    origins = []
    monkeypatch.setattr(SteadyRecall, 'detect', lambda _, cloud: origins.append(cloud.origin) or [])
    write_labelled_cloud('in.pcd', IN_BASE[::7], VIEW.solids[::7], origin=CAMERA_POSE[:3, 3])
    gng('replay', 'in.pcd')
    assert_allclose(origins, [CAMERA_POSE[:3, 3]])


def test_what_is_taught_in_the_robots_frame_is_known_in_the_cameras(in_base):
    np.save('table.npy', VIEW.points)
    camera = ['-p', 'sensor_frame:=camera']
    found = json.loads(gng('segment', in_base, *camera, '--json'))['objects']
    can = min(found, key=lambda each: np.linalg.norm(each['box']['position'] - CAN.centre))
    gng('teach', 'tin', in_base, *camera, '--object', can['id'], '--templates', 'shapes')
    assert len(TemplateStore('shapes').entry('tin').template.views) == 1
    assert ' tin ' in gng('recall', 'table.npy', '--templates', 'shapes')


def test_several_topics_make_one_graph_each_through_its_own_filters(two_topics, tmp_path):
    (tmp_path / 'robot.yaml').write_text(
        'gng:\n  ros__parameters:\n    b: {crop_min: [-9, 0, -9]}\n    a.max_range: 9\n'
    )
    nodes = replayed_nodes(two_topics, '--params', 'robot.yaml', *TWO)
    assert_allclose(np.abs(nodes[:, 0]), 2, atol=0.01)
    assert nodes[nodes[:, 0] > 0, 1].min() < -0.8
    assert 0 <= nodes[nodes[:, 0] < 0, 1].min() < 0.2


def test_sensors_on_one_topic_are_told_apart_by_their_frames(tmp_path):
    with Bag(tmp_path) as bag:
        for step, (name, pose) in enumerate(MOUNTS.items()):
            mount(bag, 'base', name, pose)
            bag.cloud(1 + step / 20, WALL, '/merged', name)
    sensors = ['sensors:=[a, b]', 'a.frame_id:=front', 'b.frame_id:=rear', 'a.max_range:=1']
    nodes = replayed_nodes(bag.path, *(f'-p{each}' for each in sensors))
    assert_allclose(nodes[:, 0], -2, atol=0.01)


def test_topic_picks_one_of_the_sensors(two_topics):
    nodes = replayed_nodes(two_topics, *TWO, '-p', 'b.crop_min:=[-9,0,-9]', '--topic', 'robot/rear')
    assert (nodes[:, :2] * (-1, 1) >= 0).all()


def test_a_sensor_that_was_not_recorded_is_reported(two_topics):
    printed = gng('replay', two_topics, *TWO, '-p', 'b.topic:=side')
    assert 'no clouds on side\n2 clouds in' in printed
    line = refusal('replay', two_topics, *TWO, '-p', 'a.topic:=/front', '-p', 'b.topic:=side')
    assert 'no clouds on /front or side; choose the topic from: /robot/front' in line


def test_a_sensors_parameters_are_checked_as_the_node_checks_them(two_topics):
    assert "did you mean 'b.topic'" in refusal('replay', two_topics, *TWO, '-p', 'b.topics:=x')
    assert 'b.max_range must be' in refusal('replay', two_topics, *TWO, '-p', 'b.max_range:=far')
    assert 'both take all of points' in refusal('replay', two_topics, '-p', 'sensors:=[a, b]')
    apart = '-p', 'crop_max:=[1.0, 1.0, 1.0]', '-p', 'b.crop_min:=[2.0, 0.0, 0.0]'
    beyond = '-p', 'b.crop_max:=[3.0, 1.0, 1.0]'
    assert "b's crop box is outside" in refusal('replay', two_topics, *TWO, *apart, *beyond)


def test_every_output_tells_the_ground_from_what_stands_on_it(tmp_path):
    rng = np.random.default_rng(0)
    floor = rng.random((20_000, 3)) * (6, 6, 0) + (1, -3, -1)
    wall = rng.random((8000, 3)) * (0, 6, 2) + (7, -3, -1)
    with Bag(tmp_path) as bag:
        bag.cloud(1, np.vstack([floor, wall]), frame='lidar')
    for suffix in 'csv', 'ply', 'pcd':
        gng('segment', bag.path, '--out', f'out.{suffix}', '-p', 'view_nodes:=300')
    gng('replay', bag.path, '--out', 'bag', '--graph', 'graph.ply')

    rows = np.genfromtxt('out.csv', delimiter=',', names=True)
    assert_array_equal(ply_vertices('out.ply')['ground'], rows['ground'])
    open3d = pytest.importorskip('open3d', reason='Open3D is not installed')
    in_pcd = open3d.t.io.read_point_cloud('out.pcd').point['ground']
    assert_array_equal(in_pcd.numpy().ravel(), rows['ground'])
    nodes = np.frombuffer(
        (tmp_path / 'graph.ply').read_bytes().partition(b'end_header\n')[2],
        [('x', '<f8'), ('y', '<f8'), ('z', '<f8'), ('label', '<i4'), ('ground', 'u1')],
        len(open3d.io.read_line_set('graph.ply').points),
    )
    for each in rows, nodes:
        assert each['ground'][each['x'] < 6.5].mean() > 0.95
        assert not each['ground'][each['z'] > -0.5].any()
    (ground,), (obstacles,) = (
        open_source('bag', topic=f'/gng/{t}') for t in ('ground', 'obstacles')
    )
    assert ground.points[:, 2].max() < -0.5 < np.median(obstacles.points[:, 2])
