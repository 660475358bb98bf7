"""The velocities on real recordings. The benchmarks use it too."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from floors import read

from gng_perception import SceneModel
from gng_perception.geometry import length
from gng_perception.io.frames import Frame

WALKING = 0.5  # m/s


def restless_share(frames: Iterable[Frame], speed: float, seed: int = 0) -> float:
    """The share of the frames, in which nothing moves, with an object over this speed."""
    scene, fast = SceneModel(seed=seed), []
    for frame in frames:
        scene.update(frame.points, frame.stamp, frame.pose)
        fast.append(any(length(each.velocity) > speed for each in scene.objects))
    return float(np.mean(fast))


def walkers(folder: Path, seed: int = 0) -> tuple[float, float]:
    """The shares of the people who are found, and of those who walk that also have their speed."""
    scene, found, right = SceneModel(seed=seed), [], []
    for path in sorted(folder.glob('*.npz')):
        frame = read(path)[0]
        scene.update(frame.points, frame.stamp, frame.pose)
        labels = scene.labels(frame.points)
        speeds = {each.id: length(each.velocity) for each in scene.objects}
        with np.load(path) as file:
            for number, true in enumerate(file['speeds'], 1):
                own = file['instance'] == number
                key = np.bincount(labels[own]).argmax()
                common = np.sum(own & (labels == key))
                found.append(key > 0 and 2 * common > np.sum(own | (labels == key)))
                if true > WALKING:
                    right.append(found[-1] and abs(speeds[key] - true) < true / 2)
    return float(np.mean(found)), float(np.mean(right))
