"""Shape recall on labelled table scenes from real cameras, with true masks and own segments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from labelled import colours_beside

from benchmarks.report import cpu_seconds, table
from gng_perception.scene import SceneModel
from gng_perception.shapes import ShapeMemory, SteadyRecall

UPDATES = 30  # on the first frame of a sequence; the others get one each
MIN_PIXELS = 100
SOURCES = 'true masks', 'own segments'
Answer = tuple[str, set[str]]  # an object's true name, and those that it was given


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame as one source labels it."""

    points: np.ndarray
    labels: np.ndarray
    names: dict[int, str]  # by true mask
    pieces: dict[int, list[int]]  # the labels that lie mostly on each true mask, the largest first
    teachable: dict[int, int]  # the pixels of each mask that is in the picture and well labelled
    colours: np.ndarray | None

    def answers(self, memory: ShapeMemory) -> list[Answer]:
        found = memory.recall(self.points, self.labels, colours=self.colours)
        return [
            (
                name,
                {each.name for each in found if each.name and each.object_id in self.pieces[key]},
            )
            for key, name in self.names.items()
        ]


def run(data: Path) -> None:
    folder, rows = data / 'tables', []
    for name, meshes in ('nocs', 'nocs/meshes'), ('ycbv', 'meshes'), ('realsense', 'meshes'):
        memory = ShapeMemory()
        for path in sorted((folder / meshes).glob('*.ply')):
            memory.add(path.stem, path)
        for source, scenes in _read(folder / name).items():
            answers = [answer for scene in scenes for answer in scene.answers(memory)]
            strangers = _left_out(memory, scenes[:: 5 if name == 'ycbv' else 1])
            rows.append([name, 'meshes', source, *_shares(answers, strangers)])
    _times(memory, scenes)
    for name in 'hots', 'graspnet', 'shelf':
        for source, scenes in _read(folder / name).items():
            rows.append([name, 'one view', source, *_shares(*_after_teaching(scenes))])
    header = ['set', 'templates', 'labels', 'objects', 'named', 'misnamed', 'strangers named']
    table('Recall on real cameras', header, rows)


def _read(folder: Path) -> dict[str, list[Scene]]:
    scenes: dict[str, list[Scene]] = {source: [] for source in SOURCES}
    sequence = None
    for path in sorted(folder.glob('*.npz')):
        frame = dict(np.load(path))
        depth = np.where(frame['depth'] > 0, frame['depth'] / 1000, np.nan)
        row, column = np.indices(depth.shape)
        rays = np.dstack([column, row, np.ones(depth.shape)]) @ np.linalg.inv(frame['K']).T
        points = (rays * depth[..., None]).reshape(-1, 3).astype(np.float32)
        masks = np.where(depth > 0, frame['labels'], 0)
        sizes = np.bincount(masks.ravel())
        keys = np.flatnonzero(sizes >= MIN_PIXELS)[1:].tolist()
        names = {key: str(frame['names'][key - 1]) for key in keys}
        inner = masks[np.ix_(*(np.flatnonzero((depth > 0).any(axis))[3:-3] for axis in (1, 0)))]
        whole = {key: sizes[key] for key in keys if np.count_nonzero(inner == key) == sizes[key]}
        colours = colours_beside(path, depth.shape)
        pieces = {key: [key] for key in keys}
        scenes['true masks'].append(Scene(points, masks.ravel(), names, pieces, whole, colours))

        if sequence != (sequence := str(frame.get('sequence', path.stem))):
            model = SceneModel()
            for _ in range(UPDATES - 1):
                model.update(points, colours=colours)
        model.update(points, colours=colours)
        labels, segments = model.labels(points), model.segments
        totals, pieces, good = np.bincount(labels), {}, {}
        for key in keys:
            shared = np.bincount(labels[masks.ravel() == key], minlength=len(totals))
            pieces[key] = [int(k) for k in np.argsort(-shared) if k and shared[k] > totals[k] / 2]
            f_measures = (2 * shared / (totals + sizes[key]))[pieces[key]]
            if key in whole and f_measures.max(initial=0) >= 0.75:
                good[key] = whole[key]
        scenes['own segments'].append(
            Scene(segments.points, segments.labels, names, pieces, good, segments.colours)
        )
    return scenes


def _left_out(memory: ShapeMemory, scenes: list[Scene]) -> list[Answer]:
    """Each object's answer while its own template is not stored."""
    answers = []
    for name, template in memory.templates.items():
        if showing := [scene for scene in scenes if name in scene.names.values()]:
            memory.remove(name)
            answers += [
                each for scene in showing for each in scene.answers(memory) if each[0] == name
            ]
            memory.add(name, template)
    return answers


def _after_teaching(scenes: list[Scene]) -> tuple[list[Answer], list[Answer]]:
    """Teach each thing from its largest view. The answers for those, and for the untaught."""
    memory, taught_in = ShapeMemory(), {}
    views = [(scene, key) for scene in scenes for key in scene.teachable]
    for scene, key in sorted(views, key=lambda view: -view[0].teachable[view[1]]):
        if scene.names[key] not in taught_in:
            with suppress(ValueError):  # too small or flat
                memory.teach(
                    scene.names[key],
                    scene.points,
                    scene.labels,
                    *scene.pieces[key],
                    colours=scene.colours,
                )
                taught_in[scene.names[key]] = scene
    known, strangers = [], []
    for scene in scenes:
        for answer in scene.answers(memory):
            if taught_in.get(answer[0]) is not scene:
                (known if answer[0] in taught_in else strangers).append(answer)
    return known, strangers


def _shares(answers: list[Answer], strangers: list[Answer]) -> list[object]:
    right = np.mean([name in given for name, given in answers])
    wrong = np.mean([bool(given) and name not in given for name, given in answers])
    named = sum(bool(given) for _, given in strangers)
    return [len(answers), f'{right:.1%}', f'{wrong:.1%}', f'{named} of {len(strangers)}']


def _times(memory: ShapeMemory, scenes: Iterable[Scene]) -> None:
    """For the named objects of each frame alone. The frame is repeated, in place or moving."""
    objects, seconds = 0, Counter[str]()
    for scene in scenes:
        named = [each.object_id for each in memory.recall(scene.points, scene.labels) if each.name]
        labels, steady = scene.labels * np.isin(scene.labels, named), SteadyRecall(memory)
        objects += len(named)
        for state, frames, step in ('new', 1, 0), ('still', UPDATES, 0), ('moving', UPDATES, 0.003):
            for frame in range(frames):
                points, origin = scene.points + np.float32(frame * step), [frame * step] * 3
                update = partial(steady.update, points, labels, origin)
                seconds[state] += cpu_seconds(update, 1) / frames
    row = [f'{1000 * each / objects:.1f} ms' for each in seconds.values()]
    table(
        f'Time for an object of realsense, with {len(memory.templates)} templates',
        list(seconds),
        [row],
    )
