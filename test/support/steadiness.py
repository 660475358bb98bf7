"""How steady the objects of a still scene are while the camera moves. Benchmarks use it too."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gng_perception import SceneModel
from gng_perception.io.frames import Frame

WARM_UP = 10  # frames


@dataclass(frozen=True)
class Steadiness:
    objects: float  # in a frame
    ids: int  # in all
    come_or_go: float  # from one frame to the next, as a share of the objects
    turn: float  # degrees, by which a box does in a frame


def steadiness(frames: Iterable[Frame]) -> Steadiness:
    scene, headings = SceneModel(), []
    for frame in frames:
        scene.update(frame.points, frame.stamp, frame.pose)
        headings.append({found.id: found.pose[:3, 0] for found in scene.objects})
    headings = headings[WARM_UP:]
    objects = np.mean([len(each) for each in headings])
    changes = [len(a.keys() ^ b.keys()) for a, b in pairwise(headings)]
    cosines = [a[key] @ b[key] for a, b in pairwise(headings) for key in a.keys() & b.keys()]
    turn = np.degrees(np.arccos(np.clip(cosines, -1, 1))).mean()
    return Steadiness(objects, len(set().union(*headings)), np.mean(changes) / objects, turn)
