from numpy import ndarray as Array

from gng_perception.mapping._sight import NodeSight
from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.sensing.scan import Scan

class Owners:
    sight: NodeSight
    local_planes: Array
    thicknesses: Array
    def __init__(self, local: LocalGraph, sight: NodeSight) -> None: ...
    def assign(self, samples: Array, pairs: Array) -> tuple[Array, Array, Array]: ...
    def uncovered(
        self,
        scan: Scan,
        pairs: Array,
        distances: Array,
        ground: Array,
        ground_range: float,
        ground_radius: float,
        new_view: bool,
    ) -> tuple[Array, Array]: ...

def tally(owners: Array, weights: Array, nodes: int) -> Array: ...
def without(pairs: Array, removed: Array) -> Array: ...
