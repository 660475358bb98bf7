"""Where the nodes go, and that nothing which came before has a say in it."""

import contextlib

import numpy as np
import pytest
from graphs import assert_same
from scenes import QVGA, play
from scipy.spatial import cKDTree
from stage import Stage, surface_error

from gng_perception import SceneModel
from gng_perception.io.camera import DepthCamera
from gng_perception.io.tabletop import things


def in_use(scene, points):
    return len(np.unique(cKDTree(scene.graph.positions).query(points)[1]))


@pytest.mark.parametrize('view_nodes', [300, 1000])
def test_view_nodes_sets_the_resolution_and_max_nodes_does_not(view_nodes):
    scene, roomy = (
        SceneModel(view_nodes=view_nodes),
        SceneModel(view_nodes=view_nodes, max_nodes=99_999),
    )
    for each in scene, roomy:
        play(each, Stage(DepthCamera()), *things(), frames=8)
    assert len(scene) == pytest.approx(view_nodes, rel=0.15)
    assert_same(scene.graph, roomy.graph)


def test_learning_beats_covering_alone_at_equal_nodes():
    stage, learned = Stage(DepthCamera(noise=0.0002)), SceneModel(view_nodes=400)
    points = play(learned, stage, *things(), frames=15).points
    covered = SceneModel(view_nodes=6000, steps_per_frame=0)
    play(covered, stage, *things(), frames=15)
    assert in_use(learned, points) <= in_use(covered, points)
    assert surface_error(learned.graph, points) < 0.8 * surface_error(covered.graph, points)


def test_a_surface_in_view_is_one_calm_mesh():
    scene, stage, counts = SceneModel(), Stage(QVGA), []
    for _ in range(30):
        play(scene, stage, *things(), frames=1, with_pose=True)
        graph = scene.graph
        on_table = (np.abs(graph.positions[:, 2] - 0.72) < 0.005) & (graph.surfaces == 1)
        counts.append(on_table[graph.edges].all(axis=1).sum())
        assert len(set(graph.parts[on_table])) == 1
    assert max(counts[5:]) < 1.1 * min(counts[5:])


def test_an_edge_that_no_sample_renews_goes_within_nine_frames_at_30_hz():
    scene, stage = SceneModel(), Stage(QVGA)
    play(scene, stage, frames=20, with_pose=True)
    local = scene._map.local
    amid = np.flatnonzero(np.linalg.norm(local.positions - (0, 0, 0.72), axis=1) < 0.3)
    # Past the nearest neighbours, but too short to be cut for their length.
    pairs = np.column_stack(
        [amid, cKDTree(local.positions).query(local.positions[amid], 9)[1][:, 8]]
    )

    def edges():
        return set(map(frozenset, local.ids[local.edges].tolist()))

    before = edges()
    local.link(pairs)
    false = edges() - before
    play(scene, stage, frames=9, start=20 / 30, with_pose=True)
    assert len(false) > 20
    assert len(false & edges()) < 0.1 * len(false)


def junk(kind, clean, scene):
    rng = np.random.default_rng(0)
    if kind == 'a few points':
        scene.update(clean[::2500])
    elif kind == 'speckle':
        for _ in range(10):
            scene.update(clean * rng.uniform(0.2, 3, (len(clean), 1)))
    elif kind == 'millimetres':
        with contextlib.suppress(ValueError):
            scene.update(1000 * clean)
    elif kind == 'centimetres':
        scene.update(50 * clean)
    else:
        scene.update(clean)
        for max_nodes in 20, 0:
            scene.parameters = scene.parameters.changed({'max_nodes': max_nodes})
            scene.update(clean)


@pytest.mark.parametrize('kind', ['a few points', 'speckle', 'millimetres', 'centimetres', 'cap'])
@pytest.mark.parametrize('first', [True, False])
def test_clean_frames_give_the_clean_result_whatever_came_before(kind, first):
    stage, clean, scene = Stage(QVGA), SceneModel(), SceneModel()
    points = play(clean, stage, *things(), frames=10).points
    if not first:
        play(scene, stage, *things())
    junk(kind, points, scene)
    play(scene, stage, *things(), frames=10, start=1)
    assert len(scene.objects) == 5
    assert in_use(scene, points) == pytest.approx(in_use(clean, points), rel=0.25)
    assert surface_error(scene.graph, points) < 1.2 * surface_error(clean.graph, points)


def test_a_few_very_far_pixels_spoil_nothing():
    scene, stage = SceneModel(), Stage(QVGA)
    for _ in range(5):
        points = stage.view(*things()).points
        points[:3000:7] *= 25
        scene.update(points)
    assert sum(found.centre[2] < 2 for found in scene.objects) == 5


def test_a_cloud_in_millimetres_is_refused_and_changes_nothing():
    scenes = SceneModel(), SceneModel()
    for scene in scenes:
        stage = Stage(QVGA)
        points = play(scene, stage, *things()).points
        if scene is scenes[0]:
            labels = scene.labels(points)
            with pytest.raises(ValueError, match='millimetres'):
                scene.update(1000 * points)
            np.testing.assert_array_equal(scene.labels(points), labels)
        play(scene, stage, *things(), start=0.1)
    assert_same(scenes[0].graph, scenes[1].graph)


def test_reading_the_results_changes_no_later_graph():
    read, unread = SceneModel(), SceneModel()
    for scene in read, unread:
        stage = Stage(QVGA)
        for frame in range(12):
            points = stage.view(*things(frame / 3)).points
            scene.update(points)
            if scene is read:
                assert scene.labels(points).any()
                assert len(scene.segments.points) > len(scene.graph.ids) > len(scene.objects)
    assert_same(read.graph, unread.graph)
