import numpy as np

def find(
    before: np.ndarray, after: np.ndarray, up: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, float, float]: ...
