"""What is remembered: tiles, the cap, loaded maps, ids and the clock."""

import numpy as np
import pytest
from courses import course
from graphs import assert_same, assert_sound
from hypothesis import given
from hypothesis import strategies as st
from rooms import SHELL, mounted
from scenes import QVGA, nodes_near, play
from stage import Stage, on_table

from gng_perception import SceneModel
from gng_perception.gas.ids import LAST_ID, IdCounter
from gng_perception.geometry import look_at, make_pose
from gng_perception.io.camera import Lidar, Solid
from gng_perception.io.graph_file import load_graph, save_graph
from gng_perception.io.tabletop import CAMERA_POSE, things
from gng_perception.scene import SceneGraph
from gng_perception.scene.clock import Clock

AWAY = Stage(QVGA, look_at((-3, -3, 1), (-4, -4, 0)))


def table_scene(**parameters):
    scene = SceneModel(**parameters)
    play(scene, Stage(QVGA), *things(), frames=5, start=1000, with_pose=True)
    return scene


def part_of(graph, ids):
    kept = np.isin(graph.ids, ids)
    edges = (np.cumsum(kept) - 1)[graph.edges[kept[graph.edges].all(axis=1)]]
    return SceneGraph(graph.positions[kept], edges, graph.ids[kept], None, None, None, None)


def look_away(scene, start, frames=20):
    for frame in range(frames):
        play(scene, AWAY, frames=1, start=start + frame / 10, with_pose=True)


def test_what_is_out_of_reach_is_put_away_whole_and_comes_back():
    scene = table_scene()
    before, ids = scene.graph, [found.id for found in scene.objects]
    look_away(scene, 1000.2)
    assert not np.isin(before.ids, scene._map.local.ids).any()
    assert_same(part_of(scene.graph, before.ids), before)
    play(scene, Stage(QVGA), *things(), start=1002.2, with_pose=True)
    assert np.isin(before.ids, scene.graph.ids).mean() > 0.95
    assert len(scene.objects) == len(ids)


def test_a_long_drive_keeps_one_sound_map_and_works_on_little_of_it():
    scene, rng, lidar = (
        SceneModel(view_nodes=600, max_range=5),
        np.random.default_rng(0),
        Lidar(columns=240),
    )
    points = lidar.view(SHELL[:1], mounted(), rng).points
    points[np.linalg.norm(points, axis=1) > 6] = np.nan
    for frame, x in enumerate([*np.arange(0, 60, 0.5), *np.arange(60, 40, -0.5)]):
        scene.update(points, frame / 10, mounted(x))
    graph = scene.graph
    assert_sound(graph)
    assert len(graph.ids) == len(scene) > 2 * len(scene._map.local)
    assert np.ptp(graph.positions[graph.parts == np.bincount(graph.parts).argmax(), 0]) > 60


@pytest.mark.parametrize('limit', [{'memory_time': 3}, {'max_nodes': 1500}, {'memory_distance': 3}])
def test_what_was_put_away_is_forgotten_too(limit):
    scene = table_scene()
    before = scene.graph
    look_away(scene, 1000.2)
    scene.parameters = scene.parameters.changed(limit)
    for frame in range(20):  # from so far that nothing of it is in the robot's way
        scene.update(AWAY.view().points, 1002.2 + frame / 10, make_pose((-9, 0, 0)) @ AWAY.pose)
    assert np.isin(before.ids, scene.graph.ids).mean() < 0.9
    assert (scene.evicted > 0) == ('max_nodes' in limit)
    assert len(scene) <= limit.get('max_nodes', np.inf)


@pytest.mark.parametrize('stamps', [[0], [880], [4600], [4600, 4600.1], [-2600, -2599.9], [np.nan]])
def test_a_stray_stamp_or_a_step_of_the_clock_erases_nothing(stamps):
    scene = table_scene()
    before = scene.graph
    for stamp in [1000.2, *stamps, 1000.3, 1000.4]:
        play(scene, AWAY, frames=1, start=stamp, with_pose=True)
    assert np.isin(before.ids, scene.graph.ids).all()


@pytest.mark.parametrize(
    ('stamps', 'elapsed'),
    [
        (np.arange(100) / 10 % 3, 9.9),  # a bag that loops
        (np.ravel([(t, 7e8 + t) for t in np.arange(100) / 10]), 9.9),  # two clocks
        (np.ravel([(t, t - 0.15) for t in np.arange(100) / 10]), 9.9),  # two latencies
        (30.0 * np.arange(100), 2970),  # a scan now and then
    ],
)
def test_the_clock_keeps_the_pace_of_the_stamps(stamps, elapsed):
    times = list(map(Clock().advance, stamps))
    assert (np.diff(times) > 0).all()
    assert times[-1] - times[0] == pytest.approx(elapsed, rel=0.05)


