from numpy import ndarray as Array

def assign(
    samples: Array,
    pairs: Array,
    positions: Array,
    normals: Array,
    local_planes: Array,
    thicknesses: Array,
    on_plane: Array,
) -> tuple[Array, Array, Array]: ...
def witnessed(
    samples: Array, gaps: Array, pairs: Array, positions: Array, planes: Array
) -> Array: ...
def errors(
    samples: Array,
    ranges: Array,
    least_distances: Array,
    pairs: Array,
    positions: Array,
    normals: Array,
    spread_weights: Array,
    noise: Array,
) -> tuple[Array, Array, Array, Array]: ...
def fit(
    samples: Array,
    weights: Array,
    owners: Array,
    edges: Array,
    on_plane: Array,
    local_planes: Array,
    positions: Array,
    normals: Array,
    extrusion: Array,
) -> tuple[Array, Array, Array, Array, Array]: ...
