import numpy as np
import pytest
from scenes import QVGA, id_of, nodes_near, play
from scipy.spatial.transform import Rotation
from stage import Stage, id_switches, on_table

from gng_perception import SceneModel
from gng_perception.geometry import inverse, look_at, make_pose, transform
from gng_perception.io.camera import DepthCamera, Lidar, Solid
from gng_perception.io.clouds import read_cloud
from gng_perception.io.tabletop import CAMERA_POSE, TABLE_HEIGHT, things
from gng_perception.scene import Surface

VGA = DepthCamera()
FROM_AFAR = look_at((-1.7, -0.9, 1.5), (0.2, 0, 0.5))
BALL = on_table('sphere', (0.09,) * 3, 0, 0)


def assert_separated(scene, view, count):
    """Each solid is one object, and nothing else is."""
    labels = scene.labels(view.points)
    ids = [id_of(scene, view, number) for number in range(count)]
    assert sorted(ids) == [found.id for found in scene.objects]
    for number, id_ in enumerate(ids):
        truth, found = view.solids == number, labels == id_
        assert 2 * (truth & found).sum() / (truth.sum() + found.sum()) > 0.8


@pytest.mark.parametrize('turn', [None, 'pose', 1, 2, 3])
def test_floor_and_table_are_supports_and_the_wall_is_a_wall_whichever_way_is_up(turn):
    scene, stage = SceneModel(), Stage(QVGA, FROM_AFAR)
    askew = np.eye(4)
    if isinstance(turn, int):
        askew[:3, :3] = Rotation.random(random_state=turn).as_matrix()
    for _ in range(3):
        points = transform(askew, stage.view(*things()).points)
        scene.update(points, sensor_pose=FROM_AFAR if turn == 'pose' else None)

    graph, to_world = scene.graph, np.eye(4) if turn == 'pose' else FROM_AFAR @ inverse(askew)
    x, _, z = transform(to_world, graph.positions).T
    up = graph.normals @ to_world[2, :3]
    floor, table = (z < 0.02) & (x < 1.4), (abs(z - TABLE_HEIGHT) < 0.004) & (x < 1)
    for level in floor, table:
        assert np.mean(graph.surfaces[level] == Surface.SUPPORT) > 0.9
        assert np.median(up[level]) > 0.99
    assert np.mean(graph.surfaces[(x > 1.5) & (z > 0.2)] == Surface.WALL) > 0.9


@pytest.mark.parametrize('pose', [CAMERA_POSE, FROM_AFAR, look_at((0, 0, 1.4), (0, 0, 0))])
@pytest.mark.parametrize('camera', [QVGA, VGA])
def test_an_empty_table_gives_no_objects(camera, pose):
    scene, stage = SceneModel(), Stage(camera, pose)
    for _ in range(8):
        view = play(scene, stage, frames=1)
        assert scene.objects == []
    assert not scene.labels(view.points).any()


def test_shelves_are_supports_at_once():
    shelves = [Solid('box', (0.35, 1, 0.02), (0, 0, z)) for z in (0, 0.4, 0.8)]
    cans = [
        Solid('cylinder', (0.08, 0.08, 0.12), (-0.08, z - 0.4, z + 0.02)) for z in (0, 0.4, 0.8)
    ]
    view = VGA.view(
        [*cans, *shelves], look_at((-1.2, 0, 1.3), (0, 0, 0.45)), np.random.default_rng(0)
    )
    scene = SceneModel()
    scene.update(view.points)
    assert_separated(scene, view, 3)


