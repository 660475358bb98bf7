import os
import subprocess
import sys

import numpy as np
import pytest
from command import gng, refusal, usage_error
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence
from recordings import write_depth

from gng_perception import GrowingNeuralGas
from gng_perception.io.graph_file import load_graph

POINTS = np.random.default_rng(0).random((2000, 3))


@pytest.fixture(autouse=True)
def cloud(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save('cloud.npy', np.vstack([POINTS, np.zeros((9, 3)), np.full((9, 3), np.inf)]))


def fitted(*arguments):
    gng('fit', *arguments, '--out', 'graph.npz')
    return load_graph('graph.npz').graph


def test_it_learns_what_the_api_learns_from_the_returns():
    expected = GrowingNeuralGas(max_nodes=40, seed=3).fit(POINTS).graph
    graph = fitted('cloud.npy', '--nodes', 40, '--seed', 3)
    assert_array_equal(graph.positions, expected.positions)
    assert_array_equal(graph.edges, expected.edges)


def test_the_ring_keeps_its_hole():
    graph = fitted('Ring', '--nodes', 60)
    middles = graph.positions[graph.edges].mean(axis=1)
    assert np.hypot(*middles.T[:2]).min() > 0.55
    assert graph.parts.max() == 0


@pytest.mark.parametrize(('name', 'parts'), [('disc', 1), ('spiral', 1), ('shapes', 3)])
def test_each_sample_has_its_parts(name, parts):
    assert f'connected parts: {parts},' in gng('fit', name)


def test_a_mesh_is_learned_from_its_surface_not_its_corners(tmp_path):
    (tmp_path / 'square.obj').write_text('v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n')
    positions = fitted('square.obj', '--nodes', 100).positions
    assert np.histogram2d(*positions.T[:2], bins=3, range=[[0, 1]] * 2)[0].min() >= 6


def test_a_depth_image_takes_its_intrinsics_and_scale(tmp_path):
    write_depth(tmp_path / 'wall.png', np.full((30, 40), 500))
    graph = fitted('wall.png', '--intrinsics', '40,40,20,15', '--depth-scale', 250, '--nodes', 9)
    assert graph.positions[:, 2] == pytest.approx(2)


def test_it_stops_at_a_number_of_steps_or_an_error():
    assert len(fitted('cloud.npy', '--steps', 2000).ids) <= 12
    assert 5 < len(fitted('cloud.npy', '--error', 0.2).ids) < 100


def test_options_beat_parameters_which_beat_the_nodes_file(tmp_path):
    (tmp_path / 'a.yaml').write_text('gng: {ros__parameters: {max_nodes: 30, target_frame: map}}')
    arguments = ['cloud.npy', '--params', 'a.yaml', '-p', 'max_nodes:=20', '--nodes', 10]
    assert [len(fitted(*arguments[:count]).ids) for count in (3, 5, 7)] == [30, 20, 10]


def test_a_misspelt_parameter_is_named(tmp_path):
    (tmp_path / 'a.yaml').write_text('/**: {ros__parameters: {max_node: 30}}')
    assert "did you mean 'max_nodes'" in gng('fit', 'ring', '--nodes', 9, '--params', 'a.yaml')
    assert "did you mean 'max_nodes'" in refusal('fit', 'ring', '-p', 'max_node:=9')
    assert 'max_nodes must be a whole number from 2' in refusal('fit', 'ring', '--nodes', 1)


def blue(image):
    red, _, blue = np.asarray(image.convert('RGB'), int).T
    return (blue - red > 60).mean()


@pytest.mark.parametrize('view', [[], ['--up', 'Y']])
def test_the_picture_shows_the_graph(view):
    gng('fit', 'cloud.npy', '--nodes', 100, '--plot', 'new folder/$a$.PNG', *view)
    assert 0.01 < blue(Image.open('new folder/$a$.PNG')) < 0.5


def test_the_gif_shows_it_growing():
    gng('fit', 'ring', '--nodes', 12, '--plot', 'ring.gif')
    shares = [blue(image) for image in ImageSequence.Iterator(Image.open('ring.gif'))]
    assert len(shares) > 5
    assert shares[-1] > 1.5 * shares[0]


def test_show_without_a_screen_ends_and_says_so(tmp_path):
    pytest.importorskip('open3d', reason='Open3D is not installed')
    screenless = {name: value for name, value in os.environ.items() if 'DISPLAY' not in name}
    screenless['XDG_RUNTIME_DIR'] = str(tmp_path)
    script = 'from gng_perception.cli.main import main; main()'
    command = [sys.executable, '-c', script, 'fit', 'ring', '--nodes', '9', '--show']
    result = subprocess.run(
        command, cwd='/', env=screenless, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        'Error: --show found no screen with OpenGL; --plot needs none'
    ]


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    np.savez('points.npz', POINTS)
    (tmp_path / 'link.npz').symlink_to('points.npz')
    before = (tmp_path / 'points.npz').read_bytes()
    assert 'is an input' in refusal('fit', 'points.npz', '--out', 'link.npz')
    assert (tmp_path / 'points.npz').read_bytes() == before


def test_an_output_that_cannot_be_written_is_refused():
    assert 'must end in one of .ply .npz' in usage_error('fit', 'ring', '--out', 'graph.obj')
    assert 'not a writable folder' in refusal('fit', 'ring', '--out', 'cloud.npy/graph.ply')


@pytest.mark.parametrize(
    ('rows', 'cause'),
    [('nan nan nan\n', 'every point is NaN'), ('1 2 3\n', 'two different points')],
)
def test_too_little_to_learn_is_explained(tmp_path, rows, cause):
    (tmp_path / 'few.xyz').write_text(rows)
    assert cause in refusal('fit', 'few.xyz')


def test_the_bunny_is_one_piece(data):
    printed = gng('fit', data / 'bunny' / 'bun_zipper.ply', '--nodes', 300, '--out', 'bunny.ply')
    assert '300 nodes' in printed
    assert 'connected parts: 1,' in printed
