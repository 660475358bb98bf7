"""An entry of an object list."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from gng_perception.geometry import transform
from gng_perception.geometry.boxes import CORNERS, Box, distances_outside
from gng_perception.scene import Recognition, RememberedObject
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
    score: float = 1.0  # the confidence in the name, or in the object being unknown
    position_variance: float = 0.0  # m², along each axis; 0 if it is not known
    category: str | None = None  # from a 2-D detector
    category_score: float = 0.0
    text_id: str = ''  # a non-numeric id from another node; `id` is then 0

    @classmethod
    def of(cls, found: Detection, nanoseconds: int) -> WorldObject:
        score = found.score if found.name else 1 - found.score
        return cls(found.object_id, nanoseconds, found.box, found.pose, found.name, score)

    @classmethod
    def remembered(cls, each: RememberedObject, nanoseconds: int) -> WorldObject:
        """An entry with the scene's box, and the name and pose that recall last gave the object."""
        box, known = Box(each.pose, each.size), each.recognition
        rest = each.position_variance, each.category, each.category_score
        if known:
            return cls(each.id, nanoseconds, box, known.pose, known.name, known.score, *rest)
        return cls(each.id, nanoseconds, box, each.pose, None, 1.0, *rest)

    @property
    def recognition(self) -> Recognition | None:
        return Recognition(self.name, self.score, self.pose) if self.name else None

    def frame_id(self, namespace: str = '') -> str:
        """Its tf frame, of ASCII letters, digits and underscores, under a node's namespace."""
        letters = unicodedata.normalize('NFKD', self.name or '').encode('ascii', 'ignore').decode()
        name = '_'.join(re.findall('[A-Za-z0-9]+', letters[:MAX_NAME_IN_FRAME]))
        frame = '_'.join(filter(None, ['object', name, str(self.id)]))
        return f'{namespace}/{frame}'.lstrip('/')


def corners(box: Box) -> np.ndarray:
    return transform(box.pose, CORNERS * box.size)


def overhang(inner: Box, outer: Box) -> float:
    """How far `inner` sticks out of `outer`.

    Measured at the face centres and not the corners, since a round object's box has any yaw.
    """
    points = transform(inner.pose, _FACE_CENTRES * inner.size)
    return float(distances_outside(outer.pose, outer.size, points).max())


def lies_in(inner: Box, outer: Box, margin: float) -> bool:
    return overhang(inner, outer) <= margin
