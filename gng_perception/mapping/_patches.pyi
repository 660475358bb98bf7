from numpy import ndarray as Array

def assign(
    samples: Array,
    pairs: Array,
    positions: Array,
    normals: Array,
    local_planes: Array,
    thicknesses: Array,
    lowest: Array,
    planes: Array,
) -> tuple[Array, Array]: ...
def without(pairs: Array, doomed: Array) -> Array: ...
def witnessed(
    samples: Array, gaps: Array, pairs: Array, positions: Array, planes: Array, wanted: Array
) -> Array: ...
def errors(
    samples: Array,
    solid: Array,
    pairs: Array,
    positions: Array,
    normals: Array,
    spread_weights: Array,
    noise: Array,
    least_distances: Array,
) -> tuple[Array, Array, Array, Array]: ...
def smoothed(values: Array, edges: Array, normals: Array, passes: int) -> Array: ...
def paint(samples: Array, owners: Array, colours: Array, rate: float) -> None: ...
def steps(
    centroids: Array, edges: Array, planes: Array, seen: Array
) -> tuple[Array, Array, Array]: ...
def fit(
    samples: Array,
    weights: Array,
    owners: Array,
    inliers: Array,
    edges: Array,
    local_planes: Array,
    positions: Array,
    normals: Array,
    extrusion: Array,
) -> tuple[Array, Array, Array, Array, Array, Array]: ...
