"""The loops of recall: one cell's update depends on the last, so numpy cannot vectorise them."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int8_t, int64_t

import numpy as np


def sweep_pairwise(
    const double[:, ::1] weights,
    double[::1] state,
    const int64_t[::1] cells,
    const double[::1] allowances,
):
    cdef double[::1] fields = np.dot(weights, state)
    cdef Py_ssize_t turn, cell, other
    cdef double step
    with nogil:
        for turn in range(cells.shape[0]):
            cell = cells[turn]
            if state[cell] == 0:
                step = 1 if fields[cell] > 0 else -1
            elif 2 * state[cell] * fields[cell] < allowances[turn]:
                step = -2 * state[cell]
            else:
                continue
            state[cell] += step
            for other in range(state.shape[0]):
                fields[other] += step * weights[cell, other]


cdef double soft_maximum(
    const double[::1] overlaps, const int8_t* row, double step, double sharpness
) noexcept nogil:
    """The log-sum-exp of the overlaps if one cell changed by `step`. `row` is its stored values."""
    cdef Py_ssize_t pattern
    cdef double largest = -INFINITY, total = 0
    for pattern in range(overlaps.shape[0]):
        largest = max(largest, overlaps[pattern] + step * row[pattern])
    for pattern in range(overlaps.shape[0]):
        total += exp(sharpness * (overlaps[pattern] + step * row[pattern] - largest))
    return largest + log(total) / sharpness


def sweep_dense(
    const int8_t[:, ::1] table,
    double sharpness,
    double[::1] state,
    const int64_t[::1] cells,
    const double[::1] allowances,
):
    cdef double[::1] overlaps = np.dot(state, table)
    cdef Py_ssize_t turn, cell, pattern
    cdef const int8_t* row
    cdef double step, on, off
    with nogil:
        for turn in range(cells.shape[0]):
            cell = cells[turn]
            row = &table[cell, 0]
            on = soft_maximum(overlaps, row, (1 - state[cell]), sharpness)
            off = soft_maximum(overlaps, row, (-1 - state[cell]), sharpness)
            if state[cell] == 0:
                step = 1 if on > off else -1
            elif state[cell] * (on - off) < allowances[turn]:
                step = -2 * state[cell]
            else:
                continue
            state[cell] += step
            for pattern in range(overlaps.shape[0]):
                overlaps[pattern] += step * row[pattern]
