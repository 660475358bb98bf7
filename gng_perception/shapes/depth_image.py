"""A small z-buffer around one object, for measured points and rendered templates alike.

`sensing.RangeImage` does another job: it covers all of a sensor's directions in fixed bins of half
a degree, 8 mm at 1 m, and keeps only ranges. Comparing silhouettes needs pixels that scale with the
object, and the index of the point or disc that each pixel shows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.shapes._raster import depth_buffer


def project(points: np.ndarray, pose: np.ndarray | None = None) -> np.ndarray:
    """Pinhole projection: the rows x/z, y/z and z of the points, moved by `pose` if given."""
    rays = points.T.copy() if pose is None else pose[..., :3, :3] @ points.T + pose[..., :3, 3:]
    rays[..., :2, :] /= np.maximum(rays[..., 2:, :], 1e-6)
    return rays


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Square, and centred on the z axis. Rays outside it fall on its border, which is empty."""

    pixel: float  # radians
    depths: np.ndarray  # inf where empty
    indices: np.ndarray  # of the nearest ray; -1 where empty

    @classmethod
    def draw(cls, rays: np.ndarray, pixel: float, reach: float, spread: int = 1) -> DepthImage:
        """Render rays out to `reach` radians from the axis, each `spread` pixels wide."""
        depths, indices = depth_buffer(rays, pixel, int(reach / pixel) + spread + 2, spread)
        for image, empty in (depths, np.inf), (indices, -1):
            image[0] = image[-1] = image[:, 0] = image[:, -1] = empty
        return cls(pixel, depths, indices)

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        """Each ray's pixel, as a flat index."""
        side = len(self.depths)
        places = np.minimum(np.maximum(rays[..., :2, :] / self.pixel + side / 2, 0), side - 1)
        places = places.astype(np.intp)
        return places[..., 0, :] * side + places[..., 1, :]

    @property
    def visible(self) -> np.ndarray:
        """The index of the nearest ray in each filled pixel."""
        return self.indices[self.indices >= 0]
