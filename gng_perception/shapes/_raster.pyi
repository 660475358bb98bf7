import numpy as np

def projected(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """The rows x/z, y/z and z of the points as moved by `pose`."""

def pixels(rays: np.ndarray, pixel: float, side: int) -> np.ndarray:
    """Each ray's flat index in a square image. Rays outside it fall on its border."""

def in_front(
    points: np.ndarray, pose: np.ndarray, depths: np.ndarray, pixel: float, margin: float
) -> np.ndarray:
    """Mask of the points that `pose` puts more than `margin` in front of a finite depth."""

def depth_buffer(
    rays: np.ndarray, pixel: float, half: int, spread: int
) -> tuple[np.ndarray, np.ndarray]:
    """Square images, 2 × `half` wide, of the least depth and of the ray that has it.

    `rays` has the rows u, v and depth. Each covers `spread` × `spread` pixels. An empty pixel
    holds inf and -1, and the border stays empty.
    """

def dilated(depths: np.ndarray) -> np.ndarray:
    """The greatest depth within two pixels; inf near the border."""

def signed_distances(depths: np.ndarray) -> np.ndarray:
    """Pixels from the outline of the finite depths; negative inside it."""

def splat(clouds: np.ndarray, side: int) -> np.ndarray:
    """A cubic grid of trilinear counts for each of (k, 3, n) clouds, in cells from its middle."""
