"""The sums of one Gauss-Newton step."""

import numpy as np

from libc.stdint cimport int64_t


def normal_equations(
    const double[:, ::1] table,
    const int64_t[::1] groups,
    const double[::1] twist,
    const double[::1] scales,
    const double[::1] deviations,
):
    """Return JᵀWJ for each group, JᵀWr, and the sum of W, with Geman-McClure weights at the twist.

    A row of `table` is a row of J and then r. Those of group -1 are left out.
    """
    cdef double[:, :, ::1] products = np.zeros((max(np.max(groups), 0) + 1, 6, 6))
    cdef double[::1] gradient = np.zeros(6)
    cdef double residual, weight, total = 0
    cdef Py_ssize_t i, a, b
    for i in range(table.shape[0]):
        if groups[i] < 0:
            continue
        residual = table[i, 6]
        for a in range(6):
            residual += table[i, a] * twist[a]
        weight = 1 / ((1 + (residual / scales[i]) ** 2) ** 2 * scales[i] * deviations[i])
        total += weight
        for a in range(6):
            gradient[a] += weight * table[i, a] * table[i, 6]
            for b in range(6):
                products[groups[i], a, b] += weight * table[i, a] * table[i, b]
    return products.base, gradient.base, total
