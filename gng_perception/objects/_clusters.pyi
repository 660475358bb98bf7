import numpy as np

def bodies(
    heads: np.ndarray,
    points: np.ndarray,
    heights: np.ndarray,
    radius: float,
    footing: float,
    thinnest: float,
) -> np.ndarray: ...
def gaps(nodes: np.ndarray, pairs: np.ndarray, vertical: float) -> np.ndarray: ...
def near_pairs(
    positions: np.ndarray, along: np.ndarray, reaches: np.ndarray, parts: np.ndarray
) -> np.ndarray: ...
def peaks(
    tops: np.ndarray, rows: np.ndarray, inner: float, outer: float, drop: float
) -> np.ndarray: ...

class Joiner:
    def __init__(
        self,
        points: np.ndarray,
        heights: np.ndarray,
        pieces: np.ndarray,
        sizes: np.ndarray,
        canopy: float,
    ) -> None: ...
    def join(self, pairs: np.ndarray, gaps: np.ndarray, narrow: float) -> None: ...
    def join_behind_occluders(self, pairs: np.ndarray) -> None: ...
    def clusters(self) -> np.ndarray: ...
