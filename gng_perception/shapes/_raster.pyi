import numpy as np

def depth_buffer(
    rays: np.ndarray, pixel: float, half: int, spread: int
) -> tuple[np.ndarray, np.ndarray]:
    """Square images, 2 × `half` wide, of the least depth and of the ray that has it.

    `rays` has the rows u, v and depth. Each covers `spread` × `spread` pixels. An empty pixel
    holds inf and -1.
    """

def signed_distances(depths: np.ndarray) -> np.ndarray:
    """Pixels from the outline of the finite depths; negative inside it."""

def splat(clouds: np.ndarray, side: int) -> np.ndarray:
    """A cubic grid of trilinear counts for each of (k, 3, n) clouds, in cells from its middle."""