@pytest.mark.parametrize(
    'solids',
    [
        things(),
        [
            on_table('box', (0.2, 0.25, 0.08), 0, 0),
            on_table('box', (0.1, 0.1, 0.1), 0, 0, 0.08, 0.5),
        ],
        [
            on_table('box', (0.2, 0.2, 0.1), 0, 0),
            on_table('cylinder', (0.07, 0.07, 0.1), 0, 0, 0.1),
        ],
        [on_table('box', (0.1, 0.2, 0.2), 0.05, 0), on_table('box', (0.1, 0.12, 0.1), -0.05, 0.02)],
        [on_table('cylinder', (0.1, 0.1, 0.15 + y / 3), 0, y) for y in (-0.1, 0, 0.1)],
        [on_table('box', (0.08, 0.3, 0.1), 0.1, 0), on_table('box', (0.04, 0.06, 0.3), -0.08, 0)],
        [
            on_table('box', (0.05,) * 3, 0.05, 0.2, yaw=0.5),
            on_table('sphere', (0.05,) * 3, 0.05, 0),
        ],
    ],
    ids=['apart', 'stacked', 'can on box', 'touching', 'cans', 'split by occluder', '5 cm at 1 m'],
)
def test_each_solid_is_one_object(solids):
    scene = SceneModel()
    assert_separated(scene, play(scene, Stage(VGA), *solids), len(solids))


def test_a_small_thing_is_found_in_a_large_room():
    cube = Solid('box', (0.05,) * 3, (-2.1, 0, 0), yaw=0.5)
    scene, stage = SceneModel(), Stage(VGA, look_at((-3, 0, 0.45), (-1, 0, 0)))
    assert id_of(scene, play(scene, stage, cube), 0)


def test_a_vessel_stays_whole():
    staves = [
        on_table('box', (0.004, 0.009, 0.1), 0.05 * np.cos(a), 0.05 * np.sin(a), yaw=a)
        for a in np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ]
    scene = SceneModel()
    view = play(scene, Stage(VGA), *staves)
    assert len(scene.objects) == 1
    assert np.mean(scene.labels(view.points)[view.solids >= 0] > 0) > 0.85


def test_a_scene_with_no_support_gives_its_connected_parts():
    solids = [
        Solid('sphere', (0.2,) * 3, (0, 0.3, 0.6)),
        Solid('box', (0.2,) * 3, (0, -0.2, 0.6), 0.5),
    ]
    view, scene = QVGA.view(solids, CAMERA_POSE, np.random.default_rng(0)), SceneModel()
    scene.update(view.points)
    assert_separated(scene, view, 2)


def test_nodes_are_denser_on_objects():
    scene = SceneModel()
    play(scene, Stage(VGA), *things())
    graph = scene.graph
    first, second = graph.labels[graph.edges.T]
    on_objects = graph.edge_lengths[(first > 0) & (second > 0)]
    assert np.median(on_objects) < 0.5 * np.median(graph.edge_lengths[first + second == 0])


def test_labels_come_in_input_order_and_segments_agree():
    scene = SceneModel()
    points = play(scene, Stage(QVGA), *things(), with_pose=True).points
    points[::7] = np.nan
    order, labels = np.random.default_rng(0).permutation(len(points)), scene.labels(points)
    np.testing.assert_array_equal(scene.labels(points[order]), labels[order])
    assert not labels[::7].any()
    assert set(scene.segments.labels) == set(labels) == {0, 1, 2, 3, 4, 5}
    assert not scene.labels([[0, 0, 0.3], [np.inf, 0, 1]]).any()


def test_asking_after_every_cloud_gives_the_same_answers_and_notices_a_changed_array():
    scene, stage = SceneModel(), Stage(QVGA)
    for _ in range(3):
        scene.update(points := stage.view(*things()).points)
        labels, ground = scene.labels(points), scene.ground(points)
    assert labels.any()
    assert ground.any()
    points[:] = points[::-1].copy()
    np.testing.assert_array_equal(scene.labels(points), labels[::-1])
    np.testing.assert_array_equal(scene.ground(points), ground[::-1])


def test_a_box_has_its_size_and_heading():
    box, scene = on_table('box', (0.2, 0.1, 0.15), 0, 0.1, yaw=0.7), SceneModel()
    play(scene, Stage(VGA), box, with_pose=True)
    (found,) = scene.objects
    np.testing.assert_allclose(found.size, box.size, atol=0.015)
    np.testing.assert_allclose(found.centre, box.centre, atol=0.01)
    assert abs(found.pose[:3, 0] @ (np.cos(0.7), np.sin(0.7), 0)) > 0.995


def test_ids_hold_while_one_object_passes_behind_another():
    switches, hidden = id_switches(SceneModel(), Stage(QVGA), 150)
    assert switches == 0
    assert hidden >= 30


