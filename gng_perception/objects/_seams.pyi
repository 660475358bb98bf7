from numpy import ndarray as Array

def darkest_line(
    face: Array, share: float, dark: Array, fill: float, narrowest: float
) -> tuple[float, float, float, float]: ...
