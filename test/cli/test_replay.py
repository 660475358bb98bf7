import csv
import json
import re
import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest
from command import gng, incomplete, refusal
from needs import ros_package
from numpy.testing import assert_allclose
from recordings import Bag

from gng_perception.cli.run import Run
from gng_perception.geometry import look_at, quaternion_of
from gng_perception.io.camera import DepthCamera
from gng_perception.io.graph_file import load_graph
from gng_perception.io.scene_messages import graph_from_message
from gng_perception.io.sources import open_source
from gng_perception.io.tabletop import TABLE_HEIGHT, tabletop, things

STAMPS = [1_700_000_000 + step / 8 for step in range(5)]
POSES = [look_at((-0.78, 0.02 * step, 1.28), (0, 0, TABLE_HEIGHT)) for step in range(5)]
CAN = things()[1]
TOPICS = {
    '/tf',
    *(f'/gng/{name}' for name in ('markers', 'graph', 'segments', 'ground', 'obstacles')),
    *('/gng/objects', '/gng/tracks', '/shape_recall/objects'),
    *(f'/shape_recall/{name}' for name in ('markers', 'occupancy', 'detections')),
}


@pytest.fixture(scope='module')
def drive(tmp_path_factory):
    """A camera that moves along the table. The first cloud comes before any transform."""
    camera, rng = DepthCamera(320, 240), np.random.default_rng(0)
    with Bag(tmp_path_factory.mktemp('drive')) as bag:
        bag.cloud(STAMPS[0] - 1, [[0, 0, 1]])
        for stamp, pose in zip(STAMPS, POSES, strict=True):
            bag.transform(stamp, 'odom', 'camera', pose[:3, 3], quaternion_of(pose))
            bag.cloud(stamp, camera.view(tabletop(), pose, rng).points)
    return bag.path


@pytest.fixture(scope='module')
def results(drive, tmp_path_factory):
    folder = tmp_path_factory.mktemp('results')
    outputs = {'out': 'bag', 'detections': 'found.jsonl', 'graph': 'graph.npz', 'plot': 'last.png'}
    options = [f'--{option}={folder / name}' for option, name in outputs.items()]
    (folder / 'printed').write_text(gng('replay', drive, '--frame', 'odom', *options))
    return folder


@pytest.fixture
def scans(tmp_path):
    (tmp_path / 'scans').mkdir()
    camera, rng = DepthCamera(80, 60), np.random.default_rng(0)
    for index in range(3):
        np.save(tmp_path / 'scans' / f'{index}.npy', camera.view(tabletop(), POSES[0], rng).points)
    return tmp_path / 'scans'


def messages_in(bag, decode=None):
    """Every topic's messages, decoded by the definitions that the bag itself carries."""
    from rosbags.highlevel import AnyReader

    messages = defaultdict(list)
    with AnyReader([bag]) as reader:
        for connection, _, data in reader.messages():
            message = (decode or reader.deserialize)(data, connection.msgtype)
            messages[connection.topic].append(message)
    return messages


def test_the_summary_counts_what_was_done_skipped_and_named(results):
    printed = (results / 'printed').read_text()
    assert printed.startswith('5 clouds in')
    assert 'skipped 1 cloud: no transform' in printed
    assert 'clouds: can' in printed


def test_a_still_object_keeps_its_id_and_place_while_the_camera_moves(results):
    records = [json.loads(line) for line in (results / 'found.jsonl').read_text().splitlines()]
    assert [(each['stamp'], each['frame_id']) for each in records] == [(s, 'odom') for s in STAMPS]
    cans = [found for each in records for found in each['objects'] if found['name'] == 'can']
    assert len(cans) >= 4
    assert len({can['id'] for can in cans}) == 1
    assert_allclose([can['box']['position'] for can in cans], [CAN.centre] * len(cans), atol=0.01)


def test_the_bag_has_each_of_the_nodes_topics_for_each_cloud(results):
    messages = messages_in(results / 'bag')
    assert {topic: len(each) for topic, each in messages.items()} == dict.fromkeys(TOPICS, 5)
    detections = messages['/shape_recall/detections'][-1]
    assert (detections.header.frame_id, detections.header.stamp.nanosec) == ('camera', 500_000_000)
    assert 'can' in [each.results[0].hypothesis.class_id for each in detections.detections]


def test_the_saved_graph_is_the_last_one_in_the_bag(results):
    saved = load_graph(results / 'graph.npz')
    published = graph_from_message(messages_in(results / 'bag')['/gng/graph'][-1])
    assert saved.frame_id == 'odom'
    assert_allclose(saved.graph.positions, published.positions, atol=1e-5)


def test_the_bag_carries_the_sensors_poses(results):
    source = open_source(results / 'bag', topic='/gng/segments', target_frame='odom')
    assert_allclose([frame.pose for frame in source], POSES, atol=1e-9)


def test_ros_itself_decodes_the_bag(results):
    ros_package('vision_msgs')
    serialization = ros_package('rclpy.serialization')

    def decode(data, message_type):
        package, _, name = message_type.split('/')
        kind = getattr(ros_package(f'{package}.msg'), name)
        return serialization.deserialize_message(bytes(data), kind)

    messages = messages_in(results / 'bag', decode)
    assert messages['/tf'][-1].transforms[0].transform.translation.y == pytest.approx(0.08)
    detections = messages['/shape_recall/detections'][-1].detections
    assert 'can' in [each.results[0].hypothesis.class_id for each in detections]


