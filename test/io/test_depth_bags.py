"""Depth images in bags and folders, with their colour."""

from types import SimpleNamespace

import numpy as np
import pytest
from command import gng, incomplete, refusal
from images import CENTRE, FOCAL, camera_info, compressed_depth, picture, raw, tabletop
from numpy.testing import assert_allclose, assert_array_equal
from recordings import STORAGES, Bag, write_depth

from gng_perception.formats.meshes import read_mesh
from gng_perception.io.sources import open_source

VIEW, DEPTH, COLOUR = tabletop()
MILLIMETRES = np.rint(1000 * DEPTH).astype(np.uint16)
INTRINSICS = f'{FOCAL},{FOCAL},{CENTRE[0]},{CENTRE[1]}'


def record(folder, storage='mcap', info=True, colour_frame='camera', frames=3):
    """Each colour image is recorded after its depth image, and is a little darker than the last."""
    with Bag(folder, storage) as bag:
        for k in range(frames):
            stamp = 100 + k / 10
            bag.camera('/cam/depth/image/compressedDepth', stamp, compressed_depth(MILLIMETRES))
            if info:
                bag.camera('/cam/depth/camera_info', stamp, camera_info(), received=stamp + 0.01)
            bag.camera('/cam/ir/camera_info', stamp, camera_info(width=99), 'ir', stamp + 0.01)
            image = raw(COLOUR - k, 'rgb8')
            bag.camera('/cam/color/image', stamp + 0.01, image, colour_frame, stamp + 0.06)
    return bag.path


@pytest.mark.parametrize('storage', STORAGES)
def test_a_bag_of_depth_images_gives_clouds_with_the_colours_of_their_time(tmp_path, storage):
    frames = list(open_source(record(tmp_path, storage)))
    assert len(frames) == 3
    for k, frame in enumerate(frames):
        assert_allclose(frame.points, VIEW.points, atol=0.001)
        assert_array_equal(frame.colours, COLOUR.reshape(-1, 3) - k)


def test_replay_names_the_things_and_writes_the_graph_in_colour(tmp_path):
    output = gng('replay', record(tmp_path), '--graph', tmp_path / 'graph.ply')
    assert '5 objects' in output
    colours = read_mesh(tmp_path / 'graph.ply').colours
    assert (np.abs(colours - np.array([40, 60, 200])).max(axis=1) < 5).sum() > 20


def test_without_camera_info_it_says_so_and_takes_intrinsics(tmp_path):
    bag = record(tmp_path, info=False)
    assert 'found no camera_info for /cam/depth/image' in refusal('replay', bag)
    assert 'is for' in refusal('replay', bag, '--camera-info', '/cam/ir/camera_info')
    assert '5 objects' in gng('replay', bag, '--intrinsics', INTRINSICS)


def test_colour_that_is_not_aligned_is_left_out_with_the_reason(tmp_path):
    bag = record(tmp_path, colour_frame='rgb')
    assert next(iter(open_source(bag))).colours is None
    output = gng('replay', bag, '--colour', '/cam/color/image')
    assert 'in 3 clouds, the colour is left out: it is not aligned' in output
    assert '5 objects' in output


def test_a_damaged_image_is_skipped_and_counted(tmp_path):
    with Bag(tmp_path) as bag:
        bag.camera('/camera_info', 1, camera_info())
        whole = compressed_depth(MILLIMETRES)
        bag.camera('/depth', 1, SimpleNamespace(format=whole.format, data=whole.data[:999]))
        bag.camera('/depth', 2, whole)
    source = open_source(bag.path)
    assert len(list(source)) == 1
    assert source.skipped_lines() == ['skipped 1 cloud: the image is truncated or damaged']
    assert 'truncated or damaged' in incomplete('replay', bag.path)


def test_a_bag_with_clouds_too_gives_those_unless_the_depth_is_asked_for(tmp_path):
    with Bag(tmp_path) as bag:
        bag.cloud(1, [[0, 0, 1]])
        bag.camera('/camera_info', 1, camera_info())
        bag.camera('/depth', 1, raw(DEPTH, '32FC1'))
    sizes = [len(next(iter(open_source(bag.path, topic=t))).points) for t in ('', '/depth')]
    assert sizes == [1, 320 * 240]


def test_a_depth_file_takes_a_picture_of_any_size(tmp_path):
    depth = write_depth(tmp_path / 'depth.png', MILLIMETRES)
    (tmp_path / 'intrinsics.txt').write_text(INTRINSICS)
    (tmp_path / 'a.PNG').write_bytes(picture(COLOUR.repeat(2, axis=0).repeat(2, axis=1)))
    (frame,) = open_source(depth, colour=str(tmp_path / 'a.PNG'))
    assert_array_equal(frame.colours, COLOUR.reshape(-1, 3))
