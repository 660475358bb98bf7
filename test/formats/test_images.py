import struct
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from images import camera_info, compressed_depth, picture, raw
from numpy.testing import assert_allclose, assert_array_equal

from gng_perception.formats.images import Camera, colour_of, depth_of

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=12)
MILLIMETRES = arrays(np.uint16, SHAPES, elements=st.just(0) | st.integers(0, 65_535))
SMALL = np.arange(48, dtype=np.uint16).reshape(6, 8) * 97


@given(MILLIMETRES, st.sampled_from(['<u2', '>u2', '<f4', '>f4']), st.integers(0, 5))
def test_a_raw_image_gives_metres_in_either_byte_order_and_with_padded_rows(values, kind, padding):
    pixels, encoding = (values, '16UC1') if 'u' in kind else (values / 1000, '32FC1')
    assert_allclose(depth_of(raw(pixels.astype(kind), encoding, padding)), values / 1000, 1e-6)


@given(MILLIMETRES, st.sampled_from(['png', 'rvl']))
def test_compressed_depth_gives_the_same(values, codec):
    assert_allclose(depth_of(compressed_depth(values, codec=codec)), values / 1000, 1e-6)


@pytest.mark.parametrize('codec', ['png', 'rvl'])
def test_compressed_floats_are_inverse_depths(codec):
    a, depths = 100 * 101, np.array([[0.5, 2.0, 9.0]])
    values = np.append(np.rint(a / depths + 1 - a / 10), [[0]], axis=1).astype(np.uint16)
    found = depth_of(compressed_depth(values, '32FC1', codec, a, 1 - a / 10))
    assert_allclose(found, [[0.5, 2, 9, 0]], 1e-3)


@given(st.sampled_from(['png', 'rvl']), st.integers(0, 200), st.binary(max_size=3), st.booleans())
def test_damage_gives_an_error_or_an_image_and_never_a_crash(codec, place, junk, cut):
    message = compressed_depth(SMALL, codec=codec)
    data = message.data.tobytes()
    message.data = data[:place] + junk + (b'' if cut else data[place + len(junk) :])
    with suppress(ValueError):
        assert depth_of(message).ndim == 2


@pytest.mark.parametrize('codec', ['png', 'rvl'])
def test_a_cut_image_is_called_damaged(codec):
    message = compressed_depth(SMALL, codec=codec)
    message.data = message.data[:-30]
    with pytest.raises(ValueError, match='truncated or damaged'):
        depth_of(message)


def test_an_oversized_image_is_refused_before_it_is_decoded():
    huge = struct.pack('<iffII', 0, 0, 0, 60_000, 60_000) + bytes(8)
    for message in (
        SimpleNamespace(format='16UC1; compressedDepth rvl', data=huge),
        SimpleNamespace(**vars(raw(SMALL, '16UC1')) | {'width': 60_000, 'height': 60_000}),
    ):
        with pytest.raises(ValueError, match='the limit is'):
            depth_of(message)


def test_the_wrong_kind_of_image_is_named():
    with pytest.raises(ValueError, match="not 'rgb8'"):
        depth_of(raw(np.zeros((2, 2, 3), np.uint8), 'rgb8'))
    with pytest.raises(ValueError, match='use the compressedDepth topic'):
        depth_of(SimpleNamespace(format='16UC1; jpeg compressed mono8', data=bytes(40)))
    with pytest.raises(ValueError, match='do not fit in 96 bytes'):
        depth_of(SimpleNamespace(**vars(raw(SMALL, '16UC1')) | {'height': 7}))


@given(arrays(np.uint8, (3, 5, 4)), st.integers(0, 3))
def test_colour_comes_as_rgb(pixels, padding):
    rgb, bgra = pixels[..., :3], pixels[..., [2, 1, 0, 3]]
    for message in (
        raw(rgb, 'rgb8', padding),
        raw(pixels, 'rgba8', padding),
        raw(bgra[..., :3], 'bgr8', padding),
        raw(bgra, 'bgra8', padding),
        SimpleNamespace(format='bgr8; png compressed bgr8', data=picture(rgb)),
    ):
        assert_array_equal(colour_of(message), rgb)


def test_the_camera_is_that_of_the_rectified_region_after_binning():
    roi = SimpleNamespace(x_offset=100, y_offset=40, width=200, height=160)
    p = np.array([300, 0, 160, 0, 0, 300, 120, 0, 0, 0, 1, 0.0])
    camera = Camera.of(camera_info(p=p, roi=roi, binning_x=2, binning_y=2))
    assert (camera.width, camera.height) == (100, 80)
    assert_allclose(camera.points(np.full((80, 100), 3.0))[0], [-0.6, -0.8, 3], 1e-6)
    with pytest.raises(ValueError, match='is for 100×80'):
        camera.points(np.ones((240, 320)))
    with pytest.raises(ValueError, match='not calibrated'):
        Camera.of(camera_info(p=0 * p, k=np.zeros(9)))
