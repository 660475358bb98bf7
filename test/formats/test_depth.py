import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from recordings import write_depth

from gng_perception.formats.depth import Intrinsics, read_intrinsics
from gng_perception.io.clouds import read_cloud

CAMERA = Intrinsics(2.0, 4.0, 1.0, 0.75)
DEPTH = [[1000, 0, 2000], [40_000, 1000, 1000]]
POINTS = [
    [-0.5, -0.1875, 1],
    [np.nan] * 3,
    [1, -0.375, 2],
    [-20, 2.5, 40],
    [0, 0.0625, 1],
    [0.5, 0.0625, 1],
]


@pytest.fixture
def image(tmp_path):
    return write_depth(tmp_path / 'depth' / 'frame.PNG', DEPTH)


def test_pixels_become_metres_in_the_optical_frame(image):
    assert_allclose(read_cloud(image, CAMERA), POINTS)
    assert_allclose(read_cloud(image, CAMERA, depth_scale=500), np.multiply(POINTS, 2))


@pytest.mark.parametrize('name', ['depth/intrinsics.txt', 'Camera_Info.YAML'])
def test_intrinsics_are_found_beside_the_image_or_one_folder_up(tmp_path, image, name):
    (tmp_path / name).write_text('2 4 1 0.75')
    assert_allclose(read_cloud(image), POINTS)


def test_intrinsics_are_never_guessed(image):
    with pytest.raises(ValueError, match='needs intrinsics'):
        read_cloud(image)


def test_intrinsics_for_another_resolution_are_refused(image):
    with pytest.raises(ValueError, match='not those of a 3×2 image'):
        read_cloud(image, Intrinsics(525, 525, 319.5, 239.5))


def test_a_colour_image_is_refused(image):
    Image.new('RGB', (3, 2)).save(image, 'PNG')
    with pytest.raises(ValueError, match='one 16-bit channel'):
        read_cloud(image, CAMERA)


def test_a_truncated_image_is_refused(tmp_path):
    image = write_depth(tmp_path / 'a.png', np.random.default_rng(0).integers(9999, size=(64, 64)))
    image.write_bytes(image.read_bytes()[:-500])
    with pytest.raises(ValueError, match='truncated'):
        read_cloud(image, CAMERA)


TYPED = [
    '517,516,318.5,255.5',
    '517 516 318.5 255.5',
    '[517, 516, 318.5, 255.5]',
    '517;516;318,5;255,5',
    'cx=318.5, cy=255.5, fx=517, fy=516',
    '5.17e+02 0 318.5 0 516 255.5 0 0 1',
]
SAVED = [
    '\ufeffCamera 2\r\nFX,CX,FY,CY\r\n517,318.5,516,255.5\r\n',
    '# K\n517 0 318.5\n0 516 255.5\n0 0 1\n',
    'camera_matrix:\n  rows: 3\n  data: [517, 0, 318.5, 0, 516, 255.5, 0, 0, 1]\n',
    'height: 480\nk:\n' + '- 517\n- 0\n- 318.5\n- 0\n- 516\n- 255.5\n- 0\n- 0\n- 1\n---\n',
    '{\n\t"width": 640,\n\t"intrinsic_matrix": [517, 0, 0, 0, 516, 0, 318.5, 255.5, 1]\n}',
    '{"width": 640, "fx": 517, "fy": 516, "cx": 318.5, "cy": 255.5}',
]


@pytest.mark.parametrize('text', TYPED)
def test_intrinsics_as_they_are_typed(text):
    assert read_intrinsics(text) == Intrinsics(517, 516, 318.5, 255.5)


@pytest.mark.parametrize('text', TYPED + SAVED)
def test_intrinsics_as_they_are_saved(tmp_path, text):
    (tmp_path / 'camera').write_bytes(text.encode())
    assert read_intrinsics(str(tmp_path / 'camera')) == Intrinsics(517, 516, 318.5, 255.5)


@pytest.mark.parametrize(
    ('text', 'cause'), [('525,319.5,239.5', 'not 3 numbers'), ('0,525,320,240', 'positive')]
)
def test_wrong_intrinsics_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_intrinsics(text)
