"""`gng segment` and `gng recall`."""

import json

import numpy as np
import pytest
from command import gng, refusal
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from recordings import Bag

from gng_perception.geometry import inverse, quaternion_of, transform
from gng_perception.io.camera import DepthCamera
from gng_perception.io.tabletop import CAMERA_POSE, ROOM, tabletop, things
from gng_perception.viz.palette import object_colours

VIEW = DepthCamera(320, 240).view(tabletop(), CAMERA_POSE, np.random.default_rng(0))
CENTRES = {thing.name: transform(inverse(CAMERA_POSE), thing.centre) for thing in things()}


@pytest.fixture(autouse=True)
def cloud(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('ROS_HOME', str(tmp_path))
    np.save('table.npy', VIEW.points)


def objects(*arguments):
    return json.loads(gng(*arguments, '--json'))['objects']


def nearest(found, centre):
    return min(found, key=lambda each: np.linalg.norm(each['box']['position'] - centre))


def test_the_json_the_labelled_cloud_and_the_picture_agree():
    found = objects('segment', 'table.npy', '--out', 'labels.csv', '--plot', 'objects.png')
    rows = np.loadtxt('labels.csv', np.float32, delimiter=',', skiprows=1)
    pixels = np.asarray(Image.open('objects.png').convert('RGBA')) / 255
    assert_array_equal(rows[:, :3], VIEW.points)
    for solid, centre in enumerate(CENTRES.values(), start=len(ROOM)):
        each = nearest(found, centre)
        assert_allclose(each['box']['position'], centre, atol=0.04)
        assert (rows[VIEW.solids == solid, 3] == each['id']).mean() > 0.7
        assert (np.abs(pixels - object_colours(each['id'])).max(axis=2) < 0.05).sum() > 20


def test_recall_names_the_built_in_shapes_and_not_the_bar():
    found = objects('recall', 'table.npy')
    for name in ('box', 'can', 'cone', 'ball'):
        assert nearest(found, CENTRES[name])['name'] == name
        assert_allclose(nearest(found, CENTRES[name])['box']['position'], CENTRES[name], atol=0.01)
    bar = nearest(found, CENTRES['bar'])
    assert (bar['name'], bar['pose']) == (None, None)
    assert bar['reason']


def test_the_table_has_a_row_for_each_object_under_any_name(tmp_path):
    (tmp_path / 'can.yaml').write_text('shape: cylinder\ndiameter: 0.07\nheight: 0.12\n')
    gng('templates', 'add', '缶 $1$', 'can.yaml', '--templates', 'my shapes')
    heading, titles, *rows = gng('recall', 'table.npy', '--templates', 'my shapes').splitlines()
    assert heading.startswith(f'{len(rows)} objects')
    assert titles.split() == ['id', 'name', 'score', 'x', 'y', 'z', 'length', 'width', 'height']
    assert [row.split()[1:3] for row in rows].count(['缶', '$1$']) == 1


def test_a_template_folder_that_is_not_there_is_an_error():
    assert 'typo: No such file' in refusal('recall', 'table.npy', '--templates', 'typo')


def test_one_file_sets_the_parameters_of_both_nodes(tmp_path):
    (tmp_path / 'robot.yaml').write_text(
        'gng: {ros__parameters: {crop_min: [0.07, -9, -9], transform_timeout: 1}}\n'
        'shape_recall: {ros__parameters: {builtin: never}}\n'
    )
    found = objects('recall', 'table.npy', '--params', 'robot.yaml')
    assert {each['name'] for each in found} == {None}
    assert min(each['box']['position'][0] for each in found) > 0.07


@pytest.mark.parametrize('preset', ['default', 'depth_camera', 'LiDAR'])
def test_a_preset_is_found_by_name_and_has_no_stray_key(preset):
    assert gng('fit', 'ring', '--nodes', 9, '--params', preset).startswith('50,000 points')


def test_one_cloud_of_a_bag_is_reported_in_the_frame_asked_for(tmp_path):
    with Bag(tmp_path) as bag:
        shift, turn = CAMERA_POSE[:3, 3], quaternion_of(CAMERA_POSE)
        bag.transform(1, 'map', 'camera', shift, turn, topic='/tf_static')
        bag.cloud(1, [[0, 0, 1]])
        bag.cloud(2, VIEW.points)
    found = objects('recall', bag.path, '--index', 1, '--frame', 'map')
    can = things()[1]
    assert_allclose(nearest(found, can.centre)['box']['position'], can.centre, atol=0.01)
    assert_allclose(nearest(found, can.centre)['pose']['position'][:2], can.centre[:2], atol=0.01)
    assert 'no cloud 2' in refusal('segment', bag.path, '--index', 2)


def test_filtering_everything_away_is_explained():
    assert 'max_range' in refusal('segment', 'table.npy', '-p', 'max_range:=0.01')


def test_flat_points_are_refused():
    np.save('flat.npy', VIEW.points[:, :2])
    assert '2-D' in refusal('segment', 'flat.npy')


def test_grasps_are_listed_drawn_and_fit_the_hand_that_is_given():
    grasps = json.loads(gng('grasp', 'table.npy', '--json', '--plot', 'hands.png'))['grasps']
    pixels = np.asarray(Image.open('hands.png').convert('RGB'))
    assert min(np.linalg.norm(grasps[0]['position'] - each) for each in CENTRES.values()) < 0.08
    assert (pixels == 255).all(axis=2).sum() > 500
    assert gng('grasp', 'table.npy').startswith(
        f'grasps for {len({g["object_id"] for g in grasps})} of'
    )
    assert gng('grasp', 'table.npy', '-p', 'opening:=0.01').startswith('grasps for 0 of')
    assert 'opening must be' in refusal('grasp', 'table.npy', '-p', 'opening:=80')
