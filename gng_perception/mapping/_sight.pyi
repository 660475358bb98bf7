import numpy as np

from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.observation import ScanObservation

COARSEST_ADAPTATION: float

class NodeSight:
    positions: np.ndarray
    ranges: np.ndarray
    adaptable: np.ndarray
    seen_by_others: np.ndarray
    def __init__(self, seen: ScanObservation, local: LocalGraph) -> None: ...
    def cosines(self, normals: np.ndarray) -> np.ndarray: ...
    def least_reaches(self, planes: np.ndarray) -> np.ndarray: ...
    def least_spacings(self, ranges: np.ndarray, on_plane: bool) -> np.ndarray: ...
