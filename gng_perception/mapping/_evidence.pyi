from numpy import ndarray as Array

from gng_perception.mapping.local_graph import LocalGraph
from gng_perception.mapping.observation import ScanObservation
from gng_perception.sensing.scan import RayTest

SURE_MISS: float

def misses(
    local: LocalGraph,
    seen: ScanObservation,
    rays: RayTest,
    cosines: Array,
    things: Array,
    idle: Array,
) -> Array: ...
