import subprocess
import sys

import numpy as np
import pytest
from staging import SENSOR, TABLE, mesh_of, one_object, photograph, stairs

from gng_perception.formats.meshes import Mesh
from gng_perception.geometry import inverse, length, look_at, make_pose, transform, upright_pose
from gng_perception.io import tabletop
from gng_perception.io.camera import DepthCamera, Lidar, Solid
from gng_perception.shapes import Primitive, ScannedShape, ShapeMemory, TemplateLibrary
from gng_perception.shapes.recall.cloud import LabelledCloud
from gng_perception.shapes.recall.retrieval import retrieve
from gng_perception.shapes.sampling import voxel_ids
from gng_perception.shapes.templates import build_models

BOX, CAN = (0.10, 0.06, 0.16), (0.07, 0.07, 0.12)
ORIGIN = (0, 0, 0)
OPTICAL_TO_BODY = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@pytest.fixture(scope='module')
def memory():
    memory = TemplateLibrary(builtin='always').memory
    memory.add('stairs', ScannedShape(*mesh_of(stairs())))
    return memory


def names(memory, frame):
    return [found.name for found in memory.recall(*frame)]


def thinned(points, labels):
    seen = np.isfinite(points[:, 0])
    kept = np.unique(voxel_ids(points[seen], 0.006), return_index=True)[1]
    return points[seen][kept], labels[seen][kept]


@pytest.mark.parametrize('form', ['raw', 'thinned', 'x forward', 'organised', 'noiseless'])
def test_the_demo_shapes_are_named_and_placed_and_the_bar_is_unknown(memory, form):
    things, sensor = tabletop.things(), tabletop.CAMERA_POSE.copy()
    camera = DepthCamera(320, 240, noise=0 if form == 'noiseless' else 0.0015)
    points, labels = photograph(things, tabletop.ROOM, sensor, camera)
    if form == 'thinned':
        points, labels = thinned(points, labels)
    if form == 'x forward':
        points, sensor[:3, :3] = points @ OPTICAL_TO_BODY.T, sensor[:3, :3] @ OPTICAL_TO_BODY.T
    if form == 'organised':
        points, labels = points.reshape(240, 320, 3), labels.reshape(240, 320)
    detections = memory.recall(points, labels)
    assert [found.label for found in detections] == ['box', 'can', 'cone', 'unknown', 'ball']
    assert [found.object_id for found in detections] == [1, 2, 3, 4, 5]
    for thing, found in zip(things, detections, strict=True):
        assert length((sensor @ found.box.pose)[:3, 3] - thing.centre) < 0.006
        np.testing.assert_allclose(sorted(found.box.size), sorted(thing.size), atol=0.015)
        if found.name:
            assert length((sensor @ found.pose)[:3, 3] - thing.position) < 0.002


def test_noise_that_the_support_does_not_show_is_allowed_for(memory):
    # Gazebo's camera adds one number to x, y and z, which may run along the table.
    sensor = tabletop.CAMERA_POSE
    points, labels = photograph(tabletop.things(), tabletop.ROOM, sensor, DepthCamera(noise=0))
    along_the_table = np.array([1, 1, 0]) @ sensor[:3, :3]
    points = points + np.random.default_rng(0).normal(0, 0.0018, (len(points), 1)) * along_the_table
    assert names(memory, (points, labels)) == ['box', 'can', 'cone', None, 'ball']


@pytest.mark.parametrize('yaw', [0.3, 1.9, 3.3, 5.0])
def test_the_pose_takes_the_template_to_the_sensor(memory, yaw):
    (found,) = memory.recall(*one_object(stairs(yaw, (0.05, -0.1, 0))))
    assert found.name == 'stairs'
    error = SENSOR @ found.pose - upright_pose((0.05, -0.1, 0), yaw)
    assert np.abs(error[:3, 3]).max() < 0.002
    assert np.abs(error[:3, :3]).max() < 0.03


def test_the_completed_shape_includes_the_side_that_was_not_seen(memory):
    (found,) = memory.recall(*photograph([Solid('box', BOX, ORIGIN)]))
    cells = transform(SENSOR, found.cells)
    assert len(cells) * found.cell_size**3 == pytest.approx(np.prod(BOX), rel=0.05)
    np.testing.assert_allclose(cells.mean(axis=0), (0, 0, 0.08), atol=0.002)
    assert transform(SENSOR, found.surface)[:, 0].max() == pytest.approx(0.05, abs=0.003)


