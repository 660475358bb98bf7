import numpy as np

POINTS: int

def find(
    before: np.ndarray, after: np.ndarray, up: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, float, float]: ...
