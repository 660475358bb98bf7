import json
import os
import shutil

import numpy as np
import pytest
from staging import SENSOR, mesh_of, one_object, photograph, stairs

from gng_perception.io.camera import Solid
from gng_perception.shapes import (
    Primitive,
    ScannedShape,
    ShapeMemory,
    TemplateLibrary,
    TemplateStore,
)
from gng_perception.shapes.files import read_file

BALL = Primitive('sphere', (0.09,))
STAIRS = ScannedShape(*mesh_of(stairs()))
CAN = Solid('cylinder', (0.07, 0.07, 0.12), (0, 0, 0))
NAMES = [
    *['my mug', 'a/b', 'a_b', '../../up', '/etc/x', '.', 'マグカップ', '湯' * 200, 'Mug', 'mug'],
    *['no', '007', '-rf', '$(ls) `x`; *', 'a: b # c', 'CON', '%s {0}', '🙂'],
]


@pytest.fixture
def store(tmp_path):
    return TemplateStore(tmp_path / 'templates')


@pytest.mark.parametrize('template', [BALL, STAIRS])
def test_any_name_is_kept_as_text_inside_the_folder(store, tmp_path, template):
    for name in NAMES:
        store.save(name, template)
    assert list(TemplateStore(store.folder).read()) == sorted(NAMES)
    assert {path.parent for path in tmp_path.rglob('*.*')} == {store.folder}
    for name in NAMES:
        store.remove(name)
    assert list(store.folder.iterdir()) == []


@pytest.mark.parametrize('name', ['', '  ', 'a\nb', 'x' * 201, 'Unknown'])
def test_names_that_could_not_be_told_or_shown_are_refused(store, name):
    with pytest.raises(ValueError, match='name'):
        store.save(name, BALL)


def test_a_name_is_the_same_however_its_accents_are_composed(store):
    store.save('カッフ\u309a', BALL)
    assert store.entry('カップ').template == BALL


def test_nothing_is_overwritten_unasked(store):
    store.save('thing', BALL)
    with pytest.raises(FileExistsError, match='--replace'):
        store.save('thing', STAIRS)
    assert store.entry('thing').template == BALL
    path = store.save('thing', STAIRS, replace=True)
    assert list(store.folder.iterdir()) == [path]
    np.testing.assert_array_equal(store.entry('thing').template.vertices, STAIRS.vertices)


def test_a_taught_template_recalls_the_same_from_its_file(store):
    memory, frame = ShapeMemory(), one_object(stairs(0.9), seed=3)
    for yaw in (0.3, 1.6):
        memory.teach('stairs', *one_object(stairs(yaw)), 1)
    store.save('stairs', memory.templates['stairs'])
    (before,), (after,) = memory.recall(*frame), TemplateLibrary(store.folder).memory.recall(*frame)
    assert after.name == before.name == 'stairs'
    np.testing.assert_allclose(after.pose, before.pose, atol=0.005)


def write_version_1(path, header, **arrays):
    """Spelt out, so that a change to the writer cannot hide a change to the format."""
    header = {'format': 'gng_perception template', 'version': 1, 'name': path.stem} | header
    np.savez(path, header=json.dumps(header), **arrays)


def test_files_of_format_version_1_open(tmp_path):
    (tmp_path / 'a.yaml').write_text('version: 1\nname: ball\nshape: sphere\ndiameter: 0.09\n')
    mesh = {'vertices': STAIRS.vertices, 'triangles': STAIRS.triangles.astype('<i4')}
    write_version_1(tmp_path / 'stairs.npz', {'kind': 'scan'}, **mesh)
    points, labels = photograph([CAN])
    write_version_1(
        tmp_path / 'can.npz',
        {'kind': 'taught', 'views': [{'part': 0, 'noise': 0.001, 'waviness': 0.0}]},
        points_0=points[labels == 1],
        backdrop_0=points[(labels == 0) & np.isfinite(points[:, 0])],
        support_0=SENSOR[2],
        pose_0=SENSOR,
    )
    things = [CAN, Solid('sphere', (0.09,) * 3, (0, 0.2, 0))]
    memory = TemplateLibrary(tmp_path).memory
    assert [found.name for found in memory.recall(*photograph(things, seed=1))] == ['can', 'ball']
    assert memory.recall(*one_object(stairs(1.0)))[0].name == 'stairs'


def test_damaged_files_are_named_and_skipped_and_never_overwritten_unasked(store):
    store.save('good', BALL)
    cut = store.save('cut', STAIRS)
    cut.write_bytes(cut.read_bytes()[:300])
    (store.folder / 'empty.npz').touch()
    (store.folder / 'twin.yaml').write_text('name: good\nshape: sphere\ndiameter: 0.2\n')
    (store.folder / 'notes.txt').write_text('not a template, and no problem')
    np.savez(store.folder / 'pickle.npz', header=np.array([{}]))
    write_version_1(store.folder / 'future.npz', {'version': 2})
    write_version_1(store.folder / 'hollow.npz', {'kind': 'scan'})

    library = TemplateLibrary(store.folder)
    assert library.memory.templates == {'good': BALL}
    files = [cut.name, 'empty.npz', 'future.npz', 'hollow.npz', 'pickle.npz', 'twin.yaml']
    assert all(file in problem for file, problem in zip(files, library.problems, strict=True))
    assert 'upgrade' in library.problems[2]
    with pytest.raises(FileExistsError):
        store.save('cut', BALL)
    with pytest.raises(ValueError, match='damaged'):
        store.entry('cut')
    store.remove('cut')
    assert not cut.exists()