@pytest.mark.parametrize('size', [(0.16, 0.10, 0.06), (0.06, 0.16, 0.10)])
def test_a_box_that_fell_over_is_named_and_its_pose_lies_down(memory, size):
    (found,) = memory.recall(*photograph([Solid('box', size, ORIGIN, 0.7)]))
    assert found.name == 'box'
    assert abs((SENSOR @ found.pose)[2, 2]) < 0.03


@pytest.mark.parametrize('room', [(), (TABLE,)], ids=['alone', 'over a table'])
@pytest.mark.parametrize('seed', range(4))
def test_a_floating_object_is_named_and_placed_in_any_orientation(memory, room, seed):
    # Seen from above its block, the stairs show no symmetry, so the whole pose is defined.
    rng = np.random.default_rng(seed)
    sensor = look_at((*rng.uniform(0.3, 0.5, 2) * rng.choice([-1, 1], 2), 0.6), (0, 0, 0.2))
    sensor = sensor @ upright_pose(ORIGIN, rng.uniform(0, 6))
    (found,) = memory.recall(*one_object(stairs(0, (0, 0, 0.2)), room=room, sensor=sensor))
    assert found.name == 'stairs'
    assert np.abs(sensor @ found.pose - make_pose((0, 0, 0.2))).max() < 0.02


def test_a_leaning_object_is_named_with_its_tilt(memory):
    lean = make_pose((0, 0, 0.035), (0, np.sin(0.2), 0, np.cos(0.2))) @ upright_pose(ORIGIN, 0.7)
    points, labels = photograph([])
    thing, on_it = one_object(stairs(), room=(), sensor=inverse(lean) @ SENSOR)
    points[on_it == 1] = thing[on_it == 1]
    (found,) = memory.recall(points, labels | on_it)
    assert found.name == 'stairs'
    assert np.abs(SENSOR @ found.pose - lean).max() < 0.02


def test_an_unknown_object_gets_its_box_and_the_cells_not_seen_to_be_free():
    (found,) = ShapeMemory().recall(*one_object(stairs(np.pi + 0.3)))
    np.testing.assert_allclose(found.box.size, (0.14, 0.09, 0.09), atol=0.008)
    cells = transform(inverse(upright_pose(ORIGIN, np.pi + 0.3)) @ SENSOR, found.cells)
    in_slab = np.count_nonzero(cells[:, 2] < 0.04) * found.cell_size**3
    assert in_slab == pytest.approx(0.14 * 0.09 * 0.04, rel=0.25)
    assert not np.any((cells[:, 2] > 0.075) & (cells[:, 0] < -0.03))
    assert len(found.surface) == 0


@pytest.mark.parametrize('lift', [0.05, 0.1, 0.3])
@pytest.mark.parametrize(('kind', 'size'), [('cylinder', CAN), ('box', (0.04, 0.1, 0.25))])
def test_the_box_of_an_unknown_thing_in_the_air_is_upright_and_ends_under_it(kind, size, lift):
    sensor = look_at((-0.8, 0.2, 0.7), (0, 0, 0.2))
    (found,) = ShapeMemory().recall(*photograph([Solid(kind, size, (0, 0, lift))], sensor=sensor))
    pose = sensor @ found.box.pose
    assert pose[2, 2] > 0.999
    assert pose[2, 3] - found.box.size[2] / 2 == pytest.approx(lift, abs=0.01)


def test_the_box_of_a_tilted_unknown_thing_is_tilted_with_it():
    lean = make_pose((0, 0, 0.15), (0, np.sin(0.25), 0, np.cos(0.25))) @ upright_pose(ORIGIN, 0.7)
    points, labels = photograph([])
    thing, on_it = photograph([Solid('box', BOX, ORIGIN)], room=(), sensor=inverse(lean) @ SENSOR)
    points[on_it == 1] = thing[on_it == 1]
    (found,) = ShapeMemory().recall(points, labels | on_it)
    np.testing.assert_allclose(sorted(found.box.size), sorted(BOX), atol=0.01)


@pytest.mark.parametrize(
    'thing',
    [
        Solid('box', (0.10, 0.06, 0.145), ORIGIN, 0.6),
        Solid('box', (0.085, 0.06, 0.16), ORIGIN, 0.6),
        Solid('box', (0.115, 0.06, 0.16), ORIGIN, 0.6),
        Solid('box', CAN, ORIGIN, 0.6),
        Solid('cylinder', (0.08, 0.08, 0.12), ORIGIN),
        Solid('cylinder', (0.07, 0.07, 0.11), ORIGIN),
        Solid('sphere', (0.08,) * 3, ORIGIN),
    ],
)
def test_a_shape_that_is_only_similar_is_unknown(memory, thing):
    (found,) = memory.recall(*photograph([thing]))
    assert found.name is None
    assert found.score < 0.5
    assert found.reason.startswith('most like')


