"""A small z-buffer around one object, for measured points and rendered templates alike.

`sensing.RangeImage` does another job: it covers all of a sensor's directions in fixed bins of half
a degree, 8 mm at 1 m, and keeps only ranges. Comparing silhouettes needs pixels that scale with the
object, and the index of the point or disc that each pixel shows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.shapes import _raster

IDENTITY = np.eye(4)


def project(points: np.ndarray, pose: np.ndarray = IDENTITY) -> np.ndarray:
    """Pinhole projection: the rows x/z, y/z and z of the points, moved by `pose`."""
    return _raster.projected(np.asarray(points, float), pose)


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Square, and centred on the z axis. Rays outside it fall on its border, which is empty."""

    pixel: float  # radians
    depths: np.ndarray  # inf where empty
    indices: np.ndarray  # of the nearest ray; -1 where empty

    @classmethod
    def draw(cls, rays: np.ndarray, pixel: float, reach: float, spread: int = 1) -> DepthImage:
        """Render rays out to `reach` radians from the axis, each `spread` pixels wide."""
        half = int(reach / pixel) + spread + 2
        return cls(pixel, *_raster.depth_buffer(rays, pixel, half, spread))

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        """Each ray's pixel, as a flat index."""
        return _raster.pixels(rays, self.pixel, len(self.depths))

    def is_behind(self, points: np.ndarray, margin: float, pose: np.ndarray) -> np.ndarray:
        """Whether the image shows something over `margin` behind each point, moved by `pose`."""
        return _raster.in_front(np.asarray(points, float), pose, self.depths, self.pixel, margin)

    @property
    def visible(self) -> np.ndarray:
        """The index of the nearest ray in each filled pixel."""
        return self.indices[self.indices >= 0]