def test_a_csv_and_a_sqlite_bag_of_the_first_clouds(drive, tmp_path):
    outputs = ['--detections', tmp_path / 'a.csv', '--out', tmp_path / 'bag']
    gng('replay', drive, '-p', 'target_frame:=odom', '--limit', 2, '--storage', 'sqlite3', *outputs)
    rows = list(csv.DictReader((tmp_path / 'a.csv').read_text().splitlines()))
    can = [row for row in rows if row['name'] == 'can'][-1]
    assert_allclose([float(can[axis]) for axis in 'xyz'], CAN.centre, atol=0.01)
    assert float(can['height']) == pytest.approx(CAN.size[2], abs=0.005)
    assert len(open_source(tmp_path / 'bag' / 'bag.db3', topic='/gng/graph')) == 2


def test_a_name_like_a_formula_stays_text_in_a_csv(drive, tmp_path):
    (tmp_path / 'can.yaml').write_text('shape: cylinder\ndiameter: 0.07\nheight: 0.12\n')
    folder = ['--templates', tmp_path / 'shapes']
    gng('templates', 'add', '=1+1,"a"', tmp_path / 'can.yaml', *folder)
    gng('replay', drive, *folder, '--limit', 3, '--detections', tmp_path / 'a.csv')
    rows = csv.DictReader((tmp_path / 'a.csv').read_text().splitlines())
    assert {row['name'] for row in rows} == {'', '\'=1+1,"a"'}


def test_no_bag_and_no_frame_of_the_input_is_overwritten(drive, results, scans):
    assert 'is an input' in refusal('replay', drive, '--out', drive)
    assert 'exists already' in refusal('replay', drive, '--out', results / 'bag')
    assert 'exists already' in refusal('replay', drive, '--out', results / 'printed')
    (scans / 'times.csv').write_text('0\n')
    assert 'is an input' in refusal('replay', scans, '--detections', scans / 'times.csv')


def test_an_unreadable_or_refused_cloud_does_not_end_the_replay(scans, tmp_path, monkeypatch):
    def update(pipeline, frame, update=Run.update):
        if frame.stamp == 0:
            raise ValueError('the cloud is in millimetres')
        update(pipeline, frame)

    monkeypatch.setattr(Run, 'update', update)
    (scans / '1.npy').write_bytes((scans / '1.npy').read_bytes()[:500])
    printed = incomplete('replay', scans, '--detections', tmp_path / 'found.jsonl')
    assert json.loads((tmp_path / 'found.jsonl').read_text())['stamp'] == 0.2
    assert 'skipped 1 cloud: the cloud is in millimetres' in printed
    assert f'skipped 1 cloud: {scans}/1.npy: the file is truncated' in printed
    assert 'no usable cloud: the cloud is in millimetres' in refusal('replay', scans, '--limit', 1)


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_a_bag_that_lacks_declared_messages_says_how_many(storage, tmp_path):
    points = np.full((25_000, 3), np.nan)  # four such clouds fill an MCAP's chunk
    points[:500] = np.random.default_rng(0).uniform(1, 2, (500, 3))
    with Bag(tmp_path, storage) as bag:
        for step in range(10):
            bag.cloud(1 + step / 10, points)
    assert 'missing' not in gng('replay', bag.path)
    assert 'missing' not in gng('replay', bag.path, '--limit', 3)
    if storage == 'mcap':  # zeros from one message's record up to the next but one
        (file,) = bag.path.glob('*.mcap')
        content = bytearray(file.read_bytes())
        starts = [each.start() - 43 for each in re.finditer(b'\x07\0\0\0camera', content)]
        content[starts[4] : starts[6]] = bytes(starts[6] - starts[4])
        file.write_bytes(content)
    else:
        with closing(sqlite3.connect(*bag.path.glob('*.db3'))) as database, database:
            database.execute('DELETE FROM messages WHERE id IN (4, 5)')
    assert re.search(
        '[2-6] of the 10 messages on /points are missing', incomplete('replay', bag.path)
    )


def test_a_full_disk_is_reported_and_leaves_no_bag(scans, tmp_path, monkeypatch):
    def small(*arguments, connect=sqlite3.connect, **options):
        database = connect(*arguments, **options)
        database.execute('PRAGMA max_page_count = 30')
        return database

    monkeypatch.setattr(sqlite3, 'connect', small)
    out = tmp_path / 'out' / 'bag'
    assert 'disk is full' in refusal('replay', scans, '--out', out, '--storage', 'sqlite3')
    assert not list(out.parent.iterdir())


def test_a_replay_with_no_usable_cloud_leaves_no_output_and_keeps_the_old(scans, tmp_path):
    pytest.importorskip('rosbags', reason='rosbags is not installed')
    for file in scans.iterdir():
        file.write_bytes(file.read_bytes()[:500])
    (tmp_path / 'old.csv').write_text('earlier results')
    line = refusal('replay', scans, '--out', tmp_path / 'bag', '--detections', tmp_path / 'old.csv')
    assert '0.npy: the file is truncated' in line
    assert sorted(file.name for file in tmp_path.iterdir()) == ['old.csv', 'scans']
    assert (tmp_path / 'old.csv').read_text() == 'earlier results'


def test_a_lasting_change_of_frame_id_starts_a_new_graph(tmp_path):
    wall = np.random.default_rng(0).random((5000, 3)) * (1, 1, 0) + (0, 0, 2)
    with Bag(tmp_path) as bag:
        bag.cloud(1, wall, frame='front')
        for count in range(5):
            bag.cloud(1.1 + count / 10, -wall, frame='rear')
        bag.cloud(2, wall, frame='')
    gng('replay', bag.path, '--graph', tmp_path / 'graph.npz')
    saved = load_graph(tmp_path / 'graph.npz')
    assert (saved.frame_id, saved.graph.positions[:, 2].max()) == ('rear', pytest.approx(-2))