@pytest.mark.parametrize('velocity', [(0, 0.3, 0), (-0.3, 0, 0), (0.6, 0.8, 0)])
def test_a_moving_object_has_its_velocity_and_a_still_one_none(velocity):
    scene, stage = SceneModel(), Stage(QVGA)
    still = on_table('box', (0.1, 0.1, 0.1), 0.25, -0.4)
    for frame in range(15):
        x, y, _ = np.multiply(velocity, (frame - 7) / 30)
        ball = on_table('sphere', (0.09,) * 3, x, y)
        view = play(scene, stage, ball, still, frames=1, start=frame / 30, with_pose=True)
    velocities = {found.id: found.velocity for found in scene.objects}
    assert set(velocities) == {1, 2}
    np.testing.assert_allclose(velocities[id_of(scene, view, 0)], velocity, atol=0.08)
    np.testing.assert_allclose(velocities[id_of(scene, view, 1)], 0, atol=0.04)


def test_ids_hold_while_the_sensor_goes_round():
    scene, ids = SceneModel(), set()
    for frame, angle in enumerate(np.linspace(0, 1.2, 20)):
        pose = look_at((-0.9 * np.cos(angle), 0.9 * np.sin(angle), 1.35), (0, 0, TABLE_HEIGHT))
        view = play(scene, Stage(QVGA, pose), *things(), frames=1, start=frame / 30, with_pose=True)
        ids.add(tuple(id_of(scene, view, number) for number in range(5)))
    assert len(ids) == 1


def test_an_id_is_never_used_again():
    scene, stage = SceneModel(), Stage(QVGA)
    first = id_of(scene, play(scene, stage, BALL, with_pose=True), 0)
    play(scene, stage, start=1, with_pose=True)
    assert scene.objects == []
    assert not nodes_near(scene, BALL.centre, 0.04).any()
    second = id_of(scene, play(scene, stage, BALL, start=10, with_pose=True), 0)
    scene.reset()
    assert 0 < first < second < id_of(scene, play(scene, stage, BALL), 0)


def test_objects_can_be_switched_off_and_on():
    scene, stage = SceneModel(), Stage(QVGA)
    for find_objects in True, False, True:
        scene.parameters = scene.parameters.changed({'find_objects': find_objects})
        play(scene, stage, *things(), frames=9)
        assert len(scene.objects) == 5 * find_objects
        assert scene.graph.surfaces.any() == find_objects


@pytest.mark.parametrize('lidar', [Lidar(), Lidar(64, 1024, np.radians(45))])
def test_a_lidar_has_the_ground_as_support_and_what_stands_on_it_as_objects(lidar):
    standing = [
        Solid('box', (4.2, 1.8, 1.5), (9, 4, 0), yaw=0.6),
        Solid('cylinder', (0.6, 0.6, 1.8), (6, -4, 0)),
        Solid('box', (1.5, 1.5, 2), (-12, 3, 0), yaw=0.3),
    ]
    street = [Solid('box', (160, 160, 1), (0, 0, -1)), Solid('box', (60, 1, 8), (0, 20, 0))]
    scene, rng = SceneModel(), np.random.default_rng(0)
    for _ in range(3):
        view = lidar.view(standing + street, make_pose((0, 0, 1.8)), rng)
        scene.update(view.points)
    assert len({id_of(scene, view, number) for number in range(3)} - {0}) == 3
    assert np.mean(scene.labels(view.points[view.solids >= 3]) > 0) < 0.002
    graph = scene.graph
    assert np.mean(graph.surfaces[graph.positions[:, 2] < -1.75] == Surface.SUPPORT) > 0.97


@pytest.mark.parametrize('seed', range(4))
def test_the_real_carton_and_bottles_are_one_object_each(data, seed):
    pytest.importorskip('open3d')
    points = read_cloud(data / 'formats/milk_cartoon_all_small_clorox.pcd')
    scene = SceneModel(seed=seed)
    for _ in range(5):
        scene.update(points)
    assert len([found for found in scene.objects if found.centre[2] < 1]) == 3
    labels = scene.labels(read_cloud(data / 'formats/milk.pcd'))
    assert np.mean(labels == np.median(labels)) > 0.95
    assert np.median(labels) > 0
