import numpy as np
import pytest
from graphs import assert_same, assert_sound
from hypothesis import given
from hypothesis import strategies as st
from scenes import QVGA, nodes_near, play
from scipy.spatial import cKDTree
from stage import Stage, covered, ghosts, on_table, surface_error

from gng_perception import SceneModel
from gng_perception.geometry import look_at, make_pose, transform, unit
from gng_perception.io.camera import DepthCamera, Lidar, Solid, cast
from gng_perception.io.clouds import read_cloud
from gng_perception.io.sources import open_source
from gng_perception.io.tabletop import CAMERA_POSE, ROOM, things
from gng_perception.scene import Surface

BOX = on_table('box', (0.1, 0.14, 0.16), 0, 0.2, yaw=0.4)
MOVED = on_table('box', (0.1, 0.14, 0.16), 0.1, -0.25, yaw=1.0)
BALL = on_table('sphere', (0.08,) * 3, 0.15, 0)
SCREEN = on_table('box', (0.02, 0.3, 0.3), -0.1, 0)
FAR_OFF, FAR_FLOOR = look_at((-14, 0, 1), (-15, 0, 0)), Solid('box', (6, 6, 0.1), (-16, 0, -0.1))
ASIDE = look_at(CAMERA_POSE[:3, 3], (-0.78, 2, 0))


@pytest.fixture
def stage():
    return Stage(QVGA)


@pytest.mark.parametrize(
    'parameters', [{}, {'find_objects': False}, {'max_nodes': 300}, {'max_nodes': 12_000}]
)
def test_a_moved_object_is_covered_and_its_ghost_gone_within_three_frames(stage, parameters):
    scene = SceneModel(**parameters)
    play(scene, stage, BOX, frames=5)
    assert ghosts(scene.graph.positions, [*ROOM, MOVED], CAMERA_POSE) > 0
    view = play(scene, stage, MOVED)
    assert covered(scene.graph, view.points[view.solids == 0])
    # At the far wall, the camera's noise alone comes to 2 cm.
    positions = scene.graph.positions
    assert ghosts(positions[positions[:, 2] < 1.8], [*ROOM, MOVED], CAMERA_POSE) == 0
    assert_sound(scene.graph)


@pytest.mark.parametrize('velocity', [(-0.6, 0), (0, 1)])
def test_a_moving_object_leaves_no_wake(stage, velocity):
    scene = SceneModel()
    for frame in range(16):
        box = on_table('box', (0.1, 0.1, 0.12), *np.multiply(velocity, (frame - 8) / 30), yaw=0.3)
        play(scene, stage, box, frames=1, start=frame / 30)
    positions = scene.graph.positions
    assert ghosts(positions[positions[:, 2] < 1.8], [*ROOM, box], CAMERA_POSE) <= 2


def test_a_slow_object_leaves_no_wake_either(stage):
    scene = SceneModel()
    for frame in range(40):
        ball = on_table('sphere', (0.09,) * 3, 0.1 - 0.006 * frame, 0)
        play(scene, stage, ball, frames=1, start=frame / 10, with_pose=True)
    graph = scene.graph
    assert np.linalg.norm(graph.positions[graph.labels > 0] - ball.centre, axis=1).max() < 0.065


def test_a_full_graph_makes_room_for_a_new_object(stage):
    scene = SceneModel(max_nodes=1000)
    for turn in np.linspace(0.6, 2 * np.pi, 14):
        pose = make_pose(CAMERA_POSE[:3, 3], (0, 0, np.sin(turn / 2), np.cos(turn / 2)))
        pose[:3, :3] = pose[:3, :3] @ CAMERA_POSE[:3, :3]
        play(scene, Stage(QVGA, pose), frames=1, with_pose=True)
        assert len(scene) <= 1000
    assert len(scene) > 950
    view = play(scene, stage, BOX, with_pose=True)
    assert len(scene) <= 1000
    assert nodes_near(scene, BOX.centre, 0.12).sum() > 10
    assert covered(scene.graph, transform(CAMERA_POSE, view.points[view.solids == 0]))


