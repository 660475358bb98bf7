"""The sums of one Gauss-Newton step."""

import numpy as np


def normal_equations(
    const double[:, ::1] table,
    const double[::1] twist,
    const double[::1] scales,
    const double[::1] deviations,
):
    """Return JᵀW[J r] and the sum of W, for Geman-McClure weights at the twist. `table` is [J r]."""
    cdef double[:, ::1] sums = np.zeros((6, 7))
    cdef double residual, weight, total = 0
    cdef Py_ssize_t i, a, b
    for i in range(table.shape[0]):
        residual = table[i, 6]
        for a in range(6):
            residual += table[i, a] * twist[a]
        weight = 1 / ((1 + (residual / scales[i]) ** 2) ** 2 * scales[i] * deviations[i])
        total += weight
        for a in range(6):
            for b in range(7):
                sums[a, b] += weight * table[i, a] * table[i, b]
    return sums.base, total
