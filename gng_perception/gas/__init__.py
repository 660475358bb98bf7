"""Growing Neural Gas: the graph, its search index and the learning step."""

from gng_perception.gas._learner import Learner
from gng_perception.gas._network import Network
from gng_perception.gas.gas import GrowingNeuralGas
from gng_perception.gas.graph import Graph, connected_parts, stranded
from gng_perception.gas.parameters import GasParameters

__all__ = [
    'GasParameters',
    'Graph',
    'GrowingNeuralGas',
    'Learner',
    'Network',
    'connected_parts',
    'stranded',
]
