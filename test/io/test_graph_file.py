import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from graphs import assert_same
from hypothesis import given
from hypothesis import strategies as st
from scenes import QVGA, play
from stage import Stage

from gng_perception import GrowingNeuralGas, SceneModel
from gng_perception.geometry import look_at
from gng_perception.io.graph_file import load_graph, save_graph
from gng_perception.io.tabletop import things
from gng_perception.mapping.nodes import CERTAIN
from gng_perception.scene import Recognition


@pytest.fixture(scope='module')
def graph():
    scene = SceneModel(max_nodes=600)
    play(scene, Stage(QVGA), *things(), with_pose=True)
    return scene.graph


@pytest.fixture(scope='module')
def saved(graph, tmp_path_factory):
    path = tmp_path_factory.mktemp('graphs') / '地図 1.graph'
    save_graph(path, graph, 'map')
    return path


def rewritten(saved, path, **changes):
    with np.load(saved) as archive:
        np.savez(path, **{**archive, **changes})
    return path


def test_a_graph_comes_back_whole(graph, saved):
    loaded = load_graph(saved)
    assert loaded.frame_id == 'map'
    for name in vars(graph).keys() - {'objects'}:
        np.testing.assert_array_equal(getattr(loaded.graph, name), getattr(graph, name))
    assert len(graph.objects) > 2
    for before, now in zip(graph.objects, loaded.graph.objects, strict=True):
        for name in 'id', 'pose', 'size', 'position_variance', 'last_seen', 'surface':
            np.testing.assert_array_equal(getattr(now, name), getattr(before, name))


@pytest.mark.parametrize('name', ['can', '湯のみ "2"\0', None])
def test_an_objects_name_comes_back_as_it_was(graph, tmp_path, name):
    first = graph.objects[0]
    named = replace(first, recognition=name and Recognition(name, 0.8, first.pose))
    save_graph(tmp_path / 'named.npz', replace(graph, objects=[named]))
    assert [each.name for each in load_graph(tmp_path / 'named.npz').graph.objects] == [name]


def test_a_file_of_format_version_1_opens():
    loaded = load_graph(Path(__file__).with_name('graph_version_1.npz'))
    assert loaded.frame_id == 'map'
    assert loaded.graph.positions.tolist() == [[0, 0, 1], [0.1, 0, 1], [5e5, 5e6, 1.001]]
    assert loaded.graph.edges.tolist() == [[0, 1], [1, 2]]
    assert loaded.graph.ids.tolist() == [3, 7, 9]
    assert loaded.graph.normals.tolist() == [[0, 0, 1]] * 3
    assert loaded.graph.surfaces.tolist() == [1, 0, 2]
    assert loaded.graph.labels.tolist() == [0, 4, 0]


@pytest.mark.parametrize('version', [1, 2])
def test_a_scene_of_an_older_version_loads_trusted_and_saves_whole(tmp_path, version):
    path, scene = Path(__file__).with_name(f'table_version_{version}.npz'), SceneModel()
    scene.load(load_graph(path).graph)
    save_graph(tmp_path / 'again.npz', scene.graph, 'map')
    again = load_graph(tmp_path / 'again.npz').graph
    with np.load(path) as stored:
        assert stored['version'] == version
        assert len(stored['ids']) > 300
        for name in 'positions', 'ids', 'normals', 'surfaces', *['ground'][: version - 1]:
            np.testing.assert_array_equal(getattr(again, name), stored[name])
        assert sorted(again.edges.tolist()) == sorted(stored['edges'].tolist())
        np.testing.assert_array_equal(load_graph(path).graph.labels, stored['labels'])
    assert (again.log_odds == CERTAIN).all()
    assert np.isinf(again.steps).all()


def test_a_loaded_graph_keeps_its_evidence(graph, saved):
    scene = SceneModel()
    scene.load(load_graph(saved).graph)
    for name in 'log_odds', 'weights', 'steps':
        assert len(np.unique(getattr(graph, name))) > 1
        np.testing.assert_array_equal(getattr(scene.graph, name), getattr(graph, name))


def test_a_loaded_graph_waits_out_of_view_and_then_learns_on(graph):
    scene = SceneModel(max_nodes=2000, memory_time=1)
    scene.load(graph)
    assert_same(scene.graph, graph)
    away = Stage(QVGA, look_at((-3, -3, 1), (-4, -4, 0)))
    play(scene, away, with_pose=True)
    play(scene, away, start=100, with_pose=True)
    assert np.isin(graph.ids, scene.graph.ids).all()
    play(scene, Stage(QVGA), *things(), start=101, frames=9, with_pose=True)
    assert len(scene.objects) == 5


def test_a_graph_beyond_the_cap_is_refused_not_cut(graph):
    with pytest.raises(ValueError, match='raise max_nodes'):
        SceneModel(max_nodes=20).load(graph)


def test_a_plain_gas_can_be_saved(tmp_path):
    gas = GrowingNeuralGas(max_nodes=30).fit(np.random.default_rng(0).random((500, 2)))
    save_graph(tmp_path / 'flat.npz', gas.graph)
    np.testing.assert_array_equal(
        load_graph(tmp_path / 'flat.npz').graph.positions[:, :2], gas.graph.positions
    )


@given(where=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(graph, saved, where, cut):
    content = bytearray(saved.read_bytes())
    content[int(where * len(content))] ^= 0x55
    damaged = saved.with_name('damaged')
    damaged.write_bytes(content[: int(where * len(content))] if cut else content)
    try:
        assert_same(load_graph(damaged).graph, graph)
    except ValueError as error:
        assert 'damaged' in str(error)


@pytest.mark.parametrize(
    ('changes', 'cause'),
    [
        ({'version': 5}, 'newer release'),
        ({'format': 'other'}, 'not a saved graph'),
        ({'edges': [[0, 99_999]]}, 'do not make a graph'),
        ({'edges': [[1, 1]]}, 'do not make a graph'),
        ({'log_odds': np.ones(3, 'f4')}, 'do not make a graph'),
        ({'holes': np.full((1, 3), np.nan)}, 'do not make a graph'),
        ({'ids': np.array([{}], object)}, 'not a saved graph'),
    ],
)
def test_a_file_that_is_no_graph_of_ours_is_refused(saved, tmp_path, changes, cause):
    with pytest.raises(ValueError, match=cause):
        load_graph(rewritten(saved, tmp_path / 'other.npz', **changes))


def test_a_kill_during_a_save_leaves_the_old_file_whole(graph, tmp_path):
    path = tmp_path / 'graph.npz'
    save_graph(path, graph, 'old')
    code = """if True:
        import os, sys, numpy
        from gng_perception.io.graph_file import load_graph, save_graph
        graph = load_graph(sys.argv[1]).graph
        def die(file, **_):
            file.write(b'half')
            file.flush()
            os.kill(os.getpid(), 9)
        numpy.savez_compressed = die
        save_graph(sys.argv[1], graph, 'new')"""
    child = subprocess.run([sys.executable, '-c', code, os.fspath(path)], cwd=tmp_path)
    assert child.returncode == -signal.SIGKILL
    assert load_graph(path).frame_id == 'old'
