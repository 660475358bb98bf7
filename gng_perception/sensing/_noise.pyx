"""The noise as a function of the range, in a form that other compiled loops can read."""

cimport cython
import numpy as np


@cython.final
cdef class Curve:
    """Straight between a few rising knots, and level before the first and after the last."""

    def __init__(self, const double[::1] knots, const double[::1] values):
        cdef Py_ssize_t k, last = knots.shape[0] - 1
        cdef double slope
        self.pieces.push_back(Piece(0, values[0], 0))
        for k in range(last + 1):
            slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k]) if k < last else 0
            if slope or self.pieces.back().slope:
                self.pieces.push_back(Piece(knots[k], values[k], slope))

    cdef double at(self, double x) noexcept nogil:
        cdef size_t k, found = 0
        for k in range(1, self.pieces.size()):
            found += x > self.pieces[k].start
        cdef const Piece* piece = &self.pieces[found]
        return piece.value + piece.slope * (min(x, 1e300) - piece.start)

    def at_each(self, const double[::1] x):
        cdef double[::1] y = np.empty(x.shape[0])
        cdef Py_ssize_t i
        for i in range(x.shape[0]):
            y[i] = self.at(x[i])
        return y.base