def test_stamps_that_stand_still_give_no_velocity():
    scene, stage = SceneModel(), Stage(QVGA)
    for frame in range(8):
        scene.update(stage.view(on_table('sphere', (0.09,) * 3, 0, 0.02 * frame)).points, 0)
    assert not scene.objects[0].velocity.any()


def test_a_loaded_map_goes_only_where_it_is_seen_to_be_gone():
    stored, scene = table_scene().graph, SceneModel(memory_time=1, memory_distance=1)
    scene.load(stored)
    play(scene, Stage(QVGA), *things(), frames=20, with_pose=True)
    look_away(scene, 1)
    assert np.isin(stored.ids, scene.graph.ids).mean() > 0.99
    play(scene, Stage(QVGA), *things()[1:], start=3, with_pose=True)
    assert not nodes_near(scene, things()[0].centre, 0.06).any()


@pytest.mark.parametrize('row', [-1, 10**9])
def test_a_graph_with_an_edge_to_no_node_is_refused(row):
    stored = table_scene().graph
    stored.edges[0, 1] = row
    with pytest.raises(ValueError, match='does not exist'):
        SceneModel().load(stored)


def test_the_cap_takes_a_loaded_map_last():
    stored = table_scene().graph
    scene = SceneModel(max_nodes=len(stored.ids) + 400, view_nodes=300)
    scene.load(stored)
    for step in range(6):
        pose = make_pose((-9 * step, 0, 0)) @ AWAY.pose
        scene.update(AWAY.view().points, sensor_pose=pose)
    assert scene.evicted > scene.evicted_loaded == 0
    assert np.isin(stored.ids, scene.graph.ids).all()


def test_ids_do_not_repeat_when_the_count_wraps(tmp_path):
    stored, scene = table_scene().graph, SceneModel()
    stored.ids[-1] = LAST_ID - 50
    scene.load(stored)
    look_away(scene, 0, frames=2)
    save_graph(tmp_path / 'wrapped.npz', scene.graph)
    graph = load_graph(tmp_path / 'wrapped.npz').graph
    assert_sound(graph)
    assert_same(part_of(graph, stored.ids), stored)
    assert len(graph.ids) > len(stored.ids) + 100
    scene.update(Stage(QVGA).view(*things()).points, sensor_pose=CAMERA_POSE)
    assert len(scene.objects) == 5


@given(taken=st.sets(st.integers(1, 30)), counts=st.lists(st.integers(0, 9), max_size=6))
def test_a_wrapped_count_gives_the_lowest_free_ids(taken, counts):
    counter = IdCounter(lambda: np.array(list(taken), int), first=LAST_ID + 1)
    ids = [each for count in counts for each in counter.take(count).tolist()]
    assert ids == [each for each in range(1, 99) if each not in taken][: sum(counts)]


def test_a_long_still_thing_is_not_erased_as_a_camera_pans_along_it():
    beam, scene, rng = (
        Solid('box', (0.2, 8, 0.17), (2, 0, 0.8)),
        SceneModel(),
        np.random.default_rng(0),
    )
    for frame, y in enumerate(np.arange(-2, 2, 0.15)):
        pose = look_at((0, y, 0.9), (2, y, 0.6))
        scene.update(QVGA.view([beam, SHELL[0]], pose, rng).points, frame / 10, pose)
    _, along, height = scene.graph.positions.T
    assert np.diff(np.sort([-2.5, *along[(height > 0.7) & (np.abs(along) < 2.5)], 2.5])).max() < 0.2


def test_a_thin_wall_that_was_seen_from_both_sides_has_nodes_on_both():
    world = course('narrow_gap', 2)
    wall, graph = world.blocks[1], world.mapped('16 rings', 2).graph
    x, y, z = wall.local(graph.positions).T
    beside_the_gap = (np.abs(x) < 0.1) & (np.abs(y + wall.size[1] / 2 - 0.5) < 0.5) & (z > 0.2)
    assert min(np.sum(side * x[beside_the_gap] > 0.02) for side in (-1, 1)) >= 5


def test_floor_that_a_far_scan_misplaced_is_dropped_when_it_is_seen_from_near():
    floor, lidar = Solid('box', (400, 40, 0.1), (0, 0, -0.1)), Lidar(32, 720, np.radians(60))
    scene, rng = SceneModel(), np.random.default_rng(0)
    for frame in range(12):
        pose = make_pose((0.1 * frame, 0, 1))
        scene.update(lidar.view([floor], pose, rng).points, frame / 10, pose)
        if frame == 3:
            local = scene._map.local
            row = np.linalg.norm(local.positions - (3.3, 0, 0), axis=1).argmin()
            stray = local.take(np.array([row]))
            stray.ids[:], stray.spacings[:], stray.resolutions[:] = 10**6, 4, 2
            stray.positions = stray.positions + np.array([0, 0, 0.3])
            local.extend(stray)
    assert scene.graph.positions[:, 2].max() < 0.1
