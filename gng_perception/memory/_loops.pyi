import numpy as np

def sweep_pairwise(
    weights: np.ndarray, state: np.ndarray, cells: np.ndarray, allowances: np.ndarray
) -> None: ...
def sweep_dense(
    table: np.ndarray,
    sharpness: float,
    state: np.ndarray,
    cells: np.ndarray,
    allowances: np.ndarray,
) -> None: ...
