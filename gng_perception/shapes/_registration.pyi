import numpy as np

class DiscGrid:
    def __init__(
        self,
        discs: np.ndarray,
        observed: int,
        opposite: np.ndarray,
        nearest: np.ndarray,
        origin: np.ndarray,
        spacing: float,
        size: float,
        corners: np.ndarray,
    ) -> None: ...
    def measure(self, points: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Three rows for the points as moved by `pose`: offset, overhang, and 1 at a guessed disc.

        An offset is positive on the side of the surface where the points' origin lies.
        """

    def align(
        self,
        points: np.ndarray,
        poses: np.ndarray,
        scales: np.ndarray,
        support: np.ndarray,
        front_only: bool,
        exact: bool,
    ) -> np.ndarray:
        """Improve `poses` in place, an ICP step for each scale, and return losses from 0 to 1.

        Points much further than the scale from the surface hardly pull. `support` is the normal and
        offset of the plane that the points rest on, or four zeros. With `front_only`, points are
        matched only to discs that face the points' origin. `exact` is slower and nearer.
        """
