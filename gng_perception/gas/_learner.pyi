import numpy as np

from gng_perception.gas._network import Network
from gng_perception.gas.parameters import GasParameters

class Learner:
    steps: int
    def __init__(self, network: Network) -> None: ...
    def learn(
        self, points: np.ndarray, order: np.ndarray, parameters: GasParameters, max_nodes: int
    ) -> None: ...
    def last_sweep(self) -> np.ndarray: ...
