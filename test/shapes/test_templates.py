import numpy as np
import pytest
from staging import mesh_of, photograph, stairs, write_obj

from gng_perception.io.camera import Solid
from gng_perception.shapes import Primitive, ShapeMemory, read_template

CLEAN = 'shape: cylinder\ndiameter: 0.07\nheight: 0.12\n'


def read(folder, text, **options):
    path = folder / 'Can.YML'
    path.write_text(text, 'utf-8')
    return read_template(path, **options)


@pytest.mark.parametrize(
    'text',
    [
        CLEAN,
        '\ufeff# my can\r\n\r\n' + CLEAN.upper().replace('\n', '\r\n'),
        '{shape: Cylinder, height: 12cm, diameter: "70 mm"}',
        'unit: mm\nshape: cylinder\ndiameter: 70\nheight: 1.2e2\n',
    ],
)
def test_yaml_as_people_write_it_reads_the_same(tmp_path, text):
    assert read(tmp_path, text) == Primitive('cylinder', (0.07, 0.12))


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('', 'expected lines such as'),
        ('shape: [', 'not valid YAML'),
        (CLEAN.replace('cylinder', 'torus'), 'one of box, cylinder, sphere, cone'),
        (CLEAN.replace('diameter', 'radius'), 'given by diameter, height, not by radius'),
        (CLEAN.replace('0.07', '0,07'), "such as 0.07 or 70 mm, not '0,07'"),
        (CLEAN.replace('0.07', '-0.07'), 'above zero'),
        (CLEAN.replace('0.07', '[1, 2]'), 'line 2'),
        (CLEAN + 'Height: 0.2\n', 'line 4: Height is given twice'),
        (CLEAN + 'version: 2\n', 'upgrade'),
        ('shape: sphere\ndiameter: 90\n', 'give unit: mm'),
        ('shape: sphere\ndiameter: 8\n', 'or unit: in'),
        pytest.param('#' * 200_000, 'up to 100 kB', id='huge'),
    ],
)
def test_doubtful_yaml_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


def test_a_mesh_in_millimetres_is_refused_with_the_option_that_fixes_it(tmp_path):
    vertices, triangles = mesh_of(stairs())
    path = write_obj(tmp_path / 'stairs.obj', 1000 * vertices, triangles)
    with pytest.raises(ValueError, match=r'stairs.obj: it is 140 m long.*--unit mm \(0.14 m\)'):
        read_template(path)
    np.testing.assert_allclose(read_template(path, unit='mm').vertices, vertices, atol=1e-6)


def test_a_mesh_with_y_up_is_turned_and_not_mirrored(tmp_path):
    vertices, triangles = mesh_of(stairs())
    path = write_obj(tmp_path / 'stairs.obj', vertices[:, [1, 2, 0]], triangles)
    np.testing.assert_allclose(read_template(path, up='y').vertices, vertices, atol=1e-6)


def test_a_flat_mesh_is_refused(tmp_path):
    vertices, triangles = mesh_of(stairs())
    with pytest.raises(ValueError, match='flat'):
        read_template(write_obj(tmp_path / 'flat.obj', vertices * (1, 1, 0), triangles))


def test_a_memory_overwrites_nothing_unasked():
    memory, small, large = ShapeMemory(), Primitive('sphere', (0.05,)), Primitive('sphere', (0.2,))
    memory.add('ball', small)
    with pytest.raises(ValueError, match='replace=True'):
        memory.add('ball', large)
    assert memory.templates == {'ball': small}
    memory.add('ball', large, replace=True)
    assert memory.templates == {'ball': large}
    (found,) = memory.recall(*photograph([Solid('sphere', (0.2,) * 3, (0, 0, 0))]))
    assert found.name == 'ball'
