import numpy as np
import pytest
import trimesh
from gripper import CAN, gripper, link_poses, link_xml, urdf_of
from scenes import QVGA
from scipy.ndimage import maximum_filter, minimum_filter, uniform_filter
from scipy.spatial.transform import Rotation
from stage import Stage, on_table
from staging import mesh_of, write_obj

from gng_perception import SceneModel
from gng_perception.formats.urdf import Layout, read_layout
from gng_perception.geometry import inverse, make_pose, transform
from gng_perception.io.camera import Solid
from gng_perception.io.frames import Frame
from gng_perception.io.tabletop import CAMERA_POSE
from gng_perception.pipeline import Pipeline
from gng_perception.sensing.body import RobotBody, find_prefix
from gng_perception.shapes import TemplateLibrary

BOX = on_table('box', (0.10, 0.06, 0.16), 0.12, -0.24, yaw=0.6)


def robot(*links):
    return f'<robot name="r">{"".join(links)}</robot>'


def show(pipeline, things, arm, frames=5, known=True):
    stage, body = Stage(QVGA), RobotBody(urdf_of(arm))
    placed = body.at({k: inverse(CAMERA_POSE) @ pose for k, pose in link_poses(arm).items()})
    for _ in range(frames):
        points, stamp = stage.view(*things, *arm).points, pipeline.frame.stamp + 0.1
        frame = Frame(points, stamp, 'camera', CAMERA_POSE, body=placed if known else None)
        pipeline.learn(frame, 'world')
        pipeline.recall()


def nodes_on(arm, scene):
    return RobotBody(urdf_of(arm)).at(link_poses(arm), 0.005)(scene.graph.positions).sum()


@pytest.fixture
def pipeline():
    return Pipeline(SceneModel(), TemplateLibrary(builtin='always').memory)


def test_the_arm_is_not_learned(pipeline):
    arm = gripper(height=0.2, y=0.2)
    show(pipeline, [BOX], arm)
    assert nodes_on(arm, pipeline.scene) == 0
    assert [report.name for report in pipeline.reports] == ['box']


def test_what_the_arm_hides_stays(pipeline):
    show(pipeline, [CAN], gripper(y=0.4))
    before = np.sum(pipeline.scene.graph.labels > 0)
    show(pipeline, [CAN], [Solid('box', (0.04, 0.3, 0.3), (-0.3, 0.04, 0.85), name='arm')], 10)
    assert not pipeline.scene.segments.labels.any()
    assert np.sum(pipeline.scene.graph.labels > 0) == before > 10


@pytest.mark.parametrize('opening', [0.09, 0.11, 0.14])
def test_an_object_between_open_fingers_keeps_its_name(pipeline, opening):
    for height in 0.35, 0.3, 0.25, 0.2, 0.15:
        show(pipeline, [CAN], gripper(height, opening))
        ((key, name, box),) = [(r.id, r.name, r.box) for r in pipeline.reports]
        assert (key, name) == (1, 'can')
        assert box.pose[:3, 3] == pytest.approx(CAN.centre, abs=0.005)


def test_a_cloud_that_shows_only_the_robot_says_so():
    scene, view = SceneModel(), Stage(QVGA).view(BOX)
    everything = RobotBody(robot(link_xml('a', '<sphere radius="20"/>'))).at({'a': np.eye(4)})
    scene.update(view.points, 0, CAMERA_POSE, body=everything)
    assert len(scene) == 0
    assert "robot's own body" in scene.counts.why_empty
    assert scene.segments.body.all() and len(scene.segments.points) > 1000


def to_box(points, half):
    return np.linalg.norm(np.maximum(np.abs(points) - half, 0), axis=1)


def to_cylinder(points):
    return to_box(np.column_stack([np.hypot(*points[:, :2].T), points[:, 2]]), (0.05, 0.15))


