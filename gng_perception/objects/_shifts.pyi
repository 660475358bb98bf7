import numpy as np

def refine(
    before: np.ndarray, after: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, float]: ...
