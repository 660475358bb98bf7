import numpy as np

class VoxelGrid:
    def thin(
        self,
        points: np.ndarray,
        origin: np.ndarray,
        angle: float,
        colours: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray] | None]: ...
    def of_last_points(self, values: np.ndarray) -> np.ndarray: ...
    def rows_of(self, points: np.ndarray) -> np.ndarray: ...