@pytest.mark.parametrize(
    ('geometry', 'distances', 'tolerance'),
    [
        ('<box size="0.1 0.2 0.3"/>', lambda p: to_box(p, (0.05, 0.1, 0.15)), 1e-9),
        ('<cylinder radius="0.05" length="0.3"/>', to_cylinder, 1e-9),
        ('<sphere radius="0.1"/>', lambda p: np.linalg.norm(p, axis=1) - 0.1, 1e-9),
        *(
            (
                f'<mesh filename="{uri}" scale="0.001 0.002 -0.003"/>',
                lambda p: to_box(p - (0.02, 0, 0), (0.05, 0.1, 0.15)),
                0.006,
            )
            for uri in ('package://parts/cube.stl', 'file://FOLDER/cube.obj', 'FOLDER/cube.dae')
        ),
    ],
)
def test_a_shape_takes_the_points_within_the_padding(geometry, distances, tolerance, tmp_path):
    cube = trimesh.creation.box((100, 100, 100), make_pose((20, 0, 0)))
    for suffix in 'stl', 'obj', 'dae':
        cube.export(tmp_path / f'cube.{suffix}')
    origin = '<origin xyz="0.1 0 0.2" rpy="0.3 -0.5 1"/>'
    text = robot(link_xml('a', geometry.replace('FOLDER', str(tmp_path)), origin))
    body = RobotBody(text, {'parts': tmp_path}.__getitem__)
    link = make_pose((1, 2, 3), (0.1, 0.2, 0.3, 0.9))
    turn = Rotation.from_rotvec([[0, 0, 1], [0, -0.5, 0], [0.3, 0, 0]])
    pose = link @ make_pose((0.1, 0, 0.2), (turn[0] * turn[1] * turn[2]).as_quat())
    local = np.random.default_rng(0).uniform(-0.3, 0.3, (50_000, 3))
    assert not body.problems
    for padding in 0, 0.02, 0.06:
        taken = body.at({'a': link}, padding)(transform(pose, local))
        assert distances(local[taken]).max() < padding + tolerance
        assert distances(local[~taken]).min() > padding - tolerance / 3


def test_a_collada_mesh_is_scaled_by_its_unit(tmp_path):
    text = trimesh.creation.box((10, 10, 10)).export(file_type='dae').decode()
    path = tmp_path / 'cube.dae'
    path.write_text(text.replace('<up_axis>', '<unit name="cm" meter="0.01"/><up_axis>'))
    body = RobotBody(robot(link_xml('a', f'<mesh filename="{path}"/>'))).at({'a': np.eye(4)}, 0)
    assert body(np.array([[0.045, 0, 0], [0.06, 0, 0]])).tolist() == [True, False]


def test_a_mesh_leaves_alone_what_is_between_its_jaws(tmp_path):
    parts = gripper(opening=0.14)[1:]
    path = write_obj(tmp_path / 'hand.obj', *mesh_of(parts))
    body = RobotBody(robot(link_xml('a', f'<mesh filename="{path}"/>'))).at({'a': np.eye(4)})
    assert body(np.array([part.centre for part in parts])).all()
    assert not body(np.array([(parts[1].centre + parts[2].centre) / 2])).any()


@pytest.mark.parametrize(
    ('geometry', 'words'),
    [
        ('<mesh filename="package://absent/a.stl"/>', "'absent' is not installed"),
        ('<mesh filename="/no/such.stl"/>', 'No such file'),
        ('<mesh filename="model://a.stl"/>', 'a path, file:// or package://'),
        ('<mesh filename="FOLDER/bad.dae"/>', 'bad.dae'),
        ('<mesh filename="FOLDER/bad.stl"/>', 'bad.stl'),
        ('<torus radius="1" length="1"/>', 'torus'),
        ('<box size="1 1"/>', 'size'),
        ('<box size="100 200 300"/>', 'metres'),
        ('<sphere radius="nan"/>', 'nan'),
        ('', 'geometr'),
    ],
)
def test_a_shape_that_cannot_be_read_is_reported_and_the_others_serve(geometry, words, tmp_path):
    for name in 'bad.dae', 'bad.stl':
        (tmp_path / name).write_text('nonsense')
    unknown = '<transmission name="t"><type>new</type></transmission><ros2_control/>'
    bad = link_xml('bad', geometry.replace('FOLDER', str(tmp_path)))
    body = RobotBody(robot(bad, unknown, link_xml('good', '<sphere radius="1"/>')))
    assert body.links == ['good']
    (problem,) = body.problems
    assert problem.startswith("link 'bad'") and words in problem


@pytest.mark.parametrize('text', ['', '/a/path.urdf', '<sdf/>'])
def test_what_is_no_urdf_is_refused(text):
    with pytest.raises(ValueError, match='URDF'):
        RobotBody(text)


