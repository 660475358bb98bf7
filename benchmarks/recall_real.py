"""Shape recall on real Kinect frames: teaching on a desk, and wrong names on other things."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from benchmarks import osd
from benchmarks.report import table
from gng_perception.geometry import transform
from gng_perception.io.sources import open_source
from gng_perception.scene import SceneModel
from gng_perception.shapes import ShapeMemory, SteadyRecall
from gng_perception.shapes.sampling import subsample

TAUGHT_FRAME = 20
DESK_HEIGHT = 0.73
SAME_PLACE = 0.06  # in fast turns the recorded poses are some centimetres off


@dataclass(frozen=True)
class DeskFrame:
    points: np.ndarray
    labels: np.ndarray
    pose: np.ndarray

    def objects(self) -> dict[int, np.ndarray]:
        """The points of each, in the world's frame."""
        ids = np.unique(self.labels[self.labels > 0]).tolist()
        return {key: transform(self.pose, self.points[self.labels == key]) for key in ids}


def run(data: Path, memory: ShapeMemory) -> None:
    teach_on_desk(desk_frames(data))
    _wrong_names(data, memory)


def desk_frames(data: Path) -> list[DeskFrame]:
    scene, frames = SceneModel(seed=0), []
    for frame in open_source(data / 'tum_desk'):
        scene.update(frame.points, stamp=frame.stamp, sensor_pose=frame.pose)
        frames.append(DeskFrame(scene.segments.points, scene.segments.labels, frame.pose))
    return frames


def teach_on_desk(frames: list[DeskFrame]) -> None:
    """Teach all that stands on the desk from one frame. Recall never sees the camera's pose."""
    first, later = frames[TAUGHT_FRAME], frames[TAUGHT_FRAME + 1 :]
    memory, places = ShapeMemory(), {}
    for key, points in first.objects().items():
        if abs(points[:, 2].min() - DESK_HEIGHT) < 0.05:
            name = f'{key}: ' + ' × '.join(f'{100 * side:.0f}' for side in np.ptp(points, axis=0))
            with suppress(ValueError):  # too small to teach
                memory.teach(name, first.points, first.labels, key)
                places[name] = cKDTree(points)

    steady, counts = SteadyRecall(memory), Counter[tuple[str, str]]()
    for frame in later:
        truth = {key: _taught_at(points, places) for key, points in frame.objects().items()}
        results = {
            'alone': memory.recall(frame.points, frame.labels),
            'steady': steady.update(frame.points, frame.labels),
        }
        for name in places:
            here = {key for key in truth if truth[key] == name}
            counts[name, 'segmented'] += bool(here)
            for mode, detections in results.items():
                named = {found.object_id for found in detections if found.name == name}
                counts[name, mode] += bool(named & here)
                counts[name, 'wrong'] += len(named - here)
    table(
        f'Taught from frame {TAUGHT_FRAME} of tum_desk, in the {len(later)} frames after it',
        ['object (cm)', 'segmented', 'named, frame alone', 'named, steady', 'given to another'],
        [
            [name, *(counts[name, key] for key in ('segmented', 'alone', 'steady', 'wrong'))]
            for name in places
        ],
    )


def _taught_at(points: np.ndarray, places: dict[str, cKDTree]) -> str | None:
    """The taught object that most of a segment lies nearest to, by the camera's true pose."""
    gaps = {
        name: np.median(place.query(subsample(points, 30))[0]) for name, place in places.items()
    }
    nearest = min(gaps, key=gaps.__getitem__)
    return nearest if gaps[nearest] < SAME_PLACE else None


def _wrong_names(data: Path, memory: ShapeMemory) -> None:
    names: dict[str, list[str | None]] = {"the database's": [], 'ours': []}
    for frame in osd.scenes(data):
        scene = SceneModel(seed=0)
        for update in range(3):
            scene.update(frame.points, stamp=update / 30)
        clouds = (frame.points, frame.truth), (scene.segments.points, scene.segments.labels)
        for given, cloud in zip(names.values(), clouds, strict=True):
            given += [found.name for found in memory.recall(*cloud)]
    rows = []
    for segmentation, given in names.items():
        wrong = Counter(filter(None, given))
        commonest = ', '.join(f'{name} ({count})' for name, count in wrong.most_common(2))
        rows.append([segmentation, len(given), wrong.total(), commonest])
    table(
        f'Objects in osd that {len(memory.templates)} YCB templates wrongly name',
        ['segmentation', 'objects', 'named', 'most often as'],
        rows,
    )
