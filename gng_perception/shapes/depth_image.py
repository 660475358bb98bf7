"""A small pinhole depth image, for what a sensor measured and for a rendered template alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gng_perception.shapes._raster import depth_buffer


def project(points: np.ndarray, pose: np.ndarray | None = None) -> np.ndarray:
    """Rays, as the rows x/z, y/z and z of the points, which `pose` moves first if it is given."""
    rays = points.T.copy() if pose is None else pose[..., :3, :3] @ points.T + pose[..., :3, 3:]
    rays[..., :2, :] /= np.maximum(rays[..., 2:, :], 1e-6)
    return rays


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Square, and centred on the z axis. Its border is empty, and stands for all beyond it."""

    pixel: float  # radians
    depths: np.ndarray  # inf where empty
    indices: np.ndarray  # of the nearest ray; -1 where empty

    @classmethod
    def draw(cls, rays: np.ndarray, pixel: float, reach: float, spread: int = 1) -> DepthImage:
        """Out to `reach` radians from the axis, with each ray `spread` pixels wide."""
        depths, indices = depth_buffer(rays, pixel, int(reach / pixel) + spread + 2, spread)
        for image, empty in (depths, np.inf), (indices, -1):
            image[0] = image[-1] = image[:, 0] = image[:, -1] = empty
        return cls(pixel, depths, indices)

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        """Where each ray falls, as an index for `take`."""
        side = len(self.depths)
        places = np.minimum(np.maximum(rays[..., :2, :] / self.pixel + side / 2, 0), side - 1)
        places = places.astype(np.intp)
        return places[..., 0, :] * side + places[..., 1, :]

    @property
    def visible(self) -> np.ndarray:
        """The ray that each filled pixel shows."""
        return self.indices[self.indices >= 0]