def test_an_arm_that_was_learned_before_its_description_came_is_removed(pipeline):
    arm = gripper(height=0.2, y=0.2)
    show(pipeline, [BOX], arm, known=False)
    assert nodes_on(arm, pipeline.scene) > 20
    show(pipeline, [BOX], arm, frames=2)
    assert nodes_on(arm, pipeline.scene) == 0
    assert [report.name for report in pipeline.reports] == ['box']
    assert len(pipeline.scene.remembered_objects) == 1


def test_pixels_that_mix_a_link_with_the_table_are_not_learned():
    body, scene = RobotBody(robot(link_xml('a', '<box size="0.06 0.5 0.06"/>'))), SceneModel()
    for frame, x in enumerate(np.linspace(-0.1, -0.3, 12)):
        link = on_table('box', (0.06, 0.5, 0.06), x, 0, 0.12)
        view = Stage(QVGA).view(link)
        depth, on_link = view.points[:, 2].reshape(240, 320), (view.solids == 0).reshape(240, 320)
        rim = maximum_filter(on_link, 3) & ~minimum_filter(on_link, 3)
        mixed = np.where(rim, uniform_filter(np.nan_to_num(depth), 3) / depth, 1).reshape(-1, 1)
        placed = body.at({'a': inverse(CAMERA_POSE) @ make_pose(link.centre)})
        scene.update(view.points * mixed, frame / 30, CAMERA_POSE, body=placed)
        assert scene.remembered_objects == []
        in_air = np.abs(scene.graph.positions - link.centre) < (0.3, 0.4, 0.13)
        assert in_air.all(axis=1).sum() <= 2


def test_a_capsule_is_turned_by_a_quaternion():
    capsule, origin = '<capsule radius="0.1" length="0.4"/>', '<origin quat_xyzw="0 1 0 1"/>'
    body = RobotBody(robot(link_xml('a', capsule, origin))).at({'a': np.eye(4)}, 0.001)
    inside, outside = [(0.3, 0, 0), (-0.2, 0.1, 0)], [(0.31, 0, 0), (0.28, 0.08, 0), (0, 0, 0.11)]
    assert body(np.array(inside + outside)).tolist() == [True] * 2 + [False] * 3


@pytest.mark.parametrize('turn', ['"0 0 0 0"', '"0 0 1"', '"0 0 0 1" rpy="0 0 1"'])
def test_a_bad_quaternion_is_a_problem(turn):
    body = RobotBody(robot(link_xml('a', '<sphere radius="1"/>', f'<origin quat_xyzw={turn}/>')))
    assert not body.links
    assert 'quat_xyzw' in body.problems[0]


@pytest.mark.parametrize(
    ('prefixes', 'own', 'found'),
    [
        ([''], 'camera', ''),
        (['ur_'], 'camera', 'ur_'),
        (['left/', 'right/'], 'right/camera', 'right/'),
        (['', 'right/'], 'right/camera', 'right/'),
        (['', 'right/'], 'camera', ''),
        (['left/', 'right/'], 'camera', ''),
        ([], 'camera_link', ''),
    ],
)
def test_the_frame_prefix_is_found_unless_it_could_be_another_robots(prefixes, own, found):
    links = ['link', 'base_link', 'hand']
    frames = {own, *(prefix + link for prefix in prefixes for link in links)}
    assert find_prefix(links, frames, [own]) == found


def test_the_layout_has_the_fixed_links_and_the_longest_reach():
    def joint(kind, parent, child, more=''):
        ends = f'<parent link="{parent}"/><child link="{child}"/>'
        return f'<link name="{child}"/><joint type="{kind}">{ends}{more}</joint>'

    arm = [
        joint('fixed', 'slide', 'hand', '<origin xyz="0 0.3 0.4"/>'),
        joint('prismatic', 'base', 'slide', '<limit lower="-2" upper="1"/>'),
        joint('fixed', 'world', 'base', '<origin xyz="0 0 1"/>'),
        '<link name="world"/>',
    ]
    assert read_layout(robot(*arm)) == Layout('world', {'world', 'base'}, 3.5)
    assert read_layout(robot(*arm, joint('planar', 'world', 'cart'))).reach == np.inf
    with pytest.raises(ValueError, match='one root link, not 2'):
        read_layout(robot(*arm, '<link name="loose"/>'))
