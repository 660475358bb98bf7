from numpy import ndarray as Array

LOWEST: float

def without_bumps(points: Array, ground: Array, nodes: Array, slopes: Array) -> Array: ...