def test_a_ghost_goes_even_where_the_sky_is_behind_it():
    ground, post = Solid('box', (3, 3, 0.1), (0, 0, -0.1)), Solid('box', (0.2, 0.2, 1), (0.5, 0, 0))
    pose, rng, scene = (
        look_at((-1.5, 0, 0.6), (0.5, 0, 0.4)),
        np.random.default_rng(0),
        SceneModel(),
    )
    for solids in [[ground, post]] * 3 + [[ground]] * 3:
        scene.update(QVGA.view(solids, pose, rng).points, sensor_pose=pose)
    assert scene.graph.positions[:, 2].max() < 0.03


@pytest.mark.parametrize('hide', ['screen', 'look away', 'leave'])
def test_what_is_out_of_view_is_remembered_for_a_time_and_as_long_as_it_is_near(stage, hide):
    scene = SceneModel(memory_time=10)
    play(scene, stage, BALL, with_pose=True)
    ball = scene.graph.ids[nodes_near(scene, BALL.centre, 0.05)]
    later = {'screen': stage, 'look away': Stage(QVGA, ASIDE), 'leave': Stage(QVGA, FAR_OFF)}[hide]
    solids = [BALL, SCREEN] if hide == 'screen' else [BALL, FAR_FLOOR]

    play(scene, later, *solids, frames=10, start=9, with_pose=True)
    assert np.isin(ball, scene.graph.ids).mean() > 0.95
    play(scene, later, *solids, start=11, with_pose=True)
    kept = np.isin(ball, scene.graph.ids)
    assert not kept.any() if hide == 'leave' else kept.mean() > 0.95


def test_what_is_far_behind_is_forgotten(stage):
    scene = SceneModel(memory_distance=1.5)
    play(scene, stage, BALL, with_pose=True)
    assert nodes_near(scene, (1.6, 0, 0.4), 0.2).any(), 'what is in view stays, however far'
    play(scene, Stage(QVGA, ASIDE), with_pose=True)
    assert nodes_near(scene, BALL.centre, 0.05).any()
    assert not nodes_near(scene, (1.6, 0, 0.4), 0.2).any()


@pytest.mark.parametrize('camera', [QVGA, DepthCamera(), DepthCamera(320, 240, noise=0.004)])
def test_a_still_scene_keeps_its_nodes(camera):
    scene, stage = SceneModel(), Stage(camera)
    play(scene, stage, *things(), frames=1 if camera.noise < 0.002 else 8)
    for _ in range(15):
        before = scene.graph.ids
        play(scene, stage, *things(), frames=1)
        assert np.isin(before, scene.graph.ids).mean() >= 0.99


@pytest.mark.parametrize('camera', [QVGA, DepthCamera()])
@pytest.mark.parametrize('mixing', ['half', 'random'])
def test_flying_pixels_grow_no_nodes_and_no_edge_spans_free_space(camera, mixing):
    scene, stage, rng = SceneModel(), Stage(camera), np.random.default_rng(0)
    solids = [BOX, on_table('cylinder', (0.1, 0.1, 0.3), 0, -0.2)]
    for _ in range(8):
        points = stage.view(*solids).points.reshape(camera.height, camera.width, 3)
        depth = points[..., 2].copy()
        for axis in 0, 1:
            jump = np.roll(depth, 1, axis) - depth
            share = 0.5 if mixing == 'half' else rng.random(depth.shape)
            edge = (np.abs(jump) > 0.05 * depth) & (points[..., 2] == depth)
            edge[0], edge[:, 0] = False, False
            points *= (1 + edge * share * jump / depth)[..., None]
        scene.update(points)

    graph = scene.graph
    surface = cKDTree(cast([*ROOM, *solids], CAMERA_POSE, DepthCamera().rays).points)
    assert surface.query(graph.positions)[0].max() < 0.08
    assert surface.query(graph.positions[graph.edges].mean(axis=1))[0].max() < 0.08


