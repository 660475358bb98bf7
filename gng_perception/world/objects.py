"""An entry of an object list."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import transform
from gng_perception.geometry.boxes import CORNERS, Box, distances_outside
from gng_perception.shapes import Detection

MAX_NAME_IN_FRAME = 40  # characters
_FACE_CENTRES = np.vstack([np.eye(3), -np.eye(3)]) / 2


@dataclass(frozen=True, eq=False)
class WorldObject:
    id: int
    nanoseconds: int  # the stamp of the cloud that last showed it
    box: Box
    pose: np.ndarray  # of its template; without a name, of its box
    name: str | None = None
    score: float = 1.0  # the confidence in that name, or in its having none

    @classmethod
    def of(cls, found: Detection, nanoseconds: int) -> WorldObject:
        score = found.score if found.name else 1 - found.score
        return cls(found.object_id, nanoseconds, found.box, found.pose, found.name, score)

    def frame_id(self, namespace: str = '') -> str:
        """Its tf frame, of ASCII letters, digits and underscores, under a node's namespace."""
        letters = unicodedata.normalize('NFKD', self.name or '').encode('ascii', 'ignore').decode()
        name = '_'.join(re.findall('[A-Za-z0-9]+', letters[:MAX_NAME_IN_FRAME]))
        frame = '_'.join(filter(None, ['object', name, str(self.id)]))
        return f'{namespace}/{frame}'.lstrip('/')


def corners(box: Box) -> np.ndarray:
    return transform(box.pose, CORNERS * box.size)


def lies_in(inner: Box, outer: Box, margin: float) -> bool:
    """Judged at the middles of its faces, since a round thing's box may be turned any way."""
    points = transform(inner.pose, _FACE_CENTRES * inner.size)
    return bool(distances_outside(outer.pose, outer.size, points).max() <= margin)
