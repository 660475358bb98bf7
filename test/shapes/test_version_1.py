"""The files in version_1/ were written by release 0.1.0. They must open whole for ever."""

from pathlib import Path

import numpy as np
import pytest
from staging import SENSOR, mesh_of, one_object, stairs

from gng_perception.geometry import length
from gng_perception.io.camera import Solid
from gng_perception.shapes import Primitive, TemplateLibrary, TemplateStore

FOLDER = Path(__file__).with_name('version_1')
PLACE = (0.04, -0.06, 0)


@pytest.fixture(scope='module')
def library():
    return TemplateLibrary(FOLDER)


def test_every_kind_opens(library):
    templates = library.memory.templates
    assert (sorted(templates), library.problems) == (['can', 'cone', 'my brick', 'stairs'], [])
    assert templates['can'] == Primitive('cylinder', (0.07, 0.12))
    for stored, made in zip(templates['stairs'].mesh(), mesh_of(stairs()), strict=True):
        np.testing.assert_allclose(stored, made, atol=1e-12)
    assert [len(array) for array in templates['cone'].mesh()] == [2500, 0]
    assert [view.part for view in templates['my brick'].views] == [0, 0, 1]


@pytest.mark.parametrize('name', ['cone', 'my brick', 'stairs'])
def test_saving_again_keeps_every_array(name, tmp_path):
    entry = TemplateStore(FOLDER).entry(name)
    with (
        np.load(entry.path) as old,
        np.load(TemplateStore(tmp_path).save(name, entry.template)) as new,
    ):
        for key in old:
            np.testing.assert_array_equal(new[key], old[key], key)


@pytest.mark.parametrize(
    ('name', 'solids'),
    [
        ('can', [Solid('cylinder', (0.07, 0.07, 0.12), PLACE)]),
        ('cone', [Solid('cone', (0.1, 0.1, 0.14), PLACE)]),
        ('stairs', stairs(1.0, PLACE)),
        ('my brick', [Solid('box', (0.12, 0.07, 0.05), PLACE, 1.2)]),
        ('my brick', [Solid('box', (0.05, 0.07, 0.12), PLACE, 0.8)]),
    ],
)
def test_each_is_recalled_with_its_origin_under_the_object(library, name, solids):
    (found,) = library.memory.recall(*one_object(solids, seed=7))
    assert found.name == name
    assert length((SENSOR @ found.pose)[:3, 3] - PLACE) < 0.005
