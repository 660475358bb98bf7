from numpy import ndarray as Array

def normal_equations(
    table: Array, twist: Array, scales: Array, deviations: Array
) -> tuple[Array, float]: ...