def test_the_scale_comes_from_the_data_and_follows_it(stage):
    street = [Solid('box', (160, 160, 1), (0, 0, -1)), Solid('box', (2, 60, 12), (70, 0, 0))]
    scan = Lidar(64).view(street, make_pose((0, 0, 2)), np.random.default_rng(0)).points
    scene, spacings = SceneModel(), []
    for points in stage.view(BOX).points, scan, stage.view(BOX).points:
        for _ in range(6):
            scene.update(points)
        returns = points[np.isfinite(points[:, 0])]
        spacings.append(np.percentile(cKDTree(scene.graph.positions).query(returns)[0], 99))
        assert 500 < len(np.unique(cKDTree(scene.graph.positions).query(returns)[1])) < 10_000
    assert spacings[0] < 0.3 < spacings[1]
    assert spacings[2] == pytest.approx(spacings[0], rel=0.2)


def test_a_floor_mapped_from_near_stays_whole_when_a_lidar_sees_it_from_afar():
    room = [Solid('box', (12, 6, 0.1), (0, 0, -0.1))]
    room += [Solid('box', (0.1, 6, 2), (x, 0, 0)) for x in (-6, 6)]
    room += [Solid('box', (12, 0.1, 2), (0, y, 0)) for y in (-3, 3)]
    scene, rng = SceneModel(min_node_spacing=0.25), np.random.default_rng(0)
    for frame, x in enumerate(np.linspace(4, -4, 80)):
        pose = make_pose((x, 0, 0.5))
        scene.update(Lidar(columns=720).view(room, pose, rng).points, frame / 10, pose)
    graph = scene.graph
    floor = graph.positions[graph.surfaces == Surface.SUPPORT]
    behind = rng.uniform((-1, -2.5, 0), (5, 2.5, 0), (1000, 3))
    assert np.mean(cKDTree(floor).query(behind)[0] < 0.3) > 0.97
    assert np.percentile(np.abs(floor[:, 2]), 99) < 0.03


def test_point_order_and_organisation_do_not_matter(stage):
    points = stage.view(*things()).points
    organised, flat, shuffled = SceneModel(), SceneModel(), SceneModel()
    organised.update(points.reshape(240, 320, 3))
    flat.update(points.astype(float))
    shuffled.update(np.random.default_rng(0).permutation(points))
    assert_same(organised.graph, flat.graph)
    assert len(shuffled.objects) == len(flat.objects) == 5


def test_range_limits_and_the_crop_box_apply(stage):
    scene = SceneModel(min_range=0.8, max_range=1.2)
    play(scene, stage, BOX)
    ranges = np.linalg.norm(scene.graph.positions, axis=1)
    assert 0.79 < ranges.min() < ranges.max() < 1.21

    scene = SceneModel()
    play(scene, stage, BOX, with_pose=True)
    scene.parameters = scene.parameters.changed({'crop_min': (-1, 0, 0.5), 'crop_max': (1, 1, 2)})
    play(scene, stage, BOX, with_pose=True)
    assert (scene.graph.positions > (-1, -0.01, 0.5)).all()
    assert len(scene.objects) == 1


@pytest.mark.parametrize(
    ('parameters', 'why'),
    [({'max_range': 0.1}, 'min_range and max_range'), ({'crop_min': (9, 9, 9)}, 'crop_min')],
)
def test_it_says_which_filter_left_nothing(stage, parameters, why):
    scene = SceneModel(**parameters)
    play(scene, stage)
    assert why in scene.counts.why_empty
    assert len(scene) == 0


def test_map_coordinates_lose_nothing(stage):
    near, far = SceneModel(), SceneModel()
    offset = np.array([4e5, 5.5e6, 300])
    for _ in range(3):
        points = stage.view(*things()).points
        near.update(points, sensor_pose=CAMERA_POSE)
        far.update(points, sensor_pose=make_pose(offset) @ CAMERA_POSE)
    assert len(far.objects) == 5
    centres = np.array([found.centre for found in near.objects])
    assert cKDTree(centres).query([found.centre - offset for found in far.objects])[0].max() < 0.005


def test_a_cloud_that_is_itself_in_map_coordinates_is_covered(stage):
    points = transform(make_pose((4e5, 5.5e6, 300)) @ CAMERA_POSE, stage.view(BOX).points)
    scene = SceneModel()
    for _ in range(3):
        scene.update(points)
    assert len(scene.objects) == 1
    assert surface_error(scene.graph, points) < 0.015