def test_a_wider_tolerance_takes_a_rough_template():
    memory = ShapeMemory(tolerance=0.005)
    memory.add('can', Primitive('cylinder', (0.07, 0.12)))
    assert names(memory, photograph([Solid('cylinder', (0.075, 0.075, 0.125), ORIGIN)])) == ['can']


def test_a_shape_stored_under_two_names_gets_neither():
    memory = ShapeMemory()
    for name in ('cola', 'beer'):
        memory.add(name, Primitive('cylinder', CAN[1:]))
    frame = photograph([Solid('cylinder', CAN, ORIGIN)])
    assert memory.recall(*frame)[0].reason.startswith('as like')
    memory.remove('beer')
    assert names(memory, frame) == ['cola']


@pytest.mark.parametrize(('edge', 'name'), [(0.015, 'box'), (-0.03, None)])
def test_an_occluded_object_is_named_while_enough_of_it_shows(memory, edge, name):
    board = Solid('box', (0.005, 0.2, 0.3), (-0.12, edge + 0.1, 0))
    assert names(memory, photograph([Solid('box', BOX, ORIGIN, 0.9), board]))[0] == name


def test_each_object_finds_its_own_support_on_a_stack_a_shelf_and_by_a_wall(memory):
    shelf = Solid('box', (0.3, 0.25, 0.12), (0, 0.3, 0))
    wall = Solid('box', (0.02, 1.2, 0.8), (0.16, 0, 0))
    things = [
        Solid('box', (0.16, 0.10, 0.06), (-0.05, -0.2, 0), 0.3),
        Solid('cylinder', CAN, (-0.05, -0.2, 0.06)),
        Solid('cone', (0.1, 0.1, 0.14), (0, 0.3, 0.12)),
        Solid('box', BOX, (0.1, 0.02, 0)),
    ]
    frame = photograph(things, (TABLE, shelf, wall))
    assert names(memory, frame) == ['box', 'can', 'cone', 'box']


def test_the_grid_follows_the_templates_from_a_cup_to_a_chair():
    def chair(yaw):
        parts = [((0.45, 0.45, 0.04), (0, 0, 0.42)), ((0.04, 0.45, 0.45), (0.205, 0, 0.46))]
        parts += [((0.04, 0.04, 0.42), (x, y, 0)) for x in (-0.2, 0.2) for y in (-0.2, 0.2)]
        turn = upright_pose(ORIGIN, yaw)
        return [Solid('box', size, tuple(transform(turn, np.array(at))), yaw) for size, at in parts]

    memory = ShapeMemory()
    memory.add('chair', ScannedShape(*mesh_of(chair(0))))
    memory.add('cup', Primitive('cylinder', (0.05, 0.06)))
    sensor, floor = look_at((-2, 0, 1.4), (0, 0, 0.4)), Solid('box', (6, 6, 0.1), (0, 0, -0.1))
    (found,) = memory.recall(*one_object(chair(0.8), room=[floor], sensor=sensor))
    assert found.name == 'chair'
    assert np.abs(inverse(upright_pose(ORIGIN, 0.8)) @ sensor @ found.pose - np.eye(4)).max() < 0.02
    assert names(memory, photograph([Solid('cylinder', (0.05, 0.05, 0.06), ORIGIN)])) == ['cup']


def test_pieces_that_touch_are_named_together_under_the_largest_ones_id():
    def arch(yaw):
        turn = upright_pose(ORIGIN, yaw)
        parts = [((0.04, 0.05, 0.1), (0, y, 0)) for y in (-0.06, 0.06)]
        parts += [((0.04, 0.17, 0.03), (0, 0, 0.1))]
        return [Solid('box', size, tuple(transform(turn, np.array(at))), yaw) for size, at in parts]

    memory = ShapeMemory()
    memory.add('arch', ScannedShape(*mesh_of(arch(0))))
    points, labels = photograph([*arch(0.2), Solid('cylinder', CAN, (0, 0.3, 0))])
    labels[(labels == 3) & (points[:, 0] > 0.04)] = 5
    detections = memory.recall(points, labels)
    assert [found.name for found in detections] == [None, None, 'arch', None, None]
    assert [found.object_id for found in detections if 'part of object 3' in found.reason] == [
        1,
        2,
        5,
    ]


