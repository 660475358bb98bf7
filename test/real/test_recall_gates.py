"""Recall on real depth cameras must not get worse. The bounds are just under its figures."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pytest
from labelled import table_scenes

from gng_perception import SceneModel, ShapeMemory
from gng_perception.shapes import SteadyRecall

MIN_PIXELS = 100
UPDATES = 8


@dataclass
class Scene:
    points: np.ndarray
    masks: np.ndarray
    names: dict[int, str]  # by mask

    @cached_property
    def segmented(self):
        """The package's own segments, and for each the mask that most of it lies on."""
        model = SceneModel()
        for _ in range(UPDATES):
            model.update(self.points)
        labels = model.labels(self.points)
        masks = {key: np.bincount(self.masks[labels == key]).argmax() for key in set(labels) - {0}}
        return model.segments, masks

    def answers(self, memory, source):
        """Each object's true name, with the names that it was given."""
        if source == 'true masks':
            found = memory.recall(self.points, self.masks)
            masks = {key: key for key in self.names}
        else:
            segments, masks = self.segmented
            found = memory.recall(segments.points, segments.labels)
        return [
            (name, {each.name for each in found if masks.get(each.object_id) == key} - {None})
            for key, name in self.names.items()
        ]


@cache
def scenes(folder, step):
    return [read_scene(path) for path in sorted(folder.glob('*.npz'))[::step]]


def read_scene(path):
    with np.load(path) as file:
        depth = np.where(file['depth'] > 0, file['depth'] / 1000, np.nan).ravel()
        row, column = np.indices(file['depth'].shape).reshape(2, -1)
        rays = np.column_stack([column, row, np.ones(len(row))]) @ np.linalg.inv(file['K']).T
        masks = np.where(depth > 0, file['labels'].ravel(), 0)
        names = file['kinds' if 'kinds' in file else 'names']
    seen = np.flatnonzero(np.bincount(masks) >= MIN_PIXELS)[1:].tolist()
    points = (rays * depth[:, None]).astype(np.float32)
    return Scene(points, masks, {key: str(names[key - 1]) for key in seen})


def shares(answers):
    """Of objects named rightly, and of those given another name."""
    counts = Counter()
    for name, given in answers:
        counts.update(right=int(name in given), wrong=int(bool(given - {name})), all=1)
    return counts['right'] / counts['all'], counts['wrong'] / counts['all']


@pytest.fixture(scope='module')
def meshes(data):
    memory = ShapeMemory()
    for path in sorted((data / 'tables' / 'meshes').glob('*.ply')):
        memory.add(path.stem, path)
    return memory


@pytest.mark.parametrize(
    ('folder', 'step', 'source', 'least_named'),
    [
        ('ycbv', 3, 'true masks', 0.9),
        ('ycbv', 3, 'own segments', 0.62),
        ('realsense', 1, 'true masks', 0.84),
        ('realsense', 1, 'own segments', 0.76),
    ],
)
def test_objects_are_named_from_their_meshes(data, meshes, folder, step, source, least_named):
    frames = scenes(data / 'tables' / folder, step)
    named, wrong = shares(pair for scene in frames for pair in scene.answers(meshes, source))
    assert named >= least_named
    assert wrong <= 0.02


def test_objects_whose_mesh_is_left_out_stay_unknown(data, meshes):
    answers = []
    for scene in scenes(data / 'tables' / 'ycbv', 3)[::2] + scenes(
        data / 'tables' / 'realsense', 1
    ):
        left_out = {name: meshes.templates[name] for name in scene.names.values()}
        for name in left_out:
            meshes.remove(name)
        answers += scene.answers(meshes, 'true masks')
        for name, template in left_out.items():
            meshes.add(name, template)
    assert shares(answers)[1] <= 0.05


@pytest.mark.parametrize(
    ('source', 'least_named', 'most_wrong'),
    [('true masks', 0.3, 0.05), ('own segments', 0.28, 0.04)],
)
def test_objects_taught_from_one_view_are_named_in_other_scenes(
    data, source, least_named, most_wrong
):
    frames, memory, taught_in = scenes(data / 'tables' / 'hots', 2), ShapeMemory(), {}
    views = [(scene, key) for scene in frames for key in scene.names]
    for scene, key in sorted(views, key=lambda view: -np.count_nonzero(view[0].masks == view[1])):
        if scene.names[key] not in taught_in:
            with suppress(ValueError):  # too small or flat to teach
                memory.teach(scene.names[key], scene.points, scene.masks, key)
                taught_in[scene.names[key]] = scene
    named, wrong = shares(
        (name, given)
        for scene in frames
        for name, given in scene.answers(memory, source)
        if taught_in.get(name, scene) is not scene
    )
    assert named >= least_named
    assert wrong <= most_wrong


def mugs_named(folder, seed):
    """How many objects get the name in each frame, from the one in which it is taught."""
    model, memory = SceneModel(seed=seed), ShapeMemory()
    recall, paths = SteadyRecall(memory), sorted(folder.glob('*.npz'))
    for frame, (path, scene) in enumerate(zip(paths, table_scenes(folder), strict=True)):
        with np.load(path) as file:
            model.update(scene.points, float(file['stamp']))
        if frame == 34:
            mug = model.labels(scene.points).reshape(480, 640)[270, 210]
            memory.teach('mug', *model.samples, int(mug))
        if frame >= 34:
            yield sum(bool(found.name) for found in recall.update(*model.samples))


def test_a_mug_in_a_moving_hand_is_taught_and_followed(data):
    """How long the mug stays apart from the hand is partly chance, so it takes several runs."""
    named = [count for seed in range(3) for count in mugs_named(data / 'tables' / 'hand', seed)]
    assert max(named) == 1
    assert np.mean(named) >= 0.75