def test_time_running_backwards_costs_nothing(stage):
    scene = SceneModel(memory_time=1)
    play(scene, stage, BALL, BOX, start=1e9, with_pose=True)
    ids = [found.id for found in scene.objects]
    play(scene, stage, BALL, BOX, start=0, with_pose=True)
    assert [found.id for found in scene.objects] == ids
    play(scene, Stage(QVGA, FAR_OFF), FAR_FLOOR, start=5, with_pose=True)
    assert not nodes_near(scene, BALL.centre, 0.05).any(), 'forgetting must go on'


@pytest.mark.parametrize('points', [np.empty((0, 3)), np.full((9, 3), np.nan), np.zeros((9, 3))])
def test_a_cloud_without_returns_leaves_the_graph_alone(stage, points):
    scene = SceneModel()
    scene.update(points)
    play(scene, stage, BOX)
    before = scene.graph
    scene.update(points)
    assert_same(scene.graph, before)
    assert not scene.labels(points).any()


@pytest.mark.parametrize(
    ('arguments', 'cause'),
    [
        ({'points': np.ones((5, 2))}, 'shape'),
        ({'points': np.broadcast_to(np.ones(3), (20_000_001, 3))}, 'limit is 20,000,000'),
        ({'points': np.ones((5, 3)), 'sensor_pose': np.eye(3)}, '4×4'),
        ({'points': np.ones((5, 3)), 'sensor_pose': np.full((4, 4), np.nan)}, 'finite'),
        ({'points': np.ones((5, 3)), 'sensor_pose': CAMERA_POSE.T}, 'last column'),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        SceneModel().update(**arguments)


@pytest.mark.filterwarnings('error::RuntimeWarning')
@given(seed=st.integers(0, 10_000), max_nodes=st.sampled_from([20, 200, 2000]))
def test_any_run_of_clouds_gives_a_sound_graph(seed, max_nodes):
    rng, scene = np.random.default_rng(seed), SceneModel(max_nodes=max_nodes)
    for _ in range(5):
        points = rng.normal(size=(rng.choice([1, 2, 3, 30, 2000]), 3))
        points = [
            points,
            unit(points),
            points * (1, 1, 0) + (0, 0, 1),
            points * (1, 0, 0) + (0, 0, 1),
            np.round(points),
            np.ones_like(points),
            points * 10.0 ** rng.integers(-8, 40, (len(points), 1)),
        ][rng.integers(7)] * rng.choice([0.01, 1, 1, 100])
        try:
            scene.update(points, rng.choice([0, 1, 1e9, np.nan]))
        except ValueError as error:
            assert 'millimetres' in str(error)
        assert_sound(scene.graph)
        assert len(scene) <= max_nodes
        assert set(scene.labels(points)) <= {0, *(found.id for found in scene.objects)}


def test_a_real_kinect_frame_is_covered_at_once(data):
    pytest.importorskip('open3d')
    points = read_cloud(data / 'formats/milk_cartoon_all_small_clorox.pcd')
    scene = SceneModel()
    scene.update(points)
    points = points[np.isfinite(points[:, 0])]
    assert covered(scene.graph, read_cloud(data / 'formats/milk.pcd'))
    assert surface_error(scene.graph, points) < 0.005
    assert np.percentile(cKDTree(points).query(scene.graph.positions)[0], 99) < 0.01


def test_a_moving_camera_shows_one_desk(data):
    scene = SceneModel()
    for frame in open_source(data / 'tum_desk'):
        scene.update(frame.points, frame.stamp, frame.pose)
    graph = scene.graph
    on_desk = (np.abs(graph.positions - (0.6, 0.6, 0.75)) < (0.3, 0.5, 0.1)).all(axis=1)
    desk = graph.positions[on_desk & (graph.surfaces == Surface.SUPPORT)]
    desk -= desk.mean(axis=0)
    assert len(desk) > 50
    assert np.percentile(np.abs(desk @ np.linalg.svd(desk)[2][2]), 90) < 0.02, 'a second layer'
