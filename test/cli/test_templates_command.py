import pytest
from click.testing import CliRunner
from PIL import Image
from staging import mesh_of, stairs, write_obj

from gng_perception.cli.main import gng

NAME = '階段 / small'


@pytest.fixture
def templates(tmp_path):
    folder = ['--templates', str(tmp_path / 'store')]
    return lambda *words: CliRunner().invoke(gng, ['templates', *map(str, words), *folder])


def test_a_mesh_is_added_listed_shown_and_removed(templates, tmp_path):
    vertices, triangles = mesh_of(stairs())
    path = write_obj(tmp_path / 'stairs.obj', 1000 * vertices, triangles)
    assert '--unit mm' in templates('add', NAME, path).output
    assert 'no templates' in templates('list').output
    assert templates('add', NAME, path, '--unit', 'mm').exit_code == 0
    assert templates('list').output == f'{NAME}: mesh, 14.0 × 9.0 × 9.0 cm\n'
    assert '14.0 × 9.0' in templates('show', NAME, '--plot', tmp_path / 'poses.png').output
    assert len(Image.open(tmp_path / 'poses.png').getcolors(10**6)) > 100
    assert templates('remove', NAME).exit_code == 0
    assert 'there is no template named' in templates('remove', NAME).output


def test_only_replace_overwrites(templates, tmp_path):
    path = tmp_path / 'ball.yaml'
    path.write_text('shape: sphere\ndiameter: 9 cm\n')
    templates('add', 'ball', path)
    path.write_text('shape: sphere\ndiameter: 20 cm\n')
    refused = templates('add', 'ball', path)
    assert (refused.exit_code, '--replace' in refused.output) == (1, True)
    assert '9.0 cm' in templates('list').output
    templates('add', 'ball', path, '--replace')
    assert '20.0 cm' in templates('list').output


def test_the_list_names_a_damaged_file(templates, tmp_path):
    (tmp_path / 'store').mkdir()
    (tmp_path / 'store' / 'cup.npz').write_text('oops')
    assert 'cup.npz: it is damaged' in templates('list').output
