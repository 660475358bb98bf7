"""What a file of points holds."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from gng_perception.geometry import length


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (n, 3) floats, or (n, 2) for a 2-D cloud
    # (m, 3) rows of `vertices`; empty for a bare cloud
    triangles: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.intp))
    colours: np.ndarray | None = None  # (n, 3) uint8 RGB

    @property
    def areas(self) -> np.ndarray:
        """The area of each triangle."""
        first, second, third = self.vertices[self.triangles.T]
        return np.nan_to_num(length(np.cross(second - first, third - first)), posinf=0) / 2

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` points spread over the surface evenly by area."""
        first, second, third = self.vertices[self.triangles.T]
        along, across, areas = second - first, third - first, self.areas
        if not areas.any():
            raise ValueError('the mesh has no surface')
        chosen = rng.choice(len(areas), count, p=areas / areas.sum())
        weights = rng.random((2, count, 1))
        # The half of each parallelogram that lies outside its triangle is folded back in.
        u, v = np.where(weights.sum(axis=0) > 1, 1 - weights, weights)
        return first[chosen] + u * along[chosen] + v * across[chosen]


def as_bytes(channels: np.ndarray) -> np.ndarray:
    """Colours as uint8, whether the file had them from 0 to 1, to 255 or to 65,535."""
    channels = np.nan_to_num(channels, posinf=0).clip(0)
    highest = channels.max(initial=0)
    scale = 255 if highest <= 1 else 1 if highest <= 255 else 255 / max(highest, 65_535)
    return np.rint(channels * float(scale)).astype(np.uint8)