def test_pieces_that_an_object_separates_by_hiding_itself_are_named_together():
    front, back = (
        Solid('box', (0.02, 0.1, h), (x, 0, 0)) for x, h in ((-0.03, 0.06), (0.03, 0.09))
    )
    base = Solid('box', (0.04, 0.1, 0.01), ORIGIN)  # hidden by the front
    memory = ShapeMemory()
    memory.add('bracket', ScannedShape(*mesh_of([front, back, base])))
    near, far = memory.recall(*photograph([front, back], (TABLE, base)))
    assert (near.reason, far.name) == ('part of object 2', 'bracket')


def test_a_full_scan_serves_as_a_mesh_does():
    points = Mesh(*mesh_of(stairs())).sample(20_000, np.random.default_rng(0))
    memory = ShapeMemory()
    memory.add('stairs', ScannedShape(points, np.empty((0, 3), int)))
    assert names(memory, one_object(stairs(2.0))) == ['stairs']


def test_the_threshold_follows_the_noise_on_the_support(memory):
    frame = photograph([Solid('cylinder', CAN, ORIGIN)], camera=DepthCamera(320, 240, noise=0.007))
    assert names(memory, frame) == ['can']


def test_a_dense_lidar_names_a_crate_and_not_one_of_another_size():
    memory, sensor = ShapeMemory(), make_pose((-3, 0, 1))
    memory.add('crate', Primitive('box', (0.6, 0.4, 0.5)))
    floor, lidar = Solid('box', (12, 12, 0.1), (0, 0, -0.1)), Lidar(64, 1024, np.radians(45))
    for size, name in ((0.6, 0.4, 0.5), 'crate'), ((0.6, 0.4, 0.65), None):
        frame = photograph([Solid('box', size, ORIGIN, 0.6)], [floor], sensor, lidar)
        assert names(memory, frame) == [name]


def test_a_warmer_memory_spreads_its_weight_over_more_guesses(memory):
    cloud = LabelledCloud(*photograph([Solid('box', (0.08, 0.07, 0.125), ORIGIN, 0.5)]))
    seen, models = memory.examine(cloud, 1).observation, build_models(memory.templates['box'])
    (cold,), (warm,) = (retrieve(seen, models, heat) for heat in (0.001, 1.0))
    assert 0 < len(cold.poses) < len(warm.poses)
    assert cold.energies.min() == warm.energies.min()


def test_odd_frames_give_unknown_objects_and_say_why(memory):
    points, labels = photograph([Solid('cylinder', CAN, ORIGIN)])
    assert memory.recall(np.empty((0, 3)), np.empty(0, int)) == []
    assert memory.recall(points, 0 * labels) == []
    assert ShapeMemory().recall(points, labels)[0].reason == 'there are no templates'
    alone = labels == 1
    assert memory.recall(points[alone], labels[alone])[0].name == 'can'
    labels = labels.astype(np.uint32)
    labels[np.flatnonzero(~alone & (points[:, 2] > 0))[0]] = 2**32 - 1
    speck = memory.recall(points, labels)[1]
    assert (speck.object_id, speck.reason) == (2**32 - 1, 'too few points')


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('seed', range(8))
def test_degenerate_clouds_are_never_named(memory, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(2000, 3)) * rng.choice([0, 0.01, 1], 3) + (0, 0, seed % 2)
    points[::7] = rng.choice([np.nan, np.inf, 0, 1e30])
    for found in memory.recall(points, rng.integers(0, 3, len(points))):
        assert found.name is None
        assert np.isfinite(found.pose).all()


def test_labels_must_match_the_points(memory):
    with pytest.raises(ValueError, match='n labels'):
        memory.recall(np.ones((5, 3)), np.ones(4, int))
    with pytest.raises(ValueError, match='whole numbers'):
        memory.recall(np.ones((5, 3)), np.ones(5))


def test_recall_does_not_import_open3d():
    code = (
        'import sys; from gng_perception.shapes import TemplateLibrary; TemplateLibrary(); '
        'sys.exit("open3d" in sys.modules)'
    )
    assert subprocess.run([sys.executable, '-c', code], cwd='/').returncode == 0


def test_other_things_before_a_real_sensor_are_unknown(data):
    pytest.importorskip('open3d')
    memory = ShapeMemory()
    for path in sorted((data / 'ycb').glob('0[12]*.ply'))[:6]:
        memory.add(path.stem, path)
    for name in ('test44', 'test60'):
        scene = np.load(data / 'osd' / f'{name}.npz')
        points = DepthCamera().rays * scene['depth_mm'].reshape(-1, 1) / 1000
        labels = np.where(scene['label'] >= 20, scene['label'] // 10, 0)
        assert set(names(memory, (points, labels))) == {None}