def test_one_template_is_saved_and_fetched_without_unpacking_the_others(store, monkeypatch):
    store.save('other', STAIRS)
    store.save('mine', STAIRS).rename(store.folder / 'renamed.npz')
    unpacked = []
    monkeypatch.setattr(
        'gng_perception.shapes.store.read_file',
        lambda path: unpacked.append(path.name) or read_file(path),
    )
    fresh = TemplateStore(store.folder)
    fresh.save('mine', STAIRS, replace=True)
    assert fresh.entry('mine').path.name == 'renamed.npz'
    assert set(unpacked) == {'renamed.npz'}


def test_no_flipped_byte_goes_unnoticed_or_stops_the_reading(store):
    path = store.save('stairs', STAIRS)
    whole = path.read_bytes()
    for index in range(0, len(whole), 3):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 0x55]) + whole[index + 1 :])
        fresh = TemplateStore(store.folder)
        if entries := fresh.read():
            np.testing.assert_array_equal(entries['stairs'].template.vertices, STAIRS.vertices)
        else:
            assert path.name in fresh.problems[0]


def test_a_library_follows_its_folder(store):
    library = TemplateLibrary(store.folder)
    assert 'does not exist' in library.problems[0]
    store.save('ball', BALL)
    assert library.refresh()
    assert not library.refresh()
    assert (list(library.memory.templates), library.problems) == (['ball'], [])
    store.remove('ball')
    assert library.refresh()
    assert library.memory.templates == {}


@pytest.mark.parametrize('named', [True, False])
@pytest.mark.parametrize('mishap', ['folder gone', 'folder is a file', 'file damaged'])
def test_a_library_keeps_what_it_loaded_through_a_mishap(tmp_path, monkeypatch, named, mishap):
    monkeypatch.setenv('ROS_HOME', str(tmp_path))
    store = TemplateStore()
    path = store.save('marble', BALL)
    library = TemplateLibrary(store.folder if named else None, builtin='never')
    if mishap == 'file damaged':
        path.write_text('shape: [')
    else:
        store.folder.rename(tmp_path / 'moved')
    if mishap == 'folder is a file':
        store.folder.touch()
    for _ in range(2):
        assert not library.refresh()
        assert library.memory.templates == {'marble': BALL}
        assert library.problems[1] == 'keeping what was loaded earlier: marble'

    if mishap == 'folder is a file':
        store.folder.unlink()
    store.save('marble', STAIRS, replace=True)
    assert library.refresh()
    assert library.problems == []


def test_a_library_builds_each_template_once_and_survives_a_spoilt_cache(
    store, tmp_path, monkeypatch
):
    monkeypatch.setenv('ROS_HOME', str(tmp_path))
    taught, frame = ShapeMemory(), photograph([CAN, Solid('sphere', (0.09,) * 3, (0, 0.2, 0))])
    taught.teach('can', *frame, 1)
    store.save('can', taught.templates['can'])
    store.save('ball', BALL)

    def poses():
        detections = TemplateLibrary(store.folder).memory.recall(*frame)
        assert [found.name for found in detections] == ['can', 'ball']
        return [found.pose for found in detections]

    built = poses()
    with monkeypatch.context() as patched:
        patched.delattr('gng_perception.shapes.cache.build_models')
        np.testing.assert_array_equal(poses(), built)
    cache = tmp_path / 'gng_perception' / 'cache'
    for path in cache.iterdir():
        path.write_bytes(path.read_bytes()[:5000])
    np.testing.assert_array_equal(poses(), built)
    shutil.rmtree(cache)
    cache.touch()  # so that nothing can be written there
    np.testing.assert_array_equal(poses(), built)


def test_a_cache_deletes_its_own_old_files_and_no_others(tmp_path):
    ShapeMemory(cache=tmp_path).add('ball', BALL)
    (cached,) = tmp_path.iterdir()
    stored = TemplateStore(tmp_path).save('stairs', STAIRS)
    for path in cached, stored:
        os.utime(path, (0, 0))
    ShapeMemory(cache=tmp_path).add('marble', Primitive('sphere', (0.03,)))
    assert (cached.exists(), stored.exists()) == (False, True)


def test_the_built_in_shapes_stay_until_a_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv('ROS_HOME', str(tmp_path))
    library = TemplateLibrary()
    assert sorted(library.memory.templates) == ['ball', 'box', 'can', 'cone']
    assert TemplateLibrary(builtin='never').memory.templates == {}
    TemplateStore().save('can', BALL)
    library.refresh()
    assert (len(library.memory.templates), library.memory.templates['can']) == (4, BALL)
    assert TemplateLibrary(library.store.folder).memory.templates == {'can': BALL}
    assert len(TemplateLibrary(library.store.folder, builtin='always').memory.templates) == 4


def test_a_refresh_takes_new_parameters_and_keeps_them(store):
    library = TemplateLibrary(store.folder)
    assert library.refresh(builtin='always')
    assert not library.refresh()
    assert len(library.memory.templates) == 4
