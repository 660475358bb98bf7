"""Real depth frames with labelled objects, and the scores on them. Benchmarks use them too."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

CLUTTER = 'graspnet', 'nocs', 'shelf', 'tote', 'packed', 'phoxi', 'hope'  # bins, shelves and piles


@dataclass(frozen=True)
class LabelledScene:
    name: str
    category: str  # or the sequence that it is a frame of
    points: np.ndarray  # a whole frame, NaN for no return
    truth: np.ndarray  # an object id for each point; 0 for none
    colours: np.ndarray | None = None


def osd_scenes(data: Path, step: int = 1) -> Iterator[LabelledScene]:
    """The Object Segmentation Database, whose labels number an object's parts in the last digit."""
    for row in list(csv.DictReader((data / 'osd/index.csv').read_text().splitlines()))[::step]:
        with np.load(data / 'osd' / f'{row["scene"]}.npz') as file:
            depth, labels, intrinsics = file['depth_mm'], file['label'], file['K']
        truth = np.where((labels >= 20) & (depth > 0), labels // 10, 0).ravel()
        yield LabelledScene(row['scene'], row['category'], _points(depth, intrinsics), truth)


def table_scenes(folder: Path, step: int = 1) -> Iterator[LabelledScene]:
    for path in sorted(folder.glob('*.npz'))[::step]:
        with np.load(path) as file:
            depth, labels, intrinsics = file['depth'], file['labels'], file['K']
            sequence = str(file.get('sequence', path.stem))
        truth = np.where(depth > 0, labels, 0).ravel()
        points = _points(depth, intrinsics)
        yield LabelledScene(path.stem, sequence, points, truth, colours_beside(path, depth.shape))


def colours_beside(frame: Path, shape: tuple[int, ...]) -> np.ndarray | None:
    """A colour for each pixel of a depth frame, if a JPEG of its name exists."""
    if not (picture := frame.with_suffix('.jpg')).exists():
        return None
    return np.asarray(Image.open(picture).convert('RGB').resize(shape[::-1])).reshape(-1, 3)


def _points(millimetres: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    v, u = np.indices(millimetres.shape)
    rays = np.dstack([u, v, np.ones_like(u)]) @ np.linalg.inv(intrinsics).T
    points = rays * np.where(millimetres > 0, millimetres / 1000, np.nan)[..., None]
    return points.reshape(-1, 3).astype('f4')


def overlaps(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """How many points each found id shares with each true one. Both start with 0, for none."""
    found, truth = (np.unique(np.r_[0, ids], return_inverse=True)[1][1:] for ids in (found, truth))
    shape = (found.max() + 1, truth.max() + 1)
    return np.bincount(found * shape[1] + truth, minlength=shape[0] * shape[1]).reshape(shape)


def on_labelled(counts: np.ndarray) -> np.ndarray:
    """Which segments lie on labelled objects by half, or cover a tenth of one."""
    shared, found_sizes, true_sizes = counts[1:, 1:], counts.sum(1)[1:], counts.sum(0)[1:]
    return (shared.sum(1) >= found_sizes / 2) | (shared >= true_sizes / 10).any(1)


def scores(found: np.ndarray, truth: np.ndarray, all_labelled: bool = True) -> tuple[float, float]:
    """Overlap F and F75, with objects matched one to one for the largest total F.

    Unless `all_labelled`, only the segments count that are `on_labelled` objects.
    """
    counts = overlaps(found, truth)
    shared, found_sizes, true_sizes = counts[1:, 1:], counts.sum(1)[1:], counts.sum(0)[1:]
    if not all_labelled:
        kept = on_labelled(counts)
        shared, found_sizes = shared[kept], found_sizes[kept]
    f = 2 * shared / np.add.outer(found_sizes, true_sizes)
    matches = linear_sum_assignment(f, maximize=True)
    overlap_f = 2 * shared[matches].sum() / (found_sizes.sum() + true_sizes.sum())
    return overlap_f, (f[matches] > 0.75).sum() / len(true_sizes)
