"""The rules for frames, stamps and stored graphs, without ROS."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import assert_same
from rides import HALL, RINGS_16, mount, off
from scenes import QVGA
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.geometry import transform
from gng_perception.io.frames import Frame
from gng_perception.io.graph_file import SavedGraph, load_graph, save_graph
from gng_perception.io.graph_store import GraphStore, digest
from gng_perception.io.tabletop import CAMERA_POSE, things
from gng_perception.pipeline import Pipeline

POINTS = Stage(QVGA).view(*things()).points


def running(frames=8, **parameters):
    pipeline = Pipeline(SceneModel(**parameters))
    for frame in range(frames):
        pipeline.learn(Frame(POINTS, 1 + frame / 10, 'camera'))
    return pipeline


def learned(pipeline, frame_id, stamps):
    """How many of these clouds were."""
    count = 0
    for stamp in stamps:
        try:
            pipeline.learn(Frame(-POINTS, stamp, frame_id))
            count += 1
        except ValueError as error:
            assert f"in frame {frame_id!r}, but the graph is in 'camera'" in str(error)
    return count


@pytest.mark.parametrize('frame_id', ['', 'other'])
def test_stray_clouds_leave_the_graph_alone(frame_id):
    pipeline = running()
    before = pipeline.scene.graph
    assert learned(pipeline, frame_id, [2, 2.1, 2.2, 99]) == 0
    assert_same(pipeline.scene.graph, before)


@pytest.mark.parametrize(('frames', 'period'), [(1, 0.1), (8, 1.0)])
def test_a_sensor_that_has_changed_for_good_gets_a_new_graph(frames, period):
    pipeline = running(frames)
    assert learned(pipeline, 'other', 2 + period * np.arange(6)) == 2
    assert pipeline.frame_id == 'other'
    assert (pipeline.scene.graph.positions[:, 2] < 0).all()


def test_a_loaded_map_is_never_dropped_for_another_frame():
    stored, pipeline = running().scene.graph, Pipeline(SceneModel())
    pipeline.load(SavedGraph(stored, 'camera'))
    assert learned(pipeline, 'other', range(30)) == 0
    with pytest.raises(ValueError, match="set target_frame to 'camera'"):
        pipeline.learn(Frame(POINTS, 40, 'camera', CAMERA_POSE), target_frame='map')
    assert_same(pipeline.scene.graph, stored)


@pytest.mark.parametrize('stamp', [0, 77])
def test_stamps_that_stand_still_give_way_to_the_time_of_arrival(stamp):
    pipeline, stage = Pipeline(SceneModel()), Stage(QVGA)
    for frame in range(12):
        points = stage.view(on_table('sphere', (0.09,) * 3, 0, 0.02 * frame)).points
        pipeline.learn(Frame(points, stamp, 'camera', received_ns=10**12 + frame * 10**8))
    assert np.linalg.norm(pipeline.scene.objects[0].velocity) == pytest.approx(0.2, abs=0.03)


def test_a_cloud_with_its_sensors_frame_is_learned_as_if_it_came_in_that():
    direct, indirect = Pipeline(SceneModel()), Pipeline(SceneModel())
    direct.learn(Frame(POINTS, 1, 'camera', CAMERA_POSE), 'base_link')
    sent = Frame(transform(CAMERA_POSE, POINTS), 1, 'base_link')
    indirect.learn(sent.seen_from('camera', CAMERA_POSE))
    assert (indirect.frame_id, indirect.frame.frame_id, indirect.notices) == (
        'base_link',
        'camera',
        [],
    )
    np.testing.assert_allclose(
        indirect.scene.graph.positions, direct.scene.graph.positions, atol=1e-6
    )
    indirect.learn(replace(sent, stamp=2))
    assert 'set sensor_frame' in indirect.notices[0]


def test_it_says_when_the_cap_evicts():
    pipeline = running()
    assert pipeline.problems == []
    pipeline.scene.parameters = pipeline.scene.parameters.changed({'max_nodes': 100})
    pipeline.learn(Frame(POINTS, 2, 'camera'))
    assert 'raise max_nodes' in pipeline.problems[0]


@pytest.mark.parametrize('since', ['nothing', 'restart', 'reset', 'another writer', 'eviction'])
def test_a_save_replaces_only_what_the_graph_has_carried_on(tmp_path, since):
    path, store, pipeline = tmp_path / 'map.npz', GraphStore(), running(2)
    save_graph(path, pipeline.scene.graph, 'camera')
    if since != 'restart':
        pipeline.load(load_graph(path))
        store.remember(path, pipeline.lineage, digest(path))
    if since == 'reset':
        pipeline.reset()
    elif since == 'another writer':
        save_graph(path, running(1).scene.graph, 'camera')
    elif since == 'eviction':
        pipeline.scene.parameters = pipeline.scene.parameters.changed({'max_nodes': 100})
    pipeline.learn(Frame(POINTS, 5, 'camera'))

    before, arguments = path.read_bytes(), (pipeline.scene.graph, 'camera', pipeline.lineage)
    if since != 'nothing':
        with pytest.raises(ValueError, match='left as it is'):
            store.save(path, *arguments)
        assert path.read_bytes() == before
        path = tmp_path / 'other.npz'
    for _ in range(2):
        store.save(path, *arguments)
    assert_same(load_graph(path).graph, pipeline.scene.graph)


@pytest.mark.parametrize(
    'content', [{'depth': np.ones(3)}, {'format': 'gng_perception graph', 'version': 9}]
)
def test_no_save_replaces_a_file_that_is_no_graph_of_this_release(tmp_path, content):
    np.savez(path := tmp_path / 'mine.npz', **content)
    before = path.read_bytes()
    with pytest.raises(ValueError, match='left as it is'):
        save_graph(path, running(1).scene.graph)
    assert path.read_bytes() == before


def test_a_sensor_that_keeps_disagreeing_is_a_problem_that_names_the_remedy():
    pipeline, rng = Pipeline(SceneModel()), np.random.default_rng(0)
    for scan in range(25):
        for lag, name in enumerate(['front', 'rear']):
            told = mount(RINGS_16, scan / 10 - lag)
            points = RINGS_16.view(HALL, off(told, z=0.06 * lag), rng).points
            pipeline.learn(Frame(points, scan / 10 + lag / 20, name, told), 'odom')
    (problem,) = pipeline.problems
    assert problem == (
        "the sensor 'rear' keeps disagreeing with 'front', and is corrected by +5 cm along its z "
        'axis: recalibrate the transform of its mounting'
    )
