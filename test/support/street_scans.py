"""Real LiDAR scans of streets, and the scores on them. Benchmarks use them too."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from gng_perception import SceneModel
from gng_perception.geometry import length
from gng_perception.io.frames import Frame

MIN_POINTS = 50  # for an instance to be scored, as in SemanticKITTI's panoptic task
BUILDING = 50  # SemanticKITTI's class
PARKED_SPEED = 0.5  # m/s


@dataclass(frozen=True, eq=False)
class Scan:
    frame: Frame
    classes: np.ndarray | None  # for each point; 0 for unlabelled
    instances: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Answer:
    ground: np.ndarray  # for each point
    ids: np.ndarray
    speeds: dict[int, float]  # by id, from a method that tracks


Method = Callable[[Frame], Answer]


def clips(folder: Path, ring_step: int = 1) -> Iterator[Iterator[Scan]]:
    """The files are CLIP_FRAME.npz. A `ring_step` of 4 leaves 16 rings of 64."""
    for _, paths in groupby(sorted(folder.glob('*.npz')), lambda path: path.stem.split('_')[0]):
        yield (_read(path, ring_step) for path in list(paths))


def _read(path: Path, ring_step: int) -> Scan:
    with np.load(path) as file:
        rows = file['ring'] % ring_step == 0 if ring_step > 1 else slice(None)
        points = (file['xyz'][rows] * file['scale']).astype(np.float32)
        labels = [file[key][rows] if key in file else None for key in ('semantic', 'instance')]
        return Scan(Frame(points, float(file['stamp']), 'lidar', file['pose']), *labels)


def description(folder: Path) -> dict:
    """The sensor's height, and which classes are ground, vehicles and so on."""
    return json.loads((folder / 'set.json').read_text())


def scene_method() -> Method:
    scene = SceneModel()

    def answer(frame: Frame) -> Answer:
        scene.update(frame.points, frame.stamp, frame.pose)
        speeds = {each.id: float(length(each.velocity)) for each in scene.objects}
        return Answer(scene.ground(frame.points), scene.labels(frame.points), speeds)

    return answer


class Scores:
    """Of a method that starts afresh on each clip. A share is NaN where nothing was counted."""

    def __init__(self, folder: Path, new_method: Callable[[], Method], ring_step: int = 1) -> None:
        self._kinds = description(folder)
        self._counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for clip in clips(folder, ring_step):
            method, matched = new_method(), set()
            for scan in clip:
                answer = method(scan.frame)
                self._score_points(scan, answer)
                self._score_instances(scan, answer, matched)

    def __getitem__(self, name: str) -> float:
        part, whole = self._counts[name]
        return part / whole if whole else math.nan

    def _score_points(self, scan: Scan, answer: Answer) -> None:
        judged = ~np.isin(scan.classes, self._kinds['ignore'])
        true, found = np.isin(scan.classes, self._kinds['ground'])[judged], answer.ground[judged]
        self._counts['ground F1'] += 2 * np.sum(true & found), true.sum() + found.sum()
        on_buildings = answer.ids[scan.classes == BUILDING]
        self._counts['building in objects'] += np.count_nonzero(on_buildings), len(on_buildings)

    def _score_instances(self, scan: Scan, answer: Answer, matched: set[tuple[int, int]]) -> None:
        """An instance is matched by an object that overlaps it by over half of their union."""
        sizes = np.bincount(answer.ids[scan.classes > 0])
        for kind in 'vehicles', 'people':
            rows = np.flatnonzero(np.isin(scan.classes, self._kinds[kind]) & (scan.instances > 0))
            keys = np.column_stack([scan.classes[rows], scan.instances[rows]])
            for key in set(map(tuple, keys.tolist())):
                ids = answer.ids[rows[(keys == key).all(axis=1)]]
                if len(ids) < MIN_POINTS:
                    continue
                shared = np.bincount(ids[ids > 0], minlength=len(sizes))
                overlaps = shared / (len(ids) + sizes - shared)
                self._counts[kind] += overlaps.max() > 0.5, 1
                if overlaps.max() > 0.5:
                    # A speed takes two sightings, and a set that tells what moves.
                    moving = self._kinds['moving']
                    if key in matched and answer.speeds and moving and key[0] not in moving:
                        speed = answer.speeds[overlaps.argmax()]
                        self._counts['parked but moving'] += speed > PARKED_SPEED, 1
                    matched.add(key)
