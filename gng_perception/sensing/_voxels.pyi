import numpy as np

class VoxelGrid:
    def thin(
        self, points: np.ndarray, origin: np.ndarray, angle: float
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def rows_of(self, points: np.ndarray) -> np.ndarray: ...
